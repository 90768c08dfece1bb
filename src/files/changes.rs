//! What differs between two points of a session.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use rusqlite::params;

use super::entry::{Change, Entry, Key, Skipped, path_of};
use super::runs::{Draft, Sum};
use super::steps::{ContentSource, Recorded};
use super::timeline::Tick;
use super::{Files, merge, patch};
use crate::disk::lines;
use crate::tree::spelled;
use crate::{Error, Kind, NodeId, OutlineEntry, Result, SessionView};

/// Which changes to look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Span {
    /// The steps of the active path.
    ActivePath,
    /// The steps of the turn that this node belongs to.
    Turn(NodeId),
    /// The steps below the first node, or from the root, down to the second.
    Steps(Option<NodeId>, NodeId),
    /// From the first node's state to the second's, outside edits included. In a folder that no scan saw then, the
    /// steps between the two.
    States(NodeId, NodeId),
}

/// The files that differ, sorted by path.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Changes {
    /// Each from before its first step to after its last.
    pub files: Vec<ChangedFile>,
    /// The paths that changed, but whose content is not in the record.
    pub skipped: Vec<Skipped>,
    /// The replies with a call that may have written, and was not recorded.
    pub unrecorded: Vec<NodeId>,
}

/// One file's difference. [`Files::patch`] has its text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Relative to the work folder.
    pub path: PathBuf,
    /// What became of it.
    pub status: Status,
    /// Whether an outside edit lies between two of its steps.
    pub mixed: bool,
    /// Whether a later step built on such an edit, which is then part of the difference. Others are left out.
    pub overlaps: bool,
    before: Entry,
    after: Draft,
}

/// What became of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It is new.
    Added,
    /// Its content or its permissions changed.
    Modified,
    /// It is gone.
    Deleted,
}

spelled!(Status { Added => "added", Modified => "modified", Deleted => "deleted" });

/// The size of a turn's patch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineCount {
    /// Lines of text.
    pub added: u64,
    /// Lines of text.
    pub removed: u64,
}

/// As in `+12 −3`.
impl std::fmt::Display for LineCount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "+{} −{}", self.added, self.removed)
    }
}

impl Files {
    /// What changed over `span`.
    pub fn changes(&self, session: &SessionView, span: Span) -> Result<Changes> {
        let (left, entered) = match span {
            Span::ActivePath => (Vec::new(), session.way(None, session.leaf()?)?.entered),
            Span::Turn(node) => {
                let originals: BTreeMap<NodeId, NodeId> = session.copies()?.into_iter().collect();
                (
                    Vec::new(),
                    session.turn(node)?.iter().map(|node| *originals.get(&node.id).unwrap_or(&node.id)).collect(),
                )
            }
            Span::Steps(from, to) => (Vec::new(), session.way(from, Some(to))?.entered),
            Span::States(from, to) => session.way(Some(from), Some(to)).map(|way| (way.left, way.entered))?,
        };
        let by_steps = || -> Result<Vec<Change>> {
            Ok(self.changes_at(&left)?.iter().rev().map(Change::reversed).chain(self.changes_at(&entered)?).collect())
        };
        let changed = match span {
            Span::States(from, to) => match (self.state(session, from), self.state(session, to)) {
                (Ok((from, before)), Ok((to, after))) if before.is_empty() && after.is_empty() => {
                    self.between(from, to)
                }
                (Ok(_) | Err(Error::NotRecorded(_)), Ok(_) | Err(Error::NotRecorded(_))) => by_steps(),
                (Err(error), _) | (_, Err(error)) => Err(error),
            },
            _ => by_steps(),
        };
        Ok(Changes {
            unrecorded: self.unrecorded(session, &[left.as_slice(), &entered].concat())?,
            ..self.by_file(changed?)?
        })
    }

    /// One file's part of a patch that `git apply` takes.
    pub fn patch(&self, file: &ChangedFile) -> Result<Vec<u8>> {
        let side = |draft: &Draft| -> Result<Option<patch::Side>> {
            draft
                .entry
                .content()
                .map(|_| Ok(patch::Side::new(draft.entry, self.bytes_of(draft)?.into_owned())))
                .transpose()
        };
        Ok(patch::write(file.path.as_os_str().as_encoded_bytes(), side(&file.before.into())?, side(&file.after)?))
    }

    /// The size of that patch. `None` for a file that is not text.
    pub fn line_count(&self, file: &ChangedFile) -> Result<Option<LineCount>> {
        let (before, after) = (self.content(file.before)?, self.bytes_of(&file.after)?);
        let [added, removed] = merge::count_lines(&before, &after).map(i64::unsigned_abs);
        Ok((merge::is_text(&before) && merge::is_text(&after)).then_some(LineCount { added, removed }))
    }

    /// The lines that the patch removes, and those that it adds, without their signs.
    pub fn changed_lines(&self, file: &ChangedFile) -> Result<[Vec<String>; 2]> {
        let (before, after) = (self.content(file.before)?, self.bytes_of(&file.after)?);
        let mut changed: [Vec<String>; 2] = Default::default();
        if merge::is_text(&before) && merge::is_text(&after) {
            let [old, new] = [&*before, &*after].map(|text| Vec::from_iter(lines::split(text)));
            let text = |line: &&[u8]| String::from_utf8_lossy(line).trim_end_matches(['\n', '\r']).to_owned();
            for (removed, added) in lines::changed_lines(&before, &after) {
                changed[0].extend(old[removed].iter().map(text));
                changed[1].extend(new[added].iter().map(text));
            }
        }
        Ok(changed)
    }

    /// For each prompt of `outline` whose turn changed a file, by its index, the size of that turn's patch.
    pub fn line_counts(&self, session: &SessionView, outline: &[OutlineEntry]) -> Result<BTreeMap<usize, LineCount>> {
        let mut by_reply: BTreeMap<NodeId, [i64; 2]> = BTreeMap::new();
        for step in self.steps_in(session)?.into_iter().filter(|step| step.added != 0 || step.removed != 0) {
            let [added, removed] = by_reply.entry(step.node).or_default();
            *added += step.added;
            *removed += step.removed;
        }
        let mut counts = BTreeMap::new();
        for (copy, original) in session.copies()? {
            if let Some(count) = by_reply.get(&original).copied() {
                by_reply.insert(copy, count);
            }
        }
        if by_reply.is_empty() {
            return Ok(counts);
        }
        // A turn goes on through the active child, or else the newest.
        let mut next: Vec<Option<usize>> = vec![None; outline.len()];
        for (index, entry) in outline.iter().enumerate() {
            if let Some(parent) =
                entry.parent.filter(|&parent| !next[parent].is_some_and(|child| outline[child].active))
            {
                next[parent] = Some(index);
            }
        }
        for prompt in (0..outline.len()).filter(|&index| outline[index].kind == Kind::Prompt) {
            let turn = std::iter::successors(next[prompt], |&index| next[index])
                .take_while(|&index| outline[index].kind != Kind::Prompt);
            let steps = turn.filter_map(|index| by_reply.get(&outline[index].id).copied());
            if let Some([added, removed]) = steps.reduce(|sum, step| [sum[0] + step[0], sum[1] + step[1]]) {
                counts.insert(prompt, LineCount { added: added.max(0) as u64, removed: removed.max(0) as u64 });
            }
        }
        Ok(counts)
    }

    /// The last scan on the path to `node`, and what the steps after that wrote in a copy or on another machine.
    pub(super) fn state(&self, session: &SessionView, node: NodeId) -> Result<(Tick, BTreeMap<Key, Draft>)> {
        const QUERY: &str = "SELECT tick FROM state WHERE folder = ? AND node = ?";
        let path = session.path_as_run(node)?;
        let (tick, later) = self.cache.read(|sql| {
            for (index, above) in path.iter().enumerate().rev() {
                if let Some(tick) = sql.value(QUERY, params![self.folder, above.0])? {
                    return Ok((tick, &path[index + 1..]));
                }
            }
            Err(Error::NotRecorded(node).into())
        })?;
        Ok((tick, self.drafts_after(later)?))
    }

    fn changes_at(&self, nodes: &[NodeId]) -> Result<Vec<Change>> {
        let steps = self.steps_of(nodes)?.into_iter().map(|step| self.changes_of(step.id));
        Ok(without_others_stashes(steps.collect::<Result<Vec<_>>>()?.into_iter().flatten()))
    }

    /// What the steps of `nodes` leave at each recorded path that they change.
    pub(super) fn drafts_after(&self, nodes: &[NodeId]) -> Result<BTreeMap<Key, Draft>> {
        let recorded = histories(self.changes_at(nodes)?).into_iter();
        let recorded = recorded.filter(|(_, history)| history.iter().all(|change| change.unknown().is_none()));
        recorded.map(|(key, history)| Ok((key, self.sum(&history)?.after))).collect()
    }

    fn by_file(&self, changes: Vec<Change>) -> Result<Changes> {
        let mut summed = Changes::default();
        for (key, history) in histories(changes) {
            if let Some(reason) = history.iter().find_map(Change::unknown) {
                summed.skipped.push(Skipped::new(&key, reason));
                continue;
            }
            let Sum { before, mut after, runs, has_overlap } = self.sum(&history)?;
            after.entry = after.entry.without_folder();
            let before = before.without_folder();
            let status = match (before, after.entry) {
                _ if before == after.entry => continue,
                (Entry::Absent, _) => Status::Added,
                (_, Entry::Absent) => Status::Deleted,
                _ => Status::Modified,
            };
            let path = path_of(&key).to_owned();
            summed.files.push(ChangedFile { path, status, mixed: runs > 1, overlaps: has_overlap, before, after });
        }
        Ok(summed)
    }

    fn between(&self, from: Tick, to: Tick) -> Result<Vec<Change>> {
        self.cache.read(|sql| {
            let timeline = self.timeline(sql);
            let mut changes = Vec::new();
            for key in timeline.changed(from.min(to), from.max(to))? {
                changes.push(Change {
                    before: timeline.entry_at(&key, from)?,
                    after: timeline.entry_at(&key, to)?,
                    key,
                });
            }
            Ok(changes)
        })
    }
}

/// Popping a stash writes nothing. It counts only where it takes back the stashing of an earlier one of these.
fn without_others_stashes(all: impl Iterator<Item = Recorded>) -> Vec<Change> {
    let mut stashed = HashSet::new();
    let is_own = |it: &Recorded| {
        stashed.extend(it.may_be_stashing().then(|| it.change.key.clone()));
        it.origin != ContentSource::Stash || stashed.contains(&it.change.key)
    };
    all.filter(is_own).map(|it| it.change).collect()
}

fn histories(changes: Vec<Change>) -> BTreeMap<Key, Vec<Change>> {
    let mut histories: BTreeMap<Key, Vec<Change>> = BTreeMap::new();
    for change in changes {
        histories.entry(change.key.clone()).or_default().push(change);
    }
    histories
}
