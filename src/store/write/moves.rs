//! Undo, redo, replay and forks. None changes a node: each moves the leaf and remembers where it was.

use rusqlite::params;

use super::edit::Edit;
use crate::store::Session;
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::read::context;
use crate::store::rows::head::{Head, Seq, Spot};
use crate::store::rows::{marks, nodes};
use crate::{Error, Kind, Node, NodeId, Result, Timestamp};

const CHILDREN: &str =
    "SELECT seq FROM node INDEXED BY node_children WHERE session = ? AND parent = ? AND trash IS NULL";

impl Session {
    /// Moves the leaf to just before the active path's last prompt, and returns that prompt.
    pub fn undo(&mut self) -> Result<Node> {
        let store = self.store().clone();
        self.change(|sql, head| {
            let prompt = head.prompt_of(sql, head.leaf)?.ok_or(Error::NoPrompt)?;
            remember(sql, head, head.leaf.map(|leaf| leaf.seq))?;
            rewind(sql, head, head.parent(sql, prompt)?, store.now())?;
            nodes::read(&store.db, sql, head.key, prompt.seq)
        })
    }

    /// Moves the leaf back to where it was before the last undo, replay or fork.
    pub fn redo(&mut self) -> Result<()> {
        self.change(|sql, head| {
            loop {
                let query = "SELECT step, leaf FROM redo WHERE session = ? ORDER BY step DESC LIMIT 1";
                let top = sql.first(query, [head.key], |row| Ok((row.get(0)?, row.get::<_, Option<Seq>>(1)?)))?;
                let (step, leaf) = top.ok_or(Error::NothingToRedo)?;
                sql.run("DELETE FROM redo WHERE session = ? AND step = ?", [head.key, step])?;
                let target = leaf.map(|seq| head.visible(sql, seq)).transpose()?;
                // `Some(None)` is a place that has since been deleted.
                if target != Some(None) && target.flatten() != head.leaf {
                    return head.move_to(sql, target.flatten());
                }
            }
        })
    }

    /// Forks before the last prompt that is not excluded, and appends a copy of it, ready for another reply. Returns
    /// the copy.
    pub fn replay(&mut self) -> Result<NodeId> {
        // Read as a write, so that a handle which was taken over hears that, whatever the path now holds.
        let prompt = self.write(|sql| {
            let head = Head::load(sql, self.key())?;
            let prompt = context::prompt_to_replay(sql, &head)?;
            nodes::read(self.db(), sql, head.key, prompt.seq)
        })?;
        let mut edit = Edit::new();
        edit.fork(prompt.id);
        let copy = edit.append(prompt.content);
        self.edit(edit)?;
        Ok(copy)
    }

    /// Ends the active path just before `node` if it is a prompt, and on it otherwise. Returns the new leaf.
    ///
    /// What was [excluded](Self::exclude) stays so. The leaf is then the note that says it, just below that place.
    pub fn fork(&mut self, node: NodeId) -> Result<Option<NodeId>> {
        let mut edit = Edit::new();
        edit.fork(node);
        self.edit(edit)?;
        self.leaf()
    }

    /// Ends the active path exactly on `leaf`, or empties it.
    pub fn set_leaf(&mut self, leaf: Option<NodeId>) -> Result<()> {
        let mut edit = Edit::new();
        edit.set_leaf(leaf);
        self.edit(edit)
    }
}

/// Where a fork at `node` ends the path.
pub fn fork_point(sql: Sql, head: &Head, node: NodeId) -> SqlResult<Option<Spot>> {
    let spot = head.find(sql, node)?;
    let mut target = if head.kind_of(sql, spot)? == Kind::Prompt { head.parent(sql, spot)? } else { Some(spot) };
    if head.is_active(sql, spot)? {
        return Ok(target);
    }
    // Whoever names the last message of another branch means that branch, with what it excludes.
    while let Some(spot) = target
        && let [mark] = marks::under(sql, head, Some(spot.seq))?[..]
        && sql.values::<Seq>(CHILDREN, [head.key, spot.seq])? == [mark.seq]
    {
        target = Some(mark);
    }
    Ok(target)
}

/// Moves the leaf to where a fork at `node` leaves it.
pub fn fork(sql: Sql, head: &mut Head, node: NodeId, now: Timestamp) -> SqlResult<()> {
    let target = fork_point(sql, head, node)?;
    if head.is_active(sql, head.find(sql, node)?)? { rewind(sql, head, target, now) } else { head.move_to(sql, target) }
}

/// Moves the leaf up the active path, and brings along the marks that this would leave behind.
pub fn rewind(sql: Sql, head: &mut Head, target: Option<Spot>, now: Timestamp) -> SqlResult<()> {
    let lacking = target.map(|target| marks::lacking(sql, head, target)).transpose()?;
    let end = marks::add(sql, head, target, lacking.unwrap_or_default(), now)?;
    head.move_to(sql, end)
}

/// Makes `leaf` the next place that redo returns to.
pub fn remember(sql: Sql, head: &Head, leaf: Option<Seq>) -> SqlResult<()> {
    let top: Option<i64> = sql.value("SELECT max(step) FROM redo WHERE session = ?", [head.key])?;
    sql.run("INSERT INTO redo VALUES (?, ?, ?)", params![head.key, top.map_or(0, |top| top + 1), leaf]).map(drop)
}
