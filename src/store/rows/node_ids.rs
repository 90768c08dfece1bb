//! The table that finds a node by its id.
//!
//! Ids are random, so nodes that come or go in their own order would each touch another page of it, and a batch would
//! rewrite most of a large session's pages. Work on many nodes passes over it once instead, in the order of the ids.

use rusqlite::params;

use super::head::Seq;
use crate::NodeId;
use crate::store::db::sql::{SessionKey, Sql, SqlResult};

pub fn add(sql: Sql, session: SessionKey, id: NodeId, seq: Seq) -> SqlResult<()> {
    sql.run("INSERT OR REPLACE INTO node_id VALUES (?, ?, ?)", params![session, id.0, seq]).map(drop)
}

/// With one statement, which keeps its place in the table from one id to the next.
pub fn add_all(sql: Sql, session: SessionKey, nodes: &[(NodeId, Seq)]) -> SqlResult<()> {
    let ids: Vec<u8> = nodes.iter().flat_map(|(id, _)| id.0).collect();
    let seqs = serde_json::Value::from_iter(nodes.iter().map(|(_, seq)| *seq));
    let query = "INSERT OR REPLACE INTO node_id SELECT ?, substr(?, 8 * key + 1, 8), value FROM json_each(?)";
    sql.run(query, params![session, ids, seqs.to_string()]).map(drop)
}

pub fn remove(sql: Sql, session: SessionKey, id: NodeId) -> SqlResult<()> {
    sql.run("DELETE FROM node_id WHERE session = ? AND id = ?", params![session, id.0]).map(drop)
}

pub fn rebuild(sql: Sql) -> SqlResult<()> {
    sql.run("DELETE FROM node_id", [])?;
    let query = "INSERT OR IGNORE INTO node_id SELECT session, id, seq FROM node
                 WHERE trash IS NULL OR trash IN (SELECT id FROM trash) ORDER BY 1, 2";
    sql.run(query, []).map(drop)
}
