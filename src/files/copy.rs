//! Private copies of a work folder, in which branches can work at the same time.
//!
//! A copy has a folder to itself:
//!
//! ```text
//! tree/NAME/   the files, below as many folders as the work folder is below the top of its repository
//! files.db     what scans have seen of them
//! origin.json  where they are, and which scan of the work folder they were made from
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File, FileTimes, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustix::fs::OFlags;

use super::cache::Cache;
use super::entry::{Entry, Key, folder_of, is_inside, path_of};
use super::look::{PathState, Stat};
use super::origin::CopySource;
use super::timeline::{Tick, Version};
use super::{Files, checkout, content, copy_git};
use crate::store::open;
use crate::{Error, NodeId, Result, SessionView, disk, threads};

/// What the record does not hold is shared, and not copied, from this many files or bytes on.
const LARGE_FILES: usize = 1000;
const LARGE_BYTES: u64 = 50 << 20;
/// The most that a copy takes of what could have been shared.
const MOST_LARGE_BYTES: u64 = 2 << 30;

/// The files of a work folder at one moment, from which any number of copies can be made.
pub struct Baseline {
    tick: Tick,
    paths: BTreeMap<Key, Version>,
    /// Repositories, and what is large and not recorded.
    large: Vec<PathBuf>,
}

/// How to make a copy.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct CopyOptions<'a> {
    /// Leaves an empty file or folder in the place of each [large](Baseline::large) path, to mount the real one on.
    pub shares_large: bool,
    /// The copy gets the steps below the first node, down to the second.
    pub steps: Option<(&'a SessionView, NodeId, NodeId)>,
    /// The paths that those steps leave as they were.
    pub unchanged: &'a [PathBuf],
}

impl Baseline {
    /// The repositories' own folders, and each ignored file or folder of over 1,000 files or 50 MiB. They are relative
    /// to the work folder.
    pub fn large(&self) -> &[PathBuf] {
        &self.large
    }
}

/// What one path of a copy is to be.
struct Item<'a> {
    key: &'a [u8],
    entry: Entry,
    /// The work folder's file, if its stat is still this.
    stat: Option<Stat>,
    bytes: Option<Vec<u8>>,
}

impl Files {
    /// Scans the folder. Past a [`ScanLimit`](super::ScanLimit) there is no baseline.
    pub fn baseline(&self) -> Result<Option<Baseline>> {
        let _locks = (self.lock_for_adding()?, self.lock_looking()?);
        let Some(tick) = self.scan()? else { return Ok(None) };
        let paths: BTreeMap<Key, Version> =
            self.cache.read(|sql| self.timeline(sql).all_at(tick))?.into_iter().collect();
        let unrecorded = paths.iter().filter(|(_, version)| version.entry.unknown().is_some());
        let mut large: Vec<PathBuf> = unrecorded.map(|(key, _)| path_of(key).to_owned()).collect();
        large.retain(|path| is_large(&self.root.join(path)));
        let is_folder = |path: &PathBuf| self.root.join(path).symlink_metadata().is_ok_and(|found| found.is_dir());
        large.extend(git_entries(&paths).filter(is_folder));
        Ok(Some(Baseline { tick, paths, large }))
    }

    /// Makes `baseline` the state of `prompt`, as a [`checkpoint`](Self::checkpoint) would.
    pub fn start_from(&self, baseline: &Baseline, session: &SessionView, prompt: NodeId) -> Result<()> {
        self.cache.write(|sql| self.set_state(sql, session.id(), prompt, baseline.tick))
    }

    /// Copies the files of `baseline` into the new `folder`, with their permissions and times, and with what git
    /// ignores. A file that holds one of the [secrets](super::FilesOptions::secrets) is left out. Inside an ignored
    /// folder, only files with a secret's name are looked at for that.
    ///
    /// Returns the record of the copy. Its steps are in the store like any others, and a restore brings them to the
    /// work folder.
    pub fn copy(self, baseline: &Baseline, folder: &Path, options: &CopyOptions) -> Result<Self> {
        let below = copy_git::prepare(&self.root, folder, options.shares_large).map_err(Error::at(folder))?;
        let root = folder.join(&below);
        let changed = self.changed_by(options)?;
        let mut items: BTreeMap<&[u8], Item> = BTreeMap::new();
        for (key, Version { entry, stat, .. }) in &baseline.paths {
            items.insert(key, Item { key, entry: *entry, stat: Some(*stat), bytes: None });
        }
        for (key, draft) in &changed {
            items.insert(key, Item { key, entry: draft.entry, stat: None, bytes: draft.bytes.clone() });
        }

        let mut seen: Vec<(&[u8], PathState)> = Vec::new();
        let (mut folders, mut files) = (std::collections::HashSet::from([&b""[..]]), Vec::new());
        for item in items.into_values() {
            // So that nothing is written through a link.
            if !is_inside(item.key) || !folders.contains(folder_of(item.key)) || item.entry == Entry::Absent {
                continue;
            }
            let path = root.join(path_of(item.key));
            match item.entry {
                Entry::Folder(_) => {
                    checkout::create(&path, item.entry, &[]).map_err(Error::at(&path))?;
                    folders.insert(item.key);
                    seen.push((item.key, item.entry.into()));
                }
                Entry::Unknown(_) => {
                    self.copy_unrecorded(path_of(item.key), &root, baseline, options)?;
                    seen.push((item.key, PathState { stat: fresh_stat(path.symlink_metadata()), ..item.entry.into() }));
                }
                _ => files.push(item),
            }
        }
        for (item, copied) in files.iter().zip(copy_unchanged(&files, &self.root, &root)) {
            let path = root.join(path_of(item.key));
            let stat = match copied.map_err(Error::at(&path))? {
                Some(stat) => stat,
                None => {
                    let bytes = item.bytes.clone().map_or_else(|| self.content(item.entry), Ok)?;
                    checkout::create(&path, item.entry, &bytes).map_err(Error::at(&path))?;
                    Stat::default()
                }
            };
            seen.push((item.key, PathState { stat, ..item.entry.into() }));
        }
        // The work folder's own has been seen to.
        for entry in git_entries(&baseline.paths).skip(1) {
            if entry.parent().is_some_and(|above| folders.contains(above.as_os_str().as_encoded_bytes())) {
                self.copy_unrecorded(&entry, &root, baseline, options)?;
            }
        }

        let cache = Cache::open_at(folder.join(open::FILES_DATABASE))?;
        let origin = CopySource::new(self, (below, baseline.tick), options.shares_large, folder)?;
        let copy = Self::of_copy(origin, folder, cache)?;
        copy.cache.write(|sql| {
            let timeline = copy.timeline(sql);
            let [first, second] = [timeline.advance()?, timeline.advance()?];
            let tick = |key: &[u8]| if changed.contains_key(key) { second } else { first };
            seen.iter().try_for_each(|(key, sight)| timeline.insert(key, sight, tick(key), false))
        })?;
        Ok(copy)
    }

    fn changed_by(&self, options: &CopyOptions) -> Result<BTreeMap<Key, super::runs::Draft>> {
        let Some((session, top, end)) = options.steps else { return Ok(BTreeMap::new()) };
        let mut drafts = self.drafts_after(&session.way(Some(top), Some(end))?.entered)?;
        drafts.retain(|key, _| !options.unchanged.iter().any(|path| path == path_of(key)));
        // A folder stays for the sake of a file in it that does.
        let is_needed = |key: &Key| options.unchanged.iter().any(|path| path.starts_with(path_of(key)));
        drafts.retain(|key, draft| draft.entry != Entry::Absent || !is_needed(key));
        Ok(drafts)
    }

    /// Copies a file or a folder as it is now. What cannot be read, or has gone, is left out.
    fn copy_unrecorded(&self, path: &Path, root: &Path, baseline: &Baseline, options: &CopyOptions) -> Result<()> {
        let (from, to) = (self.root.join(path), root.join(path));
        let copied = match options.shares_large && baseline.large.iter().any(|large| large == path) {
            true if from.is_dir() => fs::create_dir(&to),
            true => File::create_new(&to).map(drop),
            false => copy_tree(&from, &to, &self.options.secrets),
        };
        copied.map_err(Error::at(from))
    }
}

/// The `.git` of the work folder, and then that of each folder in it, whether or not they exist.
fn git_entries(paths: &BTreeMap<Key, Version>) -> impl Iterator<Item = PathBuf> {
    let folders = paths.iter().filter(|(_, version)| version.entry.is_folder()).map(|(key, _)| path_of(key));
    std::iter::once(Path::new("")).chain(folders).map(|folder| folder.join(".git"))
}

fn is_large(path: &Path) -> bool {
    let mut bytes = 0;
    walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten().enumerate().any(|(count, entry)| {
        bytes += entry.metadata().map_or(0, |file| file.len());
        count > LARGE_FILES || bytes > LARGE_BYTES
    })
}

/// For each of `files`, the stat of its copy, or `None` if it has changed since the scan and was not copied.
fn copy_unchanged(files: &[Item], from: &Path, to: &Path) -> Vec<io::Result<Option<Stat>>> {
    let copy = |item: &Item| {
        let Some(scanned) = item.stat.filter(|stat| stat.is_settled && matches!(item.entry, Entry::File { .. })) else {
            return Ok(None);
        };
        let Ok(mut source) = disk::open_with(&from.join(path_of(item.key)), OFlags::NOFOLLOW) else { return Ok(None) };
        let path = to.join(path_of(item.key));
        let copy = copy_file(&mut source, &path)?;
        // Afterwards, so that a write during the copying shows.
        if Stat::of(&source.metadata()?, Timestamp::now()).hash != scanned.hash {
            return fs::remove_file(path).map(|()| None);
        }
        Ok(Some(fresh_stat(copy.metadata())))
    };
    std::thread::scope(|scope| {
        let shares = files.chunks(files.len().div_ceil(threads::cores()).max(1));
        let copying = Vec::from_iter(shares.map(|share| scope.spawn(move || Vec::from_iter(share.iter().map(copy)))));
        copying.into_iter().flat_map(threads::join).collect()
    })
}

/// A copy has its original's time of writing, which any later write changes. So its stat can be trusted at once.
fn fresh_stat(file: io::Result<Metadata>) -> Stat {
    file.map(|file| Stat { is_settled: true, ..Stat::of(&file, Timestamp::now()) }).unwrap_or_default()
}

/// With its times, by which build tools tell that nothing has to be built again.
fn copy_file(source: &mut File, path: &Path) -> io::Result<File> {
    let original = source.metadata()?;
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    io::copy(&mut source.take(original.len()), &mut copy)?;
    copy.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(original.mode() & 0o777))?;
    copy.set_times(FileTimes::new().set_modified(original.modified()?))?;
    Ok(copy)
}

/// Follows no link, and leaves out stores. So it does `from`, or a file with a secret's name, if it holds one of `secrets`.
pub(super) fn copy_tree(from: &Path, to: &Path, secrets: &[String]) -> io::Result<()> {
    let walk = || {
        let is_store = |entry: &walkdir::DirEntry| {
            entry.file_name() == ".shuvarie"
                || entry.depth() == 1 && from.ends_with(".git") && entry.file_name() == "shuvarie"
        };
        walkdir::WalkDir::new(from)
            .follow_root_links(false)
            .into_iter()
            .filter_entry(move |entry| !is_store(entry))
            .flatten()
    };
    let mut bytes = 0;
    for entry in walk() {
        bytes += entry.metadata().map_or(0, |file| file.len());
        if bytes > MOST_LARGE_BYTES {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                "it would have to be copied, and is larger than 2 GiB",
            ));
        }
    }
    for entry in walk() {
        let inside = entry.path().strip_prefix(from).unwrap_or(Path::new(""));
        let path: PathBuf = to.components().chain(inside.components()).collect();
        if entry.file_type().is_dir() {
            let mode = entry.metadata().map_or(0o700, |folder| folder.mode() & 0o777);
            fs::DirBuilder::new().recursive(true).mode(mode | 0o700).create(path)?;
        } else if let Ok(target) = fs::read_link(entry.path()) {
            std::os::unix::fs::symlink(target, path)?;
        } else if entry.file_type().is_file()
            && !disk::is_store_file(entry.path())
            && !((entry.depth() == 0 || disk::has_secret_name(entry.path())) && holds_any(entry.path(), secrets))
            && let Ok(mut source) = disk::open_with(entry.path(), OFlags::NOFOLLOW)
        {
            copy_file(&mut source, &path)?;
        }
    }
    Ok(())
}

fn holds_any(path: &Path, secrets: &[String]) -> bool {
    let content = disk::open(path).and_then(|file| disk::read(file, content::FILE_BYTES)).unwrap_or_default();
    disk::secret::holds_any(&content, secrets)
}
