//! Working a restore out in memory, one change at a time, from what is on the disk now.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::choose::Chosen;
use super::entry::{Change, Entry, Key, SkipReason, Skipped, folders_of, path_of};
use super::{Files, db, merge};
use crate::tree::spelled;
use crate::{BlobHash, NodeId, Result, disk};

/// What a restore did, or would do. Its lists are sorted by path.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Whether it was carried out.
    pub applied: bool,
    /// Whether it cannot be, because of `conflicts` or `unrecorded`. Then nothing at all is changed.
    pub refused: bool,
    /// The files that it writes.
    pub changed: Vec<Restored>,
    /// The paths that it leaves, since their content is not in the record.
    pub skipped: Vec<Skipped>,
    /// The paths that stand in its way.
    pub conflicts: Vec<Conflict>,
    /// The replies with a call that may have written, and was not recorded.
    pub unrecorded: Vec<NodeId>,
}

/// A file that a restore writes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Restored {
    /// Relative to the work folder.
    pub path: PathBuf,
    /// What happens to it.
    pub action: Action,
    /// Whether it had outside edits, which are kept.
    pub merged: bool,
}

/// What a restore does to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It was not there.
    Created,
    /// Its content or its permissions change.
    Modified,
    /// It goes.
    Deleted,
}

spelled!(Action { Created => "created", Modified => "modified", Deleted => "deleted" });

/// A path that a restore cannot write without harm.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Conflict {
    /// Relative to the work folder.
    pub path: PathBuf,
    /// Why not.
    pub reason: ConflictReason,
}

/// Why a path stands in a restore's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConflictReason {
    /// An outside edit overlaps or touches the step's, or the file is not text.
    Edited,
    /// Something that the restore does not remove is in its place, or in that of its folder.
    Blocked,
    /// The step may hold changes that were not its own.
    Uncertain,
}

spelled!(ConflictReason { Edited => "edited", Blocked => "blocked", Uncertain => "uncertain" });

#[derive(Clone, Copy)]
struct Planned {
    now: Entry,
    wanted: Entry,
    is_merged: bool,
}

pub struct Plan<'a> {
    files: &'a Files,
    rules: disk::Rules,
    paths: BTreeMap<Key, Planned>,
    /// Content that is not in the record: outside edits, and merges with them.
    pub unstored: HashMap<BlobHash, Vec<u8>>,
    skipped: BTreeMap<Key, SkipReason>,
    conflicts: BTreeMap<Key, ConflictReason>,
}

impl<'a> Plan<'a> {
    /// A path with a conflict is planned to stay as it is.
    pub fn new(files: &'a Files, chosen: &Chosen, force: bool) -> Result<Self> {
        let unknown = chosen.changes.iter().filter_map(|(change, _)| Some((change.key.clone(), change.unknown()?)));
        let mut plan = Self {
            files,
            rules: files.rules(),
            paths: BTreeMap::new(),
            unstored: HashMap::new(),
            skipped: unknown.collect(),
            conflicts: BTreeMap::new(),
        };
        for (change, is_certain) in &chosen.changes {
            if !plan.skipped.contains_key(&change.key) && !plan.conflicts.contains_key(&change.key) {
                plan.add(change, *is_certain, force)?;
            }
        }
        plan.fit_folders()?;
        for key in plan.conflicts.keys() {
            plan.paths.remove(key);
        }
        Ok(plan)
    }

    fn planned(&mut self, key: &[u8]) -> Result<Planned> {
        if let Some(planned) = self.paths.get(key) {
            return Ok(*planned);
        }
        let sight = self.files.look(key, &mut self.rules);
        if let Some(hash) = sight.entry.content()
            && !self.files.db.read(|sql| db::has(sql, hash))?
        {
            self.unstored.insert(hash, sight.bytes);
        }
        let planned = Planned { now: sight.entry, wanted: sight.entry, is_merged: false };
        self.paths.insert(key.to_owned(), planned);
        Ok(planned)
    }

    fn add(&mut self, change: &Change, is_certain: bool, force: bool) -> Result<()> {
        let mut planned = self.planned(&change.key)?;
        if let Some(reason) = planned.now.unknown() {
            self.skipped.insert(change.key.clone(), reason);
            return Ok(());
        }
        let is_about_folder = change.before.content().or(change.after.content()).is_none();
        let outcome = if planned.wanted == change.after {
            Ok(change.after)
        } else if is_about_folder {
            Ok(if planned.wanted == change.before { change.after } else { planned.wanted })
        } else if !is_certain {
            Err(ConflictReason::Uncertain)
        } else if planned.wanted == change.before {
            Ok(change.after)
        } else if planned.wanted == Entry::Folder || self.is_below_a_file(&change.key)? {
            Err(ConflictReason::Blocked)
        } else {
            planned.is_merged = true;
            self.merge(change, planned.wanted)?.ok_or(ConflictReason::Edited)
        };
        match outcome {
            Ok(entry) => planned.wanted = entry,
            Err(reason) if force && reason != ConflictReason::Blocked => {
                planned.wanted = change.after;
                planned.is_merged = false;
            }
            Err(reason) => drop(self.conflicts.insert(change.key.clone(), reason)),
        }
        self.paths.insert(change.key.clone(), planned);
        Ok(())
    }

    fn merge(&mut self, change: &Change, current: Entry) -> Result<Option<Entry>> {
        let (
            Entry::File { hash: base, mode: base_mode },
            Entry::File { hash: ours, mode },
            Entry::File { hash: theirs, mode: new_mode },
        ) = (change.before, current, change.after)
        else {
            return Ok(None);
        };
        let changed_bits = base_mode ^ new_mode;
        let mode = mode & !changed_bits | new_mode & changed_bits;
        if ours == base || ours == theirs || theirs == base {
            return Ok(Some(Entry::File { hash: if ours == base { theirs } else { ours }, mode }));
        }
        let Some(merged) = merge::merge(&self.bytes(base)?, &self.bytes(ours)?, &self.bytes(theirs)?) else {
            return Ok(None);
        };
        let hash = BlobHash::of(&merged);
        self.unstored.insert(hash, merged);
        Ok(Some(Entry::File { hash, mode }))
    }

    pub fn bytes(&self, hash: BlobHash) -> Result<Vec<u8>> {
        match self.unstored.get(&hash) {
            Some(bytes) => Ok(bytes.clone()),
            None => self.files.db.read(|sql| db::get(sql, hash)),
        }
    }

    fn is_below_a_file(&mut self, key: &[u8]) -> Result<bool> {
        for folder in folders_of(key) {
            if !matches!(self.planned(folder)?.wanted, Entry::Folder | Entry::Absent) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes the folders that are needed, and keeps those that will not be empty.
    fn fit_folders(&mut self) -> Result<()> {
        let changing: Vec<Change> = self.changes().collect();
        // Deepest first, so that a folder is judged after all that is in it.
        for Change { key, before, .. } in changing.into_iter().rev() {
            if before == Entry::Folder && !self.will_be_empty(&key) {
                if self.paths[&key].wanted.content().is_some() {
                    self.conflicts.insert(key.clone(), ConflictReason::Blocked);
                }
                self.want(&key, Entry::Folder);
            }
            let wanted = self.paths[&key].wanted;
            if wanted == Entry::Absent || wanted == before {
                continue;
            }
            if !self.is_below_a_file(&key)? {
                folders_of(&key).for_each(|folder| self.want(folder, Entry::Folder));
            } else if wanted == Entry::Folder {
                self.want(&key, before);
            } else {
                self.conflicts.insert(key, ConflictReason::Blocked);
            }
        }
        Ok(())
    }

    fn want(&mut self, key: &[u8], entry: Entry) {
        if let Some(planned) = self.paths.get_mut(key) {
            planned.wanted = entry;
        }
    }

    fn will_be_empty(&self, folder: &[u8]) -> bool {
        let will_go = |entry: std::fs::DirEntry| {
            let key = [folder, b"/", entry.file_name().as_encoded_bytes()].concat();
            self.paths.get(&key).is_some_and(|planned| planned.wanted == Entry::Absent)
                && !self.conflicts.contains_key(&key)
        };
        std::fs::read_dir(self.files.root.join(path_of(folder)))
            .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(will_go)))
    }

    /// What has to be written, a folder before what is in it.
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        let changing = self.paths.iter().filter(|(_, planned)| planned.now != planned.wanted);
        changing.map(|(key, planned)| Change { key: key.clone(), before: planned.now, after: planned.wanted })
    }

    pub fn report(&self, unrecorded: Vec<NodeId>, force: bool) -> Report {
        let restored = |change: Change| {
            let action = match (change.before.content(), change.after.content()) {
                (None, None) => return None,
                (None, Some(_)) => Action::Created,
                (Some(_), None) => Action::Deleted,
                (Some(_), Some(_)) => Action::Modified,
            };
            Some(Restored { path: path_of(&change.key).to_owned(), action, merged: self.paths[&change.key].is_merged })
        };
        Report {
            applied: false,
            refused: !self.conflicts.is_empty() || !unrecorded.is_empty() && !force,
            changed: self.changes().filter_map(restored).collect(),
            skipped: self.skipped.iter().map(|(key, reason)| Skipped::new(key, *reason)).collect(),
            conflicts: self
                .conflicts
                .iter()
                .map(|(key, &reason)| Conflict { path: path_of(key).to_owned(), reason })
                .collect(),
            unrecorded,
        }
    }
}
