//! Keeping a tool's output within what a call may store.

use std::collections::VecDeque;

use super::screen;
use crate::config::secrets::Secrets;
use crate::display;

/// Room for the remarks that tools and this module add.
const REMARK_BYTES: usize = 256;

/// The store keeps text as JSON, which spells most control characters in six bytes.
fn cost(character: char) -> usize {
    match character {
        '\n' | '\t' | '\r' => 1,
        '\0'..='\x1f' => 6,
        other => other.len_utf8(),
    }
}

pub fn stored_bytes(text: &str) -> usize {
    text.chars().map(cost).sum()
}

/// As much of the start of `text` as `limit` stores.
pub fn start(text: &str, limit: usize) -> &str {
    let mut used = 0;
    let first_beyond = text.char_indices().find(|(_, character)| {
        used += cost(*character);
        used > limit
    });
    &text[..first_beyond.map_or(text.len(), |(at, _)| at)]
}

fn end(text: &str, limit: usize) -> &str {
    let mut used = 0;
    let last_beyond = text.char_indices().rfind(|(_, character)| {
        used += cost(*character);
        used > limit
    });
    &text[last_beyond.map_or(0, |(at, character)| at + character.len_utf8())..]
}

/// All of `text`, or if it is well past `limit`, its start and its end.
pub fn fit(text: &str, limit: usize) -> String {
    if start(text, limit + REMARK_BYTES).len() == text.len() {
        return text.to_owned();
    }
    join(text, text, text.len() as u64, limit)
}

/// The start of `first` and the end of `last`, which are the two ends of `whole_bytes` of output.
fn join(first: &str, last: &str, whole_bytes: u64, limit: usize) -> String {
    let first = start(first, limit / 2);
    let last = end(last, limit / 2);
    let dropped = display::size(whole_bytes.saturating_sub((first.len() + last.len()) as u64));
    format!("{first}\n[{dropped} of output were not kept here.]\n{last}")
}

/// What a command has printed: all of it, or past the limit its start and its end.
pub struct Printed {
    secrets: Secrets,
    limit: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    bytes: u64,
    /// How much of `start` has been passed on, and how much more may be.
    shown: usize,
    room: Option<usize>,
}

impl Printed {
    pub fn new(limit: usize, secrets: Secrets) -> Self {
        Self { secrets, limit, start: Vec::new(), end: VecDeque::new(), bytes: 0, shown: 0, room: Some(limit) }
    }

    /// Each end is kept with a margin, in which a key that the cut would halve can still be recognised.
    pub fn add(&mut self, bytes: &[u8]) {
        let kept = self.limit + self.secrets.longest();
        let (first, rest) = bytes.split_at(bytes.len().min(kept - self.start.len()));
        self.bytes += bytes.len() as u64;
        self.start.extend(first);
        self.end.extend(rest);
        self.end.drain(..self.end.len().saturating_sub(kept));
    }

    /// What is new, but for an end that may be half a character or half a key.
    pub fn news(&mut self) -> Option<String> {
        let room = self.room?;
        let ready = self.ready(&self.start[self.shown..]);
        self.shown += ready.len();

        let text = self.secrets.mask(String::from_utf8_lossy(ready));
        let fitting = start(&text, room);
        if fitting.len() < text.len() || !self.end.is_empty() {
            self.room = None;
            return Some(format!("{fitting}\n[The output goes on. Its end is kept when the command ends.]\n"));
        }
        self.room = Some(room - stored_bytes(fitting));
        Some(fitting.to_owned()).filter(|text| !text.is_empty())
    }

    fn ready<'a>(&self, fresh: &'a [u8]) -> &'a [u8] {
        let half_character = fresh.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let ready = &fresh[..fresh.len() - half_character];
        &ready[..self.secrets.safe_end(ready)]
    }

    /// The text so far, of a command that may go on. What may be half a character or half a key stays.
    pub fn take(&mut self) -> String {
        let mut taken = std::mem::replace(self, Self::new(self.limit, self.secrets.clone()));
        let mut last = Vec::from(std::mem::take(&mut taken.end));
        let last_part = if last.is_empty() { &mut taken.start } else { &mut last };
        let held = last_part.split_off(self.ready(last_part).len());
        self.add(&held);
        (taken.end, taken.bytes) = (last.into(), taken.bytes - held.len() as u64);
        taken.into_text()
    }

    /// As a terminal would show it.
    pub fn into_text(mut self) -> String {
        let decode = |bytes: &[u8]| self.secrets.mask(screen::shown(&String::from_utf8_lossy(bytes))).into_owned();
        if self.bytes == (self.start.len() + self.end.len()) as u64 {
            self.start.extend(&self.end);
            return fit(&decode(&self.start), self.limit);
        }
        join(&decode(&self.start), &decode(self.end.make_contiguous()), self.bytes, self.limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn however_output_arrives_no_piece_halves_a_key_or_a_character() {
        let output = "a é key-0123456789 k key-012 日本 key-0123456789";
        for size in 1..20 {
            let mut printed = Printed::new(1000, Secrets::of(["key-0123456789".to_owned()]));
            let mut shown = String::new();
            for piece in output.as_bytes().chunks(size) {
                printed.add(piece);
                shown += &printed.news().unwrap_or_default();
            }
            assert_eq!(shown, "a é [key] k key-012 日本 [key]", "in pieces of {size}");
            assert_eq!(printed.into_text(), shown);
        }
    }

    #[test]
    fn the_limit_is_on_what_is_stored() {
        for byte in [b'x', 0, 0xFF] {
            let mut printed = Printed::new(6000, Secrets::of([]));
            let mut shown = String::new();
            for _ in 0..100 {
                printed.add(&[byte; 500]);
                shown += &printed.news().unwrap_or_default();
            }
            for text in [shown, printed.into_text()] {
                assert!((5900..6100).contains(&stored_bytes(&text)), "{byte}: {}", stored_bytes(&text));
            }
        }
    }
}
