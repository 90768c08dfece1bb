//! The log of an open reply. Its holder, a reader and whoever finds its remains after a crash all fold it here.

use rusqlite::params;

use super::head::Seq;
use crate::store::db::sql::{SessionKey, Sql, SqlResult, damaged};
use crate::{Delta, Reply, ReplyState};

/// Returns the row's id.
pub fn add(sql: Sql, (session, seq): (SessionKey, Seq), kind: &str, data: &str) -> SqlResult<i64> {
    sql.insert("INSERT INTO chunk (session, seq, kind, data) VALUES (?, ?, ?, ?)", params![session, seq, kind, data])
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
        match kind.as_str() {
            "start" => reply = serde_json::from_str(&data).map_err(damaged)?,
            "text" => reply.apply(Delta::Text(data)),
            "reasoning" => reply.apply(Delta::Reasoning(data)),
            "output" => reply.apply(Delta::CallOutput(data)),
            _ => reply.apply(serde_json::from_str(&data).map_err(damaged)?),
        }
        Ok(true)
    })?;
    reply.state = ReplyState::Open;
    Ok(reply)
}
