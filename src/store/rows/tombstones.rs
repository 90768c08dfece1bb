//! The ids of erased nodes, which keep a merge from bringing them back.

use std::collections::HashSet;

use rusqlite::params;

use crate::NodeId;
use crate::store::db::sql::{SessionKey, Sql, Step};

pub fn add(sql: Sql, session: SessionKey, id: NodeId) -> Step<()> {
    sql.run("INSERT OR IGNORE INTO tombstone VALUES (?, ?)", params![session, id.0]).map(drop)
}

pub fn all(sql: Sql, session: SessionKey) -> Step<HashSet<NodeId>> {
    let ids = sql.values("SELECT node FROM tombstone WHERE session = ?", [session])?;
    Ok(ids.into_iter().map(NodeId).collect())
}
