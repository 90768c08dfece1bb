//! What the record of a [copy](Files::copy) knows of the work folder that it was made from.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::entry::{Entry, Key, path_of};
use super::timeline::{LATEST, Tick};
use super::{Files, FilesOptions};
use crate::store::open;
use crate::{Error, Result, Store};

const FILE: &str = "origin.json";

pub struct CopySource {
    pub files: Files,
    manifest: Manifest,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    /// Where the copy is in its folder.
    below: Key,
    tick: Tick,
    shares_large: bool,
}

/// The user's edits to a work folder since a copy was made of it. Two are equal if nothing was edited between them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EditsSince(Vec<(Key, Entry)>);

impl CopySource {
    pub fn new(files: Files, (below, tick): (PathBuf, Tick), shares_large: bool, folder: &Path) -> Result<Self> {
        let manifest = Manifest { below: below.into_os_string().into_encoded_bytes(), tick, shares_large };
        fs::write(folder.join(FILE), serde_json::json!(manifest).to_string()).map_err(Error::at(folder))?;
        Ok(Self { files, manifest })
    }
}

impl Files {
    /// Opens the record of the [copy](Self::copy) of `work_dir` that is in `folder`.
    pub fn open_copy(store: &Store, work_dir: &Path, folder: &Path, options: FilesOptions) -> Result<Self> {
        let read = || Ok(serde_json::from_slice(&fs::read(folder.join(FILE))?)?);
        let manifest = read().map_err(Error::at::<std::io::Error>(folder))?;
        let origin = CopySource { files: Self::open(store, work_dir, options)?, manifest };
        Self::of_copy(origin, folder, Cache::open_at(folder.join(open::FILES_DATABASE))?)
    }

    pub(super) fn of_copy(origin: CopySource, folder: &Path, cache: Cache) -> Result<Self> {
        let root = folder.join(path_of(&origin.manifest.below));
        let copy = Self::new(&origin.files.store, &root, origin.files.options.clone(), cache)?;
        Ok(Self { origin: Some(Box::new(origin)), ..copy })
    }

    /// The folder that this is the record of.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Ends the steps that a dead process left open in a copy. They count as uncertain.
    pub fn close_copy(&self) -> Result<()> {
        let _adding = self.lock_for_adding()?;
        let open = self.cache.read(|sql| sql.values("SELECT id FROM open_step", []))?;
        open.into_iter().filter(|_| self.origin.is_some()).try_for_each(|step| self.close(step, true))
    }

    /// Call this before removing a copy's `folder`. It can then no longer be opened, so that a removal that stops
    /// halfway is not recorded as a step that deleted files.
    pub fn abandon_copy(folder: &Path) {
        let _never_made = fs::remove_file(folder.join(FILE));
    }

    /// In a copy that shares the large folders, gives each file that has changed on either side the present time.
    /// Otherwise a build tool could take what the user has built since for a build of the copy. [`begin`](Self::begin)
    /// does this before each command.
    pub fn touch_differing(&self) -> Result<EditsSince> {
        let Some(CopySource { files: origin, manifest }) = self.origin.as_deref().filter(|it| it.manifest.shares_large)
        else {
            return Ok(EditsSince::default());
        };
        let edits = {
            let _locks = (origin.lock_for_adding()?, origin.lock_looking()?);
            origin.scan().and_then(|_| origin.written_since(manifest.tick))?
        };
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        for (key, _) in edits.iter().chain(&self.written_since(1)?) {
            let path = self.root.join(path_of(key));
            // What runs in the copy can make any part of the path a link.
            if path.canonicalize().is_ok_and(|real| real == path) {
                let _gone = rustix::fs::utimensat(CWD, &path, &times, AtFlags::SYMLINK_NOFOLLOW);
            }
        }
        Ok(EditsSince(edits))
    }

    /// The recorded files that have had another content since `tick`, each as it is now.
    fn written_since(&self, tick: Tick) -> Result<Vec<(Key, Entry)>> {
        self.cache.read(|sql| {
            let timeline = self.timeline(sql);
            let mut written = Vec::new();
            for key in timeline.changed(tick, LATEST)? {
                let [then, now] = [timeline.entry_at(&key, tick)?, timeline.entry_at(&key, LATEST)?];
                written.extend(then.content().or(now.content()).map(|_| (key, now)));
            }
            Ok(written)
        })
    }
}
