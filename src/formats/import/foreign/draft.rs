//! A session as a reader builds it up: nodes by index, calls waiting for results.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;

use super::Gaps;
use super::spill_vec::SpillVec;
use crate::tree::RequestId;
use crate::{
    Agent, Content, Exclusion, Kind, NodeId, Note, OriginReason, Part, Purpose, Reply, SessionId, Spend, TitleSource,
    ToolCall, ToolResult, Usage,
};

/// In a result's details: the id of the worker session that the call ran.
pub const WORKER: &str = "worker";

pub struct Draft {
    pub format: Agent,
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
    /// What each of them holds.
    pub contents: SpillVec<Content>,
    /// Where the next node goes, and in the end the leaf.
    pub leaf: Option<usize>,
    /// Whether the file goes on from an earlier one after a revert, so that its leaf is the session's.
    pub is_sequel: bool,
    /// What release 0.6.0 made of the same file, if that was another session.
    pub misread_as: Option<Box<Draft>>,
    pub ledger: Vec<Spend>,
    /// What could not be read of it, if its file holds other projects' sessions too.
    pub gaps: Vec<String>,
    /// By call id: the replies that await such a result, nearest last, each with the places of those calls.
    awaited: HashMap<String, Vec<(usize, VecDeque<usize>)>>,
}

pub struct Entry {
    pub parent: Option<usize>,
    /// Made from the source's lasting id for it. Without one its id comes from its content and its place.
    pub key: Option<NodeId>,
    pub at: Option<Timestamp>,
    pub kind: Kind,
    pub label: Option<String>,
    /// For a summary: the first node that stays in context.
    pub kept: Option<usize>,
    /// For a note: the node that it takes out of the context.
    pub excludes: Option<(usize, Exclusion)>,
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
            contents: SpillVec::default(),
            leaf: None,
            is_sequel: false,
            misread_as: None,

            ledger: Vec::new(),
            gaps: Vec::new(),
            awaited: HashMap::new(),
        }
    }

    /// The id here of the session that this draft's source calls `id`.
    pub fn session_id(&self, id: &str) -> SessionId {
        id.parse().unwrap_or_else(|_| SessionId::derived(&[self.format.as_str().as_bytes(), id.as_bytes()]))
    }

    /// Adds a node under the leaf, and makes it the leaf.
    pub fn push(&mut self, key: Option<String>, at: Option<Timestamp>, content: impl Into<Content>) -> usize {
        let index = self.nodes.len();
        let mut content = content.into();
        let parts =
            if let Content::Reply(reply) = &mut content { std::mem::take(&mut reply.parts) } else { Vec::new() };
        let kind = content.kind();
        let key = key.map(|key| NodeId::derived(&[kind.as_str().as_bytes(), key.as_bytes()]));
        let parent = self.leaf.replace(index);
        self.nodes.push(Entry { parent, key, at, kind, label: None, kept: None, excludes: None });
        self.contents.push(content);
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
        match self.contents.get_mut(index) {
            Content::Reply(reply) => Some(reply),
            _ => None,
        }
    }

    /// Adds to the reply at `index`.
    pub fn extend(&mut self, index: usize, parts: impl IntoIterator<Item = Part>) {
        let Content::Reply(reply) = self.contents.get_mut(index) else { return };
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
    pub fn answer(&mut self, id: &str, result: ToolResult, at: Option<Timestamp>, (gaps, line): (&Gaps, u64)) {
        match self.awaited(id) {
            Some(call) => call.result = result,
            None => {
                self.note(None, at, gaps.result_without_call(line, result));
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
        self.nodes.iter().any(|node| node.kind != Kind::Note)
    }
}
