//! Bringing a store's schema up to date: once, whole or not at all, and after a backup.

use std::fs;
use std::path::Path;

use refinery::{Migration, Runner};
use rusqlite::{Connection, TransactionBehavior};

use super::open;
use super::sql::{Fault, Step, damaged};
use crate::Error;

/// Oldest first. Each sets `user_version` to its number, and none changes once released.
pub const MIGRATIONS: &[(&str, &str)] =
    &[("V1__session_tree", include_str!("../../../migrations/V1__session_tree.sql"))];

pub fn version(connection: &Connection, path: &Path, migrations: &[(&str, &str)]) -> Step<usize> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found as usize > migrations.len() {
        return Err(Error::Newer { path: path.to_owned(), found: found.into() }.into());
    }
    Ok(found as usize)
}

/// Backs the store up and migrates it, unless another process has. The caller keeps other openers out.
pub fn upgrade(connection: &mut Connection, path: &Path, migrations: &[(&str, &str)]) -> Step<()> {
    let found = version(connection, path, migrations)?;
    if found == migrations.len() {
        return Ok(());
    }
    let backup = path.with_added_extension(format!("v{found}-backup"));
    open::unless_absent(fs::remove_file(&backup)).map_err(Error::at(&backup))?;
    open::copy(connection, &backup)?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    run(connection, migrations)
}

pub fn run(connection: &mut Connection, migrations: &[(&str, &str)]) -> Step<()> {
    let fault = |error: refinery::Error| {
        let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        match cause.filter_map(|error| error.downcast_ref::<rusqlite::Error>()?.sqlite_error()).next() {
            Some(failure) => Fault::Sqlite(rusqlite::Error::SqliteFailure(*failure, Some(error.to_string()))),
            None => damaged(&error),
        }
    };
    let migrations: Result<Vec<_>, _> = migrations.iter().map(|(name, sql)| Migration::unapplied(name, sql)).collect();
    // Ungrouped, a migration and its history row commit apart, and a crash between them would run it twice.
    Runner::new(&migrations.map_err(fault)?).set_grouped(true).run(connection).map_err(fault)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::time::{Duration, Instant};

    use super::*;
    use crate::{Prompt, Result, Store};

    /// A second run of this would show in the title.
    const RETITLE: &str = "PRAGMA user_version = 2; UPDATE session SET title = title || '!';";

    fn old_store() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        Store::open(&folder).unwrap().create_session().unwrap().append(Prompt::new("title")).unwrap();
        folder
    }

    fn open_with(folder: &Path, second: &str) -> Result<Store> {
        open::connect_migrating(folder, &[MIGRATIONS[0], ("V2__trial", second)]).map(Store::new)
    }

    fn title(store: Result<Store>) -> String {
        let store = store.unwrap();
        assert_eq!(store.check().unwrap(), []);
        store.sessions().unwrap().remove(0).title
    }

    #[test]
    fn a_migration_runs_once_and_after_a_backup() {
        let folder = old_store();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(title(open_with(folder.path(), RETITLE)), "title!"));
            }
        });
        assert!(matches!(Store::open(&folder), Err(Error::Newer { found: 2, .. })));
        fs::rename(folder.path().join("data.db.v1-backup"), folder.path().join("data.db")).unwrap();
        assert_eq!(title(Store::open(&folder)), "title");
    }

    #[test]
    fn a_migration_that_fails_changes_nothing() {
        let folder = old_store();
        open_with(folder.path(), &format!("{RETITLE} UPDATE session SET state = 'no such state';")).unwrap_err();
        assert_eq!(title(Store::open(&folder)), "title");
    }

    #[test]
    fn a_migration_that_is_killed_runs_again_from_the_start() {
        const FOLDER: &str = "SHUVARIE_TEST_PEER";
        if let Some(folder) = std::env::var_os(FOLDER) {
            // It writes more than the cache holds, so that half of it is in the log, and then never ends.
            let endless = "CREATE TABLE filler AS SELECT zeroblob(8000000);
                           WITH RECURSIVE forever AS (SELECT 1 UNION ALL SELECT 1 FROM forever) SELECT count(*) FROM forever;";
            return drop(open_with(folder.as_ref(), &format!("{RETITLE} {endless}")));
        }
        let folder = old_store();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg("a_migration_that_is_killed").env_clear().env(FOLDER, folder.path()).stdout(Stdio::null());
        let (mut migrator, started) = (command.spawn().unwrap(), Instant::now());
        let is_under_way = || fs::metadata(folder.path().join("data.db-wal")).is_ok_and(|log| log.len() > 1 << 20);
        while !is_under_way() && started.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(5));
        }
        migrator.kill().unwrap();
        assert_eq!((migrator.wait().unwrap().code(), is_under_way()), (None, true));
        assert_eq!(title(Store::open(&folder)), "title");
        assert_eq!(title(open_with(folder.path(), RETITLE)), "title!");
    }
}
