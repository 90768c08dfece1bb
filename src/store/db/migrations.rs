//! Bringing a store's schema up to date: once, whole or not at all, and after a backup.
//!
//! It is the first write that migrates. Until then an older store is read as it is, which also serves one that cannot
//! be migrated because its folder is read-only or its disk is full.

use std::fs;
use std::path::{Path, PathBuf};

use refinery::{Migration, Runner};
use rusqlite::{Connection, TransactionBehavior};

use super::open;
use super::sql::{Fault, Sql, Step, damaged};
use crate::Error;

/// Oldest first. Each sets `user_version` to its number, and none changes once released.
const MIGRATIONS: [(&str, &str); 2] = [
    ("V1__session_tree", include_str!("../../../migrations/V1__session_tree.sql")),
    ("V2__history", include_str!("../../../migrations/V2__history.sql")),
];

/// The schema that this release writes.
pub const CURRENT: u32 = MIGRATIONS.len() as u32;

/// The store's schema, unless it is a later release's.
pub fn version(sql: Sql, path: &Path) -> Step<u32> {
    let found = sql.value("PRAGMA user_version", [])?.unwrap_or(0);
    if found > CURRENT {
        return Err(Error::Newer { path: path.to_owned(), found: found.into() }.into());
    }
    Ok(found)
}

/// Gives this connection empty temporary tables in the place of those that schema `found` lacks.
pub fn add_stand_ins(connection: &Connection, found: u32) -> Step<()> {
    for (_, migration) in MIGRATIONS.iter().skip(found.max(1) as usize) {
        let writes = |line: &str| ["PRAGMA", "DROP", "ALTER"].iter().any(|word| line.starts_with(word));
        let statements: Vec<&str> = migration.lines().filter(|line| !writes(line)).collect();
        connection.execute_batch(&statements.join("\n").replace("CREATE TABLE", "CREATE TEMP TABLE"))?;
    }
    Ok(())
}

/// They would hide the real tables.
pub fn drop_stand_ins(connection: &Connection) -> Step<()> {
    for table in Sql(connection).values::<String>("SELECT name FROM temp.sqlite_schema WHERE type = 'table'", [])? {
        connection.execute_batch(&format!("DROP TABLE temp.{table}"))?;
    }
    Ok(())
}

/// Where the store was copied before it was migrated from schema `version`.
fn backup_of(path: &Path, version: u32) -> PathBuf {
    path.with_added_extension(format!("v{version}-backup"))
}

/// The copies that migrations have left beside the store.
pub fn backups(path: &Path) -> Vec<PathBuf> {
    (1..CURRENT).map(|version| backup_of(path, version)).filter(|backup| backup.is_file()).collect()
}

/// Backs the store up and migrates it, unless another process has. If that fails, it can still be read.
pub fn upgrade(connection: &mut Connection, path: &Path) -> Step<()> {
    if !open::is_writable(path) {
        return Err(Error::ReadOnly(path.to_owned()).into());
    }
    let _alone = open::exclude_other_openers(path.parent().unwrap_or(path))?;
    let found = version(Sql(connection), path)?;
    if found == CURRENT {
        return drop_stand_ins(connection);
    }
    let backup = backup_of(path, found);
    open::unless_absent(fs::remove_file(&backup)).map_err(Error::at(&backup))?;
    open::copy(connection, &backup)?;

    drop_stand_ins(connection)?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    let migrated = run(connection);
    if migrated.is_err() {
        add_stand_ins(connection, found)?;
    }
    migrated
}

/// Runs the migrations that the database lacks.
pub fn run(connection: &mut Connection) -> Step<()> {
    let fault = |error: refinery::Error| {
        let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        match cause.filter_map(|error| error.downcast_ref::<rusqlite::Error>()?.sqlite_error()).next() {
            Some(failure) => Fault::Sqlite(rusqlite::Error::SqliteFailure(*failure, Some(error.to_string()))),
            None => damaged(&error),
        }
    };
    let migrations: Result<Vec<_>, _> = MIGRATIONS.iter().map(|(name, sql)| Migration::unapplied(name, sql)).collect();
    // Ungrouped, a migration and its history row commit apart, and a crash between them would run it twice.
    Runner::new(&migrations.map_err(fault)?).set_grouped(true).run(connection).map_err(fault)?;
    Ok(())
}
