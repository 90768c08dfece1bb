//! What each path of a folder was found to be, tick by tick.

use rusqlite::params;

use super::entry::{Entry, Key, folders_of};
use super::look::{PathState, Stat};
use super::{Files, content};
use crate::store::sql::{Sql, SqlResult};

pub type Tick = i64;

/// Later than any tick.
pub const LATEST: Tick = Tick::MAX;

#[derive(Clone, Copy)]
pub struct Version {
    pub tick: Tick,
    pub entry: Entry,
    pub stat: Stat,
}

impl Version {
    /// Reads `tick, entry, stat, is_settled`.
    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self { tick: row.get(0)?, entry: row.get(1)?, stat: Stat { hash: row.get(2)?, is_settled: row.get(3)? } })
    }
}

/// One folder's versions, inside a transaction.
#[derive(Clone, Copy)]
pub struct Timeline<'a> {
    pub sql: Sql<'a>,
    pub folder: i64,
}

impl Files {
    pub(super) fn timeline<'a>(&self, sql: Sql<'a>) -> Timeline<'a> {
        Timeline { sql, folder: self.folder }
    }
}

impl Timeline<'_> {
    pub fn tick(self) -> SqlResult<Tick> {
        Ok(self.sql.value("SELECT tick FROM folder WHERE id = ?", [self.folder])?.unwrap_or(0))
    }

    pub fn advance(self) -> SqlResult<Tick> {
        self.sql.run("UPDATE folder SET tick = tick + 1 WHERE id = ?", [self.folder])?;
        self.tick()
    }

    /// Every path that was there at `tick`, in order.
    pub fn all_at(self, tick: Tick) -> SqlResult<Vec<(Key, Version)>> {
        let mut all: Vec<(Key, Version)> = Vec::new();
        let query = "SELECT tick, entry, stat, is_settled, path FROM version
                     WHERE folder = ? AND +tick <= ? ORDER BY path, tick";
        self.sql.each(query, [self.folder, tick], |row| {
            let version = Version::read(row)?;
            let key: Key = row.get(4)?;
            all.pop_if(|(earlier, _)| *earlier == key);
            if version.entry != Entry::Absent {
                all.push((key, version));
            }
            Ok(true)
        })?;
        Ok(all)
    }

    pub fn version_at(self, key: &[u8], tick: Tick) -> SqlResult<Option<Version>> {
        let query = "SELECT tick, entry, stat, is_settled FROM version
                     WHERE folder = ? AND path = ? AND tick <= ? ORDER BY tick DESC LIMIT 1";
        self.sql.first(query, params![self.folder, key, tick], Version::read)
    }

    /// A path that no scan found is absent, unless it is in a folder that was not entered.
    pub fn entry_at(self, key: &[u8], tick: Tick) -> SqlResult<Entry> {
        if let Some(version) = self.version_at(key, tick)?.filter(|version| version.entry != Entry::Absent) {
            return Ok(version.entry);
        }
        for folder in folders_of(key) {
            if let Some(version) = self.version_at(folder, tick)?.filter(|version| version.entry.hides()) {
                return Ok(version.entry);
            }
        }
        Ok(Entry::Absent)
    }

    /// The paths that have a version after `from` and up to `to`.
    pub fn changed(self, from: Tick, to: Tick) -> SqlResult<Vec<Key>> {
        let query = "SELECT path FROM version INDEXED BY version_tick
                     WHERE folder = ? AND tick > ? AND tick <= ? GROUP BY path ORDER BY path";
        self.sql.values(query, [self.folder, from, to])
    }

    /// The ticks of a path's versions after `from`, each with whether an edit tool or a restore wrote it.
    pub fn ticks_since(self, key: &[u8], from: Tick) -> SqlResult<Vec<(Tick, bool)>> {
        let query = "SELECT tick, is_claimed FROM version WHERE folder = ? AND path = ? AND tick > ? ORDER BY tick";
        self.sql.all(query, params![self.folder, key, from], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Adds a version, and not its content.
    pub fn insert(
        self,
        key: &[u8],
        PathState { entry, stat, .. }: &PathState,
        tick: Tick,
        is_claimed: bool,
    ) -> SqlResult<()> {
        let query = "INSERT OR REPLACE INTO version VALUES (?, ?, ?, ?, ?, ?, ?)";
        self.sql.run(query, params![self.folder, key, tick, entry, stat.hash, stat.is_settled, is_claimed]).map(drop)
    }

    /// Notes what `key` is at `tick`, given its `last` version. Returns how many bytes of content that added.
    pub fn note(
        self,
        key: &[u8],
        last: Option<Version>,
        sight: &PathState,
        tick: Tick,
        is_claimed: bool,
    ) -> SqlResult<u64> {
        let PathState { entry, stat, bytes } = sight;
        match last {
            None if *entry == Entry::Absent => return Ok(0),
            // Of an unknown file, the stat is all that tells of a change.
            Some(last) if last.entry == *entry && (entry.unknown().is_none() || last.stat.hash == stat.hash) => {
                if last.stat != *stat {
                    let query =
                        "UPDATE version SET stat = ?, is_settled = ? WHERE folder = ? AND path = ? AND tick = ?";
                    self.sql.run(query, params![stat.hash, stat.is_settled, self.folder, key, last.tick])?;
                }
                return Ok(0);
            }
            _ => {}
        }
        self.insert(key, sight, tick, is_claimed)?;
        let previous = last.and_then(|last| last.entry.content());
        entry.content().map_or(Ok(0), |hash| content::put(self.sql, hash, bytes, previous))
    }
}
