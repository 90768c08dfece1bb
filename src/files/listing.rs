//! What a folder held at the last scan, and the proof that it still does.
//!
//! A folder's times change whenever a name in it comes or goes. So if they, its files' stats and its ignore rules are
//! all as they were, a scan need neither list it nor read its versions.

use std::collections::HashMap;
use std::ffi::CStr;
use std::hash::{BuildHasher, Hash, Hasher};
use std::path::Path;

use foldhash::fast::FixedState;
use jiff::Timestamp;
use rusqlite::params;
use rustix::fs::{AtFlags, Mode, OFlags};

use super::entry::Key;
use super::look::Stat;
use crate::disk::FolderRules;
use crate::store::sql::{Sql, SqlResult};

/// Each is ended by a zero byte, as the kernel takes them.
#[derive(Default)]
pub struct Names(Vec<u8>);

impl Names {
    pub fn push(&mut self, name: &[u8]) {
        self.0.extend(name);
        self.0.push(0);
    }

    pub fn iter(&self) -> impl Iterator<Item = &CStr> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let name = CStr::from_bytes_until_nul(rest).ok()?;
            rest = &rest[name.count_bytes() + 1..];
            Some(name)
        })
    }
}

#[derive(Default)]
pub struct Listing {
    /// All that is not a folder.
    pub files: Names,
    /// Those that a scan enters.
    pub folders: Names,
    /// How many of the files are not ignored.
    pub counted: u32,
    pub has_rules: bool,
    pub digest: i64,
}

/// What the listings of one scan are checked against.
#[derive(Clone, Copy)]
pub struct ScanStart {
    /// A time before anything was looked at.
    pub now: Timestamp,
    /// The work folder's. What is mounted inside it may not keep its folders' times.
    pub device: u64,
}

impl Listing {
    /// What its digest would be now. `None` if anything has changed too lately for its stat to prove it unchanged.
    pub fn digest_now(&self, path: &Path, rules: &FolderRules, scan_start: ScanStart) -> Option<i64> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let folder = rustix::fs::open(path, flags, Mode::empty()).ok()?;
        #[allow(clippy::unnecessary_cast, reason = "the field's type differs between systems")]
        let own = rustix::fs::fstat(&folder).ok().filter(|own| own.st_dev as u64 == scan_start.device)?;
        let files = self.files.iter().map(|name| rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok());

        let mut digest = FixedState::default().build_hasher();
        (rules, &self.folders.0).hash(&mut digest);
        for stat in std::iter::once(Some(own)).chain(files) {
            let stat = Some(Stat::of_raw(&stat?, scan_start.now)).filter(|stat| stat.is_settled)?;
            digest.write_i64(stat.hash);
        }
        Some(digest.finish().cast_signed())
    }

    pub fn save(&self, sql: Sql, folder: i64, key: &[u8]) -> SqlResult<()> {
        let Self { files, folders, counted, has_rules, digest } = self;
        let query = "INSERT OR REPLACE INTO listing VALUES (?, ?, ?, ?, ?, ?, ?)";
        sql.run(query, params![folder, key, files.0, folders.0, counted, has_rules, digest]).map(drop)
    }
}

pub fn all(sql: Sql, folder: i64) -> SqlResult<HashMap<Key, Listing>> {
    let query = "SELECT path, files, folders, counted, has_rules, digest FROM listing WHERE folder = ?";
    let listings = sql.all(query, [folder], |row| {
        let listing = Listing {
            files: Names(row.get(1)?),
            folders: Names(row.get(2)?),
            counted: row.get(3)?,
            has_rules: row.get(4)?,
            digest: row.get(5)?,
        };
        Ok((row.get(0)?, listing))
    })?;
    Ok(listings.into_iter().collect())
}

/// Whoever notes a version does this first, or in the same transaction, for the folder that it is in.
pub fn forget(sql: Sql, folder: i64, key: &[u8]) -> SqlResult<()> {
    sql.run("DELETE FROM listing WHERE folder = ? AND path = ?", params![folder, key]).map(drop)
}
