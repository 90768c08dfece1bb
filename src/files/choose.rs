//! Which steps a restore reverses, and which it applies.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use rusqlite::params;

use super::Files;
use super::entry::{Change, path_of};
use super::steps::Step;
use crate::{Error, NodeId, Result, SessionView};

/// What a restore is to bring about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// The leaf is about to move here. Only the steps between the two places move.
    Move(Option<NodeId>),
    /// Of all the session's steps, just those on the path to here are on disk.
    PathTo(Option<NodeId>),
    /// The session's last restore is taken back.
    UndoRestore,
}

#[derive(Default)]
pub struct Chosen {
    /// In the order to make them, each with whether it is certain that its step made it.
    pub changes: Vec<(Change, bool)>,
    /// Each step, and whether it will be on disk.
    pub marks: Vec<(i64, bool)>,
    pub unrecorded: Vec<NodeId>,
}

impl Files {
    /// The files that are out of step with the path to `end`: those of steps that are on disk and off that path, or the
    /// other way round. It reads no file.
    pub fn pending(&self, session: &SessionView, end: Option<NodeId>) -> Result<Vec<PathBuf>> {
        let steps = self.all_steps(session)?;
        if steps.is_empty() {
            return Ok(Vec::new());
        }
        let way = session.way(session.leaf()?, end)?;
        let passed: HashSet<NodeId> = way.left.into_iter().chain(way.entered).collect();
        let astray = steps
            .into_iter()
            .filter(|(step, is_active)| step.is_on_disk != (*is_active != passed.contains(&step.node)));
        let mut keys = BTreeSet::new();
        for (step, _) in astray {
            let changes = self.db.read(|sql| step.changes(sql))?.into_iter();
            let is_file = |change: &Change| {
                change.before.content().or(change.after.content()).is_some() || change.unknown().is_some()
            };
            keys.extend(changes.filter(is_file).map(|change| change.key));
        }
        Ok(keys.iter().map(|key| path_of(key).to_owned()).collect())
    }

    /// Whether the session has a restore for [`Goal::UndoRestore`] to take back.
    pub fn can_undo(&self, session: &SessionView) -> Result<bool> {
        Ok(self.last_restore(session)?.is_some())
    }

    fn last_restore(&self, session: &SessionView) -> Result<Option<i64>> {
        let query = "SELECT max(id) FROM restore WHERE folder = ? AND session = ? AND NOT is_open";
        self.db.read(|sql| sql.value(query, params![self.folder, session.id().0.as_bytes()]))
    }

    pub(super) fn choose(&self, session: &SessionView, goal: Goal) -> Result<Chosen> {
        let leaf = session.leaf()?;
        let (left, entered, passed) = match goal {
            Goal::UndoRestore => return self.choose_undo(self.last_restore(session)?.ok_or(Error::NoRestore)?),
            Goal::Move(to) => {
                let way = session.way(leaf, to)?;
                (self.steps_of(&way.left)?, self.steps_of(&way.entered)?, [way.left, way.entered].concat())
            }
            Goal::PathTo(to) => {
                let path: HashSet<NodeId> = session.way(None, to)?.entered.into_iter().collect();
                let (entered, left) = self
                    .all_steps(session)?
                    .into_iter()
                    .map(|(step, _)| step)
                    .partition(|step| path.contains(&step.node));
                // A call with no step has no mark either. It counts if the leaf's last move passed it, or this would.
                let mut passed = BTreeSet::new();
                for from in [Ok(leaf), session.redo_target()].into_iter().flatten() {
                    let way = session.way(from, to)?;
                    passed.extend(way.left.into_iter().chain(way.entered));
                }
                (left, entered, passed.into_iter().collect())
            }
        };
        let mut chosen = Chosen { unrecorded: self.unrecorded(session, &passed)?, ..Chosen::default() };
        let reversed = left.iter().rev().filter(|step| step.is_on_disk);
        let applied = entered.iter().filter(|step: &&Step| !step.is_on_disk);
        for step in reversed.chain(applied) {
            let changes = self.db.read(|sql| step.changes(sql))?;
            if !changes.is_empty() {
                chosen.marks.push((step.id, !step.is_on_disk));
            }
            let directed = |change: Change| if step.is_on_disk { change.reversed() } else { change };
            chosen.changes.extend(changes.into_iter().map(|change| (directed(change), !step.is_uncertain)));
        }
        Ok(chosen)
    }

    pub(super) fn choose_undo(&self, restore: i64) -> Result<Chosen> {
        self.db.read(|sql| {
            let changes =
                sql.all("SELECT path, before, after FROM restored WHERE restore = ?", [restore], Change::read)?;
            let query = "SELECT step, NOT is_on_disk FROM mark WHERE restore = ?";
            Ok(Chosen {
                changes: changes.into_iter().map(|change| (change.reversed(), true)).collect(),
                marks: sql.all(query, [restore], |row| Ok((row.get(0)?, row.get(1)?)))?,
                unrecorded: Vec::new(),
            })
        })
    }
}
