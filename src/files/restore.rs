//! Carrying a plan out, so that a crash leaves all of it or none.
//!
//! The journal is committed first, with the content of every path before and after. Then the files are replaced, the
//! leaf moves, and the journal is closed. Whoever finds an open journal looks at the leaf to see which way to finish.

use std::collections::BTreeSet;
use std::{fs, io};

use rusqlite::params;

use super::choose::{Chosen, Goal};
use super::entry::{Change, Entry, folders_of, path_of};
use super::plan::{Plan, Report};
use super::{Files, db};
use crate::store::open;
use crate::store::sql::session_at;
use crate::{Error, NodeId, Result, Session, SessionView, disk};

impl Files {
    /// What [`restore`](Self::restore) would do. It takes no lock and writes nothing.
    pub fn preview(&self, session: &SessionView, goal: Goal, force: bool) -> Result<Report> {
        let chosen = self.choose(session, goal)?;
        Ok(Plan::new(self, &chosen, force)?.report(chosen.unrecorded, force))
    }

    /// Brings the files to `goal`, keeping outside edits, and then calls `move_leaf`. If the report says that it was
    /// refused, or if anything fails, no file and no leaf has moved.
    ///
    /// With `force`, a file whose outside edits conflict gets the recorded state, and unrecorded calls are passed
    /// over. [`Goal::UndoRestore`] brings those edits back.
    pub fn restore(
        &self,
        session: &mut Session,
        goal: Goal,
        force: bool,
        move_leaf: impl FnOnce(&mut Session) -> Result<()>,
    ) -> Result<Report> {
        let _restoring = self.db.lock_restoring(self.folder)?.ok_or_else(|| Error::Restoring(self.root.clone()))?;
        self.settle_journals()?;
        self.close_abandoned(session.id())?;
        let _looking = self.db.lock_looking(self.folder)?;
        let chosen = self.choose(session, goal)?;
        let plan = Plan::new(self, &chosen, force)?;
        let mut report = plan.report(chosen.unrecorded.clone(), force);
        if report.refused {
            return Ok(report);
        }
        let changes: Vec<Change> = plan.changes().collect();
        report.applied = true;
        if changes.is_empty() && chosen.marks.is_empty() {
            return move_leaf(session).map(|()| report);
        }

        let restore = self.open_journal(session, goal, &plan, &chosen)?;
        if let Err(error) = self.write(&plan, &changes).and_then(|()| move_leaf(session)) {
            // If this fails too, the journal stays open for the next to try.
            let _ = self.roll_back(restore);
            return Err(error);
        }
        session.store().sync()?;
        self.close_journal(restore)?;
        self.scan_paths(changes.iter().map(|change| &change.key), true)?;
        Ok(report)
    }

    /// Puts right what a process left when it died: a restore is finished or rolled back, and a step is closed. Call
    /// it before a turn or a move of the leaf, when `session` has no step open.
    pub fn recover(&self, session: &SessionView) -> Result<()> {
        let query = "SELECT id FROM restore WHERE folder = ? AND is_open";
        if self.db.read(|sql| sql.value::<i64>(query, [self.folder]))?.is_some() {
            let _restoring = self.db.lock_restoring(self.folder)?.ok_or_else(|| Error::Restoring(self.root.clone()))?;
            self.settle_journals()?;
        }
        self.close_abandoned(session.id())
    }

    fn open_journal(&self, session: &SessionView, goal: Goal, plan: &Plan, chosen: &Chosen) -> Result<i64> {
        let leaf = session.leaf()?.map(|leaf| leaf.0);
        self.db.write_durably(|sql| {
            let query =
                "INSERT INTO restore (folder, session, is_open, moves_leaf, former_leaf) VALUES (?, ?, 1, ?, ?)";
            let id = sql
                .insert(query, params![self.folder, session.id().0.as_bytes(), matches!(goal, Goal::Move(_)), leaf])?;
            for Change { key, before, after } in plan.changes() {
                for hash in [before, after].into_iter().filter_map(Entry::content) {
                    if let Some(bytes) = plan.unstored.get(&hash) {
                        db::add_bytes(sql, self.folder, db::put(sql, self.folder, hash, bytes)?)?;
                    }
                }
                sql.run("INSERT INTO restored VALUES (?, ?, ?, ?)", params![id, key, before, after])?;
            }
            for (step, is_on_disk) in &chosen.marks {
                sql.run("INSERT INTO mark VALUES (?, ?, ?)", params![id, step, is_on_disk])?;
            }
            Ok(id)
        })
    }

    fn close_journal(&self, restore: i64) -> Result<()> {
        self.db.write_durably(|sql| {
            sql.run(
                "UPDATE step SET is_on_disk = mark.is_on_disk FROM mark WHERE restore = ? AND mark.step = step.id",
                [restore],
            )?;
            sql.run("UPDATE restore SET is_open = 0 WHERE id = ?", [restore]).map(drop)
        })
    }

    /// The caller holds the lock on restoring, so whoever opened these is gone.
    fn settle_journals(&self) -> Result<()> {
        let query =
            "SELECT id, session, moves_leaf, former_leaf FROM restore WHERE folder = ? AND is_open ORDER BY id DESC";
        let read = |row: &rusqlite::Row| {
            Ok((row.get(0)?, session_at(row, 1)?, row.get(2)?, row.get::<_, Option<_>>(3)?.map(NodeId)))
        };
        let open: Vec<(i64, _, bool, _)> = self.db.read(|sql| sql.all(query, [self.folder], read))?;
        for (restore, session, moves_leaf, former_leaf) in open {
            let leaf = match self.store.view(session) {
                // Nothing that this store did, so nothing to undo.
                Err(Error::UnknownSession(_)) => {
                    self.forget(restore)?;
                    continue;
                }
                view => view?.leaf()?,
            };
            if moves_leaf && leaf != former_leaf {
                self.close_journal(restore)?;
            } else {
                self.roll_back(restore)?;
            }
        }
        Ok(())
    }

    /// By the rules of any restore, so edits made since are kept. A file that they conflict with stays as it is.
    fn roll_back(&self, restore: i64) -> Result<()> {
        let chosen = self.choose_undo(restore)?;
        let mut rules = self.rules();
        for folder in parents(chosen.changes.iter().map(|(change, _)| change)) {
            if !folder.is_empty() && self.look(folder, &mut rules).entry != Entry::Folder {
                continue;
            }
            for entry in fs::read_dir(self.root.join(path_of(folder))).into_iter().flatten().flatten() {
                if entry.file_name().as_encoded_bytes().starts_with(disk::STAGED_PREFIX.as_bytes()) {
                    fs::remove_file(entry.path()).map_err(Error::at(entry.path()))?;
                }
            }
        }
        let plan = Plan::new(self, &chosen, false)?;
        self.write(&plan, &plan.changes().collect::<Vec<_>>())?;
        self.forget(restore)
    }

    fn forget(&self, restore: i64) -> Result<()> {
        self.db.write_durably(|sql| {
            let queries = [
                "DELETE FROM restored WHERE restore = ?",
                "DELETE FROM mark WHERE restore = ?",
                "DELETE FROM restore WHERE id = ?",
            ];
            queries.into_iter().try_for_each(|query| sql.run(query, [restore]).map(drop))
        })
    }

    /// Removes what goes, deepest first, and then writes the rest.
    fn write(&self, plan: &Plan, changes: &[Change]) -> Result<()> {
        let is_removed = |change: &&Change| {
            change.before != Entry::Absent && change.before.content().and(change.after.content()).is_none()
        };
        let ensure = |key: &[u8], expected: Entry| {
            let path = self.root.join(path_of(key));
            if self.read(&path, |_| false).entry != expected {
                return Err(Error::Invalid(format!(
                    "{} changed while it was being restored; try again",
                    path.display()
                )));
            }
            Ok(path)
        };
        for change in changes.iter().rev().filter(is_removed) {
            let path = ensure(&change.key, change.before)?;
            let removed = if change.before == Entry::Folder { fs::remove_dir(&path) } else { fs::remove_file(&path) };
            removed.map_err(Error::at(path))?;
        }
        for change in changes.iter().filter(|change| change.after != Entry::Absent) {
            let bytes = change.after.content().map(|hash| plan.bytes(hash)).transpose()?.unwrap_or_default();
            let path = ensure(&change.key, if is_removed(&change) { Entry::Absent } else { change.before })?;
            let written: io::Result<()> = match change.after {
                Entry::File { mode, .. } => disk::replace(&path, &bytes, mode.into()),
                Entry::Link(_) => disk::replace_with_link(&path, path_of(&bytes)),
                _ => fs::create_dir(&path),
            };
            written.map_err(Error::at(path))?;
        }
        let folders = parents(changes.iter()).into_iter().map(|folder| self.root.join(path_of(folder)));
        folders.filter(|folder| folder.is_dir()).try_for_each(|folder| open::sync(&folder))
    }
}

fn parents<'a>(changes: impl Iterator<Item = &'a Change>) -> BTreeSet<&'a [u8]> {
    changes.map(|change| folders_of(&change.key).next_back().unwrap_or_default()).collect()
}
