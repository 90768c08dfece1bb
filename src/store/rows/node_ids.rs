//! The table that finds a node by its id.
//!
//! Ids are random, so nodes that come or go in their own order would each touch another page of it, and a batch would
//! rewrite most of a large session's pages. Work on many nodes passes over it once instead, in the order of the ids.

use rusqlite::params;

use super::head::Seq;
use crate::NodeId;
use crate::store::db::sql::{SessionKey, Sql, Step};

pub fn add(sql: Sql, session: SessionKey, id: NodeId, seq: Seq) -> Step<()> {
    sql.run("INSERT OR REPLACE INTO node_id VALUES (?, ?, ?)", params![session, id.0, seq]).map(drop)
}

pub fn remove(sql: Sql, session: SessionKey, id: NodeId) -> Step<()> {
    sql.run("DELETE FROM node_id WHERE session = ? AND id = ?", params![session, id.0]).map(drop)
}

pub fn rebuild(sql: Sql) -> Step<()> {
    sql.run("DELETE FROM node_id", [])?;
    let query = "INSERT OR IGNORE INTO node_id SELECT session, id, seq FROM node
                 WHERE trash IS NULL OR trash IN (SELECT id FROM trash) ORDER BY 1, 2";
    sql.run(query, []).map(drop)
}
