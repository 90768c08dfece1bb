//! One way to read a user's file, one to write it, and one to walk a folder.
//!
//! A workspace may be a cloned repository, and so hold anything: a link to a device, a pipe, an endless ignore file.
//! Nothing here opens what is not a regular file, or reads without a limit.

pub(crate) mod commits;
pub(crate) mod lines;
pub(crate) mod network;
pub(crate) mod own;
mod repository;
mod rules;
pub(crate) mod secret;
mod walk;
mod write;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;

pub use self::lines::{changed_lines, unified_diff};
pub use self::repository::Repository;
pub use self::rules::IgnoreOptions;
pub(crate) use self::rules::{FolderRules, Rules};
pub use self::secret::{has_secret_name, is_secret};
pub use self::walk::{Entry, Walk};
pub(crate) use self::walk::{Folder, NEVER_ENTERED};
pub use self::write::write;
pub(crate) use self::write::{STAGED_PREFIX, replace, replace_keeping_links, replace_with_link};

/// Opens a regular file to read, through any links. A store's own database is refused too.
pub fn open(path: &Path) -> io::Result<File> {
    // Before it is opened, since merely opening a device can act on it.
    ensure_regular(&fs::metadata(path)?)?;
    if is_store_file(&fs::canonicalize(path)?) {
        return Err(io::Error::other("it is a session store"));
    }
    open_with(path, OFlags::empty())
}

/// For a path that was a regular file a moment ago. Whatever has taken its place since cannot block.
pub(crate) fn open_with(path: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = File::options().read(true).custom_flags(flags.bits().cast_signed()).open(path)?;
    ensure_regular(&file.metadata()?)?;
    Ok(file)
}

pub(crate) fn ensure_regular(metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.is_file() {
        return Ok(());
    }
    Err(io::Error::other(if metadata.is_dir() { "it is a folder" } else { "it is not a regular file" }))
}

/// Closing any handle on a database drops all of this process's locks on it, so only SQLite may open one of ours.
pub fn is_store_file(path: &Path) -> bool {
    let names = ["data.db", "data.db-shm", "files.db", "files.db-shm"];
    let is_named_so = path.file_name().is_some_and(|own| names.iter().any(|name| own.eq_ignore_ascii_case(name)));
    is_named_so && path.with_file_name("locks").is_dir()
}

/// All of `source`, unless it is longer than `limit`: that is an error of the kind
/// [`FileTooLarge`](io::ErrorKind::FileTooLarge).
pub fn read(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 <= limit {
        return Ok(bytes);
    }
    let limit = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
    Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than the limit of {limit}")))
}
