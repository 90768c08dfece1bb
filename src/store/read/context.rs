//! Reading what a model should see of a path.

use rusqlite::params;

use super::view::SessionView;
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::rows::head::{Head, Seq, Spot};
use crate::store::rows::marks;
use crate::store::rows::nodes::{self, Stored};
use crate::{Content, Context, Error, Exclusions, Kind, Node, NodeId, Result, Summary};

/// How much of a path to read.
#[derive(Clone, Copy)]
struct Budget {
    bytes: u64,
    /// If tool results are clipped as they are read, to how many characters.
    result_chars: Option<usize>,
}

impl SessionView {
    /// What a model should see of the active path. Once `budget` bytes of text are read, older nodes are left out.
    pub fn context(&self, budget: u64) -> Result<Context> {
        self.read_context(None, Budget { bytes: budget, result_chars: None })
    }

    /// The context that ends on `end`, or on the leaf, with only what a [request](crate::request) would hold of it:
    /// each tool result is clipped to `result_chars`, and has no diff. `budget` counts what is left.
    pub fn clipped_context(&self, end: Option<NodeId>, budget: u64, result_chars: usize) -> Result<Context> {
        self.read_context(end, Budget { bytes: budget, result_chars: Some(result_chars) })
    }

    /// The prompt of the turn that `node` belongs to: the nearest at or above it.
    pub fn prompt_of(&self, node: NodeId) -> Result<Option<Node>> {
        self.read(|sql, head| {
            let prompt = head.prompt_of(sql, Some(head.find(sql, node)?))?;
            prompt.map(|prompt| nodes::read(self.db(), sql, head.key, prompt.seq)).transpose()
        })
    }

    /// What is left out of the active path.
    pub fn exclusions(&self) -> Result<Exclusions> {
        self.read(|sql, head| marks::on_path(sql, head, head.leaf))
    }

    /// What is left out of the branch that `node` is on: the active one if it can be, else the one to its
    /// [`tip`](Self::tip).
    pub fn exclusions_at(&self, node: NodeId) -> Result<Exclusions> {
        self.read(|sql, head| exclusions_at(sql, head, head.find(sql, node)?))
    }

    /// The prompt that [`replay`](crate::Session::replay) would copy: the active path's last that is not excluded.
    pub fn prompt_to_replay(&self) -> Result<Node> {
        self.read(|sql, head| nodes::read(self.db(), sql, head.key, prompt_to_replay(sql, head)?.seq))
    }

    /// Whether the active path has a summary.
    pub fn has_summary(&self) -> Result<bool> {
        self.read(|sql, head| Ok(last_summary(sql, head, head.leaf)?.is_some()))
    }

    fn read_context(&self, end: Option<NodeId>, budget: Budget) -> Result<Context> {
        self.read(|sql, head| {
            let end = end.map(|end| head.find(sql, end)).transpose()?.or(head.leaf);
            self.context_ending(sql, head, end, &marks::seen_from(sql, head, end)?, budget)
        })
    }

    /// Only the marks above `tip` count, even if it is on the active path.
    pub(in crate::store) fn context_of_branch(
        &self,
        sql: Sql,
        head: &Head,
        tip: Option<Spot>,
        bytes: u64,
        result_chars: Option<usize>,
    ) -> SqlResult<Context> {
        self.context_ending(sql, head, tip, &marks::on_path(sql, head, tip)?, Budget { bytes, result_chars })
    }

    fn context_ending(
        &self,
        sql: Sql,
        head: &Head,
        end: Option<Spot>,
        exclusions: &Exclusions,
        budget: Budget,
    ) -> SqlResult<Context> {
        let read = |seq| nodes::read(self.db(), sql, head.key, seq);
        let mut summary = last_summary(sql, head, end)?.map(read).transpose()?;
        while let Some(excluded) = summary.take_if(|summary| exclusions.hides(summary.id)) {
            let above = head.parent(sql, head.find(sql, excluded.id)?)?;
            summary = last_summary(sql, head, above)?.map(read).transpose()?;
        }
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
        let mut next = end.map(|end| (end.seq, end.depth));
        let mut bytes = 0;
        while let Some((seq, depth)) = next.filter(|(_, depth)| *depth >= from_depth) {
            if bytes > budget.bytes {
                context.omitted = u64::from(depth - from_depth) + 1;
                let task = head.prompt_of(sql, end)?.filter(|prompt| (from_depth..=depth).contains(&prompt.depth));
                context.task = task.map(|prompt| read(prompt.seq)).transpose()?.and_then(|task| exclusions.apply(task));
                break;
            }
            let stored = Stored::at(sql, head.key, seq)?;
            next = stored.spot.parent.zip(depth.checked_sub(1));
            let Some(mut node) = exclusions.apply(stored.open(self.db(), sql, head.key)?) else { continue };
            if let (Content::Reply(reply), Some(chars)) = (&mut node.content, budget.result_chars) {
                reply.calls_mut().for_each(|call| call.result.clip(chars));
            }
            if Context::takes(&node.content) {
                // A node costs something even when it is empty, or a budget would not bound the walk.
                bytes += node.content.sent_bytes().max(16);
                context.nodes.push(node);
            }
        }
        context.nodes.reverse();
        Ok(context)
    }
}

/// Climbs as far as the indexed chain, where the index of summaries takes over.
pub fn last_summary(sql: Sql, head: &Head, mut walker: Option<Spot>) -> SqlResult<Option<Seq>> {
    while let Some(spot) = walker {
        if head.on_chain(sql, spot)? {
            let query = "SELECT node.seq FROM node INDEXED BY node_summaries CROSS JOIN path USING (session, depth, seq)
                         WHERE node.session = ? AND kind = 'summary' AND node.depth <= ? ORDER BY node.depth DESC LIMIT 1";
            return sql.value(query, params![head.key, spot.depth]);
        }
        if head.kind_of(sql, spot)? == Kind::Summary {
            return Ok(Some(spot.seq));
        }
        walker = head.parent(sql, spot)?;
    }
    Ok(None)
}

pub fn exclusions_at(sql: Sql, head: &Head, spot: Spot) -> SqlResult<Exclusions> {
    if sql.value::<Seq>("SELECT seq FROM mark WHERE session = ?", [head.key])?.is_none() {
        return Ok(Exclusions::default());
    }
    if head.is_active(sql, spot)? {
        return marks::on_path(sql, head, head.leaf);
    }
    let tip = super::view::tip_of(sql, head, spot.seq)?;
    marks::on_path(sql, head, head.visible(sql, tip)?)
}

pub fn prompt_to_replay(sql: Sql, head: &Head) -> SqlResult<Spot> {
    let exclusions = marks::on_path(sql, head, head.leaf)?;
    let mut from = head.leaf;
    loop {
        let prompt = head.prompt_of(sql, from)?.ok_or(Error::NoPrompt)?;
        if !exclusions.hides(head.id_of(sql, prompt.seq)?) {
            return Ok(prompt);
        }
        from = head.parent(sql, prompt)?;
    }
}
