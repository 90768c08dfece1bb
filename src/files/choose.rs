//! Which changes a restore reverses, and which it applies.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::Files;
use super::entry::{Change, Entry, Key, SkipReason, path_of};
use super::git::GitRemark;
use super::look::LookupCache;
use super::report::ConflictReason;
use super::restore::RestoreOptions;
use super::restore_log::RestoreKind;
use super::runs::Presence;
use super::steps::{self, ChangeId, ContentSource, Recorded, Step, StepId};
use crate::{BlobHash, Error, NodeId, Result, SessionView};

/// What a restore is to bring about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// The leaf is about to move here. Only the steps between the two places move.
    Move(Option<NodeId>),
    /// Of all the session's steps, just those on the path to here are on disk.
    PathTo(Option<NodeId>),
    /// The session's last restore that has not been taken back is taken back.
    UndoRestore,
    /// The last of those undoings is taken back.
    RedoRestore,
}

/// A change in the direction that it is to be made.
pub struct DirectedChange {
    pub change: Change,
    /// Why it should not be made unless it is forced.
    pub doubt: Option<ConflictReason>,
}

/// What is to happen to one path.
#[derive(Default)]
pub struct PathChanges {
    /// In the order to make them.
    pub shifts: Vec<DirectedChange>,
    /// Each change, and whether it will be on disk.
    pub marks: Vec<(ChangeId, bool)>,
    /// The changes that it has to hold afterwards, if that is to be checked.
    pub expected: Vec<Change>,
    /// The same, going back through its renames.
    pub carried: Vec<Change>,
    /// Whether only edit tools made the shifts. Those write through hard links, so their reverse has to.
    pub is_edited_in_place: bool,
}

#[derive(Default)]
pub struct Chosen {
    pub paths: BTreeMap<Key, PathChanges>,
    /// What was found to be on disk now, where the record had no state or a wrong one.
    pub inferred: Vec<(ChangeId, bool)>,
    pub unrecorded: Vec<NodeId>,
    pub git: Vec<GitRemark>,
    pub kind: RestoreKind,
    /// The restore that this takes back.
    pub reverses: Option<i64>,
}

impl Files {
    pub(super) fn choose(&self, session: &SessionView, goal: Goal, options: &RestoreOptions) -> Result<Chosen> {
        let only = &options.paths;
        let (end, is_move) = match goal {
            Goal::Move(end) => (end, true),
            Goal::PathTo(end) => (end, false),
            Goal::UndoRestore => return self.choose_reversal(session, RestoreKind::Undo),
            Goal::RedoRestore => return self.choose_reversal(session, RestoreKind::Redo),
        };
        let mut chosen = self.choose_changes(session, end, is_move, options)?;
        if !only.is_empty() {
            let is_unknown = |path: &&PathBuf| !chosen.paths.keys().any(|key| path_of(key).starts_with(path));
            let unknown =
                only.iter().find(is_unknown).map(|path| format!("no step of this session changed {}", path.display()));
            return unknown.map_or(Ok(chosen), |message| Err(Error::Invalid(message)));
        }

        // A call with no step has no state either. It counts if this move passes it, or the leaf's last move did.
        let (mut left, mut entered) = (BTreeSet::new(), BTreeSet::new());
        for from in [session.leaf().ok(), session.redo_target().ok().filter(|_| !is_move)].into_iter().flatten() {
            let way = session.way(from, end)?;
            left.extend(way.left);
            entered.extend(way.entered);
        }
        let [left, entered] = [left, entered].map(Vec::from_iter);
        chosen.unrecorded = self.unrecorded(session, &[left.as_slice(), &entered].concat())?;
        let mut passed = [self.steps_of(&left)?, self.steps_of(&entered)?];
        passed.iter_mut().for_each(|steps| steps.sort_by_key(|step| step.id));
        let [left, entered] =
            passed.each_ref().map(|steps| Vec::from_iter(steps.iter().flat_map(|step| &step.head_moves)));
        chosen.git = self.git_remarks(&left, &entered);
        Ok(chosen)
    }

    pub(super) fn choose_changes(
        &self,
        session: &SessionView,
        end: Option<NodeId>,
        is_move: bool,
        RestoreOptions { paths: only, also_from, .. }: &RestoreOptions,
    ) -> Result<Chosen> {
        let steps: HashMap<StepId, Step> = self.steps_in(session)?.into_iter().map(|step| (step.id, step)).collect();
        let nodes = Vec::from_iter(steps.values().map(|step| step.node).collect::<HashSet<_>>());
        let leaf = session.leaf()?;
        let on_active = session.depths(&nodes, leaf)?;
        let on_wanted = if end == leaf { on_active.clone() } else { session.depths(&nodes, end)? };
        let depth =
            |depths: &HashMap<NodeId, Option<u32>>, it: &Recorded| depths.get(&steps[&it.id.0].node).copied().flatten();
        let mut passed = HashSet::new();
        for way in also_from.iter().map(|from| session.way(*from, end)) {
            passed.extend(way.map(|way| [way.left, way.entered].concat())?);
        }
        let is_concerned = |it: &Recorded| {
            !is_move
                || depth(&on_active, it).is_some() != depth(&on_wanted, it).is_some()
                || passed.contains(&steps[&it.id.0].node)
        };

        let mut histories: BTreeMap<Key, Vec<Recorded>> = BTreeMap::new();
        self.read_record(|sql| {
            for step in steps.keys().collect::<BTreeSet<_>>() {
                for recorded in steps::changes_of(sql, &self.name, *step)? {
                    histories.entry(recorded.change.key.clone()).or_default().push(recorded);
                }
            }
            Ok(())
        })?;

        let mut chosen = Chosen::default();
        let mut lookups = LookupCache::default();
        let is_named = |key: &Key| only.is_empty() || only.iter().any(|path| path_of(key).starts_with(path));
        let mut from_elsewhere: HashSet<ChangeId> = HashSet::new();
        for (_, history) in
            histories.iter_mut().filter(|(key, history)| is_named(key) && history.iter().any(is_concerned))
        {
            from_elsewhere.extend(history.iter().filter(|it| it.is_on_disk.is_none()).map(|it| it.id));
            chosen.inferred.extend(self.infer(history, |it| depth(&on_active, it).is_some(), &mut lookups)?);
            if !is_move {
                chosen.inferred.extend(self.notice_returned(
                    history,
                    |it| depth(&on_wanted, it).is_some(),
                    &mut lookups,
                )?);
            }
        }
        let is_reversed =
            |it: &&Recorded| is_concerned(it) && it.is_on_disk == Some(true) && depth(&on_wanted, it).is_none();
        let only_copies = self.only_copies(&histories, &steps, is_reversed);
        let mut checked =
            Vec::from_iter(histories.values().flatten().filter(|it| !is_move && depth(&on_wanted, it).is_some()));
        checked.sort_by_cached_key(|it| (depth(&on_wanted, it), it.id));
        let mut carried = super::renames::carried(&checked);
        for (key, history) in histories.iter().filter(|(key, _)| is_named(key)) {
            let mut wanted = Vec::from_iter(history.iter().filter(|it| depth(&on_wanted, it).is_some()));
            wanted.sort_by_key(|it| depth(&on_wanted, it));
            let reversed = history.iter().rev().filter(is_reversed).map(|it| (it, false));
            let applied =
                wanted.iter().filter(|it| is_concerned(it) && it.is_on_disk == Some(false)).map(|it| (*it, true));
            let mut course = PathChanges { is_edited_in_place: true, ..PathChanges::default() };
            for (it, is_applied) in reversed.chain(applied) {
                if is_applied && from_elsewhere.contains(&it.id) {
                    let edit = edit_before(it, history).filter(|(earlier, _)| depth(&on_wanted, earlier).is_some());
                    course.shifts.extend(edit.map(|(_, change)| DirectedChange { change, doubt: None }));
                }
                let is_uncertain = steps[&it.id.0].is_uncertain || it.origin == ContentSource::Unsure;
                let doubt = only_copies.contains(&it.id).then_some(ConflictReason::OnlyCopy);
                let change = if is_applied { it.change.clone() } else { it.change.reversed() };
                course.shifts.push(DirectedChange {
                    change,
                    doubt: doubt.or(is_uncertain.then_some(ConflictReason::Uncertain)),
                });
                course.marks.push((it.id, is_applied));
                course.is_edited_in_place &= it.origin == ContentSource::Edit;
            }
            if !is_move {
                course.carried = carried.remove(key).unwrap_or_default();
                course.expected = self.still_written(&wanted)?;
            }
            chosen.paths.insert(key.clone(), course);
        }
        Ok(chosen)
    }

    /// Putting a file back to its commit, as a stash does, writes nothing that the file has to keep. It also ends the
    /// changes before it, unless that commit has them.
    fn still_written(&self, changes: &[&Recorded]) -> Result<Vec<Change>> {
        let mut written: Vec<Change> = Vec::new();
        for Recorded { change, origin, .. } in changes {
            if *origin != ContentSource::Commit {
                written.push(change.clone());
            } else if written.is_empty()
                || written.iter().chain([change]).any(|it| it.unknown().is_some())
                || !matches!(self.presence(&self.sum(&written)?, &change.after.into())?, Presence::Present)
            {
                written.clear();
            }
        }
        Ok(written)
    }

    /// Those of the changes to reverse that wrote what may be the last copy of something unrecorded.
    fn only_copies(
        &self,
        histories: &BTreeMap<Key, Vec<Recorded>>,
        steps: &HashMap<StepId, Step>,
        is_reversed: impl Fn(&&Recorded) -> bool,
    ) -> HashSet<ChangeId> {
        let has_vanished = |it: &&Recorded| {
            let was_unrecorded = it.change.before.unknown().is_some_and(|reason| reason != SkipReason::Special);
            was_unrecorded && it.change.after == Entry::Absent && self.has_gone(path_of(&it.change.key))
        };
        let mut removers: HashSet<StepId> =
            histories.values().flatten().filter(has_vanished).map(|it| it.id.0).collect();
        let (mut reversed, staying): (Vec<&Recorded>, Vec<_>) = histories.values().flatten().partition(is_reversed);
        reversed.sort_by_key(|it| it.id);
        // Git can bring back one half of a rename that was taken back. Reversing that half alone leaves neither name.
        let deletions = staying.into_iter().filter(|it| it.change.after == Entry::Absent);
        let sources: HashMap<(StepId, BlobHash), &Key> =
            deletions.filter_map(|it| Some(((it.id.0, it.change.before.content()?), &it.change.key))).collect();

        let mut last_copies: HashSet<BlobHash> = HashSet::new();
        let mut stashed: HashSet<&Key> = HashSet::new();
        let mut found = HashSet::new();
        for (index, Recorded { id, change, origin, .. }) in reversed.iter().enumerate() {
            if index == 0 || reversed[index - 1].id.0 != id.0 {
                let step = reversed[index..].iter().take_while(|it| it.id.0 == id.0).map(|it| &it.change);
                removers.extend(takes_away(step, &last_copies).then_some(id.0));
            }
            if reversed[index].may_be_stashing() {
                stashed.insert(&change.key);
            }
            let Some(written) = change.after.content().filter(|hash| *hash != BlobHash::of(b"")) else { continue };
            let is_new = change.before.content().is_none();
            let has_lost_source = match origin {
                ContentSource::MovedIn => true,
                // Reversing what was stashed too brings it back.
                ContentSource::Stash => !stashed.contains(&change.key),
                ContentSource::Command | ContentSource::Unsure => {
                    sources.get(&(id.0, written)).is_some_and(|source| self.has_gone(path_of(source)))
                        || removers.contains(&id.0)
                        || is_new && steps[&id.0].sources.iter().any(|path| self.has_gone(path))
                }
                ContentSource::Edit | ContentSource::Commit => false,
            };
            // Later steps can edit it, or move it on.
            let builds_on_one = change.before.content().is_some_and(|hash| last_copies.contains(&hash));
            if has_lost_source || last_copies.contains(&written) && !builds_on_one {
                found.insert(*id);
            }
            if has_lost_source || builds_on_one {
                last_copies.insert(written);
            }
        }
        found
    }
}

/// The change before `later` in one path's `history`, and the user's edit between the two. Another folder lacks that
/// edit, and `later` builds on it.
fn edit_before<'a>(later: &Recorded, history: &'a [Recorded]) -> Option<(&'a Recorded, Change)> {
    let earlier = &history[history.partition_point(|it| it.id < later.id).checked_sub(1)?];
    let edit = Change { key: later.change.key.clone(), before: earlier.change.after, after: later.change.before };
    (edit.before != edit.after && edit.has_content() && edit.unknown().is_none()).then_some((earlier, edit))
}

/// Whether a step deletes a file with one of these contents, and writes that content nowhere else.
fn takes_away<'a>(step: impl Iterator<Item = &'a Change> + Clone, contents: &HashSet<BlobHash>) -> bool {
    let written: HashSet<BlobHash> = step.clone().filter_map(|change| change.after.content()).collect();
    let mut deleted =
        step.filter(|change| change.after.content().is_none()).filter_map(|change| change.before.content());
    deleted.any(|hash| contents.contains(&hash) && !written.contains(&hash))
}
