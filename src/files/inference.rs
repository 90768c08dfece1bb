//! Which changes a folder has, where the record does not say or the file shows otherwise.
//!
//! The record does not say in another worktree, after a project is renamed, and on another machine. Git may have
//! brought the code already, so the file decides: it has the changes up to the latest one that it matches.

use super::Files;
use super::entry::Entry;
use super::look::LookupCache;
use super::runs::{Draft, Presence, runs};
use super::steps::{ChangeId, ContentSource, Recorded};
use crate::Result;

impl Files {
    /// Finds changes of one path that were taken back and are there again, as after `git checkout` of their commit.
    pub(super) fn notice_returned(
        &self,
        changes: &mut [Recorded],
        is_wanted: impl Fn(&Recorded) -> bool,
        lookups: &mut LookupCache,
    ) -> Result<Vec<(ChangeId, bool)>> {
        let may_return =
            |it: &Recorded| it.is_on_disk == Some(false) && it.origin != ContentSource::Commit && !is_wanted(it);
        let Some(key) = changes.iter().find(|it| may_return(it)).map(|it| &it.change.key) else {
            return Ok(Vec::new());
        };
        let mut content = self.unchanged(key)?.unwrap_or_else(|| self.look(key, lookups).entry).content();
        // The file is then as it would be without them too.
        let is_explained = |it: &Recorded| !may_return(it) && it.change.after.content() == content;
        // What a step found before any step wrote it is the user's, even if a later one has moved it here.
        let first =
            changes.iter().map(|it| &it.change).find(|it| [it.before, it.after].map(Entry::content).contains(&content));
        if changes.iter().any(is_explained) || first.is_some_and(|first| first.before.content() == content) {
            return Ok(Vec::new());
        }
        let mut returned = Vec::new();
        for it in changes.iter_mut().rev() {
            if may_return(it) && content.is_some() && it.change.after.content() == content {
                (it.is_on_disk, content) = (Some(true), it.change.before.content());
                returned.push((it.id, true));
            }
        }
        Ok(returned)
    }

    /// Decides for each of one path's `changes`, oldest first, that has no state here. Returns what it decided.
    pub(super) fn infer(
        &self,
        changes: &mut [Recorded],
        is_active: impl Fn(&Recorded) -> bool,
        lookups: &mut LookupCache,
    ) -> Result<Vec<(ChangeId, bool)>> {
        if changes.iter().all(|recorded| recorded.is_on_disk.is_some()) {
            return Ok(Vec::new());
        }
        let sight = self.look(&changes[0].change.key, lookups);
        let file = Draft { entry: sight.entry, bytes: Some(sight.bytes) };
        // A checkout gives files permissions of its own.
        let is_like = |one: Entry, other: Entry| {
            one == other
                || one.is_folder() && other.is_folder()
                || one.content().is_some_and(|hash| other.content() == Some(hash))
        };
        let latest = |before: usize, entry: Entry| {
            let matches = |index: &usize| is_like(changes[*index].change.after, entry);
            let candidates = || (0..before).rev().filter(matches);
            candidates().find(|index| is_active(&changes[*index])).or_else(|| candidates().next())
        };

        let mut is_there = vec![false; changes.len()];
        let first_active = changes.iter().find(|recorded| is_active(recorded));
        let is_untouched = first_active.is_some_and(|first| is_like(first.change.before, file.entry));
        let newest = latest(changes.len(), file.entry).filter(|index| !is_untouched || is_active(&changes[*index]));
        let mut link = newest;
        while let Some(index) = link {
            is_there[index] = true;
            link = latest(index, changes[index].change.before);
        }

        let active: Vec<usize> = (0..changes.len()).filter(|index| is_active(&changes[*index])).collect();
        if newest.is_some() {
            let last_there = active.iter().rposition(|index| is_there[*index]);
            active[..last_there.unwrap_or(0)].iter().for_each(|index| is_there[*index] = true);
        } else if !is_untouched {
            let active: Vec<(usize, &Recorded)> = active.into_iter().map(|index| (index, &changes[index])).collect();
            for (run, members) in runs(&active, |(_, recorded)| &recorded.change) {
                let is_known = run.unknown().or(file.entry.unknown()).is_none();
                // One that was overwritten counts as there, so that taking it back is a conflict and not a silence.
                let has_gone = is_known && matches!(self.presence(&self.sum(&[run])?, &file)?, Presence::Gone(_));
                members.iter().for_each(|(index, _)| is_there[*index] = !has_gone);
            }
        }

        let undecided = changes.iter_mut().zip(is_there).filter(|(recorded, _)| recorded.is_on_disk.is_none());
        Ok(undecided.map(|(recorded, is_there)| (recorded.id, *recorded.is_on_disk.insert(is_there))).collect())
    }
}
