//! Undo, redo, replay and forks. None changes a node: each moves the leaf and remembers where it was.

use rusqlite::params;

use super::session::Addition;
use crate::store::Session;
use crate::store::db::sql::{Sql, Step};
use crate::store::rows::head::{Head, Seq, Spot};
use crate::store::rows::nodes;
use crate::{Error, Node, NodeId, Result, Summary};

impl Session {
    /// Moves the leaf to just before the active path's last prompt, and returns that prompt.
    pub fn undo(&mut self) -> Result<Node> {
        let store = self.store().clone();
        self.change(|sql, head| {
            let prompt = last_prompt(sql, head)?;
            jump(sql, head, head.parent(sql, prompt)?)?;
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

    /// Forks before the last prompt and appends a copy of it, ready for another reply. Returns the copy.
    pub fn replay(&mut self) -> Result<NodeId> {
        let store = self.store().clone();
        self.change(|sql, head| {
            let prompt = last_prompt(sql, head)?;
            let copy = Addition::new(nodes::read(&store.db, sql, head.key, prompt.seq)?.content, store.now())?;
            jump(sql, head, head.parent(sql, prompt)?)?;
            copy.append(sql, head)
        })
    }

    /// Ends the active path just before `node` if it is a prompt, and on it otherwise. Returns the new leaf.
    pub fn fork(&mut self, node: NodeId) -> Result<Option<NodeId>> {
        self.change(|sql, head| {
            jump(sql, head, fork_point(sql, head, node)?)?;
            head.leaf.map(|leaf| head.id_of(sql, leaf.seq)).transpose()
        })
    }

    /// As [`fork`](Self::fork), and in the same transaction appends a summary of the path up to there.
    pub fn fork_with_summary(&mut self, node: NodeId, summary: Summary) -> Result<NodeId> {
        let summary = Addition::new(summary.into(), self.store().now())?;
        self.change(|sql, head| {
            jump(sql, head, fork_point(sql, head, node)?)?;
            summary.append(sql, head)
        })
    }

    /// Ends the active path exactly on `leaf`, or empties it.
    pub fn set_leaf(&mut self, leaf: Option<NodeId>) -> Result<()> {
        self.change(|sql, head| jump(sql, head, leaf.map(|leaf| head.find(sql, leaf)).transpose()?))
    }
}

fn last_prompt(sql: Sql, head: &Head) -> Step<Spot> {
    let query = "SELECT node.seq, node.depth, parent FROM path CROSS JOIN node USING (session, seq)
                 WHERE path.session = ? AND path.depth < ? AND kind = 'prompt' ORDER BY path.depth DESC LIMIT 1";
    Ok(sql.first(query, params![head.key, head.active_length()], Spot::read)?.ok_or(Error::NoPrompt)?)
}

pub fn fork_point(sql: Sql, head: &Head, node: NodeId) -> Step<Option<Spot>> {
    let spot = head.find(sql, node)?;
    let is_prompt =
        sql.value("SELECT kind = 'prompt' FROM node WHERE session = ? AND seq = ?", [head.key, spot.seq])?;
    if is_prompt == Some(true) { head.parent(sql, spot) } else { Ok(Some(spot)) }
}

fn jump(sql: Sql, head: &mut Head, target: Option<Spot>) -> Step<()> {
    if target != head.leaf {
        remember(sql, head, head.leaf.map(|leaf| leaf.seq))?;
    }
    head.move_to(sql, target)
}

/// Makes `leaf` the next place that redo returns to.
pub fn remember(sql: Sql, head: &Head, leaf: Option<Seq>) -> Step<()> {
    let top: Option<i64> = sql.value("SELECT max(step) FROM redo WHERE session = ?", [head.key])?;
    sql.run("INSERT INTO redo VALUES (?, ?, ?)", params![head.key, top.map_or(0, |top| top + 1), leaf]).map(drop)
}
