//! Reading content: pages of a path in either direction.

use rusqlite::params;

use super::view::newest_child;
use crate::store::SessionView;
use crate::store::db::sql;
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::marks;
use crate::store::rows::nodes::{self, Stored};
use crate::{Content, Node, NodeId, ReplyState, Result};

impl SessionView {
    /// One node, from any branch.
    pub fn node(&self, id: NodeId) -> Result<Node> {
        self.read(|sql, head| nodes::read(self.db(), sql, head.key, head.find(sql, id)?.seq))
    }

    /// The last `count` nodes of the active path, oldest first.
    pub fn last(&self, count: usize) -> Result<Vec<Node>> {
        self.read(|sql, head| self.climb(sql, head, head.leaf.map(|leaf| leaf.seq), count))
    }

    /// The first `count` nodes of the active path.
    pub fn first(&self, count: usize) -> Result<Vec<Node>> {
        self.read(|sql, head| self.descend(sql, head, 0, count))
    }

    /// The `count` nodes above `node`, on any branch, oldest first.
    pub fn before(&self, node: NodeId, count: usize) -> Result<Vec<Node>> {
        self.read(|sql, head| self.climb(sql, head, head.find(sql, node)?.parent, count))
    }

    /// The `count` nodes below `node`: down to the leaf if it is on the active path, else through each newest child.
    pub fn after(&self, node: NodeId, count: usize) -> Result<Vec<Node>> {
        self.read(|sql, head| {
            let spot = head.find(sql, node)?;
            if head.is_active(sql, spot)? {
                return self.descend(sql, head, spot.depth + 1, count);
            }
            let (mut page, mut seq) = (Vec::new(), spot.seq);
            while page.len() < count
                && let Some(child) = newest_child(sql, head, seq)?
            {
                page.push(nodes::read(self.db(), sql, head.key, child)?);
                seq = child;
            }
            Ok(page)
        })
    }

    /// Whether the last turn stopped short: its prompt has no reply, or its last reply was cut or ends on a call.
    pub fn turn_is_cut(&self) -> Result<bool> {
        self.read(|sql, head| {
            // A preview of one line means no calls. Then the skeleton tells, and a large body stays unread.
            let query =
                "SELECT path.seq, kind = 'reply' AND body IS NOT NULL AND NOT cut AND NOT instr(preview, char(10))
                         FROM path CROSS JOIN node USING (session, seq)
                         WHERE path.session = ? AND path.depth < ? AND kind IN ('prompt', 'reply')
                         ORDER BY path.depth DESC LIMIT 1";
            let found =
                sql.first(query, params![head.key, head.active_length()], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let Some((seq, is_finished)) = found else { return Ok(false) };
            if is_finished {
                return Ok(false);
            }
            let last = nodes::read(self.db(), sql, head.key, seq)?;
            if marks::on_path(sql, head, head.leaf)?.hides(last.id) {
                return Ok(false);
            }
            Ok(match last.content {
                Content::Reply(reply) => reply.state != ReplyState::Open && reply.awaits_continuation(),
                _ => true,
            })
        })
    }

    fn climb(&self, sql: Sql, head: &Head, mut next: Option<Seq>, count: usize) -> SqlResult<Vec<Node>> {
        let mut page = Vec::new();
        while let Some(seq) = next.filter(|_| page.len() < count) {
            let stored = Stored::at(sql, head.key, seq)?;
            next = stored.spot.parent.filter(|parent| *parent < seq);
            page.push(stored.open(self.db(), sql, head.key)?);
        }
        page.reverse();
        Ok(page)
    }

    fn descend(&self, sql: Sql, head: &Head, from_depth: u32, count: usize) -> SqlResult<Vec<Node>> {
        let query = "SELECT seq FROM path WHERE session = ? AND depth >= ? AND depth < ? ORDER BY depth LIMIT ?";
        let seqs = sql.values(query, params![head.key, from_depth, head.active_length(), sql::signed(count as u64)])?;
        seqs.into_iter().map(|seq| nodes::read(self.db(), sql, head.key, seq)).collect()
    }
}

/// Flattens pages into a stream that ends with the first empty page or error.
pub fn pages<T: Send>(mut next_page: impl FnMut() -> Result<Vec<T>> + Send) -> impl Iterator<Item = Result<T>> + Send {
    let (mut page, mut ended) = (Vec::new().into_iter(), false);
    std::iter::from_fn(move || {
        if page.len() == 0 && !ended {
            ended = true;
            match next_page() {
                Ok(nodes) => {
                    ended = nodes.is_empty();
                    page = nodes.into_iter();
                }
                Err(error) => return Some(Err(error)),
            }
        }
        page.next().map(Ok)
    })
}
