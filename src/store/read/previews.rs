//! Finding nodes by their previews, so that no other node's body is opened.

use rusqlite::params;

use crate::store::SessionView;
use crate::store::db::sql;
use crate::store::rows::head::Seq;
use crate::store::rows::nodes;
use crate::{Node, NodeId, Result, ToolCall, ToolStatus};

/// Keeps the cost of looking for a call flat, however long the path is.
const MOST_NODES_PASSED: usize = 2000;

impl SessionView {
    /// The last successful call of `tool` on the path to `end`, among its last 2,000 nodes.
    pub fn last_call(&self, end: NodeId, tool: &str) -> Result<Option<ToolCall>> {
        // An open reply has no preview yet.
        const QUERY: &str =
            "SELECT parent, body IS NULL OR instr(preview, char(10) || ?) FROM node WHERE session = ? AND seq = ?";
        self.read(|sql, head| {
            let mut next = Some(head.find(sql, end)?.seq);
            for _ in 0..MOST_NODES_PASSED {
                let Some(seq) = next else { break };
                let row = sql.first(QUERY, params![tool, head.key, seq], |row| Ok((row.get(0)?, row.get(1)?)))?;
                let (parent, may_have_it): (Option<Seq>, bool) = row.unwrap_or_default();
                if may_have_it {
                    let content = nodes::read(self.db(), sql, head.key, seq)?.content;
                    let calls =
                        content.calls().filter(|call| call.name == tool && call.result.status == ToolStatus::Ok);
                    if let Some(call) = calls.last() {
                        return Ok(Some(call.clone()));
                    }
                }
                next = parent;
            }
            Ok(None)
        })
    }

    /// The `most` newest notes, on any branch, whose text starts with these few words. Newest first.
    pub fn notes_starting_with(&self, words: &str, most: usize) -> Result<Vec<Node>> {
        const QUERY: &str = "SELECT seq FROM node WHERE session = ? AND seq < ? AND kind = 'note' AND trash IS NULL
                             AND instr(preview, ?) = 1 ORDER BY seq DESC LIMIT ?";
        self.read(|sql, head| {
            let found: Vec<Seq> =
                sql.values(QUERY, params![head.key, head.next_seq, words, sql::signed(most as u64)])?;
            found.into_iter().map(|seq| nodes::read(self.db(), sql, head.key, seq)).collect()
        })
    }
}
