//! A session's restores in a folder, and stepping back and forth through them.
//!
//! Taking one back is a restore too, and is kept like any other. So nothing that either replaces is ever out of reach.

use jiff::Timestamp;
use rusqlite::params;

use super::Files;
use super::choose::{Chosen, DirectedChange, PathChanges};
use super::entry::{Change, Key};
use super::plan::Treatment;
use super::report::Restored;
use crate::store::sql::{self, Sql, SqlResult};
use crate::tree::spelled;
use crate::{Error, Result, SessionView};

/// An earlier release kept no times, and its restores have small numbers in their place.
const EARLIEST_MICROSECOND: i64 = 1 << 40;

/// What a restore was for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RestoreKind {
    /// Following the conversation.
    #[default]
    Restore,
    /// Taking a restore or a redo back.
    Undo,
    /// Taking an undo back.
    Redo,
}

spelled!(RestoreKind { Restore => "restore", Undo => "undo", Redo => "redo" });

/// A restore that was carried out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoggedRestore {
    /// Unknown for one that release 0.7.0 made.
    pub at: Option<Timestamp>,
    /// What it was for.
    pub kind: RestoreKind,
    /// Whether a later one has taken it back.
    pub is_reversed: bool,
    /// The files that it wrote.
    pub changed: Vec<Restored>,
}

struct Logged {
    id: i64,
    began: i64,
    kind: RestoreKind,
    is_reversed: bool,
}

impl Files {
    /// The session's restores in this folder, newest first.
    pub fn restore_log(&self, session: &SessionView) -> Result<Vec<LoggedRestore>> {
        let describe = |Logged { id, began, kind, is_reversed }| {
            let written = self.read_record(|sql| written_by(sql, id))?;
            Ok(LoggedRestore {
                at: Timestamp::from_microsecond(began).ok().filter(|_| began >= EARLIEST_MICROSECOND),
                changed: written.iter().filter_map(|(change, treatment)| Restored::new(change, *treatment)).collect(),
                kind,
                is_reversed,
            })
        };
        self.logged(session)?.into_iter().map(describe).collect()
    }

    /// Whether the session has a restore for [`Goal::UndoRestore`](super::Goal::UndoRestore) to take back.
    pub fn can_undo(&self, session: &SessionView) -> Result<bool> {
        Ok(self.next_to_reverse(session, RestoreKind::Undo)?.is_some())
    }

    /// The same for [`Goal::RedoRestore`](super::Goal::RedoRestore).
    pub fn can_redo(&self, session: &SessionView) -> Result<bool> {
        Ok(self.next_to_reverse(session, RestoreKind::Redo)?.is_some())
    }

    fn logged(&self, session: &SessionView) -> Result<Vec<Logged>> {
        const QUERY: &str = "SELECT id, began, kind, is_reversed FROM file_restore
            WHERE session = ? AND folder = (SELECT id FROM work_folder WHERE path = ?)
            AND NOT is_open ORDER BY id DESC";
        let read = |row: &rusqlite::Row| {
            let kind = sql::word(row, 2, RestoreKind::from_word)?;
            Ok(Logged { id: row.get(0)?, began: row.get(1)?, kind, is_reversed: row.get(3)? })
        };
        self.read_record(|sql| sql.all(QUERY, params![session.id().0.as_bytes(), self.name], read))
    }

    fn next_to_reverse(&self, session: &SessionView, by: RestoreKind) -> Result<Option<i64>> {
        let is_next =
            |logged: &Logged| !logged.is_reversed && (logged.kind == RestoreKind::Undo) == (by == RestoreKind::Redo);
        Ok(self.logged(session)?.into_iter().find(is_next).map(|logged| logged.id))
    }

    pub(super) fn choose_reversal(&self, session: &SessionView, kind: RestoreKind) -> Result<Chosen> {
        let none = if kind == RestoreKind::Undo { Error::NoRestore } else { Error::NoUndoneRestore };
        Ok(Chosen { kind, ..self.reversal_of(self.next_to_reverse(session, kind)?.ok_or(none)?)? })
    }

    pub(super) fn reversal_of(&self, restore: i64) -> Result<Chosen> {
        const MARKS: &str = "SELECT path, step, place, NOT is_on_disk, origin = 'edit'
                             FROM file_mark CROSS JOIN file_change USING (step, place) WHERE restore = ?";
        let mut chosen = Chosen { reverses: Some(restore), ..Chosen::default() };
        self.read_record(|sql| {
            sql.each(MARKS, [restore], |row| {
                let in_place = || PathChanges { is_edited_in_place: true, ..PathChanges::default() };
                let course = chosen.paths.entry(row.get(0)?).or_insert_with(in_place);
                course.marks.push(((row.get(1)?, row.get(2)?), row.get(3)?));
                course.is_edited_in_place &= row.get::<_, bool>(4)?;
                Ok(true)
            })?;
            for (change, _) in written_by(sql, restore)? {
                let course = chosen.paths.entry(change.key.clone()).or_default();
                course.shifts.push(DirectedChange { change: change.reversed(), doubt: None });
            }
            Ok(())
        })?;
        Ok(chosen)
    }

    /// The files in which a restore of the session has ever written conflict marks.
    pub(super) fn once_marked(&self, session: &SessionView) -> Result<Vec<Key>> {
        const QUERY: &str = "SELECT DISTINCT path FROM file_restore CROSS JOIN file_restored ON restore = id
                             WHERE session = ? AND treatment = 'marked' ORDER BY path";
        self.read_record(|sql| sql.values(QUERY, [session.id().0.as_bytes()]))
    }
}

pub fn written_by(sql: Sql, restore: i64) -> SqlResult<Vec<(Change, Treatment)>> {
    let read = |row: &rusqlite::Row| Ok((Change::read(row)?, sql::word(row, 3, Treatment::from_word)?));
    sql.all("SELECT path, before, after, treatment FROM file_restored WHERE restore = ?", [restore], read)
}
