//! An open reply: a log of deltas, each committed before it is shown, and folded into a body at the end.
//!
//! Text is added to the log's last row until that reaches [`CHUNK_BYTES`], so a reply costs its length and not the
//! square of it.

use rusqlite::params;

use crate::limits::{self, NODE_BYTES};
use crate::store::db::sql::{self, SessionKey, Sql, SqlResult};
use crate::store::rows::body::{Blob, Packed};
use crate::store::rows::chunks::ChunkKind;
use crate::store::rows::head::{Head, Seq, Spot};
use crate::store::rows::{chunks, ledger};
use crate::tree::RequestId;
use crate::{Delta, Part, Reply, Result, Spend, ToolCall};

const CHUNK_BYTES: usize = 2000;

/// What its writer keeps of an open reply, which spares each chunk reading the log.
#[derive(Clone, Copy, Default)]
pub struct OpenReply {
    pub seq: Seq,
    /// The last row of the log.
    row: i64,
    kind: ChunkKind,
    row_bytes: usize,
    reply_bytes: u64,
    /// What the running call has printed, which its result will replace.
    output_bytes: u64,
    /// What the log holds besides text: ids, signatures, details and the JSON around them.
    detail_bytes: u64,
    attachment_bytes: u64,
}

impl OpenReply {
    /// Refuses a reply that could not be sealed. Returns the first row of its log too.
    pub fn starting_as(reply: &Reply) -> Result<(Self, String)> {
        let reply_bytes = reply.parts.iter().map(Part::text_bytes).sum();
        let start = to_json(reply);
        let attachment_bytes = limits::add_attachments(0, reply.parts.iter().flat_map(Part::attachments))?;
        let detail_bytes = start.len() as u64 - reply_bytes;
        let open = Self { reply_bytes, attachment_bytes, detail_bytes, ..Self::default() };
        open.ensure_sealable()?;
        reply.calls().try_for_each(|call| limits::ensure_shallow(call.result.details.as_ref()))?;
        Ok((open, start))
    }

    /// Begins the log of the node `seq`.
    pub fn begin(&mut self, sql: Sql, (session, seq): (SessionKey, Seq), reply: &Reply, start: &str) -> SqlResult<()> {
        self.seq = seq;
        for attachment in reply.parts.iter().flat_map(Part::attachments) {
            Blob::of(attachment)?.store(sql, session, seq)?;
        }
        chunks::add(sql, (session, seq), ChunkKind::Start, start).map(drop)
    }

    /// A reply is refused as it passes a limit, while it can still be sealed.
    fn ensure_sealable(&self) -> Result<()> {
        limits::ensure_within("a reply", (self.reply_bytes + self.output_bytes).max(self.detail_bytes), NODE_BYTES)
    }
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("replies have only string keys")
}

pub fn log(sql: Sql, session: SessionKey, open: &mut OpenReply, delta: &Delta) -> SqlResult<()> {
    let (kind, data) = match delta {
        Delta::Text(text) => (ChunkKind::Text, text),
        Delta::Reasoning(text) => (ChunkKind::Reasoning, text),
        Delta::CallOutput(text) => (ChunkKind::Output, text),
        other => (ChunkKind::Delta, &to_json(other)),
    };
    let text_bytes = match delta {
        Delta::Text(text) | Delta::Reasoning(text) => text.len(),
        Delta::Call(call) => call.arguments.len() + call.result.text_bytes(),
        Delta::CallFinished(result) => result.text_bytes(),
        _ => 0,
    };
    open.reply_bytes += text_bytes as u64;
    match delta {
        Delta::CallOutput(text) => open.output_bytes += text.len() as u64,
        Delta::CallFinished(_) => open.output_bytes = 0,
        _ => {}
    }
    if kind == ChunkKind::Delta {
        open.detail_bytes += (data.len() - text_bytes) as u64;
    }
    open.ensure_sealable()?;
    let attachments = match delta {
        Delta::Call(ToolCall { result, .. }) | Delta::CallFinished(result) => {
            limits::ensure_shallow(result.details.as_ref())?;
            result.attachments.as_slice()
        }
        Delta::Media(media) => std::slice::from_ref(media),
        _ => &[],
    };
    open.attachment_bytes = limits::add_attachments(open.attachment_bytes, attachments)?;
    for attachment in attachments {
        Blob::of(attachment)?.store(sql, session, open.seq)?;
    }

    if kind == open.kind && kind != ChunkKind::Delta && open.row_bytes + data.len() <= CHUNK_BYTES {
        sql.run("UPDATE chunk SET data = data || ? WHERE id = ?", params![data, open.row])?;
        open.row_bytes += data.len();
    } else {
        *open =
            OpenReply { row: chunks::add(sql, (session, open.seq), kind, data)?, kind, row_bytes: data.len(), ..*open };
    }
    Ok(())
}

/// Seals the open reply `seq`. Unless `end`, which gets the starting time, says otherwise, it ends as cut.
pub fn seal(sql: Sql, head: &mut Head, seq: Seq, end: impl FnOnce(&mut Reply, i64)) -> SqlResult<()> {
    let mut reply = chunks::fold(sql, head.key, seq)?;
    let started = sql.value("SELECT created_at FROM node WHERE session = ? AND seq = ?", [head.key, seq])?;
    let started = started.unwrap_or_default();
    end(&mut reply, started);
    ledger::insert(sql, head.key, &Spend::for_reply(RequestId::random(), sql::time(started), &reply))?;
    let packed = Packed::new(reply.into())?;
    let body = packed.store(sql, head.key, seq)?;
    sql.run(
        "UPDATE node SET body = ?, cut = ?, bytes = ?, preview = ? WHERE session = ? AND seq = ?",
        params![body, packed.cut, packed.bytes, packed.preview, head.key, seq],
    )?;
    head.bytes += packed.bytes;
    chunks::remove(sql, head.key, seq).map(drop)
}

/// Seals `node` as cut, if it is an open reply.
pub fn cut_if_open(sql: Sql, head: &mut Head, node: Option<Spot>) -> SqlResult<()> {
    match node {
        Some(node) if chunks::is_open(sql, head.key, node.seq)? => seal(sql, head, node.seq, |_, _| {}),
        _ => Ok(()),
    }
}

/// Seals every open reply of the session as cut. Returns whether there were any.
pub fn cut_all(sql: Sql, head: &mut Head) -> SqlResult<bool> {
    let open = chunks::open_replies(sql, head.key)?;
    open.iter().try_for_each(|seq| seal(sql, head, *seq, |_, _| {}))?;
    Ok(!open.is_empty())
}
