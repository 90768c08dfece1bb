//! The log of an open reply. Its holder, a reader and whoever finds its remains after a crash all fold it here.

use rusqlite::params;

use super::head::Seq;
use crate::store::db::sql::{SessionKey, Sql, SqlResult, damaged};
use crate::tree::spelled;
use crate::{Delta, Reply, ReplyState};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ChunkKind {
    /// The reply as it was opened, in JSON.
    #[default]
    Start,
    Text,
    Reasoning,
    Output,
    /// Any other delta, in JSON.
    Delta,
}

spelled!(ChunkKind { Start => "start", Text => "text", Reasoning => "reasoning", Output => "output", Delta => "delta" });

/// Returns the row's id.
pub fn add(sql: Sql, (session, seq): (SessionKey, Seq), kind: ChunkKind, data: &str) -> SqlResult<i64> {
    sql.insert(
        "INSERT INTO chunk (session, seq, kind, data) VALUES (?, ?, ?, ?)",
        params![session, seq, kind.as_str(), data],
    )
}

/// Oldest first.
pub fn open_replies(sql: Sql, session: SessionKey) -> SqlResult<Vec<Seq>> {
    sql.values("SELECT DISTINCT seq FROM chunk WHERE session = ? ORDER BY seq", [session])
}

pub fn is_open(sql: Sql, session: SessionKey, seq: Seq) -> SqlResult<bool> {
    Ok(sql.value::<i64>("SELECT 1 FROM chunk WHERE session = ? AND seq = ?", [session, seq])?.is_some())
}

/// Returns how many rows the log had.
pub fn remove(sql: Sql, session: SessionKey, seq: Seq) -> SqlResult<usize> {
    sql.run("DELETE FROM chunk WHERE session = ? AND seq = ?", [session, seq])
}

/// An open reply, as far as it has got.
pub fn fold(sql: Sql, session: SessionKey, seq: Seq) -> SqlResult<Reply> {
    let mut reply = Reply::default();
    sql.each("SELECT kind, data FROM chunk WHERE session = ? AND seq = ? ORDER BY id", [session, seq], |row| {
        let (kind, data): (String, String) = (row.get(0)?, row.get(1)?);
        match ChunkKind::from_word(&kind).ok_or_else(|| damaged("a chunk's kind is unknown"))? {
            ChunkKind::Start => reply = serde_json::from_str(&data).map_err(damaged)?,
            ChunkKind::Text => reply.apply(Delta::Text(data)),
            ChunkKind::Reasoning => reply.apply(Delta::Reasoning(data)),
            ChunkKind::Output => reply.apply(Delta::CallOutput(data)),
            ChunkKind::Delta => reply.apply(serde_json::from_str(&data).map_err(damaged)?),
        }
        Ok(true)
    })?;
    reply.state = ReplyState::Open;
    Ok(reply)
}
