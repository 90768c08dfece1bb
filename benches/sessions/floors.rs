//! The least that SQLite and the store's schema allow, with none of the engine's own work.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, params};
use shuvarie::Content;
use zstd::bulk::Compressor;

use crate::measure::Figure;
use crate::workload::Workload;

const DICTIONARY: [&[u8]; 2] =
    [include_bytes!("../../src/store/rows/body.tables"), include_bytes!("../../src/store/rows/body.dict")];

/// What the rows of all tables and indexes hold, without the headers and free space of their pages.
pub fn bytes_in_rows(store: &Path) -> Result<u64> {
    let connection = Connection::open(store.join("data.db"))?;
    let bytes: i64 = connection.query_row("SELECT sum(payload) FROM dbstat", [], |row| row.get(0))?;
    Ok(bytes.try_into()?)
}

/// The size of the store once `VACUUM` has packed it into pages of `page_bytes`.
pub fn bytes_when_packed(store: &Path, page_bytes: u32) -> Result<u64> {
    let connection = Connection::open(store.join("data.db"))?;
    let scratch = tempfile::tempdir()?;
    let packed = scratch.path().join("data.db");
    connection.pragma_update(None, "page_size", page_bytes)?;
    connection.execute("VACUUM INTO ?", [packed.to_string_lossy()])?;
    Ok(packed.metadata()?.len())
}

/// The rows that an appended reply has to write. No lock, parent or foreign key is checked, so it spoils `store`.
pub fn append(store: &Path, runs: usize) -> Result<Figure> {
    let connection = Connection::open(store.join("data.db"))?;
    connection.execute_batch(
        "PRAGMA foreign_keys = OFF; PRAGMA ignore_check_constraints = ON; PRAGMA synchronous = NORMAL;
         PRAGMA cache_size = -8192; PRAGMA wal_autocheckpoint = 4000",
    )?;
    let run = |query: &str, values: &[&dyn rusqlite::ToSql]| connection.prepare_cached(query)?.execute(values);
    let first: i64 = connection.query_row("SELECT next_seq FROM session WHERE key = 1", [], |row| row.get(0))?;
    let mut workload = Workload::new(2);
    let mut compressor = Compressor::with_dictionary(3, &DICTIONARY.concat())?;
    let mut figure = Figure::default();
    for seq in (first..).take(runs) {
        let content = Content::from(workload.turn().into_nodes().1);
        let preview = workload.prose(130);
        let id = fastrand::u64(..).to_be_bytes();
        figure.time(|| {
            let data = compressor.compress(&serde_json::to_vec(&content)?)?;
            run("BEGIN IMMEDIATE", &[])?;
            run("INSERT INTO body (session, seq, data) VALUES (1, ?, ?)", params![seq, data])?;
            run(
                "INSERT INTO node VALUES (1, ?1, ?2, ?1 - 1, ?1, 'reply', 0, NULL, last_insert_rowid(), 2100, 0, ?3, NULL, NULL)",
                params![seq, id, preview],
            )?;
            run("INSERT INTO node_id VALUES (1, ?, ?)", params![id, seq])?;
            run("INSERT OR REPLACE INTO path VALUES (1, ?1, ?1)", params![seq])?;
            run("INSERT INTO ledger VALUES (?, 1, 0, 'reply', 'local', 'bench', NULL, 12000, 0, 0, 180, 0, NULL)", &[&id])?;
            run("UPDATE session SET leaf = ?1, next_seq = ?1 + 1, updated_at = ?1 WHERE key = 1", params![seq])?;
            anyhow::Ok(run("COMMIT", &[])?)
        })?;
    }
    Ok(figure)
}
