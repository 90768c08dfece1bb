//! Two branches, from where they part.

use anyhow::Result;
use shuvarie::{Kind, Node, NodeId, SessionView};

use crate::display;

pub struct Comparison {
    /// The last node that they share.
    pub common: Option<Node>,
    pub sides: [Side; 2],
}

/// One branch below the parting.
pub struct Side {
    /// Oldest first. Empty if this end is above the other.
    pub nodes: Vec<Node>,
    /// In the order of first use.
    pub models: Vec<String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Unknown if any counted reply has no price.
    pub cost: Option<f64>,
}

/// Compares the paths that end on these two nodes.
pub fn compare(session: &SessionView, one: NodeId, other: NodeId) -> Result<Comparison> {
    let common = session.common_ancestor(one, other)?.map(|common| session.node(common)).transpose()?;
    let side = |end| below(session, common.as_ref(), end, usize::MAX).map(Side::of);
    Ok(Comparison { sides: [side(one)?, side(other)?], common })
}

/// For a prompt, the end of its turn. Any other node is its own end.
pub fn end_of(session: &SessionView, node: NodeId) -> Result<NodeId> {
    if session.node(node)?.content.kind() != Kind::Prompt {
        return Ok(node);
    }
    Ok(session.turn(node)?.last().map_or(node, |end| end.id))
}

/// The path from just under `top` down to `end`, with at most `most` nodes before `end`.
pub fn below(session: &SessionView, top: Option<&Node>, end: NodeId, most: usize) -> Result<Vec<Node>> {
    let last = session.node(end)?;
    let Some(between) = last.depth.checked_sub(top.map_or(0, |top| top.depth + 1)) else { return Ok(Vec::new()) };
    let mut nodes = session.before(end, most.min(between as usize))?;
    nodes.push(last);
    Ok(nodes)
}

impl Side {
    fn of(nodes: Vec<Node>) -> Self {
        let replies = || nodes.iter().filter_map(|node| node.content.as_reply());
        let mut models = Vec::new();
        for model in replies().filter_map(|reply| reply.model.as_deref()).map(display::clean_line) {
            if !models.contains(&model) {
                models.push(model);
            }
        }
        let counts = || replies().filter_map(|reply| reply.usage);
        let input_tokens = counts().map(|usage| usage.input).fold(0, u64::saturating_add);
        let output_tokens = counts().map(|usage| usage.output).fold(0, u64::saturating_add);
        let is_counted = counts().next().is_some() || replies().next().is_none();
        let cost = counts().try_fold(0.0, |sum, usage| Some(sum + usage.cost?)).filter(|_| is_counted);
        Self { models, input_tokens, output_tokens, cost, nodes }
    }

    /// Its size, models, tokens and cost, on one line.
    pub fn figures(&self) -> String {
        let tokens = format!("{} in, {} out", display::tokens(self.input_tokens), display::tokens(self.output_tokens));
        let cost = self.cost.map_or_else(|| "cost unknown".to_owned(), display::money);
        let figures = [display::count(self.nodes.len() as u64, "node"), self.models.join(", "), tokens, cost];
        figures.into_iter().filter(|figure| !figure.is_empty()).collect::<Vec<_>>().join(" · ")
    }
}
