//! Search by meaning. The caller computes the vectors; the store keeps them and finds the nearest.

use rusqlite::params;

use super::text::Searchable;
use super::words::Found;
use crate::store::db::sql::{Fault, Sql, SqlResult};
use crate::store::rows::nodes;
use crate::store::rows::nodes::select_visible;
use crate::store::{Hit, Store};
use crate::tree::query::Snippet;
use crate::{Content, Error, Result};

/// Small embedding models take about 512 tokens.
const PASSAGE_BYTES: usize = 1200;

/// Text that has no vector yet.
#[derive(Clone, Debug)]
pub struct Passage {
    body: i64,
    text: String,
}

impl Passage {
    /// The start of a node's prose, or of its tool calls if it has none. Never blank.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl Store {
    /// Up to `count` passages, later than `after`, that have no vector from `model`.
    pub fn passages_to_embed(&self, model: &str, after: Option<&Passage>, count: usize) -> Result<Vec<Passage>> {
        self.db.read(|sql| {
            let query = select_visible!(
                "body",
                "body.id > ?2 AND kind != 'note' AND NOT (?3 AND body.id IN (SELECT body FROM embedding)) ORDER BY body.id"
            );
            let mut passages = Vec::new();
            let after = after.map_or(0, |passage| passage.body);
            sql.each(query, params![self.workspace, after, has_model(sql, model)?], |row| {
                let text = match nodes::read(&self.db, sql, row.get(0)?, row.get(1)?) {
                    // `check` reports it; the nodes after it still want their vectors.
                    Err(Fault::Damaged(_)) => String::new(),
                    node => passage_of(&node?.content),
                };
                if !text.is_empty() && passages.len() < count {
                    passages.push(Passage { body: row.get(2)?, text });
                }
                Ok(passages.len() < count)
            })?;
            Ok(passages)
        })
    }

    /// Keeps the passages' vectors. Those of any other model are dropped, as they cannot be compared with these.
    pub fn put_embeddings(&self, model: &str, vectors: &[(Passage, Vec<f32>)]) -> Result<()> {
        self.db.write(|sql| {
            if !has_model(sql, model)? {
                sql.run("DELETE FROM embedding", [])?;
                sql.run("UPDATE derived SET embedding_model = ?", [model])?;
            }
            for (passage, vector) in vectors {
                let bytes: Vec<u8> = unit(vector)?.flat_map(f32::to_le_bytes).collect();
                sql.run(
                    "INSERT OR REPLACE INTO embedding SELECT id, ? FROM body WHERE id = ?",
                    params![bytes, passage.body],
                )?;
            }
            Ok(())
        })
    }

    /// The nodes whose vectors from `model` are nearest to `vector`, by cosine.
    pub fn search_by_meaning(&self, model: &str, vector: &[f32], limit: usize) -> Result<Vec<Hit>> {
        let wanted: Vec<f32> = unit(vector)?.collect();
        self.db.read(|sql| {
            let mut scored: Vec<(f32, i64)> = Vec::new();
            let query = "SELECT body, vector FROM embedding WHERE ? AND length(vector) = ?";
            sql.each(query, params![has_model(sql, model)?, size_of_val(&wanted[..]) as i64], |row| {
                let (stored, _) = row.get_ref(1)?.as_blob().map_err(rusqlite::Error::from)?.as_chunks();
                let cosine =
                    stored.iter().zip(&wanted).map(|(bytes, wanted)| f32::from_le_bytes(*bytes) * wanted).sum();
                scored.push((cosine, row.get(0)?));
                Ok(true)
            })?;
            scored.sort_by(|one, other| other.0.total_cmp(&one.0));
            let mut found = Vec::new();
            let resolved = self.resolved(sql)?;
            for (score, body) in scored {
                if found.len() == limit {
                    break;
                }
                let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
                if let Some((session, seq)) =
                    sql.first(select_visible!("body", "body.id = ?2"), params![self.workspace, body], read)?
                    && resolved.may_pass(sql, session, seq)?
                    && let Some(node) = self.filtered_node(sql, &resolved, session, seq)?
                {
                    found.push(Found::new(session, &node, score, Snippet::opening(&passage_of(&node.content))));
                }
            }
            self.best(sql, found, limit)
        })
    }
}

fn has_model(sql: Sql, model: &str) -> SqlResult<bool> {
    Ok(sql.value::<String>("SELECT embedding_model FROM derived", [])?.as_deref() == Some(model))
}

fn passage_of(content: &Content) -> String {
    let Searchable { prose, tools } = Searchable::of(content);
    let text = if prose.trim().is_empty() { tools.trim() } else { prose.trim() };
    text[..text.floor_char_boundary(PASSAGE_BYTES)].to_owned()
}

fn unit(vector: &[f32]) -> Result<impl Iterator<Item = f32>> {
    let length = vector.iter().map(|part| part * part).sum::<f32>().sqrt();
    if vector.is_empty() || !length.is_finite() {
        return Err(Error::Invalid("an embedding is empty, or holds something other than finite numbers".to_owned()));
    }
    Ok(vector.iter().map(move |part| part / length.max(f32::MIN_POSITIVE)))
}
