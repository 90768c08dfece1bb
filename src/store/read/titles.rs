//! The titles that a session's prompts give, and the one that is shown while a prompt is hidden.

use std::collections::HashSet;

use crate::store::SessionView;
use crate::store::db::Db;
use crate::store::db::sql::{SessionKey, Sql, Step};
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::{marks, nodes, sessions};
use crate::{Content, NodeId, SessionInfo, TitleSource};

/// A title that came by sync may be from a later prompt than the first, as each machine has its own order of nodes.
const PROMPTS_THAT_MAY_TITLE: usize = 16;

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

/// A session's row as readers get it. The stored title stays, and so returns when its prompt does.
pub fn shown_info(db: &Db, sql: Sql, key: SessionKey) -> Step<SessionInfo> {
    let mut info = sessions::info(db, sql, key)?;
    conceal(db, sql, key, &mut info)?;
    Ok(info)
}

/// If the title was made from a prompt that is deleted or excluded, the oldest prompt that is neither gives one.
pub fn conceal(db: &Db, sql: Sql, key: SessionKey, info: &mut SessionInfo) -> Step<()> {
    let hides_any =
        "SELECT 1 FROM mark WHERE session = ?1 UNION ALL SELECT 1 FROM trash WHERE session = ?1 AND root NOT NULL";
    if info.title_source == TitleSource::User || sql.value::<i64>(hides_any, [key])?.is_none() {
        return Ok(());
    }
    let head = Head::load(sql, key)?;
    let exclusions = marks::on_any_branch(sql, &head)?;
    let mut excluded_titles = HashSet::new();
    let mut is_from_hidden = false;
    let mut stand_in = None;
    let mut read = 0;
    let query =
        "SELECT seq, id, trash IS NOT NULL FROM node WHERE session = ? AND seq < ? AND kind = 'prompt' ORDER BY seq";
    sql.each(query, [key, head.next_seq], |row| {
        let (is_excluded, is_trashed) = (exclusions.hides(NodeId(row.get(1)?)), row.get::<_, bool>(2)?);
        if is_trashed && read >= PROMPTS_THAT_MAY_TITLE {
            return Ok(is_from_hidden);
        }
        let Content::Prompt(prompt) = nodes::read(db, sql, key, row.get(0)?)?.content else { return Ok(true) };
        let title = prompt.title();
        // A model, or the agent that a session came from, makes its title from the first turn.
        let is_its_source = title == info.title || read == 0;
        read += 1;
        is_from_hidden |= is_its_source && (is_excluded || is_trashed);
        if is_excluded {
            excluded_titles.insert(title);
        } else if !is_trashed && !title.is_empty() && !excluded_titles.contains(&title) {
            let is_in_the_open = title == info.title;
            stand_in.get_or_insert(title);
            if is_in_the_open {
                is_from_hidden = false;
                return Ok(false);
            }
        }
        Ok(if is_from_hidden { stand_in.is_none() } else { read < PROMPTS_THAT_MAY_TITLE })
    })?;
    if is_from_hidden {
        info.title = stand_in.unwrap_or_default();
        info.title_source = TitleSource::Prompt;
    }
    Ok(())
}
