//! The trash as two machines agree on it. A deletion takes only the nodes that its author saw, and of those only the
//! ones that nothing else hangs from.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use rusqlite::params;

use super::state::{Stamped, State, Taken};
use crate::NodeId;
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::stamps::{self, Field};

pub type Deletions = BTreeMap<NodeId, Stamped<Taken>>;

/// A node's place in the tree.
#[derive(Clone, Copy)]
pub struct TreeRow {
    pub seq: Seq,
    pub id: NodeId,
    /// An index into the same list.
    pub parent: Option<usize>,
    pub trash: Option<i64>,
}

/// Every node that can be seen or restored, parents first.
pub fn read_tree_rows(sql: Sql, head: &Head) -> SqlResult<Vec<TreeRow>> {
    let query = "SELECT seq, id, parent, trash FROM node WHERE session = ?1 AND seq < ?2
                 AND (trash IS NULL OR trash IN (SELECT id FROM trash WHERE session = ?1)) ORDER BY seq";
    let mut tree_rows: Vec<TreeRow> = Vec::new();
    sql.each(query, [head.key, head.next_seq], |row| {
        let parent: Option<Seq> = row.get(2)?;
        let parent = parent.and_then(|parent| tree_rows.binary_search_by_key(&parent, |tree_row| tree_row.seq).ok());
        tree_rows.push(TreeRow { seq: row.get(0)?, id: NodeId(row.get(1)?), parent, trash: row.get(3)? });
        Ok(true)
    })?;
    Ok(tree_rows)
}

pub fn visible_nodes(sql: Sql, head: &Head) -> SqlResult<BTreeSet<NodeId>> {
    let query = "SELECT id FROM node WHERE session = ? AND seq < ? AND trash IS NULL";
    Ok(sql.values(query, [head.key, head.next_seq])?.into_iter().map(NodeId).collect())
}

/// The subtrees that are in the trash, and those that were.
pub fn deletions(sql: Sql, head: &Head) -> SqlResult<Deletions> {
    let mut deletions = Deletions::new();
    for (top, clock) in stamps::of_nodes(sql, head.key, |top| Field::Trash(Some(top)))? {
        deletions.insert(top, Stamped { clock, value: None });
    }
    let query = "SELECT trash.id, node.id FROM trash CROSS JOIN node ON node.session = trash.session AND seq = root
                 WHERE trash.session = ?";
    let tops = sql.all(query, [head.key], |row| Ok((row.get::<_, i64>(0)?, NodeId(row.get(1)?))))?;
    let tops: HashMap<i64, NodeId> = tops.into_iter().collect();
    if !tops.is_empty() {
        for tree_row in read_tree_rows(sql, head)? {
            if let Some(top) = tree_row.trash.and_then(|deletion| tops.get(&deletion)) {
                deletions.entry(*top).or_default().value.get_or_insert_default().insert(tree_row.id);
            }
        }
    }
    Ok(deletions)
}

/// Makes the trash hold what `deletions` take, and moves the leaf to `leaf` or as near above it as is visible.
pub fn settle(sql: Sql, head: &mut Head, deletions: &Deletions, leaf: Option<Seq>) -> SqlResult<()> {
    for (top, deletion) in deletions {
        stamps::set(sql, head.key, Field::Trash(Some(*top)), deletion.clock)?;
    }
    let query = "SELECT root, former_leaf FROM trash WHERE session = ? AND root IS NOT NULL";
    let former_leaves: HashMap<Seq, Option<Seq>> =
        sql.all(query, [head.key], |row| Ok((row.get(0)?, row.get(1)?)))?.into_iter().collect();
    if former_leaves.is_empty() && deletions.values().all(|deletion| deletion.value.is_none()) {
        return head.move_to(sql, leaf.map(|leaf| head.visible(sql, leaf)).transpose()?.flatten());
    }

    let tree_rows = read_tree_rows(sql, head)?;
    let owners = owners(&tree_rows, deletions);
    // What is left of a deletion may be several subtrees, and each becomes a deletion of its own.
    let mut tops: Vec<Option<usize>> = Vec::with_capacity(tree_rows.len());
    for (index, tree_row) in tree_rows.iter().enumerate() {
        let above = tree_row.parent.filter(|parent| owners[*parent] == owners[index]);
        tops.push(owners[index].and(above.map_or(Some(index), |parent| tops[parent])));
    }
    let mut clocks = vec![0; tree_rows.len()];
    let mut order = Vec::new();
    for (index, tree_row) in tree_rows.iter().enumerate().rev() {
        if let Some(owner) = owners[index].filter(|_| tops[index] == Some(index)) {
            let mut clock = deletions[&owner].clock;
            if owner != tree_row.id {
                clock = clock.max(deletions.get(&tree_row.id).map_or(0, |own| own.clock)).saturating_add(1);
                stamps::set(sql, head.key, Field::Trash(Some(tree_row.id)), clock)?;
            }
            clocks[index] = clocks[index].max(clock);
            order.push((clocks[index], Reverse(index)));
        }
        // The last deletion is restored first, so one that has another inside it has to come after that.
        if let Some(parent) = tree_row.parent {
            clocks[parent] = clocks[parent].max(clocks[index]);
        }
    }
    order.sort_unstable();

    sql.run("DELETE FROM trash WHERE session = ? AND root IS NOT NULL", [head.key])?;
    let mut rows = HashMap::new();
    for (_, Reverse(top)) in order {
        let root = tree_rows[top].seq;
        let query = "INSERT INTO trash (session, root, former_leaf) VALUES (?, ?, ?)";
        rows.insert(top, sql.insert(query, params![head.key, root, former_leaves.get(&root).copied().flatten()])?);
    }
    for (tree_row, top) in
        tree_rows.iter().zip(&tops).filter(|(tree_row, top)| tree_row.trash.is_some() || top.is_some())
    {
        let row = top.map(|top| rows[&top]);
        sql.run("UPDATE node SET trash = ? WHERE session = ? AND seq = ?", params![row, head.key, tree_row.seq])?;
    }

    let mut leaf = leaf.and_then(|leaf| tree_rows.binary_search_by_key(&leaf, |tree_row| tree_row.seq).ok());
    while let Some(taken) = leaf.filter(|leaf| tops[*leaf].is_some()) {
        leaf = tree_rows[taken].parent;
    }
    recount(sql, head, leaf.map(|leaf| tree_rows[leaf].seq))
}

/// For each node, the top of the innermost deletion that takes it.
fn owners(tree_rows: &[TreeRow], deletions: &Deletions) -> Vec<Option<NodeId>> {
    let index_of: HashMap<NodeId, usize> =
        tree_rows.iter().enumerate().map(|(index, tree_row)| (tree_row.id, index)).collect();
    let mut outermost_first: Vec<_> = deletions.iter().collect();
    outermost_first.sort_by_key(|(top, _)| index_of.get(top));
    let mut owners = vec![None; tree_rows.len()];
    for (top, deletion) in outermost_first {
        for index in deletion.value.iter().flatten().filter_map(|node| index_of.get(node)) {
            owners[*index] = Some(*top);
        }
    }
    for (index, tree_row) in tree_rows.iter().enumerate().rev() {
        if let Some(parent) = tree_row.parent.filter(|_| owners[index].is_none()) {
            owners[parent] = None;
        }
    }
    owners
}

/// As [`Head::recount`], with the empty path if `leaf` is in the trash.
pub fn recount(sql: Sql, head: &mut Head, leaf: Option<Seq>) -> SqlResult<()> {
    head.recount(sql, leaf.map(|leaf| head.visible(sql, leaf)).transpose()?.flatten())
}

/// Puts the whole session in the trash or takes it out, and returns whether it is there.
pub fn settle_session(sql: Sql, head: &Head, merged: &State) -> SqlResult<bool> {
    let is_trashed = match &merged.trashed.value {
        Some(seen) => visible_nodes(sql, head)?.is_subset(seen),
        None => false,
    };
    stamps::set(sql, head.key, Field::Trash(None), merged.trashed.clock)?;
    let state = if is_trashed { "trashed" } else { "live" };
    let has_changed =
        sql.run("UPDATE session SET state = ?1 WHERE key = ?2 AND state != ?1", params![state, head.key])? > 0;
    if has_changed {
        sql.run("DELETE FROM trash WHERE session = ? AND root IS NULL", [head.key])?;
        // A worker has no deletion of its own, so that it comes back with its session.
        let query = "INSERT INTO trash (session) SELECT key FROM session
                     WHERE key = ? AND state = 'trashed' AND origin_reason IS NOT 'worker'";
        sql.run(query, [head.key])?;
    }
    Ok(is_trashed)
}
