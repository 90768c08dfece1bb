//! Bringing a store's schema up to date: once, whole or not at all, and after a backup.
//!
//! It is the first write that migrates. Until then an older store is read as it is, which also serves one that cannot
//! be migrated because its folder is read-only or its disk is full.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::open;
use super::sql::{Sql, SqlResult};
use crate::Error;
use crate::disk::own;

/// Oldest first. Each sets `user_version` to its number, and none changes once released.
const MIGRATIONS: [&str; 3] = [
    include_str!("../../../migrations/V1__session_tree.sql"),
    include_str!("../../../migrations/V2__history.sql"),
    include_str!("../../../migrations/V3__branches.sql"),
];

/// For each migration, the temporary tables and views with which a store that lacks it is read as if it had run.
const STAND_INS: [&str; MIGRATIONS.len()] = [
    "",
    "CREATE TEMP TABLE segment (last INTEGER PRIMARY KEY, first, bytes, bodies, pages);
     CREATE TEMP TABLE word_page (segment, last_word, data);
     CREATE TEMP TABLE tombstone (session, node, parent);
     CREATE TEMP TABLE mark (session, seq);
     CREATE TEMP TABLE derivation (session, seq, original, how);
     CREATE TEMP TABLE stamp (session, node, field, clock);
     CREATE TEMP TABLE remote (name, session, common);
     CREATE TEMP TABLE source (project, path, size, mtime);
     CREATE TEMP TABLE handover (name, session, node, since, until);",
    "CREATE TEMP VIEW chunk AS
         SELECT chunk.id, session, leaf AS seq, kind, data FROM main.chunk CROSS JOIN main.session ON key = session;",
];

/// The schema that this release writes.
pub const CURRENT: u32 = MIGRATIONS.len() as u32;

/// The store's schema, unless it is a later release's.
pub fn version(sql: Sql, path: &Path) -> SqlResult<u32> {
    let found = sql.value("PRAGMA user_version", [])?.unwrap_or(0);
    if found > CURRENT {
        return Err(Error::Newer { path: path.to_owned(), found: found.into() }.into());
    }
    Ok(found)
}

/// Lets this connection read a store of schema `found`.
pub fn add_stand_ins(connection: &Connection, found: u32) -> SqlResult<()> {
    STAND_INS[found as usize..].iter().try_for_each(|statements| connection.execute_batch(statements))?;
    if found < 3 { add_record_stand_ins(connection) } else { Ok(()) }
}

/// The tables of the record of files, empty and temporary.
pub fn add_record_stand_ins(connection: &Connection) -> SqlResult<()> {
    let (_, tables) = MIGRATIONS[2].split_once("-- The record of files.").expect("the migration has that heading");
    // A temporary `sqlite_sequence` could not be dropped, and would hide the real one.
    let tables = tables.replace("CREATE TABLE", "CREATE TEMP TABLE").replace(" AUTOINCREMENT", "");
    Ok(connection.execute_batch(&format!("--{tables}"))?)
}

pub fn drop_stand_ins(connection: &Connection) -> SqlResult<()> {
    let query = "SELECT format('DROP %s temp.%s', type, name) FROM temp.sqlite_schema WHERE type IN ('table', 'view')";
    Ok(Sql(connection).values::<String>(query, [])?.iter().try_for_each(|drop| connection.execute_batch(drop))?)
}

/// Where the store was copied before it was migrated from schema `version`.
pub fn backup_of(path: &Path, version: u32) -> PathBuf {
    path.with_added_extension(format!("v{version}-backup"))
}

/// The copies that migrations have left beside the store.
pub fn backups(path: &Path) -> Vec<PathBuf> {
    let of_files = backup_of(&path.with_file_name(open::FILES_DATABASE), 1);
    (1..CURRENT).map(|version| backup_of(path, version)).chain([of_files]).filter(|backup| backup.is_file()).collect()
}

/// Backs the store up and migrates it, unless another process has. If that fails, it can still be read.
pub fn upgrade(connection: &mut Connection, path: &Path) -> SqlResult<()> {
    if !open::is_writable(path) {
        return Err(Error::ReadOnly(path.to_owned()).into());
    }
    let _alone = open::exclude_other_openers(path.parent().unwrap_or(path))?;
    let found = version(Sql(connection), path)?;
    if found == CURRENT {
        return drop_stand_ins(connection);
    }
    let backup = backup_of(path, found);
    own::unless_absent(fs::remove_file(&backup)).map_err(Error::at(&backup))?;
    open::copy(connection, &backup)?;

    drop_stand_ins(connection)?;
    let migrated = run(connection, found);
    if migrated.is_err() {
        add_stand_ins(connection, found)?;
    }
    migrated
}

/// Runs the migrations that a database of schema `found` lacks, in one transaction.
pub fn run(connection: &Connection, found: u32) -> SqlResult<()> {
    super::transact(connection, "BEGIN IMMEDIATE", |_| {
        Ok(MIGRATIONS[found as usize..].iter().try_for_each(|migration| connection.execute_batch(migration))?)
    })
}
