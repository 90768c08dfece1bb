//! Finding and listing sessions.

use rusqlite::{Params, params};

use super::titles;
use super::view::SessionView;
use crate::store::Store;
use crate::store::db::sql::session_at;
use crate::store::rows::sessions::{State, locate, named, read_info, select_info};
use crate::tree::text;
use crate::{Error, Result, SessionId, SessionInfo};

/// How many candidates an ambiguous id reports.
pub const CANDIDATES: i64 = 8;

impl Store {
    /// As [`view`](Self::view), but a session that is not here is no error.
    pub(crate) fn view_if_known(&self, id: SessionId) -> Result<Option<SessionView>> {
        match self.view(id) {
            Err(Error::UnknownSession(_)) => Ok(None),
            view => view.map(Some),
        }
    }

    /// Opens a session for reading, whether or not it is held or in the trash.
    pub fn view(&self, id: SessionId) -> Result<SessionView> {
        match self.db.read(|sql| locate(sql, id))? {
            Some((key, State::Live | State::Trashed)) => Ok(SessionView::new(self.clone(), key, id)),
            _ => Err(Error::UnknownSession(id.to_string())),
        }
    }

    /// The session that `query` means: a UUID in any case, else a name, else the start or end of just one UUID,
    /// else the id that its own agent gave it.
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
            let with_digits = |state: State| {
                let query =
                    "SELECT id FROM session WHERE state = ?1 AND (hex(id) GLOB ?2 || '*' OR hex(id) GLOB '*' || ?2)
                             ORDER BY updated_at DESC LIMIT ?3";
                if is_hex {
                    sql.all(query, params![state, digits, CANDIDATES], |row| session_at(row, 0))
                } else {
                    Ok(vec![])
                }
            };
            let mut candidates = with_digits(State::Live)?;
            if candidates.is_empty() {
                // A copy or a fork has the same source, and came later.
                let imported = "SELECT id FROM session WHERE state = 'live'
                                AND iif(json_valid(meta), meta ->> '$.source.id', NULL) = ? ORDER BY key LIMIT 1";
                candidates = sql.all(imported, [query.trim()], |row| session_at(row, 0))?;
            }
            if candidates.is_empty() {
                let query = "SELECT id FROM session WHERE state = 'trashed' AND name_key = ? ORDER BY key DESC LIMIT 1";
                candidates = sql.all(query, [&name], |row| session_at(row, 0))?;
            }
            if candidates.is_empty() {
                candidates = with_digits(State::Trashed)?;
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
        self.keep_filtered(self.list(State::Live, -1)?)
    }

    /// Gives `visit` each of [`sessions`](Self::sessions).
    pub fn for_each_session(&self, visit: impl FnMut(SessionInfo)) -> Result<()> {
        self.sessions().map(|sessions| sessions.into_iter().for_each(visit))
    }

    /// As [`sessions`](Self::sessions), with the runs of subagents among them.
    pub fn sessions_with_workers(&self) -> Result<Vec<SessionInfo>> {
        let query =
            select_info!("state = 'live' AND (?1 IS NULL OR workspace = ?1) ORDER BY updated_at DESC, key DESC");
        self.keep_filtered(self.listed(query, [&self.workspace])?)
    }

    /// The first of [`sessions`](Self::sessions), without reading the others.
    pub fn most_recent(&self) -> Result<Option<SessionInfo>> {
        if *self.filter != Default::default() {
            return Ok(self.sessions()?.into_iter().next());
        }
        Ok(self.list(State::Live, 1)?.pop())
    }

    /// The sessions in the trash, most recently updated first.
    pub fn trashed_sessions(&self) -> Result<Vec<SessionInfo>> {
        self.keep_filtered(self.list(State::Trashed, -1)?)
    }

    fn list(&self, state: State, limit: i64) -> Result<Vec<SessionInfo>> {
        let query = select_info!(
            "state = ?1 AND (?2 IS NULL OR workspace = ?2) AND (origin_reason IS NOT 'worker' OR ?1 = 'trashed')
             ORDER BY updated_at DESC, key DESC LIMIT ?3"
        );
        self.listed(query, params![state, self.workspace, limit])
    }

    fn listed(&self, query: &str, params: impl Params) -> Result<Vec<SessionInfo>> {
        self.db.read(|sql| {
            let rows = sql.all(query, params, |row| Ok((row.get("key")?, read_info(&self.db, row)?)))?;
            let shown = |(key, mut info)| titles::conceal(&self.db, sql, key, &mut info).map(|()| info);
            rows.into_iter().map(shown).collect()
        })
    }
}

impl SessionView {
    /// The runs of its subagents, oldest first. The [origin](SessionInfo::origin) of each names the reply that began it.
    pub fn workers(&self) -> Result<Vec<SessionInfo>> {
        let query = select_info!("origin_reason = 'worker' AND origin_session = ? AND state = 'live' ORDER BY +key");
        self.store().listed(query, [self.id().0.as_bytes()])
    }
}
