//! Merging what a remote has of one session.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::{Common, Cursor, Entry, State, SyncedNode, erase, fields, keep, leaf, trash};
use crate::store::db::lock::Claim;
use crate::store::db::sql::{self, Sql, SqlResult};
use crate::store::rows::derivations;
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::sessions::{self, State as RowState};
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::{ledger, tombstones};
use crate::store::upkeep::gc;
use crate::store::write::load::{Arrives, Header, Record};
use crate::store::{Session, SessionView, Store};
use crate::tree::RequestId;
use crate::{NodeId, Result, SessionId};

/// A session as a remote has it.
pub struct Arrival<'a> {
    /// What the store calls the remote. `None` for a ref that is read once, and then deleted.
    pub remote: Option<&'a str>,
    pub theirs: &'a State,
    pub common: Option<&'a Common>,
    /// Whether the remote has only gone forward since `common`.
    pub is_continuous: bool,
    /// The remote has all that is before this.
    pub sent: Cursor,
}

/// A session that has all that the remote has, and is still held.
pub struct Merged {
    pub session: Session,
    /// What the remote was seen to have, and so need not be sent.
    pub(super) seen: Seen,
}

/// What a merge did.
#[derive(Default)]
pub struct Findings {
    pub received: u64,
    pub changes: Vec<Change>,
    /// The session's, before the merge.
    pub title: String,
    pub has_erased: bool,
    /// Whether its title quoted what was erased, as the remote's history then does too.
    pub has_unquoted: bool,
    pub lost_name: Option<String>,
}

/// What a sync does to a session, besides adding to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Another machine's `gc` erased some of it.
    #[non_exhaustive]
    Erased {
        /// How many nodes.
        nodes: u64,
        /// Whether nothing of the session is left.
        is_whole: bool,
        /// Whether the session was changed or restored here since its last sync, so that the trash keeps it as it was.
        is_kept: bool,
        /// That session in the trash, unless this is a dry run.
        copy: Option<SessionId>,
    },
    /// This machine's `gc` erased some of it, which now goes from the remote, and from there on from other machines.
    #[non_exhaustive]
    ErasedThere {
        /// How many nodes.
        nodes: u64,
    },
    /// Both machines added to it, so it has another branch.
    Split,
    /// Its leaf went back, or to another branch. [`Session::redo`] returns.
    Moved,
}

#[derive(Default)]
pub(super) struct Seen {
    pub nodes: HashSet<NodeId>,
    pub copies: HashSet<NodeId>,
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
        Ok(Merged { session, seen: Seen::default() })
    }

    /// `entries` are all that the remote may have and this store may lack, parents first.
    pub(crate) fn receive(
        &self,
        id: SessionId,
        arrival: &Arrival,
        entries: impl Iterator<Item = Result<Entry>> + Send,
        findings: &mut Findings,
    ) -> Result<Merged> {
        let theirs = arrival.theirs;
        let session = self.hold_for_sync(id)?.session;
        let view = SessionView::clone(&session);
        let before = session.state()?;
        let is_new = matches!(self.db.read(|sql| super::row_state(sql, id))?, RowState::Importing | RowState::Erased);

        findings.title.clone_from(&before.title.value.1);
        let read = |sql: Sql| {
            let head = Head::load(sql, view.key())?;
            Ok((head.next_seq, keep::erasure(sql, &head, &before, arrival)?.filter(|_| !is_new)))
        };
        let (first_new, mut erasure) = self.db.read(read)?;
        if let Some(Change::Erased { is_kept: true, copy, .. }) = &mut erasure {
            *copy = Some(session.keep_copy()?);
        }
        findings.changes.extend(erasure.into_iter().chain(keep::own_erasure(&before, theirs)));

        let mut erased = if theirs.generation > before.generation { Default::default() } else { before.erased.clone() };
        if theirs.generation > before.generation {
            session.write(|sql| {
                tombstones::clear(sql, view.key())?;
                stamps::set(sql, view.key(), Field::Generation, theirs.generation)
            })?;
        }
        if theirs.generation >= before.generation && theirs.erased.keys().any(|node| !erased.contains_key(node)) {
            erased.extend(&theirs.erased);
            (findings.has_erased, findings.has_unquoted) = session.erase(&erased)?;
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
        let (stand_ins, was_leaf_sent) = (erase::stand_ins(&erased), OnceLock::new());
        let others: Mutex<Vec<Entry>> = Mutex::default();
        let others = || others.lock().unwrap_or_else(PoisonError::into_inner);
        let records = entries.flat_map(|entry| match entry {
            Ok(Entry::Node(node)) => {
                seen.nodes.insert(node.id);
                if before.leaf == Some(node.id) {
                    was_leaf_sent.get_or_init(|| ());
                }
                let SyncedNode { id, parent, at, content, meta } = *node;
                let mut record = Record { id, parent, created_at: Some(at), content, label: None, meta };
                if erased.contains_key(&id) {
                    return Vec::new();
                }
                erase::rehang(&mut record, &erased, &stand_ins).into_iter().chain([record]).map(Ok).collect()
            }
            Ok(Entry::Spend(spend)) => {
                seen.requests.insert(spend.id);
                others().push(Entry::Spend(spend));
                Vec::new()
            }
            Ok(Entry::Copy(copied)) => {
                seen.copies.insert(copied.node);
                others().push(Entry::Copy(copied));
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
        let (mut has_unquoted, mut lost_name, mut changes) = (false, None, Vec::new());
        let arrives_as = if is_new { Arrives::New } else { Arrives::Known };
        let loaded = self.load_into(session, arrives_as, header, records, &mut |_| {}, &mut |sql| {
            let mut head = Head::load(sql, view.key())?;
            others().iter().try_for_each(|entry| save(sql, &head, entry))?;
            let choice = leaf::choose(sql, &head, arrival, (before.leaf, was_leaf_sent.get().is_some()), first_new)?;
            trash::settle(sql, &mut head, &merged.deletions, choice.leaf)?;
            choice.left.into_iter().try_for_each(|left| leaf::carry_exclusions(sql, &mut head, left, self.now()))?;
            changes = choice.changes;
            head.save(sql, None)?;
            has_unquoted = fields::write_title(&view, sql, &head, &merged)?;
            lost_name = fields::write(&view, sql, &head, &merged)?;
            if was_erased && sql.value::<Seq>("SELECT seq FROM node WHERE session = ?", [head.key])?.is_none() {
                gc::empty_row(sql, head.key)?;
            }
            Ok(())
        })?;
        findings.has_erased |= was_erased && !is_new;
        findings.has_unquoted |= has_unquoted;
        findings.changes.extend(changes.into_iter().filter(|_| !theirs.is_erased));
        (findings.received, findings.lost_name) = (loaded.added, lost_name);
        Ok(Merged { session: loaded.session, seen })
    }
}

/// For what is not a node, and so is saved once the nodes are there.
fn save(sql: Sql, head: &Head, entry: &Entry) -> SqlResult<()> {
    match entry {
        Entry::Node(_) => Ok(()),
        Entry::Copy(copied) => derivations::add(sql, head.key, copied),
        Entry::Spend(spend) => ledger::insert(sql, head.key, spend),
    }
}
