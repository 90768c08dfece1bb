//! Erasing here what another machine's gc erased, while keeping what that machine had not seen.
//!
//! A node whose parent is erased hangs from a note instead, and the note from the nearest node above that lives. The
//! note's id comes from the parent's, so every machine makes the same one.

use std::collections::{HashMap, HashSet};

use rusqlite::params;

use super::trash::{self, TreeRow};
use crate::store::Session;
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::rows::body::Packed;
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::node_ids;
use crate::store::rows::tombstones::{self, Tombstones};
use crate::store::upkeep::quotes::Unquoted;
use crate::store::write::load::Record;
use crate::{Content, NodeId, Note, Result};

const STAND_IN: &str = "[What came before this was erased.]";
/// No row of `trash` has this id, so the next sweep takes the nodes that are marked with it.
const FINAL: i64 = -1;

fn stand_in() -> Content {
    Note::new(STAND_IN, true).into()
}

/// A stand-in can be erased in its turn.
fn stand_in_id(mut id: NodeId, erased: &Tombstones) -> NodeId {
    while erased.contains_key(&id) {
        id = NodeId::derived(&[&id.0, b"erased"]);
    }
    id
}

/// The id of each stand-in that there can be, with the erased node that it replaces.
pub fn stand_ins(erased: &Tombstones) -> HashMap<NodeId, NodeId> {
    erased.keys().map(|node| (stand_in_id(*node, erased), *node)).collect()
}

/// Gives `record` a parent that is not erased. Returns the note that has to come before it, if there is one.
pub fn rehang(record: &mut Record, erased: &Tombstones, stands_for: &HashMap<NodeId, NodeId>) -> Option<Record> {
    let parent = record.parent.filter(|parent| erased.contains_key(parent))?;
    let above = |node: &NodeId| match stands_for.get(node) {
        // Of a chain of stand-ins that were erased in their turn, any leads to the same anchor.
        Some(replaced) => Some(*replaced),
        None => *erased.get(node)?,
    };
    // A remote can hold anything, a loop of parents too.
    let mut ancestors = std::iter::successors(Some(parent), above).take(2 * erased.len() + 1);
    let anchor = ancestors.find(|node| !erased.contains_key(node) && !stands_for.contains_key(node));
    if record.content == stand_in() {
        record.parent = anchor;
        return None;
    }
    let id = stand_in_id(parent, erased);
    record.parent = Some(id);
    Some(Record { id, parent: anchor, created_at: record.created_at, content: stand_in(), label: None, meta: None })
}

impl Session {
    /// Erases the nodes in `erased`, as gc would have. Returns whether there were any, and whether the title or the
    /// draft quoted them.
    pub(super) fn erase(&self, erased: &Tombstones) -> Result<(bool, bool)> {
        let tree_rows = self.read(trash::read_tree_rows)?;
        let has_any = tree_rows.iter().any(|tree_row| erased.contains_key(&tree_row.id));
        let mut unquoted = Unquoted::default();
        if has_any {
            unquoted = Unquoted::of(self, |node, _| erased.contains_key(&node))?;
        }
        self.write(|sql| {
            erased.iter().try_for_each(|(node, parent)| tombstones::add(sql, self.key(), *node, *parent))?;
            if has_any {
                unquoted.save(self, sql)?;
                cut_out(sql, &mut Head::load(sql, self.key())?, &tree_rows, erased)?;
            }
            Ok(())
        })?;
        self.sweep()?;
        Ok((has_any, !unquoted.is_empty()))
    }
}

fn cut_out(sql: Sql, head: &mut Head, tree_rows: &[TreeRow], erased: &Tombstones) -> SqlResult<()> {
    let mut deletions = trash::deletions(sql, head)?;
    let query = "SELECT seq FROM node WHERE session = ? AND kind = 'note' AND preview = ?";
    let stand_ins: HashSet<Seq> = sql.values(query, params![head.key, STAND_IN])?.into_iter().collect();
    let is_erased = |index: usize| erased.contains_key(&tree_rows[index].id);
    let hangs_from_parent = |index: usize| !is_erased(index) && !stand_ins.contains(&tree_rows[index].seq);
    let needed: HashSet<usize> = (0..tree_rows.len())
        .filter(|index| hangs_from_parent(*index))
        .filter_map(|index| tree_rows[index].parent)
        .collect();

    // For each node, the nearest at or above it that is not erased. A stand-in is passed over too, since a machine that
    // hears of two erasures at once never makes the first one's.
    let mut anchors: Vec<Option<usize>> = Vec::with_capacity(tree_rows.len());
    let mut depths: Vec<u32> = Vec::with_capacity(tree_rows.len());
    let mut replaced = HashMap::new();
    for (index, tree_row) in tree_rows.iter().enumerate() {
        let above = tree_row.parent.and_then(|parent| anchors[parent]);
        let stays = hangs_from_parent(index) || !is_erased(index) && !tree_row.parent.is_some_and(is_erased);
        let parent = if stays { tree_row.parent } else { above };
        anchors.push(if hangs_from_parent(index) { Some(index) } else { above });
        depths.push(parent.map_or(0, |parent| depths[parent] + 1));
        let query = "UPDATE node SET parent = ?1, depth = ?2 WHERE session = ?3 AND seq = ?4 AND (parent, depth) IS NOT (?1, ?2)";
        sql.run(query, params![parent.map(|parent| tree_rows[parent].seq), depths[index], head.key, tree_row.seq])?;
        if is_erased(index) && needed.contains(&index) {
            let id = stand_in_id(tree_row.id, erased);
            replace(sql, head, tree_row, id)?;
            replaced.insert(tree_row.id, id);
        } else if is_erased(index) {
            sql.run("UPDATE node SET trash = ? WHERE session = ? AND seq = ?", [FINAL, head.key, tree_row.seq])?;
        }
    }

    for taken in deletions.values_mut().filter_map(|deletion| deletion.value.as_mut()) {
        *taken = taken.iter().map(|node| replaced.get(node).copied().unwrap_or(*node)).collect();
    }
    let leaf = head.leaf.and_then(|leaf| tree_rows.iter().position(|tree_row| tree_row.seq == leaf.seq));
    let leaf =
        leaf.and_then(|leaf| if is_erased(leaf) { anchors[leaf] } else { Some(leaf) }).map(|leaf| tree_rows[leaf].seq);
    trash::recount(sql, head, leaf)?;
    trash::settle(sql, head, &deletions, leaf)?;
    head.save(sql, None)
}

/// Turns a node's row into the stand-in, since a new row could not come before its children's.
fn replace(sql: Sql, head: &Head, tree_row: &TreeRow, id: NodeId) -> SqlResult<()> {
    let place = [head.key, tree_row.seq];
    for query in [
        "DELETE FROM embedding WHERE body = (SELECT body FROM node WHERE session = ? AND seq = ?)",
        "DELETE FROM body WHERE id = (SELECT body FROM node WHERE session = ? AND seq = ?)",
        "DELETE FROM blob_use WHERE session = ? AND seq = ?",
        "DELETE FROM mark WHERE session = ? AND seq = ?",
        "DELETE FROM derivation WHERE session = ? AND seq = ?",
    ] {
        sql.run(query, place)?;
    }
    let packed = Packed::new(stand_in())?;
    let body = packed.store(sql, head.key, tree_row.seq)?;
    sql.run(
        "UPDATE node SET id = ?, kind = 'note', cut = 0, body = ?, bytes = ?, preview = ?, label = NULL, meta = NULL
         WHERE session = ? AND seq = ?",
        params![id.0, body, packed.bytes, packed.preview, head.key, tree_row.seq],
    )?;
    node_ids::remove(sql, head.key, tree_row.id)?;
    node_ids::add(sql, head.key, id, tree_row.seq)
}
