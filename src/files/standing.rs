//! How the files on the disk stand to the conversation.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Files;
use super::choose::Chosen;
use super::entry::{Change, Key, SkipReason, Skipped, path_of};
use super::look::LookupCache;
use super::merge::{self, OnOverlap};
use super::plan::Plan;
use crate::{NodeId, Result, SessionView};

/// Finding a call with no record means reading its reply.
const MOST_NODES_READ: usize = 2000;

/// What a comparison of the disk with a path of the conversation found. Its lists are sorted.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Standing {
    /// The files that a restore would change, or cannot because of a conflict.
    pub pending: Vec<PathBuf>,
    /// The files from which a change of the path has gone, as after `git stash`.
    pub gone: Vec<PathBuf>,
    /// The files in which other text has taken the place of a change. A formatter does that, and so does a checkout.
    pub overwritten: Vec<PathBuf>,
    /// The files that still have a restore's conflict marks.
    pub marked: Vec<PathBuf>,
    /// The files of which it cannot be known. Ignored ones are not counted.
    pub unknown: Vec<Skipped>,
    /// Whether a restore is under way, or was killed and has not been rolled back yet.
    pub is_torn: bool,
}

impl Standing {
    /// Every file that is known not to be as the path says.
    pub fn differing(&self) -> Vec<PathBuf> {
        let all = [&self.pending, &self.gone, &self.overwritten, &self.marked].into_iter().flatten();
        all.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl Files {
    /// Compares the disk with the path to `end`. It reads only the files that steps changed, and that may have changed
    /// since the last scan.
    pub fn standing(&self, session: &SessionView, end: Option<NodeId>) -> Result<Standing> {
        let chosen = self.choose_changes(session, end, false, &Default::default())?;
        let plan = Plan::new(self, &chosen, OnOverlap::Refuse)?;
        let gone =
            |is_overwritten| paths(plan.gone.iter().filter(|(_, it)| **it == is_overwritten).map(|(key, _)| key));
        let unknown = plan.skipped.iter().filter(|(_, reason)| **reason != SkipReason::Ignored);
        let mut lookups = LookupCache::default();
        let marked = self.once_marked(session)?;
        Ok(Standing {
            pending: pending(&plan),
            gone: gone(false),
            overwritten: gone(true),
            marked: paths(marked.iter().filter(|key| merge::has_marks(&self.look(key, &mut lookups).bytes))),
            unknown: unknown.map(|(key, reason)| Skipped::new(key, *reason)).collect(),
            is_torn: !self.open_journals()?.is_empty(),
        })
    }

    /// The files that a restore to the path to `end` would change, or cannot because of a conflict.
    pub fn pending(&self, session: &SessionView, end: Option<NodeId>) -> Result<Vec<PathBuf>> {
        let mut chosen: Chosen = self.choose_changes(session, end, false, &Default::default())?;
        chosen.paths.values_mut().for_each(|course| (course.expected, course.carried) = Default::default());
        Ok(pending(&Plan::new(self, &chosen, OnOverlap::Refuse)?))
    }

    /// The replies near the end of the active path with a call that may have written, and was not recorded.
    pub fn unrecorded_lately(&self, session: &SessionView) -> Result<Vec<NodeId>> {
        let originals: std::collections::HashMap<NodeId, NodeId> = session.copies()?.into_iter().collect();
        let callers = session.last(MOST_NODES_READ)?.into_iter().filter(|node| node.content.calls().next().is_some());
        // A call that is still running has no step yet.
        let ended =
            callers.filter(|node| node.content.as_reply().is_none_or(|reply| reply.state != crate::ReplyState::Open));
        self.unrecorded(session, &Vec::from_iter(ended.map(|node| *originals.get(&node.id).unwrap_or(&node.id))))
    }
}

fn pending(plan: &Plan) -> Vec<PathBuf> {
    let changing = plan.changes().filter(Change::has_content).map(|change| change.key);
    paths(changing.chain(plan.conflicts.keys().cloned()).collect::<BTreeSet<_>>().iter())
}

fn paths<'a>(keys: impl Iterator<Item = &'a Key>) -> Vec<PathBuf> {
    keys.map(|key| path_of(key).to_owned()).collect()
}
