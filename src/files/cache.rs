//! The connection to `files.db`, which keeps what scans have seen.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::disk::own;
use crate::store::sql::{self, Sql, SqlResult, damaged};
use crate::store::{self, migrations, open};
use crate::{Error, Result, Store};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Shuf");
const VERSION: u32 = 2;
const SCHEMA: &str = concat!(include_str!("cache.sql"), include_str!("cache_since_2.sql"));
const UPGRADE: &str = concat!(include_str!("cache_since_2.sql"), include_str!("version_1_to_2.sql"));

pub fn path_beside(store: &Store) -> Option<PathBuf> {
    store.path().map(|database| database.with_file_name(open::FILES_DATABASE))
}

pub struct Cache {
    connection: Connection,
    path: Option<PathBuf>,
    /// Version 1 held the steps, and the connection then shows them as the store's tables.
    is_version_1: Cell<bool>,
}

impl Cache {
    pub fn open(store: &Store) -> Result<Self> {
        path_beside(store).map_or_else(Self::in_memory, Self::open_at)
    }

    pub fn open_at(path: PathBuf) -> Result<Self> {
        if path.symlink_metadata().is_err() {
            let _alone = open::exclude_other_openers(path.parent().unwrap_or(&path))?;
            if path.symlink_metadata().is_err() {
                create(&path)?;
            }
        }
        Self::connect(path)
    }

    pub fn open_existing(store: &Store) -> Result<Option<Self>> {
        path_beside(store).filter(|path| path.exists()).map(Self::connect).transpose()
    }

    pub fn in_memory() -> Result<Self> {
        let connection = Connection::open_in_memory().and_then(|connection| {
            connection.execute_batch(SCHEMA)?;
            Ok(connection)
        });
        Ok(Self {
            connection: connection.map_err(|error| store::explain(Path::new(open::FILES_DATABASE), error.into()))?,
            path: None,
            is_version_1: Cell::new(false),
        })
    }

    pub fn connect(path: PathBuf) -> Result<Self> {
        if path.is_symlink() {
            return Err(Error::Invalid(format!("{} is a link; remove it", path.display())));
        }
        open::ensure_regular(&path)?;
        let connect = || -> SqlResult<(Connection, bool)> {
            let is_live = open::is_writable(&path) || open::side_file(&path, "wal").exists();
            let connection = if is_live { open::open_shared(&path)? } else { open::open_frozen(&path)? };
            if Sql(&connection).value("PRAGMA application_id", [])? != Some(APPLICATION_ID) {
                return Err(damaged("it is not a record of files"));
            }
            let found: u32 = Sql(&connection).value("PRAGMA user_version", [])?.unwrap_or(0);
            if found > VERSION {
                return Err(Error::Newer { path: path.clone(), found: found.into() }.into());
            }
            open::configure(&connection)?;
            if found == 1 {
                migrations::add_record_stand_ins(&connection)?;
                store::transact(&connection, "BEGIN", |sql| {
                    Ok(sql.0.execute_batch(include_str!("version_1_as_record.sql"))?)
                })?;
            }
            Ok((connection, found == 1))
        };
        let (connection, is_version_1) = connect().map_err(|fault| store::explain(&path, fault))?;
        Ok(Self { connection, path: Some(path), is_version_1: Cell::new(is_version_1) })
    }

    pub fn is_version_1(&self) -> bool {
        self.is_version_1.get()
    }

    /// For one of version 1, whose file has been upgraded.
    pub fn forget_steps(&self) -> Result<()> {
        self.is_version_1.set(false);
        self.explained(migrations::drop_stand_ins(&self.connection))
    }

    /// Keeps a copy of version 1 for the release that wrote it, and then makes the file version 2.
    pub fn drop_steps(&self) -> Result<()> {
        self.forget_steps()?;
        let backup = migrations::backup_of(self.name(), 1);
        own::unless_absent(std::fs::remove_file(&backup)).map_err(Error::at(&backup))?;
        own::private_file().create_new(true).open(&backup).map_err(own::unwritable(&backup))?;
        let copied = self.connection.execute("VACUUM INTO CAST(? AS TEXT)", [backup.as_os_str().as_encoded_bytes()]);
        self.explained(copied.map_err(Into::into))?;
        self.write(|sql| Ok(sql.0.execute_batch(UPGRADE)?))
    }

    pub fn read<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        self.explained(store::transact(&self.connection, "BEGIN", work))
    }

    pub fn write<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        self.explained(store::transact(&self.connection, "BEGIN IMMEDIATE", work))
    }

    /// For what cannot be done in a transaction.
    pub fn execute(&self, statements: &str) -> Result<()> {
        self.explained(self.connection.execute_batch(statements).map_err(Into::into))
    }

    fn explained<T>(&self, result: SqlResult<T>) -> Result<T> {
        result.map_err(|fault| store::explain(self.name(), fault))
    }

    fn name(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(open::FILES_DATABASE))
    }

    /// The row of the folder with this name. If it has none and cannot be given one, a number that matches nothing.
    pub fn folder(&self, name: &[u8]) -> Result<i64> {
        let find = |sql: Sql| sql.value("SELECT id FROM folder WHERE path = ?", [name]);
        let mut id = self.read(find)?;
        if id.is_none() && self.path.as_deref().is_none_or(open::is_writable) {
            id = self.write(|sql| {
                sql.run("INSERT OR IGNORE INTO folder (path) VALUES (?)", [name]).and_then(|_| find(sql))
            })?;
        }
        Ok(id.unwrap_or(0))
    }
}

/// Under another name first, so that the file is whole or absent.
fn create(path: &Path) -> Result<()> {
    let staged = open::side_file(path, "new");
    for leftover in
        [open::side_file(path, "wal"), open::side_file(path, "shm"), open::side_file(&staged, "wal"), staged.clone()]
    {
        own::unless_absent(std::fs::remove_file(&leftover)).map_err(Error::at(leftover))?;
    }
    own::private_file().create_new(true).open(&staged).map_err(own::unwritable(&staged))?;
    let build = || -> SqlResult<()> {
        let connection = Connection::open(&staged)?;
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")?;
        connection.execute_batch(SCHEMA)?;
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        Ok(connection.close().map_err(|(_, error)| error)?)
    };
    build().map_err(|fault| store::explain(path, fault))?;
    own::sync(&staged)?;
    std::fs::rename(&staged, path).map_err(Error::at(path))
}

pub fn add_bytes(sql: Sql, folder: i64, bytes: u64) -> SqlResult<()> {
    sql.run("UPDATE folder SET bytes = bytes + ? WHERE id = ?", [sql::signed(bytes), folder]).map(drop)
}

pub fn stored_bytes(sql: Sql, folder: i64) -> SqlResult<u64> {
    Ok(sql.first("SELECT bytes FROM folder WHERE id = ?", [folder], |row| sql::count(row, 0))?.unwrap_or(0))
}
