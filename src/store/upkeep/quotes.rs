//! Erased text must not live on in a session's title or draft.

use std::collections::HashSet;

use rusqlite::params;

use crate::store::Session;
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::read::titles::{self, PromptRow};
use crate::store::rows::head::Seq;
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::{nodes, sessions};
use crate::{NodeId, Result, SessionInfo, TitleSource};

/// Text that shares this many bytes in a row with a node quotes it.
const QUOTE_BYTES: usize = 16;

/// What has to change in a session when its trash is erased.
#[derive(Default)]
pub struct Unquoted {
    title: Option<String>,
    draft: Option<String>,
}

impl Unquoted {
    /// `goes` gets each node and whether it is in the trash, and says whether it is being erased.
    pub fn of(session: &Session, goes: impl Fn(NodeId, bool) -> bool) -> Result<Self> {
        let info = session.db().read(|sql| sessions::info(session.db(), sql, session.key()))?;
        let draft = session.place()?.draft;
        let own_title = if info.title_source == TitleSource::Prompt { "" } else { &info.title };
        let quoted = quotes(session, &goes, pieces(&draft).chain(pieces(own_title)).collect())?;

        let is_erased = |prompt: PromptRow| goes(prompt.id, prompt.is_trashed);
        let title = session.db().read(|sql| {
            let is_quote = pieces(own_title).any(|piece| quoted.contains(piece))
                || is_made_from_erased(session, sql, &info, is_erased)?;
            is_quote.then(|| titles::first(session, sql, |prompt| !is_erased(prompt))).transpose()
        })?;
        let kept = without(&draft, &quoted);
        Ok(Self { title: title.filter(|title| *title != info.title), draft: (kept != draft).then_some(kept) })
    }

    pub fn is_empty(&self) -> bool {
        self.title.is_none() && self.draft.is_none()
    }

    pub fn save(&self, session: &Session, sql: Sql) -> SqlResult<()> {
        if let Some(title) = &self.title {
            sql.run(
                "UPDATE session SET title = ?, title_source = 'prompt' WHERE key = ?",
                params![title, session.key()],
            )?;
            stamps::nudge(sql, session.key(), Field::Title)?;
        }
        if let Some(draft) = &self.draft {
            sql.run("UPDATE place SET draft = ? WHERE session = ?", params![draft, session.key()])?;
        }
        Ok(())
    }
}

/// Whether the title was made from a prompt that is being erased.
fn is_made_from_erased(
    session: &Session,
    sql: Sql,
    info: &SessionInfo,
    is_erased: impl Fn(PromptRow) -> bool,
) -> SqlResult<bool> {
    // Unless the user gave the title, it was made from the first prompt.
    let first = titles::find(session, sql, |_| true, |title| !title.is_empty())?;
    if info.title_source != TitleSource::User && first.is_some_and(|(prompt, _)| is_erased(prompt)) {
        return Ok(true);
    }
    // Each machine has its own order of nodes, so a title that came by sync may be made from a later prompt.
    let is_given = |by_erased: bool| {
        let found = titles::find(session, sql, |prompt| is_erased(prompt) == by_erased, |title| title == info.title);
        found.map(|found| found.is_some())
    };
    Ok(info.title_source == TitleSource::Prompt && !is_given(false)? && is_given(true)?)
}

/// Those of the pieces `unmet` that only nodes which are being erased have.
fn quotes<'a>(
    session: &Session,
    goes: impl Fn(NodeId, bool) -> bool,
    mut unmet: HashSet<&'a [u8]>,
) -> Result<HashSet<&'a [u8]>> {
    let read = |seq| session.db().read(|sql| nodes::read(session.db(), sql, session.key(), seq));
    let query = "SELECT seq, id, trash IS NOT NULL FROM node WHERE session = ? ORDER BY seq";
    let rows: Vec<(Seq, bool)> = session
        .db()
        .read(|sql| sql.all(query, [session.key()], |row| Ok((row.get(0)?, goes(NodeId(row.get(1)?), row.get(2)?)))))?;
    let mut quoted = HashSet::new();
    for &(seq, _) in rows.iter().filter(|(_, is_erased)| *is_erased) {
        if unmet.is_empty() {
            break;
        }
        quoted.extend(pieces(&read(seq)?.content.text()).filter_map(|piece| unmet.take(piece)));
    }
    for &(seq, _) in rows.iter().filter(|(_, is_erased)| !*is_erased) {
        if quoted.is_empty() {
            break;
        }
        for piece in pieces(&read(seq)?.content.text()) {
            quoted.remove(piece);
        }
    }
    Ok(quoted)
}

/// Every run of [`QUOTE_BYTES`], or the whole of a text that is shorter.
fn pieces(text: &str) -> impl Iterator<Item = &[u8]> {
    text.as_bytes().windows(text.len().clamp(1, QUOTE_BYTES))
}

fn without(text: &str, quoted: &HashSet<&[u8]>) -> String {
    let mut is_quoted = vec![false; text.len()];
    for (start, piece) in pieces(text).enumerate().filter(|(_, piece)| quoted.contains(piece)) {
        is_quoted[start..start + piece.len()].fill(true);
    }
    text.char_indices().filter(|(at, _)| !is_quoted[*at]).map(|(_, character)| character).collect()
}
