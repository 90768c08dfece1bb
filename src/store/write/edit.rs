//! Several moves and appends as one transaction.

use rusqlite::params;

use super::moves;
use super::session::Session;
use super::writer::{Addition, Parent};
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::rows::head::Head;
use crate::store::rows::nodes;
use crate::store::rows::stamps::{self, Field};
use crate::{Content, NodeId, Result, Timestamp};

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
    remembers_leaf: bool,
}

#[derive(Debug)]
enum Change<New> {
    SetLeaf(Option<NodeId>),
    Fork(NodeId),
    Append(New),
    SetLabel(NodeId, Option<String>),
    /// The leaf is a copy of this node.
    Derive(NodeId, Derivation),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Derivation {
    Pick,
    Amend,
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

    /// Has [`redo`](Session::redo) return to where the leaf is now, even if this edit only appends.
    pub fn remember_leaf(&mut self) {
        self.remembers_leaf = true;
    }

    /// Notes that the node which was just appended is a copy of `original`.
    pub(super) fn derive(&mut self, original: NodeId, how: Derivation) {
        self.changes.push(Change::Derive(original, how));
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
                Change::Derive(original, how) => Change::Derive(original, how),
            });
        }
        self.change(|sql, head| apply(sql, head, &changes, edit.remembers_leaf, now))
    }
}

fn apply(
    sql: Sql,
    head: &mut Head,
    changes: &[Change<Addition>],
    remembers_leaf: bool,
    now: Timestamp,
) -> SqlResult<()> {
    let former = head.leaf;
    let mut has_moved = remembers_leaf;
    let mut has_prompt = false;
    for change in changes {
        let before = head.leaf;
        match change {
            Change::SetLeaf(leaf) => head.move_to(sql, leaf.map(|leaf| head.find(sql, leaf)).transpose()?)?,
            Change::Fork(node) => moves::fork(sql, head, *node, now)?,
            Change::Append(addition) => {
                addition.append(sql, head, Parent::Leaf)?;
                has_prompt |= addition.is_prompt();
                continue;
            }
            Change::SetLabel(node, label) => {
                nodes::set_label(sql, head.key, head.find(sql, *node)?.seq, label.as_deref())?;
                stamps::touch(sql, head.key, Field::Label(*node), now)?;
            }
            Change::Derive(original, how) => derive(sql, head, *original, *how)?,
        }
        has_moved |= head.leaf != before;
    }
    if has_moved && head.leaf != former {
        moves::remember(sql, head, former.map(|leaf| leaf.seq))?;
    } else if has_prompt {
        sql.run("DELETE FROM redo WHERE session = ?", [head.key])?;
    }
    Ok(())
}

/// A copy of a copy stands for the first original, and counts as picked if either was.
fn derive(sql: Sql, head: &Head, original: NodeId, how: Derivation) -> SqlResult<()> {
    let query =
        "INSERT INTO derivation SELECT ?1, ?2, coalesce(original, ?3), iif(?4 OR how IS 'pick', 'pick', 'amend')
                 FROM (SELECT 1) LEFT JOIN derivation ON session = ?1 AND seq = ?5";
    let is_pick = matches!(how, Derivation::Pick);
    sql.run(query, params![head.key, head.next_seq - 1, original.0, is_pick, head.find(sql, original)?.seq]).map(drop)
}
