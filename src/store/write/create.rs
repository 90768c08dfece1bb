//! Making a session.

use rusqlite::params;
use serde_json::Value;

use super::session::Session;
use super::writer::{Addition, Parent};
use crate::store::Store;
use crate::store::db::lock::Claim;
use crate::store::db::sql::{self, SessionKey, Sql, SqlResult};
use crate::store::rows::head::Head;
use crate::store::rows::sessions::set_name;
use crate::{NodeId, Prompt, Result, SessionId};

/// What a session starts with. It gets all of this or is not made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewSession {
    /// Its name.
    pub name: Option<String>,
    /// Its inference options.
    pub options: Option<Value>,
    /// Its first node.
    pub prompt: Option<Prompt>,
    /// For a caller that has to name the session before it exists. No other session may have it.
    pub id: Option<SessionId>,
    /// The session and the reply whose call this is a [worker](crate::OriginReason::Worker) for.
    pub worker_of: Option<(SessionId, NodeId)>,
}

impl Store {
    /// Makes an empty session and holds it.
    pub fn create_session(&self) -> Result<Session> {
        self.create_session_with(NewSession::default())
    }

    /// Makes a session and holds it.
    pub fn create_session_with(&self, new: NewSession) -> Result<Session> {
        let id = new.id.unwrap_or_else(SessionId::random);
        let prompt = new.prompt.map(|prompt| Addition::new(NodeId::random(), prompt.into(), self.now())).transpose()?;
        self.hold(id, Claim::IfFree, |sql| {
            let key = self.insert_row(sql, id)?;
            let query = "UPDATE session SET state = 'live', options = ? WHERE key = ?";
            sql.run(query, params![sql::json_text(new.options.as_ref())?, key])?;
            if let Some((session, reply)) = new.worker_of {
                let query =
                    "UPDATE session SET origin_reason = 'worker', origin_session = ?, origin_node = ? WHERE key = ?";
                sql.run(query, params![session.0.as_bytes(), reply.0, key])?;
            }
            set_name(sql, key, new.name.as_deref())?;
            if let Some(prompt) = prompt {
                let mut head = Head::load(sql, key)?;
                prompt.append(sql, &mut head, Parent::Leaf)?;
                head.save(sql, None)?;
            }
            Ok(key)
        })
    }

    /// A bare row that nobody can see yet.
    pub(in crate::store) fn insert_row(&self, sql: Sql, id: SessionId) -> SqlResult<SessionKey> {
        sql.insert(
            "INSERT INTO session (id, state, workspace, created_at, updated_at) VALUES (?1, 'importing', ?2, ?3, ?3)",
            params![id.0.as_bytes(), self.workspace.as_deref().unwrap_or_default(), self.now().as_millisecond()],
        )
    }
}
