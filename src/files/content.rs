//! Files' bytes, once for each hash. The store and the cache each have a table of them.
//!
//! A row is a zstd frame, which may take an earlier version of its file, its *base*, as its dictionary. Versions count
//! up in generations, and a generation's base is the one with its lowest bit cleared: 6 builds on 4, and 4 on 0. So the
//! thousandth version is at most ten frames from a whole one.

use std::cell::RefCell;
use std::collections::HashSet;

use rusqlite::params;
use zstd::bulk::Compressor;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use crate::BlobHash;
use crate::store::sql::{Sql, SqlResult, damaged};

/// The largest file that is stored.
pub const FILE_BYTES: u64 = 16 << 20;
/// A merge with conflict marks holds two of them.
const MOST_UNPACKED_BYTES: u64 = 4 * FILE_BYTES;
/// The first scan compresses a whole project.
const LEVEL: i32 = 1;
/// Below this, a base saves little more than its hash takes.
const LEAST_BYTES_FOR_A_BASE: usize = 512;
/// Only a table that was tampered with has a longer chain.
const LONGEST_CHAIN: usize = 64;

pub struct Row {
    hash: BlobHash,
    base: Option<BlobHash>,
    generation: i64,
    frame: Vec<u8>,
}

/// A row, its base's row, and so on. It is read in a transaction, and can be unpacked outside one.
pub struct Chain(Vec<Row>);

pub fn has(sql: Sql, hash: BlobHash) -> SqlResult<bool> {
    Ok(sql.value::<i64>("SELECT 1 FROM file_content WHERE hash = ?", [hash.0])?.is_some())
}

pub fn chain(sql: Sql, hash: BlobHash) -> SqlResult<Option<Chain>> {
    let mut rows = Vec::new();
    let mut next = Some(hash);
    while let Some(hash) = next {
        let read = |row: &rusqlite::Row| {
            Ok(Row {
                hash,
                base: row.get::<_, Option<_>>(0)?.map(BlobHash),
                generation: row.get(1)?,
                frame: row.get(2)?,
            })
        };
        match sql.first("SELECT base, generation, data FROM file_content WHERE hash = ?", [hash.0], read)? {
            None if rows.is_empty() => return Ok(None),
            Some(row) if rows.len() < LONGEST_CHAIN => {
                next = row.base;
                rows.push(row);
            }
            _ => return Err(damaged("the base of a file's content is missing")),
        }
    }
    Ok(Some(Chain(rows)))
}

pub fn get(sql: Sql, hash: BlobHash) -> SqlResult<Vec<u8>> {
    chain(sql, hash)?.ok_or_else(|| damaged("a file's content is missing"))?.unpack()
}

/// Stores `bytes` unless they are there. `previous` is the file's last version. Returns how many bytes that added.
pub fn put(sql: Sql, hash: BlobHash, bytes: &[u8], previous: Option<BlobHash>) -> SqlResult<u64> {
    if has(sql, hash)? {
        return Ok(0);
    }
    Row::new(hash, bytes, previous.and_then(|previous| chain(sql, previous).ok().flatten())).insert(sql)
}

/// Deletes every row but the `wanted`. One that builds on a deleted row is packed again. Returns how many bytes went.
pub fn keep_only(sql: Sql, wanted: &HashSet<BlobHash>) -> SqlResult<u64> {
    let before = bytes(sql)?;
    let read = |row: &rusqlite::Row| Ok((BlobHash(row.get(0)?), row.get::<_, Option<_>>(1)?.map(BlobHash)));
    // Oldest first, so that a row can build on one that was just packed again.
    let rows = sql.all("SELECT hash, base FROM file_content ORDER BY rowid", [], read)?;
    let mut successors = std::collections::HashMap::new();
    for (hash, base) in rows.iter().filter(|(hash, _)| wanted.contains(hash)) {
        let Some(Chain(old)) =
            base.filter(|base| !wanted.contains(base)).and_then(|_| chain(sql, *hash).ok().flatten())
        else {
            continue;
        };
        let kept_base = old[1..].iter().find_map(|row| {
            if wanted.contains(&row.hash) { Some(row.hash) } else { successors.get(&row.hash).copied() }
        });
        let (first, generation) = (old[old.len() - 1].hash, old[0].generation);
        // What cannot be unpacked is for `check` to report.
        let Ok(bytes) = Chain(old).unpack() else { continue };
        let base = kept_base.map(|base| get(sql, base).map(|bytes| (base, bytes))).transpose()?;
        let frame = compress(&bytes, base.as_ref().map(|(_, bytes)| bytes.as_slice()));
        let query = "UPDATE file_content SET base = ?, generation = ?, data = ? WHERE hash = ?";
        sql.run(query, params![kept_base.map(|base| base.0), generation, frame, hash.0])?;
        successors.entry(first).or_insert(*hash);
    }
    for (hash, _) in rows.iter().filter(|(hash, _)| !wanted.contains(hash)) {
        sql.run("DELETE FROM file_content WHERE hash = ?", [hash.0])?;
    }
    Ok(before.saturating_sub(bytes(sql)?))
}

pub fn bytes(sql: Sql) -> SqlResult<u64> {
    Ok(sql.value::<i64>("SELECT sum(length(data)) FROM file_content", [])?.unwrap_or(0) as u64)
}

impl Chain {
    pub fn unpack(&self) -> SqlResult<Vec<u8>> {
        let mut bytes = Vec::new();
        for row in self.0.iter().rev() {
            bytes = decompress(&row.frame, &bytes).ok_or_else(|| damaged("a file's content cannot be unpacked"))?;
        }
        let is_sound = self.0.first().is_some_and(|row| row.hash == BlobHash::of(&bytes));
        if is_sound { Ok(bytes) } else { Err(damaged("a file's content does not match its hash")) }
    }
}

impl Row {
    /// `previous` is the chain of the file's last version. If that is damaged, this row does without it.
    pub fn new(hash: BlobHash, bytes: &[u8], previous: Option<Chain>) -> Self {
        let on_base = |Chain(mut rows): Chain| {
            let generation = rows.first()?.generation.checked_add(1)?;
            let later = rows.iter().take_while(|row| row.generation > generation & (generation - 1)).count();
            let base = Chain(rows.split_off(later.min(rows.len() - 1)));
            let frame = compress(bytes, Some(&base.unpack().ok()?));
            Some(Self { hash, base: Some(base.0[0].hash), generation, frame })
        };
        let previous =
            previous.filter(|chain| bytes.len() >= LEAST_BYTES_FOR_A_BASE && chain.0.len() < LONGEST_CHAIN / 2);
        previous.and_then(on_base).unwrap_or_else(|| Self {
            hash,
            base: None,
            generation: 0,
            frame: compress(bytes, None),
        })
    }

    pub fn len(&self) -> usize {
        self.frame.len()
    }

    /// Returns how many bytes that added.
    pub fn insert(&self, sql: Sql) -> SqlResult<u64> {
        let row = params![self.hash.0, self.base.map(|base| base.0), self.generation, self.frame];
        Ok((sql.run("INSERT OR IGNORE INTO file_content VALUES (?, ?, ?, ?)", row)? * self.len()) as u64)
    }
}

pub fn compress(bytes: &[u8], base: Option<&[u8]>) -> Vec<u8> {
    thread_local! {
        static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(LEVEL).expect("the level is valid"));
    }
    let Some(base) = base else {
        return COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(bytes)).expect("the buffer fits the worst case");
    };
    let mut zstd = CCtx::create();
    // The window has to reach from the end of the file back to the start of its base.
    let window_log = (base.len() + bytes.len()).next_power_of_two().ilog2().max(10);
    for parameter in [CParameter::WindowLog(window_log), CParameter::EnableLongDistanceMatching(true)] {
        zstd.set_parameter(parameter).expect("zstd has this parameter");
    }
    zstd.ref_prefix(base).expect("any bytes are a prefix");
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    zstd.compress2(&mut frame, bytes).expect("the buffer fits the worst case");
    frame.shrink_to_fit();
    frame
}

pub fn decompress(frame: &[u8], base: &[u8]) -> Option<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(frame).ok()?.filter(|size| *size <= MOST_UNPACKED_BYTES)?;
    let mut bytes = Vec::with_capacity(size as usize);
    let mut zstd = DCtx::create();
    zstd.ref_prefix(base).ok()?;
    zstd.decompress(&mut bytes, frame).ok()?;
    Some(bytes)
}
