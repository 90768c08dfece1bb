//! Reading a session's row and the shape of its tree. `paging` reads its content.

use rusqlite::params;
use serde_json::Value;

use super::sessions::CANDIDATES;
use super::titles;
use crate::store::Store;
use crate::store::db::Db;
use crate::store::db::sql::{self, SessionKey, Sql, SqlResult};
use crate::store::rows::head::{Head, Seq, Spot};
use crate::store::rows::sessions;
use crate::{Anchor, Error, NodeId, Place, Result, SessionId, SessionInfo};

/// A session to read. It needs no lock, and each call sees all that has been committed by then.
#[derive(Clone, Debug)]
pub struct SessionView {
    store: Store,
    key: SessionKey,
    id: SessionId,
}

impl SessionView {
    pub(in crate::store) fn new(store: Store, key: SessionKey, id: SessionId) -> Self {
        Self { store, key, id }
    }

    pub(in crate::store) fn key(&self) -> SessionKey {
        self.key
    }

    pub(in crate::store) fn db(&self) -> &Db {
        &self.store.db
    }

    pub(in crate::store) fn read<T>(&self, work: impl FnOnce(Sql, &Head) -> SqlResult<T>) -> Result<T> {
        self.db().read(|sql| work(sql, &Head::load(sql, self.key)?))
    }

    /// The session's id.
    pub fn id(&self) -> SessionId {
        self.id
    }

    /// The store that it is in.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Its row in the list.
    pub fn info(&self) -> Result<SessionInfo> {
        self.db().read(|sql| titles::shown_info(self.db(), sql, self.key))
    }

    /// What [`Session::set_options`](crate::Session::set_options) kept.
    pub fn options(&self) -> Result<Option<Value>> {
        self.db().read(|sql| sessions::options(sql, self.key))
    }

    /// What [`Session::set_meta`](crate::Session::set_meta) kept.
    pub fn meta(&self) -> Result<Option<Value>> {
        self.db().read(|sql| sessions::meta(sql, self.key))
    }

    /// The draft and the scroll position. A position that is no longer on the active path is dropped.
    pub fn place(&self) -> Result<Place> {
        self.read(place)
    }

    /// The end of the active path, or `None` if the path is empty.
    pub fn leaf(&self) -> Result<Option<NodeId>> {
        self.read(|sql, head| head.leaf_id(sql))
    }

    /// Whether `node` is on the active path.
    pub fn is_active(&self, node: NodeId) -> Result<bool> {
        self.read(|sql, head| is_active(sql, head, node))
    }

    /// The node that `query` means: a label, else the start of just one id.
    pub fn find_node(&self, query: &str) -> Result<NodeId> {
        let digits = query.trim();
        let bound = |filler: &str| format!("{digits}{}", filler.repeat(16_usize.saturating_sub(digits.len()))).parse();
        self.read(|sql, head| {
            let labelled = "SELECT id FROM node INDEXED BY node_labels
                            WHERE session = ? AND label = ? AND seq < ? AND trash IS NULL LIMIT ?";
            let mut candidates = sql.values(labelled, params![self.key, digits, head.next_seq, CANDIDATES])?;
            if let (Ok(NodeId(low)), Ok(NodeId(high))) = (bound("0"), bound("f"))
                && candidates.is_empty()
                && !digits.is_empty()
            {
                candidates = sql.values(
                    "SELECT id FROM node_id CROSS JOIN node USING (session, id, seq)
                     WHERE session = ? AND id BETWEEN ? AND ? AND seq < ? AND trash IS NULL LIMIT ?",
                    params![self.key, low, high, head.next_seq, CANDIDATES],
                )?;
            }
            let candidates: Vec<NodeId> = candidates.into_iter().map(NodeId).collect();
            match candidates[..] {
                [] => Err(Error::UnknownNode(query.to_owned()).into()),
                [id] => Ok(id),
                _ => Err(Error::AmbiguousNode { query: query.to_owned(), candidates }.into()),
            }
        })
    }

    /// The children of `parent`, or the roots, oldest first.
    pub fn children(&self, parent: Option<NodeId>) -> Result<Vec<NodeId>> {
        self.read(|sql, head| {
            let parent = parent.map(|parent| head.find(sql, parent)).transpose()?.map(|parent| parent.seq);
            let query = "SELECT id FROM node INDEXED BY node_children
                         WHERE session = ? AND parent IS ? AND seq < ? AND trash IS NULL ORDER BY seq";
            sql.all(query, params![self.key, parent, head.next_seq], |row| row.get(0).map(NodeId))
        })
    }

    /// The end of the branch that runs down from `node` through each newest child.
    pub fn tip(&self, node: NodeId) -> Result<NodeId> {
        self.read(|sql, head| head.id_of(sql, tip_of(sql, head, head.find(sql, node)?.seq)?))
    }

    /// The deepest node that is, or is above, both of these. Under different roots there is none.
    pub fn common_ancestor(&self, one: NodeId, other: NodeId) -> Result<Option<NodeId>> {
        self.read(|sql, head| {
            let shared = common_ancestor(sql, head, head.find(sql, one)?, head.find(sql, other)?)?;
            shared.map(|shared| head.id_of(sql, shared.seq)).transpose()
        })
    }

    /// How many nodes have no children. This reads the whole skeleton.
    pub fn branches(&self) -> Result<u64> {
        self.read(|sql, head| {
            let query =
                "SELECT count(*) - count(DISTINCT parent) FROM node WHERE session = ? AND seq < ? AND trash IS NULL";
            Ok(sql.first(query, [self.key, head.next_seq], |row| sql::count(row, 0))?.unwrap_or_default())
        })
    }
}

pub fn place(sql: Sql, head: &Head) -> SqlResult<Place> {
    let query = "SELECT draft, anchor, anchor_row FROM place WHERE session = ?";
    let place = sql.first(query, [head.key], |row| {
        let node: Option<[u8; 8]> = row.get(1)?;
        let row_in_node = row.get(2)?;
        Ok(Place { draft: row.get(0)?, anchor: node.map(|node| Anchor { node: NodeId(node), row: row_in_node }) })
    })?;
    let mut place = place.unwrap_or_default();
    if let Some(anchor) = place.anchor
        && !is_active(sql, head, anchor.node)?
    {
        place.anchor = None;
    }
    Ok(place)
}

/// Where the leaf would go with each redo, the next one last.
pub fn redo_stack(sql: Sql, head: &Head) -> SqlResult<Vec<Option<NodeId>>> {
    let query = "SELECT id FROM redo LEFT JOIN node ON node.session = redo.session AND seq = leaf
        WHERE redo.session = ? AND (leaf IS NULL OR id IS NOT NULL AND trash IS NULL) ORDER BY step";
    sql.all(query, [head.key], |row| Ok(row.get::<_, Option<_>>(0)?.map(NodeId)))
}

fn is_active(sql: Sql, head: &Head, node: NodeId) -> SqlResult<bool> {
    head.look_up(sql, node)?.map_or(Ok(false), |spot| head.is_active(sql, spot))
}

pub fn tip_of(sql: Sql, head: &Head, mut seq: Seq) -> SqlResult<Seq> {
    while let Some(child) = newest_child(sql, head, seq)? {
        seq = child;
    }
    Ok(seq)
}

pub fn newest_child(sql: Sql, head: &Head, parent: Seq) -> SqlResult<Option<Seq>> {
    let query = "SELECT seq FROM node INDEXED BY node_children
                 WHERE session = ?1 AND parent = ?2 AND seq > ?2 AND seq < ?3 AND trash IS NULL ORDER BY seq DESC LIMIT 1";
    sql.value(query, [head.key, parent, head.next_seq])
}

pub fn common_ancestor(sql: Sql, head: &Head, mut one: Spot, mut other: Spot) -> SqlResult<Option<Spot>> {
    while one != other {
        let deeper = if one.depth > other.depth { &mut one } else { &mut other };
        let Some(parent) = head.parent(sql, *deeper)? else { return Ok(None) };
        *deeper = parent;
    }
    Ok(Some(one))
}
