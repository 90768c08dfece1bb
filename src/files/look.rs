//! Looking at one path on the disk. No link is followed.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustix::fs::OFlags;

use super::Files;
use super::content::FILE_BYTES;
use super::entry::{Entry, Key, SkipReason, folders_of, is_inside, path_of};
use super::timeline::LATEST;
use crate::{BlobHash, disk};

/// What tells a file that has changed from one that has not, without reading it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stat {
    pub hash: i64,
    pub is_settled: bool,
}

impl Stat {
    /// `now` is a time before the metadata was read.
    pub fn of(file: &Metadata, now: Timestamp) -> Self {
        if file.is_dir() {
            return Self { hash: 1, is_settled: true };
        }
        let changed = (file.ctime(), file.ctime_nsec());
        Self::new(file.size().cast_signed(), file.ino(), file.mode(), (file.mtime(), file.mtime_nsec()), changed, now)
    }

    /// As [`of`](Self::of), but a folder's changes whenever a name in it comes or goes.
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub fn of_raw(file: &rustix::fs::Stat, now: Timestamp) -> Self {
        let modified = (file.st_mtime as i64, file.st_mtime_nsec as i64);
        let changed = (file.st_ctime as i64, file.st_ctime_nsec as i64);
        Self::new(file.st_size as i64, file.st_ino as u64, file.st_mode as u32, modified, changed, now)
    }

    /// Times are seconds and nanoseconds.
    fn new(size: i64, inode: u64, mode: u32, modified: (i64, i64), changed: (i64, i64), now: Timestamp) -> Self {
        let fields = [size, inode.cast_signed(), mode.into(), modified.0, modified.1, changed.0, changed.1];
        let mix = |hash: i64, field: i64| (hash ^ field).wrapping_mul(0x2545_F491_4F6C_DD1D).rotate_left(29);
        // A second write within one tick of the file system's clock leaves the same times.
        let tick_ms = if changed.1 == 0 { 2000 } else { 25 };
        let changed_ms = changed.0.saturating_mul(1000).saturating_add(changed.1 / 1_000_000);
        Self {
            hash: fields.into_iter().fold(0, mix),
            is_settled: now.as_millisecond().saturating_sub(changed_ms) > tick_ms,
        }
    }
}

pub struct PathState {
    pub entry: Entry,
    pub stat: Stat,
    /// Of a file or a link.
    pub bytes: Vec<u8>,
}

impl From<Entry> for PathState {
    fn from(entry: Entry) -> Self {
        Self { entry, stat: Stat::default(), bytes: Vec::new() }
    }
}

/// What a series of looks has learned, while nothing is being written.
#[derive(Default)]
pub struct LookupCache {
    rules: Option<disk::Rules>,
    listings: HashMap<PathBuf, HashSet<OsString>>,
}

impl LookupCache {
    fn listed_name(&mut self, folder: &Path, name: &OsStr) -> Option<OsString> {
        let list = || fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
        let names = self.listings.entry(folder.to_owned()).or_insert_with(list);
        let folded = |name: &OsStr| caseless::default_case_fold_str(&name.to_string_lossy());
        names.get(name).or_else(|| names.iter().find(|listed| folded(listed) == folded(name))).cloned()
    }
}

impl Files {
    /// Whether the file at `path`, given with every link followed, is one whose content a step would store.
    pub fn would_store(&self, path: &Path) -> bool {
        self.look(self.key_of(path), &mut LookupCache::default()).entry.content().is_some()
    }

    /// A copy may be mounted at the path of its work folder.
    pub(super) fn key_of<'a>(&self, path: &'a Path) -> &'a [u8] {
        let mut roots = std::iter::once(&self.root).chain(self.origin.as_ref().map(|origin| &origin.files.root));
        roots.find_map(|root| path.strip_prefix(root).ok()).unwrap_or(path).as_os_str().as_encoded_bytes()
    }

    pub(super) fn ignore_options(&self) -> disk::IgnoreOptions {
        disk::IgnoreOptions { project: None, own_file: self.options.ignore_file.clone(), shows_all_tracked: true }
    }

    /// What a scan would find at `key`. On a disk that ignores case, a file under another spelling is not at `key`.
    pub(super) fn look(&self, key: &[u8], lookups: &mut LookupCache) -> PathState {
        if !is_inside(key) {
            return Entry::Unknown(SkipReason::Outside).into();
        }
        if self.as_spelled(key, lookups) != key {
            return Entry::Absent.into();
        }
        let rules = lookups.rules.get_or_insert_with(|| disk::Rules::new(&self.root, &self.ignore_options()));
        for folder in folders_of(key).map(|folder| self.root.join(path_of(folder))) {
            if !fs::symlink_metadata(&folder).is_ok_and(|found| found.is_dir()) {
                return Entry::Absent.into();
            }
            if rules.ignores(&folder, true) {
                return Entry::Unknown(SkipReason::Ignored).into();
            }
        }
        let path = self.root.join(path_of(key));
        self.read(&path, |is_folder| rules.ignores(&path, is_folder))
    }

    /// `key` with each name that exists spelled as its folder lists it.
    pub(super) fn as_spelled(&self, key: &[u8], lookups: &mut LookupCache) -> Key {
        let mut path = self.root.clone();
        for name in path_of(key) {
            let flip = |byte: &u8| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { *byte };
            let flipped: Vec<u8> = name.as_encoded_bytes().iter().map(flip).collect();
            // On most disks this settles it, and the folder need not be listed.
            let may_ignore_case =
                [path_of(&flipped), name.as_ref()].iter().all(|name| path.join(name).symlink_metadata().is_ok());
            let listed = may_ignore_case.then(|| lookups.listed_name(&path, name)).flatten();
            path.push(listed.as_deref().unwrap_or(name));
        }
        path.strip_prefix(&self.root).unwrap_or(&path).as_os_str().as_encoded_bytes().to_owned()
    }

    /// What the last scan found at `key`, if its stat proves that it is still so.
    pub(super) fn unchanged(&self, key: &[u8]) -> crate::Result<Option<Entry>> {
        let now = Timestamp::now();
        let stat = fs::symlink_metadata(self.root.join(path_of(key))).ok().map(|file| Stat::of(&file, now));
        let last = self.cache.read(|sql| self.timeline(sql).version_at(key, LATEST))?;
        Ok(last.filter(|last| last.stat.is_settled && Some(last.stat) == stat).map(|last| last.entry))
    }

    /// `is_ignored` is told whether the path is a folder.
    pub(super) fn read(&self, path: &Path, is_ignored: impl FnOnce(bool) -> bool) -> PathState {
        let now = Timestamp::now();
        let file = match fs::symlink_metadata(path) {
            Ok(file) => file,
            Err(error) => return failed(&error).into(),
        };
        let mut bytes = Vec::new();
        let entry = if is_ignored(file.is_dir()) {
            Entry::Unknown(SkipReason::Ignored)
        } else {
            self.entry(path, &file, &mut bytes).unwrap_or_else(|error| failed(&error))
        };
        PathState { entry, stat: Stat::of(&file, now), bytes }
    }

    fn entry(&self, path: &Path, file: &Metadata, bytes: &mut Vec<u8>) -> io::Result<Entry> {
        if file.is_dir() {
            return Ok(Entry::Folder((file.mode() & 0o777) as u16));
        } else if file.is_symlink() {
            *bytes = fs::read_link(path)?.into_os_string().into_vec();
            return Ok(Entry::Link(BlobHash::of(bytes)));
        } else if !file.is_file() || disk::is_store_file(path) {
            return Ok(Entry::Unknown(SkipReason::Special));
        } else if disk::has_secret_name(path) {
            return Ok(Entry::Unknown(SkipReason::Secret));
        } else if file.len() > FILE_BYTES {
            return Ok(Entry::Unknown(SkipReason::TooLarge));
        }
        bytes.reserve_exact(file.len() as usize + 1);
        disk::open_with(path, OFlags::NOFOLLOW)?.take(FILE_BYTES + 1).read_to_end(bytes)?;
        Ok(if bytes.len() as u64 > FILE_BYTES {
            Entry::Unknown(SkipReason::TooLarge)
        } else if disk::secret::holds_any(bytes, &self.options.secrets) || disk::secret::holds_private_key(bytes) {
            Entry::Unknown(SkipReason::Secret)
        } else {
            Entry::File { hash: BlobHash::of(bytes), mode: (file.mode() & 0o777) as u16 }
        })
    }
}

fn failed(error: &io::Error) -> Entry {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Entry::Absent,
        _ => Entry::Unknown(SkipReason::Unreadable),
    }
}
