//! An open reply: a log of deltas, each committed before it is shown, and folded into a body at the end.
//!
//! Text is added to the log's last row until that reaches [`CHUNK_BYTES`], so a reply costs its length and not the
//! square of it.

use rusqlite::params;

use crate::limits::{self, NODE_BYTES};
use crate::store::Session;
use crate::store::db::sql::{self, SessionKey, Sql, Step};
use crate::store::rows::body::{Blob, Packed};
use crate::store::rows::head::Head;
use crate::store::rows::nodes::{self, Identity};
use crate::store::rows::{chunks, ledger, node_ids};
use crate::tree::RequestId;
use crate::{Delta, Error, Node, NodeId, Part, Reply, ReplyState, Result, Spend, ToolCall};

const CHUNK_BYTES: usize = 2000;

/// The end of the log, which spares each chunk a lookup.
#[derive(Clone, Copy, Default)]
pub struct Tail {
    row: i64,
    kind: &'static str,
    row_bytes: usize,
    reply_bytes: u64,
    /// What the running call has printed, which its result will replace.
    output_bytes: u64,
    /// What the log holds besides text: ids, signatures, details and the JSON around them.
    detail_bytes: u64,
    attachment_bytes: u64,
}

impl Tail {
    /// A reply is refused as it passes a limit, while it can still be sealed.
    fn ensure_sealable(&self) -> Result<()> {
        limits::ensure_within("a reply", (self.reply_bytes + self.output_bytes).max(self.detail_bytes), NODE_BYTES)
    }
}

impl Session {
    /// Appends an open reply that starts as `reply`, which usually holds only its model and provider.
    ///
    /// Any other change to the tree ends an open reply as cut, and so does the next holder after a crash.
    pub fn open_reply(&mut self, reply: Reply) -> Result<NodeId> {
        let identity = Identity::new(NodeId::random(), self.store().now());
        let reply_bytes = reply.parts.iter().map(Part::text_bytes).sum();
        let start = to_json(&reply);
        let attachment_bytes = limits::add_attachments(0, reply.parts.iter().flat_map(Part::attachments))?;
        let tail =
            Tail { reply_bytes, attachment_bytes, detail_bytes: start.len() as u64 - reply_bytes, ..Tail::default() };
        tail.ensure_sealable()?;
        reply.calls().try_for_each(|call| limits::ensure_shallow(call.result.details.as_ref()))?;
        self.change(|sql, head| {
            let seq = head.next_seq;
            nodes::append(sql, head, &identity, None)?;
            for attachment in reply.parts.iter().flat_map(Part::attachments) {
                Blob::of(attachment)?.store(sql, head.key, seq)?;
            }
            head.new_model.clone_from(&reply.model);
            chunks::add(sql, head.key, "start", &start)
        })?;
        self.tail = Some(tail);
        Ok(identity.id)
    }

    /// Adds to the open reply, in one commit. Once this returns the deltas outlast the process, and may be shown.
    pub fn stream(&mut self, deltas: &[Delta]) -> Result<()> {
        let mut tail = self.tail.ok_or_else(no_open_reply)?;
        let key = self.key();
        self.write(|sql| deltas.iter().try_for_each(|delta| log(sql, key, &mut tail, delta)))?;
        self.tail = Some(tail);
        Ok(())
    }

    /// Seals the open reply as complete, or as cut if a call is still without its result.
    pub fn finish_reply(&mut self) -> Result<Node> {
        self.seal(ReplyState::Complete, None)
    }

    /// Seals the open reply as cut, keeping all that it has.
    pub fn cut_reply(&mut self, reason: &str) -> Result<Node> {
        self.seal(ReplyState::Cut, Some(reason))
    }

    /// Removes an open reply that nothing was streamed to, as when its request was refused. It leaves no ledger row.
    pub fn discard_reply(&mut self) -> Result<()> {
        let key = self.key();
        self.write(|sql| {
            let mut head = Head::load(sql, key)?;
            let leaf = head.leaf.filter(|_| head.open).ok_or_else(no_open_reply)?;
            if sql.run("DELETE FROM chunk WHERE session = ?", [key])? > 1 {
                return Err(Error::Invalid("this reply has content; end it with `cut_reply`".to_owned()).into());
            }
            head.leaf = head.parent(sql, leaf)?;
            head.path_length = leaf.depth;
            head.nodes -= 1;
            head.save(sql, None)?;
            node_ids::remove(sql, key, head.id_of(sql, leaf.seq)?)?;
            nodes::erase(sql, key, &[leaf.seq])
        })?;
        self.tail = None;
        Ok(())
    }

    fn seal(&mut self, state: ReplyState, reason: Option<&str>) -> Result<Node> {
        let (key, now) = (self.key(), self.store().now());
        let node = self.write(|sql| {
            let mut head = Head::load(sql, key)?;
            let leaf = head.leaf.filter(|_| head.open).ok_or_else(no_open_reply)?;
            seal(sql, &mut head, |reply, started| {
                reply.state = state;
                reply.cut_reason = reason.map(str::to_owned);
                reply.duration_ms = u64::try_from(now.as_millisecond() - started).ok();
            })?;
            head.save(sql, Some(now))?;
            nodes::read(self.db(), sql, key, leaf.seq)
        })?;
        self.tail = None;
        Ok(node)
    }
}

fn no_open_reply() -> Error {
    Error::Invalid("no reply is open; call `open_reply` first".to_owned())
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("replies have only string keys")
}

fn log(sql: Sql, session: SessionKey, tail: &mut Tail, delta: &Delta) -> Step<()> {
    let (kind, data) = match delta {
        Delta::Text(text) => ("text", text),
        Delta::Reasoning(text) => ("reasoning", text),
        Delta::CallOutput(text) => ("output", text),
        other => ("delta", &to_json(other)),
    };
    let text_bytes = match delta {
        Delta::Text(text) | Delta::Reasoning(text) => text.len(),
        Delta::Call(call) => call.arguments.len() + call.result.text_bytes(),
        Delta::CallFinished(result) => result.text_bytes(),
        _ => 0,
    };
    tail.reply_bytes += text_bytes as u64;
    match delta {
        Delta::CallOutput(text) => tail.output_bytes += text.len() as u64,
        Delta::CallFinished(_) => tail.output_bytes = 0,
        _ => {}
    }
    if kind == "delta" {
        tail.detail_bytes += (data.len() - text_bytes) as u64;
    }
    tail.ensure_sealable()?;
    let attachments = match delta {
        Delta::Call(ToolCall { result, .. }) | Delta::CallFinished(result) => {
            limits::ensure_shallow(result.details.as_ref())?;
            result.attachments.as_slice()
        }
        Delta::Media(media) => std::slice::from_ref(media),
        _ => &[],
    };
    tail.attachment_bytes = limits::add_attachments(tail.attachment_bytes, attachments)?;
    for attachment in attachments {
        Blob::of(attachment)?.store(sql, session, Head::load(sql, session)?.next_seq - 1)?;
    }

    if kind == tail.kind && kind != "delta" && tail.row_bytes + data.len() <= CHUNK_BYTES {
        sql.run("UPDATE chunk SET data = data || ? WHERE id = ?", params![data, tail.row])?;
        tail.row_bytes += data.len();
    } else {
        *tail = Tail { row: chunks::add(sql, session, kind, data)?, kind, row_bytes: data.len(), ..*tail };
    }
    Ok(())
}

/// Seals the leaf if it is open. Unless `end`, which gets the starting time, says otherwise, it ends as cut.
pub fn seal(sql: Sql, head: &mut Head, end: impl FnOnce(&mut Reply, i64)) -> Step<()> {
    let Some(leaf) = head.leaf.filter(|_| head.open) else { return Ok(()) };
    let mut reply = chunks::fold(sql, head.key)?;
    let started = sql.value("SELECT created_at FROM node WHERE session = ? AND seq = ?", [head.key, leaf.seq])?;
    let started = started.unwrap_or_default();
    end(&mut reply, started);
    ledger::insert(sql, head.key, &Spend::for_reply(RequestId::random(), sql::time(started), &reply))?;
    let packed = Packed::new(reply.into())?;
    let body = packed.store(sql, head.key, leaf.seq)?;
    sql.run(
        "UPDATE node SET body = ?, cut = ?, bytes = ?, preview = ? WHERE session = ? AND seq = ?",
        params![body, packed.cut, packed.bytes, packed.preview, head.key, leaf.seq],
    )?;
    sql.run("DELETE FROM chunk WHERE session = ?", [head.key])?;
    head.bytes += packed.bytes;
    head.open = false;
    Ok(())
}
