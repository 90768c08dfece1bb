//! What could not be read of a file.

use std::cell::{Cell, RefCell};
use std::fmt::Display;

use serde_json::Value;

use crate::{Error, Note, Result, ToolResult};

/// More than this many are counted and not listed.
const MOST_LISTED: usize = 1000;

/// Shared by the code that splits a file into records and the reader that is taking them.
#[derive(Default)]
pub struct Gaps {
    listed: RefCell<Vec<(u64, String)>>,
    unlisted: Cell<u64>,
    refusal: RefCell<Option<Error>>,
}

impl Gaps {
    pub fn at(&self, line: u64, what: impl Display) {
        self.add(line, || format!("line {line}: {what}"));
    }

    pub fn missing_parent(&self, line: u64) {
        self.at(line, "its parent is missing, so it follows whatever came before it");
    }

    /// The note that a result is kept as when its call is missing.
    pub fn result_without_call(&self, line: u64, result: ToolResult) -> Note {
        self.at(line, "a tool's result has no call, and was kept as a note");
        Note { attachments: result.attachments, ..Note::new(result.output, true) }
    }

    /// For a record that became nothing, which is a loss if it held text.
    pub fn unless_blank(&self, line: u64, content: &Value) {
        if holds_text(content) {
            self.at(line, "its text was left out: it is in a shape that this release does not know");
        }
    }

    /// A gap that has no line in this file.
    pub fn elsewhere(&self, what: impl Display) {
        self.add(u64::MAX, || what.to_string());
    }

    fn add(&self, line: u64, text: impl FnOnce() -> String) {
        let mut listed = self.listed.borrow_mut();
        if listed.len() < MOST_LISTED { listed.push((line, text())) } else { self.unlisted.update(|count| count + 1) }
    }

    /// The file is past a limit, so none of it is taken.
    pub fn refuse(&self, refusal: Error) {
        self.refusal.replace(Some(refusal));
    }

    pub fn absorb(&self, other: Self) {
        other.listed.into_inner().into_iter().for_each(|(line, text)| self.add(line, || text));
        self.unlisted.update(|count| count + other.unlisted.get());
    }

    /// The gaps in the order of their lines.
    pub fn finish(self) -> Result<Vec<String>> {
        let mut listed = self.listed.into_inner();
        listed.sort_by_key(|(line, _)| *line);
        let more = Some(self.unlisted.get()).filter(|more| *more > 0).map(|more| format!("and {more} more gaps"));
        self.refusal.into_inner().map_or(Ok(listed.into_iter().map(|(_, text)| text).chain(more).collect()), Err)
    }
}

fn holds_text(value: &Value) -> bool {
    let is_said = |(key, value): (&String, &Value)| match value {
        Value::String(text) => {
            ["text", "content", "output", "value"].contains(&key.as_str()) && !text.trim().is_empty()
        }
        other => holds_text(other),
    };
    match value {
        Value::Array(items) => items.iter().any(holds_text),
        Value::Object(fields) => fields.iter().any(is_said),
        _ => false,
    }
}
