//! Finding words on every branch of every session.
//!
//! The index gives the nodes that have all the words, and those are ranked on their text. Of very many, only the newest
//! and those that its `hints` favour are, whatever their age.

use std::collections::{BTreeMap, HashSet};

use rusqlite::params;

use super::filter::ResolvedFilter;
use super::index;
use super::matches::{Bodies, Matches};
use super::text::Searchable;
use crate::TitleSource;
use crate::store::Store;
use crate::store::db::migrations;
use crate::store::db::sql::{Fault, SessionKey, Sql, SqlResult};
use crate::store::read::titles;
use crate::store::rows::body::BodyId;
use crate::store::rows::head::Seq;
use crate::store::rows::nodes::{self, select_visible};
use crate::tree::query::{Query, Snippet};
use crate::{Error, Kind, Node, NodeId, Result, SessionInfo, Timestamp};

/// Up to this many matches, all are ranked.
const ALL_RANKED: usize = 400;
/// Of more, this many for each hint. This bounds a search's time.
const RANKED_A_HINT: usize = 60;
/// A title says what a whole session is about.
const TITLE_WEIGHT: f32 = 1.1;

/// A node that a search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// Its session.
    pub session: SessionInfo,
    /// The node.
    pub node: NodeId,
    /// What it holds.
    pub kind: Kind,
    /// When it was made.
    pub created_at: Timestamp,
    /// One line from around the match.
    pub snippet: String,
    /// The bytes of `snippet` that matched, in order.
    pub highlights: Vec<std::ops::Range<usize>>,
    /// Higher is better. Comparable only within one search.
    pub score: f32,
    /// Whether `snippet` is from the session's title, name or source's id. `node` is then the session's first.
    pub in_title: bool,
}

impl Store {
    /// The nodes that have every word of `query`, best first: prompts, replies, summaries, notes, tool calls and
    /// titles.
    ///
    /// Case and accents are ignored, the last word also matches as a prefix, and nothing in a query is syntax.
    /// All that has been committed is searched, a reply that is still being written too.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<Hit>> {
        let Some(query) = Query::new(query) else { return Ok(Vec::new()) };
        self.try_to_index()?;
        self.db.read(|sql| {
            let resolved = self.resolved(sql)?;
            let mut found = if self.filter.active_path { Vec::new() } else { self.in_titles(sql, &query, &resolved)? };
            for (session, seq) in self.candidates(sql, &query, &resolved, limit)? {
                let Some(node) = self.filtered_node(sql, &resolved, session, seq)? else { continue };
                let text = Searchable::of(&node.content);
                if let Some((score, snippet)) = query.rank(node.content.kind(), &text.prose, &text.tools) {
                    found.push(Found::new(session, &node, score, snippet));
                }
            }
            self.best(sql, found, limit)
        })
    }

    /// As much of a node as the filter lets through. One that is damaged must not stop a search.
    pub(super) fn filtered_node(
        &self,
        sql: Sql,
        resolved: &ResolvedFilter,
        session: SessionKey,
        seq: Seq,
    ) -> SqlResult<Option<Node>> {
        match nodes::read(&self.db, sql, session, seq) {
            Err(Fault::Damaged(_)) => Ok(None),
            node => resolved.pass(sql, session, node?),
        }
    }

    /// What is not indexed is read instead.
    pub(super) fn try_to_index(&self) -> Result<()> {
        // A search is no reason to shut an earlier release out of its store.
        if self.db.version()? < migrations::CURRENT {
            return Ok(());
        }
        match self.update_index(|_, _| {}) {
            Err(Error::ReadOnly(_) | Error::DiskFull(_) | Error::Busy { .. }) => Ok(()),
            other => other,
        }
    }

    /// A session whose title, name or source's id matches is found at its first node.
    fn in_titles(&self, sql: Sql, query: &Query, resolved: &ResolvedFilter) -> SqlResult<Vec<Found>> {
        // A title that quotes the first prompt is found there.
        let described = "SELECT key, seq, concat_ws(' · ', name, iif(title_source = 'prompt', NULL, title),
                      iif(json_valid(meta), meta ->> '$.source.id', NULL)), title_source = 'model' FROM session
                      CROSS JOIN path ON path.session = key AND depth = 0
                      WHERE state = 'live' AND path_length > 0 AND (?1 IS NULL OR workspace = ?1)";
        let mut found = Vec::new();
        sql.each(described, [&self.workspace], |row| {
            let (session, seq, is_drafted) = (row.get(0)?, row.get(1)?, row.get::<_, bool>(3)?);
            if let Some((score, snippet)) = query.rank(Kind::Prompt, &row.get::<_, String>(2)?, "")
                && resolved.may_pass(sql, session, seq)?
                && !(is_drafted && titles::shown_info(&self.db, sql, session)?.title_source == TitleSource::Prompt)
                && let Ok(node) = nodes::read(&self.db, sql, session, seq)
            {
                found.push(Found { in_title: true, ..Found::new(session, &node, score * TITLE_WEIGHT, snippet) });
            }
            Ok(true)
        })?;
        Ok(found)
    }

    /// The open replies, and the nodes that the index has yet to reach.
    pub(super) fn unindexed_nodes(&self, sql: Sql) -> SqlResult<Vec<(SessionKey, Seq)>> {
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
        let open = "SELECT chunk.session, seq FROM chunk CROSS JOIN session ON key = chunk.session
                    WHERE state = 'live' AND (?1 IS NULL OR workspace = ?1) GROUP BY chunk.session, seq";
        let mut nodes = sql.all(open, [&self.workspace], read)?;
        let unindexed = select_visible!("body", "body.id > ?2 ORDER BY body.id DESC");
        nodes.extend(sql.all(unindexed, params![self.workspace, index::indexed_through(sql)?], read)?);
        Ok(nodes)
    }

    /// Newest first.
    fn candidates(
        &self,
        sql: Sql,
        query: &Query,
        resolved: &ResolvedFilter,
        limit: usize,
    ) -> SqlResult<Vec<(SessionKey, Seq)>> {
        let newest = |bodies: &Bodies, most: usize| -> SqlResult<Vec<(BodyId, (SessionKey, Seq))>> {
            let mut chosen = Vec::new();
            self.each_visible(sql, bodies, |body, session, seq| {
                if resolved.may_pass(sql, session, seq)? {
                    chosen.push((body, (session, seq)));
                }
                Ok(chosen.len() < most)
            })?;
            Ok(chosen)
        };
        let matches = Matches::of(sql, query)?;
        let most = ALL_RANKED.max(limit);
        let mut chosen = newest(&matches.anywhere, most)?;
        if chosen.len() == most {
            chosen.truncate(RANKED_A_HINT.max(limit));
            // Tool output is most of a store, and would crowd out what people and models said.
            chosen.extend(newest(&matches.in_prose, ALL_RANKED / 2)?);
            for favoured in matches.favoured(sql, query)? {
                chosen.extend(newest(&favoured, RANKED_A_HINT)?);
            }
        }
        let mut candidates = Vec::new();
        for (session, seq) in self.unindexed_nodes(sql)? {
            candidates.extend(resolved.may_pass(sql, session, seq)?.then_some((session, seq)));
        }
        candidates.extend(BTreeMap::from_iter(chosen).into_values().rev());
        Ok(candidates)
    }

    /// The best of `found`; equals stay in their order.
    pub(in crate::store) fn best(&self, sql: Sql, mut found: Vec<Found>, limit: usize) -> SqlResult<Vec<Hit>> {
        found.sort_by(|one, other| other.score.total_cmp(&one.score));
        let mut seen = HashSet::new();
        found.retain(|found| seen.insert((found.session, found.node)));
        let hit = |Found { session, node, kind, created_at, score, snippet, in_title }| {
            let session = titles::shown_info(&self.db, sql, session)?;
            let Snippet { text: snippet, highlights } = snippet;
            Ok(Hit { session, node, kind, created_at, snippet, highlights, score, in_title })
        };
        found.into_iter().take(limit).map(hit).collect()
    }
}

/// A hit whose session has not been looked up.
pub struct Found {
    session: SessionKey,
    node: NodeId,
    kind: Kind,
    created_at: Timestamp,
    score: f32,
    snippet: Snippet,
    in_title: bool,
}

impl Found {
    pub fn new(session: SessionKey, node: &Node, score: f32, snippet: Snippet) -> Self {
        let kind = node.content.kind();
        Self { session, node: node.id, kind, created_at: node.created_at, score, snippet, in_title: false }
    }
}
