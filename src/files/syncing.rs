//! Steps on their way to and from another machine. What concerns only one folder stays: which steps it has on disk, and
//! the unrecorded files that they were made from.

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::entry::{Change, Entry, Key, SkipReason, is_inside, path_of};
use super::git::HeadMove;
use super::steps::{self, ContentSource, Step, StepId, select_steps};
use super::{content, locks};
use crate::store::replica::Cursor;
use crate::store::sql::{Sql, SqlResult};
use crate::{BlobHash, Error, NodeId, Result, SessionId, Store};

/// Whether the session with the key `?1` has a node, or a copy of it.
macro_rules! session_has {
    ($node:literal) => {
        concat!(
            "(EXISTS (SELECT 1 FROM node_id WHERE node_id.session = ?1 AND node_id.id = ",
            $node,
            ") OR EXISTS (SELECT 1 FROM derivation WHERE derivation.session = ?1 AND original = ",
            $node,
            "))"
        )
    };
}

/// The steps of nodes from the seq `?2` on, and those of earlier nodes that were saved after the step `?3`.
const UNSENT: &str = concat!(
    "SELECT step.id FROM node CROSS JOIN file_step AS step ON step.node = node.id
     WHERE node.session = ?1 AND seq >= ?2 AND is_whole
     UNION SELECT step.id FROM derivation CROSS JOIN file_step AS step ON step.node = original
     WHERE derivation.session = ?1 AND seq >= ?2 AND is_whole
     AND NOT EXISTS (SELECT 1 FROM node_id WHERE node_id.session = ?1 AND node_id.id = original)
     UNION SELECT step.id FROM file_step AS step WHERE ?2 > 0 AND step.id > ?3 AND is_whole AND ",
    session_has!("step.node")
);
const HISTORY: &str = concat!(
    "SELECT path, before, after, step.id FROM file_change CROSS JOIN file_step AS step ON step.id = file_change.step
     WHERE path = ?2 AND is_whole AND ",
    session_has!("step.node"),
    " ORDER BY file_change.step, place"
);

/// What tells a step on every machine: its node, its call, and when it began.
pub type StepName = (NodeId, u32, i64);

/// A step is followed by the content that it is the first of its session to name.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SyncRecord {
    Step(Box<SentStep>),
    /// `frame` is zstd in base64, and its dictionary is the content `base`.
    Content {
        hash: BlobHash,
        base: Option<BlobHash>,
        frame: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct SentStep {
    node: NodeId,
    call: u32,
    began: i64,
    turn: Option<NodeId>,
    is_uncertain: bool,
    added: i64,
    removed: i64,
    head_moves: Vec<HeadMove>,
    changes: Vec<SentChange>,
}

#[derive(Serialize, Deserialize)]
struct SentChange {
    #[serde(with = "hex")]
    path: Key,
    before: Entry,
    after: Entry,
    origin: ContentSource,
}

fn key_of(sql: Sql, session: SessionId) -> SqlResult<i64> {
    Ok(sql.value("SELECT key FROM session WHERE id = ?", [session.0.as_bytes()])?.unwrap_or(-1))
}

/// Gives `emit` the session's steps after `from`, but for those that the remote was `seen` to have. Returns the
/// cursor's next `step`. Content that is damaged here goes as unreadable, so that the rest of its step arrives.
pub fn send(
    store: &Store,
    session: SessionId,
    from: Cursor,
    seen: &HashSet<StepName>,
    mut emit: impl FnMut(SyncRecord) -> Result<()>,
) -> Result<StepId> {
    let (key, last, unsent) = store.read_rows(|sql| {
        let key = key_of(sql, session)?;
        let last = sql.value("SELECT max(id) FROM file_step", [])?.unwrap_or(0).max(from.step);
        let mut unsent = Vec::new();
        for id in BTreeSet::<StepId>::from_iter(sql.values(UNSENT, params![key, from.seq, from.step])?) {
            let step = sql.first(select_steps!("AND id = ?"), [id], Step::read)?;
            unsent.extend(step.filter(|step| !seen.contains(&(step.node, step.call, step.began))));
        }
        Ok((key, last, unsent))
    })?;
    let ids: HashSet<StepId> = unsent.iter().map(|step| step.id).collect();
    // The content that the remote has, and for each path the latest of it.
    let mut there: HashSet<BlobHash> = HashSet::new();
    let mut latest: HashMap<Key, Option<BlobHash>> = HashMap::new();
    for step in unsent {
        let mut recorded = store.read_rows(|sql| steps::changes_of(sql, b"", step.id))?;
        let mut records = Vec::new();
        for Change { key: path, before, after } in recorded.iter_mut().map(|it| &mut it.change) {
            if !latest.contains_key(path) {
                let read = |row: &rusqlite::Row| Ok((Change::read(row)?, row.get::<_, StepId>(3)?));
                let history = store.read_rows(|sql| sql.all(HISTORY, params![key, *path], read))?;
                let sent = history.into_iter().filter(|(_, step)| !ids.contains(step));
                let hashes = Vec::from_iter(sent.flat_map(|(it, _)| [it.before, it.after]).filter_map(Entry::content));
                latest.insert(path.clone(), hashes.last().copied());
                there.extend(hashes);
            }
            let mut last_read: Option<(BlobHash, Vec<u8>)> = None;
            for entry in [before, after] {
                let Some(hash) = entry.content() else { continue };
                let Some(bytes) = unless_damaged(store, hash)? else {
                    *entry = Entry::Unknown(SkipReason::Unreadable);
                    continue;
                };
                let earlier = latest.insert(path.clone(), Some(hash)).flatten();
                if there.insert(hash) {
                    let base = match (last_read, earlier) {
                        (None, Some(earlier)) => unless_damaged(store, earlier)?.map(|bytes| (earlier, bytes)),
                        (just_read, _) => just_read,
                    };
                    let frame = content::compress(&bytes, base.as_ref().map(|(_, bytes)| bytes.as_slice()));
                    let base = base.map(|(hash, _)| hash);
                    records.push(SyncRecord::Content { hash, base, frame: BASE64_STANDARD.encode(frame) });
                }
                last_read = Some((hash, bytes));
            }
        }
        let changes = recorded.into_iter().map(|it| SentChange {
            path: it.change.key,
            before: it.change.before,
            after: it.change.after,
            origin: it.origin,
        });
        let Step { node, call, began, turn, is_uncertain, added, removed, head_moves, .. } = step;
        let changes = changes.collect();
        let step = SentStep { node, call, began, turn, is_uncertain, added, removed, head_moves, changes };
        [SyncRecord::Step(Box::new(step))].into_iter().chain(records).try_for_each(&mut emit)?;
    }
    Ok(last)
}

fn unless_damaged(store: &Store, hash: BlobHash) -> Result<Option<Vec<u8>>> {
    match store.read_rows(|sql| content::get(sql, hash)) {
        Err(Error::Damaged { .. }) => Ok(None),
        read => read.map(Some),
    }
}

/// Saves the steps of nodes that the session has, and returns all that it saw. It writes to no work folder.
///
/// A step whose content was erased here is left out, so that its call counts as one with no record.
pub fn receive(
    store: &Store,
    session: SessionId,
    records: impl Iterator<Item = Result<SyncRecord>>,
) -> Result<HashSet<StepName>> {
    let broken = |detail: String| Error::BrokenRemote { session, detail };
    let mut records = records.peekable();
    let _adding = records.peek().map(|_| locks::adding(store)).transpose()?;
    let mut seen = HashSet::new();
    while let Some(record) = records.next() {
        let SyncRecord::Step(sent) = record? else {
            return Err(broken("a file's content belongs to no step".to_owned()));
        };
        let SentStep { node, call, began, turn, is_uncertain, added, removed, head_moves, changes } = *sent;
        seen.insert((node, call, began));
        let step = Step { is_uncertain, added, removed, head_moves, ..Step::new(session, node, call, began, turn) };
        let change = |it: SentChange| (Change { key: it.path, before: it.before, after: it.after }, it.origin);
        let changes = Vec::from_iter(changes.into_iter().map(change));
        if let Some((stray, _)) = changes.iter().find(|(it, _)| it.has_content() && !is_inside(&it.key)) {
            return Err(broken(format!(
                "a step writes {}, outside the project's files",
                path_of(&stray.key).display()
            )));
        }

        let has_node = concat!("SELECT ", session_has!("?2"));
        let is_wanted =
            store.read_rows(|sql| sql.value(has_node, params![key_of(sql, session)?, node.0]))? == Some(true);
        let named: HashSet<BlobHash> =
            changes.iter().flat_map(|(it, _)| [it.before, it.after]).filter_map(Entry::content).collect();
        while let Some(record) = records.next_if(|record| !matches!(record, Ok(SyncRecord::Step(_)))) {
            if let SyncRecord::Content { hash, base, frame } = record?
                && is_wanted
                && named.contains(&hash)
                && !take_content(store, hash, base, &frame)?
            {
                return Err(broken(format!("a file's content does not match its hash, {hash}")));
            }
        }
        let has_all = |sql: Sql| named.iter().try_fold(true, |all, hash| Ok(all && content::has(sql, *hash)?));
        if is_wanted && store.read_rows(has_all)? {
            step.save(store, &changes, None)?;
        }
    }
    Ok(seen)
}

/// Returns `false` if it is not what its hash says.
fn take_content(store: &Store, hash: BlobHash, base: Option<BlobHash>, frame: &str) -> Result<bool> {
    let (is_here, chain) = store.read_rows(|sql| {
        Ok((content::has(sql, hash)?, base.map(|base| content::chain(sql, base)).transpose()?.flatten()))
    })?;
    if is_here || base.is_some() && chain.is_none() {
        return Ok(true);
    }
    let Ok(dictionary) = chain.as_ref().map(content::Chain::unpack).transpose() else { return Ok(true) };
    let bytes =
        BASE64_STANDARD.decode(frame).ok().and_then(|it| content::decompress(&it, &dictionary.unwrap_or_default()));
    let Some(bytes) = bytes.filter(|bytes| BlobHash::of(bytes) == hash) else { return Ok(false) };
    let row = content::Row::new(hash, &bytes, chain);
    store.write_rows(|sql| row.insert(sql)).map(|_| true)
}
