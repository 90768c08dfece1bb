//! Keeping the search index up to date, off the streaming path.
//!
//! Bodies never change and their ids only grow, so the index is complete up to one number.

use std::collections::HashSet;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use rusqlite::params;
use serde_json::Value;

use crate::store::db::sql::{Fault, Sql, Step};
use crate::store::rows::body;
use crate::store::{Store, db};
use crate::tree::words::{self, Side};
use crate::{Content, Result};

/// About one batch's time for the writer.
const BATCH_BYTES: usize = 1536 << 10;
const BATCH_BODIES: usize = 4000;

/// Starts a word that a node has only in its tool calls. No word has one of its own.
pub const IN_TOOLS: &str = "_";

/// What search covers in a node: its prose, and its tool calls with their results. Reasoning is left out.
pub struct Searchable {
    pub prose: String,
    pub tools: String,
}

impl Searchable {
    pub fn of(content: &Content) -> Self {
        let mut tools = String::new();
        for call in content.calls() {
            tools.push_str(&call.name);
            // Decoded, or the `n` of an escaped line break would join the next word.
            match serde_json::from_str(&call.arguments) {
                Ok(arguments) => push_values(arguments, &mut tools),
                Err(_) => tools.extend([" ", &call.arguments]),
            }
            tools.extend(["\n", &call.result.output, "\n"]);
        }
        Self { prose: content.text().into_owned(), tools }
    }
}

fn push_values(value: Value, text: &mut String) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match value {
            Value::String(string) => text.extend([" ", &string]),
            Value::Number(number) => text.push_str(&format!(" {number}")),
            Value::Array(items) => pending.extend(items.into_iter().rev()),
            Value::Object(fields) => pending.extend(fields.into_values().rev()),
            Value::Null | Value::Bool(_) => {}
        }
    }
}

struct Document {
    body: i64,
    words: String,
}

impl Store {
    /// Indexes what has been committed since the last time, in batches that let other writers in, and calls
    /// `progress` with the nodes done and to do. A search does this itself; calling it earlier spares the wait.
    pub fn update_index(&self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let (from, through) = self.db.read(|sql| Ok((indexed_through(sql)?, last_body(sql)?)))?;
        let mut batch = self.unindexed(from, through)?;
        let mut ready: Vec<Document> = Vec::new();
        while !batch.is_empty() || !ready.is_empty() {
            let done = batch.last().map_or(through, |(body, _)| *body);
            // The next batch is split into words while this one is written.
            ready = std::thread::scope(|scope| {
                let splitter = scope.spawn(|| self.documents(&batch));
                let written = if ready.is_empty() { Ok(()) } else { self.db.write(|sql| write(sql, &ready)) };
                written.and(splitter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })?;
            batch = self.unindexed(done, through)?;
            if !batch.is_empty() {
                progress((done - from) as u64, (through - from) as u64);
                db::let_others_in();
            }
        }
        Ok(())
    }

    fn unindexed(&self, after: i64, through: i64) -> Result<Vec<(i64, Vec<u8>)>> {
        self.db.read(|sql| {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            sql.each("SELECT id, data FROM body WHERE id > ? AND id <= ? ORDER BY id", [after, through], |row| {
                let data: Vec<u8> = row.get(1)?;
                bytes += data.len();
                batch.push((row.get(0)?, data));
                Ok(bytes < BATCH_BYTES && batch.len() < BATCH_BODIES)
            })?;
            Ok(batch)
        })
    }

    fn documents(&self, batch: &[(i64, Vec<u8>)]) -> Result<Vec<Document>> {
        let mut seen = Seen::default();
        let document = |(body, data): &(i64, Vec<u8>)| {
            let text = match body::unpack(data, |hash| Ok(self.db.read(|sql| body::read_blob(sql, hash))?)) {
                Ok(content) => Searchable::of(&content),
                // One damaged node must not stop all searching; `check` reports it.
                Err(Fault::Damaged(_)) => Searchable { prose: String::new(), tools: String::new() },
                Err(fault) => return Err(self.db.error(fault)),
            };
            seen.clear();
            let mut words = String::with_capacity((text.prose.len() + text.tools.len()).min(4096));
            push_new_words(&text.prose, "", &mut seen, &mut words);
            push_new_words(&text.tools, IN_TOOLS, &mut seen, &mut words);
            super::hints::push(&text.prose, text.tools.len(), &mut words);
            Ok(Document { body: *body, words })
        };
        batch.iter().map(document).collect()
    }
}

pub fn indexed_through(sql: Sql) -> Step<i64> {
    Ok(sql.value("SELECT indexed_through FROM derived WHERE rowid = 1", [])?.unwrap_or_default())
}

fn last_body(sql: Sql) -> Step<i64> {
    Ok(sql.value("SELECT max(id) FROM body", [])?.unwrap_or_default())
}

fn write(sql: Sql, documents: &[Document]) -> Step<()> {
    // Since the batch was read, another process may have indexed some of it, and gc may have erased some.
    let done = indexed_through(sql)?;
    let last = documents.last().map_or(done, |last| last.body.max(done));
    let present: Vec<i64> = sql.values("SELECT id FROM body WHERE id > ? AND id <= ? ORDER BY id", [done, last])?;
    // After a repair has emptied the index, this batch would leave a hole below it.
    if present.first().zip(documents.first()).is_some_and(|(next, first)| *next < first.body) {
        return Ok(());
    }
    for Document { body, words } in documents.iter().filter(|new| present.binary_search(&new.body).is_ok()) {
        sql.run("INSERT INTO search (rowid, words) VALUES (?, ?)", params![body, words])?;
    }
    sql.run("UPDATE derived SET indexed_through = ? WHERE rowid = 1", [last]).map(drop)
}

/// The hashes of a node's words so far. The index keeps no positions, so each word goes in once.
type Seen = HashSet<u64, FixedState>;

fn push_new_words(text: &str, mark: &str, seen: &mut Seen, words: &mut String) {
    words::split(text, Side::Text, |word, _| {
        if seen.insert(FixedState::default().hash_one(word)) {
            words.push_str(mark);
            words.push_str(word);
            words.push(' ');
        }
    });
}
