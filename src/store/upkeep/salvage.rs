//! Copying what can still be read out of a damaged store.
//!
//! A scan ends at the first bad page, so each node is looked up by itself. The work is done on a private copy.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::OFlags;

use crate::disk::own;
use crate::store::db::open;
use crate::store::db::sql::{self, SessionKey};
use crate::store::db::staging::Staging;
use crate::store::rows::derivations;
use crate::store::rows::head::Seq;
use crate::store::rows::{body, nodes, sessions, tombstones};
use crate::store::write::load::{Header, Loaded, Record};
use crate::store::{SessionView, Store};
use crate::{Cancel, Error, NodeId, Note, Result, SessionId, disk};

/// What [`Store::salvage`] made of one session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Salvaged {
    /// The session.
    pub session: SessionId,
    /// How many nodes this store did not have before.
    pub added: u64,
    /// How many could not be read from the damaged one.
    pub lost: u64,
}

/// Each body's id, by its session and node.
type Bodies = HashMap<(SessionKey, Seq), i64>;

/// What is left of a node.
#[derive(Clone, Copy)]
enum Remains {
    Row(Seq),
    Body(i64),
}

impl Store {
    /// Merges into this store, as an import would, all that can be read of the sessions in the database `damaged`
    /// and its log, with their recorded steps. That file is left as it is, and its trash is left out.
    ///
    /// A node whose content is lost becomes a note that says so. One whose place is lost follows the node before it.
    /// If a whole session fails, the others are still stored before its error is returned.
    pub fn salvage(&self, damaged: impl AsRef<Path>) -> Result<Vec<Salvaged>> {
        self.salvage_until(damaged, &Cancel::default())
    }

    /// As [`salvage`](Self::salvage), but it can be stopped. Running it again does the rest.
    pub fn salvage_until(&self, damaged: impl AsRef<Path>, cancel: &Cancel) -> Result<Vec<Salvaged>> {
        let damaged = damaged.as_ref().canonicalize().map_err(Error::at(damaged.as_ref()))?;
        fs::metadata(&damaged).and_then(|file| disk::ensure_regular(&file)).map_err(Error::at(&damaged))?;
        if Some(damaged.as_path()) == self.path() {
            return Err(Error::Invalid("a store cannot be salvaged into itself; move its folder away first".into()));
        }
        let private = Staging::new_in(&std::env::temp_dir())?;
        let copy = private.path().join(open::DATABASE);
        for (from, to) in
            [(damaged.clone(), copy.clone()), [&damaged, &copy].map(|file| open::side_file(file, "wal")).into()]
        {
            own::unless_absent(copy_until(&from, &to, cancel)).map_err(Error::at(from))?;
            cancel.check()?;
        }
        let source = Self::new(open::connect_damaged(&copy, &damaged)?);

        // From both ends, as each scan stops at the damage.
        let mut keys = BTreeSet::<SessionKey>::new();
        let scans = [
            "SELECT key FROM session NOT INDEXED WHERE state = 'live' ORDER BY key",
            "SELECT key FROM session NOT INDEXED WHERE state = 'live' ORDER BY key DESC",
        ]
        .map(|query| source.db.read(|sql| sql.each(query, [], |row| Ok(keys.insert(row.get(0)?)))));
        if keys.is_empty() && scans.iter().any(Result::is_err) {
            return Err(Error::Damaged { path: damaged, detail: "its list of sessions cannot be read".to_owned() });
        }
        let bodies = LazyCell::new(|| bodies(&source));
        let salvage =
            |key| self.salvage_session(&source, key, &|seq| bodies.get(&(key, seq)).copied(), &damaged, cancel);
        let salvaged: Vec<_> = keys.into_iter().take_while(|_| cancel.check().is_ok()).map(salvage).collect();
        crate::files::copy_record(&source, &damaged, self, cancel)?;
        self.sync().and(salvaged.into_iter().collect())
    }

    fn salvage_session(
        &self,
        source: &Store,
        key: SessionKey,
        body_of: &dyn Fn(Seq) -> Option<i64>,
        damaged: &Path,
        cancel: &Cancel,
    ) -> Result<Salvaged> {
        let row = source.db.read(|sql| {
            let query = "SELECT leaf, next_seq FROM session WHERE key = ?";
            let (leaf, next_seq) = sql.first(query, [key], |row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default();
            Ok((sessions::info(&source.db, sql, key)?, leaf, next_seq))
        });
        let unreadable = |_| Error::Damaged {
            path: damaged.to_owned(),
            detail: "a session's row cannot be read; all the others were salvaged".into(),
        };
        let (info, leaf, next_seq) = row.map_err(unreadable)?;
        let (places, leaf) = skeleton(source, (key, info.id), next_seq, leaf, body_of);
        let view = SessionView::new(source.clone(), key, info.id);
        let mut cursor = 0;
        let ledger =
            std::iter::from_fn(|| view.ledger_page(&mut cursor, i64::MAX).ok().filter(|page| !page.is_empty()));
        let header = Header {
            title: Some((info.title, info.title_source)),
            name: info.name,
            created_at: Some(info.created_at),
            updated_at: Some(info.updated_at),
            origin: info.origin,
            options: view.options().unwrap_or_default(),
            meta: view.meta().unwrap_or_default(),
            leaf,
            ledger: ledger.flatten().collect(),
            tombstones: source.db.read(|sql| tombstones::all(sql, key)).unwrap_or_default(),
            ..Header::new(info.id)
        };
        let mut lost = info.nodes.saturating_sub(places.len() as u64);
        let records = places.into_iter().map(|(remains, stand_in)| {
            cancel.check()?;
            let read = source.db.read(|sql| match remains {
                Remains::Row(seq) => {
                    Ok(Record { parent: stand_in.parent, ..nodes::read(&source.db, sql, key, seq)?.into() })
                }
                Remains::Body(id) => {
                    let data: Vec<u8> = sql.value("SELECT data FROM body WHERE id = ?", [id])?.unwrap_or_default();
                    Ok(Record { content: body::unpack(&data, |hash| body::read_blob(sql, hash))?, ..stand_in.clone() })
                }
            });
            let Ok(mut record) = read else {
                lost += 1;
                return Ok(stand_in);
            };
            for attachment in record.content.attachments_mut() {
                attachment.bytes = source.attachment(attachment).unwrap_or_default().map(Into::into);
            }
            Ok(record)
        });
        let home = info.workspace.map_or_else(|| self.clone(), |workspace| self.within(Some(&workspace)));
        let Loaded { session, added, .. } = home.load(header, records, &mut |_| {})?;
        let copies = view.db().read(|sql| derivations::all(sql, view.key(), 0)).unwrap_or_default();
        session.write(|sql| copies.iter().try_for_each(|copied| derivations::add(sql, session.key(), copied)))?;
        Ok(Salvaged { session: info.id, added, lost })
    }
}

/// Leaves the copy unfinished if it is cancelled.
fn copy_until(from: &Path, to: &Path, cancel: &Cancel) -> io::Result<()> {
    const PIECE_BYTES: u64 = 32 << 20;
    let (mut from, mut to) = (disk::open_with(from, OFlags::empty())?, fs::File::create(to)?);
    while cancel.check().is_ok() && io::copy(&mut from.by_ref().take(PIECE_BYTES), &mut to)? > 0 {}
    Ok(())
}

fn bodies(source: &Store) -> Bodies {
    let last = source.db.read(|sql| sql.value("SELECT seq FROM sqlite_sequence WHERE name = 'body'", []));
    let owner = |id: i64| {
        let query = "SELECT session, seq FROM body WHERE id = ?";
        source.db.read(|sql| sql.first(query, [id], |row| Ok(((row.get(0)?, row.get(1)?), id)))).ok().flatten()
    };
    (1..=last.ok().flatten().unwrap_or_default()).filter_map(owner).collect()
}

/// The nodes of which anything is left, each with the note that would stand in for it, and the last one up to `leaf`.
fn skeleton(
    source: &Store,
    (key, session): (SessionKey, SessionId),
    next_seq: Seq,
    leaf: Option<Seq>,
    body_of: &dyn Fn(Seq) -> Option<i64>,
) -> (Vec<(Remains, Record)>, Option<NodeId>) {
    let (mut found, mut ids, mut end) = (Vec::<(Remains, Record)>::new(), HashMap::new(), None);
    for seq in 0..next_seq {
        let previous = found.last().map(|(_, record)| record.id);
        let stand_in = |id, parent, created_at, detail: &str| {
            let content = Note::new(format!("[Lost when its store was damaged.{detail}]"), true).into();
            Record { id, parent, created_at, content, label: None, meta: None }
        };
        let query = "SELECT id, parent, created_at, preview FROM node WHERE session = ? AND seq = ? AND trash IS NULL";
        let read = |row: &rusqlite::Row| {
            let parent = row.get::<_, Option<Seq>>(1)?.and_then(|parent| ids.get(&parent).copied().or(previous));
            let began = format!(" It began: {}", row.get::<_, String>(3)?);
            Ok((Remains::Row(seq), stand_in(NodeId(row.get(0)?), parent, Some(sql::time(row.get(2)?)), &began)))
        };
        let left = source.db.read(|sql| sql.first(query, [key, seq], read)).unwrap_or_else(|_| {
            let id = NodeId::derived(&[session.0.as_bytes(), &seq.to_le_bytes()]);
            Some((Remains::Body(body_of(seq)?), stand_in(id, previous, None, "")))
        });
        if let Some((remains, record)) = left {
            ids.insert(seq, record.id);
            end = if Some(seq) <= leaf { Some(record.id) } else { end };
            found.push((remains, record));
        }
    }
    (found, end)
}
