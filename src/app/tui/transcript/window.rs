//! The stretch of a path that is in memory. It slides as the reader scrolls, and grows as a turn runs.

use std::collections::VecDeque;

use anyhow::Result;
use shuvarie::{Content, Delta, Kind, Node, NodeId, ReplyState, SessionId, SessionView};

use super::entry::{Entry, Turn};

pub const PAGE_NODES: usize = 30;
const MOST_NODES: usize = 300;

/// A stretch of a path, as it was read.
pub struct Page {
    pub session: SessionId,
    pub entries: Vec<Entry>,
    /// Where the path ends.
    pub end: Option<NodeId>,
}

impl Page {
    /// The end of the active path.
    pub fn last(session: &SessionView) -> Result<Self> {
        Self::ending(session, session.last(PAGE_NODES)?)
    }

    /// A path that ends with the last of `nodes`.
    pub fn ending(session: &SessionView, nodes: Vec<Node>) -> Result<Self> {
        let end = nodes.last().map(|node| node.id);
        Ok(Self { session: session.id(), entries: entries(session, nodes)?, end })
    }

    /// The nodes on either side of `node`, on whichever branch it is.
    pub fn around(session: &SessionView, node: NodeId) -> Result<Self> {
        let end = if session.is_active(node)? { session.leaf()? } else { Some(session.tip(node)?) };
        let mut nodes = session.before(node, PAGE_NODES / 3)?;
        nodes.push(session.node(node)?);
        nodes.extend(session.after(node, PAGE_NODES - nodes.len())?);
        Ok(Self { session: session.id(), entries: entries(session, nodes)?, end })
    }
}

pub fn entries(session: &SessionView, nodes: Vec<Node>) -> Result<Vec<Entry>> {
    let exclusions = nodes.last().map(|last| session.exclusions_at(last.id)).transpose()?.unwrap_or_default();
    let entry = |node: Node| {
        let branch = Entry::rank(session, &node)?;
        let mut entry = Entry::new(node, branch);
        entry.exclusion = exclusions.of(entry.id());
        Ok(entry)
    };
    nodes.into_iter().map(entry).collect()
}

#[derive(Default)]
pub struct Window {
    pub entries: VecDeque<Entry>,
    pub end: Option<NodeId>,
    /// The path's last node while the window is elsewhere. If that is streaming, a copy read later would miss deltas
    /// or get them twice.
    detached_end: Option<Entry>,
}

impl Window {
    pub fn new(entries: Vec<Entry>, end: Option<NodeId>) -> Self {
        let mut window = Self { entries: entries.into(), end, detached_end: None };
        window.mark_turns();
        window
    }

    pub fn position(&self, node: NodeId) -> Option<usize> {
        self.entries.iter().position(|entry| entry.id() == node)
    }

    pub fn has_start(&self) -> bool {
        self.entries.front().is_none_or(|first| first.node.parent.is_none())
    }

    pub fn has_end(&self) -> bool {
        self.entries.back().map(Entry::id) == self.end
    }

    /// Takes a new last node of the path, or a newer state of one that it has.
    pub fn put(&mut self, entry: Entry) {
        match self.position(entry.id()) {
            Some(index) => self.entries[index] = entry,
            None => {
                self.end = Some(entry.id());
                self.detached_end = Some(entry);
                self.attach_end();
            }
        }
        self.mark_turns();
    }

    pub fn stream(&mut self, deltas: Vec<Delta>) {
        let end = self.detached_end.as_mut().or(self.entries.back_mut());
        if let Some(open) = end.filter(|entry| Some(entry.id()) == self.end) {
            open.apply(deltas);
        }
    }

    pub fn prepend(&mut self, older: Vec<Entry>) {
        if older.last().map(Entry::id) == self.entries.front().and_then(|first| first.node.parent) {
            older.into_iter().rev().for_each(|entry| self.entries.push_front(entry));
            self.mark_turns();
        }
    }

    /// The store may be ahead of what has been announced; that part is left for its announcement.
    pub fn append(&mut self, newer: Vec<Entry>) {
        let before = self.entries.len();
        for entry in newer {
            self.attach_end();
            if self.has_end() || self.entries.back().is_some_and(|last| entry.node.parent != Some(last.id())) {
                break;
            }
            let own = self.detached_end.take_if(|end| end.id() == entry.id());
            self.entries.push_back(own.unwrap_or(entry));
        }
        self.attach_end();
        // Another process has moved the leaf. Asking again would get no further.
        if self.entries.len() == before {
            self.end = self.entries.back().map(Entry::id);
            self.detached_end = None;
        }
        self.mark_turns();
    }

    /// Moves to another stretch of the same path.
    pub fn jump(&mut self, entries: Vec<Entry>) {
        self.drop_from(0);
        self.append(entries);
    }

    /// Lets go of what is furthest from the entry `near`.
    pub fn trim(&mut self, near: usize) {
        if self.entries.len() > MOST_NODES {
            self.drop_from((near + MOST_NODES / 2).min(self.entries.len()));
            self.entries.drain(..near.saturating_sub(MOST_NODES / 2));
        }
    }

    fn drop_from(&mut self, index: usize) {
        let last = self.entries.drain(index..).next_back();
        if let Some(end) = last.filter(|last| Some(last.id()) == self.end) {
            self.detached_end = Some(end);
        }
    }

    fn attach_end(&mut self) {
        let last = self.entries.back().map(Entry::id);
        self.entries.extend(self.detached_end.take_if(|end| end.node.parent == last));
    }

    /// Finds the replies that end a turn, and adds up how long each turn took.
    fn mark_turns(&mut self) {
        let mut took = None;
        for index in 0..self.entries.len() {
            let mut later = self.entries.range(index + 1..).map(|entry| entry.node.content.kind());
            let next = later.find(|kind| matches!(kind, Kind::Prompt | Kind::Reply));
            let entry = &mut self.entries[index];
            match &entry.node.content {
                Content::Prompt(_) => took = Some(0),
                Content::Reply(reply) => {
                    took = took.zip(reply.duration_ms).map(|(before, own)| before + own);
                    let is_done = reply.state == ReplyState::Complete && !reply.awaits_continuation();
                    let ends = next.map_or(is_done, |next| next == Kind::Prompt);
                    entry.set_turn(if ends { Turn::Ends(took) } else { Turn::GoesOn });
                }
                Content::Summary(_) | Content::Note(_) => {}
            }
        }
    }
}
