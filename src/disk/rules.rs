//! What the ignore files say of a path.
//!
//! In a repository this is git's own verdict, and `.ignore` files can only add to it. Outside one, the same files count
//! from the project's folder down.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::repository::{Repository, Tracked};

const IGNORE_FILE_BYTES: u64 = 1 << 20;
/// No real pattern is longer, and a pattern's parser recurses.
const LONGEST_PATTERN_BYTES: usize = 1000;

/// Where ignore rules come from, besides a repository.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IgnoreOptions {
    /// Outside a repository, the highest folder whose ignore files count. The default is the folder that is walked.
    pub project: Option<PathBuf>,
    /// The user's ignore file for all repositories, unless git's configuration names another.
    pub own_file: Option<PathBuf>,
    /// Whether a file that git tracks is shown even if an `.ignore` file names it.
    pub shows_all_tracked: bool,
}

/// The rules that hold in one folder.
#[derive(Clone, Debug)]
pub struct FolderRules {
    walk: Arc<WalkRules>,
    tree: Arc<WorkTree>,
    /// Git's files, weakest first.
    of_git: Vec<Arc<IgnoreFile>>,
    /// The `.ignore` files, weakest first.
    of_searches: Vec<Arc<IgnoreFile>>,
}

#[derive(Debug)]
struct WalkRules {
    /// Whoever names a folder means to look into it, so only the folders below this one can be ignored.
    root: PathBuf,
    options: IgnoreOptions,
}

#[derive(Debug)]
struct WorkTree {
    top: PathBuf,
    tracked: Arc<Tracked>,
    ignores_case: bool,
}

#[derive(Debug)]
struct IgnoreFile {
    folder: PathBuf,
    text: Vec<u8>,
    /// Compiled when they are first asked, which is never if the folder has not changed.
    patterns: OnceLock<Gitignore>,
}

impl FolderRules {
    /// Those that reach `root` from the folders above it.
    pub fn above(root: &Path, options: &IgnoreOptions) -> Self {
        let repository = Repository::around(root);
        let project = options.project.as_deref().filter(|project| root.starts_with(project));
        let top = repository.as_ref().map(|repository| &*repository.top).or(project).unwrap_or(root);
        let walk = Arc::new(WalkRules { root: root.to_owned(), options: options.clone() });
        let above: Vec<&Path> = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
        above.into_iter().rev().fold(Self::at_top(walk, top, repository.as_ref()), Self::within)
    }

    fn at_top(walk: Arc<WalkRules>, top: &Path, repository: Option<&Repository>) -> Self {
        let settings = repository.map(Repository::ignore_settings).unwrap_or_default();
        let own_file = settings.excludes_file.or_else(|| walk.options.own_file.clone());
        let files = own_file.into_iter().chain(repository.map(Repository::exclude_file));
        let tracked = repository.map(Repository::tracked).unwrap_or_default();
        Self {
            walk,
            tree: Arc::new(WorkTree { top: top.to_owned(), tracked, ignores_case: settings.ignores_case }),
            of_git: files.filter_map(|file| IgnoreFile::read(top, &file)).collect(),
            of_searches: Vec::new(),
        }
    }

    /// Whether a folder that holds `name` may have rules of its own.
    pub fn come_with(name: &OsStr) -> bool {
        [".git", ".gitignore", ".ignore"].iter().any(|file| name == *file)
    }

    /// These and `folder`'s own. A repository inside another starts afresh.
    pub fn within(mut self, folder: &Path) -> Self {
        if folder != self.tree.top
            && let Some(nested) = Repository::at(folder)
        {
            self = Self::at_top(self.walk, folder, Some(&nested));
        }
        self.of_git.extend(IgnoreFile::read(folder, &folder.join(".gitignore")));
        self.of_searches.extend(IgnoreFile::read(folder, &folder.join(".ignore")));
        self
    }

    /// Whether `folder` is ignored, and is entered only for the sake of what git tracks in it.
    pub fn only_tracked_count_in(&self, folder: &Path) -> bool {
        let is_below = |top: &Path, inner: &Path| inner.starts_with(top) && inner != top;
        let mut folders =
            folder.ancestors().take_while(|inner| is_below(&self.walk.root, inner) && is_below(&self.tree.top, inner));
        folders.any(|inner| self.name(&self.of_git, inner, true) || self.name(&self.of_searches, inner, true))
    }

    /// `only_tracked_count` is what [`only_tracked_count_in`](Self::only_tracked_count_in) says of its folder.
    pub fn ignores(&self, path: &Path, is_folder: bool, only_tracked_count: bool) -> bool {
        let is_tracked = || path.strip_prefix(&self.tree.top).is_ok_and(|inside| self.tree.tracked.reaches(inside));
        if self.name(&self.of_searches, path, is_folder) {
            return !(self.walk.options.shows_all_tracked && is_tracked());
        }
        (only_tracked_count || self.name(&self.of_git, path, is_folder)) && !is_tracked()
    }

    fn name(&self, files: &[Arc<IgnoreFile>], path: &Path, is_folder: bool) -> bool {
        // The files are those of one chain of folders, so the shorter paths are those above.
        let above = files.iter().rev().filter(|file| file.folder.as_os_str().len() < path.as_os_str().len());
        let mut verdicts = above.map(|file| file.patterns(self.tree.ignores_case).matched(path, is_folder));
        matches!(verdicts.find(|verdict| !verdict.is_none()), Some(Match::Ignore(_)))
    }
}

impl Hash for FolderRules {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.tree.tracked.digest, self.tree.ignores_case, self.of_git.len()).hash(state);
        for file in self.of_git.iter().chain(&self.of_searches) {
            (file.folder.as_os_str(), &file.text).hash(state);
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
    fn patterns(&self, ignores_case: bool) -> &Gitignore {
        self.patterns.get_or_init(|| {
            let mut builder = GitignoreBuilder::new(&self.folder);
            let _never_fails = builder.case_insensitive(ignores_case);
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
    above: FolderRules,
    by_folder: HashMap<PathBuf, FolderRules>,
}

impl Rules {
    pub fn new(root: &Path, options: &IgnoreOptions) -> Self {
        Self { above: FolderRules::above(root, options), by_folder: HashMap::new() }
    }

    /// Whether `path`, which is below the root, is ignored.
    pub fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        let folders: Vec<&Path> =
            path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.above.walk.root)).collect();
        let mut rules = self.above.clone();
        for folder in folders.iter().rev() {
            rules = self.by_folder.entry(folder.to_path_buf()).or_insert_with(|| rules.within(folder)).clone();
        }
        rules.ignores(path, is_folder, folders.first().is_some_and(|folder| rules.only_tracked_count_in(folder)))
    }
}
