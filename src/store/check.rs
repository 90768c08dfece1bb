//! Verifying a store, and rebuilding what is derived.

use rusqlite::params;

use super::head::Head;
use super::sql::{Fault, Sql, Step};
use super::{Store, body, sessions};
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
         WHERE iif(node.body IS NULL, node.seq IS NOT leaf OR key NOT IN (SELECT session FROM chunk),
                   body.session IS NOT key OR body.seq IS NOT node.seq)",
    ),
    (
        "an attachment or a tool's output is missing",
        false,
        "SELECT DISTINCT session FROM blob_use WHERE hash NOT IN (SELECT hash FROM blob)",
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

const INDEX_IS_WRONG: &str = "SELECT EXISTS (SELECT 1 FROM body, derived WHERE id <= indexed_through AND id NOT IN (SELECT id FROM search_docsize))
    OR EXISTS (SELECT 1 FROM search_docsize, derived WHERE id > indexed_through OR id NOT IN (SELECT id FROM body))";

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

    /// Rebuilds all that is derived: totals, previews, path indexes, SQLite's indexes and the search index.
    /// No node's content is changed or removed.
    pub fn repair(&self) -> Result<()> {
        self.db.write(|sql| {
            sql.run("INSERT INTO search (search) VALUES ('delete-all')", [])?;
            sql.run("UPDATE derived SET indexed_through = 0", [])?;
            sql.run("DELETE FROM embedding WHERE body NOT IN (SELECT id FROM body)", [])?;
            sql.run("REINDEX", [])
        })?;
        for key in self.db.read(|sql| sql.values::<i64>("SELECT key FROM session", []))? {
            // What cannot be rebuilt here is left for `check` to report.
            match self.db.write(|sql| rebuild_session(sql, key)) {
                Ok(()) | Err(Error::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        self.update_index(|_, _| {})
    }
}

fn check(sql: Sql, problems: &mut Vec<Problem>) -> Step<()> {
    let mut report = |key: Option<i64>, description: String, repairable| -> Step<()> {
        let session = sql.first("SELECT id FROM session WHERE key = ?", [key], |row| sessions::id_at(row, 0))?;
        let problem = Problem { session, description, repairable };
        if problems.last() != Some(&problem) {
            problems.push(problem);
        }
        Ok(())
    };
    for finding in sql.values::<String>("PRAGMA integrity_check(20)", [])?.into_iter().filter(|finding| finding != "ok")
    {
        let repairable = ["FTS5", "fts5", "from index", "in index"].iter().any(|sign| finding.contains(sign));
        report(None, format!("SQLite: {finding}"), repairable)?;
    }
    for (rule, repairable, query) in RULES {
        for key in sql.values(query, [])? {
            report(Some(key), (*rule).to_owned(), *repairable)?;
        }
    }
    if sql.value(INDEX_IS_WRONG, [])? == Some(true) {
        report(None, "the search index does not match the nodes".to_owned(), true)?;
    }
    let query = "SELECT node.session, node.id, data, bytes, preview FROM node CROSS JOIN body ON body.id = node.body";
    sql.each(query, [], |row| {
        let (key, id) = (row.get(0)?, crate::NodeId(row.get(1)?));
        match body::unpack(&row.get::<_, Vec<u8>>(2)?, |hash| body::read_blob(sql, hash)) {
            Ok(content)
                if (content.text_bytes() as i64, OutlineEntry::lines_of(&content)) == (row.get(3)?, row.get(4)?) => {}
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

fn rebuild_session(sql: Sql, key: i64) -> Step<()> {
    for (seq, body) in sql.all("SELECT seq, body FROM node WHERE session = ? AND body IS NOT NULL", [key], |row| {
        Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?))
    })? {
        let data: Vec<u8> = sql.value("SELECT data FROM body WHERE id = ?", [body])?.unwrap_or_default();
        let Ok(content) = body::unpack(&data, |hash| body::read_blob(sql, hash)) else { continue };
        sql.run(
            "UPDATE node SET bytes = ?1, preview = ?2 WHERE session = ?3 AND seq = ?4 AND (bytes, preview) != (?1, ?2)",
            params![content.text_bytes() as i64, OutlineEntry::lines_of(&content), key, seq],
        )?;
    }
    let mut head = Head::load(sql, key)?;
    let query = "SELECT count(*), coalesce(sum(bytes), 0) FROM node WHERE session = ? AND seq < ? AND trash IS NULL";
    let totals = sql.first(query, [key, head.next_seq], |row| Ok((row.get(0)?, row.get(1)?)))?;
    (head.nodes, head.bytes) = totals.unwrap_or_default();
    head.path_length = 0;
    head.move_to(sql, head.leaf)?;
    head.save(sql, None)
}
