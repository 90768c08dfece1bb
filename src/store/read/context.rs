//! Reading what a model should see of a path.

use rusqlite::params;

use super::view::SessionView;
use crate::store::db::sql::{Sql, Step};
use crate::store::rows::head::{Head, Seq, Spot};
use crate::store::rows::nodes::{self, Stored};
use crate::{Content, Context, Node, NodeId, Result, Summary};

impl SessionView {
    /// What a model should see of the active path. Once `budget` bytes of text are read, older nodes are left out.
    pub fn context(&self, budget: u64) -> Result<Context> {
        self.read(|sql, head| self.context_ending(sql, head, head.leaf, budget))
    }

    /// As [`context`](Self::context), for the path that ends on `node`.
    pub fn context_at(&self, node: NodeId, budget: u64) -> Result<Context> {
        self.read(|sql, head| self.context_ending(sql, head, Some(head.find(sql, node)?), budget))
    }

    fn context_ending(&self, sql: Sql, head: &Head, end: Option<Spot>, budget: u64) -> Step<Context> {
        let summary =
            last_summary(sql, head, end)?.map(|seq| nodes::read(self.db(), sql, head.key, seq)).transpose()?;
        let from_depth = match &summary {
            Some(Node { content: Content::Summary(Summary { kept: Some(kept), .. }), depth, .. }) => {
                let query = "SELECT depth FROM node_id CROSS JOIN node USING (session, id, seq)
                             WHERE session = ? AND id = ? AND depth < ?";
                sql.value(query, params![head.key, kept.0, depth])?.unwrap_or(depth + 1)
            }
            Some(summary) => summary.depth + 1,
            None => 0,
        };
        let mut context = Context { summary, ..Context::default() };
        let (mut next, mut bytes) = (end.map(|end| (end.seq, end.depth)), 0);
        while let Some((seq, depth)) = next.filter(|(_, depth)| *depth >= from_depth) {
            if bytes > budget {
                context.omitted = u64::from(depth - from_depth) + 1;
                break;
            }
            let stored = Stored::at(sql, head.key, seq)?;
            let size = stored.bytes;
            next = stored.spot.parent.zip(depth.checked_sub(1));
            let node = stored.open(self.db(), sql, head.key)?;
            if Context::takes(&node.content) {
                // A node costs something even when it is empty, or a budget would not bound the walk.
                bytes += size.max(16);
                context.nodes.push(node);
            }
        }
        context.nodes.reverse();
        Ok(context)
    }
}

/// Climbs as far as the indexed chain, where the index of summaries takes over.
fn last_summary(sql: Sql, head: &Head, mut walker: Option<Spot>) -> Step<Option<Seq>> {
    while let Some(spot) = walker {
        if head.on_chain(sql, spot)? {
            let query = "SELECT node.seq FROM node INDEXED BY node_summaries CROSS JOIN path USING (session, depth, seq)
                         WHERE node.session = ? AND kind = 'summary' AND node.depth <= ? ORDER BY node.depth DESC LIMIT 1";
            return sql.value(query, params![head.key, spot.depth]);
        }
        let query = "SELECT seq FROM node WHERE session = ? AND seq = ? AND kind = 'summary'";
        if let Some(seq) = sql.value(query, [head.key, spot.seq])? {
            return Ok(Some(seq));
        }
        walker = head.parent(sql, spot)?;
    }
    Ok(None)
}
