//! Placing, packing and writing the nodes of a load. A large one has a thread for each.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Instant;

use foldhash::fast::RandomState;
use jiff::Timestamp;
use serde_json::Value;

use super::load::Record;
use crate::limits::NAME_CHARS;
use crate::store::Session;
use crate::store::db::sql::{Sql, Step};
use crate::store::db::{self, BATCH};
use crate::store::rows::body::Packed;
use crate::store::rows::head::{Seq, Spot};
use crate::store::rows::nodes::{self, Identity};
use crate::tree::text;
use crate::{Content, Error, NodeId, Result, threads};

/// How much goes from one thread to the next at a time, and how many such parcels may wait.
const PARCEL_BYTES: u64 = 512 << 10;
const PARCEL_NODES: usize = 256;
const PARCELS_WAITING: usize = 8;
/// Enough to go on packing while the writer waits for a checkpoint.
const PACKED_WAITING: usize = 32;
/// For so few, threads cost more than they save.
const SMALL_NODES: usize = 1000;

/// Where a node is or will be, and the deletion that has it.
#[derive(Clone, Copy)]
pub struct Placed {
    pub seq: Seq,
    pub depth: u32,
    pub trash: Option<std::num::NonZeroI64>,
}

/// A node on its way to the writer, with its [`Content`] and then with that [`Packed`].
struct Row<Body> {
    spot: Spot,
    trash: Option<i64>,
    id: NodeId,
    created_at: Timestamp,
    label: Option<String>,
    meta: Option<Value>,
    body: Body,
}

/// What the reading thread learns on its way through the records.
#[derive(Default)]
pub struct Survey {
    pub placed: HashMap<NodeId, Placed, RandomState>,
    /// The nodes that gc erased here, and the arrivals that grew from those.
    pub erased: HashSet<NodeId>,
    /// How many records were left out for that.
    pub left_out: u64,
    /// The labels that came on nodes which were here already.
    pub known_labels: Vec<(NodeId, String)>,
    /// Each new node's parent, from the session's `next_seq` on.
    pub parents: Vec<Option<Seq>>,
    pub visible_nodes: i64,
    pub visible_bytes: i64,
    pub title: Option<String>,
    /// As `title`, but of the first prompt whether or not it was here already.
    pub first_title: Option<String>,
    pub model: Option<String>,
    pub times: Option<(Timestamp, Timestamp)>,
}

/// Writes the records that `known` lacks from `first_seq` on. `undated` is the time of those that have none.
pub fn write(
    session: &Session,
    records: impl Iterator<Item = Result<Record>> + Send,
    known: Survey,
    first_seq: Seq,
    undated: Timestamp,
    progress: &mut dyn FnMut(u64),
) -> Result<Survey> {
    if records.size_hint().1.is_some_and(|most| most <= SMALL_NODES) {
        let mut written = Ok(());
        let survey = place(records, known, first_seq, undated, |parcel| {
            written = pack(parcel).and_then(|rows| session.write(|sql| insert(sql, session, &rows)));
            written.is_ok()
        })?;
        progress(survey.parents.len() as u64);
        return written.map(|()| survey);
    }
    std::thread::scope(|scope| {
        let (to_packer, unpacked) = sync_channel(PARCELS_WAITING);
        let (to_writer, parcels) = sync_channel(PACKED_WAITING);
        let reader =
            scope.spawn(move || place(records, known, first_seq, undated, |parcel| to_packer.send(parcel).is_ok()));
        scope.spawn(move || unpacked.into_iter().all(|parcel| to_writer.send(pack(parcel)).is_ok()));
        let written = write_parcels(session, parcels, progress);
        let survey = threads::join(reader);
        written.and(survey)
    })
}

/// Places the records that the session lacks, for as long as `send` takes them.
fn place(
    records: impl Iterator<Item = Result<Record>>,
    mut survey: Survey,
    first_seq: Seq,
    undated: Timestamp,
    mut send: impl FnMut(Vec<Row<Content>>) -> bool,
) -> Result<Survey> {
    let (mut parcel, mut parcel_bytes) = (Vec::new(), 0);
    for record in records {
        let Record { id, parent, created_at, content, label, meta } = record?;
        if let (None, Content::Prompt(prompt)) = (&survey.first_title, &content) {
            survey.first_title = Some(prompt.title());
        }
        if survey.placed.contains_key(&id) {
            survey.known_labels.extend(label.map(|label| (id, label)));
            continue;
        }
        if survey.erased.contains(&id) || parent.is_some_and(|parent| survey.erased.contains(&parent)) {
            survey.erased.insert(id);
            survey.left_out += 1;
            continue;
        }
        let orphan = || Error::Invalid(format!("node {id} comes before its parent, or has none"));
        let parent = parent.map(|parent| survey.placed.get(&parent).copied().ok_or_else(orphan)).transpose()?;
        // What grows from a deleted node joins it in the trash.
        let placed = Placed {
            seq: first_seq + survey.parents.len() as Seq,
            depth: parent.map_or(0, |parent| parent.depth + 1),
            trash: parent.and_then(|parent| parent.trash),
        };
        match &content {
            Content::Prompt(prompt) if survey.title.as_ref().is_none_or(String::is_empty) => {
                survey.title = Some(prompt.title())
            }
            Content::Reply(reply) if reply.model.is_some() => survey.model.clone_from(&reply.model),
            _ => {}
        }
        if let Some(time) = created_at {
            survey.times = Some(survey.times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        }
        let bytes = content.text_bytes();
        if placed.trash.is_none() {
            survey.visible_nodes += 1;
            survey.visible_bytes += bytes as i64;
        }
        let spot = Spot { seq: placed.seq, depth: placed.depth, parent: parent.map(|parent| parent.seq) };
        survey.placed.insert(id, placed);
        survey.parents.push(spot.parent);

        parcel_bytes += bytes + content.attachments().iter().map(|file| file.size.min(PARCEL_BYTES)).sum::<u64>();
        let (trash, created_at) = (placed.trash.map(i64::from), created_at.unwrap_or(undated));
        let label = label.map(|label| text::one_line(&label, NAME_CHARS)).filter(|label| !label.is_empty());
        parcel.push(Row { spot, trash, id, created_at, label, meta, body: content });
        if parcel.len() >= PARCEL_NODES || parcel_bytes >= PARCEL_BYTES {
            parcel_bytes = 0;
            if !send(std::mem::take(&mut parcel)) {
                break;
            }
        }
    }
    if !parcel.is_empty() {
        send(parcel);
    }
    Ok(survey)
}

fn pack(parcel: Vec<Row<Content>>) -> Result<Vec<Row<Packed>>> {
    let pack = |Row { spot, trash, id, created_at, label, meta, body }| {
        Ok(Row { spot, trash, id, created_at, label, meta, body: Packed::new(body)? })
    };
    parcel.into_iter().map(pack).collect()
}

fn write_parcels(
    session: &Session,
    parcels: Receiver<Result<Vec<Row<Packed>>>>,
    progress: &mut dyn FnMut(u64),
) -> Result<()> {
    let mut written = 0;
    // The wait for a parcel is outside the transaction: the reader may need the connection to make it.
    while let Ok(first) = parcels.recv() {
        let started = Instant::now();
        session.write(|sql| {
            let waiting = std::iter::from_fn(|| (started.elapsed() < BATCH).then(|| parcels.try_recv().ok()).flatten());
            for parcel in std::iter::once(first).chain(waiting) {
                let rows = parcel?;
                insert(sql, session, &rows)?;
                written += rows.len() as u64;
            }
            Ok(())
        })?;
        progress(written);
        if started.elapsed() >= BATCH {
            db::let_others_in();
        }
    }
    Ok(())
}

fn insert(sql: Sql, session: &Session, rows: &[Row<Packed>]) -> Step<()> {
    for row in rows {
        let (label, meta) = (row.label.as_deref(), row.meta.as_ref());
        let identity = Identity { id: row.id, created_at: row.created_at, label, meta, trash: row.trash };
        nodes::insert(sql, session.key(), row.spot, &identity, Some(&row.body))?;
    }
    Ok(())
}
