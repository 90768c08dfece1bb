//! The titles that a session's prompts give, and the one that is shown while a prompt is hidden.

use jiff::Timestamp;

use crate::store::SessionView;
use crate::store::db::Db;
use crate::store::db::sql::{SessionKey, Sql, SqlResult};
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
pub fn first(session: &SessionView, sql: Sql, among: impl Fn(PromptRow) -> bool) -> SqlResult<String> {
    let found = find(session, sql, among, |title| !title.is_empty())?;
    Ok(found.map(|(_, title)| title).unwrap_or_default())
}

/// The oldest of some prompts whose title is `wanted`, with that title.
pub fn find(
    session: &SessionView,
    sql: Sql,
    among: impl Fn(PromptRow) -> bool,
    wanted: impl Fn(&str) -> bool,
) -> SqlResult<Option<(PromptRow, String)>> {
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
pub fn shown_info(db: &Db, sql: Sql, key: SessionKey) -> SqlResult<SessionInfo> {
    let mut info = sessions::info(db, sql, key)?;
    conceal(db, sql, key, &mut info)?;
    Ok(info)
}

/// If the title was made from a prompt that is deleted or excluded, the oldest prompt that is neither gives one.
pub fn conceal(db: &Db, sql: Sql, key: SessionKey, info: &mut SessionInfo) -> SqlResult<()> {
    let hides_any =
        "SELECT 1 FROM mark WHERE session = ?1 UNION ALL SELECT 1 FROM trash WHERE session = ?1 AND root NOT NULL";
    if info.title_source == TitleSource::User || sql.value::<i64>(hides_any, [key])?.is_none() {
        return Ok(());
    }
    let mut prompts = early_prompts(db, sql, key)?;
    // So that two machines, which number nodes in their own order, show the same.
    prompts.sort_by_key(|prompt| (prompt.created_at, prompt.id.0));
    // A copy of an excluded prompt, as a replay makes, says the same.
    let is_excluded = |title: &str| prompts.iter().any(|prompt| prompt.is_excluded && prompt.title == title);
    let shown = || {
        prompts.iter().filter(|prompt| !prompt.is_trashed && !prompt.title.is_empty() && !is_excluded(&prompt.title))
    };
    // A model, or the agent that a session came from, makes its title from the first turn.
    let is_drafted = info.title_source == TitleSource::Model;
    let is_from_hidden = prompts.iter().any(|prompt| prompt.title == info.title)
        || prompts.first().is_some_and(|first| first.is_excluded || first.is_trashed && is_drafted);
    if is_from_hidden && !shown().any(|prompt| prompt.title == info.title) {
        info.title = shown().next().map(|prompt| prompt.title.clone()).unwrap_or_default();
        info.title_source = TitleSource::Prompt;
    }
    Ok(())
}

struct EarlyPrompt {
    id: NodeId,
    created_at: Timestamp,
    title: String,
    is_excluded: bool,
    is_trashed: bool,
}

/// The prompts that the title may have come from. If all of those are in the trash or excluded, more follow.
fn early_prompts(db: &Db, sql: Sql, key: SessionKey) -> SqlResult<Vec<EarlyPrompt>> {
    const QUERY: &str =
        "SELECT seq, trash IS NOT NULL FROM node WHERE session = ? AND seq < ? AND kind = 'prompt' ORDER BY seq";
    let head = Head::load(sql, key)?;
    let exclusions = marks::on_any_branch(sql, &head)?;
    let mut prompts = Vec::new();
    let mut has_shown = false;
    sql.each(QUERY, [key, head.next_seq], |row| {
        let is_trashed: bool = row.get(1)?;
        if !is_trashed || prompts.len() < PROMPTS_THAT_MAY_TITLE {
            let node = nodes::read(db, sql, key, row.get(0)?)?;
            let (id, created_at, is_excluded) = (node.id, node.created_at, exclusions.hides(node.id));
            if let Content::Prompt(prompt) = node.content {
                prompts.push(EarlyPrompt { id, created_at, title: prompt.title(), is_excluded, is_trashed });
                has_shown |= !is_excluded && !is_trashed;
            }
        }
        Ok(!has_shown || prompts.len() < PROMPTS_THAT_MAY_TITLE)
    })?;
    Ok(prompts)
}
