//! A draft that is finished: its nodes have their lasting ids, and it is ready to store.

use std::collections::HashMap;
use std::ops::Range;

use jiff::Timestamp;
use serde_json::json;

use super::draft::{Draft, Entry, WORKER};
use super::spill_vec::SpillVec;
use crate::limits::ATTACHMENT_BYTES;
use crate::store::load::{Header, Record};
use crate::tree::text;
use crate::{Content, Exclusion, Kind, NodeId, Origin, Part, Result, SessionId, TitleSource};

/// In a session's `meta.source`. Release 0.6.0 wrote none, and what it misread is put right by the next import.
pub const READER: &str = "reader";

pub struct ParsedSession {
    pub header: Header,
    /// Parents come first.
    pub stubs: Vec<Stub>,
    pub contents: SpillVec<Content>,
    /// Each worker that a call ran, with the reply that made the call.
    pub callers: Vec<(SessionId, NodeId)>,
    pub warnings: Vec<String>,
    /// If the source has no id, the header's comes from how it opens, and this one from all of it.
    pub spare_id: Option<SessionId>,
    pub is_sequel: bool,
    /// Whether it began here, and comes back from another agent.
    pub is_returning: bool,
    pub misread_as: Option<Box<ParsedSession>>,
}

/// A node without its content.
pub struct Stub {
    pub id: NodeId,
    pub parent: Option<NodeId>,
    pub created_at: Option<Timestamp>,
    /// For a summary: the first node that stays in context.
    pub kept: Option<NodeId>,
    /// For a note: the node that it takes out of the context.
    pub excludes: Option<(NodeId, Exclusion)>,
    label: Option<String>,
    /// Its place among the contents.
    pub index: usize,
}

impl ParsedSession {
    pub fn new(mut draft: Draft) -> Result<Self> {
        let Scan { ids, callers, mut warnings } = Scan::of(&draft);
        warnings.splice(..0, std::mem::take(&mut draft.gaps));
        let mut header = header(&draft, &ids);
        header.ledger = draft.ledger;
        draft.contents.ensure_whole()?;

        let spans = spans(&draft.nodes);
        let stubs = draft.nodes.into_iter().enumerate().map(|(index, node)| {
            let is_above = |kept: &usize| {
                *kept != index && spans.get(*kept).is_some_and(|span| span.contains(&spans[index].start))
            };
            Stub {
                id: ids[index],
                parent: node.parent.map(|parent| ids[parent]),
                created_at: node.at,
                kept: node.kept.filter(is_above).map(|kept| ids[kept]),
                excludes: node.excludes.map(|(target, how)| (ids[target], how)),
                label: node.label,
                index,
            }
        });
        let misread_as = draft.misread_as.filter(|draft| draft.has_conversation());
        Ok(Self {
            header,
            stubs: stubs.collect(),
            contents: draft.contents,
            callers,
            warnings,
            spare_id: draft.id.is_none().then(|| SessionId::derived(&[b"whole", &ids[ids.len() - 1].0])),
            is_sequel: draft.is_sequel,
            is_returning: false,
            misread_as: misread_as.map(|draft| Self::new(*draft).map(Box::new)).transpose()?,
        })
    }

    /// What the import leaves in the session's meta under this key.
    pub fn fact(&self, key: &str) -> Option<&str> {
        self.header.meta.as_ref()?["source"][key].as_str()
    }
}

impl Stub {
    /// Takes its content out of `contents`.
    pub fn into_record(self, contents: &mut SpillVec<Content>) -> Result<Record> {
        let mut content = contents.take(self.index);
        contents.ensure_whole()?;
        match &mut content {
            Content::Reply(reply) => reply.settle(),
            Content::Summary(summary) => summary.kept = self.kept,
            Content::Note(note) => note.marks.extend(self.excludes.map(|(target, how)| (target, Some(how)))),
            Content::Prompt(_) => {}
        }
        for large in content.attachments_mut().into_iter().filter(|attachment| attachment.size > ATTACHMENT_BYTES) {
            large.bytes = None;
        }
        Ok(Record {
            id: self.id,
            parent: self.parent,
            created_at: self.created_at,
            content,
            label: self.label,
            meta: None,
        })
    }
}

/// What one pass over a draft's contents gives.
#[derive(Default)]
struct Scan {
    ids: Vec<NodeId>,
    callers: Vec<(SessionId, NodeId)>,
    warnings: Vec<String>,
}

impl Scan {
    fn of(draft: &Draft) -> Self {
        let mut scan = Self::default();
        // For each node, the nearest at or above it that is no summary.
        let mut anchors: Vec<Option<NodeId>> = Vec::with_capacity(draft.nodes.len());
        let mut ranks: HashMap<NodeId, u32> = HashMap::with_capacity(draft.nodes.len());
        for (index, node) in draft.nodes.iter().enumerate() {
            let content = draft.contents.get(index);
            let above = node.parent.and_then(|parent| anchors[parent]);
            let key = node.key.unwrap_or_else(|| key_by_place(&content, above));
            let rank = ranks.entry(key).or_default();
            *rank += 1;
            let id = NodeId::derived(&[&key.0, &u64::from(*rank).to_le_bytes()]);
            scan.ids.push(id);
            anchors.push(if node.kind == Kind::Summary { above } else { Some(id) });

            let workers = content.calls().filter_map(|call| call.result.details.as_ref()?[WORKER].as_str());
            scan.callers.extend(workers.filter_map(|worker| Some((worker.parse::<SessionId>().ok()?, id))));
            for large in content.attachments().into_iter().filter(|attachment| attachment.size > ATTACHMENT_BYTES) {
                let limit = ATTACHMENT_BYTES >> 20;
                scan.warnings.push(format!("{:?} is over {limit} MiB, so only its name was kept", large.name));
            }
        }
        scan
    }
}

/// Only what never changes goes into an id. A reply in a live file may still grow, so only its first part does.
fn key_by_place(content: &Content, above: Option<NodeId>) -> NodeId {
    let key = |fields: &[&str]| {
        let place = [content.kind().as_str().as_bytes(), above.as_ref().map_or(&[], |above| &above.0)];
        NodeId::derived(&place.into_iter().chain(fields.iter().map(|field| field.as_bytes())).collect::<Vec<_>>())
    };
    match content {
        Content::Reply(reply) => match reply.parts.first() {
            Some(Part::Text(text)) => key(&[text]),
            Some(Part::Reasoning(thought)) => key(&[&thought.text]),
            Some(Part::Call(call)) => key(&[&call.id, &call.name, &call.arguments]),
            Some(Part::Media(media)) => key(&[&media.hash.to_string()]),
            None => key(&[]),
        },
        other => {
            let files: String = other.attachments().iter().map(|file| file.hash.to_string()).collect();
            key(&[&other.text(), &files])
        }
    }
}

fn header(draft: &Draft, ids: &[NodeId]) -> Header {
    let first_prompt = draft.nodes.iter().position(|node| node.kind == Kind::Prompt);
    let mut header = Header::new(match &draft.id {
        Some(id) => draft.session_id(id),
        None => SessionId::derived(&[draft.format.as_str().as_bytes(), &ids[first_prompt.unwrap_or_default()].0]),
    });
    header.origin =
        draft.origin.as_ref().map(|(id, reason)| Origin { session: draft.session_id(id), node: None, reason: *reason });
    header.title = draft.title.clone();
    if header.title.is_none() && first_prompt.is_none() {
        let mut texts = (0..ids.len()).map(|index| draft.contents.get(index).text().into_owned());
        let first = texts.find(|text| !text.is_empty());
        header.title = first.map(|text| (text::one_line(&text, text::PREVIEW_CHARS), TitleSource::Prompt));
    }
    let id = draft.shown_id.as_ref().or(draft.id.as_ref());
    header.meta = Some(json!({ "source": { "format": draft.format, "id": id, "folder": draft.folder, READER: 2 } }));
    header.created_at = draft.created_at;
    header.leaf = draft.leaf.map(|leaf| ids[leaf]);
    header
}

/// The places that each node's subtree takes in a depth-first order, which tell an ancestor at once.
fn spans(nodes: &[Entry]) -> Vec<Range<u32>> {
    let top = nodes.len();
    let mut size = vec![1; top + 1];
    for (index, node) in nodes.iter().enumerate().rev() {
        size[node.parent.unwrap_or(top)] += size[index];
    }
    let mut free = vec![0; top + 1];
    let spans = nodes.iter().enumerate().map(|(index, node)| {
        let parent = node.parent.unwrap_or(top);
        let start = free[parent];
        free[parent] = start + size[index];
        free[index] = start + 1;
        start..start + size[index]
    });
    spans.collect()
}
