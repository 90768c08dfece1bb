//! Short forms for cached statements, and the error type that keeps rusqlite's out of the public API.

use jiff::Timestamp;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde_json::Value;

use crate::{Error, SessionId, limits};

/// A session's row in this store.
pub type SessionKey = i64;

/// A failure inside a transaction. [`Db`](crate::store::db::Db) turns it into an [`Error`] that names the store.
#[derive(Debug)]
pub enum Fault {
    Sqlite(rusqlite::Error),
    /// Stored data breaks a rule that SQLite cannot check.
    Damaged(String),
    Refused(Error),
}

pub type SqlResult<T> = Result<T, Fault>;

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

pub fn damaged(detail: impl ToString) -> Fault {
    Fault::Damaged(detail.to_string())
}

/// A connection inside a transaction.
#[derive(Clone, Copy)]
pub struct Sql<'a>(pub &'a Connection);

impl Sql<'_> {
    fn statement(&self, query: &str) -> SqlResult<rusqlite::CachedStatement<'_>> {
        #[cfg(test)]
        crate::store::plans::saw(query);
        Ok(self.0.prepare_cached(query)?)
    }

    /// Returns how many rows changed.
    pub fn run(self, query: &str, params: impl Params) -> SqlResult<usize> {
        Ok(self.statement(query)?.execute(params)?)
    }

    /// Returns the new rowid.
    pub fn insert(self, query: &str, params: impl Params) -> SqlResult<i64> {
        self.run(query, params).map(|_| self.0.last_insert_rowid())
    }

    pub fn first<T>(
        self,
        query: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> SqlResult<Option<T>> {
        Ok(self.statement(query)?.query_row(params, read).optional()?)
    }

    /// The first column of the first row; `None` if there is no row or it is NULL.
    pub fn value<T: FromSql>(self, query: &str, params: impl Params) -> SqlResult<Option<T>> {
        Ok(self.first(query, params, |row| row.get(0))?.flatten())
    }

    pub fn all<T>(
        self,
        query: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> SqlResult<Vec<T>> {
        Ok(self.statement(query)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    /// The first column of every row.
    pub fn values<T: FromSql>(self, query: &str, params: impl Params) -> SqlResult<Vec<T>> {
        self.all(query, params, |row| row.get(0))
    }

    /// Visits rows for as long as `visit` returns true.
    pub fn each(
        self,
        query: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> SqlResult<bool>,
    ) -> SqlResult<()> {
        let mut statement = self.statement(query)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            if !visit(row)? {
                break;
            }
        }
        Ok(())
    }
}

/// Reads a column that holds one of an enum's words.
pub fn word<T>(row: &Row, column: usize, from_word: fn(&str) -> Option<T>) -> rusqlite::Result<T> {
    let unknown = || rusqlite::Error::InvalidColumnType(column, "word".to_owned(), rusqlite::types::Type::Text);
    from_word(row.get_ref(column)?.as_str()?).ok_or_else(unknown)
}

pub fn session_at(row: &Row, column: usize) -> rusqlite::Result<SessionId> {
    row.get(column).map(|bytes| SessionId(uuid::Uuid::from_bytes(bytes)))
}

pub fn count(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(column).map(|count| count.max(0) as u64)
}

/// SQLite's integers are signed.
pub fn signed(count: u64) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

pub fn time(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

pub fn json(text: Option<String>) -> SqlResult<Option<Value>> {
    text.map(|text| serde_json::from_str(&text).map_err(damaged)).transpose()
}

pub fn json_text(value: Option<&Value>) -> crate::Result<Option<String>> {
    limits::ensure_shallow(value).map(|()| value.map(Value::to_string))
}
