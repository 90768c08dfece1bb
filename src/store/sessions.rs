//! Session rows: making, finding and listing them.

use rusqlite::{Row, params};
use serde_json::Value;
use uuid::Uuid;

use super::db::Db;
use super::head::{Head, SessionKey};
use super::lock::{Claim, LockRow};
use super::session::Addition;
use super::sql::{self, Sql, Step};
use super::{Session, SessionView, Store};
use crate::tree::text;
use crate::{Error, NodeId, Origin, OriginReason, Prompt, Result, SessionId, SessionInfo, TitleSource};

/// How many candidates an ambiguous id reports.
pub const CANDIDATES: i64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Importing,
    Live,
    Trashed,
    Erased,
}

impl State {
    fn from_word(word: &str) -> Option<Self> {
        match word {
            "importing" => Some(Self::Importing),
            "live" => Some(Self::Live),
            "trashed" => Some(Self::Trashed),
            "erased" => Some(Self::Erased),
            _ => None,
        }
    }
}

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
}

macro_rules! select_info {
    ($condition:literal) => {
        concat!(
            "SELECT id, name, title, title_source, workspace, created_at, updated_at, nodes, bytes, model,
                    origin_reason, origin_session, origin_node, state = 'trashed', token, pid, host, since
             FROM session LEFT JOIN lock ON lock.session = key WHERE ",
            $condition
        )
    };
}

impl Store {
    /// Makes an empty session and holds it.
    pub fn create_session(&self) -> Result<Session> {
        self.create_session_with(NewSession::default())
    }

    /// Makes a session and holds it.
    pub fn create_session_with(&self, new: NewSession) -> Result<Session> {
        let id = SessionId::random();
        let prompt = new.prompt.map(|prompt| Addition::new(prompt.into(), self.now())).transpose()?;
        self.hold(id, Claim::IfFree, |sql| {
            let key = self.insert_row(sql, id)?;
            let query = "UPDATE session SET state = 'live', options = ? WHERE key = ?";
            sql.run(query, params![sql::json_text(new.options.as_ref())?, key])?;
            set_name(sql, key, new.name.as_deref())?;
            if let Some(prompt) = prompt {
                let mut head = Head::load(sql, key)?;
                prompt.append(sql, &mut head)?;
                head.save(sql, None)?;
            }
            Ok(key)
        })
    }

    /// A bare row that nobody can see yet.
    pub(super) fn insert_row(&self, sql: Sql, id: SessionId) -> Step<SessionKey> {
        sql.insert(
            "INSERT INTO session (id, state, workspace, created_at, updated_at) VALUES (?1, 'importing', ?2, ?3, ?3)",
            params![id.0.as_bytes(), self.workspace.as_deref().unwrap_or_default(), self.now().as_millisecond()],
        )
    }

    /// Opens a session for reading, whether or not it is held or in the trash.
    pub fn view(&self, id: SessionId) -> Result<SessionView> {
        match self.db.read(|sql| locate(sql, id))? {
            Some((key, State::Live | State::Trashed)) => Ok(SessionView::new(self.clone(), key, id)),
            _ => Err(Error::UnknownSession(id.to_string())),
        }
    }

    /// The session that `query` means: a UUID in any case, else a name, else the start or end of just one UUID.
    /// A session in the trash is found only if no other matches.
    pub fn find(&self, query: &str) -> Result<SessionId> {
        let unknown = || Error::UnknownSession(query.to_owned());
        if let Ok(id) = query.trim().parse() {
            return self.view(id).map(|_| id).map_err(|error| match error {
                Error::UnknownSession(_) => unknown(),
                other => other,
            });
        }
        let (name, digits) = (text::name_key(query), query.trim().replace('-', "").to_ascii_uppercase());
        let is_hex = !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        self.db.read(|sql| {
            if let Some((_, id)) = named(sql, &name)? {
                return Ok(id);
            }
            let with_digits = |state| {
                let query =
                    "SELECT id FROM session WHERE state = ?1 AND (hex(id) GLOB ?2 || '*' OR hex(id) GLOB '*' || ?2)
                             ORDER BY updated_at DESC LIMIT ?3";
                if is_hex {
                    sql.all(query, params![state, digits, CANDIDATES], |row| id_at(row, 0))
                } else {
                    Ok(vec![])
                }
            };
            let mut candidates = with_digits("live")?;
            if candidates.is_empty() {
                let query = "SELECT id FROM session WHERE state = 'trashed' AND name_key = ? ORDER BY key DESC LIMIT 1";
                candidates = sql.all(query, [&name], |row| id_at(row, 0))?;
            }
            if candidates.is_empty() {
                candidates = with_digits("trashed")?;
            }
            match candidates[..] {
                [] => Err(unknown().into()),
                [id] => Ok(id),
                _ => Err(Error::AmbiguousSession { query: query.to_owned(), candidates }.into()),
            }
        })
    }

    /// The sessions, most recently updated first, without workers.
    pub fn sessions(&self) -> Result<Vec<SessionInfo>> {
        self.list("live", -1)
    }

    /// The first of [`sessions`](Self::sessions), without reading the others.
    pub fn most_recent(&self) -> Result<Option<SessionInfo>> {
        Ok(self.list("live", 1)?.pop())
    }

    /// The sessions in the trash, most recently updated first.
    pub fn trashed_sessions(&self) -> Result<Vec<SessionInfo>> {
        self.list("trashed", -1)
    }

    fn list(&self, state: &str, limit: i64) -> Result<Vec<SessionInfo>> {
        let query = select_info!(
            "state = ?1 AND (?2 IS NULL OR workspace = ?2) AND (origin_reason IS NOT 'worker' OR ?1 = 'trashed')
             ORDER BY updated_at DESC, key DESC LIMIT ?3"
        );
        self.db.read(|sql| sql.all(query, params![state, self.workspace, limit], |row| read_info(&self.db, row)))
    }
}

pub fn locate(sql: Sql, id: SessionId) -> Step<Option<(SessionKey, State)>> {
    let query = "SELECT key, state FROM session WHERE id = ?";
    sql.first(query, [id.0.as_bytes()], |row| Ok((row.get(0)?, sql::word(row, 1, State::from_word)?)))
}

pub fn info(db: &Db, sql: Sql, key: SessionKey) -> Step<SessionInfo> {
    let info = sql.first(select_info!("key = ?"), [key], |row| read_info(db, row))?;
    info.ok_or_else(|| sql::damaged("a session's row is missing"))
}

fn read_info(db: &Db, row: &Row) -> rusqlite::Result<SessionInfo> {
    let origin = |_: String| -> rusqlite::Result<Origin> {
        let node = row.get::<_, Option<_>>(12)?.map(NodeId);
        Ok(Origin { reason: sql::word(row, 10, OriginReason::from_word)?, session: id_at(row, 11)?, node })
    };
    Ok(SessionInfo {
        id: id_at(row, 0)?,
        name: row.get(1)?,
        title: row.get(2)?,
        title_source: sql::word(row, 3, TitleSource::from_word)?,
        workspace: Some(row.get_ref(4)?.as_str()?).filter(|workspace| !workspace.is_empty()).map(Into::into),
        created_at: sql::time(row.get(5)?),
        updated_at: sql::time(row.get(6)?),
        nodes: sql::count(row, 7)?,
        bytes: sql::count(row, 8)?,
        model: row.get(9)?,
        origin: row.get::<_, Option<String>>(10)?.map(origin).transpose()?,
        trashed: row.get(13)?,
        holder: LockRow::read(row, 14)?.and_then(|lock| lock.live_holder(db)),
    })
}

pub fn id_at(row: &Row, column: usize) -> rusqlite::Result<SessionId> {
    row.get(column).map(|bytes| SessionId(Uuid::from_bytes(bytes)))
}

/// The live session whose name folds to `name_key`.
pub fn named(sql: Sql, name_key: &str) -> Step<Option<(SessionKey, SessionId)>> {
    let query = "SELECT key, id FROM session WHERE name_key = ? AND state = 'live'";
    sql.first(query, [name_key], |row| Ok((row.get(0)?, id_at(row, 1)?)))
}

pub fn set_name(sql: Sql, key: SessionKey, name: Option<&str>) -> Step<()> {
    let name = name.map(text::valid_name).transpose()?;
    let name_key = name.map(text::name_key);
    if let (Some(name), Some(name_key)) = (name, &name_key)
        && let Some((_, by)) = named(sql, name_key)?.filter(|(owner, _)| *owner != key)
    {
        return Err(Error::NameTaken { name: name.to_owned(), by }.into());
    }
    sql.run("UPDATE session SET name = ?, name_key = ? WHERE key = ?", params![name, name_key, key]).map(drop)
}

pub fn set_model(sql: Sql, key: SessionKey, model: Option<&str>) -> Step<()> {
    let Some(model) = model else { return Ok(()) };
    sql.run("UPDATE session SET model = ?2 WHERE key = ?1 AND model IS NOT ?2", params![key, model]).map(drop)
}
