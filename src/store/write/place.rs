//! Saving the draft and the scroll position beside a writer that is busy.

use rusqlite::params;

use super::session::write_holding;
use crate::store::db::lock::Token;
use crate::store::db::sql::{SessionKey, Sql, SqlResult};

use crate::store::{Session, SessionView};
use crate::{Place, Result};

/// Writes a session's [`Place`] and nothing else, for as long as the [`Session`] that it came from holds the lock.
///
/// A turn borrows the `Session` for as long as it runs, and people go on typing and scrolling meanwhile.
#[derive(Clone)]
pub struct PlaceWriter {
    view: SessionView,
    token: Token,
}

impl Session {
    /// A handle with which any thread can keep the draft and the scroll position, without making the session more
    /// recent.
    pub fn place_writer(&self) -> PlaceWriter {
        PlaceWriter { view: SessionView::clone(self), token: self.token() }
    }
}

impl PlaceWriter {
    /// Keeps the place, or fails with [`Error::TakenOver`](crate::Error::TakenOver) if the session is no longer held.
    pub fn write(&self, place: &Place) -> Result<()> {
        write_holding(&self.view, self.token, |sql| write(sql, self.view.key(), place))
    }
}

pub fn write(sql: Sql, session: SessionKey, place: &Place) -> SqlResult<()> {
    let (anchor, row) = (place.anchor.map(|anchor| anchor.node.0), place.anchor.map_or(0, |anchor| anchor.row));
    sql.run("INSERT OR REPLACE INTO place VALUES (?, ?, ?, ?)", params![session, place.draft, anchor, row]).map(drop)
}

impl std::fmt::Debug for PlaceWriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("PlaceWriter").field(&self.view.id()).finish()
    }
}

#[cfg(test)]
mod tests {
    use crate::{Error, Place, Store};

    #[test]
    fn it_writes_only_while_its_session_is_held() {
        let store = Store::in_memory().unwrap();
        let session = store.create_session().unwrap();
        let writer = session.place_writer();
        writer.write(&Place { draft: "kept".into(), anchor: None }).unwrap();

        let rival = store.take_over(session.id()).unwrap();
        assert!(matches!(writer.write(&Place::default()), Err(Error::TakenOver(_))));
        assert_eq!(rival.place().unwrap().draft, "kept");
    }
}
