//! What a model should see of a path, and where a summary may cut it.

use super::{Content, Kind, Node, Summary};

/// The active path's last summary, then the nodes from its kept ancestor on.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Context {
    /// The node of the last summary.
    pub summary: Option<Node>,
    /// Oldest first, without summaries and without notes that are out of context.
    pub nodes: Vec<Node>,
    /// How many nodes between the summary and `nodes` were not read, because of the reader's budget.
    pub omitted: u64,
    /// The prompt of the last turn, if it is among the omitted. A request holds it all the same.
    pub task: Option<Node>,
}

impl Context {
    /// The text of the last summary.
    pub fn summary_text(&self) -> Option<&str> {
        match &self.summary {
            Some(Node { content: Content::Summary(Summary { text, .. }), .. }) => Some(text),
            _ => None,
        }
    }

    /// Omits the oldest `count` of `nodes`, as a smaller budget would have.
    pub fn omit(&mut self, count: usize) {
        let count = count.min(self.nodes.len());
        let last_prompt = self.nodes.iter().rposition(|node| node.content.kind() == Kind::Prompt);
        let mut omitted = self.nodes.drain(..count);
        if let Some(last_prompt) = last_prompt {
            self.task = omitted.nth(last_prompt);
        }
        self.omitted += count as u64;
    }

    /// Whether a node belongs in `nodes`.
    pub(crate) fn takes(content: &Content) -> bool {
        match content {
            Content::Summary(_) => false,
            Content::Note(note) => note.in_context,
            Content::Prompt(_) | Content::Reply(_) => true,
        }
    }

    /// The index in `nodes` from which at most `keep` is kept, each node costing `weigh`.
    ///
    /// The cut falls between turns, and inside the last turn only if that alone weighs too much. A prompt that has
    /// no reply yet is always kept. Zero means that everything fits.
    pub fn cut_point(&self, keep: u64, weigh: impl Fn(&Node) -> u64) -> usize {
        let mut weight = 0;
        let too_much = self.nodes.iter().rposition(|node| {
            weight += weigh(node);
            weight > keep
        });
        let Some(too_much) = too_much else { return 0 };
        let is_prompt = |node: &Node| node.content.kind() == Kind::Prompt;
        let fits = too_much + 1;
        let unanswered = self.nodes.last().is_some_and(is_prompt);
        match self.nodes[fits..].iter().position(is_prompt) {
            Some(offset) => fits + offset,
            None if unanswered => self.nodes.len() - 1,
            None => fits,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{NodeId, Prompt, Reply};

    /// `"P3 r5"` is a prompt that weighs 3 and a reply that weighs 5.
    fn cut(shape: &str, keep: u64) -> usize {
        let nodes = shape.split(' ').map(|word| {
            let text = "x".repeat(word[1..].parse().unwrap());
            let content = if word.starts_with('P') { Prompt::new(text).into() } else { Reply::from_text(text).into() };
            let created_at = jiff::Timestamp::UNIX_EPOCH;
            Node { id: NodeId::random(), parent: None, depth: 0, created_at, content, label: None, meta: None }
        });
        Context { nodes: nodes.collect(), ..Context::default() }.cut_point(keep, |node| node.content.sent_bytes())
    }

    #[test]
    fn cuts_between_turns() {
        assert_eq!(cut("P2 r2 P2 r2", 8), 0);
        assert_eq!(cut("P2 r2 P2 r2", 7), 2);
        assert_eq!(cut("P2 r2 r2 P2 r2", 6), 3);
    }

    #[test]
    fn cuts_inside_a_turn_only_when_it_alone_is_too_long() {
        assert_eq!(cut("P2 r2 P2 r4 r4 r4", 9), 4);
        assert_eq!(cut("P2 r20", 9), 2);
    }

    #[test]
    fn keeps_a_prompt_that_awaits_its_reply() {
        assert_eq!(cut("P2 r2 P50", 9), 2);
    }
}
