//! The one writer for sessions that arrive whole: imports, adoptions and copies.
//!
//! It merges by node id, so a second import adds nothing and two machines' branches unite. What is local wins. Nodes
//! are read on a second thread, packed on a third, and written in batches above `next_seq`, where nobody sees them until one last commit.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Instant;

use jiff::Timestamp;
use rusqlite::params;
use serde_json::Value;

use super::{moves, session};
use crate::limits::NAME_CHARS;
use crate::store::db::lock::Claim;
use crate::store::db::sql::{self, Fault, Sql, Step};
use crate::store::db::{self, BATCH};
use crate::store::rows::body::Packed;
use crate::store::rows::head::{Head, Seq, Spot};
use crate::store::rows::nodes::{self, Identity};
use crate::store::rows::sessions::{self, State};
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::tombstones::Tombstones;
use crate::store::rows::{ledger, node_ids, tombstones};
use crate::store::{Session, Store};
use crate::tree::text;
use crate::{Content, Error, NodeId, Origin, Place, Result, SessionId, Spend, TitleSource};

/// How much goes from one thread to the next at a time, and how many such parcels may wait.
const PARCEL_BYTES: u64 = 512 << 10;
const PARCEL_NODES: usize = 256;
const PARCELS_WAITING: usize = 8;

/// Everything about an arriving session but its nodes.
#[derive(Clone, Debug)]
pub struct Header {
    pub id: SessionId,
    /// Without one, the first prompt gives it.
    pub title: Option<(String, TitleSource)>,
    pub name: Option<String>,
    /// Without these, the first and last times of its nodes, else now.
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub origin: Option<Origin>,
    pub options: Option<Value>,
    pub meta: Option<Value>,
    pub leaf: Option<NodeId>,
    pub redo: Vec<Option<NodeId>>,
    pub place: Option<Place>,
    pub ledger: Vec<Spend>,
    /// The nodes that were erased where it comes from.
    pub tombstones: Tombstones,
}

impl Header {
    pub fn new(id: SessionId) -> Self {
        Self {
            id,
            title: None,
            name: None,
            created_at: None,
            updated_at: None,
            origin: None,
            options: None,
            meta: None,
            leaf: None,
            redo: Vec::new(),
            place: None,
            ledger: Vec::new(),
            tombstones: Tombstones::new(),
        }
    }
}

/// An arriving node. Its parent has to have come before it.
#[derive(Clone, Debug)]
pub struct Record {
    pub id: NodeId,
    pub parent: Option<NodeId>,
    pub created_at: Option<Timestamp>,
    pub content: Content,
    pub label: Option<String>,
    pub meta: Option<Value>,
}

impl From<crate::Node> for Record {
    fn from(node: crate::Node) -> Self {
        let crate::Node { id, parent, created_at, content, label, meta, .. } = node;
        Self { id, parent, created_at: Some(created_at), content, label, meta }
    }
}

/// What loading did.
pub struct Loaded {
    /// The session, still held.
    pub session: Session,
    /// Whether the store did not have it before.
    pub is_new: bool,
    pub added: u64,
    /// The source's leaf, if it is new here and the leaf could not move forward to it.
    pub other_leaf: Option<NodeId>,
    pub warnings: Vec<String>,
}

/// Where a node is or will be, and the deletion that has it.
#[derive(Clone, Copy)]
struct Placed {
    seq: Seq,
    depth: u32,
    trash: Option<std::num::NonZeroI64>,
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
struct Survey {
    placed: HashMap<NodeId, Placed>,
    /// The nodes that gc erased here, and the arrivals that grew from those.
    erased: HashSet<NodeId>,
    /// How many records were left out for that.
    left_out: u64,
    /// The labels that came on nodes which were here already.
    known_labels: Vec<(NodeId, String)>,
    /// Each new node's parent, from the session's `next_seq` on.
    parents: Vec<Option<Seq>>,
    visible_nodes: i64,
    visible_bytes: i64,
    title: Option<String>,
    model: Option<String>,
    times: Option<(Timestamp, Timestamp)>,
}

impl Store {
    /// Writes a session, calling `progress` with the number of nodes written so far.
    pub(crate) fn load(
        &self,
        header: Header,
        records: impl Iterator<Item = Result<Record>> + Send,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Loaded> {
        let mut is_new = true;
        let session = self.hold(header.id, Claim::IfFree, |sql| match sessions::locate(sql, header.id)? {
            Some((key, state)) => {
                is_new = matches!(state, State::Importing | State::Erased);
                if state == State::Erased {
                    tombstones::clear(sql, key)?;
                    stamps::touch(sql, key, Field::Generation, self.now())?;
                }
                Ok(key)
            }
            None => self.insert_row(sql, header.id),
        })?;
        self.load_into(session, is_new, header, records, progress, &mut |_| Ok(()))
    }

    /// As [`load`](Self::load), for a session that is held already. `finish` runs in the last commit.
    pub(in crate::store) fn load_into(
        &self,
        session: Session,
        is_new: bool,
        header: Header,
        records: impl Iterator<Item = Result<Record>> + Send,
        progress: &mut dyn FnMut(u64),
        finish: &mut dyn FnMut(Sql) -> Step<()>,
    ) -> Result<Loaded> {
        // What a killed gc had yet to erase would pass for being here, and take what arrives along.
        session.sweep()?;
        let (first_seq, known) = session.read(|sql, head| {
            let query = "SELECT id, seq, depth, trash FROM node WHERE session = ?";
            let placed = sql.all(query, [head.key], |row| {
                Ok((NodeId(row.get(0)?), Placed { seq: row.get(1)?, depth: row.get(2)?, trash: row.get(3)? }))
            })?;
            let erased = tombstones::all(sql, head.key)?.into_keys().collect();
            Ok((head.next_seq, Survey { placed: placed.into_iter().collect(), erased, ..Survey::default() }))
        })?;

        let undated = header.created_at.unwrap_or_else(|| self.now());
        let written = std::thread::scope(|scope| {
            let (to_packer, unpacked) = sync_channel(PARCELS_WAITING);
            let (to_writer, parcels) = sync_channel(PARCELS_WAITING);
            let reader =
                scope.spawn(move || place(records, known, first_seq, undated, |parcel| to_packer.send(parcel).is_ok()));
            scope.spawn(move || unpacked.into_iter().all(|parcel| to_writer.send(pack(parcel)).is_ok()));
            let written = write_parcels(&session, parcels, progress);
            let survey = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            written.and(survey)
        });
        let published = written.and_then(|survey| {
            let added = survey.placed.iter().filter(|(_, placed)| placed.seq >= first_seq);
            enter_ids(&session, added.map(|(id, placed)| (*id, placed.seq)).collect())?;
            let warnings = session.write(|sql| {
                let warnings = self.publish(sql, &session, &header, &survey, is_new)?;
                finish(sql).map(|()| warnings)
            })?;
            let is_added = |leaf: &NodeId| survey.placed.get(leaf).is_some_and(|placed| placed.seq >= first_seq);
            let leaf_here = session.leaf()?;
            let other_leaf = header.leaf.filter(|leaf| is_added(leaf) && Some(*leaf) != leaf_here);
            Ok((survey.parents.len() as u64, other_leaf, warnings))
        });
        match published {
            Ok((added, other_leaf, warnings)) => Ok(Loaded { session, is_new, added, other_leaf, warnings }),
            Err(error) => {
                // If this fails too, the next holder sweeps.
                let _ = session.sweep();
                Err(error)
            }
        }
    }

    /// The last commit, which makes the new nodes visible.
    fn publish(
        &self,
        sql: Sql,
        session: &Session,
        header: &Header,
        survey: &Survey,
        is_new: bool,
    ) -> Step<Vec<String>> {
        let mut head = Head::load(sql, session.key())?;
        let first_seq = head.next_seq;
        head.next_seq += survey.parents.len() as Seq;
        head.nodes += survey.visible_nodes;
        head.bytes += survey.visible_bytes;
        header.ledger.iter().try_for_each(|spend| ledger::insert(sql, head.key, spend))?;

        let visible = |id: &NodeId| survey.placed.get(id).filter(|placed| placed.trash.is_none());
        if let Some(leaf) = header.leaf.as_ref().and_then(visible).filter(|leaf| leaf.seq >= first_seq) {
            advance_leaf(sql, &mut head, *leaf, first_seq, &survey.parents)?;
        }
        for (&id, &parent) in header.tombstones.iter().filter(|(id, _)| !survey.placed.contains_key(id)) {
            tombstones::add(sql, head.key, id, parent)?;
        }
        let mut warnings = Vec::new();
        if survey.left_out > 0 {
            let nodes = if survey.left_out == 1 { "node was" } else { "nodes were" };
            warnings.push(format!(
                "{} {nodes} left out, since gc erased that branch here; importing it as a copy brings all of it",
                survey.left_out
            ));
        }
        if !is_new {
            warnings.extend(not_taken(self, sql, &head, header, survey)?);
        }
        if is_new {
            self.describe(sql, &head, header, survey)?;
            for leaf in header.redo.iter().filter(|leaf| leaf.as_ref().is_none_or(|leaf| visible(leaf).is_some())) {
                moves::remember(sql, &head, leaf.as_ref().and_then(visible).map(|leaf| leaf.seq))?;
            }
            match sessions::set_name(sql, head.key, header.name.as_deref()) {
                Err(Fault::Refused(refusal)) => warnings.push(format!("it has no name here: {refusal}")),
                other => other?,
            }
        } else if head.untitled {
            sql.run("UPDATE session SET title = coalesce(?, '') WHERE key = ?", params![survey.title, head.key])?;
        }
        sessions::set_model(sql, head.key, survey.model.as_deref())?;
        head.save(sql, None)?;
        if is_new || !survey.parents.is_empty() {
            let updated_at = header.updated_at.or(survey.times.map(|(_, last)| last)).unwrap_or_else(|| self.now());
            // A time in the future would make it the most recent session for good.
            let updated_at = updated_at.min(self.now()).as_millisecond();
            let query = "UPDATE session SET updated_at = iif(?1, ?2, max(updated_at, ?2)) WHERE key = ?3";
            sql.run(query, params![is_new, updated_at, head.key])?;
        }
        Ok(warnings)
    }

    /// Fills in the row of a session that is new here.
    fn describe(&self, sql: Sql, head: &Head, header: &Header, survey: &Survey) -> Step<()> {
        let given = header.title.as_ref().map(|(title, source)| (text::one_line(title, NAME_CHARS), *source));
        let (title, source) = given
            .filter(|(title, _)| !title.is_empty())
            .unwrap_or_else(|| (survey.title.clone().unwrap_or_default(), TitleSource::Prompt));
        let created_at = header.created_at.or(survey.times.map(|(first, _)| first)).unwrap_or_else(|| self.now());
        let origin = header.origin.as_ref();
        sql.run(
            "UPDATE session SET state = 'live', workspace = ?, title = ?, title_source = ?, created_at = ?, options = ?,
                                meta = ?, origin_reason = ?, origin_session = ?, origin_node = ? WHERE key = ?",
            params![
                self.workspace.as_deref().unwrap_or_default(),
                title,
                source.as_str(),
                created_at.as_millisecond(),
                sql::json_text(header.options.as_ref())?,
                sql::json_text(header.meta.as_ref())?,
                origin.map(|origin| origin.reason.as_str()),
                origin.map(|origin| origin.session.0.into_bytes()),
                origin.and_then(|origin| origin.node).map(|node| node.0),
                head.key,
            ],
        )?;
        header.place.as_ref().map_or(Ok(()), |place| session::write_place(sql, head.key, place))
    }
}

/// What is local wins, and the user should hear what lost.
fn not_taken(store: &Store, sql: Sql, head: &Head, header: &Header, survey: &Survey) -> Step<Option<String>> {
    let mut lost = Vec::new();
    for (id, label) in &survey.known_labels {
        let here: Option<String> =
            sql.value("SELECT label FROM node WHERE session = ? AND seq = ?", [head.key, survey.placed[id].seq])?;
        if here.as_deref() != Some(&text::one_line(label, NAME_CHARS)) {
            lost.push(format!("the label \"{label}\" on {}", id.short()));
        }
    }
    if let Some((title, TitleSource::User)) = &header.title
        && sessions::info(&store.db, sql, head.key)?.title != text::one_line(title, NAME_CHARS)
        && !title.trim().is_empty()
    {
        lost.push(format!("the title \"{title}\""));
    }
    Ok((!lost.is_empty()).then(|| {
        format!("an import changes nothing that is here, so it left out {}; sync carries those", lost.join(", "))
    }))
}

fn enter_ids(session: &Session, mut nodes: Vec<(NodeId, Seq)>) -> Result<()> {
    nodes.sort_unstable();
    session.write_in_batches(&nodes, |sql, nodes| {
        nodes.iter().try_for_each(|&(id, seq)| node_ids::add(sql, session.key(), id, seq))
    })
}

/// Moves the leaf to the new node `target`, if that is forward along the active path.
fn advance_leaf(sql: Sql, head: &mut Head, target: Placed, first_seq: Seq, parents: &[Option<Seq>]) -> Step<()> {
    let mut added_below = Vec::new();
    let mut walker = Some(target.seq);
    while let Some(seq) = walker.filter(|seq| *seq >= first_seq) {
        added_below.push(seq);
        walker = parents[(seq - first_seq) as usize];
    }
    let joint = walker.map(|seq| head.visible(sql, seq)).transpose()?.flatten();
    let is_forward = match (head.leaf, joint) {
        (None, _) => true,
        (Some(leaf), Some(joint)) => crate::store::read::view::common_ancestor(sql, head, leaf, joint)? == Some(leaf),
        (Some(_), None) => false,
    };
    if is_forward {
        head.move_to(sql, joint)?;
        for seq in added_below.into_iter().rev() {
            let spot = Spot::under(head.leaf, seq);
            head.chain(sql, spot)?;
            head.leaf = Some(spot);
        }
        head.path_length = head.active_length();
    }
    Ok(())
}

/// Places the records that the session lacks, for as long as `send` takes them.
fn place(
    records: impl Iterator<Item = Result<Record>>,
    mut survey: Survey,
    first_seq: Seq,
    undated: Timestamp,
    send: impl Fn(Vec<Row<Content>>) -> bool,
) -> Result<Survey> {
    let (mut parcel, mut parcel_bytes) = (Vec::new(), 0);
    for record in records {
        let Record { id, parent, created_at, content, label, meta } = record?;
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
        let label = label.map(|label| text::one_line(&label, NAME_CHARS));
        parcel.push(Row { spot, trash, id, created_at, label, meta, body: content });
        if parcel.len() >= PARCEL_NODES || parcel_bytes >= PARCEL_BYTES {
            parcel_bytes = 0;
            if !send(std::mem::take(&mut parcel)) {
                break;
            }
        }
    }
    send(parcel);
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
                for row in parcel? {
                    let (label, meta) = (row.label.as_deref(), row.meta.as_ref());
                    let identity = Identity { id: row.id, created_at: row.created_at, label, meta, trash: row.trash };
                    nodes::insert(sql, session.key(), row.spot, &identity, Some(&row.body))?;
                    written += 1;
                }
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
