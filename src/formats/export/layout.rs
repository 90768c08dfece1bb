//! The order and indents in which a tree is drawn.
//!
//! ```text
//! prompt            Where history branches, one child carries the line on and the others are set in above it.
//! reply             That child is the active one, else the one with most below it, so a thousand undos leave
//! ├─ prompt         the active path at the margin and no indent passes the logarithm of the tree's size.
//! │  reply
//! prompt
//! reply
//! ```

use crate::OutlineEntry;

/// Where one node is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TreeRow {
    /// The node's index in the outline.
    pub index: usize,
    /// How many side branches it is inside. The active path is inside none.
    pub indent: usize,
    /// Whether it is the first node of a side branch.
    pub starts_branch: bool,
}

/// Orders an [`outline`](crate::SessionView::outline) depth-first, indenting only where history branches.
pub fn tree_rows(outline: &[OutlineEntry]) -> Vec<TreeRow> {
    // One more slot stands for the parent of the roots.
    let top = outline.len();
    let mut size = vec![1_usize; top + 1];
    let mut heir: Vec<Option<usize>> = vec![None; top + 1];
    let mut first_child = vec![None; top + 1];
    let mut next_sibling = vec![None; top];
    for (index, entry) in outline.iter().enumerate().rev() {
        let parent = entry.parent.unwrap_or(top);
        size[parent] += size[index];
        next_sibling[index] = first_child[parent].replace(index);
        if heir[parent].is_none_or(|heir| (entry.active, size[index]) > (outline[heir].active, size[heir])) {
            heir[parent] = Some(index);
        }
    }

    let mut rows = Vec::with_capacity(top);
    let mut pending = vec![TreeRow { index: top, indent: 0, starts_branch: false }];
    while let Some(row) = pending.pop() {
        rows.extend((row.index != top).then_some(row));
        let heir = heir[row.index];
        pending.extend(heir.map(|index| TreeRow { index, indent: row.indent, starts_branch: false }));
        let sides_from = pending.len();
        let children = std::iter::successors(first_child[row.index], |&child| next_sibling[child]);
        let sides = children.filter(|&child| Some(child) != heir);
        pending.extend(sides.map(|index| TreeRow { index, indent: row.indent + 1, starts_branch: true }));
        pending[sides_from..].reverse();
    }
    rows
}
