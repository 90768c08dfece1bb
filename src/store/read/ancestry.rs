//! How nodes and sessions are related: turns, the way between two nodes, and the forks that share a node.

use std::collections::{HashMap, HashSet};

use rusqlite::params;

use super::view;
use crate::store::db::sql;
use crate::store::db::sql::{SessionKey, Sql, SqlResult};
use crate::store::rows::derivations;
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
            let leaf = head.leaf_id(sql)?;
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

    /// Those of `nodes` that the session has, in its trash or not. With each comes its depth on the path to `end`, or
    /// that of its first copy there, if it is on that path.
    pub(crate) fn depths(&self, nodes: &[NodeId], end: Option<NodeId>) -> Result<HashMap<NodeId, Option<u32>>> {
        const QUERY: &str = "
            SELECT seq, depth, parent FROM node_id CROSS JOIN node USING (session, id, seq) WHERE session = ?1 AND id = ?2
            UNION ALL
            SELECT seq, depth, parent FROM derivation CROSS JOIN node USING (session, seq)
            WHERE session = ?1 AND original = ?2";
        self.read(|sql, head| {
            // The path to `end` is the active one down to `joint`, and then `beside`.
            let mut joint = end.map(|end| head.find(sql, end)).transpose()?;
            let mut beside = HashSet::new();
            while let Some(spot) = joint
                && !head.is_active(sql, spot)?
            {
                beside.insert(spot.seq);
                joint = head.parent(sql, spot)?;
            }
            let mut found: HashMap<NodeId, Option<u32>> = HashMap::new();
            for node in nodes {
                for spot in sql.all(QUERY, params![head.key, node.0], Spot::read)? {
                    let is_above = joint.is_some_and(|joint| spot.depth <= joint.depth) && head.is_active(sql, spot)?;
                    let depth = (is_above || beside.contains(&spot.seq)).then_some(spot.depth);
                    let known = found.entry(*node).or_default();
                    *known = [*known, depth].into_iter().flatten().min();
                }
            }
            Ok(found)
        })
    }

    /// All its nodes and the originals of its copies, unless it has more than `most`.
    pub(crate) fn nodes_if_few(&self, most: i64) -> Result<Option<Vec<NodeId>>> {
        const QUERY: &str =
            "SELECT id FROM node_id WHERE session = ?1 UNION SELECT original FROM derivation WHERE session = ?1";
        self.read(|sql, head| {
            let read = || sql.all(QUERY, [head.key], |row| Ok(NodeId(row.get(0)?)));
            (head.next_seq <= most).then(read).transpose()
        })
    }

    /// Each node that was picked or amended within this session, with its original.
    pub(crate) fn copies(&self) -> Result<Vec<(NodeId, NodeId)>> {
        let copies = self.db().read(|sql| derivations::all(sql, self.key(), 0))?;
        Ok(copies.into_iter().map(|copied| (copied.node, copied.original)).collect())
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
}

impl Store {
    /// For each node, the session that it was made in, or a fork or a copy that still has it if gc has erased it there.
    pub(crate) fn keepers(&self, nodes: &[(SessionId, NodeId)]) -> Result<Vec<Option<SessionId>>> {
        const SESSIONS: &str = "SELECT key, id FROM session NOT INDEXED WHERE state != 'erased'";
        const HAS: &str = "SELECT seq FROM node_id WHERE session = ?1 AND id = ?2
                           UNION ALL SELECT seq FROM derivation WHERE session = ?1 AND original = ?2";
        self.db.read(|sql| {
            let has = |key: SessionKey, node: NodeId| Ok(sql.value::<i64>(HAS, params![key, node.0])?.is_some());
            let mut all: Option<Vec<(SessionKey, SessionId)>> = None;
            let mut keeper = |&(session, node): &(SessionId, NodeId)| -> SqlResult<Option<SessionId>> {
                if sessions::locate(sql, session)?.map_or(SqlResult::Ok(false), |(key, _)| has(key, node))? {
                    return Ok(Some(session));
                }
                if all.is_none() {
                    all = Some(sql.all(SESSIONS, [], |row| Ok((row.get(0)?, sql::session_at(row, 1)?)))?);
                }
                for (key, id) in all.iter().flatten() {
                    if has(*key, node)? {
                        return Ok(Some(*id));
                    }
                }
                Ok(None)
            };
            nodes.iter().map(&mut keeper).collect()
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
