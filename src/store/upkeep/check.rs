//! Verifying a store.

use std::collections::BTreeSet;

use rusqlite::params;

use crate::store::Store;
use crate::store::db::sql;
use crate::store::db::sql::{Fault, Sql, SqlResult};
use crate::store::rows::{body, chunks};
use crate::store::search::index;
use crate::{BlobHash, Error, OutlineEntry, Result, SessionId};

/// Something that [`Store::check`] found wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The session that it is in, if it is in one.
    pub session: Option<SessionId>,
    /// What is wrong.
    pub description: String,
    /// Whether it is in derived data, which [`Store::repair`] rebuilds.
    pub repairable: bool,
}

/// A rule, whether it is about derived data, and a query for the keys of the sessions that break it.
const RULES: &[(&str, bool, &str)] = &[
    (
        "a node's parent is missing",
        false,
        "SELECT DISTINCT node.session FROM node LEFT JOIN node AS above ON above.session = node.session AND above.seq = node.parent
         WHERE node.parent IS NOT NULL AND above.seq IS NULL",
    ),
    (
        "a node is out of place under its parent",
        false,
        "SELECT DISTINCT node.session FROM node LEFT JOIN node AS above ON above.session = node.session AND above.seq = node.parent
         WHERE node.depth != coalesce(above.depth + 1, iif(node.parent IS NULL, 0, node.depth))
            OR node.trash IS NULL AND above.trash IS NOT NULL",
    ),
    (
        "the leaf is missing or in the trash",
        false,
        "SELECT key FROM session LEFT JOIN node ON node.session = key AND seq = leaf
         WHERE leaf IS NOT NULL AND (seq IS NULL OR trash IS NOT NULL OR seq >= next_seq)",
    ),
    (
        "a node's body is missing",
        false,
        "SELECT DISTINCT key FROM session CROSS JOIN node ON node.session = key LEFT JOIN body ON body.id = node.body
         WHERE iif(node.body IS NULL, (key, node.seq) NOT IN (SELECT session, seq FROM chunk),
                   body.session IS NOT key OR body.seq IS NOT node.seq)",
    ),
    (
        "an attachment or a tool's output is missing",
        false,
        "SELECT DISTINCT session FROM blob_use WHERE hash NOT IN (SELECT hash FROM blob)",
    ),
    (
        "its options, or a value kept on it or on a node, are not JSON",
        false,
        "SELECT key FROM session WHERE NOT json_valid(options) OR NOT json_valid(meta)
         UNION SELECT session FROM node WHERE NOT json_valid(meta)",
    ),
    (
        "the index of its node ids is incomplete",
        true,
        // In order, so that the two are merged. A lookup for each node would jump all over the index.
        "SELECT session, node.id, seq FROM session CROSS JOIN node ON session = key
         WHERE seq < next_seq AND (trash IS NULL OR trash IN (SELECT id FROM trash))
         EXCEPT SELECT session, id, seq FROM node_id ORDER BY 1, 2, 3",
    ),
    (
        "its totals are wrong",
        true,
        "SELECT key FROM session WHERE (nodes, bytes) !=
         (SELECT count(*), coalesce(sum(bytes), 0) FROM node WHERE session = key AND seq < next_seq AND trash IS NULL)",
    ),
    (
        "the index of its active path is wrong",
        true,
        "SELECT key FROM session LEFT JOIN node AS tip ON tip.session = key AND tip.seq = leaf
         WHERE tip.seq IS NOT NULL AND (tip.depth >= path_length
                                        OR leaf IS NOT (SELECT seq FROM path WHERE session = key AND depth = tip.depth))
            OR path_length != (SELECT count(*) FROM path CROSS JOIN node USING (session, seq, depth)
                               WHERE session = key AND depth < path_length AND trash IS NULL AND parent IS
                                     (SELECT seq FROM path AS above WHERE above.session = key AND above.depth = path.depth - 1))",
    ),
];

impl Store {
    /// Verifies the whole file: SQLite's own structure, each tree and leaf, totals, checksums, hashes and the search
    /// index. It only reads, and others may go on writing.
    pub fn check(&self) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        match self.db.read(|sql| check(sql, &mut problems)) {
            Err(Error::Damaged { detail, .. }) => {
                problems.push(Problem { session: None, description: detail, repairable: false })
            }
            other => other?,
        }
        Ok(problems)
    }
}

fn check(sql: Sql, problems: &mut Vec<Problem>) -> SqlResult<()> {
    let mut report = |key: Option<i64>, description: String, repairable| -> SqlResult<()> {
        let session = sql.first("SELECT id FROM session WHERE key = ?", [key], |row| sql::session_at(row, 0))?;
        let problem = Problem { session, description, repairable };
        if problems.last() != Some(&problem) {
            problems.push(problem);
        }
        Ok(())
    };
    for finding in sql.values::<String>("PRAGMA integrity_check(20)", [])?.into_iter().filter(|finding| finding != "ok")
    {
        // A store of schema 1 still has its FTS5 index, which a repair drops as it migrates.
        let repairable = ["FTS5", "fts5", "from index", "in index"].iter().any(|sign| finding.contains(sign));
        report(None, format!("SQLite: {finding}"), repairable)?;
    }
    for (rule, repairable, query) in RULES {
        for key in BTreeSet::from_iter(sql.values(query, [])?) {
            report(Some(key), (*rule).to_owned(), *repairable)?;
        }
    }
    if !index::is_sound(sql)? || sql.value::<i64>("SELECT 1 FROM derived", [])?.is_none() {
        report(None, "the search index does not match the nodes".to_owned(), true)?;
    }
    for (key, seq) in sql.all("SELECT DISTINCT session, seq FROM chunk", [], |row| Ok((row.get(0)?, row.get(1)?)))? {
        match chunks::fold(sql, key, seq) {
            Err(Fault::Damaged(detail)) => report(Some(key), format!("an open reply cannot be read: {detail}"), false)?,
            other => drop(other?),
        }
    }
    let query = "SELECT node.session, node.seq, node.id, data, bytes, cut, preview
                 FROM node CROSS JOIN body ON body.id = node.body";
    sql.each(query, [], |row| {
        let (key, seq, id): (_, i64, _) = (row.get(0)?, row.get(1)?, crate::NodeId(row.get(2)?));
        let content = body::unpack(&row.get::<_, Vec<u8>>(3)?, |hash| {
            let query = "SELECT 1 FROM blob_use WHERE session = ? AND seq = ? AND hash = ?";
            if sql.value::<i64>(query, params![key, seq, hash.0])?.is_none() {
                report(key, "the list of its attachments and output is incomplete".to_owned(), true)?;
            }
            body::read_blob(sql, hash)
        });
        let kept = (row.get(4)?, row.get(5)?, row.get(6)?);
        match content {
            Ok(content)
                if (content.text_bytes() as i64, content.is_cut(), OutlineEntry::lines_of(&content)) == kept => {}
            Ok(_) => report(key, "a node's size or preview is wrong".to_owned(), true)?,
            Err(Fault::Damaged(detail)) => report(key, format!("node {id}: {detail}"), false)?,
            Err(fault) => return Err(fault),
        }
        Ok(true)
    })?;
    sql.each("SELECT hash, data FROM blob", [], |row| {
        let hash = BlobHash(row.get(0)?);
        if !body::decompress(&row.get::<_, Vec<u8>>(1)?).is_ok_and(|bytes| BlobHash::of(&bytes) == hash) {
            let user = sql.value("SELECT session FROM blob_use WHERE hash = ?", [hash.0])?;
            report(user, format!("the bytes stored as {hash} do not have that hash"), false)?;
        }
        Ok(true)
    })
}
