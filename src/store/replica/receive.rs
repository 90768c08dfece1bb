//! Merging what a remote has of one session.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use rusqlite::params;

use super::{Common, Entry, State, Travelling, erase, fields, trash};
use crate::store::db::lock::Claim;
use crate::store::db::sql::{self, Sql, SqlResult};
use crate::store::read::view::common_ancestor;
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::sessions::{self, State as RowState};
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::{ledger, tombstones};
use crate::store::upkeep::gc;
use crate::store::write::load::{Header, Record};
use crate::store::write::moves;
use crate::store::{Session, SessionView, Store};
use crate::tree::RequestId;
use crate::{NodeId, Result, SessionId, Spend};

/// A session as a remote has it.
pub struct Arrival<'a> {
    pub remote: &'a str,
    pub theirs: &'a State,
    pub common: Option<&'a Common>,
}

/// A session that has all that the remote has, and is still held.
pub struct Merged {
    pub session: Session,
    pub received: u64,
    /// What the remote was seen to have, and so need not be sent.
    pub(super) seen: Seen,
    pub has_erased: bool,
    /// Whether its title quoted what was erased, as the remote's history then does too.
    pub has_unquoted: bool,
    pub lost_name: Option<String>,
}

#[derive(Default)]
pub(super) struct Seen {
    pub nodes: HashSet<NodeId>,
    pub requests: HashSet<RequestId>,
}

impl Store {
    /// Holds a session in any state, so that it can be sent.
    pub(crate) fn hold_for_sync(&self, id: SessionId) -> Result<Merged> {
        let session = self.hold(id, Claim::IfFree, |sql| match sessions::locate(sql, id)? {
            Some((key, _)) => Ok(key),
            None => self.insert_row(sql, id),
        })?;
        session.sweep()?;
        Ok(Merged {
            session,
            received: 0,
            seen: Seen::default(),
            has_erased: false,
            has_unquoted: false,
            lost_name: None,
        })
    }

    /// `entries` are all that the remote may have and this store may lack, parents first.
    pub(crate) fn receive(
        &self,
        id: SessionId,
        arrival: &Arrival,
        entries: impl Iterator<Item = Result<Entry>> + Send,
    ) -> Result<Merged> {
        let theirs = arrival.theirs;
        let session = self.hold_for_sync(id)?.session;
        let view = SessionView::clone(&session);
        let before = session.state()?;
        let is_new = matches!(self.db.read(|sql| super::row_state(sql, id))?, RowState::Importing | RowState::Erased);

        let mut erased = if theirs.generation > before.generation { Default::default() } else { before.erased.clone() };
        if theirs.generation > before.generation {
            session.write(|sql| {
                tombstones::clear(sql, view.key())?;
                stamps::set(sql, view.key(), Field::Generation, theirs.generation)
            })?;
        }
        let (mut has_erased, mut has_unquoted) = (false, false);
        if theirs.generation >= before.generation && theirs.erased.keys().any(|node| !erased.contains_key(node)) {
            erased.extend(&theirs.erased);
            (has_erased, has_unquoted) = session.erase(&erased)?;
        }
        let was_erased = theirs.is_erased && theirs.generation >= before.generation
            || before.is_erased && before.generation >= theirs.generation;
        let mut merged = session.state()?;
        if is_new && !before.is_erased {
            merged = theirs.clone();
        }
        merged.merge(theirs);
        merged.updated_at = theirs.updated_at;

        let mut seen = Seen::default();
        let spending: Mutex<Vec<Spend>> = Mutex::default();
        let records = entries.flat_map(|entry| match entry {
            Ok(Entry::Node(node)) => {
                seen.nodes.insert(node.id);
                let Travelling { id, parent, at, content, meta } = *node;
                let mut record = Record { id, parent, created_at: Some(at), content, label: None, meta };
                if erased.contains_key(&id) {
                    return Vec::new();
                }
                erase::rehang(&mut record, &erased).into_iter().chain([record]).map(Ok).collect()
            }
            Ok(Entry::Spend(spend)) => {
                seen.requests.insert(spend.id);
                spending.lock().unwrap_or_else(PoisonError::into_inner).push(spend);
                Vec::new()
            }
            Err(error) => vec![Err(error)],
        });
        let header = Header {
            created_at: Some(sql::time(theirs.created_at)),
            updated_at: Some(sql::time(theirs.updated_at)),
            origin: theirs.origin,
            meta: theirs.meta.clone(),
            ..Header::new(id)
        };
        let mut lost_name = None;
        let loaded = self.load_into(session, is_new, header, records, &mut |_| {}, &mut |sql| {
            let mut head = Head::load(sql, view.key())?;
            for spend in spending.lock().unwrap_or_else(PoisonError::into_inner).iter() {
                ledger::insert(sql, head.key, spend)?;
            }
            let leaf = choose_leaf(sql, &head, arrival, before.leaf, is_new)?;
            trash::settle(sql, &mut head, &merged.deletions, leaf)?;
            head.save(sql, None)?;
            has_unquoted |= fields::write_title(&view, sql, &head, &merged)?;
            lost_name = fields::write(&view, sql, &head, &merged)?;
            if was_erased && sql.value::<Seq>("SELECT seq FROM node WHERE session = ?", [head.key])?.is_none() {
                gc::empty_row(sql, head.key)?;
            }
            Ok(())
        })?;
        has_erased |= was_erased && !is_new;
        Ok(Merged { session: loaded.session, received: loaded.added, seen, has_erased, has_unquoted, lost_name })
    }
}

/// The leaf follows the remote's, unless it has moved here too. `own` is where it was when the sync began.
fn choose_leaf(sql: Sql, head: &Head, arrival: &Arrival, own: Option<NodeId>, is_new: bool) -> SqlResult<Option<Seq>> {
    let here = head.leaf.map(|leaf| leaf.seq);
    let mut there = None;
    if let Some(leaf) = arrival.theirs.leaf {
        there = sql.value("SELECT seq FROM node_id WHERE session = ? AND id = ?", params![head.key, leaf.0])?;
        if there.is_none() {
            return Ok(here);
        }
    }
    let follows = match (arrival.common, head.leaf) {
        _ if is_new => true,
        (Some(common), _) => common.leaf == own,
        (None, None) => true,
        // Both have the session from elsewhere, so only a step forward is sure to be meant.
        (None, Some(leaf)) => match there.map(|seq| head.visible(sql, seq)).transpose()?.flatten() {
            Some(spot) => common_ancestor(sql, head, leaf, spot)? == Some(leaf),
            None => false,
        },
    };
    if !follows || here == there {
        return Ok(here);
    }
    if !is_new {
        moves::remember(sql, head, here)?;
    }
    // If this sync goes no further, the next must not take this for a move of the user's.
    let common = Common { leaf: arrival.theirs.leaf, ..arrival.common.cloned().unwrap_or_default() };
    super::save_common(sql, arrival.remote, head.key, &common)?;
    Ok(there)
}
