//! Adding nodes to a held session. A [`Session`](crate::Session) and a [`Branch`](crate::Branch) both write through
//! this, and differ only in the parent that they name.

use jiff::Timestamp;
use rusqlite::params;

use super::session::write_holding;
use super::stream::{self, OpenReply};
use crate::store::SessionView;
use crate::store::db::lock::Token;
use crate::store::db::sql::{Sql, SqlResult, damaged};
use crate::store::rows::body::Packed;
use crate::store::rows::head::{Head, Spot};
use crate::store::rows::nodes::{self, Identity};
use crate::store::rows::{chunks, ledger, node_ids};
use crate::tree::RequestId;
use crate::{Content, Delta, Error, Kind, Node, NodeId, Reply, ReplyState, Result, Spend};

pub struct Writer {
    view: SessionView,
    token: Token,
    open: Option<OpenReply>,
}

/// Where a new node goes.
#[derive(Clone, Copy)]
pub enum Parent {
    /// Under the leaf, which moves to it.
    Leaf,
    Tip {
        tip: Option<NodeId>,
        takes_leaf_along: bool,
    },
}

impl Parent {
    /// Its place, and whether the leaf moves to the new node. A parent has to be sealed, so an open one is cut.
    fn prepare(self, sql: Sql, head: &mut Head) -> SqlResult<(Option<Spot>, bool)> {
        let (spot, takes_leaf_along) = match self {
            Self::Leaf => (head.leaf, true),
            Self::Tip { tip, takes_leaf_along } => (tip.map(|tip| head.find(sql, tip)).transpose()?, takes_leaf_along),
        };
        stream::cut_if_open(sql, head, spot)?;
        Ok((spot, takes_leaf_along && spot == head.leaf))
    }
}

impl Writer {
    pub fn new(view: SessionView, token: Token) -> Self {
        Self { view, token, open: None }
    }

    pub fn view(&self) -> &SessionView {
        &self.view
    }

    pub fn has_open_reply(&self) -> bool {
        self.open.is_some()
    }

    pub fn append(&mut self, parent: Parent, content: Content) -> Result<NodeId> {
        let addition = Addition::new(NodeId::random(), content, self.view.store().now())?;
        self.change(|sql, head| {
            if addition.append(sql, head, parent)? && addition.is_prompt() {
                sql.run("DELETE FROM redo WHERE session = ?", [head.key])?;
            }
            Ok(())
        })?;
        self.open = None;
        Ok(addition.identity.id)
    }

    pub fn open_reply(&mut self, parent: Parent, reply: &Reply) -> Result<NodeId> {
        let identity = Identity::new(NodeId::random(), self.view.store().now());
        let (mut open, start) = OpenReply::starting_as(reply)?;
        self.change(|sql, head| {
            let (parent, moves_leaf) = parent.prepare(sql, head)?;
            let spot = nodes::append(sql, head, parent, &identity, None)?;
            if moves_leaf {
                head.step_down(sql, spot)?;
                head.new_model.clone_from(&reply.model);
            }
            open.begin(sql, (head.key, spot.seq), reply, &start)
        })?;
        self.open = Some(open);
        Ok(identity.id)
    }

    pub fn stream(&mut self, deltas: &[Delta]) -> Result<()> {
        let key = self.view.key();
        let grown = self.with_open_reply(|sql, mut open| {
            deltas.iter().try_for_each(|delta| stream::log(sql, key, &mut open, delta)).map(|()| open)
        })?;
        self.open = Some(grown);
        Ok(())
    }

    pub fn seal(&mut self, state: ReplyState, reason: Option<&str>) -> Result<Node> {
        let now = self.view.store().now();
        let node = self.with_open_reply(|sql, open| {
            let mut head = Head::load(sql, self.view.key())?;
            stream::seal(sql, &mut head, open.seq, |reply, started| {
                reply.state = state;
                reply.cut_reason = reason.map(str::to_owned);
                reply.duration_ms = u64::try_from(now.as_millisecond() - started).ok();
            })?;
            head.save(sql, Some(now))?;
            nodes::read(self.view.db(), sql, head.key, open.seq)
        })?;
        self.open = None;
        Ok(node)
    }

    /// Returns the parent of the reply.
    pub fn discard_reply(&mut self) -> Result<Option<NodeId>> {
        let parent = self.with_open_reply(|sql, open| {
            let mut head = Head::load(sql, self.view.key())?;
            let reply = head.visible(sql, open.seq)?.ok_or_else(|| damaged("an open reply is missing"))?;
            if chunks::remove(sql, head.key, reply.seq)? > 1 {
                return Err(Error::Invalid("this reply has content; end it with `cut_reply`".to_owned()).into());
            }
            if head.leaf == Some(reply) {
                head.leaf = head.parent(sql, reply)?;
            }
            if head.on_chain(sql, reply)? {
                head.path_length = reply.depth;
            }
            head.nodes -= 1;
            head.save(sql, None)?;
            node_ids::remove(sql, head.key, head.id_of(sql, reply.seq)?)?;
            nodes::erase(sql, head.key, &[reply.seq])?;
            reply.parent.map(|parent| head.id_of(sql, parent)).transpose()
        })?;
        self.open = None;
        Ok(parent)
    }

    pub fn record(&self, spend: Spend) -> Result<()> {
        let spend = Spend { at: self.view.store().now(), ..spend };
        write_holding(&self.view, self.token, |sql| ledger::insert(sql, self.view.key(), &spend))
    }

    /// A write that changes the tree, and so makes the session the most recent one.
    pub fn change<T>(&self, work: impl FnOnce(Sql, &mut Head) -> SqlResult<T>) -> Result<T> {
        write_holding(&self.view, self.token, |sql| {
            let mut head = Head::load(sql, self.view.key())?;
            let value = work(sql, &mut head)?;
            head.save(sql, Some(self.view.store().now()))?;
            Ok(value)
        })
    }

    /// Another handle may have cut the reply, by moving the leaf from it.
    fn with_open_reply<T>(&self, work: impl FnOnce(Sql, OpenReply) -> SqlResult<T>) -> Result<T> {
        write_holding(&self.view, self.token, |sql| match self.open {
            Some(open) if chunks::is_open(sql, self.view.key(), open.seq)? => work(sql, open),
            _ => Err(Error::NoOpenReply.into()),
        })
    }
}

/// A node on its way in, prepared before the write lock is taken.
pub struct Addition {
    identity: Identity<'static>,
    packed: Packed,
    /// For a prompt, the title that it would give.
    title: Option<String>,
    model: Option<String>,
    spend: Option<Spend>,
    kept: Option<NodeId>,
}

impl Addition {
    pub fn new(id: NodeId, content: Content, now: Timestamp) -> Result<Self> {
        let (mut title, mut model, mut spend, mut kept) = (None, None, None, None);
        match &content {
            Content::Prompt(prompt) => title = Some(prompt.title()),
            Content::Reply(reply) => {
                model.clone_from(&reply.model);
                spend = reply.usage.map(|_| Spend::for_reply(RequestId::random(), now, reply));
            }
            Content::Summary(summary) => kept = summary.kept,
            Content::Note(_) => {}
        }
        Ok(Self { identity: Identity::new(id, now), packed: Packed::new(content)?, title, model, spend, kept })
    }

    pub fn is_prompt(&self) -> bool {
        self.packed.kind == Kind::Prompt
    }

    /// Returns whether the leaf has moved to it.
    pub fn append(&self, sql: Sql, head: &mut Head, parent: Parent) -> SqlResult<bool> {
        let (parent, moves_leaf) = parent.prepare(sql, head)?;
        if let Some(kept) = self.kept
            && !parent.map_or(Ok(false), |parent| head.is_at_or_above(sql, head.find(sql, kept)?, parent))?
        {
            return Err(Error::Invalid(format!("a summary cannot keep node {kept}, which is on another branch")).into());
        }
        let spot = nodes::append(sql, head, parent, &self.identity, Some(&self.packed))?;
        if let Some(title) = self.title.as_ref().filter(|_| head.untitled) {
            sql.run("UPDATE session SET title = ? WHERE key = ?", params![title, head.key])?;
            head.untitled = title.is_empty();
        }
        if let Some(spend) = &self.spend {
            ledger::insert(sql, head.key, spend)?;
        }
        if moves_leaf {
            head.step_down(sql, spot)?;
            head.new_model = self.model.clone().or(head.new_model.take());
        }
        Ok(moves_leaf)
    }
}
