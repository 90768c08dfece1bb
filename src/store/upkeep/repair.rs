//! Rebuilding what is derived.

use rusqlite::params;

use crate::store::db::sql::{SessionKey, Sql, SqlResult};
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::{body, node_ids};
use crate::store::search::index;
use crate::store::{Store, db};
use crate::{Error, OutlineEntry, Result};

const NODES_IN_A_BATCH: Seq = 2000;

impl Store {
    /// Rebuilds all that is derived: totals, previews, the indexes of ids and paths, SQLite's, and the search index.
    /// No node's content is changed or removed.
    pub fn repair(&self) -> Result<()> {
        self.db.write(|sql| {
            index::clear(sql)?;
            sql.run("INSERT OR IGNORE INTO derived (rowid) VALUES (1)", [])?;
            sql.run("DELETE FROM embedding WHERE body NOT IN (SELECT id FROM body)", [])?;
            node_ids::rebuild(sql)?;
            sql.run("REINDEX", [])
        })?;
        let query = "SELECT key, next_seq FROM session";
        for (key, next_seq) in self.db.read(|sql| sql.all(query, [], |row| Ok((row.get(0)?, row.get(1)?))))? {
            for from in (0..next_seq).step_by(NODES_IN_A_BATCH as usize) {
                self.db.write(|sql| rebuild_nodes(sql, key, from))?;
                db::let_others_in();
            }
            // What cannot be rebuilt here is left for `check` to report.
            match self.db.write(|sql| rebuild_head(sql, key)) {
                Ok(()) | Err(Error::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        self.update_index(|_, _| {})
    }
}

fn rebuild_nodes(sql: Sql, key: SessionKey, from: Seq) -> SqlResult<()> {
    let query = "SELECT seq, body FROM node WHERE session = ? AND seq >= ? AND seq < ? AND body IS NOT NULL";
    let read = |row: &rusqlite::Row| Ok((row.get::<_, Seq>(0)?, row.get::<_, i64>(1)?));
    for (seq, body) in sql.all(query, [key, from, from + NODES_IN_A_BATCH], read)? {
        let data: Vec<u8> = sql.value("SELECT data FROM body WHERE id = ?", [body])?.unwrap_or_default();
        let mut hashes = Vec::new();
        let Ok(content) = body::unpack(&data, |hash| {
            hashes.push(hash);
            body::read_blob(sql, hash)
        }) else {
            continue;
        };
        for hash in content.attachments().iter().map(|attachment| attachment.hash).chain(hashes) {
            body::use_blob(sql, key, seq, hash)?;
        }
        sql.run(
            "UPDATE node SET bytes = ?1, cut = ?2, preview = ?3
             WHERE session = ?4 AND seq = ?5 AND (bytes, cut, preview) != (?1, ?2, ?3)",
            params![content.text_bytes() as i64, content.is_cut(), OutlineEntry::lines_of(&content), key, seq],
        )?;
    }
    Ok(())
}

fn rebuild_head(sql: Sql, key: SessionKey) -> SqlResult<()> {
    let mut head = Head::load(sql, key)?;
    head.recount(sql, head.leaf)?;
    head.save(sql, None)
}
