//! All of a session that can change, and the rule by which two machines' versions of it merge.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::store::rows::stamps::Clock;
use crate::store::rows::tombstones::Tombstones;
use crate::{NodeId, Origin, TitleSource};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamped<T> {
    pub clock: Clock,
    pub value: T,
}

/// The nodes that a deletion's author saw it take, or `None` once it has been restored.
pub type Taken = Option<BTreeSet<NodeId>>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub created_at: i64,
    pub updated_at: i64,
    pub origin: Option<Origin>,
    pub meta: Option<Value>,
    pub workspace: Option<String>,
    pub leaf: Option<NodeId>,
    pub title: Stamped<(TitleSource, String)>,
    pub name: Stamped<Option<String>>,
    pub options: Stamped<Option<Value>>,
    pub labels: BTreeMap<NodeId, Stamped<Option<String>>>,
    pub trashed: Stamped<Taken>,
    /// By the top of each subtree.
    pub deletions: BTreeMap<NodeId, Stamped<Taken>>,
    /// Only the latest generation's erasures count.
    pub generation: Clock,
    pub is_erased: bool,
    pub erased: Tombstones,
}

impl<T: Clone> Stamped<T> {
    /// The value breaks a tie, so machines need no ids, and a copied store is no special case.
    fn merge<Rank: Ord>(&mut self, other: &Self, rank: impl Fn(&T) -> Rank) {
        if (other.clock, rank(&other.value)) > (self.clock, rank(&self.value)) {
            self.clone_from(other);
        }
    }
}

/// Of two deletions at one instant, the one that takes less.
fn mildness(taken: &Taken) -> Reverse<Option<(usize, BTreeSet<NodeId>)>> {
    Reverse(taken.clone().map(|nodes| (nodes.len(), nodes)))
}

impl State {
    /// Takes the later of each field that has a clock. The others are left as they are.
    pub(super) fn merge(&mut self, theirs: &Self) {
        self.title.merge(&theirs.title, Clone::clone);
        self.name.merge(&theirs.name, Clone::clone);
        self.options.merge(&theirs.options, |options| options.as_ref().map(Value::to_string));
        self.trashed.merge(&theirs.trashed, mildness);
        for (node, label) in &theirs.labels {
            self.labels.entry(*node).or_insert_with(|| label.clone()).merge(label, Clone::clone);
        }
        for (top, deletion) in &theirs.deletions {
            self.deletions.entry(*top).or_insert_with(|| deletion.clone()).merge(deletion, mildness);
        }
    }

    /// Whether a remote that has `theirs` would learn nothing from this.
    pub fn adds_nothing_to(&self, theirs: &Self) -> bool {
        Self { updated_at: theirs.updated_at, ..self.clone() } == *theirs
    }

    /// Whether something has been erased that a remote with `theirs` may still have.
    pub fn has_erased_more_than(&self, theirs: &Self) -> bool {
        self.generation != theirs.generation
            || self.is_erased && !theirs.is_erased
            || self.erased.keys().any(|node| !theirs.erased.contains_key(node))
    }
}
