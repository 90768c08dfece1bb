//! Putting format-1 messages in an order that has parents first, and giving them lasting ids.

use std::collections::{HashMap, HashSet};

use foldhash::fast::RandomState;

use super::wire::Message;
use crate::NodeId;
use crate::formats::parents_first::parents_first;

/// What is remembered of a message between the two passes.
pub struct Link {
    pub id: u64,
    parent_id: Option<u64>,
    seq: u64,
    is_summary: bool,
    identity: Identity,
}

enum Identity {
    Given(NodeId),
    /// A hash of the fields that Shuvarie 0.5 never changes. Its numbers differ from store to store.
    Fields(NodeId),
}

impl Link {
    pub fn of(message: &Message) -> Self {
        let identity = message.shuvarie.as_ref().map(|extras| Identity::Given(extras.id)).unwrap_or_else(|| {
            let flags = [message.role as u8, message.summary.into(), message.interrupted.into()];
            let counts = [message.input_tokens, message.output_tokens, message.duration_ms.unwrap_or_default()];
            let counts = counts.map(u64::to_le_bytes);
            let mut fields = vec![&flags[..], counts.as_flattened(), message.content.as_bytes()];
            fields.extend(message.attachments.iter().map(|attachment| &attachment.sha256.0[..]));
            Identity::Fields(NodeId::derived(&fields))
        });
        Self { id: message.id, parent_id: message.parent_id, seq: message.seq, is_summary: message.summary, identity }
    }
}

/// A message's place in the tree.
#[derive(Clone, Copy)]
pub struct Placed {
    pub node: NodeId,
    /// An index into the links.
    pub parent: Option<usize>,
    /// The nearest node, this or above, that is no summary. Shuvarie 0.5 splices summaries into the path, and the
    /// nodes below one have to keep their ids.
    anchor: Option<NodeId>,
}

pub struct Order {
    /// Indexes into the links, parents first and otherwise by `seq`.
    pub sequence: Vec<usize>,
    /// By index.
    pub placed: Vec<Placed>,
    pub index_of: HashMap<u64, usize, RandomState>,
    pub newest: Option<usize>,
    /// Messages whose parent is missing or lies below them, and which therefore became roots.
    pub faults: Vec<String>,
}

pub fn order(links: &[Link]) -> Result<Order, String> {
    let mut index_of = HashMap::with_capacity_and_hasher(links.len(), RandomState::default());
    for (index, link) in links.iter().enumerate() {
        if link.id == 0 {
            return Err("a message has the id 0".to_owned());
        }
        if index_of.insert(link.id, index).is_some() {
            return Err(format!("two messages have the id {}", link.id));
        }
    }
    let mut by_seq: Vec<usize> = (0..links.len()).collect();
    by_seq.sort_by_key(|&index| (links[index].seq, links[index].id));

    let mut placed: Vec<Option<Placed>> = vec![None; links.len()];
    let parent_of = |index: usize| links[index].parent_id.and_then(|parent| index_of.get(&parent).copied());
    let (sequence, mut faults) = (parents_first(links.len(), by_seq.iter().copied(), parent_of), Vec::new());
    let mut ranks = HashMap::new();
    let mut taken = HashSet::with_capacity_and_hasher(links.len(), RandomState::default());
    for &index in &sequence {
        let link = &links[index];
        let named = parent_of(index);
        let parent = named.filter(|&parent| placed[parent].is_some());
        if let (Some(parent_id), None) = (link.parent_id, parent) {
            let fault = if named.is_some() { "lies below it" } else { "is missing" };
            faults.push(format!("the parent {parent_id} of message {} {fault}", link.id));
        }
        let above = parent.and_then(|parent| placed[parent]?.anchor);
        let node = match link.identity {
            Identity::Given(node) => node,
            Identity::Fields(fields) => {
                let rank: &mut u64 = ranks.entry((above, fields)).or_default();
                *rank += 1;
                NodeId::derived(&[&fields.0, above.as_ref().map_or(&[], |above| &above.0), &rank.to_le_bytes()])
            }
        };
        if !taken.insert(node) {
            return Err(format!("two messages have the node id {node}"));
        }
        placed[index] = Some(Placed { node, parent, anchor: if link.is_summary { above } else { Some(node) } });
    }
    Ok(Order { sequence, placed: placed.into_iter().flatten().collect(), index_of, newest: by_seq.pop(), faults })
}
