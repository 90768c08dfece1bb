//! Session rows in and out.

use rusqlite::types::ToSqlOutput;
use rusqlite::{Row, ToSql, params};
use serde::Deserialize;
use serde_json::Value;

use crate::store::db::Db;
use crate::store::db::lock::LockRow;
use crate::store::db::sql::{self, SessionKey, Sql, SqlResult, session_at};
use crate::tree::{spelled, text};
use crate::{Agent, Error, NodeId, Origin, OriginReason, SessionId, SessionInfo, TitleSource};

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Importing,
    Live,
    Trashed,
    Erased,
}

spelled!(State { Importing => "importing", Live => "live", Trashed => "trashed", Erased => "erased" });

impl ToSql for State {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.as_str().into())
    }
}

/// A query for [`read_info`], given what follows `WHERE`.
macro_rules! select_info {
    ($condition:literal) => {
        concat!(
            "SELECT id, name, title, title_source, workspace, created_at, updated_at, nodes, bytes, model,
                    origin_reason, origin_session, origin_node, state = 'trashed', token, pid, host, since, meta, key
             FROM session LEFT JOIN lock ON lock.session = key WHERE ",
            $condition
        )
    };
}
pub(in crate::store) use select_info;

/// What an import leaves in a session's meta.
#[derive(Deserialize)]
struct Meta {
    source: Source,
}

#[derive(Default, Deserialize)]
struct Source {
    format: String,
    id: Option<String>,
}

impl Source {
    fn of(meta: &str) -> Option<Self> {
        serde_json::from_str::<Meta>(meta).ok().map(|meta| meta.source)
    }
}

pub fn locate(sql: Sql, id: SessionId) -> SqlResult<Option<(SessionKey, State)>> {
    let query = "SELECT key, state FROM session WHERE id = ?";
    sql.first(query, [id.0.as_bytes()], |row| Ok((row.get(0)?, sql::word(row, 1, State::from_word)?)))
}

pub fn info(db: &Db, sql: Sql, key: SessionKey) -> SqlResult<SessionInfo> {
    let info = sql.first(select_info!("key = ?"), [key], |row| read_info(db, row))?;
    info.ok_or_else(|| sql::damaged("a session's row is missing"))
}

pub fn read_info(db: &Db, row: &Row) -> rusqlite::Result<SessionInfo> {
    let origin = |_: String| -> rusqlite::Result<Origin> {
        let node = row.get::<_, Option<_>>(12)?.map(NodeId);
        Ok(Origin { reason: sql::word(row, 10, OriginReason::from_word)?, session: session_at(row, 11)?, node })
    };
    let source = row.get_ref(18)?.as_str_or_null()?.and_then(Source::of).unwrap_or_default();
    Ok(SessionInfo {
        id: session_at(row, 0)?,
        name: row.get(1)?,
        title: row.get(2)?,
        title_source: sql::word(row, 3, TitleSource::from_word)?,
        workspace: Some(row.get_ref(4)?.as_str()?).filter(|workspace| !workspace.is_empty()).map(Into::into),
        created_at: sql::time(row.get(5)?),
        updated_at: sql::time(row.get(6)?),
        nodes: sql::count(row, 7)?,
        bytes: sql::count(row, 8)?,
        model: row.get(9)?,
        origin: row.get::<_, Option<String>>(10)?.map(origin).transpose()?,
        source: Agent::from_word(&source.format).unwrap_or_default(),
        source_id: source.id,
        trashed: row.get(13)?,
        holder: LockRow::read(row, 14)?.and_then(|lock| lock.live_holder(db)),
    })
}

/// The options that an embedder keeps on a session.
pub fn options(sql: Sql, key: SessionKey) -> SqlResult<Option<Value>> {
    sql::json(sql.value("SELECT options FROM session WHERE key = ?", [key])?)
}

pub fn meta(sql: Sql, key: SessionKey) -> SqlResult<Option<Value>> {
    sql::json(sql.value("SELECT meta FROM session WHERE key = ?", [key])?)
}

/// The live session whose name folds to `name_key`.
pub fn named(sql: Sql, name_key: &str) -> SqlResult<Option<(SessionKey, SessionId)>> {
    let query = "SELECT key, id FROM session WHERE name_key = ? AND state = 'live'";
    sql.first(query, [name_key], |row| Ok((row.get(0)?, session_at(row, 1)?)))
}

pub fn set_name(sql: Sql, key: SessionKey, name: Option<&str>) -> SqlResult<()> {
    let name = name.map(text::valid_name).transpose()?;
    let name_key = name.map(text::name_key);
    if let (Some(name), Some(name_key)) = (name, &name_key)
        && let Some((_, by)) = named(sql, name_key)?.filter(|(owner, _)| *owner != key)
    {
        return Err(Error::NameTaken { name: name.to_owned(), by }.into());
    }
    sql.run("UPDATE session SET name = ?, name_key = ? WHERE key = ?", params![name, name_key, key]).map(drop)
}
