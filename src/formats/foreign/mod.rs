//! Other agents' histories. Each format has one reader, which turns JSON records into [`Draft`]s.
//!
//! These formats have no schema and change with every release, so the readers take what they know from each record
//! and pass over the rest. What cannot be read at all is a gap: it is reported, and reading goes on.

mod blocks;
mod claude_code;
mod cliver;
mod codex;
mod document;
mod draft;
mod gaps;
mod lines;
mod messages;
mod opencode;
mod pi;
mod slo;

use std::path::Path;

use serde_json::Value;

pub use self::cliver::read_database;
use self::document::Document;
use self::draft::Draft;
pub use self::draft::{Sealed, WORKER};
use self::gaps::Gaps;
use self::lines::Lines;
use super::input;
use crate::{Error, Result};

/// A JSONL format: how to tell one of its records, and how to read a file of them.
type LineFormat = (fn(&Value) -> bool, fn(Lines, &Beside) -> Vec<Draft>);

const AGENTS: [LineFormat; 5] = [
    (codex::recognises, codex::read),
    (slo::recognises, slo::read),
    (claude_code::recognises, claude_code::read),
    (pi::recognises, pi::read),
    (cliver::recognises, cliver::read),
];

/// The agent whose log has such records.
fn agent_of(record: &Value) -> Option<LineFormat> {
    AGENTS.into_iter().find(|(tells, _)| tells(record))
}

/// Reads the sessions in `text`, main ones first. `name` is for messages, and `file` is where it lies, if anywhere.
pub fn read(name: &Path, file: Option<&Path>, text: Vec<u8>) -> Result<Vec<Sealed>> {
    let gaps = Gaps::default();
    let text = lines::mended(text, &gaps);
    let drafts = match Document::read(&text)? {
        Some((document, damage)) => {
            gaps.absorb(damage);
            if opencode::recognises(&document) {
                vec![opencode::read(document, &gaps)]
            } else if codex::recognises_document(&document) {
                vec![codex::read_document(document, &gaps)]
            } else if let Some((_, read)) = document.items.iter().find_map(|(_, item)| agent_of(item)) {
                read(Lines::gathered(document.items, &gaps), &Beside(file))
            } else {
                messages::read_document(document, &gaps)
            }
        }
        None => {
            let trial = Gaps::default();
            let mut records = Lines::new(&text, &trial);
            // Plain messages come last, as CLIver's lines pass for them too.
            let plain: LineFormat = (messages::recognises, messages::read);
            let format = records.find_map(|(_, record)| agent_of(&record).or(plain.0(&record).then_some(plain)));
            let Some((_, read)) = format else {
                let reason = match trial.finish()?.first() {
                    Some(gap) => format!("no record of a known format can be read in it ({gap})"),
                    None => UNKNOWN.to_owned(),
                };
                return Err(Error::NotASession { path: name.to_owned(), reason });
            };
            read(Lines::new(&text, &gaps), &Beside(file))
        }
    };
    seal(name, drafts, gaps)
}

pub const UNKNOWN: &str = "it is not a snapshot, a list of chat messages, or a history of Claude Code, Codex, pi, \
                           opencode, Slo or CLIver";

fn seal(name: &Path, drafts: Vec<Draft>, gaps: Gaps) -> Result<Vec<Sealed>> {
    let mut gaps = gaps.finish()?;
    let mut sessions: Vec<Sealed> = drafts.into_iter().filter(Draft::has_conversation).map(Draft::seal).collect();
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
