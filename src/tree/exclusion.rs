//! Leaving nodes out of what a model gets. A mark is a note on the path, so it holds for what grows from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Content, Node, NodeId, Note};

/// How much of a node a model does not get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Exclusion {
    /// All of it.
    Whole,
    /// What its calls returned.
    Results,
}

/// What a note changes about the nodes above it. `None` puts a node back.
pub(crate) type Marks = BTreeMap<NodeId, Option<Exclusion>>;

/// The nodes of one path that are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exclusions(pub(crate) BTreeMap<NodeId, Exclusion>);

impl Exclusions {
    /// How much of `node` is left out, if any of it is.
    pub fn of(&self, node: NodeId) -> Option<Exclusion> {
        self.0.get(&node).copied()
    }

    /// Every node that is left out, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, Exclusion)> {
        self.0.iter().map(|(node, exclusion)| (*node, *exclusion))
    }

    /// What a model may see of `node`.
    pub fn apply(&self, mut node: Node) -> Option<Node> {
        match self.of(node.id) {
            Some(Exclusion::Whole) => return None,
            Some(Exclusion::Results) => node.content.drop_results(),
            None => {}
        }
        Some(node)
    }

    pub(crate) fn hides(&self, node: NodeId) -> bool {
        self.of(node) == Some(Exclusion::Whole)
    }

    pub(crate) fn follow(&mut self, marks: &Marks) {
        for (node, mark) in marks {
            match mark {
                Some(exclusion) => self.0.insert(*node, *exclusion),
                None => self.0.remove(node),
            };
        }
    }
}

impl Note {
    /// Whether it only says that other nodes are excluded or included.
    pub fn is_mark(&self) -> bool {
        !self.marks.is_empty()
    }

    /// Its text quotes none of the nodes, as it may outlive them.
    pub(crate) fn marking(marks: Marks) -> Self {
        let deeds = [
            (Some(Exclusion::Whole), "Excluded", "from the context."),
            (Some(Exclusion::Results), "Excluded the tool output of", "from the context."),
            (None, "Included", "again."),
        ];
        let mut sentences = Vec::new();
        for (kind, verb, end) in deeds {
            match marks.values().filter(|mark| **mark == kind).count() {
                0 => {}
                1 => sentences.push(format!("{verb} 1 message {end}")),
                count => sentences.push(format!("{verb} {count} messages {end}")),
            }
        }
        Self { marks, ..Self::new(sentences.join(" "), false) }
    }
}

impl Content {
    pub(crate) fn marks(&self) -> Option<&Marks> {
        match self {
            Self::Note(note) if note.is_mark() => Some(&note.marks),
            _ => None,
        }
    }
}

impl Node {
    /// Whether it is anything but a note that is kept out of the context.
    pub fn is_for_models(&self) -> bool {
        !matches!(&self.content, Content::Note(note) if !note.in_context)
    }
}
