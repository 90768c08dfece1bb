//! The store's half of a sync: what a session is to another machine, and merging what that machine sends.
//!
//! Nodes and ledger rows only ever unite. All that can change is in a [`State`], and two states merge field by field
//! to the same result in any order. `crate::sync` carries both through git.

mod erase;
mod fields;
mod forecast;
mod keep;
mod leaf;
mod receive;
mod send;
mod state;
mod trash;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::receive::{Arrival, Change, Findings, Merged};
pub use self::state::State;
use crate::store::Store;
use crate::store::db::lock::LockRow;
use crate::store::db::sql::{self, SessionKey, Sql, SqlResult};
pub use crate::store::rows::derivations::Copied;
use crate::store::rows::head::Seq;
use crate::store::rows::sessions::{self, State as RowState};
use crate::{BlobHash, Content, NodeId, Result, SessionId, Spend, Timestamp};

/// A node or a request, on its way to or from another machine.
pub enum Entry {
    Node(Box<SyncedNode>),
    Copy(Copied),
    Spend(Spend),
}

#[derive(Serialize, Deserialize)]
pub struct SyncedNode {
    pub id: NodeId,
    pub parent: Option<NodeId>,
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub at: Timestamp,
    pub content: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
}

/// What a session and a remote had in common at the end of their last sync.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Common {
    pub commit: String,
    /// Where the remote's two logs ended, and after how many commits.
    pub nodes: Option<Position>,
    pub steps: Option<Position>,
    pub commits: u64,
    /// Whether that sync sent no steps.
    pub lacks_steps: bool,
    pub sent: Cursor,
    pub leaf: Option<NodeId>,
    pub revision: String,
}

/// A place in a log on the remote, with the running hash of all before it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub segments: u64,
    pub hash: BlobHash,
}

/// A place in a session's nodes, in its ledger and in the store's steps.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    pub seq: Seq,
    ledger: i64,
    pub step: i64,
}

/// A session as a sync first sees it.
pub struct Local {
    pub id: SessionId,
    /// Whether it is in the workspace that the store keeps to.
    pub is_here: bool,
    pub is_live: bool,
    pub is_in_use: bool,
    /// Release 0.6.0 erased it, and kept no ids to tell its old nodes from new ones.
    pub is_erased_without_trace: bool,
    pub revision: String,
    pub common: Option<Common>,
}

/// Differs after any change that another machine should hear of, and holds none of the session's text.
macro_rules! revision {
    () => {
        "concat_ws(' ', state, next_seq, leaf, (SELECT count(*) FROM tombstone WHERE tombstone.session = key),
         (SELECT total(clock % 1000000007) FROM stamp WHERE stamp.session = key),
         (SELECT max(rowid) FROM ledger WHERE ledger.session = key))"
    };
}

impl Store {
    /// Every session of the store, with what it has in common with `remote`.
    pub(crate) fn locals(&self, remote: &str) -> Result<Vec<Local>> {
        let query = concat!(
            "SELECT id, ?1 IS NULL OR workspace = ?1, state = 'live',
             state = 'erased' AND NOT EXISTS (SELECT 1 FROM tombstone WHERE tombstone.session = key)
                 AND NOT EXISTS (SELECT 1 FROM stamp WHERE stamp.session = key), ",
            revision!(),
            ", common, token, pid, host, since FROM session LEFT JOIN lock ON lock.session = key
             LEFT JOIN remote ON remote.name = ?2 AND remote.session = key WHERE state != 'importing' ORDER BY key"
        );
        self.db.read(|sql| {
            sql.all(query, params![self.workspace, remote], |row| {
                Ok(Local {
                    id: sql::session_at(row, 0)?,
                    is_here: row.get(1)?,
                    is_live: row.get(2)?,
                    is_erased_without_trace: row.get(3)?,
                    revision: row.get(4)?,
                    common: row.get::<_, Option<String>>(5)?.and_then(|common| serde_json::from_str(&common).ok()),
                    is_in_use: LockRow::read(row, 6)?.and_then(|lock| lock.live_holder(&self.db)).is_some(),
                })
            })
        })
    }

    /// Whether any session of this workspace has been synced with `remote`.
    pub(crate) fn has_synced_with(&self, remote: &str) -> Result<bool> {
        let query = "SELECT key FROM remote CROSS JOIN session ON key = remote.session
                     WHERE remote.name = ?2 AND (?1 IS NULL OR workspace = ?1) LIMIT 1";
        Ok(self.db.read(|sql| sql.value::<i64>(query, params![self.workspace, remote]))?.is_some())
    }

    /// Notes what `remote` now has.
    pub(crate) fn agree(&self, remote: &str, agreed: &[(SessionId, Common)]) -> Result<()> {
        self.db.write(|sql| {
            for (id, common) in agreed {
                let (key, _) = sessions::locate(sql, *id)?.ok_or_else(|| sql::damaged("a session's row is missing"))?;
                save_common(sql, remote, key, common)?;
            }
            Ok(())
        })
    }
}

fn save_common(sql: Sql, remote: &str, key: SessionKey, common: &Common) -> SqlResult<()> {
    let common = serde_json::to_string(common).expect("it has only string keys");
    sql.run("INSERT OR REPLACE INTO remote VALUES (?, ?, ?)", params![remote, key, common]).map(drop)
}

fn revision(sql: Sql, key: SessionKey) -> SqlResult<String> {
    Ok(sql.value(concat!("SELECT ", revision!(), " FROM session WHERE key = ?"), [key])?.unwrap_or_default())
}

fn row_state(sql: Sql, id: SessionId) -> SqlResult<RowState> {
    Ok(sessions::locate(sql, id)?.map_or(RowState::Importing, |(_, state)| state))
}
