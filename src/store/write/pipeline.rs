//! Placing, packing and writing the nodes of a load. A large one is placed and packed by several threads.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Instant;

use foldhash::fast::RandomState;
use jiff::Timestamp;
use serde_json::Value;

use super::load::Record;
use crate::limits::NAME_CHARS;
use crate::store::Session;
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::db::{self, BATCH};
use crate::store::rows::body::Packed;
use crate::store::rows::head::{Seq, Spot};
use crate::store::rows::nodes::{self, Identity};
use crate::tree::text;
use crate::{Content, Error, NodeId, Result, threads};

/// How much a thread takes at a time.
const PARCEL_BYTES: u64 = 512 << 10;
const PARCEL_NODES: usize = 256;
/// Enough to go on packing while the writer waits for a checkpoint.
const PARCELS_WAITING: usize = 32;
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

/// A batch that a thread is packing.
type PendingBatch = Receiver<Result<Vec<Row<Packed>>>>;

/// What is learnt on the way through the records.
#[derive(Default)]
pub struct LoadTotals {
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
    known: LoadTotals,
    first_seq: Seq,
    undated: Timestamp,
    progress: &mut dyn FnMut(u64),
) -> Result<LoadTotals> {
    let is_small = records.size_hint().1.is_some_and(|most| most <= SMALL_NODES);
    let mut placer = Placer { records: records.fuse(), totals: known, first_seq, undated };
    if is_small {
        while let Some(parcel) = placer.next_parcel()? {
            let rows = pack(parcel)?;
            session.write(|sql| insert(sql, session, &rows))?;
        }
        progress(placer.totals.parents.len() as u64);
        return Ok(placer.totals);
    }
    let shared = Mutex::new(&mut placer);
    std::thread::scope(|scope| {
        let (to_writer, parcels) = sync_channel(PARCELS_WAITING);
        for to_writer in vec![to_writer; threads::cores()] {
            scope.spawn(|| place_and_pack(&shared, to_writer));
        }
        write_parcels(session, parcels, progress)
    })?;
    Ok(placer.totals)
}

/// A thread packs what it has read itself, while that is still in its core's cache.
fn place_and_pack(
    placer: &Mutex<&mut Placer<impl Iterator<Item = Result<Record>>>>,
    to_writer: SyncSender<PendingBatch>,
) {
    while let Ok(mut placer) = placer.lock()
        && let Some(parcel) = placer.next_parcel().transpose()
    {
        // Promising it under the lock keeps the parcels in order.
        let (deliver, promised) = sync_channel(1);
        let is_wanted = to_writer.send(promised).is_ok();
        drop(placer);
        if !is_wanted || deliver.send(parcel.and_then(pack)).is_err() {
            return;
        }
    }
}

/// Gives each record that the session lacks its place.
struct Placer<Records> {
    records: Records,
    totals: LoadTotals,
    first_seq: Seq,
    undated: Timestamp,
}

impl<Records: Iterator<Item = Result<Record>>> Placer<Records> {
    fn next_parcel(&mut self) -> Result<Option<Vec<Row<Content>>>> {
        let mut parcel = Vec::new();
        let mut bytes = 0;
        while parcel.len() < PARCEL_NODES
            && bytes < PARCEL_BYTES
            && let Some(record) = self.records.next()
        {
            if let Some(row) = self.place(record?)? {
                bytes += row.body.text_bytes();
                bytes += row.body.attachments().iter().map(|file| file.size.min(PARCEL_BYTES)).sum::<u64>();
                parcel.push(row);
            }
        }
        Ok((!parcel.is_empty()).then_some(parcel))
    }

    /// `None` if it is here already, or was erased here.
    fn place(&mut self, record: Record) -> Result<Option<Row<Content>>> {
        let Record { id, parent, created_at, content, label, meta } = record;
        let totals = &mut self.totals;
        if let (None, Content::Prompt(prompt)) = (&totals.first_title, &content) {
            totals.first_title = Some(prompt.title());
        }
        if totals.placed.contains_key(&id) {
            totals.known_labels.extend(label.map(|label| (id, label)));
            return Ok(None);
        }
        if totals.erased.contains(&id) || parent.is_some_and(|parent| totals.erased.contains(&parent)) {
            totals.erased.insert(id);
            totals.left_out += 1;
            return Ok(None);
        }
        let orphan = || Error::Orphan(id);
        let parent = parent.map(|parent| totals.placed.get(&parent).copied().ok_or_else(orphan)).transpose()?;
        // What grows from a deleted node joins it in the trash.
        let placed = Placed {
            seq: self.first_seq + totals.parents.len() as Seq,
            depth: parent.map_or(0, |parent| parent.depth + 1),
            trash: parent.and_then(|parent| parent.trash),
        };
        match &content {
            Content::Prompt(prompt) if totals.title.as_ref().is_none_or(String::is_empty) => {
                totals.title = Some(prompt.title())
            }
            Content::Reply(reply) if reply.model.is_some() => totals.model.clone_from(&reply.model),
            _ => {}
        }
        if let Some(time) = created_at {
            totals.times = Some(totals.times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        }
        if placed.trash.is_none() {
            totals.visible_nodes += 1;
            totals.visible_bytes += content.text_bytes() as i64;
        }
        let spot = Spot { seq: placed.seq, depth: placed.depth, parent: parent.map(|parent| parent.seq) };
        totals.placed.insert(id, placed);
        totals.parents.push(spot.parent);

        let trash = placed.trash.map(i64::from);
        let created_at = created_at.unwrap_or(self.undated);
        let label = label.map(|label| text::one_line(&label, NAME_CHARS)).filter(|label| !label.is_empty());
        Ok(Some(Row { spot, trash, id, created_at, label, meta, body: content }))
    }
}

fn pack(parcel: Vec<Row<Content>>) -> Result<Vec<Row<Packed>>> {
    let pack = |Row { spot, trash, id, created_at, label, meta, body }| {
        Ok(Row { spot, trash, id, created_at, label, meta, body: Packed::new(body)? })
    };
    parcel.into_iter().map(pack).collect()
}

fn write_parcels(session: &Session, parcels: Receiver<PendingBatch>, progress: &mut dyn FnMut(u64)) -> Result<()> {
    let mut written = 0;
    let mut late = None;
    // Long waits are outside the transaction: others want to write, and reading records may need the connection.
    while let Some(promised) = late.take().or_else(|| parcels.recv().ok()) {
        let mut parcel = promised.recv().expect("only a panic breaks a promise");
        let started = Instant::now();
        session.write(|sql| {
            loop {
                let rows = parcel?;
                insert(sql, session, &rows)?;
                written += rows.len() as u64;
                let Some(time_left) = BATCH.checked_sub(started.elapsed()) else { return Ok(()) };
                let Ok(next) = parcels.try_recv() else { return Ok(()) };
                let Ok(packed) = next.recv_timeout(time_left) else {
                    late = Some(next);
                    return Ok(());
                };
                parcel = packed;
            }
        })?;
        progress(written);
        if started.elapsed() >= BATCH {
            db::let_others_in();
        }
    }
    Ok(())
}

fn insert(sql: Sql, session: &Session, rows: &[Row<Packed>]) -> SqlResult<()> {
    for row in rows {
        let (label, meta) = (row.label.as_deref(), row.meta.as_ref());
        let identity = Identity { id: row.id, created_at: row.created_at, label, meta, trash: row.trash };
        nodes::insert(sql, session.key(), row.spot, &identity, Some(&row.body))?;
    }
    Ok(())
}
