//! Bringing the timeline up to date with the disk. The caller holds the lock on looking.

use std::time::{Duration, Instant};

use super::entry::{Entry, Key, SkipReason, folder_of, folders_of, is_inside, path_of};
use super::look::LookupCache;
use super::survey::{Findings, MaybeChanged};
use super::timeline::{LATEST, Tick};
use super::{Files, cache, listing};
use crate::Result;
use crate::store::sql;
use crate::tree::spelled;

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

impl Files {
    /// The limit that stopped the last scan, if one did.
    pub fn scan_limit(&self) -> Result<Option<ScanLimit>> {
        let query = "SELECT stopped FROM folder WHERE id = ? AND stopped IS NOT NULL";
        self.cache.read(|sql| sql.first(query, [self.folder], |row| sql::word(row, 0, ScanLimit::from_word)))
    }

    /// Looks at the whole folder. Returns the tick that stands for it, unless a limit stopped that.
    pub(super) fn scan(&self) -> Result<Option<Tick>> {
        let is_home =
            self.options.home.as_ref().is_some_and(|home| home.canonicalize().is_ok_and(|home| home == self.root));
        let limit = if is_home || self.root.parent().is_none() {
            Some(ScanLimit::Home)
        } else if let Some(findings) = self.survey()? {
            self.examine(findings)?
        } else {
            Some(ScanLimit::Files)
        };
        self.cache.write(|sql| {
            let query = "UPDATE folder SET stopped = ?1, is_whole = ?1 IS NULL
                         WHERE id = ?2 AND (stopped IS NOT ?1 OR NOT is_whole)";
            sql.run(query, rusqlite::params![limit.map(ScanLimit::as_str), self.folder])?;
            Ok(Some(self.timeline(sql).tick()?).filter(|_| limit.is_none()))
        })
    }

    /// Reads what the survey could not prove unchanged.
    fn examine(&self, findings: Findings) -> Result<Option<ScanLimit>> {
        let Findings { maybe_changed, outdated, mut listings } = findings;
        if !outdated.is_empty() {
            self.cache.write(|sql| outdated.iter().try_for_each(|key| listing::forget(sql, self.folder, key)))?;
        }
        let mut maybe_changed = maybe_changed.into_iter();
        while self.cache.read(|sql| cache::stored_bytes(sql, self.folder))? <= MOST_BYTES {
            if maybe_changed.len() == 0 {
                self.cache.write(|sql| listings.iter().try_for_each(|(key, new)| new.save(sql, self.folder, key)))?;
                return Ok(None);
            }
            self.cache.write(|sql| {
                let timeline = self.timeline(sql);
                let tick = timeline.advance()?;
                let started = Instant::now();
                let mut added = 0;
                for MaybeChanged { key, last, is_ignored, known } in maybe_changed.by_ref() {
                    let sight =
                        known.map_or_else(|| self.read(&self.root.join(path_of(&key)), |_| is_ignored), Into::into);
                    // What could not be read is tried again by every scan.
                    if sight.entry == Entry::Unknown(SkipReason::Unreadable) {
                        listings.remove(folder_of(&key));
                    }
                    added += timeline.note(&key, last, &sight, tick, false)?;
                    if started.elapsed() > BATCH {
                        break;
                    }
                }
                cache::add_bytes(sql, self.folder, added)
            })?;
        }
        Ok(Some(ScanLimit::Bytes))
    }

    /// Looks at these paths and the folders that lead to them, and returns the tick.
    pub(super) fn scan_paths<'a>(&self, keys: impl IntoIterator<Item = &'a Key>, is_claimed: bool) -> Result<Tick> {
        let inside = keys.into_iter().filter(|key| is_inside(key));
        let keys: std::collections::BTreeSet<&[u8]> =
            inside.flat_map(|key| folders_of(key).chain([key.as_slice()])).collect();
        let mut lookups = LookupCache::default();
        self.cache.write(|sql| {
            let timeline = self.timeline(sql);
            let tick = timeline.advance()?;
            let mut added = 0;
            for key in keys {
                let last = timeline.version_at(key, LATEST)?;
                let parent = folders_of(key).next_back().map(|parent| timeline.entry_at(parent, LATEST)).transpose()?;
                // What is in a folder that scans do not enter has no rows.
                let sight =
                    if parent.is_some_and(Entry::hides) { Entry::Absent.into() } else { self.look(key, &mut lookups) };
                added += timeline.note(key, last, &sight, tick, is_claimed)?;
                listing::forget(sql, self.folder, folder_of(key))?;
                listing::forget(sql, self.folder, key)?;
            }
            cache::add_bytes(sql, self.folder, added)?;
            Ok(tick)
        })
    }
}
