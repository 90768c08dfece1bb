//! What differs between two points of a session, and a copy of the files at one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::params;

use super::entry::{Change, Entry, Key, SkipReason, Skipped, folders_of, is_inside, path_of};
use super::timeline::Tick;
use super::{Files, db, patch};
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
    /// From the first node's state to the second's, outside edits included.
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
    /// Whether an outside edit lies between two of its steps, and so is part of the difference.
    pub mixed: bool,
    before: Entry,
    after: Entry,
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

/// What [`Files::checkout`] wrote.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckedOut {
    /// How many files and links.
    pub files: u64,
    /// The paths that were there, but whose content is not in the record.
    pub skipped: Vec<Skipped>,
}

impl Files {
    /// What changed over `span`.
    pub fn changes(&self, session: &SessionView, span: Span) -> Result<Changes> {
        let nodes = match span {
            Span::ActivePath => session.way(None, session.leaf()?)?.entered,
            Span::Turn(node) => {
                let originals: BTreeMap<NodeId, NodeId> = session.copies()?.into_iter().collect();
                session.turn(node)?.iter().map(|node| *originals.get(&node.id).unwrap_or(&node.id)).collect()
            }
            Span::Steps(from, to) => session.way(from, Some(to))?.entered,
            Span::States(from, to) => {
                let way = session.way(Some(from), Some(to))?;
                [way.left, way.entered].concat()
            }
        };
        let mut changed = Vec::new();
        if let Span::States(from, to) = span {
            changed = self.between(self.state(session, from)?, self.state(session, to)?)?;
        } else {
            for step in self.steps_of(&nodes)? {
                changed.extend(self.db.read(|sql| step.changes(sql))?);
            }
        }
        Ok(Changes { unrecorded: self.unrecorded(session, &nodes)?, ..sum(changed) })
    }

    /// One file's part of a patch that `git apply` takes.
    pub fn patch(&self, file: &ChangedFile) -> Result<Vec<u8>> {
        let side = |entry: Entry| -> Result<Option<patch::Side>> {
            let Some(hash) = entry.content() else { return Ok(None) };
            Ok(Some(patch::Side::new(entry, self.db.read(|sql| db::get(sql, hash))?)))
        };
        Ok(patch::write(file.path.as_os_str().as_encoded_bytes(), side(file.before)?, side(file.after)?))
    }

    /// For each prompt of `outline` whose turn changed a file, by its index, the size of that turn's patch.
    pub fn line_counts(&self, session: &SessionView, outline: &[OutlineEntry]) -> Result<BTreeMap<usize, LineCount>> {
        let mut by_reply: BTreeMap<NodeId, [i64; 2]> = BTreeMap::new();
        for (step, _) in self.all_steps(session)? {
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

    /// Writes every known file of `node`'s state into `folder`, which has to be new or empty.
    pub fn checkout(&self, session: &SessionView, node: NodeId, folder: &Path) -> Result<CheckedOut> {
        let tick = self.state(session, node)?;
        fs::create_dir_all(folder).map_err(Error::at(folder))?;
        if fs::read_dir(folder).map_err(Error::at(folder))?.next().is_some() {
            return Err(Error::Invalid(format!("{} is not empty; name a new folder", folder.display())));
        }
        let all: BTreeMap<Key, _> = self.db.read(|sql| self.timeline(sql).all_at(tick))?.into_iter().collect();
        let mut done = CheckedOut::default();
        for (key, version) in &all {
            // So that nothing is written through a link.
            let has_folder =
                folders_of(key).all(|folder| all.get(folder).is_some_and(|folder| folder.entry == Entry::Folder));
            if let Some(reason) =
                version.entry.unknown().or((!is_inside(key) || !has_folder).then_some(SkipReason::Outside))
            {
                done.skipped.push(Skipped::new(key, reason));
                continue;
            }
            let path = folder.join(path_of(key));
            let bytes = version.entry.content().map(|hash| self.db.read(|sql| db::get(sql, hash))).transpose()?;
            done.files += u64::from(bytes.is_some());
            create(&path, version.entry, &bytes.unwrap_or_default()).map_err(Error::at(path))?;
        }
        Ok(done)
    }

    /// A node with no state of its own has its parent's.
    fn state(&self, session: &SessionView, node: NodeId) -> Result<Tick> {
        let path = session.path_as_run(node)?;
        self.db.read(|sql| {
            for above in path.iter().rev() {
                if let Some(tick) =
                    sql.value("SELECT tick FROM state WHERE folder = ? AND node = ?", params![self.folder, above.0])?
                {
                    return Ok(tick);
                }
            }
            Err(Error::NotRecorded(node).into())
        })
    }

    fn between(&self, from: Tick, to: Tick) -> Result<Vec<Change>> {
        self.db.read(|sql| {
            let timeline = self.timeline(sql);
            let mut changes = Vec::new();
            for (key, _) in timeline.changed(from.min(to), from.max(to))? {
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

fn create(path: &Path, entry: Entry, bytes: &[u8]) -> std::io::Result<()> {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    match entry {
        Entry::File { mode, .. } => {
            let mut file = crate::store::open::private_file().create_new(true).open(path)?;
            file.write_all(bytes)?;
            file.set_permissions(fs::Permissions::from_mode(mode.into()))
        }
        Entry::Link(_) => std::os::unix::fs::symlink(path_of(bytes), path),
        _ => fs::create_dir(path),
    }
}

/// Each path from before its first change to after its last.
fn sum(changes: Vec<Change>) -> Changes {
    let mut sums: BTreeMap<Key, (Change, bool)> = BTreeMap::new();
    for change in changes {
        if let Some((sum, is_mixed)) = sums.get_mut(&change.key) {
            *is_mixed |= sum.after != change.before;
            sum.after = change.after;
        } else {
            sums.insert(change.key.clone(), (change, false));
        }
    }
    let mut summed = Changes::default();
    for (key, (change, mixed)) in sums {
        let before = change.before.without_folder();
        let after = change.after.without_folder();
        if let Some(reason) = change.unknown() {
            summed.skipped.push(Skipped::new(&key, reason));
        } else if before != after {
            let status = match (before, after) {
                (Entry::Absent, _) => Status::Added,
                (_, Entry::Absent) => Status::Deleted,
                _ => Status::Modified,
            };
            summed.files.push(ChangedFile { path: path_of(&key).to_owned(), status, mixed, before, after });
        }
    }
    summed
}
