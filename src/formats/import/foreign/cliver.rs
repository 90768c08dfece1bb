//! CLIver: a chain of plain messages, in a JSONL file for each session or in one SQLite file for all.

use std::path::Path;

use serde_json::Value;

use super::blocks::Loose;
use super::messages::Chat;
use super::{Beside, Draft, Gaps, Lines, ParsedSession};
use crate::formats::import::database::Database;
use crate::{Agent, Result, TitleSource};

const FORMAT: Agent = Agent::Cliver;

pub fn recognises(record: &Value) -> bool {
    record["role"].is_string() && record["content"].is_string() && record["timestamp"].str().ends_with(" UTC")
}

pub fn read(records: Lines, beside: &Beside) -> Vec<Draft> {
    let mut chat = Chat::new(FORMAT, records.gaps);
    records.for_each(|(line, message)| chat.take(line, &message));
    let mut draft = chat.draft;
    // The id is only in the file's name, so a file that was renamed has none.
    if let Some(stem) = beside.stem() {
        let entry = &beside.json("index.json")[stem];
        if entry.is_object() || stem.len() == 8 && stem.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            describe(&mut draft, stem.to_owned(), entry);
        }
    }
    vec![draft]
}

pub fn read_database(name: &Path, database: &Database) -> Result<Vec<ParsedSession>> {
    let (gaps, mut drafts) = (Gaps::default(), Vec::new());
    for session in database.rows("SELECT * FROM sessions ORDER BY rowid", [])? {
        let (id, row_gaps) = (session["id"].json_text(), Gaps::default());
        let mut chat = Chat::new(FORMAT, &row_gaps);
        for turn in database.rows("SELECT * FROM turns WHERE session_id = ? ORDER BY id", [&id])? {
            let whole = serde_json::from_str::<Value>(turn["message_json"].str()).ok();
            let mut message = whole.filter(|message| message["role"].is_string()).unwrap_or_else(|| turn.clone());
            message["timestamp"] = turn["timestamp"].clone();
            chat.take(turn["id"].count(), &message);
        }
        let mut draft = chat.draft;
        for gap in row_gaps.finish()? {
            gaps.elsewhere(gap.replacen("line", "turn", 1));
        }
        describe(&mut draft, id, &session);
        drafts.push(draft);
    }
    super::into_sessions(name, drafts, gaps)
}

fn describe(draft: &mut Draft, id: String, session: &Value) {
    draft.title = session["title"].string().map(|title| (title, TitleSource::Model));
    draft.id = Some(id);
    draft.created_at = session["created_at"].time();
}
