//! Reading another program's SQLite file, without changing it or folding its log into it.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};
use serde_json::{Map, Value};

use super::input;
use crate::disk::own;
use crate::store::open;
use crate::store::staging::Staging;
use crate::{Error, Result};

pub const MAGIC: &[u8] = b"SQLite format 3\0";

pub struct Database {
    connection: Connection,
    name: PathBuf,
    _folder: Option<Staging>,
}

impl Database {
    /// Copies `bytes`, and the log beside `file` if there is one, to a new folder inside `scratch`.
    pub fn copy(name: &Path, bytes: impl Read, file: Option<&Path>, scratch: &Path, limit: u64) -> Result<Self> {
        let folder = Staging::new_in(scratch)?;
        let create =
            |name| own::private_file().create_new(true).open(folder.path().join(name)).map_err(Error::at(scratch));
        input::copy(name, bytes, &mut create("copy")?, limit)?;
        if let Some(log) = file.map(|file| open::side_file(file, "wal")) {
            match File::open(&log) {
                Ok(bytes) => input::copy(&log, bytes, &mut create("copy-wal")?, limit)?,
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(Error::at(log)(error)),
            }
        }
        let connection = Connection::open(folder.path().join("copy")).and_then(guarded).map_err(damaged(name))?;
        Ok(Self { connection, name: name.to_owned(), _folder: Some(folder) })
    }

    /// One state of a database that may be in use. `None` if reading it there would leave a file beside it.
    pub fn in_place(name: &Path, file: &Path) -> Option<Self> {
        let connection = match ["wal", "shm"].map(|ending| open::side_file(file, ending).exists()) {
            _ if !file.is_file() => return None,
            [true, true] => Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?,
            [true, false] => return None,
            [false, _] => open::open_frozen(file).ok()?,
        };
        let connection = guarded(connection).ok()?;
        connection.execute_batch("BEGIN").ok()?;
        Some(Self { connection, name: name.to_owned(), _folder: None })
    }

    pub fn can_be_read(&self) -> bool {
        self.has_table("").is_ok()
    }

    pub fn has_column(&self, table: &str, column: &str) -> Result<bool> {
        Ok(self.has_table(table)?
            && !self.rows("SELECT name FROM pragma_table_info(?) WHERE name = ?", [table, column])?.is_empty())
    }

    pub fn has_table(&self, table: &str) -> Result<bool> {
        Ok(!self.rows("SELECT name FROM sqlite_schema WHERE type = 'table' AND name = ?", [table])?.is_empty())
    }

    pub fn rows(&self, query: &str, params: impl Params) -> Result<Vec<Value>> {
        let mut rows = Vec::new();
        self.each(query, params, |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    /// Gives `take` each row as an object, as the columns differ from version to version. Blobs are in base64.
    pub fn each(&self, query: &str, params: impl Params, mut take: impl FnMut(Value) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(query).map_err(damaged(&self.name))?;
        let columns: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let mut rows = statement.query(params).map_err(damaged(&self.name))?;
        while let Some(row) = rows.next().map_err(damaged(&self.name))? {
            let values = columns.iter().enumerate().filter_map(|(index, column)| {
                let value = match row.get_ref(index).ok()? {
                    ValueRef::Null => return None,
                    ValueRef::Integer(number) => Value::from(number),
                    ValueRef::Real(number) => number.into(),
                    ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
                    ValueRef::Blob(bytes) => BASE64_STANDARD.encode(bytes).into(),
                };
                Some((column.clone(), value))
            });
            take(values.collect::<Map<_, _>>().into())?;
        }
        Ok(())
    }
}

fn damaged(name: &Path) -> impl FnOnce(rusqlite::Error) -> Error {
    move |error| Error::Database { path: name.to_owned(), detail: error.to_string() }
}

/// Nothing in its schema gets to run, and what only a fork of SQLite can parse is passed over.
fn guarded(connection: Connection) -> rusqlite::Result<Connection> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}
