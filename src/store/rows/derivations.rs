//! Which node each picked or amended one is a copy of. Without these it would lose its changes to files.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::head::Seq;
use crate::NodeId;
use crate::store::db::sql::{SessionKey, Sql, SqlResult};

/// A node that `pick` or `amend` made. Its steps are those of its original.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Copied {
    pub node: NodeId,
    pub original: NodeId,
    is_pick: bool,
}

/// Those of the nodes from `first` on.
pub fn all(sql: Sql, session: SessionKey, first: Seq) -> SqlResult<Vec<Copied>> {
    let query = "SELECT id, original, how = 'pick' FROM derivation CROSS JOIN node USING (session, seq)
                 WHERE session = ? AND seq >= ?";
    sql.all(query, [session, first], |row| {
        Ok(Copied { node: NodeId(row.get(0)?), original: NodeId(row.get(1)?), is_pick: row.get(2)? })
    })
}

/// Does nothing if the session lacks the node.
pub fn add(sql: Sql, session: SessionKey, copied: &Copied) -> SqlResult<()> {
    let query = "INSERT OR IGNORE INTO derivation
                 SELECT session, seq, ?, iif(?, 'pick', 'amend') FROM node_id WHERE session = ? AND id = ?";
    sql.run(query, params![copied.original.0, copied.is_pick, session, copied.node.0]).map(drop)
}

/// For a session that has been given another's nodes.
pub fn copy(sql: Sql, from: SessionKey, to: SessionKey) -> SqlResult<()> {
    all(sql, from, 0)?.iter().try_for_each(|copied| add(sql, to, copied))
}
