//! A session as a reader builds it up: nodes by index, calls waiting for results, and at the end lasting ids.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use serde_json::json;

use super::Gaps;
use super::shelf::Shelf;
use crate::Agent;
use crate::Exclusion;
use crate::limits::ATTACHMENT_BYTES;
use crate::store::load::{Header, Record};
use crate::tree::{RequestId, text};
use crate::{
    Content, Kind, NodeId, Note, Origin, OriginReason, Part, Purpose, Reply, SessionId, Spend, TitleSource, ToolCall,
    ToolResult, Usage,
};

/// In a result's details: the id of the worker session that the call ran.
pub const WORKER: &str = "worker";

/// In a session's `meta.source`. Release 0.6.0 wrote none, and what it misread is put right by the next import.
pub const READER: &str = "reader";

pub struct Draft {
    format: Agent,
    /// The source's own id for the session, if it has one.
    pub id: Option<String>,
    /// What the source shows of that id, if that is less.
    pub shown_id: Option<String>,
    pub title: Option<(String, TitleSource)>,
    pub origin: Option<(String, OriginReason)>,
    /// Where it ran. This is only recorded: the session joins the workspace that it is imported into.
    pub folder: Option<String>,
    pub created_at: Option<Timestamp>,
    /// Parents come first.
    pub nodes: Vec<Entry>,
    /// Where the next node goes, and in the end the leaf.
    pub leaf: Option<usize>,
    /// Whether the file goes on from an earlier one after a revert, so that its leaf is the session's.
    pub is_sequel: bool,
    /// What release 0.6.0 made of the same file, if that was another session.
    pub misread_as: Option<Box<Draft>>,
    pub shelf: Shelf,
    ledger: Vec<Spend>,
    /// By call id: the replies that await such a result, nearest last, each with the places of those calls.
    awaited: HashMap<String, Vec<(usize, VecDeque<usize>)>>,
}

pub struct Entry {
    pub parent: Option<usize>,
    /// The source's lasting id for it. Without one its id comes from its content and its place.
    pub key: Option<String>,
    pub at: Option<Timestamp>,
    pub content: Content,
    pub label: Option<String>,
    /// For a summary: the first node that stays in context.
    pub kept: Option<usize>,
    /// For a note: the node that it takes out of the context.
    pub excludes: Option<(usize, Exclusion)>,
}

/// A session that is ready to store.
pub struct Sealed {
    pub header: Header,
    pub records: Vec<Record>,
    pub warnings: Vec<String>,
    /// If the source has no id, the header's comes from how it opens, and this one from all of it.
    pub spare_id: Option<SessionId>,
    pub is_sequel: bool,
    /// Whether it began here, and comes back from another agent.
    pub is_returning: bool,
    pub misread_as: Option<Box<Sealed>>,
    /// It has the bulk of the records' content.
    pub shelf: Shelf,
}

impl Sealed {
    /// What the import leaves in the session's meta under this key.
    pub fn fact(&self, key: &str) -> Option<&str> {
        self.header.meta.as_ref()?["source"][key].as_str()
    }
}

impl Draft {
    pub fn new(format: Agent) -> Self {
        Self {
            format,
            id: None,
            shown_id: None,
            title: None,
            origin: None,
            folder: None,
            created_at: None,
            nodes: Vec::new(),
            leaf: None,
            is_sequel: false,
            misread_as: None,
            shelf: Shelf::default(),
            ledger: Vec::new(),
            awaited: HashMap::new(),
        }
    }

    /// The id here of the session that this draft's source calls `id`.
    pub fn session_id(&self, id: &str) -> SessionId {
        id.parse().unwrap_or_else(|_| SessionId::derived(&[self.format.as_str().as_bytes(), id.as_bytes()]))
    }

    /// Adds a node under the leaf, and makes it the leaf.
    pub fn push(&mut self, key: Option<String>, at: Option<Timestamp>, content: impl Into<Content>) -> usize {
        let (index, mut content) = (self.nodes.len(), content.into());
        let parts =
            if let Content::Reply(reply) = &mut content { std::mem::take(&mut reply.parts) } else { Vec::new() };
        self.nodes.push(Entry {
            parent: self.leaf.replace(index),
            key,
            at,
            content,
            label: None,
            kept: None,
            excludes: None,
        });
        self.extend(index, parts);
        index
    }

    /// As `push`, unless there is nothing in the note.
    pub fn note(&mut self, key: Option<String>, at: Option<Timestamp>, note: Note) {
        if !note.text.trim().is_empty() || !note.attachments.is_empty() {
            self.push(key, at, note);
        }
    }

    pub fn reply(&mut self, index: usize) -> Option<&mut Reply> {
        match &mut self.nodes[index].content {
            Content::Reply(reply) => Some(reply),
            _ => None,
        }
    }

    /// Adds to the reply at `index`.
    pub fn extend(&mut self, index: usize, parts: impl IntoIterator<Item = Part>) {
        let Content::Reply(reply) = &mut self.nodes[index].content else { return };
        for part in parts {
            if let Part::Call(call) = &part
                && !call.result.status.is_final()
            {
                let replies = self.awaited.entry(call.id.clone()).or_default();
                match replies.last_mut() {
                    Some((last, places)) if *last == index => places.push_back(reply.parts.len()),
                    _ => replies.push((index, [reply.parts.len()].into())),
                }
            }
            // Most replies have one or two, and a large log has them all in memory.
            if reply.parts.len() < 4 {
                reply.parts.reserve_exact(1);
            }
            reply.parts.push(part);
        }
    }

    /// Takes the nearest earlier call that awaits a result under `id`. Ids can repeat.
    pub fn awaited(&mut self, id: &str) -> Option<&mut ToolCall> {
        let replies = self.awaited.get_mut(id)?;
        let (index, places) = replies.last_mut()?;
        let (index, place) = (*index, places.pop_front()?);
        replies.pop_if(|(_, places)| places.is_empty());
        if replies.is_empty() {
            self.awaited.remove(id);
        }
        match self.reply(index)?.parts.get_mut(place)? {
            Part::Call(call) => Some(call),
            _ => None,
        }
    }

    /// Gives a result to its call. One that has no call is kept as a note.
    pub fn answer(&mut self, id: &str, mut result: ToolResult, at: Option<Timestamp>, (gaps, line): (&Gaps, u64)) {
        let shelf = self.shelf.clone();
        match self.awaited(id) {
            Some(call) => {
                shelf.put_result(&mut result);
                call.result = result;
            }
            None => {
                gaps.at(line, "a tool's result has no call, and was kept as a note");
                self.note(None, at, Note { attachments: result.attachments, ..Note::new(result.output, true) });
            }
        }
    }

    /// Adds a reply, and enters it in the ledger under its key. One with nothing in it is paid for and left out.
    pub fn respond(&mut self, key: String, at: Option<Timestamp>, mut reply: Reply) -> Option<usize> {
        reply.usage.take_if(|usage| *usage == Usage::default());
        self.spend(&key, at, Purpose::Reply, &reply, reply.usage.unwrap_or_default());
        (!reply.parts.is_empty()).then(|| self.push(Some(key), at, reply))
    }

    /// Enters a request in the ledger. `key` tells it from all others of this format, and has to be the same in a
    /// file that repeats it, as forks do.
    pub fn spend(&mut self, key: &str, at: Option<Timestamp>, purpose: Purpose, by: &Reply, usage: Usage) {
        if usage != Usage::default() {
            let id = RequestId::derived(&[self.format.as_str().as_bytes(), key.as_bytes()]);
            let at = at.or(self.created_at).unwrap_or_default();
            self.ledger.push(Spend { purpose, usage, ..Spend::for_reply(id, at, by) });
        }
    }

    pub fn has_conversation(&self) -> bool {
        self.nodes.iter().any(|node| node.content.kind() != Kind::Note)
    }

    pub fn seal(self) -> Sealed {
        let (ids, spans) = (self.node_ids(), self.spans());
        let first_prompt = self.nodes.iter().position(|node| node.content.kind() == Kind::Prompt);
        let derived = |node: usize, what: &str| SessionId::derived(&[what.as_bytes(), &ids[node].0]);
        let opening = || derived(first_prompt.unwrap_or_default(), self.format.as_str());
        let mut header = Header::new(self.id.as_ref().map_or_else(opening, |id| self.session_id(id)));
        let spare_id = self.id.is_none().then(|| derived(ids.len() - 1, "whole"));
        header.origin = self.origin.as_ref().map(|(id, reason)| Origin {
            session: self.session_id(id),
            node: None,
            reason: *reason,
        });
        header.title = self.title.or_else(|| {
            let first = self.nodes.iter().map(|node| node.content.text()).find(|text| !text.is_empty());
            first
                .filter(|_| first_prompt.is_none())
                .map(|text| (text::one_line(&text, text::PREVIEW_CHARS), TitleSource::Prompt))
        });
        header.meta = Some(
            json!({ "source": { "format": self.format, "id": self.shown_id.or(self.id), "folder": self.folder, READER: 2 } }),
        );
        (header.created_at, header.leaf, header.ledger) =
            (self.created_at, self.leaf.map(|leaf| ids[leaf]), self.ledger);

        let mut warnings = Vec::new();
        let records = self.nodes.into_iter().enumerate().map(|(index, mut node)| {
            match &mut node.content {
                Content::Reply(reply) => reply.settle(),
                Content::Summary(summary) => {
                    let is_above = |kept: &usize| *kept != index && spans[*kept].contains(&spans[index].start);
                    summary.kept = node.kept.filter(|kept| *kept < ids.len()).filter(is_above).map(|kept| ids[kept]);
                }
                Content::Note(note) => note.marks.extend(node.excludes.map(|(target, how)| (ids[target], Some(how)))),
                Content::Prompt(_) => {}
            }
            for large in node.content.attachments_mut().into_iter().filter(|it| it.size > ATTACHMENT_BYTES) {
                warnings.push(format!(
                    "{:?} is over {} MiB, so only its name was kept",
                    large.name,
                    ATTACHMENT_BYTES >> 20
                ));
                large.bytes = None;
            }
            let parent = node.parent.map(|parent| ids[parent]);
            Record { id: ids[index], parent, created_at: node.at, content: node.content, label: node.label, meta: None }
        });
        let misread_as = self.misread_as.filter(|draft| draft.has_conversation()).map(|draft| Box::new(draft.seal()));
        Sealed {
            header,
            records: records.collect(),
            warnings,
            spare_id,
            is_sequel: self.is_sequel,
            is_returning: false,
            misread_as,
            shelf: self.shelf,
        }
    }

    /// Only what never changes goes into an id. A reply in a live file may still grow, so only its first part does.
    fn node_ids(&self) -> Vec<NodeId> {
        let mut ids: Vec<NodeId> = Vec::with_capacity(self.nodes.len());
        let mut anchors: Vec<Option<NodeId>> = Vec::with_capacity(self.nodes.len());
        let mut ranks = HashMap::new();
        for node in &self.nodes {
            let (kind, above) = (node.content.kind(), node.parent.and_then(|parent| anchors[parent]));
            let by_place = |fields: &[&str]| {
                let place = [kind.as_str().as_bytes(), above.as_ref().map_or(&[], |above| &above.0)];
                NodeId::derived(
                    &place.into_iter().chain(fields.iter().map(|field| field.as_bytes())).collect::<Vec<_>>(),
                )
            };
            let base = match (&node.key, &node.content) {
                (Some(key), _) => NodeId::derived(&[kind.as_str().as_bytes(), key.as_bytes()]),
                (None, Content::Reply(reply)) => match reply.parts.first() {
                    Some(Part::Text(text)) => by_place(&[text]),
                    Some(Part::Reasoning(thought)) => by_place(&[&thought.text]),
                    Some(Part::Call(call)) => by_place(&[&call.id, &call.name, &call.arguments]),
                    Some(Part::Media(media)) => by_place(&[&media.hash.to_string()]),
                    None => by_place(&[]),
                },
                (None, other) => {
                    let files: String = other.attachments().iter().map(|file| file.hash.to_string()).collect();
                    by_place(&[&other.text(), &files])
                }
            };
            let rank: &mut u64 = ranks.entry(base).or_default();
            *rank += 1;
            let id = NodeId::derived(&[&base.0, &rank.to_le_bytes()]);
            ids.push(id);
            anchors.push(if kind == Kind::Summary { above } else { Some(id) });
        }
        ids
    }

    /// The places that each node's subtree takes in a depth-first order, which tell an ancestor at once.
    fn spans(&self) -> Vec<std::ops::Range<usize>> {
        let top = self.nodes.len();
        let mut size = vec![1; top + 1];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            size[node.parent.unwrap_or(top)] += size[index];
        }
        let mut free = vec![0; top + 1];
        let spans = self.nodes.iter().enumerate().map(|(index, node)| {
            let start = free[node.parent.unwrap_or(top)];
            (free[node.parent.unwrap_or(top)], free[index]) = (start + size[index], start + 1);
            start..start + size[index]
        });
        spans.collect()
    }
}
