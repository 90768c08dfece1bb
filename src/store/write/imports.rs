//! What only imports of other agents' files ask of the store.

use std::collections::HashMap;
use std::ops::Range;

use rusqlite::params;

use crate::store::Store;
use crate::store::db::sql;
use crate::store::rows::sessions::{self, State};
use crate::store::rows::tombstones;
use crate::{NodeId, Result, SessionId, SessionView, Timestamp};

/// A node that an earlier import may have left.
#[derive(Clone, Copy)]
pub struct Known {
    pub id: NodeId,
    pub parent: Option<NodeId>,
    pub bytes: u64,
    pub is_cut: bool,
    pub is_trashed: bool,
    pub created_at: Timestamp,
}

/// A copy of a path that another agent was given.
pub struct Handed {
    pub session: SessionId,
    pub node: NodeId,
    /// The times of the copied messages, in Unix milliseconds.
    pub times: Range<i64>,
}

/// A file's size, and when it last changed, in nanoseconds.
pub type FileStamp = (i64, i64);

impl SessionView {
    /// Every node, parents first, and the ids of those that were erased.
    pub(crate) fn known(&self) -> Result<(Vec<Known>, Vec<NodeId>)> {
        let query = "SELECT node.id, above.id, node.bytes, node.cut, node.trash IS NOT NULL, node.created_at FROM node
                     LEFT JOIN node AS above ON above.session = node.session AND above.seq = node.parent
                     WHERE node.session = ? AND node.seq < ? ORDER BY node.seq";
        self.read(|sql, head| {
            let known = sql.all(query, [head.key, head.next_seq], |row| {
                Ok(Known {
                    id: NodeId(row.get(0)?),
                    parent: row.get::<_, Option<_>>(1)?.map(NodeId),
                    bytes: sql::count(row, 2)?,
                    is_cut: row.get(3)?,
                    is_trashed: row.get(4)?,
                    created_at: sql::time(row.get(5)?),
                })
            })?;
            Ok((known, tombstones::all(sql, head.key)?.into_keys().collect()))
        })
    }
}

impl Store {
    /// Whether the user has deleted this session, whether or not gc has erased it since.
    pub(crate) fn was_deleted(&self, id: SessionId) -> Result<bool> {
        let found = self.db.read(|sql| sessions::locate(sql, id))?;
        Ok(matches!(found, Some((_, State::Trashed | State::Erased))))
    }

    pub(crate) fn note_handover(&self, name: &str, Handed { session, node, times }: &Handed) -> Result<()> {
        let values = params![name, session.0.as_bytes(), node.0, times.start, times.end];
        self.db.write(|sql| sql.run("INSERT INTO handover VALUES (?, ?, ?, ?, ?)", values).map(drop))?;
        self.sync()
    }

    /// The copy that has this name, or that a fork which begins at this time was made from.
    pub(crate) fn handover(&self, name: &str, begins: Option<Timestamp>) -> Result<Option<Handed>> {
        let query =
            "SELECT session, node, since, until FROM handover WHERE name = ?1 OR since = ?2 ORDER BY name != ?1";
        self.db.read(|sql| {
            sql.first(query, params![name, begins.map(Timestamp::as_millisecond)], |row| {
                Ok(Handed {
                    session: sql::session_at(row, 0)?,
                    node: NodeId(row.get(1)?),
                    times: row.get(2)?..row.get(3)?,
                })
            })
        })
    }

    /// The files that discovery has read for `project`, as they then were.
    pub(crate) fn discovered(&self, project: &str) -> Result<HashMap<String, FileStamp>> {
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?)));
        let files =
            self.db.read(|sql| sql.all("SELECT path, size, mtime FROM source WHERE project = ?", [project], read))?;
        Ok(files.into_iter().collect())
    }

    pub(crate) fn note_discovered(&self, project: &str, files: &[(String, FileStamp)]) -> Result<()> {
        self.db.write(|sql| {
            for (path, (size, mtime)) in files {
                sql.run("INSERT OR REPLACE INTO source VALUES (?, ?, ?, ?)", params![project, path, size, mtime])?;
            }
            Ok(())
        })
    }
}
