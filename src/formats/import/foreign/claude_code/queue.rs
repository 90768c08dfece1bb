//! Prompts that were typed during a turn. Some versions log them only as they enter and leave a queue.
//!
//! | operation | the prompt |
//! |---|---|
//! | `enqueue` | waits |
//! | `dequeue` | starts a turn, and has a line of its own |
//! | `remove` | is given to the running turn. Later versions also log it as an attachment |
//! | `popAll` | went back to the user's editor |

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::line::{Body, Line};
use crate::Note;
use crate::formats::import::foreign::Gaps;
use crate::formats::import::foreign::blocks::{self, Loose};

#[derive(Default)]
pub struct Queue {
    /// Each with the number of its line.
    waiting: VecDeque<(u64, Note)>,
    /// The lines made for removed prompts, by their text, that no attachment has matched yet.
    unmatched_lines: HashMap<String, Vec<u64>>,
    /// How many attachments have each text, that no removal has matched yet.
    unmatched_attachments: HashMap<String, usize>,
    /// The lines that turned out to be logged as attachments too.
    repeated: HashSet<u64>,
}

impl Queue {
    /// Returns the line that a removed prompt lacks. It follows the line `after`.
    pub fn operate(&mut self, number: u64, record: &Value, after: Option<&str>) -> Option<Line> {
        let named = blocks::note(&record["content"], true);
        match record["operation"].str() {
            "enqueue" => self.waiting.push_back((number, named)),
            "dequeue" => drop(self.take(&named)),
            "popAll" => self.waiting.clear(),
            "remove" => {
                let note = self.take(&named).unwrap_or(named);
                if let Some(count @ 1..) = self.unmatched_attachments.get_mut(&note.text) {
                    *count -= 1;
                    return None;
                }
                self.unmatched_lines.entry(note.text.clone()).or_default().push(number);
                return Some(Line {
                    number,
                    uuid: format!("queued {} {}", record["timestamp"].str(), note.text),
                    parent: after.map(str::to_owned),
                    at: record["timestamp"].time(),
                    body: Body::Note(note),
                    ..Line::default()
                });
            }
            _ => {}
        }
        None
    }

    /// Takes note of a line that has a prompt from the queue.
    pub fn saw(&mut self, record: &Value, line: &Line) {
        match &line.body {
            Body::Note(note) if record["attachment"]["type"] == "queued_command" => {
                match self.unmatched_lines.get_mut(&note.text).and_then(Vec::pop) {
                    Some(number) => _ = self.repeated.insert(number),
                    None => *self.unmatched_attachments.entry(note.text.clone()).or_default() += 1,
                }
            }
            // Not every version logs that it has left the queue.
            Body::User(user) => {
                if let Some(prompt) = &user.prompt {
                    self.waiting.retain(|(_, note)| note.text != prompt.text);
                }
            }
            _ => {}
        }
    }

    pub fn repeats(&self, line: &Line) -> bool {
        self.repeated.contains(&line.number)
    }

    /// Those that still wait are no part of the conversation yet, and may be at the next import.
    pub fn report_waiting(&self, gaps: &Gaps) {
        let is_unlogged = |note: &Note| self.unmatched_attachments.get(&note.text).is_none_or(|count| *count == 0);
        for (number, _) in self.waiting.iter().filter(|(_, note)| !note.text.is_empty() && is_unlogged(note)) {
            gaps.at(*number, "this prompt was queued, and had not been sent when the log ended");
        }
    }

    /// An operation that names no prompt is about the oldest.
    fn take(&mut self, named: &Note) -> Option<Note> {
        let place = self.waiting.iter().position(|(_, note)| named.text.is_empty() || note.text == named.text)?;
        self.waiting.remove(place).map(|(_, note)| note)
    }
}
