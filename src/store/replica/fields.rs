//! A session's rows as a [`State`], and a merged state back into them.

use std::collections::BTreeMap;

use rusqlite::params;

use super::state::{Stamped, State};
use super::trash;
use crate::limits::NAME_CHARS;
use crate::store::Session;
use crate::store::db::sql::{self, Sql, SqlResult};
use crate::store::read::titles;
use crate::store::rows::head::Head;
use crate::store::rows::sessions::{self, State as RowState};
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::{nodes, tombstones};
use crate::tree::text;
use crate::{NodeId, SessionView, TitleSource};

pub fn read(session: &SessionView, sql: Sql) -> SqlResult<State> {
    let key = session.key();
    let head = Head::load(sql, key)?;
    let info = sessions::info(session.db(), sql, key)?;
    let erased = tombstones::all(sql, key)?;
    let clock = |field| stamps::get(sql, key, field);

    let mut labels: BTreeMap<NodeId, Stamped<Option<String>>> = BTreeMap::new();
    for (node, clock) in stamps::of_nodes(sql, key, Field::Label)? {
        labels.insert(node, Stamped { clock, value: None });
    }
    let query = "SELECT id, label FROM node INDEXED BY node_labels WHERE session = ? AND label IS NOT NULL";
    for (node, label) in sql.all(query, [key], |row| Ok((NodeId(row.get(0)?), row.get(1)?)))? {
        labels.entry(node).or_default().value = Some(label);
    }
    labels.retain(|node, _| !erased.contains_key(node));
    let mut deletions = trash::deletions(sql, &head)?;
    deletions.retain(|top, _| !erased.contains_key(top));

    Ok(State {
        created_at: info.created_at.as_millisecond(),
        updated_at: info.updated_at.as_millisecond(),
        origin: info.origin,
        meta: sessions::meta(sql, key)?,
        workspace: info.workspace.map(|folder| folder.to_string_lossy().into_owned()),
        leaf: head.leaf_id(sql)?,
        title: Stamped { clock: clock(Field::Title)?, value: (info.title_source, info.title) },
        name: Stamped { clock: clock(Field::Name)?, value: info.name },
        options: Stamped { clock: clock(Field::Options)?, value: sessions::options(sql, key)? },
        labels,
        trashed: Stamped {
            clock: clock(Field::Trash(None))?,
            value: info.trashed.then(|| trash::visible_nodes(sql, &head)).transpose()?,
        },
        deletions,
        generation: clock(Field::Generation)?,
        is_erased: super::row_state(sql, session.id())? == RowState::Erased,
        erased,
    })
}

/// Writes all but the title, the trash's subtrees and the leaf. Returns a warning if a session had to give up its name.
pub fn write(session: &SessionView, sql: Sql, head: &Head, merged: &State) -> SqlResult<Option<String>> {
    let key = head.key;
    let options = sql::json_text(merged.options.value.as_ref())?;
    let query = "UPDATE session SET options = ?, name = NULL, name_key = NULL, updated_at = max(updated_at, ?)
                 WHERE key = ?";
    let updated_at = merged.updated_at.min(session.store().now().as_millisecond());
    sql.run(query, params![options, updated_at, key])?;
    stamps::set(sql, key, Field::Options, merged.options.clock)?;
    stamps::set(sql, key, Field::Name, merged.name.clock)?;

    for (node, label) in &merged.labels {
        if let Some(seq) = sql.value("SELECT seq FROM node_id WHERE session = ? AND id = ?", params![key, node.0])? {
            nodes::set_label(sql, key, seq, label.value.as_deref())?;
            stamps::set(sql, key, Field::Label(*node), label.clock)?;
        }
    }
    let is_trashed = trash::settle_session(sql, head, merged)?;
    match &merged.name.value {
        Some(name) => claim_name(session, sql, text::valid_name(name)?, is_trashed),
        None => Ok(None),
    }
}

/// Returns whether it refused the title, which a machine that had not heard of an erasure made from an erased prompt.
pub fn write_title(session: &SessionView, sql: Sql, head: &Head, merged: &State) -> SqlResult<bool> {
    let (mut source, title) = merged.title.value.clone();
    let mut title = text::one_line(&title, NAME_CHARS);
    let may_be_erased = source == TitleSource::Prompt && !title.is_empty() && !merged.erased.is_empty();
    let is_refused = may_be_erased && titles::find(session, sql, |_| true, |given| given == title)?.is_none();
    if title.is_empty() || is_refused {
        source = TitleSource::Prompt;
        title = titles::first(session, sql, |prompt| !prompt.is_trashed)?;
    }
    sql.run("UPDATE session SET title = ?, title_source = ? WHERE key = ?", params![title, source.as_str(), head.key])?;
    stamps::set(sql, head.key, Field::Title, merged.title.clock)?;
    if is_refused {
        stamps::nudge(sql, head.key, Field::Title)?;
    }
    Ok(is_refused)
}

/// Of two sessions that were given one name on different machines, the one that was named later keeps it.
fn claim_name(session: &SessionView, sql: Sql, name: &str, is_trashed: bool) -> SqlResult<Option<String>> {
    let name_key = text::name_key(name);
    let own = (session.key(), session.id());
    let mut loser = None;
    if let Some(rival) = sessions::named(sql, &name_key)?.filter(|_| !is_trashed) {
        let rank = |(key, id)| stamps::get(sql, key, Field::Name).map(|clock| (clock, id));
        let (key, id) = if rank(own)? > rank(rival)? { rival } else { own };
        sessions::set_name(sql, key, None)?;
        stamps::nudge(sql, key, Field::Name)?;
        loser = Some(id);
    }
    if loser != Some(session.id()) {
        sql.run("UPDATE session SET name = ?, name_key = ? WHERE key = ?", params![name, name_key, session.key()])?;
    }
    Ok(loser.map(|id| format!("session {} lost the name \"{name}\", which another was given later", id.short())))
}

impl Session {
    pub(super) fn state(&self) -> crate::Result<State> {
        self.db().read(|sql| read(self, sql))
    }
}
