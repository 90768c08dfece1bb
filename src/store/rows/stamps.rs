//! When each field that can change was last changed. Sync goes by these.

use jiff::Timestamp;
use rusqlite::params;

use crate::NodeId;
use crate::store::db::sql::{SessionKey, Sql, SqlResult};

/// Unix milliseconds, or later than that where a clock was wrong. Zero is a field that nobody has changed.
pub type Clock = i64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Field {
    Title,
    Name,
    Options,
    Label(NodeId),
    /// Whether this subtree, or the whole session, is in the trash.
    Trash(Option<NodeId>),
    /// Grows when the user imports a session that was erased, which overrules that erasure.
    Generation,
}

impl Field {
    fn columns(&self) -> (&[u8], &'static str) {
        match self {
            Self::Title => (&[], "title"),
            Self::Name => (&[], "name"),
            Self::Options => (&[], "options"),
            Self::Label(node) => (&node.0, "label"),
            Self::Trash(Some(node)) => (&node.0, "trash"),
            Self::Trash(None) => (&[], "trash"),
            Self::Generation => (&[], "generation"),
        }
    }
}

/// For a change that the user made. It is later than every change that this store has seen of the session.
pub fn touch(sql: Sql, session: SessionKey, field: Field, now: Timestamp) -> SqlResult<()> {
    let latest: Clock = sql.value("SELECT max(clock) FROM stamp WHERE session = ?", [session])?.unwrap_or(0);
    set(sql, session, field, latest.saturating_add(1).max(now.as_millisecond()))
}

/// For a change that the program made. It replaces the field's value, and loses to any that a user made meanwhile.
pub fn nudge(sql: Sql, session: SessionKey, field: Field) -> SqlResult<()> {
    set(sql, session, field, get(sql, session, field)?.saturating_add(1))
}

pub fn get(sql: Sql, session: SessionKey, field: Field) -> SqlResult<Clock> {
    let (node, field) = field.columns();
    let query = "SELECT clock FROM stamp WHERE session = ? AND node = ? AND field = ?";
    Ok(sql.value(query, params![session, node, field])?.unwrap_or(0))
}

pub fn set(sql: Sql, session: SessionKey, field: Field, clock: Clock) -> SqlResult<()> {
    let (node, field) = field.columns();
    sql.run("INSERT OR REPLACE INTO stamp VALUES (?, ?, ?, ?)", params![session, node, field, clock]).map(drop)
}

/// The nodes that have a stamp of the kind that `field` makes.
pub fn of_nodes(sql: Sql, session: SessionKey, field: fn(NodeId) -> Field) -> SqlResult<Vec<(NodeId, Clock)>> {
    let query = "SELECT node, clock FROM stamp WHERE session = ? AND field = ? AND length(node) = 8";
    let field = field(NodeId([0; 8]));
    sql.all(query, params![session, field.columns().1], |row| Ok((NodeId(row.get(0)?), row.get(1)?)))
}
