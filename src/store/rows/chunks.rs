//! The log of an open reply. Its holder, a reader and whoever finds its remains after a crash all fold it here.

use rusqlite::params;

use crate::store::db::sql::{SessionKey, Sql, Step, damaged};
use crate::{Delta, Reply, ReplyState};

/// Returns the row's id.
pub fn add(sql: Sql, session: SessionKey, kind: &str, data: &str) -> Step<i64> {
    sql.insert("INSERT INTO chunk (session, kind, data) VALUES (?, ?, ?)", params![session, kind, data])
}

/// The session's open reply, as far as it has got.
pub fn fold(sql: Sql, session: SessionKey) -> Step<Reply> {
    let mut reply = Reply::default();
    sql.each("SELECT kind, data FROM chunk WHERE session = ? ORDER BY id", [session], |row| {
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
