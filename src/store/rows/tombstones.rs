//! The ids of erased nodes, which keep a merge from bringing them back.

use std::collections::BTreeMap;

use rusqlite::params;

use crate::NodeId;
use crate::store::db::sql::{SessionKey, Sql, SqlResult};

/// Each erased node, with the parent that it had.
pub type Tombstones = BTreeMap<NodeId, Option<NodeId>>;

pub fn add(sql: Sql, session: SessionKey, id: NodeId, parent: Option<NodeId>) -> SqlResult<()> {
    let parent = parent.map(|parent| parent.0);
    sql.run("INSERT OR IGNORE INTO tombstone VALUES (?, ?, ?)", params![session, id.0, parent]).map(drop)
}

/// Adds one for each node in the session's trash, or for every node.
pub fn add_for(sql: Sql, session: SessionKey, is_whole: bool) -> SqlResult<()> {
    let query = "INSERT OR IGNORE INTO tombstone SELECT node.session, node.id, above.id FROM node
                 LEFT JOIN node AS above ON above.session = node.session AND above.seq = node.parent
                 WHERE node.session = ?1 AND (?2 OR node.trash IS NOT NULL)
                 AND node.seq < (SELECT next_seq FROM session WHERE key = ?1) ORDER BY node.id";
    sql.run(query, params![session, is_whole]).map(drop)
}

pub fn all(sql: Sql, session: SessionKey) -> SqlResult<Tombstones> {
    let read = |row: &rusqlite::Row| Ok((NodeId(row.get(0)?), row.get::<_, Option<_>>(1)?.map(NodeId)));
    Ok(sql.all("SELECT node, parent FROM tombstone WHERE session = ?", [session], read)?.into_iter().collect())
}

pub fn clear(sql: Sql, session: SessionKey) -> SqlResult<()> {
    sql.run("DELETE FROM tombstone WHERE session = ?", [session]).map(drop)
}
