//! Saving the draft and the scroll position beside a writer that is busy.

use super::session::{write_holding, write_place};
use crate::store::db::lock::Token;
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
    /// A handle with which another thread can do what [`set_place`](Self::set_place) does.
    pub fn place_writer(&self) -> PlaceWriter {
        PlaceWriter { view: SessionView::clone(self), token: self.token() }
    }
}

impl PlaceWriter {
    /// Keeps the place, or fails with [`Error::TakenOver`](crate::Error::TakenOver) if the session is no longer held.
    pub fn write(&self, place: &Place) -> Result<()> {
        write_holding(&self.view, self.token, |sql| write_place(sql, self.view.key(), place))
    }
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
