//! Bringing the timeline up to date with the disk. The caller holds the lock on looking.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::entry::{Entry, Key, SkipReason, folders_of, is_inside, path_of};
use super::look::Stat;
use super::timeline::{LATEST, Tick, Timeline, Version};
use super::{Files, db};
use crate::disk::{STAGED_PREFIX, Walk};
use crate::store::sql::{self, Sql};
use crate::tree::spelled;
use crate::{Error, Result};

const MOST_FILES: usize = 100_000;
const MOST_BYTES: u64 = 2 << 30;
/// A scan that is cut short by the end of its process keeps all but this much of its work.
const BATCH: Duration = Duration::from_millis(250);

/// Why a folder is not scanned. Calls that write a single path are recorded all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScanLimit {
    /// It is the home folder, or the root.
    Home,
    /// It holds more than 100,000 files that are not ignored.
    Files,
    /// More than 2 GiB of it are stored.
    Bytes,
}

spelled!(ScanLimit { Home => "home", Files => "too-many-files", Bytes => "too-large" });

/// A path whose stat does not prove it unchanged.
struct Suspect {
    key: Key,
    last: Option<Version>,
    is_ignored: bool,
    /// What it is, if that is known without reading it.
    known: Option<Entry>,
}

/// The paths of the last scan, in order, each with its version until this scan meets it.
struct Unmet {
    paths: Vec<(Key, Option<Version>)>,
    /// A walk goes in nearly the same order, so this is usually the one that it meets.
    next: usize,
}

impl Unmet {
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

impl Files {
    /// The limit that stopped the last scan, if one did.
    pub fn scan_limit(&self) -> Result<Option<ScanLimit>> {
        let query = "SELECT stopped FROM folder WHERE id = ? AND stopped IS NOT NULL";
        self.db.read(|sql| sql.first(query, [self.folder], |row| sql::word(row, 0, ScanLimit::from_word)))
    }

    pub(super) fn timeline<'a>(&self, sql: Sql<'a>) -> Timeline<'a> {
        Timeline { sql, folder: self.folder }
    }

    /// Looks at the whole folder. Returns the tick that stands for it, unless a limit stopped that.
    pub(super) fn scan(&self) -> Result<Option<Tick>> {
        let is_home =
            self.options.home.as_ref().is_some_and(|home| home.canonicalize().is_ok_and(|home| home == self.root));
        let limit = if is_home || self.root.parent().is_none() {
            Some(ScanLimit::Home)
        } else if let Some(suspects) = self.suspects()? {
            self.examine(suspects)?
        } else {
            Some(ScanLimit::Files)
        };
        self.db.write(|sql| {
            let query = "UPDATE folder SET stopped = ?1, is_whole = ?1 IS NULL WHERE id = ?2 AND (stopped IS NOT ?1 OR NOT is_whole)";
            sql.run(query, rusqlite::params![limit.map(ScanLimit::as_str), self.folder])?;
            Ok(Some(self.timeline(sql).tick()?).filter(|_| limit.is_none()))
        })
    }

    /// `None` if there are too many files.
    fn suspects(&self) -> Result<Option<Vec<Suspect>>> {
        let mut unmet = Unmet::new(self.db.read(|sql| self.timeline(sql).all_at(LATEST))?);
        let mut suspects = Vec::new();
        let mut files = 0;
        let now = Timestamp::now();
        let root_length = self.root.as_os_str().len() + 1;
        for found in Walk::new(&self.root, self.options.ignore_file.as_deref()).map_err(Error::at(&self.root))? {
            files += usize::from(!found.file_type.is_dir() && !found.is_ignored);
            if files > MOST_FILES {
                return Ok(None);
            }
            let key = &found.path.as_os_str().as_encoded_bytes()[root_length..];
            let last = unmet.meet(key);
            let is_same = last.is_some_and(|last| {
                let was_ignored = last.entry == Entry::Unknown(SkipReason::Ignored);
                let may_trust = last.stat.is_settled && last.entry != Entry::Unknown(SkipReason::Unreadable);
                may_trust
                    && was_ignored == found.is_ignored
                    && !found.is_unreadable
                    && found.metadata().is_ok_and(|file| Stat::of(&file, now).hash == last.stat.hash)
            });
            if !is_same
                && !found
                    .path
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(STAGED_PREFIX.as_bytes()))
            {
                let known = found.is_unreadable.then_some(Entry::Unknown(SkipReason::Unreadable));
                suspects.push(Suspect { key: key.to_owned(), last, is_ignored: found.is_ignored, known });
            }
        }
        let gone = |(key, last)| Suspect { key, last: Some(last), is_ignored: false, known: Some(Entry::Absent) };
        suspects.extend(unmet.rest().map(gone));
        Ok(Some(suspects))
    }

    fn examine(&self, suspects: Vec<Suspect>) -> Result<Option<ScanLimit>> {
        let mut suspects = suspects.into_iter();
        while self.bytes()? <= MOST_BYTES {
            if suspects.len() == 0 {
                return Ok(None);
            }
            self.db.write(|sql| {
                let timeline = self.timeline(sql);
                let tick = timeline.advance()?;
                let started = Instant::now();
                let mut added = 0;
                for Suspect { key, last, is_ignored, known } in suspects.by_ref() {
                    let sight =
                        known.map_or_else(|| self.read(&self.root.join(path_of(&key)), |_| is_ignored), Into::into);
                    added += timeline.note(&key, last, &sight, tick, false)?;
                    if started.elapsed() > BATCH {
                        break;
                    }
                }
                db::add_bytes(sql, self.folder, added)
            })?;
        }
        Ok(Some(ScanLimit::Bytes))
    }

    /// Looks at these paths and the folders that lead to them, and returns the tick.
    pub(super) fn scan_paths<'a>(&self, keys: impl IntoIterator<Item = &'a Key>, is_claimed: bool) -> Result<Tick> {
        let inside = keys.into_iter().filter(|key| is_inside(key));
        let keys: std::collections::BTreeSet<&[u8]> =
            inside.flat_map(|key| folders_of(key).chain([key.as_slice()])).collect();
        let mut rules = self.rules();
        self.db.write(|sql| {
            let timeline = self.timeline(sql);
            let tick = timeline.advance()?;
            let mut added = 0;
            for key in keys {
                let last = timeline.version_at(key, LATEST)?;
                let parent = folders_of(key).next_back().map(|parent| timeline.entry_at(parent, LATEST)).transpose()?;
                // What is in a folder that scans do not enter has no rows.
                let sight =
                    if parent.is_some_and(Entry::hides) { Entry::Absent.into() } else { self.look(key, &mut rules) };
                added += timeline.note(key, last, &sight, tick, is_claimed)?;
            }
            db::add_bytes(sql, self.folder, added)?;
            Ok(tick)
        })
    }
}
