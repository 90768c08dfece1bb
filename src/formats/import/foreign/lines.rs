//! The records of a JSONL file, each with its line, going on past damage.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde_json::{Deserializer, Value};

use super::Gaps;
use crate::formats::import::scanner::{ensure_few_values, explain, line_feeds, mend_surrogates};
use crate::limits::{self, RECORD_BYTES};
use crate::{Error, Result};

/// What Python writes for a float that JSON has no number for, and the same or a whole string, to tell them apart.
static NON_NUMBERS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r#"(?-u)": ?(?:NaN|-?Infinity)\b"#, r#"(?-u)("(?:[^"\\\n]|\\.)*")|NaN|-?Infinity"#]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

/// `text` as UTF-8, with no escape that Rust's strings cannot hold. Agents written in JavaScript clip output in the
/// middle of an emoji, and that should cost one character and not the record. Nor should Python's `NaN`.
pub fn mended(mut text: Vec<u8>, first_line: u64, gaps: &Gaps) -> String {
    mend_surrogates(&mut text);
    let [suspect, exact] = &*NON_NUMBERS;
    if suspect.is_match(&text) {
        let mend = |found: &Captures| found.get(1).map_or(&b"null"[..], |string| string.as_bytes()).to_vec();
        text = exact.replace_all(&text, mend).into_owned();
    }
    String::from_utf8(text).unwrap_or_else(|error| {
        let lines = error.as_bytes().split(|byte| *byte == b'\n').zip(first_line..);
        for (_, line) in lines.filter(|(line, _)| str::from_utf8(line).is_err()) {
            gaps.at(line, "bytes that are not UTF-8 were replaced");
        }
        String::from_utf8_lossy(error.as_bytes()).into_owned()
    })
}

/// How much of a stream is in memory at a time, unless a record is longer.
const CHUNK_BYTES: usize = 4 << 20;

pub struct Lines<'a> {
    /// Records that were gathered into an array, as `jq --slurp` does.
    gathered: std::vec::IntoIter<(u64, Value)>,
    text: Cow<'a, str>,
    /// How much of `text` has been read.
    at: usize,
    /// What follows `text`, with the file's name.
    more: Option<(&'a mut dyn BufRead, &'a Path)>,
    line: u64,
    /// How much of the rest is known to be on this line, so that many records on one line cost no more than their
    /// length.
    on_this_line: usize,
    /// How the last good record began.
    opening: String,
    pub gaps: &'a Gaps,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str, gaps: &'a Gaps) -> Self {
        let text = text.into();
        Self {
            gathered: Default::default(),
            text,
            at: 0,
            more: None,
            line: 1,
            on_this_line: 0,
            opening: String::new(),
            gaps,
        }
    }

    pub fn gathered(records: Vec<(u64, Value)>, gaps: &'a Gaps) -> Self {
        Self { gathered: records.into_iter(), ..Self::new("", gaps) }
    }

    pub fn streamed(text: &'a mut dyn BufRead, name: &'a Path, gaps: &'a Gaps) -> Self {
        Self { more: Some((text, name)), ..Self::new("", gaps) }
    }

    fn rest(&self) -> &str {
        &self.text[self.at..]
    }

    fn pass(&mut self, bytes: usize) {
        self.line += line_feeds(&self.rest().as_bytes()[..bytes]);
        self.on_this_line = self.on_this_line.saturating_sub(bytes);
        self.at += bytes;
    }

    fn give_up(&mut self, refusal: Error) {
        self.gaps.refuse(refusal);
        self.at = self.text.len();
        self.on_this_line = 0;
        self.more = None;
    }

    /// Returns whether there was more. A chunk ends before a line that starts a record.
    fn read_chunk(&mut self) -> Result<bool> {
        let Some((more, name)) = &mut self.more else { return Ok(false) };
        let mut chunk = Vec::with_capacity(CHUNK_BYTES + (CHUNK_BYTES >> 3));
        let mut read = || -> io::Result<()> {
            more.take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
            while chunk.len() as u64 <= 2 * RECORD_BYTES
                && more.take(RECORD_BYTES + 1).read_until(b'\n', &mut chunk)? > 0
            {
                if more.fill_buf()?.starts_with(b"{") {
                    break;
                }
            }
            Ok(())
        };
        read().map_err(Error::at(*name))?;
        self.text = mended(chunk, self.line, self.gaps).into();
        self.at = 0;
        self.on_this_line = 0;
        Ok(!self.text.is_empty())
    }

    /// A writer that crashed in mid-line and started again leaves a whole record at the end of the torn one.
    fn record_after_tear(&self, line: &str) -> Option<usize> {
        let starts = line.match_indices(&self.opening).map(|(start, _)| start).filter(|start| *start > 0);
        let is_record = |start: &usize| serde_json::from_str::<Value>(&line[*start..]).is_ok_and(|it| it.is_object());
        starts.take(if self.opening.is_empty() { 0 } else { 8 }).find(is_record)
    }

    fn parse_next(&mut self) -> Option<(u64, Value)> {
        loop {
            // Files that were joined carry a byte order mark in the middle.
            let blank = |character: char| character.is_ascii_whitespace() || character == '\u{feff}';
            self.pass(self.rest().len() - self.rest().trim_start_matches(blank).len());
            if self.rest().is_empty() {
                match self.read_chunk() {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(error) => self.give_up(error),
                }
            }
            if self.rest().starts_with('\0') {
                self.gaps.at(self.line, "NUL bytes stand where a record should be");
                self.pass(self.rest().len() - self.rest().trim_start_matches('\0').len());
                continue;
            }
            if self.on_this_line == 0 {
                self.on_this_line = self.rest().find('\n').unwrap_or(self.rest().len());
                let line = &self.rest().as_bytes()[..self.on_this_line];
                let fits = limits::ensure_within("a line of the file", line.len() as u64, RECORD_BYTES);
                if let Err(refusal) = fits.and_then(|()| ensure_few_values(line)) {
                    self.give_up(refusal);
                }
            }
            // A record may span lines, if the file has been through a formatter.
            let mut records = Deserializer::from_str(self.rest()).into_iter::<Value>();
            let what = match records.next()? {
                Ok(record) if record.is_object() || record.is_array() => {
                    let line = self.line;
                    let length = records.byte_offset();
                    self.opening = self.rest().get(..6).unwrap_or_default().to_owned();
                    self.pass(length);
                    return Some((line, record));
                }
                Ok(_) => "it is not an object".to_owned(),
                Err(error) if error.line() > 1 => "it ends too soon".to_owned(),
                Err(error) => explain(&error),
            };
            self.gaps.at(self.line, format_args!("the record was left out: {what}"));
            self.pass(self.record_after_tear(&self.rest()[..self.on_this_line]).unwrap_or(self.on_this_line));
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
