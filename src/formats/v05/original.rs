//! The database of Shuvarie 0.5. Its rows have the keys of a snapshot, so each session is read as one.

use std::io::{BufWriter, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::formats::import::database::Database;
use crate::formats::import::input::{self, Spool};
use crate::formats::import::scanner::Span;
use crate::formats::snapshot::{Collector, Snapshot, SnapshotText, wire};
use crate::{Error, Origin, OriginReason, Result, SessionId};

/// The rows of its sessions, oldest first.
pub fn sessions(database: &Database) -> Result<Vec<Value>> {
    database.rows("SELECT * FROM sessions ORDER BY created_at", [])
}

/// Deleting a session there can leave its messages behind.
pub fn orphaned_messages(database: &Database) -> Result<u64> {
    let query = "SELECT count(*) AS count FROM messages WHERE session_id NOT IN (SELECT id FROM sessions)";
    Ok(database.rows(query, [])?.first().and_then(|row| row["count"].as_u64()).unwrap_or_default())
}

/// Reads the session of `row`, with what had to be set right or left out.
pub fn read(path: &Path, database: &Database, row: &Value) -> Result<(Snapshot, Vec<String>)> {
    let id = session_id(&row["id"]);
    let id = id.ok_or_else(|| Error::Damaged { path: path.to_owned(), detail: "a session has no id".into() })?;
    let key = [id.0.into_bytes()];
    let mut spool = Spooler { text: BufWriter::new(input::spool()), length: 0 };
    let (mut collector, mut faults) = (Collector::default(), Vec::new());

    let has_attachments = database.has_table("message_attachments")? && database.has_table("attachment_blobs")?;
    let mut attached = Vec::new();
    if has_attachments {
        attached = database.rows("SELECT * FROM message_attachments WHERE session_id = ? ORDER BY message_id", key)?;
    }
    database.each("SELECT * FROM messages WHERE session_id = ?", key, |mut message| {
        for (column, key) in
            [("reasoning", "reasoning"), ("text_segments", "text_segments"), ("request_json", "request")]
        {
            let text = message.as_object_mut().and_then(|message| message.remove(column)).unwrap_or_default();
            if let Some(value) = text.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()) {
                message[key] = value;
            }
        }
        let number = message["id"].as_u64();
        let from = attached.partition_point(|attachment| attachment["message_id"].as_u64() < number);
        let own = attached[from..].iter().take_while(|attachment| attachment["message_id"].as_u64() == number);
        message["attachments"] = own.map(|attachment| with_content(database, attachment)).collect::<Result<_>>()?;
        let taken = spool
            .add(message, &["interrupted", "summary"])?
            .and_then(|(message, span)| collector.message(message, span));
        faults.extend(taken.err().map(|fault| format!("message {} was left out: {fault}", number.unwrap_or_default())));
        Ok(())
    })?;
    database.each("SELECT * FROM tool_calls WHERE session_id = ?", key, |call| {
        match spool.add(call, &["ok", "killed"])? {
            Ok((call, span)) => collector.call(&call, span),
            Err(fault) => faults.push(format!("a tool call was left out: {fault}")),
        }
        Ok(())
    })?;

    let text = |column: &str| row[column].as_str().map(str::to_owned);
    let time = |column: &str| Some(text(column)?.parse::<Timestamp>().ok()?.as_millisecond());
    let anchor = row["scroll_turn"].as_u64().zip(row["scroll_row"].as_u64());
    collector.scroll = wire::Scroll { sticky: row["scroll_sticky"] != 0, anchor };
    let session = wire::Session {
        id,
        title: text("title").unwrap_or_default(),
        provider: text("provider"),
        model: text("model"),
        scene: text("scene"),
        leaf_id: row["leaf_id"].as_u64(),
        created_at: time("created_at"),
        updated_at: time("updated_at"),
    };
    let text = spool.text.into_inner().map_err(|failure| input::spool_error(failure.into_error()))?;
    let (mut snapshot, more_faults) = collector.finish(path, SnapshotText::Copy(text), session)?;
    let parent = session_id(&row["parent_id"]).filter(|_| row["session_type"] == "worker");
    snapshot.header.origin = parent.map(|session| Origin { session, node: None, reason: OriginReason::Worker });
    faults.extend(more_faults);
    Ok((snapshot, faults))
}

fn session_id(blob: &Value) -> Option<SessionId> {
    Uuid::from_slice(&BASE64_STANDARD.decode(blob.as_str()?).ok()?).ok().map(SessionId)
}

fn with_content(database: &Database, attachment: &Value) -> Result<Value> {
    let blobs =
        database.rows("SELECT content FROM attachment_blobs WHERE sha256 = ?", [attachment["sha256"].as_str()])?;
    let mut attachment = attachment.clone();
    attachment["content_base64"] = blobs.into_iter().next().map_or(Value::Null, |mut blob| blob["content"].take());
    Ok(attachment)
}

/// Rows written out as a snapshot's items, for its second pass.
struct Spooler {
    text: BufWriter<Spool>,
    length: u64,
}

impl Spooler {
    /// The inner error says why the row is not a `T`.
    fn add<T: DeserializeOwned>(&mut self, mut row: Value, flags: &[&str]) -> Result<Result<(T, Span), String>> {
        for flag in flags {
            row[flag] = json!(row[flag] == 1);
        }
        let text = row.to_string();
        self.text.write_all(text.as_bytes()).map_err(input::spool_error)?;
        let span = Span { start: self.length, length: text.len() };
        self.length += text.len() as u64;
        Ok(serde_json::from_str(&text)
            .map(|item| (item, span))
            .map_err(|error| crate::formats::import::scanner::explain(&error)))
    }
}
