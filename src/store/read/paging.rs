//! Reading content: pages of a path in either direction, a model's context, and whole sessions as streams.

use rusqlite::params;

use super::view::newest_child;
use crate::store::SessionView;
use crate::store::db::sql::{Fault, Sql, Step};
use crate::store::rows::body;
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::nodes::{self, Stored, select_nodes};
use crate::{Content, Node, NodeId, ReplyState, Result};

/// A stream reads this much in one transaction, so that a slow consumer pins neither memory nor the log.
const STREAM_BYTES: u64 = 1 << 20;
const STREAM_NODES: usize = 512;

impl SessionView {
    /// One node, from any branch.
    pub fn node(&self, id: NodeId) -> Result<Node> {
        self.read(|sql, head| nodes::read(self.db(), sql, head.key, head.find(sql, id)?.seq))
    }

    /// The last `count` nodes of the active path, oldest first.
    pub fn last(&self, count: usize) -> Result<Vec<Node>> {
        self.read(|sql, head| self.climb(sql, head, head.leaf.map(|leaf| leaf.seq), count))
    }

    /// The first `count` nodes of the active path.
    pub fn first(&self, count: usize) -> Result<Vec<Node>> {
        self.read(|sql, head| self.descend(sql, head, 0, count, u64::MAX))
    }

    /// The `count` nodes above `node`, on any branch, oldest first.
    pub fn before(&self, node: NodeId, count: usize) -> Result<Vec<Node>> {
        self.read(|sql, head| self.climb(sql, head, head.find(sql, node)?.parent, count))
    }

    /// The `count` nodes below `node`: down to the leaf if it is on the active path, else through each newest child.
    pub fn after(&self, node: NodeId, count: usize) -> Result<Vec<Node>> {
        self.read(|sql, head| {
            let spot = head.find(sql, node)?;
            if head.is_active(sql, spot)? {
                return self.descend(sql, head, spot.depth + 1, count, u64::MAX);
            }
            let (mut page, mut seq) = (Vec::new(), spot.seq);
            while page.len() < count
                && let Some(child) = newest_child(sql, head, seq)?
            {
                page.push(nodes::read(self.db(), sql, head.key, child)?);
                seq = child;
            }
            Ok(page)
        })
    }

    /// The active path from its root, in constant memory. It ends early if the leaf moves off what was read.
    pub fn path(&self) -> impl Iterator<Item = Result<Node>> + Send + use<> {
        let view = self.clone();
        let mut last: Option<(NodeId, u32)> = None;
        pages(move || {
            let from = last.map_or(0, |(_, depth)| depth + 1);
            let mut page = view.read(|sql, head| view.descend(sql, head, from, STREAM_NODES, STREAM_BYTES))?;
            if page.first().is_some_and(|first| first.parent != last.map(|(id, _)| id)) {
                page.clear();
            }
            last = page.last().map(|node| (node.id, node.depth));
            Ok(page)
        })
    }

    /// Every node outside the trash, in the order of appending, so parents come first. In constant memory.
    pub fn nodes(&self) -> impl Iterator<Item = Result<Node>> + Send + use<> {
        let view = self.clone();
        let mut from: Seq = 0;
        pages(move || {
            let mut open = None;
            let sealed = view.read(|sql, head| {
                let (mut sealed, mut bytes) = (Vec::new(), 0);
                let query = select_nodes!(
                    "node.session = ? AND node.seq >= ? AND node.seq < ? AND node.trash IS NULL ORDER BY node.seq"
                );
                sql.each(query, [head.key, from, head.next_seq], |row| {
                    let stored = Stored::read(row)?;
                    (from, bytes) = (stored.spot.seq + 1, bytes + stored.bytes);
                    match stored.data {
                        Some(_) => sealed.push(stored),
                        None => open = Some(stored.open(view.db(), sql, head.key)?),
                    }
                    Ok(open.is_none() && sealed.len() < STREAM_NODES && bytes < STREAM_BYTES)
                })?;
                Ok(sealed)
            })?;
            // Opened after the transaction, so that the connection is free for whoever consumes the stream.
            let unpacked = sealed.into_iter().map(|stored| {
                let blob = |hash| view.db().read(|sql| body::read_blob(sql, hash)).map_err(Fault::from);
                let content = body::unpack(stored.data.as_deref().unwrap_or_default(), blob);
                content.and_then(|content| stored.with(content)).map_err(|fault| view.db().error(fault))
            });
            unpacked.chain(open.map(Ok)).collect()
        })
    }

    /// Whether the last turn stopped short: its prompt has no reply, or its last reply was cut or ends on a call.
    pub fn turn_is_cut(&self) -> Result<bool> {
        self.read(|sql, head| {
            let query = "SELECT path.seq FROM path CROSS JOIN node USING (session, seq)
                         WHERE path.session = ? AND path.depth < ? AND kind IN ('prompt', 'reply')
                         ORDER BY path.depth DESC LIMIT 1";
            let Some(seq) = sql.value(query, params![head.key, head.active_length()])? else { return Ok(false) };
            Ok(match nodes::read(self.db(), sql, head.key, seq)?.content {
                Content::Reply(reply) => reply.state != ReplyState::Open && reply.awaits_continuation(),
                _ => true,
            })
        })
    }

    fn climb(&self, sql: Sql, head: &Head, mut next: Option<Seq>, count: usize) -> Step<Vec<Node>> {
        let mut page = Vec::new();
        while let Some(seq) = next.filter(|_| page.len() < count) {
            let stored = Stored::at(sql, head.key, seq)?;
            next = stored.spot.parent.filter(|parent| *parent < seq);
            page.push(stored.open(self.db(), sql, head.key)?);
        }
        page.reverse();
        Ok(page)
    }

    fn descend(&self, sql: Sql, head: &Head, from_depth: u32, count: usize, budget: u64) -> Step<Vec<Node>> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        let query = "SELECT seq FROM path WHERE session = ? AND depth >= ? AND depth < ? ORDER BY depth LIMIT ?";
        let limit = i64::try_from(count).unwrap_or(i64::MAX);
        sql.each(query, params![head.key, from_depth, head.active_length(), limit], |row| {
            let stored = Stored::at(sql, head.key, row.get(0)?)?;
            bytes += stored.bytes;
            page.push(stored.open(self.db(), sql, head.key)?);
            Ok(bytes < budget)
        })?;
        Ok(page)
    }
}

/// Flattens pages into a stream that ends with the first empty page or error.
pub fn pages(mut next_page: impl FnMut() -> Result<Vec<Node>> + Send) -> impl Iterator<Item = Result<Node>> + Send {
    let (mut page, mut ended) = (Vec::new().into_iter(), false);
    std::iter::from_fn(move || {
        if page.len() == 0 && !ended {
            ended = true;
            match next_page() {
                Ok(nodes) => (ended, page) = (nodes.is_empty(), nodes.into_iter()),
                Err(error) => return Some(Err(error)),
            }
        }
        page.next().map(Ok)
    })
}
