//! Deleting and restoring. A deletion only marks what it takes; `gc` is what erases.

use rusqlite::params;

use super::{branch, moves, stream};
use crate::store::db::lock::{self, Claim};
use crate::store::db::sql::{SessionKey, Sql, SqlResult, damaged};
use crate::store::db::{Db, sql};
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::sessions::{self, State};
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::{chunks, marks};
use crate::store::{Session, Store};
use crate::tree::text;
use crate::{Error, NodeId, Result, SessionId, Timestamp};

const LAST_DELETION: &str =
    "SELECT id, root, former_leaf FROM trash WHERE session = ? AND root IS NOT NULL ORDER BY id DESC LIMIT 1";

/// What one deletion took, or one restoring brought back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Deletion {
    /// The session.
    pub session: SessionId,
    /// The top of the subtree; `None` is the whole session.
    pub node: Option<NodeId>,
    /// How many nodes.
    pub nodes: u64,
    /// The name that a restored session had to give up, because another took it in the meantime.
    pub lost_name: Option<String>,
}

impl Session {
    /// Moves `node` and all below it to the trash. If that holds the leaf, the path rewinds to the node's parent.
    /// It is refused while a [`Branch`](crate::Branch) is growing there.
    pub fn delete_node(&mut self, node: NodeId) -> Result<Deletion> {
        let session = self.id();
        let now = self.store().now();
        let tips = self.live_tips.all();
        self.change(|sql, head| {
            let top = head.find(sql, node)?;
            branch::ensure_none_below(sql, head, Some(top), &tips)?;
            for seq in chunks::open_replies(sql, head.key)? {
                if let Some(reply) = head.visible(sql, seq)?
                    && head.is_at_or_above(sql, top, reply)?
                {
                    stream::seal(sql, head, seq, |_, _| {})?;
                }
            }
            let nodes = delete_subtree(sql, head, node, now)?;
            Ok(Deletion { session, node: Some(node), nodes, lost_name: None })
        })
    }

    /// Brings back the subtree that was deleted last. If the path was rewound for it and is still there, it returns.
    pub fn restore(&mut self) -> Result<Deletion> {
        let session = self.id();
        let now = self.store().now();
        self.change(|sql, head| {
            let last = sql.first(LAST_DELETION, [head.key], |row| {
                Ok((row.get(0)?, row.get(1)?, row.get::<_, Option<Seq>>(2)?))
            })?;
            let (deletion, root, former_leaf) = last.ok_or(Error::NothingToRestore)?;
            sql.run("DELETE FROM trash WHERE id = ?", [deletion])?;
            let nodes = mark(sql, head, root, Some(deletion), None)?;
            let top = head.visible(sql, root)?.ok_or_else(|| damaged("a node in the trash is missing"))?;
            let node = head.id_of(sql, root)?;
            stamps::touch(sql, head.key, Field::Trash(Some(node)), now)?;
            let is_rewound = head.leaf.map(|leaf| leaf.seq) == top.parent
                || marks::under(sql, head, top.parent)?.into_iter().any(|mark| Some(mark) == head.leaf);
            if let Some(former_leaf) = former_leaf.filter(|_| is_rewound) {
                head.move_to(sql, head.visible(sql, former_leaf)?)?;
            }
            Ok(Deletion { session, node: Some(node), nodes, lost_name: None })
        })
    }

    /// Moves the whole session to the trash, with those of its workers that are not in use. The handle can write no
    /// more.
    pub fn delete(&mut self) -> Result<Deletion> {
        let tips = self.live_tips.all();
        self.write(|sql| {
            let mut head = Head::load(sql, self.key())?;
            branch::ensure_none_below(sql, &head, None, &tips)?;
            stream::cut_all(sql, &mut head)?;
            head.save(sql, None)?;
            for key in [head.key].into_iter().chain(workers(self.db(), sql, head.key, State::Live)?) {
                sql.run("UPDATE session SET state = 'trashed' WHERE key = ?", [key])?;
                stamps::touch(sql, key, Field::Trash(None), self.store().now())?;
            }
            sql.run("INSERT INTO trash (session) VALUES (?)", [head.key])?;
            sql.run("DELETE FROM lock WHERE session = ?", [head.key])?;
            Ok(Deletion { session: self.id(), node: None, nodes: head.nodes as u64, lost_name: None })
        })
    }
}

impl Store {
    /// The session that something was last deleted from, or that was itself.
    pub fn last_deleted(&self) -> Result<Option<SessionId>> {
        let query = "SELECT session.id FROM trash CROSS JOIN session ON key = trash.session
                     WHERE ?1 IS NULL OR workspace = ?1 ORDER BY trash.id DESC LIMIT 1";
        self.db.read(|sql| sql.first(query, [&self.workspace], |row| sql::session_at(row, 0)))
    }

    /// Brings a session back from the trash, with its workers. [`Session::restore`] does the same for a subtree.
    pub fn restore_session(&self, id: SessionId) -> Result<Deletion> {
        let session = self.hold(id, Claim::IfFree, |sql| match sessions::locate(sql, id)? {
            Some((key, State::Trashed)) => Ok(key),
            Some((_, State::Live)) => Err(Error::NothingToRestore.into()),
            _ => Err(Error::UnknownSession(id.to_string()).into()),
        })?;
        session.write(|sql| {
            let deletion = revive(&self.db, sql, session.key(), self.now())?;
            for worker in workers(&self.db, sql, session.key(), State::Trashed)? {
                revive(&self.db, sql, worker, self.now())?;
            }
            Ok(deletion)
        })
    }
}

/// Returns the number of nodes moved to the trash.
pub fn delete_subtree(sql: Sql, head: &mut Head, node: NodeId, now: Timestamp) -> SqlResult<u64> {
    let root = head.find(sql, node)?;
    stamps::touch(sql, head.key, Field::Trash(Some(node)), now)?;
    let former_leaf = if head.is_active(sql, root)? { head.leaf } else { None };
    if former_leaf.is_some() && marks::under(sql, head, root.parent)?.contains(&root) {
        head.move_to(sql, head.parent(sql, root)?)?;
    } else if former_leaf.is_some() {
        moves::rewind(sql, head, head.parent(sql, root)?, now)?;
    }
    if head.on_chain(sql, root)? {
        head.path_length = root.depth;
    }
    let query = "INSERT INTO trash (session, root, former_leaf) VALUES (?, ?, ?)";
    let deletion = sql.insert(query, params![head.key, root.seq, former_leaf.map(|leaf| leaf.seq)])?;
    mark(sql, head, root.seq, None, Some(deletion))
}

fn revive(db: &Db, sql: Sql, key: SessionKey, now: Timestamp) -> SqlResult<Deletion> {
    let info = sessions::info(db, sql, key)?;
    let rival = info.name.as_deref().map(|name| sessions::named(sql, &text::name_key(name))).transpose()?.flatten();
    if rival.is_some() {
        sessions::set_name(sql, key, None)?;
        stamps::nudge(sql, key, Field::Name)?;
    }
    stamps::touch(sql, key, Field::Trash(None), now)?;
    sql.run("UPDATE session SET state = 'live' WHERE key = ?", [key])?;
    sql.run("DELETE FROM trash WHERE session = ? AND root IS NULL", [key])?;
    Ok(Deletion { session: info.id, node: None, nodes: info.nodes, lost_name: rival.and(info.name) })
}

/// A session's workers in `state`, and theirs, without those that are in use or were deleted by themselves. No list
/// shows a worker, so one that outlived its session would keep text that the user believes is gone.
pub fn workers(db: &Db, sql: Sql, key: SessionKey, state: State) -> SqlResult<Vec<SessionKey>> {
    let query = "WITH RECURSIVE family (key, id) AS (
                     SELECT key, id FROM session WHERE key = ?1
                     UNION
                     SELECT session.key, session.id FROM family
                     CROSS JOIN session INDEXED BY session_workers ON origin_session = family.id
                     WHERE origin_reason = 'worker' AND state = ?2
                       AND NOT EXISTS (SELECT 1 FROM trash WHERE trash.session = session.key AND root IS NULL))
                 SELECT key FROM family WHERE key != ?1";
    let mut free = Vec::new();
    for worker in sql.values(query, params![key, state])? {
        if lock::holder(db, sql, worker)?.is_none() {
            free.push(worker);
        }
    }
    Ok(free)
}

/// The nodes from `root` down that the deletion `trash` has, or that none has, each with its size.
fn subtree(sql: Sql, head: &Head, root: Seq, trash: Option<i64>) -> SqlResult<Vec<(Seq, i64)>> {
    // SQLite runs this from a queue, so depth costs no stack.
    let query = "WITH RECURSIVE below (seq, bytes) AS (
                     SELECT seq, bytes FROM node WHERE session = ?1 AND seq = ?2
                     UNION ALL
                     SELECT node.seq, node.bytes FROM below CROSS JOIN node INDEXED BY node_children
                     WHERE session = ?1 AND parent = below.seq AND node.seq > below.seq AND node.seq < ?3 AND trash IS ?4)
                 SELECT seq, bytes FROM below";
    sql.all(query, params![head.key, root, head.next_seq, trash], |row| Ok((row.get(0)?, row.get(1)?)))
}

/// Moves a subtree into or out of the trash, and keeps the totals. Parts of it that were deleted earlier stay so.
fn mark(sql: Sql, head: &mut Head, root: Seq, from: Option<i64>, to: Option<i64>) -> SqlResult<u64> {
    let nodes = subtree(sql, head, root, from)?;
    let sign = if to.is_some() { -1 } else { 1 };
    for (seq, bytes) in &nodes {
        sql.run("UPDATE node SET trash = ? WHERE session = ? AND seq = ?", params![to, head.key, seq])?;
        head.nodes += sign;
        head.bytes += sign * bytes;
    }
    Ok(nodes.len() as u64)
}
