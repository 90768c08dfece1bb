//! How nodes and sessions are related: turns, the way between two nodes, and the forks that share a node.

use std::collections::{HashMap, HashSet};

use rusqlite::params;

use super::view;
use crate::store::db::sql;
use crate::store::db::sql::{SessionKey, Sql, SqlResult};
use crate::store::rows::head::{Head, Seq, Spot};
use crate::store::rows::{nodes, sessions};
use crate::store::{SessionView, Store};
use crate::{Error, Kind, Node, NodeId, Result, SessionId};

const PAGE_NODES: usize = 32;

/// What lies between two ends of a path. Both lists are oldest first. A copy stands as its original, under which its
/// changes to files are recorded, and is in neither list if both ends have it.
pub struct Way {
    pub left: Vec<NodeId>,
    pub entered: Vec<NodeId>,
}

impl SessionView {
    /// The turn that `node` belongs to: its prompt, and what follows up to the next one. Below `node` it goes as
    /// [`after`](Self::after) does.
    pub fn turn(&self, node: NodeId) -> Result<Vec<Node>> {
        let last = self.node(node)?;
        let top = self.prompt_of(node)?.map_or(0, |prompt| prompt.depth);
        let mut turn = self.before(node, (last.depth - top) as usize)?;
        turn.push(last);
        let mut end = node;
        loop {
            let page = self.after(end, PAGE_NODES)?;
            let known = turn.len();
            turn.extend(page.into_iter().take_while(|next| next.content.kind() != Kind::Prompt));
            if turn.len() - known < PAGE_NODES {
                return Ok(turn);
            }
            end = turn[turn.len() - 1].id;
        }
    }

    /// Where [`Session::redo`](crate::Session::redo) would put the leaf.
    pub fn redo_target(&self) -> Result<Option<NodeId>> {
        self.read(|sql, head| {
            let leaf = head.leaf.map(|leaf| head.id_of(sql, leaf.seq)).transpose()?;
            let target = view::redo_stack(sql, head)?.into_iter().rfind(|target| *target != leaf);
            Ok(target.ok_or(Error::NothingToRedo)?)
        })
    }

    /// The path to `node`, as the folder went through it: what was picked ran in another state of the files.
    pub(crate) fn path_as_run(&self, node: NodeId) -> Result<Vec<NodeId>> {
        self.read(|sql, head| below(sql, head, None, Some(head.find(sql, node)?), &originals(sql, head, false)?))
    }

    pub(crate) fn way(&self, from: Option<NodeId>, to: Option<NodeId>) -> Result<Way> {
        self.read(|sql, head| {
            let from = from.map(|node| head.find(sql, node)).transpose()?;
            let to = to.map(|node| head.find(sql, node)).transpose()?;
            let shared =
                from.zip(to).map(|(from, to)| view::common_ancestor(sql, head, from, to)).transpose()?.flatten();
            let originals = originals(sql, head, true)?;
            let mut left = below(sql, head, shared, from, &originals)?;
            let mut entered = below(sql, head, shared, to, &originals)?;
            if !originals.is_empty() {
                let [were, will_be] = [&left, &entered].map(|nodes| nodes.iter().copied().collect::<HashSet<_>>());
                let mut seen = HashSet::new();
                left.retain(|node| !will_be.contains(node) && seen.insert(*node));
                entered.retain(|node| !were.contains(node) && seen.insert(*node));
            }
            Ok(Way { left, entered })
        })
    }

    /// Those of `nodes` that the session has, in its trash or not, and whether each, or a copy of it, is active.
    pub(crate) fn activity(&self, nodes: impl Iterator<Item = NodeId>) -> Result<HashMap<NodeId, bool>> {
        let query = "SELECT seq, depth, parent FROM node_id CROSS JOIN node USING (session, id, seq) WHERE session = ?1 AND id = ?2
                     UNION ALL SELECT seq, depth, parent FROM derivation CROSS JOIN node USING (session, seq)
                     WHERE session = ?1 AND original = ?2";
        self.read(|sql, head| {
            let mut found = HashMap::new();
            for node in nodes {
                for spot in sql.all(query, params![head.key, node.0], Spot::read)? {
                    *found.entry(node).or_default() |= head.is_active(sql, spot)?;
                }
            }
            Ok(found)
        })
    }

    /// Each node that was picked or amended within this session, with its original.
    pub(crate) fn copies(&self) -> Result<Vec<(NodeId, NodeId)>> {
        let query = "SELECT id, original FROM derivation CROSS JOIN node USING (session, seq) WHERE session = ?";
        self.db().read(|sql| sql.all(query, [self.key()], |row| Ok((NodeId(row.get(0)?), NodeId(row.get(1)?)))))
    }

    /// The node, or a copy of it if it has been deleted or lies on a branch that a fork left behind.
    pub(crate) fn node_or_copy(&self, node: NodeId) -> Result<Node> {
        let query = "SELECT seq FROM derivation CROSS JOIN node USING (session, seq)
                     WHERE session = ? AND original = ? AND trash IS NULL";
        self.read(|sql, head| {
            let seq = match head.look_up(sql, node)? {
                Some(spot) => Some(spot.seq),
                None => sql.value(query, params![head.key, node.0])?,
            };
            nodes::read(self.db(), sql, head.key, seq.ok_or_else(|| Error::UnknownNode(node.to_string()))?)
        })
    }

    /// This session, the one that it was forked from, and so on.
    pub(crate) fn lineage(&self) -> Result<Vec<SessionId>> {
        let query = "SELECT origin_session FROM session WHERE id = ? AND origin_reason = 'fork'";
        self.db().read(|sql| {
            let mut lineage = vec![self.id()];
            while let Some(origin) =
                sql.first(query, [lineage[lineage.len() - 1].0.as_bytes()], |row| sql::session_at(row, 0))?
                && !lineage.contains(&origin)
            {
                lineage.push(origin);
            }
            Ok(lineage)
        })
    }
}

impl Store {
    /// For each node, the session that it was made in, or a fork that still has it if gc has erased it there.
    pub(crate) fn keepers(&self, nodes: &[(SessionId, NodeId)]) -> Result<Vec<Option<SessionId>>> {
        self.db.read(|sql| {
            let query = "SELECT key, id FROM session NOT INDEXED WHERE origin_reason = 'fork' AND state != 'erased'";
            let forks: Vec<(SessionKey, SessionId)> =
                sql.all(query, [], |row| Ok((row.get(0)?, sql::session_at(row, 1)?)))?;
            let keeper = |&(session, node): &(SessionId, NodeId)| {
                let own = sessions::locate(sql, session)?.map(|(key, _)| (key, session));
                for &(key, id) in own.iter().chain(&forks) {
                    let query = "SELECT seq FROM node_id WHERE session = ?1 AND id = ?2
                                 UNION ALL SELECT seq FROM derivation WHERE session = ?1 AND original = ?2";
                    if sql.value::<i64>(query, params![key, node.0])?.is_some() {
                        return Ok(Some(id));
                    }
                }
                Ok(None)
            };
            nodes.iter().map(keeper).collect()
        })
    }
}

fn below(
    sql: Sql,
    head: &Head,
    top: Option<Spot>,
    mut walker: Option<Spot>,
    originals: &HashMap<Seq, NodeId>,
) -> SqlResult<Vec<NodeId>> {
    let mut ids = Vec::new();
    while let Some(spot) = walker.filter(|_| walker != top) {
        ids.push(originals.get(&spot.seq).map_or_else(|| head.id_of(sql, spot.seq), |original| Ok(*original))?);
        walker = head.parent(sql, spot)?;
    }
    ids.reverse();
    Ok(ids)
}

fn originals(sql: Sql, head: &Head, with_picked: bool) -> SqlResult<HashMap<Seq, NodeId>> {
    let query = "SELECT seq, original FROM derivation WHERE session = ? AND (? OR how = 'amend')";
    let copies = sql.all(query, params![head.key, with_picked], |row| Ok((row.get(0)?, NodeId(row.get(1)?))))?;
    Ok(copies.into_iter().collect())
}
