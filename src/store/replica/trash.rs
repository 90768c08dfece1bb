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
pub struct Bone {
    pub seq: Seq,
    pub id: NodeId,
    /// An index into the same skeleton.
    pub parent: Option<usize>,
    pub trash: Option<i64>,
}

/// Every node that can be seen or restored, parents first.
pub fn skeleton(sql: Sql, head: &Head) -> SqlResult<Vec<Bone>> {
    let query = "SELECT seq, id, parent, trash FROM node WHERE session = ?1 AND seq < ?2
                 AND (trash IS NULL OR trash IN (SELECT id FROM trash WHERE session = ?1)) ORDER BY seq";
    let mut bones: Vec<Bone> = Vec::new();
    sql.each(query, [head.key, head.next_seq], |row| {
        let parent: Option<Seq> = row.get(2)?;
        let parent = parent.and_then(|parent| bones.binary_search_by_key(&parent, |bone| bone.seq).ok());
        bones.push(Bone { seq: row.get(0)?, id: NodeId(row.get(1)?), parent, trash: row.get(3)? });
        Ok(true)
    })?;
    Ok(bones)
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
        for bone in skeleton(sql, head)? {
            if let Some(top) = bone.trash.and_then(|deletion| tops.get(&deletion)) {
                deletions.entry(*top).or_default().value.get_or_insert_default().insert(bone.id);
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

    let bones = skeleton(sql, head)?;
    let owners = owners(&bones, deletions);
    // What is left of a deletion may be several subtrees, and each becomes a deletion of its own.
    let mut tops: Vec<Option<usize>> = Vec::with_capacity(bones.len());
    for (index, bone) in bones.iter().enumerate() {
        let above = bone.parent.filter(|parent| owners[*parent] == owners[index]);
        tops.push(owners[index].and(above.map_or(Some(index), |parent| tops[parent])));
    }
    let mut clocks = vec![0; bones.len()];
    let mut order = Vec::new();
    for (index, bone) in bones.iter().enumerate().rev() {
        if let Some(owner) = owners[index].filter(|_| tops[index] == Some(index)) {
            let mut clock = deletions[&owner].clock;
            if owner != bone.id {
                clock = clock.max(deletions.get(&bone.id).map_or(0, |own| own.clock)).saturating_add(1);
                stamps::set(sql, head.key, Field::Trash(Some(bone.id)), clock)?;
            }
            clocks[index] = clocks[index].max(clock);
            order.push((clocks[index], Reverse(index)));
        }
        // The last deletion is restored first, so one that has another inside it has to come after that.
        if let Some(parent) = bone.parent {
            clocks[parent] = clocks[parent].max(clocks[index]);
        }
    }
    order.sort_unstable();

    sql.run("DELETE FROM trash WHERE session = ? AND root IS NOT NULL", [head.key])?;
    let mut rows = HashMap::new();
    for (_, Reverse(top)) in order {
        let root = bones[top].seq;
        let query = "INSERT INTO trash (session, root, former_leaf) VALUES (?, ?, ?)";
        rows.insert(top, sql.insert(query, params![head.key, root, former_leaves.get(&root).copied().flatten()])?);
    }
    for (bone, top) in bones.iter().zip(&tops).filter(|(bone, top)| bone.trash.is_some() || top.is_some()) {
        let row = top.map(|top| rows[&top]);
        sql.run("UPDATE node SET trash = ? WHERE session = ? AND seq = ?", params![row, head.key, bone.seq])?;
    }

    let mut leaf = leaf.and_then(|leaf| bones.binary_search_by_key(&leaf, |bone| bone.seq).ok());
    while let Some(taken) = leaf.filter(|leaf| tops[*leaf].is_some()) {
        leaf = bones[taken].parent;
    }
    recount(sql, head, leaf.map(|leaf| bones[leaf].seq))
}

/// For each node, the top of the innermost deletion that takes it.
fn owners(bones: &[Bone], deletions: &Deletions) -> Vec<Option<NodeId>> {
    let index_of: HashMap<NodeId, usize> = bones.iter().enumerate().map(|(index, bone)| (bone.id, index)).collect();
    let mut outermost_first: Vec<_> = deletions.iter().collect();
    outermost_first.sort_by_key(|(top, _)| index_of.get(top));
    let mut owners = vec![None; bones.len()];
    for (top, deletion) in outermost_first {
        for index in deletion.value.iter().flatten().filter_map(|node| index_of.get(node)) {
            owners[*index] = Some(*top);
        }
    }
    for (index, bone) in bones.iter().enumerate().rev() {
        if let Some(parent) = bone.parent.filter(|_| owners[index].is_none()) {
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
