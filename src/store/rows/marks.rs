//! The notes that exclude and include, and what they add up to on a path.

use std::collections::HashSet;

use super::body::{self, Packed};
use super::head::{Head, Seq, Spot};
use super::nodes::{self, Identity, Stored};
use crate::store::db::sql::{Sql, SqlResult};
use crate::tree::Marks;
use crate::{Exclusions, NodeId, Note, Timestamp};

/// Oldest first.
fn all(sql: Sql, head: &Head) -> SqlResult<Vec<Spot>> {
    let query = "SELECT seq, depth, parent FROM mark CROSS JOIN node USING (session, seq)
                 WHERE session = ? AND seq < ? AND trash IS NULL ORDER BY seq";
    sql.all(query, [head.key, head.next_seq], Spot::read)
}

/// The latest word on each node, whichever branch it was said on.
pub fn on_any_branch(sql: Sql, head: &Head) -> SqlResult<Exclusions> {
    let mut exclusions = Exclusions::default();
    for mark in all(sql, head)? {
        exclusions.follow(&read(sql, head, mark.seq)?);
    }
    Ok(exclusions)
}

/// What the marks on the path that ends on `end` leave out.
pub fn on_path(sql: Sql, head: &Head, end: Option<Spot>) -> SqlResult<Exclusions> {
    let mut exclusions = Exclusions::default();
    let marks = all(sql, head)?;
    if marks.is_empty() {
        return Ok(exclusions);
    }
    let mut off_chain = HashSet::new();
    let mut joint = end;
    while let Some(spot) = joint
        && !head.on_chain(sql, spot)?
    {
        off_chain.insert(spot.seq);
        joint = head.parent(sql, spot)?;
    }
    for mark in marks {
        let is_above_joint = joint.is_some_and(|joint| mark.depth <= joint.depth) && head.on_chain(sql, mark)?;
        if is_above_joint || off_chain.contains(&mark.seq) {
            exclusions.follow(&read(sql, head, mark.seq)?);
        }
    }
    Ok(exclusions)
}

/// As [`on_path`], but a node of the active path is seen as the leaf sees it.
pub fn seen_from(sql: Sql, head: &Head, end: Option<Spot>) -> SqlResult<Exclusions> {
    match end {
        Some(end) if !head.is_active(sql, end)? => on_path(sql, head, Some(end)),
        _ => on_path(sql, head, head.leaf),
    }
}

/// The marks that the path to `end`, a part of the active path, lacks to leave out what the whole of that does.
pub fn lacking(sql: Sql, head: &Head, end: Spot) -> SqlResult<Marks> {
    let wanted = on_path(sql, head, head.leaf)?;
    let there = on_path(sql, head, Some(end))?;
    let mut lacking = Marks::new();
    for (node, _) in wanted.iter().chain(there.iter()) {
        let is_on_path = head.look_up(sql, node)?.is_some_and(|spot| spot.depth <= end.depth);
        if is_on_path && wanted.of(node) != there.of(node) {
            lacking.insert(node, wanted.of(node));
        }
    }
    Ok(lacking)
}

/// The end of the path to `parent` with these marks added. A note that an earlier move left there serves again.
pub fn add(sql: Sql, head: &mut Head, parent: Option<Spot>, marks: Marks, now: Timestamp) -> SqlResult<Option<Spot>> {
    if marks.is_empty() {
        return Ok(parent);
    }
    for child in under(sql, head, parent.map(|parent| parent.seq))? {
        if read(sql, head, child.seq)? == marks {
            return Ok(Some(child));
        }
    }
    let packed = Packed::new(Note::marking(marks).into())?;
    nodes::append(sql, head, parent, &Identity::new(NodeId::random(), now), Some(&packed)).map(Some)
}

/// The children of `parent` that are marks.
pub fn under(sql: Sql, head: &Head, parent: Option<Seq>) -> SqlResult<Vec<Spot>> {
    let query = "SELECT seq, depth, parent FROM mark CROSS JOIN node USING (session, seq)
                 WHERE session = ? AND +parent IS ? AND seq < ? AND trash IS NULL";
    sql.all(query, rusqlite::params![head.key, parent, head.next_seq], Spot::read)
}

fn read(sql: Sql, head: &Head, seq: Seq) -> SqlResult<Marks> {
    let data = Stored::at(sql, head.key, seq)?.data.unwrap_or_default();
    Ok(body::unpack(&data, |_| Ok(None))?.marks().cloned().unwrap_or_default())
}
