//! Several moves and appends as one transaction.

use super::moves;
use super::session::{Addition, Session};
use crate::store::db::sql::{Sql, Step};
use crate::store::rows::head::Head;
use crate::store::rows::nodes;
use crate::{Content, NodeId, Result};

/// Changes that [`Session::edit`] makes together or not at all, and that one [`redo`](Session::redo) reverses.
///
/// ```
/// use shuvarie::{Edit, Prompt, Reply, Store};
///
/// let mut session = Store::in_memory()?.create_session()?;
/// let asked = session.append(Prompt::new("Name a color"))?;
/// let teal = session.append(Reply::from_text("Teal"))?;
///
/// let mut edit = Edit::new();
/// edit.fork(asked);
/// let reworded = edit.append(Prompt::new("Name a colour"));
/// edit.set_label(reworded, Some("reworded"));
/// edit.append(Reply::from_text("Ochre"));
/// session.edit(edit)?;
///
/// session.redo()?;
/// assert_eq!(session.leaf()?, Some(teal));
/// # Ok::<(), shuvarie::Error>(())
/// ```
// A value and not a closure: a closure would run under the connection's mutex, where any read would wait for ever.
#[derive(Debug, Default)]
pub struct Edit {
    changes: Vec<Change<Box<(NodeId, Content)>>>,
}

#[derive(Debug)]
enum Change<New> {
    SetLeaf(Option<NodeId>),
    Fork(NodeId),
    Append(New),
    SetLabel(NodeId, Option<String>),
}

impl Edit {
    /// An edit that changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Session::set_leaf`].
    pub fn set_leaf(&mut self, leaf: Option<NodeId>) {
        self.changes.push(Change::SetLeaf(leaf));
    }

    /// As [`Session::fork`].
    pub fn fork(&mut self, node: NodeId) {
        self.changes.push(Change::Fork(node));
    }

    /// As [`Session::append`]. Returns the id that the node will have, for later changes of this edit to name.
    pub fn append(&mut self, content: impl Into<Content>) -> NodeId {
        let id = NodeId::random();
        self.changes.push(Change::Append(Box::new((id, content.into()))));
        id
    }

    /// As [`Session::set_label`].
    pub fn set_label(&mut self, node: NodeId, label: Option<&str>) {
        self.changes.push(Change::SetLabel(node, label.map(str::to_owned)));
    }
}

impl Session {
    /// Makes all of `edit`'s changes in order, in one transaction. If one is refused, none is made.
    pub fn edit(&mut self, edit: Edit) -> Result<()> {
        let now = self.store().now();
        let mut changes = Vec::with_capacity(edit.changes.len());
        for change in edit.changes {
            changes.push(match change {
                Change::SetLeaf(leaf) => Change::SetLeaf(leaf),
                Change::Fork(node) => Change::Fork(node),
                Change::Append(new) => Change::Append(Addition::new(new.0, new.1, now)?),
                Change::SetLabel(node, label) => Change::SetLabel(node, label),
            });
        }
        self.change(|sql, head| apply(sql, head, &changes))
    }
}

fn apply(sql: Sql, head: &mut Head, changes: &[Change<Addition>]) -> Step<()> {
    let former = head.leaf;
    let mut has_moved = false;
    let mut has_prompt = false;
    for change in changes {
        let target = match change {
            Change::SetLeaf(leaf) => leaf.map(|leaf| head.find(sql, leaf)).transpose()?,
            Change::Fork(node) => moves::fork_point(sql, head, *node)?,
            Change::Append(addition) => {
                addition.append(sql, head)?;
                has_prompt |= addition.is_prompt();
                continue;
            }
            Change::SetLabel(node, label) => {
                nodes::set_label(sql, head.key, head.find(sql, *node)?.seq, label.as_deref())?;
                continue;
            }
        };
        has_moved |= target != head.leaf;
        head.move_to(sql, target)?;
    }
    if has_moved && head.leaf != former {
        moves::remember(sql, head, former.map(|leaf| leaf.seq))?;
    } else if has_prompt {
        sql.run("DELETE FROM redo WHERE session = ?", [head.key])?;
    }
    Ok(())
}
