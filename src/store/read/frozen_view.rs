//! A session as it was at one instant, read over many short transactions.
//!
//! One long transaction would do the same, but the log cannot be emptied behind it, so a stalled reader would let it
//! grow without bound. A sealed node never changes, so it is enough to note which nodes there were, and to check each
//! as it is read.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use foldhash::quality::FixedState;
use rusqlite::params;
use serde_json::Value;

use super::{context, paging, titles, view};
use crate::store::SessionView;
use crate::store::db::sql::{Fault, Sql, SqlResult};
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::nodes::{self, Stored};
use crate::store::rows::{body, chunks, sessions};
use crate::{Content, Error, Node, NodeId, Place, Prompt, Result, SessionInfo};

/// A stream reads this much in one transaction.
const PAGE_BYTES: u64 = 1 << 20;
const PAGE_NODES: usize = 512;
const PAGES_AHEAD: usize = 2;

/// Which nodes a frozen view holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Path,
    Tree,
    /// The tree, and which of its nodes are on the active path.
    TreeAndPath,
}

pub struct FrozenView {
    pub info: SessionInfo,
    pub options: Option<Value>,
    pub meta: Option<Value>,
    pub redo: Vec<Option<NodeId>>,
    pub place: Place,
    /// The leaf, or its parent if the leaf is still being written.
    pub leaf: Option<NodeId>,
    pub last_summary: Option<NodeId>,
    pub has_marks: bool,
    /// The prompt that gave the session its first title, even if it is in the trash.
    pub first_prompt: Option<Prompt>,
    /// Empty unless the scope is [`Scope::TreeAndPath`].
    pub active: HashSet<NodeId>,
    /// The last row of the ledger.
    pub ledger_end: i64,
    pub nodes: Pinned,
}

/// The nodes that there were.
#[derive(Clone)]
pub struct Pinned {
    view: SessionView,
    /// Each sealed one's place, and a hash of what can change about it.
    marks: Arc<[(Seq, u64)]>,
    /// The replies that had not been sealed, as far as they had got. None has a child, so they come last.
    open: Vec<Node>,
}

impl SessionView {
    /// The active path from its root, as it is at this call. Content is read as it is needed. If one of the nodes is
    /// erased or relabelled before it is read, the stream ends with [`Error::Changed`].
    pub fn path(&self) -> impl Iterator<Item = Result<Node>> + Send + use<> {
        stream(self.read(|sql, head| self.pin(sql, head, Scope::Path)))
    }

    /// As [`path`](Self::path), for every node outside the trash, in the order of appending. Parents come first.
    pub fn nodes(&self) -> impl Iterator<Item = Result<Node>> + Send + use<> {
        stream(self.read(|sql, head| self.pin(sql, head, Scope::Tree)))
    }

    pub(crate) fn frozen(&self, scope: Scope) -> Result<FrozenView> {
        self.read(|sql, head| {
            let nodes = self.pin(sql, head, scope)?;
            let leaf = head.leaf_id(sql)?;
            let growing = nodes.open.iter().find(|reply| Some(reply.id) == leaf && reply.content.is_open());
            let leaf = growing.map_or(leaf, |reply| reply.parent);
            let mut active = HashSet::new();
            if scope == Scope::TreeAndPath {
                let query =
                    "SELECT id FROM path CROSS JOIN node USING (session, seq) WHERE session = ? AND path.depth < ?";
                active.extend(sql.all(query, params![head.key, head.active_length()], |row| row.get(0).map(NodeId))?);
            }
            let last_summary = context::last_summary(sql, head, head.leaf)?;
            Ok(FrozenView {
                info: titles::shown_info(self.db(), sql, head.key)?,
                options: sessions::options(sql, head.key)?,
                meta: sessions::meta(sql, head.key)?,
                redo: view::redo_stack(sql, head)?,
                place: view::place(sql, head)?,
                leaf,
                last_summary: last_summary.map(|seq| head.id_of(sql, seq)).transpose()?,
                has_marks: sql
                    .value::<Seq>(
                        "SELECT seq FROM mark CROSS JOIN node USING (session, seq) WHERE session = ? AND trash IS NULL",
                        [head.key],
                    )?
                    .is_some(),
                first_prompt: self.first_prompt(sql, head)?,
                active,
                ledger_end: sql.value("SELECT max(rowid) FROM ledger WHERE session = ?", [head.key])?.unwrap_or(0),
                nodes,
            })
        })
    }

    fn first_prompt(&self, sql: Sql, head: &Head) -> SqlResult<Option<Prompt>> {
        let query = "SELECT seq FROM node WHERE session = ? AND kind = 'prompt' ORDER BY seq LIMIT 1";
        let Some(seq) = sql.value(query, [head.key])? else { return Ok(None) };
        match nodes::read(self.db(), sql, head.key, seq)?.content {
            Content::Prompt(prompt) => Ok(Some(prompt)),
            _ => Ok(None),
        }
    }

    fn pin(&self, sql: Sql, head: &Head, scope: Scope) -> SqlResult<Pinned> {
        let (query, end) = if scope == Scope::Path {
            let query = "SELECT seq, id, label, meta FROM path CROSS JOIN node USING (session, seq)
                WHERE session = ? AND path.depth < ? ORDER BY path.depth";
            (query, head.active_length().into())
        } else {
            let query =
                "SELECT seq, id, label, meta FROM node WHERE session = ? AND seq < ? AND trash IS NULL ORDER BY seq";
            (query, head.next_seq)
        };
        let mut marks = sql.all(query, [head.key, end], |row| {
            let label = row.get_ref(2)?.as_str_or_null()?;
            let meta = row.get_ref(3)?.as_str_or_null()?;
            Ok((row.get(0)?, mark((NodeId(row.get(1)?), label, meta))))
        })?;
        let mut open = Vec::new();
        for seq in chunks::open_replies(sql, head.key)? {
            if let Ok(place) = marks.binary_search_by_key(&seq, |(seq, _)| *seq) {
                marks.remove(place);
                open.push(nodes::read(self.db(), sql, head.key, seq)?);
            }
        }
        Ok(Pinned { view: self.clone(), marks: marks.into(), open })
    }
}

fn mark(identity: (NodeId, Option<&str>, Option<&str>)) -> u64 {
    FixedState::default().hash_one(identity)
}

impl Pinned {
    /// Fails if gc has begun to erase `node`. While this holds, the node's attachments are there too.
    pub fn ensure_kept(&self, node: NodeId) -> Result<()> {
        let query = "SELECT seq FROM node_id WHERE session = ? AND id = ?";
        let seq: Option<Seq> = self.view.db().read(|sql| sql.value(query, params![self.view.key(), node.0]))?;
        seq.map(drop).ok_or_else(|| self.changed())
    }

    fn changed(&self) -> Error {
        Error::Changed(self.view.id())
    }

    /// Gives `consume` the nodes in order, while a second thread reads ahead.
    pub fn read_ahead<T>(&self, consume: impl FnOnce(&mut dyn Iterator<Item = Result<Node>>) -> T) -> T {
        std::thread::scope(|scope| {
            let (sender, pages) = sync_channel(PAGES_AHEAD);
            let mut next_page = self.clone().pages();
            scope.spawn(move || {
                loop {
                    let page = next_page();
                    let may_have_more = page.as_ref().is_ok_and(|page| !page.is_empty());
                    // Nobody listens if the consumer has failed.
                    if sender.send(page).is_err() || !may_have_more {
                        return;
                    }
                }
            });
            consume(&mut self.clone().parsed(move || pages.recv().unwrap_or(Ok(Vec::new()))))
        })
    }

    /// Each call gives the next page.
    fn pages(self) -> impl FnMut() -> Result<Vec<Stored>> + Send {
        let mut start = 0;
        move || self.page(start).inspect(|page| start += page.len())
    }

    /// Some of the nodes from the one at `start`, and none if there are no more.
    fn page(&self, start: usize) -> Result<Vec<Stored>> {
        if start == self.marks.len() {
            return Ok(Vec::new());
        }
        self.view.db().read(|sql| {
            let mut page = Vec::new();
            let mut bytes = 0;
            let marks = &self.marks[start..self.marks.len().min(start + PAGE_NODES)];
            for run in marks.chunk_by(|one, next| one.0 + 1 == next.0) {
                let mut expected = run.iter();
                Stored::each(sql, self.view.key(), run[0].0..=run[run.len() - 1].0, |stored| {
                    if expected.next() != Some(&(stored.spot.seq, mark(stored.identity()))) {
                        return Err(self.changed().into());
                    }
                    bytes += stored.bytes;
                    page.push(stored);
                    Ok(bytes < PAGE_BYTES)
                })?;
                if bytes >= PAGE_BYTES {
                    break;
                }
                if expected.next().is_some() {
                    return Err(self.changed().into());
                }
            }
            Ok(page)
        })
    }

    /// The nodes of each page and then the open replies, up to the first failure.
    fn parsed(
        self,
        next_page: impl FnMut() -> Result<Vec<Stored>> + Send,
    ) -> impl Iterator<Item = Result<Node>> + Send {
        let open = self.open.clone().into_iter().map(Ok);
        let sealed = paging::pages(next_page).map(move |node| self.parse(node?));
        let mut has_failed = false;
        sealed.chain(open).take_while(move |node| !std::mem::replace(&mut has_failed, node.is_err()))
    }

    fn parse(&self, stored: Stored) -> Result<Node> {
        let db = self.view.db();
        let blob = |hash| -> SqlResult<_> {
            let bytes = db.read(|sql| body::read_blob(sql, hash)).map_err(Fault::from)?;
            if bytes.is_none() {
                self.ensure_kept(stored.identity().0)?;
            }
            Ok(bytes)
        };
        let content = body::unpack(stored.data.as_deref().unwrap_or_default(), blob);
        content.and_then(|content| stored.with(content)).map_err(|fault| db.error(fault))
    }
}

fn stream(pinned: Result<Pinned>) -> impl Iterator<Item = Result<Node>> + Send {
    let (nodes, failure) = match pinned {
        Ok(pinned) => (Some(pinned.clone().parsed(pinned.pages())), None),
        Err(error) => (None, Some(Err(error))),
    };
    nodes.into_iter().flatten().chain(failure)
}
