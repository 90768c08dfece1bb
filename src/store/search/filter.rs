//! Keeping lists and searches to some sessions, and to some of their nodes.

use std::collections::HashSet;

use jiff::Timestamp;
use rusqlite::params;

use super::matches::Matches;
use crate::store::Store;
use crate::store::db::sql::{Fault, SessionKey, Sql, SqlResult};
use crate::store::read::context;
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::nodes;
use crate::store::rows::sessions::{self, select_info};
use crate::tree::query::Query;
use crate::{Agent, Node, Result, SessionId, SessionInfo, ToolCall};

/// What [`Store::filtered`] keeps to. All that is set has to hold, and the default lets everything pass.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Filter {
    /// This session, with its workers unless `active_path` is set.
    pub session: Option<SessionId>,
    /// Sessions that began in this program.
    pub source: Option<Agent>,
    /// Nodes made at this time or later, and sessions that were updated then.
    pub since: Option<Timestamp>,
    /// Nodes and sessions made before this time.
    pub until: Option<Timestamp>,
    /// Sessions that used a model whose `provider/name` has this in it, in any case.
    pub model: Option<String>,
    /// Sessions in which a tool call names or changes a path that ends with this one.
    pub file: Option<String>,
    /// Nodes of an active path.
    pub active_path: bool,
    /// Only what is not [excluded](crate::Session::exclude).
    pub hide_excluded: bool,
}

/// A filter, worked out for one search.
pub struct ResolvedFilter<'a> {
    filter: &'a Filter,
    /// `None` is every session.
    sessions: Option<HashSet<SessionKey>>,
}

impl Store {
    /// Those of `sessions` that pass.
    pub(in crate::store) fn keep_filtered(&self, mut sessions: Vec<SessionInfo>) -> Result<Vec<SessionInfo>> {
        let filter = &*self.filter;
        if *filter == Filter::default() {
            return Ok(sessions);
        }
        if filter.file.is_some() {
            self.try_to_index()?;
        }
        sessions.retain(|session| {
            filter.since.is_none_or(|since| session.updated_at >= since)
                && filter.until.is_none_or(|until| session.created_at < until)
        });
        self.db.read(|sql| {
            let resolved = self.resolved(sql)?;
            let mut passed = Vec::new();
            for session in sessions {
                if sessions::locate(sql, session.id)?.is_some_and(|(key, _)| resolved.has(key)) {
                    passed.push(session);
                }
            }
            Ok(passed)
        })
    }

    pub(super) fn resolved(&self, sql: Sql) -> SqlResult<ResolvedFilter<'_>> {
        let filter = &*self.filter;
        if filter.session.is_none() && filter.source.is_none() && filter.model.is_none() && filter.file.is_none() {
            return Ok(ResolvedFilter { filter, sessions: None });
        }
        let query = select_info!(
            "(?1 IS NULL OR id = ?1 OR origin_reason = 'worker' AND origin_session = ?1 AND NOT ?3)
             AND (?2 IS NULL OR instr(lower(model), lower(?2)) OR EXISTS (SELECT 1 FROM ledger WHERE ledger.session = key
                  AND instr(lower(concat(provider, '/', ledger.model)), lower(?2))))"
        );
        let only = filter.session.map(|session| session.0.into_bytes());
        let read = |row: &rusqlite::Row| sessions::read_info(&self.db, row);
        let mut keys = HashSet::new();
        for session in sql.all(query, params![only, filter.model, filter.active_path], read)? {
            if filter.source.is_none_or(|source| source == session.source) {
                keys.extend(sessions::locate(sql, session.id)?.map(|(key, _)| key));
            }
        }
        if let Some(file) = &filter.file {
            keys = self.that_touched(sql, file.trim_start_matches("./"), &keys)?;
        }
        Ok(ResolvedFilter { filter, sessions: Some(keys) })
    }

    /// The index says which nodes have the path's words, and their calls say whether they mean that path.
    fn that_touched(&self, sql: Sql, file: &str, among: &HashSet<SessionKey>) -> SqlResult<HashSet<SessionKey>> {
        let Some(words) = Query::new(&format!("{file} ")) else { return Ok(HashSet::new()) };
        let mut named = self.unindexed_nodes(sql)?;
        self.each_visible(sql, &Matches::of(sql, &words)?.anywhere, |_, key, seq| {
            named.push((key, seq));
            Ok(true)
        })?;

        let mut keys = HashSet::new();
        for (key, seq) in named {
            if among.contains(&key) && !keys.contains(&key) {
                match nodes::read(&self.db, sql, key, seq) {
                    Err(Fault::Damaged(_)) => {}
                    node => keys.extend(node?.content.calls().any(|call| touches(call, file)).then_some(key)),
                }
            }
        }
        Ok(keys)
    }
}

fn touches(call: &ToolCall, file: &str) -> bool {
    let is_in_name = |character: char| character.is_alphanumeric() || "-_.".contains(character);
    let names = |text: &str| {
        text.match_indices(file).any(|(at, _)| {
            !text[..at].ends_with(is_in_name)
                && !text[at + file.len()..].trim_start_matches('.').starts_with(is_in_name)
        })
    };
    // In JSON, the `n` of a line break would pass for a part of the name after it.
    names(&call.arguments.replace("\\n", " ")) || call.result.change.as_ref().is_some_and(|change| names(&change.path))
}

impl ResolvedFilter<'_> {
    pub fn has(&self, session: SessionKey) -> bool {
        self.sessions.as_ref().is_none_or(|sessions| sessions.contains(&session))
    }

    /// What can be told without opening the node.
    pub fn may_pass(&self, sql: Sql, session: SessionKey, seq: Seq) -> SqlResult<bool> {
        let Filter { since, until, active_path, .. } = self.filter;
        if !self.has(session) {
            return Ok(false);
        }
        if since.is_some() || until.is_some() {
            let query = "SELECT created_at FROM node WHERE session = ? AND seq = ?";
            let made = crate::store::db::sql::time(sql.value(query, [session, seq])?.unwrap_or_default());
            if since.is_some_and(|since| made < since) || until.is_some_and(|until| made >= until) {
                return Ok(false);
            }
        }
        if !active_path {
            return Ok(true);
        }
        let head = Head::load(sql, session)?;
        head.visible(sql, seq)?.map_or(Ok(false), |spot| head.is_active(sql, spot))
    }

    /// As much of the node as passes.
    pub fn pass(&self, sql: Sql, session: SessionKey, node: Node) -> SqlResult<Option<Node>> {
        if !self.filter.hide_excluded {
            return Ok(Some(node));
        }
        let head = Head::load(sql, session)?;
        Ok(context::exclusions_at(sql, &head, head.find(sql, node.id)?)?.apply(node).filter(Node::is_for_models))
    }
}
