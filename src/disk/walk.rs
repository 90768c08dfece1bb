//! Walking a folder by the rules of its ignore files.

use std::collections::HashMap;
use std::fs::{self, DirEntry, FileType, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Weakest first.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];
pub(crate) const NEVER_ENTERED: [&str; 2] = [".git", ".shuvarie"];
const IGNORE_FILE_BYTES: u64 = 1 << 20;
/// No real pattern is longer, and a pattern's parser recurses.
const LONGEST_PATTERN_BYTES: usize = 1000;

/// What is in a folder, depth first and by name. It follows no link, and leaves out `.git` and `.shuvarie`.
///
/// `.gitignore`, `.ignore` and `.git/info/exclude` count with or without a repository, from the folders above too, as
/// far up as the repository's root. What they name is reported as ignored, and is not entered.
#[derive(Debug)]
pub struct Walk {
    /// The rules that hold where the walk is, weakest first.
    rules: Vec<Gitignore>,
    open: Vec<Folder>,
    most_depth: usize,
}

#[derive(Debug)]
struct Folder {
    /// Those that are still to come.
    entries: std::vec::IntoIter<DirEntry>,
    /// How many rules there were before its own.
    outer_rules: usize,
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
    /// Whether it is a folder whose content could not be listed.
    pub is_unreadable: bool,
    entry: DirEntry,
}

impl Entry {
    /// Its own, without following a link.
    pub fn metadata(&self) -> io::Result<Metadata> {
        self.entry.metadata()
    }
}

impl Walk {
    /// A walk of the absolute path `root`. `own_rules` is the user's ignore file for all repositories, if they have one.
    pub fn new(root: &Path, own_rules: Option<&Path>) -> io::Result<Self> {
        let mut walk = Self { rules: rules_above(root, own_rules), open: Vec::new(), most_depth: usize::MAX };
        walk.enter(root)?;
        Ok(walk)
    }

    /// Keeps to what is at most `depth` folders down. The root's own entries are at depth 1.
    #[must_use]
    pub fn to_depth(self, depth: usize) -> Self {
        Self { most_depth: depth, ..self }
    }

    fn enter(&mut self, folder: &Path) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            entries.push((entry.file_name(), entry));
        }
        entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let outer_rules = self.rules.len();
        for file in IGNORE_FILES {
            let first_name = file.split('/').next().unwrap_or(file);
            if entries.binary_search_by(|(name, _)| name.as_os_str().cmp(first_name.as_ref())).is_ok() {
                self.rules.extend(read_rules(folder, &folder.join(file)));
            }
        }
        entries.retain(|(name, _)| !NEVER_ENTERED.iter().any(|never| name == never));
        let entries: Vec<DirEntry> = entries.into_iter().map(|(_, entry)| entry).collect();
        self.open.push(Folder { entries: entries.into_iter(), outer_rules });
        Ok(())
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            let folder = self.open.last_mut()?;
            let Some(entry) = folder.entries.next() else {
                self.rules.truncate(folder.outer_rules);
                self.open.pop();
                continue;
            };
            // It has gone since its folder was listed.
            let Ok(file_type) = entry.file_type() else { continue };
            let path = entry.path();
            let is_ignored = ignores(self.rules.iter(), &path, file_type.is_dir());
            let is_entered = file_type.is_dir() && !is_ignored && self.open.len() < self.most_depth;
            let is_unreadable = is_entered && self.enter(&path).is_err();
            return Some(Entry { path, file_type, is_ignored, is_unreadable, entry });
        }
    }
}

/// What a [`Walk`] would say of single paths.
pub(crate) struct Rules {
    above: Vec<Gitignore>,
    by_folder: HashMap<PathBuf, Vec<Gitignore>>,
    root: PathBuf,
}

impl Rules {
    pub fn new(root: &Path, own_rules: Option<&Path>) -> Self {
        Self { above: rules_above(root, own_rules), by_folder: HashMap::new(), root: root.to_owned() }
    }

    /// Whether an ignore file names `path`, which is below the root. The folders on the way are not asked about.
    pub fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        let folders: Vec<&Path> =
            path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root)).collect();
        for &folder in &folders {
            self.by_folder.entry(folder.to_owned()).or_insert_with(|| rules_of(folder));
        }
        let inner = folders.iter().rev().flat_map(|folder| &self.by_folder[*folder]);
        ignores(self.above.iter().chain(inner), path, is_folder)
    }
}

fn ignores<'a>(weakest_first: impl DoubleEndedIterator<Item = &'a Gitignore>, path: &Path, is_folder: bool) -> bool {
    let mut verdicts = weakest_first.rev().map(|rules| rules.matched(path, is_folder));
    matches!(verdicts.find(|verdict| !verdict.is_none()), Some(Match::Ignore(_)))
}

fn rules_above(root: &Path, own_rules: Option<&Path>) -> Vec<Gitignore> {
    let repository = root.ancestors().position(|folder| folder.join(".git").symlink_metadata().is_ok());
    let above: Vec<&Path> = root.ancestors().skip(1).take(repository.unwrap_or(usize::MAX)).collect();
    let top = above.last().filter(|_| repository.is_some()).copied().unwrap_or(root);
    let own = own_rules.and_then(|file| read_rules(top, file));
    own.into_iter().chain(above.into_iter().rev().flat_map(rules_of)).collect()
}

fn rules_of(folder: &Path) -> Vec<Gitignore> {
    IGNORE_FILES.iter().filter_map(|name| read_rules(folder, &folder.join(name))).collect()
}

/// An ignore file that cannot be read has no rules, and a line that is no pattern is passed over, as git does.
fn read_rules(folder: &Path, file: &Path) -> Option<Gitignore> {
    let decoded = encoding_rs_io::DecodeReaderBytes::new(super::open(file).ok()?);
    let bytes = super::read(decoded, IGNORE_FILE_BYTES).ok()?;
    let mut builder = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(&bytes).lines().filter(|line| line.len() <= LONGEST_PATTERN_BYTES) {
        let _no_pattern = builder.add_line(None, line);
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}
