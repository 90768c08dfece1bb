//! Other agents' histories. Each format has one reader, which turns JSON records into [`Draft`]s.
//!
//! These formats have no schema and change with every release, so the readers take what they know from each record
//! and pass over the rest. What cannot be read at all is a gap: it is reported, and reading goes on.

mod blocks;
mod chatgpt;
mod claude_ai;
mod claude_code;
mod cline;
mod cliver;
mod codex;
mod copilot;
mod document;
mod draft;
mod gaps;
mod gemini;
mod google;
mod goose;
mod lines;
mod messages;
mod opencode;
mod parsed_session;
mod pi;
mod qwen;
mod slo;
mod spill_vec;

use std::io::{BufReader, Read};
use std::path::Path;

use serde_json::Value;

use self::blocks::Loose;
pub use self::cline::OLD_FILE as CLINE_FILE;
pub use self::cliver::read_database;
pub use self::codex::FOLDERS as CODEX_FOLDERS;
use self::document::Document;
use self::draft::Draft;
pub use self::draft::WORKER;
use self::gaps::Gaps;
use self::lines::Lines;
pub use self::parsed_session::{ParsedSession, READER, Stub};
use super::database::Database;
use super::input;
use crate::limits::{self, IMPORT_BYTES};
use crate::{Error, Result};

/// A JSONL format: how to tell one of its records, and how to read a file of them.
type LineFormat = (fn(&Value) -> bool, fn(Lines, &Beside) -> Vec<Draft>);

/// A format that another's records would pass for comes after that one.
const AGENTS: [LineFormat; 9] = [
    (gemini::recognises, gemini::read),
    (qwen::recognises, qwen::read),
    (copilot::recognises, copilot::read),
    (goose::recognises, goose::read),
    (codex::recognises, codex::read),
    (slo::recognises, slo::read),
    (claude_code::recognises, claude_code::read),
    (pi::recognises, pi::read),
    (cliver::recognises, cliver::read),
];

pub const UNKNOWN: &str = "it is not a snapshot, a list of chat messages, or the history of an agent that can be read";

/// The agent whose log has such records. Some would pass for a known one's, and lose content as that.
fn agent_of(name: &Path, record: &Value) -> Result<Option<LineFormat>> {
    let unread = if record["type"] == "session_start" && record["id"].is_string() {
        "Factory Droid"
    } else if claude_code::recognises(record) && record["sessionId"].str().starts_with("session-") {
        "iFlow"
    } else {
        return Ok(AGENTS.into_iter().find(|(tells, _)| tells(record)));
    };
    Err(Error::NotASession {
        path: name.to_owned(),
        reason: format!("it is a history of {unread}, which cannot be read yet"),
    })
}

/// The format of the first record that has a known one. Plain messages come last, as CLIver's lines pass for them too.
fn format_of(name: &Path, records: Lines) -> Result<Option<LineFormat>> {
    let plain: LineFormat = (messages::recognises, messages::read);
    for (_, record) in records {
        if let Some(format) = agent_of(name, &record)?.or(plain.0(&record).then_some(plain)) {
            return Ok(Some(format));
        }
    }
    Ok(None)
}

/// Reads the sessions in `text`, main ones first. `name` is for messages, and `file` is where it lies, if anywhere.
pub fn read(name: &Path, file: Option<&Path>, text: Vec<u8>) -> Result<Vec<ParsedSession>> {
    let gaps = Gaps::default();
    let text = lines::mended(text, 1, &gaps);
    if let Some((document, damage)) = Document::read(&text)? {
        gaps.absorb(damage);
        let drafts = read_document(name, document, &Beside(file), &gaps)?;
        return into_sessions(name, drafts, gaps);
    }
    let trial = Gaps::default();
    let Some((_, read)) = format_of(name, Lines::new(&text, &trial))? else {
        let reason = match trial.finish()?.first() {
            Some(gap) => format!("no record of a known format can be read in it ({gap})"),
            None => UNKNOWN.to_owned(),
        };
        return Err(Error::NotASession { path: name.to_owned(), reason });
    };
    let drafts = read(Lines::new(&text, &gaps), &Beside(file));
    into_sessions(name, drafts, gaps)
}

/// As [`read`], a piece at a time, if `head` starts with a line of an agent's log. Otherwise `rest` is not touched.
pub fn read_log(name: &Path, file: Option<&Path>, head: &[u8], rest: impl Read) -> Result<Option<Vec<ParsedSession>>> {
    let mut records = head.split(|byte| *byte == b'\n').map_while(|line| serde_json::from_slice::<Value>(line).ok());
    let Some((_, read)) = records.find_map(|record| agent_of(name, &record).transpose()).transpose()? else {
        return Ok(None);
    };
    let gaps = Gaps::default();
    let mut text = BufReader::new(head.chain(rest).take(IMPORT_BYTES + 1));
    let drafts = read(Lines::streamed(&mut text, name, &gaps), &Beside(file));
    limits::ensure_within("the file", IMPORT_BYTES + 1 - text.get_ref().limit(), IMPORT_BYTES)?;
    into_sessions(name, drafts, gaps).map(Some)
}

fn read_document(name: &Path, document: Document, beside: &Beside, gaps: &Gaps) -> Result<Vec<Draft>> {
    if !document.conversations.is_empty() {
        document.items.iter().for_each(|(line, item)| gaps.unless_blank(*line, item));
        return Ok(document.conversations);
    }
    let draft = if opencode::recognises(&document) {
        opencode::read(document, gaps)
    } else if gemini::recognises(&document.facts) {
        gemini::read_document(document, beside, gaps)
    } else if codex::recognises_document(&document) {
        codex::read_document(document, gaps)
    } else if cline::recognises(&document, beside) {
        cline::read(document, beside, gaps)
    } else {
        return match document.items.iter().find_map(|(_, item)| agent_of(name, item).transpose()).transpose()? {
            Some((_, read)) => Ok(read(Lines::gathered(document.items, gaps), beside)),
            None if document.items.iter().any(|(_, item)| messages::recognises(item)) => {
                Ok(messages::read_document(document, gaps))
            }
            None => Err(Error::NotASession { path: name.to_owned(), reason: UNKNOWN.to_owned() }),
        };
    };
    Ok(vec![draft])
}

/// `None` if the database is not goose's or opencode's. Both can be large and in use, so they are read where they lie.
pub fn read_live_database(name: &Path, database: &Database) -> Result<Option<Vec<ParsedSession>>> {
    let gaps = Gaps::default();
    let drafts = if database.has_table("session_v2")? || database.has_table("session")? && database.has_table("part")? {
        opencode::read_database(database, &gaps)?
    } else if database.has_column("sessions", "working_dir")? && database.has_column("messages", "content_json")? {
        goose::read_database(database)?
    } else {
        return Ok(None);
    };
    into_sessions(name, drafts, gaps).map(Some)
}

fn into_sessions(name: &Path, drafts: Vec<Draft>, gaps: Gaps) -> Result<Vec<ParsedSession>> {
    let mut gaps = gaps.finish()?;
    let (drafts, empty): (Vec<_>, Vec<_>) = drafts.into_iter().partition(Draft::has_conversation);
    gaps.extend(empty.into_iter().flat_map(|draft| draft.gaps));
    let mut sessions = drafts.into_iter().map(ParsedSession::new).collect::<Result<Vec<_>>>()?;
    let Some(first) = sessions.first_mut() else {
        let gap = gaps.first().map(|gap| format!(" that can be read ({gap})")).unwrap_or_default();
        return Err(Error::NotASession { path: name.to_owned(), reason: format!("it holds no conversation{gap}") });
    };
    gaps.append(&mut first.warnings);
    first.warnings = gaps;
    Ok(sessions)
}

/// Where the file being read lies, for formats that keep titles or older history in files beside it.
struct Beside<'a>(Option<&'a Path>);

impl Beside<'_> {
    fn stem(&self) -> Option<&str> {
        self.0?.file_stem()?.to_str()
    }

    /// The JSON in the file `name` of the same folder, or null: a session can do without it.
    fn json(&self, name: &str) -> Value {
        let text = self.0.and_then(|file| input::read_file(&file.with_file_name(name)).ok());
        text.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
    }
}
