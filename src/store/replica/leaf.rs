//! Where a session's leaf goes when another machine has moved it.

use rusqlite::params;

use super::{Arrival, Change, Common};
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::read::view::common_ancestor;
use crate::store::rows::head::{Head, Seq, Spot};
use crate::store::rows::marks;
use crate::tree::Marks;
use crate::{Exclusion, NodeId, Timestamp};

/// Where the remote's leaf lies, seen from this store's.
#[derive(Clone, Copy, PartialEq)]
pub enum LeafRelation {
    Same,
    Ahead,
    Behind,
    Aside,
}

/// Work that the other machine had not seen is newer than any that it had, whatever the clocks say.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Newness {
    pub is_unseen: bool,
    pub created_at: i64,
}

/// The two leaves, and what follows from them.
pub struct Leaves<'a> {
    pub arrival: &'a Arrival<'a>,
    /// Where this store's was when the sync began.
    pub own: Option<NodeId>,
    pub relation: LeafRelation,
    pub here: Newness,
    pub there: Newness,
}

impl Leaves<'_> {
    /// One machine's move is followed. If both have moved, or the remote may have gone back in time, the newer work
    /// wins.
    pub fn follows(&self) -> bool {
        let is_agreed = |leaf| self.arrival.common.is_some_and(|common| common.leaf == leaf);
        match self.relation {
            LeafRelation::Same => false,
            _ if is_agreed(self.arrival.theirs.leaf) => false,
            _ if is_agreed(self.own) && self.arrival.is_continuous => true,
            LeafRelation::Ahead => true,
            LeafRelation::Behind => false,
            LeafRelation::Aside => self.there > self.here,
        }
    }

    fn is_split(&self) -> bool {
        self.relation == LeafRelation::Aside && self.here.is_unseen && self.there.is_unseen
    }

    pub fn changes(&self) -> impl Iterator<Item = Change> + use<> {
        let is_moved = self.follows() && self.relation != LeafRelation::Ahead;
        self.is_split().then_some(Change::Split).into_iter().chain(is_moved.then_some(Change::Moved))
    }
}

/// What is to become of the leaf, in a store that has the remote's nodes.
pub struct Choice {
    pub leaf: Option<Seq>,
    /// The end of the branch that lost.
    pub left: Option<Seq>,
    pub changes: Vec<Change>,
}

/// The nodes from `first_new` on have just arrived. `was_own_sent` is whether `own` was among those read from the
/// remote.
pub fn choose(
    sql: Sql,
    head: &Head,
    arrival: &Arrival,
    (own, was_own_sent): (Option<NodeId>, bool),
    first_new: Seq,
) -> SqlResult<Choice> {
    const FIND: &str =
        "SELECT seq, depth, parent FROM node_id CROSS JOIN node USING (session, id, seq) WHERE session = ? AND id = ?";
    let here = head.leaf;
    let mut choice = Choice { leaf: here.map(|leaf| leaf.seq), left: None, changes: Vec::new() };
    let there =
        match arrival.theirs.leaf.map(|leaf| sql.first(FIND, params![head.key, leaf.0], Spot::read)).transpose()? {
            Some(None) => return Ok(choice),
            found => found.flatten(),
        };
    if first_new == 0 {
        return Ok(Choice { leaf: there.map(|leaf| leaf.seq), ..choice });
    }
    // The remote's leaf may be in the trash here, until that is merged too.
    const ABOVE: &str = "
        WITH RECURSIVE up (above) AS (
            SELECT ?2 UNION ALL
            SELECT parent FROM up CROSS JOIN node ON session = ?1 AND seq = above WHERE trash IS NOT NULL)
        SELECT seq, depth, parent FROM up CROSS JOIN node ON session = ?1 AND seq = above WHERE trash IS NULL";
    let visible = there.map(|there| sql.first(ABOVE, [head.key, there.seq], Spot::read)).transpose()?.flatten();
    let shared = here.zip(visible).map(|(here, there)| common_ancestor(sql, head, here, there)).transpose()?.flatten();
    let newness = |leaf: Option<Spot>, first_unseen: Seq| -> SqlResult<Newness> {
        let Some(leaf) = leaf else { return Ok(Newness::default()) };
        let created_at =
            sql.value("SELECT created_at FROM node WHERE session = ? AND seq = ?", [head.key, leaf.seq])?;
        Ok(Newness { is_unseen: leaf.seq >= first_unseen, created_at: created_at.unwrap_or_default() })
    };
    let leaves = Leaves {
        arrival,
        own,
        relation: LeafRelation::of(shared == here, shared == there),
        here: newness(here, if was_own_sent { Seq::MAX } else { arrival.sent.seq })?,
        there: newness(there, first_new)?,
    };
    choice.changes.extend(leaves.changes());
    if leaves.follows() {
        crate::store::write::moves::remember(sql, head, choice.leaf)?;
        (choice.leaf, choice.left) = (there.map(|leaf| leaf.seq), choice.leaf);
        if let Some(remote) = arrival.remote {
            // If this sync goes no further, the next must not take this for a move of the user's.
            let common = Common { leaf: arrival.theirs.leaf, ..arrival.common.cloned().unwrap_or_default() };
            super::save_common(sql, remote, head.key, &common)?;
        }
    } else if leaves.is_split() {
        choice.left = there.map(|leaf| leaf.seq);
    }
    Ok(choice)
}

impl LeafRelation {
    /// Given whether each leaf lies on the path to the other.
    pub fn of(is_here_on_their_path: bool, is_there_on_our_path: bool) -> Self {
        match (is_here_on_their_path, is_there_on_our_path) {
            (true, true) => Self::Same,
            (true, false) => Self::Ahead,
            (false, true) => Self::Behind,
            (false, false) => Self::Aside,
        }
    }
}

/// Excludes on the active path what was excluded on the branch that ends at `left`, after the two parted.
pub fn carry_exclusions(sql: Sql, head: &mut Head, left: Seq, now: Timestamp) -> SqlResult<()> {
    let Some((left, leaf)) = head.visible(sql, left)?.zip(head.leaf) else { return Ok(()) };
    let shared = common_ancestor(sql, head, left, leaf)?;
    let [wanted, before, active] = [Some(left), shared, Some(leaf)].map(|end| marks::on_path(sql, head, end));
    let (wanted, before, active) = (wanted?, before?, active?);
    let mut lacking = Marks::new();
    for (node, _) in wanted.iter() {
        let is_shared = head.look_up(sql, node)?.zip(shared).is_some_and(|(spot, shared)| spot.depth <= shared.depth);
        if is_shared
            && ![before.of(node), active.of(node)].contains(&wanted.of(node))
            && active.of(node) != Some(Exclusion::Whole)
        {
            lacking.insert(node, wanted.of(node));
        }
    }
    let end = marks::add(sql, head, Some(leaf), lacking, now)?;
    head.move_to(sql, end)
}
