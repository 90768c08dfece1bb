//! What a merge would do, found by reading alone.

use std::collections::{HashMap, HashSet};

use super::leaf::{LeafRelation, Leaves, Newness};
use super::{Arrival, Entry, Findings, State, fields, keep, trash};
use crate::store::db::sql::SqlResult;
use crate::store::rows::head::Head;
use crate::store::rows::sessions::{self, State as RowState};
use crate::store::{SessionView, Store};
use crate::{NodeId, Result, SessionId};

impl Store {
    /// How many nodes a remote that lacks the session would get.
    pub(crate) fn count_nodes(&self, id: SessionId) -> Result<u64> {
        self.db.read(|sql| {
            let Some((key, _)) = sessions::locate(sql, id)? else { return Ok(0) };
            Ok(trash::read_tree_rows(sql, &Head::load(sql, key)?)?.len() as u64)
        })
    }

    /// What [`receive`](Self::receive) would find, and how many nodes would then be sent.
    pub(crate) fn forecast(
        &self,
        id: SessionId,
        arrival: &Arrival,
        entries: impl Iterator<Item = Result<Entry>>,
    ) -> Result<(Findings, u64)> {
        let (own, tree_rows, erasure, leaf_time) = self.db.read(|sql| -> SqlResult<(State, _, _, _)> {
            let found = sessions::locate(sql, id)?.filter(|(_, state)| *state != RowState::Importing);
            let Some((key, _)) = found else { return Ok((State::default(), Vec::new(), None, None)) };
            let (head, own) = (Head::load(sql, key)?, fields::read(&SessionView::new(self.clone(), key, id), sql)?);
            let time =
                "SELECT node.created_at FROM session CROSS JOIN node ON session = key AND seq = leaf WHERE key = ?";
            let erasure = keep::erasure(sql, &head, &own, arrival)?;
            Ok((own, trash::read_tree_rows(sql, &head)?, erasure, sql.value(time, [key])?))
        })?;
        let theirs = arrival.theirs;
        let is_erased = |node: &NodeId| {
            own.generation >= theirs.generation && own.erased.contains_key(node)
                || theirs.generation >= own.generation && theirs.erased.contains_key(node)
        };

        let parent = |tree_row: &trash::TreeRow| tree_row.parent.map(|parent| tree_rows[parent].id);
        let mut parents: HashMap<NodeId, Option<NodeId>> =
            tree_rows.iter().map(|tree_row| (tree_row.id, parent(tree_row))).collect();
        let (mut remote, mut received, mut there) = (HashSet::new(), 0, Newness::default());
        for entry in entries {
            if let Entry::Node(node) = entry?
                && remote.insert(node.id)
                && !is_erased(&node.id)
                && !parents.contains_key(&node.id)
            {
                received += 1;
                parents.insert(node.id, node.parent);
                if Some(node.id) == theirs.leaf {
                    there = Newness { is_unseen: true, created_at: node.at.as_millisecond() };
                }
            }
        }
        let is_unsent = |tree_row: &&trash::TreeRow| tree_row.seq >= arrival.sent.seq && !remote.contains(&tree_row.id);
        let sent = tree_rows.iter().filter(is_unsent).filter(|tree_row| !is_erased(&tree_row.id)).count() as u64;

        let mut findings = Findings { received, title: own.title.value.1.clone(), ..Findings::default() };
        findings.changes.extend(erasure.into_iter().chain(keep::own_erasure(&own, theirs)));
        if !tree_rows.is_empty() && theirs.leaf.is_none_or(|leaf| parents.contains_key(&leaf)) && !theirs.is_erased {
            // A remote can hold anything, a loop of parents too.
            let path = |end| std::iter::successors(end, |node| *parents.get(node)?).take(parents.len() + 1);
            let leaf = path(own.leaf).find(|node| !is_erased(node));
            let leads_to = |node: Option<NodeId>, end| node.is_none_or(|node| path(end).any(|it| it == node));
            let place = |node| tree_rows.iter().find(|tree_row| Some(tree_row.id) == node).map(|tree_row| tree_row.seq);
            if let Some(seq) = place(theirs.leaf) {
                let query = "SELECT node.created_at FROM session CROSS JOIN node ON session = key
                             WHERE session.id = ? AND seq = ?";
                let time = self.db.read(|sql| sql.value(query, rusqlite::params![id.0.as_bytes(), seq]))?;
                there.created_at = time.unwrap_or_default();
            }
            let was_sent = own.leaf.is_some_and(|leaf| remote.contains(&leaf));
            let is_unseen = !was_sent && place(leaf).is_some_and(|seq| seq >= arrival.sent.seq);
            let here = Newness { is_unseen, created_at: leaf_time.unwrap_or_default() };
            let relation = LeafRelation::of(leads_to(leaf, theirs.leaf), leads_to(theirs.leaf, leaf));
            findings.changes.extend(Leaves { arrival, own: own.leaf, relation, here, there }.changes());
        }
        Ok((findings, sent))
    }
}
