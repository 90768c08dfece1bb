//! Carrying a plan out, so that a crash leaves all of it or none.
//!
//! The journal is committed first, with the content of every path before and after. Then the files are replaced, and
//! one transaction moves the leaf and closes the journal. So whoever finds an open journal rolls it back.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::params;

use super::choose::Goal;
use super::entry::{Change, Key};
use super::merge::OnOverlap;
use super::plan::Plan;
use super::report::Report;
use super::{Files, locks, steps};
use crate::store::sql::{Sql, SqlResult, session_at};
use crate::{Error, NodeId, Result, Session, SessionId, SessionView};

/// How to restore. A `bool` stands for whether to force.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RestoreOptions {
    /// Forcing also passes over calls that have no record, and under [`Goal::PathTo`] brings back what has gone.
    pub on_overlap: OnOverlap,
    /// If there are any, only these paths and what is below them, relative to the work folder. The rest stays out of
    /// step. Taking a restore back is always whole.
    pub paths: Vec<PathBuf>,
    /// Under [`Goal::Move`], other places that the files may have been left at. The steps between each of them and the
    /// goal move too.
    pub also_from: Vec<Option<NodeId>>,
}

impl From<bool> for RestoreOptions {
    fn from(force: bool) -> Self {
        Self { on_overlap: if force { OnOverlap::Force } else { OnOverlap::Refuse }, ..Self::default() }
    }
}

impl Files {
    /// What [`restore`](Self::restore) would do. It takes no lock and writes nothing.
    pub fn preview(&self, session: &SessionView, goal: Goal, options: impl Into<RestoreOptions>) -> Result<Report> {
        let options = options.into();
        Plan::new(self, &self.choose(session, goal, &options)?, options.on_overlap)?.report()
    }

    /// Brings the files to `goal`, keeping outside edits, and then calls `move_leaf`. If the report says that it was
    /// refused, or if anything but the last flush to the disk fails, no file and no leaf has moved.
    ///
    /// [`Goal::UndoRestore`] brings back all that this replaces, however many restores later.
    pub fn restore(
        &self,
        session: &mut Session,
        goal: Goal,
        options: impl Into<RestoreOptions>,
        move_leaf: impl FnOnce(&mut Session) -> Result<()>,
    ) -> Result<Report> {
        let options = options.into();
        let _locks = (self.lock_for_adding()?, self.lock_restoring()?);
        self.roll_back_journals()?;
        self.abandoned(session.id())?.into_iter().try_for_each(|step| self.close(step, true))?;
        let _looking = self.lock_looking()?;
        let chosen = self.choose(session, goal, &options)?;
        let mut plan = Plan::new(self, &chosen, options.on_overlap)?;
        let mut report = plan.report()?;
        if report.refused {
            return Ok(report);
        }
        report.applied = true;
        let changes: Vec<Change> = plan.changes().collect();
        if changes.is_empty() && plan.marks().next().is_none() && chosen.reverses.is_none() {
            return move_leaf(session).map(|()| report);
        }

        let keys = || changes.iter().map(|change| &change.key);
        // So that a command which is running in another session keeps what it has written so far.
        self.scan_paths(keys(), false)?;
        let restore = self.open_journal(session.id(), &plan, &changes)?;
        let written =
            self.write(&plan).and_then(|()| session.commit_with(move |sql| close_journal(sql, restore), move_leaf));
        if let Err(error) = written {
            // If this fails too, the journal stays open for the next to try.
            let _ = self.roll_back_journals();
            return Err(error);
        }
        self.store.sync()?;
        // The restore is done, and the next scan sees whatever this one misses.
        let _only_a_cache = self.scan_paths(keys(), true);
        Ok(report)
    }

    /// Puts right what a process left when it died: a restore is rolled back, and a step is closed. Call it before a
    /// turn or a move of the leaf, when `session` has no step open.
    pub fn recover(&self, session: &SessionView) -> Result<()> {
        if !self.cache.is_version_1() && self.open_journals()?.is_empty() && self.abandoned(session.id())?.is_empty() {
            return Ok(());
        }
        let _adding = self.lock_for_adding()?;
        if !self.open_journals()?.is_empty() {
            let _restoring = self.lock_restoring()?;
            self.roll_back_journals()?;
        }
        self.abandoned(session.id())?.into_iter().try_for_each(|step| self.close(step, true))
    }

    fn lock_restoring(&self) -> Result<locks::Lock> {
        locks::restoring(&self.store, &self.name)?.ok_or_else(|| Error::Restoring(self.root.clone()))
    }

    fn open_journal(&self, session: SessionId, plan: &Plan, changes: &[Change]) -> Result<i64> {
        steps::save_content(&self.store, changes.iter(), |entry| plan.bytes(entry))?;
        let restore = self.store.write_rows(|sql| {
            let folder = steps::folder_row(sql, &self.name)?;
            let (began, kind) = (Timestamp::now().as_microsecond(), plan.chosen.kind.as_str());
            let row = params![session.0.as_bytes(), folder, began, kind, plan.chosen.reverses];
            let id = sql.insert("INSERT INTO file_restore VALUES (NULL, ?, ?, ?, ?, ?, 1, 0)", row)?;
            for Change { key, before, after } in changes {
                let row = params![id, key, before, after, plan.treatment(key).as_str()];
                sql.run("INSERT INTO file_restored VALUES (?, ?, ?, ?, ?)", row)?;
            }
            for (change, is_on_disk) in &plan.chosen.inferred {
                steps::set_applied(sql, folder, *change, *is_on_disk)?;
            }
            for ((step, place), is_on_disk) in plan.marks() {
                sql.run("INSERT INTO file_mark VALUES (?, ?, ?, ?)", params![id, step, place, is_on_disk])?;
            }
            Ok(id)
        })?;
        self.store.sync().map(|()| restore)
    }

    /// Newest first, each with its session.
    pub(super) fn open_journals(&self) -> Result<Vec<(i64, SessionId)>> {
        const QUERY: &str = "SELECT id, session FROM file_restore
                             WHERE is_open AND folder = (SELECT id FROM work_folder WHERE path = ?) ORDER BY id DESC";
        self.read_record(|sql| sql.all(QUERY, [&self.name], |row| Ok((row.get(0)?, session_at(row, 1)?))))
    }

    /// By the rules of any restore, so edits made since are kept. A file that they conflict with stays as it is.
    ///
    /// The caller holds the lock on restoring, so whoever opened these journals is gone.
    fn roll_back_journals(&self) -> Result<()> {
        for (restore, session) in self.open_journals()? {
            // Otherwise it is nothing that this store did.
            if self.store.view_if_known(session)?.is_some() {
                let chosen = self.reversal_of(restore)?;
                self.remove_staged(chosen.paths.keys().map(Key::as_slice))?;
                self.write(&Plan::new(self, &chosen, OnOverlap::Refuse)?)?;
            }
            self.store.write_rows(|sql| forget(sql, restore))?;
            self.store.sync()?;
        }
        Ok(())
    }
}

fn close_journal(sql: Sql, restore: i64) -> SqlResult<()> {
    const CLOSE: [&str; 3] = [
        "INSERT OR REPLACE INTO file_applied
         SELECT step, place, folder, is_on_disk FROM file_restore CROSS JOIN file_mark ON restore = id WHERE id = ?",
        "UPDATE file_restore SET is_reversed = 1 WHERE id = (SELECT reverses FROM file_restore WHERE id = ?)",
        "UPDATE file_restore SET is_open = 0 WHERE id = ?",
    ];
    const IS_IDLE: &str = "SELECT reverses IS NULL AND NOT EXISTS (SELECT 1 FROM file_restored WHERE restore = id)
                           FROM file_restore WHERE id = ?";
    CLOSE.into_iter().try_for_each(|query| sql.run(query, [restore]).map(drop))?;
    // One that wrote no file is nothing to take back.
    if sql.value(IS_IDLE, [restore])? == Some(true) { forget(sql, restore) } else { Ok(()) }
}

pub fn forget(sql: Sql, restore: i64) -> SqlResult<()> {
    let queries = [
        "DELETE FROM file_restored WHERE restore = ?",
        "DELETE FROM file_mark WHERE restore = ?",
        "DELETE FROM file_restore WHERE id = ?",
    ];
    queries.into_iter().try_for_each(|query| sql.run(query, [restore]).map(drop))
}
