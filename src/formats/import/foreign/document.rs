//! A file that is one JSON document with a list of messages, read as far as its damage allows.

use serde_json::Value;

use super::{Draft, Gaps, chatgpt, claude_ai};
use crate::Result;
use crate::formats::import::scanner::{Fault, Scanner};

/// What the list is called in an object.
pub const LISTS: [&str; 4] = ["messages", "history", "traj", "items"];
/// The other keys that some reader looks at.
const FACTS: [&str; 10] =
    ["origin", "info", "session", "model", "title", "sessionId", "projectHash", "startTime", "summary", "kind"];

pub struct Document {
    /// An object, empty if the document is a bare array.
    pub facts: Value,
    /// The list's items, each with the line that it starts on.
    pub items: Vec<(u64, Value)>,
    /// The items that are whole conversations of an export. Each is read as it comes, since JSON values are large.
    pub conversations: Vec<Draft>,
}

impl Document {
    /// `None` if `text` is something else, such as one record to a line.
    pub fn read(text: &str) -> Result<Option<(Self, Gaps)>> {
        // `opencode export` prints a banner first, which is often captured with it.
        let start = if text.trim_start().starts_with('[') { text.find('[') } else { text.find('{') };
        let Some(start) = start else { return Ok(None) };
        let mut reader = Reader {
            text,
            scanner: Scanner::new(text.as_bytes()),
            document: Self { facts: serde_json::Map::new().into(), items: Vec::new(), conversations: Vec::new() },
            gaps: Gaps::default(),
        };
        reader.scanner.skip_to(start as u64).map_err(|fault| fault.into_error(crate::Error::Invalid))?;
        let has_later_records = || text[start..].contains("\n{") && text[start..].starts_with('{');
        match reader.outer() {
            Err(Fault::Refused(refusal)) => return Err(refusal),
            _ if reader.document.items.is_empty() && reader.document.conversations.is_empty() => return Ok(None),
            Ok(None) => {}
            Ok(Some(b'{' | b'[')) => return Ok(None),
            _ if has_later_records() => return Ok(None),
            Ok(Some(_)) => reader.gaps.at(reader.scanner.line(), "what follows the document's end was left out"),
            Err(Fault::At { line, what }) => reader.gaps.at(line, format_args!("the rest was left out: {what}")),
        }
        Ok(Some((reader.document, reader.gaps)))
    }
}

struct Reader<'a> {
    text: &'a str,
    scanner: Scanner<&'a [u8]>,
    document: Document,
    gaps: Gaps,
}

impl Reader<'_> {
    /// Returns the byte that follows the document.
    fn outer(&mut self) -> Result<Option<u8>, Fault> {
        if self.scanner.peek()? == Some(b'[') {
            self.list()?;
            return self.scanner.peek();
        }
        let mut members = self.scanner.open(b'{')?;
        while let Some(key) = self.scanner.next_key(&mut members)? {
            if LISTS.contains(&key.as_str()) && self.document.items.is_empty() && self.scanner.peek()? == Some(b'[') {
                self.list()?;
            } else if FACTS.contains(&key.as_str()) {
                self.document.facts[key] = self.scanner.value()?.0;
            } else {
                self.scanner.skip()?;
            }
        }
        self.scanner.peek()
    }

    fn list(&mut self) -> Result<(), Fault> {
        let mut items = self.scanner.open(b'[')?;
        // Where the items are laid out on lines of their own, how such a line starts.
        let mut opening: Option<String> = None;
        loop {
            let item = self.scanner.next_item(&mut items).and_then(|has_more| {
                if !has_more {
                    return Ok(None);
                }
                self.scanner.peek()?;
                let before = &self.text[..self.scanner.position() as usize];
                let indent = &before[before.trim_end_matches([' ', '\t']).len()..];
                if opening.is_none() && before[..before.len() - indent.len()].ends_with('\n') {
                    opening = Some(format!("\n{indent}{{"));
                }
                Ok(Some((self.scanner.line(), self.scanner.value::<Value>()?.0)))
            });
            match item {
                Ok(None) => return Ok(()),
                Ok(Some((line, item))) if chatgpt::recognises(&item) => {
                    self.document.conversations.push(chatgpt::read(&item, (&self.gaps, line)))
                }
                Ok(Some((line, item))) if claude_ai::recognises(&item) => {
                    self.document.conversations.push(claude_ai::read(&item, (&self.gaps, line)))
                }
                Ok(Some((line, item))) if item.is_object() || item.is_array() => self.document.items.push((line, item)),
                Ok(Some(_)) if self.document.items.is_empty() => {
                    return Err(self.scanner.fault("it lists no messages"));
                }
                Ok(Some((line, _))) => self.gaps.at(line, "the message was left out: it is not an object"),
                Err(Fault::At { line, what }) => {
                    let from = self.scanner.position() as usize;
                    let next = opening.as_ref().and_then(|opening| self.text.get(from..)?.find(opening.as_str()));
                    let Some(next) = next else { return Err(Fault::At { line, what }) };
                    self.gaps.at(line, format_args!("the message was left out: {what}"));
                    self.scanner.skip_to((from + next + 1) as u64)?;
                    items.restart();
                }
                Err(refused) => return Err(refused),
            }
        }
    }
}
