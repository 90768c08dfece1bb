//! Finding words on every branch of every session.
//!
//! The index gives the newest nodes that have all the words; those are then ranked on their text.

use rusqlite::params;

use super::index::{self, Searchable};
use crate::store::Store;
use crate::store::db::sql::{Fault, SessionKey, Sql, Step};
use crate::store::rows::head::Seq;
use crate::store::rows::{nodes, sessions};
use crate::tree::query::{Query, Snippet};
use crate::{Error, Kind, Node, NodeId, Result, SessionInfo, Timestamp};

/// How many of the newest matches in prose, and as many again anywhere, are ranked. This bounds a search's time.
const RANKED: usize = 250;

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
}

/// A query for the visible nodes among some bodies of the workspace `?1`, given the tables before `body`.
macro_rules! select_visible {
    ($from:literal, $rest:literal) => {
        concat!(
            "SELECT body.session, body.seq, body.id FROM ",
            $from,
            " CROSS JOIN session ON key = body.session
              CROSS JOIN node ON node.session = body.session AND node.seq = body.seq
              WHERE state = 'live' AND (?1 IS NULL OR workspace = ?1) AND node.seq < next_seq AND trash IS NULL AND ",
            $rest
        )
    };
}
pub(in crate::store) use select_visible;

impl Store {
    /// The nodes that have every word of `query`, best first: prompts, replies, summaries, notes and tool calls.
    ///
    /// Case and accents are ignored, the last word also matches as a prefix, and nothing in a query is syntax.
    /// All that has been committed is searched, a reply that is still being written too.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<Hit>> {
        let Some(query) = Query::new(query) else { return Ok(Vec::new()) };
        match self.update_index(|_, _| {}) {
            // What could not be indexed is read instead.
            Ok(()) | Err(Error::ReadOnly(_) | Error::DiskFull(_) | Error::Busy { .. }) => {}
            Err(error) => return Err(error),
        }
        self.db.read(|sql| {
            let mut found = Vec::new();
            for (session, seq) in self.candidates(sql, &query, RANKED.max(limit))? {
                let node = match nodes::read(&self.db, sql, session, seq) {
                    Err(Fault::Damaged(_)) => continue,
                    node => node?,
                };
                let text = Searchable::of(&node.content);
                if let Some((score, snippet)) = query.rank(node.content.kind(), &text.prose, &text.tools) {
                    found.push(Found::new(session, &node, score, snippet));
                }
            }
            self.best(sql, found, limit)
        })
    }

    /// Newest first.
    fn candidates(&self, sql: Sql, query: &Query, most: usize) -> Step<Vec<(SessionKey, Seq)>> {
        let read = |row: &rusqlite::Row| Ok((row.get::<_, i64>(2)?, row.get(0)?, row.get(1)?));
        let open = "SELECT key, leaf, 1 << 62 FROM session WHERE state = 'live' AND (?1 IS NULL OR workspace = ?1)
                    AND key IN (SELECT session FROM chunk)";
        let mut candidates = sql.all(open, [&self.workspace], read)?;
        let unindexed = select_visible!("body", "body.id > ?2");
        candidates.extend(sql.all(unindexed, params![self.workspace, index::indexed_through(sql)?], read)?);

        let term = |mark, (word, is_prefix)| format!("\"{mark}{word}\"{}", if is_prefix { "*" } else { "" });
        let in_prose = query.words().map(|word| term("", word)).collect::<Vec<_>>().join(" AND ");
        let either = |word| format!("({} OR {})", term("", word), term(index::IN_TOOLS, word));
        let anywhere = query.words().map(either).collect::<Vec<_>>().join(" AND ");
        let indexed = select_visible!(
            "search CROSS JOIN body ON body.id = search.rowid",
            "search MATCH ?2 ORDER BY search.rowid DESC LIMIT ?3"
        );
        let most = i64::try_from(most).unwrap_or(i64::MAX);
        let matches = sql.all(indexed, params![self.workspace, anywhere, most], read)?;
        // Tool output is most of a store, and would crowd out what people and models said.
        if matches.len() as i64 == most {
            candidates.extend(sql.all(indexed, params![self.workspace, in_prose, most], read)?);
        }
        candidates.extend(matches);
        candidates.sort_unstable_by(|one, other| other.cmp(one));
        candidates.dedup();
        Ok(candidates.into_iter().map(|(_, session, seq)| (session, seq)).collect())
    }

    /// The best of `found`; equals stay in their order.
    pub(in crate::store) fn best(&self, sql: Sql, mut found: Vec<Found>, limit: usize) -> Step<Vec<Hit>> {
        found.sort_by(|one, other| other.score.total_cmp(&one.score));
        let hit = |Found { session, node, kind, created_at, score, snippet }| {
            let session = sessions::info(&self.db, sql, session)?;
            Ok(Hit { session, node, kind, created_at, snippet: snippet.text, highlights: snippet.highlights, score })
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
}

impl Found {
    pub fn new(session: SessionKey, node: &Node, score: f32, snippet: Snippet) -> Self {
        Self { session, node: node.id, kind: node.content.kind(), created_at: node.created_at, score, snippet }
    }
}
