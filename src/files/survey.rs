//! Finding the paths that may have changed since the last scan, without reading any file.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;

use jiff::Timestamp;

use super::Files;
use super::entry::{Entry, Key, SkipReason, folder_of, path_of};
use super::listing::{self, Listing, ScanStart};
use super::look::Stat;
use super::timeline::{LATEST, Version};
use crate::disk::network;
use crate::disk::{self, Folder, FolderRules, STAGED_PREFIX};
use crate::{Error, Result};

const MOST_FILES: u32 = 100_000;

/// A path whose stat does not prove it unchanged.
pub struct MaybeChanged {
    pub key: Key,
    pub last: Option<Version>,
    pub is_ignored: bool,
    /// What it is, if that is known without reading it.
    pub known: Option<Entry>,
}

#[derive(Default)]
pub struct Findings {
    pub maybe_changed: Vec<MaybeChanged>,
    /// The folders whose listings no longer hold.
    pub outdated: Vec<Key>,
    /// What will hold once the paths that may have changed are noted.
    pub listings: HashMap<Key, Listing>,
}

/// The paths of the last scan, in order, each with its version until this scan meets it.
struct UnvisitedPaths {
    paths: Vec<(Key, Option<Version>)>,
    /// A folder is listed in nearly the same order, so this is usually the one that is met.
    next: usize,
}

impl UnvisitedPaths {
    fn new(all: Vec<(Key, Version)>) -> Self {
        Self { paths: all.into_iter().map(|(key, version)| (key, Some(version))).collect(), next: 0 }
    }

    fn meet(&mut self, key: &[u8]) -> Option<Version> {
        let index = match self.paths.get(self.next) {
            Some((expected, _)) if expected == key => self.next,
            _ => self.paths.binary_search_by(|(known, _)| known.as_slice().cmp(key)).ok()?,
        };
        self.next = index + 1;
        self.paths[index].1.take()
    }

    fn rest(self) -> impl Iterator<Item = (Key, Version)> {
        self.paths.into_iter().filter_map(|(key, version)| Some((key, version?)))
    }
}

struct Survey<'a> {
    files: &'a Files,
    now: Timestamp,
    /// `None` where a folder's times cannot be trusted to tell of its names.
    scan_start: Option<ScanStart>,
    /// Those that have not been found to hold.
    listings: HashMap<Key, Listing>,
    /// The folders whose listings hold.
    unchanged_folders: HashSet<Key>,
    /// Read when the first folder has to be listed.
    unvisited: Option<UnvisitedPaths>,
    /// The folders to visit, each with the rules of the one above it.
    waiting: Vec<(Key, FolderRules)>,
    counted: u32,
    findings: Findings,
}

impl Files {
    /// `None` if there are too many files.
    pub(super) fn survey(&self) -> Result<Option<Findings>> {
        let now = Timestamp::now();
        let device = self.root.metadata().map_err(Error::at(&self.root))?.dev();
        let mut survey = Survey {
            files: self,
            now,
            scan_start: network::is_surely_local(&self.root).then_some(ScanStart { now, device }),
            listings: self.cache.read(|sql| listing::all(sql, self.folder))?,
            unchanged_folders: HashSet::default(),
            unvisited: None,
            waiting: vec![(Key::new(), FolderRules::above(&self.root, &self.ignore_options()))],
            counted: 0,
            findings: Findings::default(),
        };
        while let Some((key, outer)) = survey.waiting.pop() {
            if !survey.pass_by(&key, &outer) {
                survey.list(key, outer)?;
            }
            if survey.counted > MOST_FILES {
                return Ok(None);
            }
        }
        Ok(Some(survey.finish()))
    }
}

impl Survey<'_> {
    /// Returns whether the folder's listing holds.
    fn pass_by(&mut self, key: &[u8], outer: &FolderRules) -> bool {
        let Some((scan_start, (key, listing))) = self.scan_start.zip(self.listings.remove_entry(key)) else {
            return false;
        };
        let path = self.files.root.join(path_of(&key));
        let rules = if listing.has_rules { &outer.clone().within(&path) } else { outer };
        if listing.digest_now(&path, rules, scan_start) != Some(listing.digest) {
            self.listings.insert(key, listing);
            return false;
        }
        self.enter_later(&key, &listing, rules);
        self.unchanged_folders.insert(key);
        true
    }

    fn list(&mut self, key: Key, outer: FolderRules) -> Result<()> {
        let path = self.files.root.join(path_of(&key));
        let mut folder = match Folder::list(&path, outer) {
            Ok(folder) => folder,
            Err(error) if key.is_empty() => return Err(Error::at(&self.files.root)(error)),
            Err(_) => return self.meet_folder(key, Some(Entry::Unknown(SkipReason::Unreadable))),
        };
        self.meet_folder(key.clone(), None)?;
        let mut listing = Listing { has_rules: folder.may_have_own_rules, ..Listing::default() };
        for found in folder.by_ref() {
            let name = found.path.file_name().unwrap_or_default().as_encoded_bytes();
            if found.file_type.is_dir() && !found.is_ignored {
                listing.folders.push(name);
                continue;
            }
            if !found.file_type.is_dir() {
                listing.files.push(name);
                listing.counted += u32::from(!found.is_ignored);
            }
            self.meet(join(&key, name), &found)?;
        }
        self.enter_later(&key, &listing, &folder.rules);
        if let Some(digest) =
            self.scan_start.and_then(|scan_start| listing.digest_now(&path, &folder.rules, scan_start))
        {
            self.findings.listings.insert(key, Listing { digest, ..listing });
        }
        Ok(())
    }

    fn enter_later(&mut self, key: &[u8], listing: &Listing, rules: &FolderRules) {
        self.counted = self.counted.saturating_add(listing.counted);
        let first = self.waiting.len();
        self.waiting.extend(listing.folders.iter().map(|name| (join(key, name.to_bytes()), rules.clone())));
        // Versions are written fastest in the order of their paths.
        self.waiting[first..].reverse();
    }

    /// For a folder that was entered, or is `known` not to be readable.
    fn meet_folder(&mut self, key: Key, known: Option<Entry>) -> Result<()> {
        let last = self.unvisited()?.meet(&key);
        let mode = self.files.root.join(path_of(&key)).symlink_metadata().map_or(0, |folder| folder.mode() & 0o777);
        let is_same = known.is_none() && last.is_some_and(|last| last.entry == Entry::Folder(mode as u16));
        if !is_same && !key.is_empty() {
            self.findings.maybe_changed.push(MaybeChanged { key, last, is_ignored: false, known });
        }
        Ok(())
    }

    fn meet(&mut self, key: Key, found: &disk::Entry) -> Result<()> {
        let last = self.unvisited()?.meet(&key);
        let is_same = last.is_some_and(|last| {
            let was_ignored = last.entry == Entry::Unknown(SkipReason::Ignored);
            // An earlier release may have drawn the line round secret files elsewhere.
            let may_trust = last.stat.is_settled
                && !matches!(last.entry, Entry::Unknown(SkipReason::Unreadable | SkipReason::Secret))
                && (was_ignored || !disk::has_secret_name(&found.path));
            may_trust
                && was_ignored == found.is_ignored
                && found.metadata().is_ok_and(|file| Stat::of(&file, self.now).hash == last.stat.hash)
        });
        let name = found.path.file_name().unwrap_or_default().as_encoded_bytes();
        if !is_same && !name.starts_with(STAGED_PREFIX.as_bytes()) {
            self.findings.maybe_changed.push(MaybeChanged { key, last, is_ignored: found.is_ignored, known: None });
        }
        Ok(())
    }

    fn unvisited(&mut self) -> Result<&mut UnvisitedPaths> {
        let unvisited = match self.unvisited.take() {
            Some(unvisited) => unvisited,
            None => UnvisitedPaths::new(self.files.cache.read(|sql| self.files.timeline(sql).all_at(LATEST))?),
        };
        Ok(self.unvisited.insert(unvisited))
    }

    /// What was neither met nor passed by has gone.
    fn finish(mut self) -> Findings {
        for (key, last) in self.unvisited.into_iter().flat_map(UnvisitedPaths::rest) {
            if !self.unchanged_folders.contains(folder_of(&key)) && !self.unchanged_folders.contains(&key) {
                let known = Some(Entry::Absent);
                self.findings.maybe_changed.push(MaybeChanged { key, last: Some(last), is_ignored: false, known });
            }
        }
        Findings { outdated: self.listings.into_keys().collect(), ..self.findings }
    }
}

fn join(folder: &[u8], name: &[u8]) -> Key {
    if folder.is_empty() { name.to_owned() } else { [folder, b"/", name].concat() }
}
