//! Finding the logged edits that added a line.
//!
//! The index has a word for each such line: `+`, a hash of its file's name, and a hash of the line. So all the lines of
//! a file lie together in a segment, and no query has such a word.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use rusqlite::params;

use super::matches::Bodies;
use super::segment;
use crate::store::Store;
use crate::store::db::migrations;
use crate::store::db::sql::{Fault, SessionKey, Sql, SqlResult, session_at};
use crate::store::rows::head::Seq;
use crate::store::rows::nodes::{self, select_visible};
use crate::{Content, LoggedEdit, NodeId, Result, SessionId, Timestamp, ToolCall};

/// A shorter line is in too many files to say who wrote it.
const LEAST_TELLING_CHARS: usize = 12;
const HASH_CHARS: usize = 5;

/// An edit, with where and when it was logged.
pub(crate) struct Logged {
    pub session: SessionId,
    pub node: NodeId,
    pub at: Timestamp,
    /// The folder that its agent ran in, if the log said.
    pub folder: Option<PathBuf>,
    pub edit: LoggedEdit,
}

/// A line as it is compared: without whitespace.
pub(crate) fn squeezed(line: &str) -> String {
    line.split_whitespace().collect()
}

pub(crate) fn is_telling(squeezed: &str) -> bool {
    squeezed.chars().nth(LEAST_TELLING_CHARS - 1).is_some()
}

pub(super) fn words_of(content: &Content) -> impl Iterator<Item = String> {
    content.calls().flat_map(ToolCall::edits).flat_map(|edit| {
        let word_for = words_in(edit.path.as_ref());
        let telling = edit.added.into_iter().map(|line| squeezed(&line)).filter(|line| is_telling(line));
        telling.map(move |line| word_for(&line))
    })
}

/// Gives the index's word for each squeezed line of `file`.
fn words_in(file: &Path) -> impl Fn(&str) -> String + use<> {
    let name = hash(&file.file_name().unwrap_or_default().to_string_lossy());
    move |line| format!("+{name}{}", hash(line))
}

fn hash(text: &str) -> String {
    let hash = super::fnv1a(text);
    (0..HASH_CHARS).map(|place| char::from(b'0' + (hash >> (2 + 6 * place) & 63) as u8)).collect()
}

impl Store {
    /// Offers `take` the edits up to `until` that may have added one of `lines` to a file of this name, latest first.
    /// It returns the lines that it needs no earlier edit for. Calls that have a recorded step are left out.
    pub(crate) fn logged_edits<'a>(
        &self,
        file: &Path,
        lines: impl Iterator<Item = &'a str>,
        until: Timestamp,
        mut take: impl FnMut(Logged) -> Vec<String>,
    ) -> Result<()> {
        let word_for = words_in(file);
        let mut open: HashMap<String, HashSet<&str>> = HashMap::new();
        lines.for_each(|line| _ = open.entry(word_for(line)).or_default().insert(line));
        if open.is_empty() {
            return Ok(());
        }
        self.try_to_index()?;
        let is_current = self.db.version()? >= migrations::CURRENT;
        self.db.read(|sql| {
            let words = Vec::from_iter(BTreeSet::from_iter(open.keys().cloned()));
            let mut candidates = Vec::new();
            for ((session, seq), holds) in self.nodes_with(sql, &words, is_current)? {
                const MADE: &str = "SELECT created_at, id FROM node WHERE session = ?1 AND seq = ?2 AND kind = 'reply'
                                    AND NOT EXISTS (SELECT 1 FROM derivation WHERE session = ?1 AND seq = ?2)";
                let made = sql.first(MADE, [session, seq], |row| Ok((row.get::<_, i64>(0)?, row.get(1)?)))?;
                if let Some((at, id)) = made.filter(|(at, _)| *at <= until.as_millisecond()) {
                    // Of a node and its copy in a fork, the older session's comes first.
                    candidates.push((-at, session, -seq, NodeId(id), holds));
                }
            }
            candidates.sort_unstable_by_key(|(age, session, lateness, ..)| (*age, *session, *lateness));
            for (_, key, lateness, id, holds) in candidates {
                const STEP: &str = "SELECT id FROM file_step WHERE node = ?";
                if holds.is_some_and(|holds| holds.iter().all(|word| open[&words[*word]].is_empty()))
                    || is_current && sql.value::<i64>(STEP, [id.0])?.is_some()
                {
                    continue;
                }
                for logged in self.edits_at(sql, key, -lateness)? {
                    for line in take(logged) {
                        open.get_mut(&word_for(&line)).map(|lines| lines.remove(&*line));
                    }
                }
            }
            Ok(())
        })
    }

    /// The nodes that have any of `words`, each with the places of those that it has, if the index knows.
    fn nodes_with(&self, sql: Sql, words: &[String], is_indexed: bool) -> SqlResult<NodesWithWords> {
        // An earlier release's index has no such words.
        if !is_indexed {
            let read = |row: &rusqlite::Row| Ok(((row.get(0)?, row.get(1)?), None));
            return sql.all(select_visible!("body", "body.id > ?2"), params![self.workspace, 0], read);
        }
        let mut of_body: HashMap<u64, BTreeSet<usize>> = HashMap::new();
        for run in segment::all(sql)? {
            segment::look_up_all(sql, run, words, |place, body| {
                _ = of_body.entry(body.cast_unsigned()).or_default().insert(place)
            })?;
        }
        let mut nodes_with = Vec::from_iter(self.unindexed_nodes(sql)?.into_iter().map(|node| (node, None)));
        self.each_visible(sql, &Bodies::from_iter(of_body.keys()), |body, session, seq| {
            nodes_with.push(((session, seq), of_body.remove(&body.cast_unsigned())));
            Ok(true)
        })?;
        Ok(nodes_with)
    }

    /// Latest first.
    fn edits_at(&self, sql: Sql, key: SessionKey, seq: Seq) -> SqlResult<Vec<Logged>> {
        const SOURCE: &str = "SELECT id, iif(json_valid(meta), CAST(meta ->> '$.source.folder' AS TEXT), NULL) FROM session WHERE key = ?";
        let node = match nodes::read(&self.db, sql, key, seq) {
            Err(Fault::Damaged(_)) => return Ok(Vec::new()),
            node => node?,
        };
        let source = sql.first(SOURCE, [key], |row| Ok((session_at(row, 0)?, row.get::<_, Option<String>>(1)?)))?;
        let Some((session, folder)) = source else { return Ok(Vec::new()) };
        let edits = Vec::from_iter(node.content.calls().flat_map(ToolCall::edits));
        let folder = folder.map(PathBuf::from);
        let logged = |edit| Logged { session, node: node.id, at: node.created_at, folder: folder.clone(), edit };
        Ok(edits.into_iter().rev().map(logged).collect())
    }
}

type NodesWithWords = Vec<((SessionKey, Seq), Option<BTreeSet<usize>>)>;
