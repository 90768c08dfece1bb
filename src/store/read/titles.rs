//! The titles that a session's prompts give.

use crate::store::SessionView;
use crate::store::db::sql::{Sql, Step};
use crate::store::rows::head::Seq;
use crate::store::rows::nodes;
use crate::{Content, NodeId};

/// A prompt of a session, on any branch or in the trash.
#[derive(Clone, Copy)]
pub struct PromptRow {
    seq: Seq,
    pub id: NodeId,
    pub is_trashed: bool,
}

/// The title that the oldest of some prompts gives, passing over those that give none.
pub fn first(session: &SessionView, sql: Sql, among: impl Fn(PromptRow) -> bool) -> Step<String> {
    let found = find(session, sql, among, |title| !title.is_empty())?;
    Ok(found.map(|(_, title)| title).unwrap_or_default())
}

/// The oldest of some prompts whose title is `wanted`, with that title.
pub fn find(
    session: &SessionView,
    sql: Sql,
    among: impl Fn(PromptRow) -> bool,
    wanted: impl Fn(&str) -> bool,
) -> Step<Option<(PromptRow, String)>> {
    let query = "SELECT seq, id, trash IS NOT NULL FROM node WHERE session = ? AND kind = 'prompt' ORDER BY seq";
    let mut found = None;
    sql.each(query, [session.key()], |row| {
        let row = PromptRow { seq: row.get(0)?, id: NodeId(row.get(1)?), is_trashed: row.get(2)? };
        if among(row)
            && let Content::Prompt(prompt) = nodes::read(session.db(), sql, session.key(), row.seq)?.content
        {
            found = Some((row, prompt.title())).filter(|(_, title)| wanted(title));
        }
        Ok(found.is_none())
    })?;
    Ok(found)
}
