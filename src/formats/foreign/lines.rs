//! The records of a JSONL file, each with its line, going on past damage.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde_json::{Deserializer, Value};

use super::Gaps;
use crate::formats::scanner::mend_surrogates;
use crate::formats::scanner::{ensure_few_values, explain, line_feeds};
use crate::limits::{self, RECORD_BYTES};

/// What Python writes for a float that JSON has no number for, and the same or a whole string, to tell them apart.
static NON_NUMBERS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r#"(?-u)": ?(?:NaN|-?Infinity)\b"#, r#"(?-u)("(?:[^"\\\n]|\\.)*")|NaN|-?Infinity"#]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

/// `text` as UTF-8, with no escape that Rust's strings cannot hold. Agents written in JavaScript clip output in the
/// middle of an emoji, and that should cost one character and not the record. Nor should Python's `NaN`.
pub fn mended(mut text: Vec<u8>, gaps: &Gaps) -> String {
    mend_surrogates(&mut text);
    let [suspect, exact] = &*NON_NUMBERS;
    if suspect.is_match(&text) {
        let mend = |found: &Captures| found.get(1).map_or(&b"null"[..], |string| string.as_bytes()).to_vec();
        text = exact.replace_all(&text, mend).into_owned();
    }
    String::from_utf8(text).unwrap_or_else(|error| {
        let lines = error.as_bytes().split(|byte| *byte == b'\n').zip(1..);
        for (_, line) in lines.filter(|(line, _)| str::from_utf8(line).is_err()) {
            gaps.at(line, "bytes that are not UTF-8 were replaced");
        }
        String::from_utf8_lossy(error.as_bytes()).into_owned()
    })
}

pub struct Lines<'a> {
    /// Records that were gathered into an array, as `jq --slurp` does.
    gathered: std::vec::IntoIter<(u64, Value)>,
    rest: &'a str,
    line: u64,
    /// How much of `rest` is known to be on this line, so that many records on one line cost no more than their length.
    on_this_line: usize,
    /// How the last good record began.
    opening: &'a str,
    pub gaps: &'a Gaps,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str, gaps: &'a Gaps) -> Self {
        Self { gathered: Default::default(), rest: text, line: 1, on_this_line: 0, opening: "", gaps }
    }

    pub fn gathered(records: Vec<(u64, Value)>, gaps: &'a Gaps) -> Self {
        Self { gathered: records.into_iter(), ..Self::new("", gaps) }
    }

    fn pass(&mut self, bytes: usize) {
        self.line += line_feeds(&self.rest.as_bytes()[..bytes]);
        self.on_this_line = self.on_this_line.saturating_sub(bytes);
        self.rest = &self.rest[bytes..];
    }

    /// A writer that crashed in mid-line and started again leaves a whole record at the end of the torn one.
    fn record_after_tear(&self, line: &str) -> Option<usize> {
        let starts = line.match_indices(self.opening).map(|(start, _)| start).filter(|start| *start > 0);
        let is_record = |start: &usize| serde_json::from_str::<Value>(&line[*start..]).is_ok_and(|it| it.is_object());
        starts.take(if self.opening.is_empty() { 0 } else { 8 }).find(is_record)
    }

    fn parse_next(&mut self) -> Option<(u64, Value)> {
        loop {
            // Files that were joined carry a byte order mark in the middle.
            let blank = |character: char| character.is_ascii_whitespace() || character == '\u{feff}';
            self.pass(self.rest.len() - self.rest.trim_start_matches(blank).len());
            if self.rest.starts_with('\0') {
                self.gaps.at(self.line, "NUL bytes stand where a record should be");
                self.pass(self.rest.len() - self.rest.trim_start_matches('\0').len());
                continue;
            }
            if self.on_this_line == 0 {
                self.on_this_line = self.rest.find('\n').unwrap_or(self.rest.len());
                let line = &self.rest.as_bytes()[..self.on_this_line];
                let fits = limits::ensure_within("a line of the file", line.len() as u64, RECORD_BYTES);
                if let Err(refusal) = fits.and_then(|()| ensure_few_values(line)) {
                    self.gaps.refuse(refusal);
                    self.rest = "";
                    self.on_this_line = 0;
                }
            }
            // A record may span lines, if the file has been through a formatter.
            let mut records = Deserializer::from_str(self.rest).into_iter::<Value>();
            let what = match records.next()? {
                Ok(record) if record.is_object() || record.is_array() => {
                    let line = self.line;
                    self.opening = self.rest.get(..6).unwrap_or_default();
                    self.pass(records.byte_offset());
                    return Some((line, record));
                }
                Ok(_) => "it is not an object".to_owned(),
                Err(error) if error.line() > 1 => "it ends too soon".to_owned(),
                Err(error) => explain(&error),
            };
            self.gaps.at(self.line, format_args!("the record was left out: {what}"));
            self.pass(self.record_after_tear(&self.rest[..self.on_this_line]).unwrap_or(self.on_this_line));
        }
    }
}

impl Iterator for Lines<'_> {
    type Item = (u64, Value);

    fn next(&mut self) -> Option<(u64, Value)> {
        let (line, mut record) = self.gathered.next().or_else(|| self.parse_next())?;
        // Every format spells its kinds of record in lower case.
        if let Some(Value::String(kind)) = record.get_mut("type") {
            *kind = kind.trim().to_ascii_lowercase();
        }
        Some((line, record))
    }
}
