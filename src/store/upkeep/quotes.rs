//! Erased text must not live on in a session's title or draft.

use std::collections::HashSet;

use rusqlite::params;

use crate::store::Session;
use crate::store::db::sql::{Sql, Step};
use crate::store::rows::head::Seq;
use crate::store::rows::nodes;
use crate::store::rows::stamps::{self, Field};
use crate::{Content, NodeId, Result, TitleSource};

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
        let info = session.info()?;
        let draft = session.place()?.draft;
        let read = |seq| session.db().read(|sql| nodes::read(session.db(), sql, session.key(), seq));
        let query = "SELECT seq, trash IS NOT NULL, kind = 'prompt', id FROM node WHERE session = ? ORDER BY seq";
        let rows: Vec<(Seq, bool, bool)> = session.db().read(|sql| {
            sql.all(query, [session.key()], |row| {
                Ok((row.get(0)?, goes(NodeId(row.get(3)?), row.get(1)?), row.get(2)?))
            })
        })?;

        // Unless the user gave the title, it was made from the first prompt.
        let mut began_erased = false;
        let mut first_title = String::new();
        for &(seq, is_erased, _) in rows.iter().filter(|(_, _, is_prompt)| *is_prompt) {
            if !(is_erased && began_erased)
                && let Content::Prompt(prompt) = read(seq)?.content
            {
                if is_erased {
                    began_erased = !prompt.title().is_empty();
                } else {
                    first_title = prompt.title();
                }
            }
            if !first_title.is_empty() {
                break;
            }
        }

        // Each machine has its own order of nodes, so a title that came by sync may be made from a later prompt.
        let mut is_titled_by_erased = false;
        if info.title_source == TitleSource::Prompt && info.title != first_title {
            for &(seq, is_erased, _) in rows.iter().filter(|(_, _, is_prompt)| *is_prompt) {
                if let Content::Prompt(prompt) = read(seq)?.content
                    && prompt.title() == info.title
                {
                    is_titled_by_erased = is_erased;
                    if !is_erased {
                        break;
                    }
                }
            }
        }

        let own_title = if info.title_source == TitleSource::Prompt { "" } else { &info.title };
        let mut unmet: HashSet<&[u8]> = pieces(&draft).chain(pieces(own_title)).collect();
        let mut quoted = HashSet::new();
        for &(seq, ..) in rows.iter().filter(|(_, is_erased, _)| *is_erased) {
            if unmet.is_empty() {
                break;
            }
            quoted.extend(pieces(&read(seq)?.content.text()).filter_map(|piece| unmet.take(piece)));
        }
        // What a node that stays says too is not being erased.
        for &(seq, ..) in rows.iter().filter(|(_, is_erased, _)| !*is_erased) {
            if quoted.is_empty() {
                break;
            }
            for piece in pieces(&read(seq)?.content.text()) {
                quoted.remove(piece);
            }
        }

        let is_title_quote = began_erased && info.title_source != TitleSource::User
            || is_titled_by_erased
            || pieces(own_title).any(|piece| quoted.contains(piece));
        let kept = without(&draft, &quoted);
        Ok(Self {
            title: Some(first_title).filter(|title| is_title_quote && *title != info.title),
            draft: (kept != draft).then_some(kept),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.title.is_none() && self.draft.is_none()
    }

    pub fn save(&self, session: &Session, sql: Sql) -> Step<()> {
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
