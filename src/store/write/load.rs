//! The one writer for sessions that arrive whole: imports, adoptions and copies.
//!
//! It merges by node id, so a second import adds nothing and two machines' branches unite. What is local wins. Nodes
//! are written in batches above `next_seq`, where nobody sees them until one last commit.

use jiff::Timestamp;
use rusqlite::params;
use serde_json::Value;

use super::pipeline::{self, LoadTotals, Placed};
use super::revise::{Revision, revise};
use super::{moves, place};
use crate::limits::NAME_CHARS;
use crate::store::db::lock::Claim;
use crate::store::db::sql::{self, Fault, Sql, SqlResult};
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::sessions::{self, State};
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::tombstones::Tombstones;
use crate::store::rows::{ledger, node_ids, tombstones};
use crate::store::{Session, Store};
use crate::tree::text;
use crate::{Content, NodeId, Origin, Place, Result, SessionId, Spend, TitleSource};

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
    pub revision: Revision,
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
            revision: Revision::default(),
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

/// What an arriving session is to this store.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrives {
    Known,
    New,
    /// It was erased whole. That stands until its last commit, so that a load which fails does not undo the erasure.
    AfterErasure,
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

impl Store {
    /// Writes a session, calling `progress` with the number of nodes written so far.
    pub(crate) fn load(
        &self,
        header: Header,
        records: impl Iterator<Item = Result<Record>> + Send,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Loaded> {
        let mut arrives_as = Arrives::New;
        let session = self.hold(header.id, Claim::IfFree, |sql| match sessions::locate(sql, header.id)? {
            Some((key, state)) => {
                arrives_as = match state {
                    State::Importing => Arrives::New,
                    State::Erased => Arrives::AfterErasure,
                    State::Live | State::Trashed => Arrives::Known,
                };
                Ok(key)
            }
            None => self.insert_row(sql, header.id),
        })?;
        self.load_into(session, arrives_as, header, records, progress, &mut |_| Ok(()))
    }

    /// As [`load`](Self::load), for a session that is held already. `finish` runs in the last commit.
    pub(in crate::store) fn load_into(
        &self,
        session: Session,
        arrives_as: Arrives,
        header: Header,
        records: impl Iterator<Item = Result<Record>> + Send,
        progress: &mut dyn FnMut(u64),
        finish: &mut dyn FnMut(Sql) -> SqlResult<()>,
    ) -> Result<Loaded> {
        let (is_new, lifts_erasure) = (arrives_as != Arrives::Known, arrives_as == Arrives::AfterErasure);
        // What a killed gc had yet to erase would pass for being here, and take what arrives along.
        session.sweep()?;
        let (first_seq, known) = session.read(|sql, head| {
            let query = "SELECT id, seq, depth, trash FROM node WHERE session = ?";
            let placed = sql.all(query, [head.key], |row| {
                Ok((NodeId(row.get(0)?), Placed { seq: row.get(1)?, depth: row.get(2)?, trash: row.get(3)? }))
            })?;
            let erased = tombstones::all(sql, head.key)?.into_keys().filter(|_| !lifts_erasure).collect();
            Ok((head.next_seq, LoadTotals { placed: placed.into_iter().collect(), erased, ..LoadTotals::default() }))
        })?;

        let undated = header.created_at.unwrap_or_else(|| self.now());
        let written = pipeline::write(&session, records, known, first_seq, undated, progress);
        let published = written.and_then(|totals| {
            let added = totals.placed.iter().filter(|(_, placed)| placed.seq >= first_seq);
            enter_ids(&session, added.map(|(id, placed)| (*id, placed.seq)).collect())?;
            let warnings = session.write(|sql| {
                if lifts_erasure {
                    tombstones::clear(sql, session.key())?;
                    stamps::touch(sql, session.key(), Field::Generation, self.now())?;
                }
                let warnings = self.publish(sql, &session, &header, &totals, is_new)?;
                finish(sql).map(|()| warnings)
            })?;
            let is_added = |leaf: &NodeId| totals.placed.get(leaf).is_some_and(|placed| placed.seq >= first_seq);
            let leaf_here = session.leaf()?;
            let other_leaf = header.leaf.filter(|leaf| is_added(leaf) && Some(*leaf) != leaf_here);
            Ok((totals.parents.len() as u64, other_leaf, warnings))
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
        totals: &LoadTotals,
        is_new: bool,
    ) -> SqlResult<Vec<String>> {
        let mut head = Head::load(sql, session.key())?;
        let first_seq = head.next_seq;
        head.next_seq += totals.parents.len() as Seq;
        head.nodes += totals.visible_nodes;
        head.bytes += totals.visible_bytes;
        header.ledger.iter().try_for_each(|spend| ledger::insert(sql, head.key, spend))?;

        let visible = |id: &NodeId| totals.placed.get(id).filter(|placed| placed.trash.is_none());
        if let Some(leaf) = header.leaf.as_ref().and_then(visible).filter(|leaf| leaf.seq >= first_seq) {
            advance_leaf(sql, &mut head, *leaf, first_seq, &totals.parents)?;
        }
        for (&id, &parent) in header.tombstones.iter().filter(|(id, _)| !totals.placed.contains_key(id)) {
            tombstones::add(sql, head.key, id, parent)?;
        }
        let mut warnings = Vec::new();
        if totals.left_out > 0 {
            let nodes = if totals.left_out == 1 { "node was" } else { "nodes were" };
            warnings.push(format!(
                "{} {nodes} left out, since gc erased that branch here; importing it as a copy brings all of it",
                totals.left_out
            ));
        }
        if !is_new {
            warnings.extend(not_taken(self, sql, &head, header, totals)?);
        }
        if is_new {
            self.describe(sql, &head, header, totals)?;
            for leaf in header.redo.iter().filter(|leaf| leaf.as_ref().is_none_or(|leaf| visible(leaf).is_some())) {
                moves::remember(sql, &head, leaf.as_ref().and_then(visible).map(|leaf| leaf.seq))?;
            }
            match sessions::set_name(sql, head.key, header.name.as_deref()) {
                Err(Fault::Refused(refusal)) => warnings.push(format!("it has no name here: {refusal}")),
                other => other?,
            }
        } else if head.untitled {
            sql.run("UPDATE session SET title = coalesce(?, '') WHERE key = ?", params![totals.title, head.key])?;
        }
        let title =
            header.title.as_ref().map(|(title, _)| text::one_line(title, NAME_CHARS)).or(totals.first_title.clone());
        revise(sql, &mut head, header, title.as_deref(), self.now())?;
        head.new_model.clone_from(&totals.model);
        head.save(sql, None)?;
        if is_new || !totals.parents.is_empty() {
            let updated_at = header.updated_at.or(totals.times.map(|(_, last)| last)).unwrap_or_else(|| self.now());
            // A time in the future would make it the most recent session for good.
            let updated_at = updated_at.min(self.now()).as_millisecond();
            let query = "UPDATE session SET updated_at = iif(?1, ?2, max(updated_at, ?2)) WHERE key = ?3";
            sql.run(query, params![is_new, updated_at, head.key])?;
        }
        Ok(warnings)
    }

    /// Fills in the row of a session that is new here.
    fn describe(&self, sql: Sql, head: &Head, header: &Header, totals: &LoadTotals) -> SqlResult<()> {
        let given = header.title.as_ref().map(|(title, source)| (text::one_line(title, NAME_CHARS), *source));
        let (title, source) = given
            .filter(|(title, _)| !title.is_empty())
            .unwrap_or_else(|| (totals.title.clone().unwrap_or_default(), TitleSource::Prompt));
        let created_at = header.created_at.or(totals.times.map(|(first, _)| first)).unwrap_or_else(|| self.now());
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
        header.place.as_ref().map_or(Ok(()), |place| place::write(sql, head.key, place))
    }
}

/// What is local wins, and the user should hear what lost.
fn not_taken(store: &Store, sql: Sql, head: &Head, header: &Header, totals: &LoadTotals) -> SqlResult<Option<String>> {
    let mut lost = Vec::new();
    for (id, label) in &totals.known_labels {
        let here: Option<String> =
            sql.value("SELECT label FROM node WHERE session = ? AND seq = ?", [head.key, totals.placed[id].seq])?;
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
    session.write_in_batches(&nodes, |sql, nodes| node_ids::add_all(sql, session.key(), nodes))
}

/// Moves the leaf to the new node `target`, if that is forward along the active path.
fn advance_leaf(sql: Sql, head: &mut Head, target: Placed, first_seq: Seq, parents: &[Option<Seq>]) -> SqlResult<()> {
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
        added_below.reverse();
        head.descend(sql, &added_below)?;
    }
    Ok(())
}
