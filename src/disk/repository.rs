//! What git knows of a folder. Its files are found by hand, and its settings and its index by asking the installed git.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::fast::FixedState;

/// A hook that starts this program sets these for its own repository.
const REPOSITORY_VARIABLES: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];
const POINTER_BYTES: u64 = 8 << 10;

/// An index's inode, length and time of change, and what it held then.
type Listed = ((u64, u64, i64, i64), Arc<Tracked>);

/// The last list of each work tree. Git takes tens of milliseconds to list a large index, and every scan needs it.
static TRACKED: LazyLock<Mutex<HashMap<PathBuf, Listed>>> = LazyLock::new(Mutex::default);

/// A git work tree, as far as its files tell without running git.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Repository {
    /// The top of the work tree.
    pub top: PathBuf,
    /// Has this work tree's `HEAD` and index.
    pub own_folder: PathBuf,
    /// Has what all the work trees share.
    pub common_folder: PathBuf,
}

/// The settings that decide what is ignored.
#[derive(Default)]
pub struct IgnoreSettings {
    pub excludes_file: Option<PathBuf>,
    pub ignores_case: bool,
}

/// The paths in an index, relative to the work tree's top.
#[derive(Debug, Default)]
pub struct Tracked {
    sorted: Vec<Vec<u8>>,
    pub digest: u64,
}

impl Repository {
    /// The nearest at or above `folder`.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// The one whose top is `folder`.
    pub(crate) fn at(folder: &Path) -> Option<Self> {
        let entry = folder.join(".git");
        let own_folder = if entry.is_dir() { entry.canonicalize().ok()? } else { follow(&entry, "gitdir:")? };
        let common_folder = follow(&own_folder.join("commondir"), "").unwrap_or_else(|| own_folder.clone());
        own_folder.join("HEAD").exists().then(|| Self { top: folder.to_owned(), own_folder, common_folder })
    }

    pub(crate) fn exclude_file(&self) -> PathBuf {
        self.common_folder.join("info/exclude")
    }

    /// Without git, there are none.
    pub(crate) fn ignore_settings(&self) -> IgnoreSettings {
        let mut settings = IgnoreSettings::default();
        let printed = self.printed(["config", "-z", "--path", "--get-regexp", r"^core\.(excludesfile|ignorecase)$"]);
        for entry in printed.split(|byte| *byte == 0) {
            if let Some(file) = entry.strip_prefix(b"core.excludesfile\n") {
                settings.excludes_file = Some(self.top.join(OsStr::from_bytes(file)));
            } else if let Some(word) = entry.strip_prefix(b"core.ignorecase\n") {
                settings.ignores_case = matches!(&word.to_ascii_lowercase()[..], b"true" | b"yes" | b"on" | b"1");
            }
        }
        settings
    }

    /// Without git, nothing is tracked.
    pub(crate) fn tracked(&self) -> Arc<Tracked> {
        let Ok(index) = self.own_folder.join("index").metadata() else { return Arc::default() };
        let stat = (index.ino(), index.len(), index.ctime(), index.ctime_nsec());
        let lists = || TRACKED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, tracked)) = lists().get(&self.top).filter(|(listed_at, _)| *listed_at == stat) {
            return Arc::clone(tracked);
        }
        let printed = self.printed(["ls-files", "-z"]);
        let sorted = printed.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(<[u8]>::to_vec).collect();
        let tracked = Arc::new(Tracked { sorted, digest: FixedState::default().hash_one(&printed) });
        lists().insert(self.top.clone(), (stat, Arc::clone(&tracked)));
        tracked
    }

    /// Whether git ignores `path` and tracks nothing in it. `None` if git does not say.
    pub(crate) fn ignores(&self, path: &Path) -> Option<bool> {
        // After `./`, no name is taken for the syntax of a pathspec.
        let relative = Path::new(".").join(path.strip_prefix(&self.top).ok()?);
        match self.ask(["check-ignore".as_ref(), "-q".as_ref(), relative.as_os_str()])?.status.code()? {
            0 => Some(true),
            1 => Some(false),
            _ => None,
        }
    }

    pub(super) fn printed<const N: usize>(&self, arguments: [&str; N]) -> Vec<u8> {
        self.ask(arguments.map(OsStr::new)).map(|output| output.stdout).unwrap_or_default()
    }

    fn ask<const N: usize>(&self, arguments: [&OsStr; N]) -> Option<Output> {
        self.git().args(arguments).output().ok()
    }

    pub(crate) fn git(&self) -> Command {
        let mut git = Command::new("git");
        REPOSITORY_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
        // An unpacked archive can bring its own `.git/config`, and reading the index would run the monitor it names.
        git.args(["-c", "core.fsmonitor=", "-C"]).arg(&self.top);
        // A partial clone would ask its remote for a blob that it lacks.
        git.env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null()).stderr(Stdio::null());
        git
    }
}

impl Tracked {
    /// Whether the index has `path`, or anything below it.
    pub fn reaches(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_bytes();
        let first_from = |start: &[u8]| self.sorted.get(self.sorted.partition_point(|known| known.as_slice() < start));
        let below = [path, b"/"].concat();
        first_from(path).is_some_and(|known| known == path)
            || first_from(&below).is_some_and(|known| known.starts_with(&below))
    }
}

/// The folder that a file of git's names after `prefix`.
fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = super::read(super::open(file).ok()?, POINTER_BYTES).ok()?;
    let named = text.strip_prefix(prefix.as_bytes())?.trim_ascii();
    file.parent()?.join(OsStr::from_bytes(named)).canonicalize().ok()
}
