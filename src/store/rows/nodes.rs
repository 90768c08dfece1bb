//! Node rows in and out.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use rusqlite::{Row, params};
use serde_json::Value;

use super::body::{self, BodyId, Packed};
use super::head::{Head, Seq, Spot};
use super::{chunks, node_ids};
use crate::limits::NAME_CHARS;
use crate::store::db::sql::{self, SessionKey, Sql, SqlResult, damaged};
use crate::store::db::{Db, lock};
use crate::tree::text;
use crate::{Content, Node, NodeId};

/// What a node's row holds besides its place and its content.
pub struct Identity<'a> {
    pub id: NodeId,
    pub created_at: Timestamp,
    pub label: Option<&'a str>,
    pub meta: Option<&'a Value>,
    pub trash: Option<i64>,
}

impl Identity<'_> {
    pub fn new(id: NodeId, now: Timestamp) -> Self {
        Self { id, created_at: now, label: None, meta: None, trash: None }
    }
}

/// With no content, the node is an open reply. The caller enters its id in [`node_ids`].
pub fn insert(
    sql: Sql,
    session: SessionKey,
    spot: Spot,
    identity: &Identity,
    content: Option<&Packed>,
) -> SqlResult<()> {
    let body = content.map(|content| content.store(sql, session, spot.seq)).transpose()?;
    let (kind, cut, bytes, preview) = match content {
        Some(content) => (content.kind.as_str(), content.cut, content.bytes, content.preview.as_str()),
        None => ("reply", false, 0, ""),
    };
    let Identity { id, created_at, label, meta, trash } = identity;
    let (created_at, meta) = (created_at.as_millisecond(), sql::json_text(*meta)?);
    sql.run(
        "INSERT INTO node VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            session,
            spot.seq,
            id.0,
            spot.parent,
            spot.depth,
            kind,
            cut,
            trash,
            body,
            bytes,
            created_at,
            preview,
            label,
            meta
        ],
    )?;
    Ok(())
}

/// Adds a node under `parent`. The leaf stays where it is.
pub fn append(
    sql: Sql,
    head: &mut Head,
    parent: Option<Spot>,
    identity: &Identity,
    content: Option<&Packed>,
) -> SqlResult<Spot> {
    let spot = Spot::under(parent, head.next_seq);
    insert(sql, head.key, spot, identity, content)?;
    node_ids::add(sql, head.key, identity.id, spot.seq)?;
    head.next_seq += 1;
    head.nodes += 1;
    head.bytes += content.map_or(0, |content| content.bytes);
    Ok(spot)
}

/// A blank label is none.
pub fn set_label(sql: Sql, session: SessionKey, seq: Seq, label: Option<&str>) -> SqlResult<()> {
    let label = label.map(|label| text::one_line(label, NAME_CHARS)).filter(|label| !label.is_empty());
    sql.run("UPDATE node SET label = ? WHERE session = ? AND seq = ?", params![label, session, seq]).map(drop)
}

/// A query for [`Stored::read`], given what follows `WHERE`.
macro_rules! select_nodes {
    ($condition:literal) => {
        concat!(
            "SELECT node.seq, node.depth, node.parent, node.id, above.id, node.created_at, node.label, node.meta,
                    node.body, body.data, node.bytes
             FROM node LEFT JOIN node AS above ON above.session = node.session AND above.seq = node.parent
             LEFT JOIN body ON body.id = node.body WHERE ",
            $condition
        )
    };
}

/// A query for the visible nodes among some bodies of the workspace `?1`, given the tables before `body`.
macro_rules! select_visible {
    ($from:literal, $rest:literal) => {
        concat!(
            "SELECT body.session, body.seq, body.id FROM ",
            $from,
            " CROSS JOIN session ON key = body.session
              CROSS JOIN node ON node.session = body.session AND node.seq = body.seq
              WHERE state = 'live' AND (?1 IS NULL OR workspace = ?1) AND node.seq < next_seq AND trash IS NULL AND ",
            $rest
        )
    };
}
pub(in crate::store) use select_visible;

/// A node as it was read, before its body is opened.
pub struct Stored {
    pub spot: Spot,
    pub bytes: u64,
    id: NodeId,
    parent: Option<NodeId>,
    created_at: i64,
    label: Option<String>,
    meta: Option<String>,
    /// `None` for an open reply.
    pub data: Option<Vec<u8>>,
}

impl Stored {
    pub fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            spot: Spot::read(row)?,
            id: NodeId(row.get(3)?),
            parent: row.get::<_, Option<_>>(4)?.map(NodeId),
            created_at: row.get(5)?,
            label: row.get(6)?,
            meta: row.get(7)?,
            data: row.get::<_, Option<i64>>(8)?.map(|_| row.get(9)).transpose()?,
            bytes: sql::count(row, 10)?,
        })
    }

    pub fn find(sql: Sql, session: SessionKey, seq: Seq) -> SqlResult<Option<Self>> {
        sql.first(select_nodes!("node.session = ? AND node.seq = ?"), [session, seq], Self::read)
    }

    /// Visits those of `seqs` that there are, in order, for as long as `visit` returns true.
    pub fn each(
        sql: Sql,
        session: SessionKey,
        seqs: RangeInclusive<Seq>,
        mut visit: impl FnMut(Self) -> SqlResult<bool>,
    ) -> SqlResult<()> {
        let query = select_nodes!("node.session = ? AND node.seq BETWEEN ? AND ? ORDER BY node.seq");
        sql.each(query, [session, *seqs.start(), *seqs.end()], |row| visit(Self::read(row)?))
    }

    pub fn at(sql: Sql, session: SessionKey, seq: Seq) -> SqlResult<Self> {
        Self::find(sql, session, seq)?.ok_or_else(|| damaged("a node is missing"))
    }

    /// Its id, label and meta.
    pub fn identity(&self) -> (NodeId, Option<&str>, Option<&str>) {
        (self.id, self.label.as_deref(), self.meta.as_deref())
    }

    pub fn open(self, db: &Db, sql: Sql, session: SessionKey) -> SqlResult<Node> {
        let content = match &self.data {
            Some(data) => body::unpack(data, |hash| body::read_blob(sql, hash))?,
            None => {
                let mut reply = chunks::fold(sql, session, self.spot.seq)?;
                if lock::holder(db, sql, session)?.is_none() {
                    reply.settle();
                }
                reply.into()
            }
        };
        self.with(content)
    }

    pub fn with(self, content: Content) -> SqlResult<Node> {
        let Self { spot, id, parent, created_at, label, meta, .. } = self;
        Ok(Node {
            id,
            parent,
            depth: spot.depth,
            created_at: sql::time(created_at),
            content,
            label,
            meta: sql::json(meta)?,
        })
    }
}

pub fn read(db: &Db, sql: Sql, session: SessionKey, seq: Seq) -> SqlResult<Node> {
    Stored::at(sql, session, seq)?.open(db, sql, session)
}

/// Erases nodes for good, with all that is derived from them but their [`node_ids`] and their words in the search
/// index.
/// `seqs` run from newest to oldest.
pub fn erase(sql: Sql, session: SessionKey, seqs: &[Seq]) -> SqlResult<()> {
    let mut bodies: Vec<BodyId> = Vec::new();
    for run in seqs.chunk_by(|seq, next| seq - 1 == *next) {
        let range = [session, run[run.len() - 1], run[0]];
        let query = "SELECT body FROM node WHERE session = ? AND seq BETWEEN ? AND ? AND body IS NOT NULL";
        bodies.extend(sql.values::<BodyId>(query, range)?);
        sql.run("DELETE FROM blob_use WHERE session = ? AND seq BETWEEN ? AND ?", range)?;
        sql.run("DELETE FROM mark WHERE session = ? AND seq BETWEEN ? AND ?", range)?;
        sql.run("DELETE FROM derivation WHERE session = ? AND seq BETWEEN ? AND ?", range)?;
        sql.run("DELETE FROM node WHERE session = ? AND seq BETWEEN ? AND ?", range)?;
    }
    bodies.sort_unstable();
    for run in bodies.chunk_by(|body, next| body + 1 == *next) {
        let range = [run[0], run[run.len() - 1]];
        sql.run("DELETE FROM body WHERE id BETWEEN ? AND ?", range)?;
        sql.run("DELETE FROM embedding WHERE body BETWEEN ? AND ?", range)?;
    }
    Ok(())
}
