//! Walking a folder by the rules of its ignore files.

use std::fs::{self, DirEntry, FileType, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::rules::{FolderRules, IgnoreOptions};

pub(crate) const NEVER_ENTERED: [&str; 2] = [".git", ".shuvarie"];

/// What is in a folder, depth first and by name. It follows no link, and leaves out `.git` and `.shuvarie`.
///
/// What git ignores, or an `.ignore` file names, is reported as ignored and is not entered. `.gitignore` counts outside
/// a repository too.
#[derive(Debug)]
pub struct Walk {
    open: Vec<Folder>,
    most_depth: usize,
}

/// One folder's content by name, without `.git` and `.shuvarie`.
#[derive(Debug)]
pub(crate) struct Folder {
    /// Those that are still to come.
    entries: std::vec::IntoIter<DirEntry>,
    pub rules: FolderRules,
    pub may_have_own_rules: bool,
    only_tracked_count: bool,
}

/// A file, a link or a folder that a [`Walk`] met.
#[derive(Debug)]
#[non_exhaustive]
pub struct Entry {
    /// It starts with the walk's root.
    pub path: PathBuf,
    /// A link's own type, not its target's.
    pub file_type: FileType,
    /// Whether an ignore file names it.
    pub is_ignored: bool,
    entry: DirEntry,
}

impl Entry {
    /// Its own, without following a link.
    pub fn metadata(&self) -> io::Result<Metadata> {
        self.entry.metadata()
    }
}

impl Walk {
    /// A walk of the absolute path `root`.
    pub fn new(root: &Path, options: &IgnoreOptions) -> io::Result<Self> {
        let root = Folder::list(root, FolderRules::above(root, options))?;
        Ok(Self { open: vec![root], most_depth: usize::MAX })
    }

    /// Keeps to what is at most `depth` folders down. The root's own entries are at depth 1.
    #[must_use]
    pub fn to_depth(self, depth: usize) -> Self {
        Self { most_depth: depth, ..self }
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            let may_descend = self.open.len() < self.most_depth;
            let folder = self.open.last_mut()?;
            let Some(entry) = folder.next() else {
                self.open.pop();
                continue;
            };
            if entry.file_type.is_dir() && !entry.is_ignored && may_descend {
                let inner = Folder::list(&entry.path, folder.rules.clone());
                self.open.extend(inner);
            }
            return Some(entry);
        }
    }
}

impl Folder {
    /// `outer` are the rules of the folder above.
    pub fn list(path: &Path, outer: FolderRules) -> io::Result<Self> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            entries.push((entry.file_name(), entry));
        }
        let may_have_own_rules = entries.iter().any(|(name, _)| FolderRules::come_with(name));
        let rules = if may_have_own_rules { outer.within(path) } else { outer };
        entries.retain(|(name, _)| !NEVER_ENTERED.iter().any(|never| name == never));
        entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let entries: Vec<DirEntry> = entries.into_iter().map(|(_, entry)| entry).collect();
        let only_tracked_count = rules.only_tracked_count_in(path);
        Ok(Self { entries: entries.into_iter(), rules, may_have_own_rules, only_tracked_count })
    }
}

impl Iterator for Folder {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        // One without a type has gone since the folder was listed.
        let (file_type, entry) = self.entries.find_map(|entry| Some((entry.file_type().ok()?, entry)))?;
        let path = entry.path();
        let is_ignored = self.rules.ignores(&path, file_type.is_dir(), self.only_tracked_count);
        Some(Entry { path, file_type, is_ignored, entry })
    }
}
