//! How tools reach files: directly, or as a sandbox shows them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use shuvarie::disk;

use crate::files;

pub type Entries = Box<dyn Iterator<Item = Entry>>;

/// All paths are absolute.
pub trait FileAccess: Send + Sync {
    /// As [`files::real_path`].
    fn real_path(&self, path: &Path) -> io::Result<PathBuf>;

    /// Through any links.
    fn facts(&self, path: &Path) -> io::Result<Facts>;

    /// As [`disk::open`].
    fn open(&self, path: &Path) -> io::Result<File>;

    /// As [`disk::write`].
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;

    /// What is in `folder`, down to `depth`. What is ignored is listed, and not entered.
    fn walk(&self, folder: &Path, depth: usize, project: &Path) -> io::Result<Entries>;

    /// As [`files::leads_to_secret`].
    fn leads_to_secret(&self, path: &Path) -> bool;

    fn kind(&self, path: &Path) -> Option<Kind> {
        self.facts(path).ok().map(|facts| facts.kind)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Folder,
    Link,
    Special,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub kind: Kind,
    pub bytes: u64,
    /// In seconds and nanoseconds.
    changed_at: (i64, i64),
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
    pub is_ignored: bool,
}

/// The files as this process sees them.
pub struct Direct;

impl From<fs::FileType> for Kind {
    fn from(kind: fs::FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Folder,
            _ if kind.is_symlink() => Self::Link,
            _ => Self::Special,
        }
    }
}

impl FileAccess for Direct {
    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        files::real_path(path)
    }

    fn facts(&self, path: &Path) -> io::Result<Facts> {
        let file = fs::metadata(path)?;
        Ok(Facts { kind: file.file_type().into(), bytes: file.len(), changed_at: (file.ctime(), file.ctime_nsec()) })
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        disk::open(path)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        disk::write(path, bytes)
    }

    fn walk(&self, folder: &Path, depth: usize, project: &Path) -> io::Result<Entries> {
        let entry =
            |found: disk::Entry| Entry { kind: found.file_type.into(), is_ignored: found.is_ignored, path: found.path };
        Ok(Box::new(files::walk_all(folder, project)?.to_depth(depth).map(entry)))
    }

    fn leads_to_secret(&self, path: &Path) -> bool {
        files::leads_to_secret(path)
    }
}
