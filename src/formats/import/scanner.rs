//! Walking a JSON document too large to hold, one value at a time.
//!
//! Only the brackets and commas of the outer levels are read here. Each value inside them goes to serde_json as a
//! slice, which is several times faster than its reader, and tells where the value lay.

use std::cell::Cell;
use std::fmt::Display;
use std::io::Read;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::input;
use crate::Error;
use crate::limits::{JSON_DEPTH, RECORD_BYTES, RECORD_VALUES};

const READ_BYTES: usize = 256 << 10;

/// Where a value lies in the text.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u64,
    pub length: usize,
}

pub enum Fault {
    /// The text is not what was expected.
    At {
        line: u64,
        what: String,
    },
    Refused(Error),
}

impl Fault {
    pub fn into_error(self, describe: impl FnOnce(String) -> Error) -> Error {
        match self {
            Self::At { line, what } => describe(format!("line {line}: {what}")),
            Self::Refused(error) => error,
        }
    }
}

/// An array or an object that is being read.
pub struct Level {
    closer: u8,
    is_first: bool,
}

impl Level {
    /// Lets the next value come without a comma before it.
    pub fn restart(&mut self) {
        self.is_first = true;
    }
}

pub struct Scanner<R> {
    text: R,
    buffer: Vec<u8>,
    /// The next byte to read in `buffer`.
    at: usize,
    /// The bytes that came before `buffer`.
    bytes_before: u64,
    /// A place in `buffer`, and the line feeds of the text before it.
    counted: Cell<(usize, u64)>,
}

impl<R: Read> Scanner<R> {
    pub fn new(text: R) -> Self {
        Self { text, buffer: Vec::new(), at: 0, bytes_before: 0, counted: Cell::default() }
    }

    /// The next byte that is not white space, without taking it.
    pub fn peek(&mut self) -> Result<Option<u8>, Fault> {
        loop {
            self.at = self.buffer.len() - self.buffer[self.at..].trim_ascii_start().len();
            if self.at < self.buffer.len() || !self.read_more()? {
                return Ok(self.buffer.get(self.at).copied());
            }
        }
    }

    /// Enters the array or object that starts with `opener`.
    pub fn open(&mut self, opener: u8) -> Result<Level, Fault> {
        self.expect(opener)?;
        Ok(Level { closer: if opener == b'[' { b']' } else { b'}' }, is_first: true })
    }

    /// Moves to the level's next value, or leaves the level.
    pub fn next_item(&mut self, level: &mut Level) -> Result<bool, Fault> {
        if self.peek()? == Some(level.closer) {
            self.at += 1;
            return Ok(false);
        }
        if !std::mem::take(&mut level.is_first) {
            self.expect(b',')?;
        }
        Ok(true)
    }

    pub fn next_key(&mut self, level: &mut Level) -> Result<Option<String>, Fault> {
        if !self.next_item(level)? {
            return Ok(None);
        }
        let (key, _) = self.value()?;
        self.expect(b':').map(|()| Some(key))
    }

    /// Gives `take` each item of an array. It may refuse one, saying why.
    pub fn each<T: DeserializeOwned>(
        &mut self,
        mut take: impl FnMut(T, Span) -> Result<(), String>,
    ) -> Result<(), Fault> {
        let mut items = self.open(b'[')?;
        while self.next_item(&mut items)? {
            let (item, span) = self.value()?;
            take(item, span).map_err(|what| self.fault(what))?;
        }
        Ok(())
    }

    /// Passes over a value. An array may be of any length.
    pub fn skip(&mut self) -> Result<(), Fault> {
        if self.peek()? == Some(b'[') {
            self.each(|IgnoredAny, _| Ok(()))
        } else {
            self.value::<IgnoredAny>().map(drop)
        }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<(T, Span), Fault> {
        self.peek()?;
        loop {
            let rest = &self.buffer[self.at..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
            let (parsed, length) = (values.next(), values.byte_offset());
            // A number that ends with the buffer may go on after it.
            let wants_more = match &parsed {
                Some(Ok(_)) => length == rest.len(),
                Some(Err(error)) => error.is_eof() || reached(rest, error) >= rest.len(),
                None => true,
            };
            if wants_more && self.read_more()? {
                continue;
            }
            // Half an emoji is an error to read, but not to skip, and skipping finds where the value ends.
            if matches!(parsed, Some(Err(_))) {
                let mut skipped =
                    serde_json::Deserializer::from_slice(&self.buffer[self.at..]).into_iter::<serde::de::IgnoredAny>();
                let outcome = skipped.next();
                let end = self.at + skipped.byte_offset();
                let may_succeed = match outcome {
                    Some(Ok(_)) => mend_surrogates(&mut self.buffer[self.at..end]),
                    Some(Err(error)) if error.is_eof() => self.read_more()?,
                    _ => false,
                };
                if may_succeed {
                    continue;
                }
            }
            return match parsed {
                Some(Ok(value)) => {
                    let span = Span { start: self.position(), length };
                    self.at += length;
                    Ok((value, span))
                }
                Some(Err(error)) => {
                    Err(Fault::At { line: self.line() + error.line().max(1) as u64 - 1, what: explain(&error) })
                }
                None => Err(self.fault(ENDS_EARLY)),
            };
        }
    }

    /// How many bytes have been passed.
    pub fn position(&self) -> u64 {
        self.bytes_before + self.at as u64
    }

    /// Goes on at `position`, which lies ahead.
    pub fn skip_to(&mut self, position: u64) -> Result<(), Fault> {
        loop {
            self.at = self.buffer.len().min((position - self.bytes_before) as usize);
            if self.position() == position || !self.read_more()? {
                return Ok(());
            }
        }
    }

    pub fn fault(&self, what: impl Display) -> Fault {
        Fault::At { line: self.line(), what: what.to_string() }
    }

    pub fn line(&self) -> u64 {
        let (counted_to, lines) = self.counted.get();
        let lines = lines + line_feeds(&self.buffer[counted_to..self.at]);
        self.counted.set((self.at, lines));
        lines + 1
    }

    fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        match self.peek()? {
            Some(found) if found == byte => self.at += 1,
            Some(_) => return Err(self.fault(format!("expected `{}`", char::from(byte)))),
            None => return Err(self.fault(ENDS_EARLY)),
        }
        Ok(())
    }

    /// Drops what has been read and at least doubles the rest, so that a long value is parsed only a few times.
    fn read_more(&mut self) -> Result<bool, Fault> {
        self.counted.set((0, self.line() - 1));
        self.bytes_before += self.at as u64;
        self.buffer.drain(..std::mem::take(&mut self.at));
        let room = (RECORD_BYTES as usize + 1).saturating_sub(self.buffer.len());
        if room == 0 {
            return Err(Fault::Refused(Error::TooLarge { what: "a message in the file", limit: RECORD_BYTES }));
        }
        let wanted = self.buffer.len().max(READ_BYTES).min(room);
        self.buffer.reserve_exact(wanted);
        let read = self.text.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
        let read = read.map_err(input::spool_error).map_err(Fault::Refused)?;
        ensure_few_values(&self.buffer).map_err(Fault::Refused)?;
        Ok(read > 0)
    }
}

const ENDS_EARLY: &str = "it ends too soon";

/// How far into `text` the parser was when it failed.
fn reached(text: &[u8], error: &serde_json::Error) -> usize {
    let lines = text.split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
    lines.map(<[u8]>::len).sum::<usize>() + error.column()
}

/// A parsed value takes dozens of bytes however short its text, so the size of a record does not bound its memory.
pub fn ensure_few_values(record: &[u8]) -> Result<(), Error> {
    if record.len() < 2 * RECORD_VALUES {
        return Ok(());
    }
    let (mut values, mut in_string, mut escaped) = (0, false, false);
    for byte in record {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    let too_many = || Error::Invalid(format!("a line or message holds more than the limit of {RECORD_VALUES} values"));
    if values > RECORD_VALUES { Err(too_many()) } else { Ok(()) }
}

pub fn line_feeds(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// What is wrong, without serde_json's position, which counts from the start of a value and not of the file.
pub fn explain(error: &serde_json::Error) -> String {
    let text = error.to_string();
    match text.rsplit_once(" at line ").map_or(text.as_str(), |(what, _)| what) {
        _ if error.is_eof() => ENDS_EARLY.to_owned(),
        "recursion limit exceeded" => format!("it nests deeper than the limit of {JSON_DEPTH} levels"),
        what => crate::tree::text::one_line(what, 200),
    }
}

/// An escaped backslash, a whole surrogate pair, or half of one.
static SURROGATES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u[dD][89a-fA-F]\w\w";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Puts U+FFFD, which is as long, in the place of each half of a surrogate pair. Returns whether there was one.
pub fn mend_surrogates(text: &mut [u8]) -> bool {
    let halves: Vec<_> =
        SURROGATES.find_iter(text).filter(|escape| escape.len() == 6).map(|half| half.range()).collect();
    for half in &halves {
        text[half.clone()].copy_from_slice(br"\ufffd");
    }
    !halves.is_empty()
}
