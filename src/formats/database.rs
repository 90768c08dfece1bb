//! Reading another program's SQLite file. Opening it in place would fold its log into it, so only a copy is opened.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Params};
use serde_json::{Map, Value};

use super::input;
use crate::store::open;
use crate::store::staging::Staging;
use crate::{Error, Result};

pub const MAGIC: &[u8] = b"SQLite format 3\0";

pub struct Database {
    connection: Connection,
    name: PathBuf,
    _folder: Staging,
}

impl Database {
    /// Copies `bytes`, and the log beside `file` if there is one, to a new folder inside `scratch`.
    pub fn copy(name: &Path, bytes: impl Read, file: Option<&Path>, scratch: &Path, limit: u64) -> Result<Self> {
        let folder = Staging::new_in(scratch)?;
        let create =
            |name| open::private_file().create_new(true).open(folder.path().join(name)).map_err(Error::at(scratch));
        input::copy(name, bytes, &mut create("copy")?, limit)?;
        if let Some(log) = file.map(|file| open::side_file(file, "wal")) {
            match File::open(&log) {
                Ok(bytes) => input::copy(&log, bytes, &mut create("copy-wal")?, limit)?,
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(Error::at(log)(error)),
            }
        }
        let open = || {
            let connection = Connection::open(folder.path().join("copy"))?;
            // Nothing in its schema gets to run, and what only a fork of SQLite can parse is passed over.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            Ok(connection)
        };
        Ok(Self { connection: open().map_err(damaged(name))?, name: name.to_owned(), _folder: folder })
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
