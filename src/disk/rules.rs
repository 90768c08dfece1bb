//! What the ignore files say of a path.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{BuildHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::fast::FixedState;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Weakest first.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];
const IGNORE_FILE_BYTES: u64 = 1 << 20;
/// No real pattern is longer, and a pattern's parser recurses.
const LONGEST_PATTERN_BYTES: usize = 1000;

/// The ignore files that hold in one folder, weakest first.
#[derive(Clone, Debug)]
pub struct FolderRules(Vec<Arc<IgnoreFile>>);

#[derive(Debug)]
struct IgnoreFile {
    folder: PathBuf,
    text: Vec<u8>,
    /// Compiled when they are first asked, which is never if the folder has not changed.
    patterns: OnceLock<Gitignore>,
}

impl FolderRules {
    /// Those that reach `root` from outside: the user's own, and those above it as far as its repository's root.
    pub fn above(root: &Path, own_rules: Option<&Path>) -> Self {
        let repository = root.ancestors().position(|folder| folder.join(".git").symlink_metadata().is_ok());
        let above: Vec<&Path> = root.ancestors().skip(1).take(repository.unwrap_or(usize::MAX)).collect();
        let top = above.last().filter(|_| repository.is_some()).copied().unwrap_or(root);
        let own = Self(Vec::from_iter(own_rules.and_then(|file| IgnoreFile::read(top, file))));
        above.into_iter().rev().fold(own, Self::within)
    }

    /// Whether a folder that holds `name` may have rules of its own.
    pub fn come_with(name: &OsStr) -> bool {
        IGNORE_FILES.iter().any(|file| file.split('/').next().is_some_and(|first| name == first))
    }

    /// These and `folder`'s own.
    pub fn within(mut self, folder: &Path) -> Self {
        self.0.extend(IGNORE_FILES.iter().filter_map(|name| IgnoreFile::read(folder, &folder.join(name))));
        self
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|file| file.patterns().matched(path, is_folder));
        matches!(verdicts.find(|verdict| !verdict.is_none()), Some(Match::Ignore(_)))
    }
}

impl Hash for FolderRules {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for file in &self.0 {
            state.write_u64(FixedState::default().hash_one((file.folder.as_os_str(), &file.text)));
        }
    }
}

impl IgnoreFile {
    /// One that cannot be read has no rules, as in git.
    fn read(folder: &Path, file: &Path) -> Option<Arc<Self>> {
        let decoded = encoding_rs_io::DecodeReaderBytes::new(super::open(file).ok()?);
        let text = super::read(decoded, IGNORE_FILE_BYTES).ok()?;
        Some(Arc::new(Self { folder: folder.to_owned(), text, patterns: OnceLock::new() }))
    }

    /// A line that is no pattern is passed over, as in git.
    fn patterns(&self) -> &Gitignore {
        self.patterns.get_or_init(|| {
            let mut builder = GitignoreBuilder::new(&self.folder);
            let text = String::from_utf8_lossy(&self.text);
            for line in text.lines().filter(|line| line.len() <= LONGEST_PATTERN_BYTES) {
                let _no_pattern = builder.add_line(None, line);
            }
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        })
    }
}

/// What a [`Walk`](super::Walk) would say of single paths.
pub struct Rules {
    root: PathBuf,
    above: FolderRules,
    by_folder: HashMap<PathBuf, FolderRules>,
}

impl Rules {
    pub fn new(root: &Path, own_rules: Option<&Path>) -> Self {
        Self { root: root.to_owned(), above: FolderRules::above(root, own_rules), by_folder: HashMap::new() }
    }

    /// Whether an ignore file names `path`, which is below the root. The folders on the way are not asked about.
    pub fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        let folders: Vec<&Path> =
            path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root)).collect();
        let mut rules = self.above.clone();
        for folder in folders.into_iter().rev() {
            rules = self.by_folder.entry(folder.to_owned()).or_insert_with(|| rules.within(folder)).clone();
        }
        rules.ignores(path, is_folder)
    }
}
