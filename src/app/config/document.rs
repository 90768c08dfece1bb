//! A KDL file, read so that every mistake is reported with its file and line.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use just_kdl::dom::{Entry, Event, Value};
use just_kdl::reader::{Reader, ReaderError};

use crate::error::failure;
use crate::files;

/// Dropping a tree recurses, and no real file comes near this.
const MOST_NESTING: usize = 48;
/// Each costs a count of the lines before it, and a place on the screen.
const MOST_WARNINGS: usize = 20;

pub struct Document {
    path: PathBuf,
    text: String,
    sections: Vec<Node>,
    warnings: RefCell<Vec<String>>,
}

#[derive(Default)]
struct Node {
    name: String,
    /// Where it starts in the text.
    offset: usize,
    entries: Vec<Entry>,
    children: Vec<Node>,
}

/// A node of a document.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    document: &'a Document,
    node: &'a Node,
}

/// What to make of a key that we do not have and that is no slip for one that we do.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    /// Shuvarie 0.5 has many more keys in this section.
    Ignore,
    Warn,
    Refuse,
}

impl Document {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(text) = files::read_settings(path)? else { return Ok(None) };
        let mut document = Self { path: path.to_owned(), text, sections: Vec::new(), warnings: RefCell::default() };
        document.sections = document.parse()?;
        Ok(Some(document))
    }

    fn parse(&self) -> Result<Vec<Node>> {
        let mut open = Vec::new();
        let mut node = Node::default();
        for event in Reader::new(self.text.as_bytes()) {
            let (event, span) = event.map_err(|(error, span)| self.syntax_error(&error, span.start))?;
            match event {
                Event::Node { .. } if open.len() == MOST_NESTING => {
                    return Err(self.mistake(span.start, &format!("sections are nested more than {MOST_NESTING} deep")));
                }
                Event::Node { name, .. } => {
                    let child = Node { name: name.to_string(), offset: span.start, ..Node::default() };
                    open.push(std::mem::replace(&mut node, child));
                }
                Event::Entry(entry) => node.entries.push(entry),
                Event::Children => {}
                Event::End => {
                    let child = std::mem::replace(&mut node, open.pop().unwrap_or_default());
                    node.children.push(child);
                }
            }
        }
        Ok(node.children)
    }

    /// The reader's own words can quote the text, which may hold a key.
    fn syntax_error(&self, error: &ReaderError, offset: usize) -> anyhow::Error {
        let cause = match error {
            ReaderError::UnclosedOpen => "a brace is not closed",
            ReaderError::UnmatchedClose => "a brace closes nothing",
            ReaderError::Lexer(_) => "a string, number or comment is wrong or not closed",
            _ => "something stands where it cannot",
        };
        failure(
            format!("{}: this is not valid KDL ({cause})", self.place(offset)),
            "look for an open quote or brace; booleans are written #true and #false",
        )
    }

    pub fn sections(&self) -> impl Iterator<Item = Setting<'_>> {
        self.sections.iter().map(|node| Setting { document: self, node })
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    fn place(&self, offset: usize) -> String {
        let line = 1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        format!("{}:{line}", self.path.display())
    }

    fn mistake(&self, offset: usize, message: &str) -> anyhow::Error {
        failure(
            format!("{}: {message}", self.place(offset)),
            "correct that line; docs/configuration.md lists every setting",
        )
    }
}

impl<'a> Setting<'a> {
    /// In lower case.
    pub fn name(self) -> String {
        self.node.name.to_lowercase()
    }

    pub fn mistake(self, message: impl AsRef<str>) -> anyhow::Error {
        self.document.mistake(self.node.offset, message.as_ref())
    }

    pub fn warn(self, message: impl AsRef<str>) {
        let mut warnings = self.document.warnings.borrow_mut();
        if warnings.len() < MOST_WARNINGS {
            warnings.push(format!("{}: {}", self.document.place(self.node.offset), message.as_ref()));
        }
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.node.children.iter().map(move |node| Self { node, ..self })
    }

    /// The children that are among `known`, each with its name as `known` spells it.
    pub fn keys(self, known: &[&'static str], unknown: Unknown) -> Result<Vec<(&'static str, Self)>> {
        let section = self.name();
        if let Some(key) = known.iter().find(|key| self.property(key).is_some()) {
            return Err(self.mistake(format!("`{key}` belongs inside braces, as in `{section} {{ {key} … }}`")));
        }
        let mut keys = Vec::new();
        for child in self.children() {
            let name = child.name();
            if let Some(key) = known.iter().find(|key| **key == name) {
                keys.push((*key, child));
            } else if let Some(meant) = known.iter().find(|key| is_slip(&name, key)) {
                return Err(child.mistake(format!("`{section}` has no `{name}`; did you mean `{meant}`?")));
            } else if unknown == Unknown::Refuse {
                return Err(child.mistake(format!("`{section}` has no `{name}`; it takes {}", known.join(", "))));
            } else if unknown == Unknown::Warn {
                child.warn(format!("`{name}` in `{section}` is not a setting of this version, and is ignored"));
            }
        }
        Ok(keys)
    }

    /// Its properties' names, each with its text, or with none if it is no string.
    pub fn properties(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.node.entries.iter().filter_map(|entry| Some((entry.name()?, text_of(&entry.value).unwrap_or_default())))
    }

    pub fn property(self, name: &str) -> Option<&'a str> {
        self.properties().filter(|(key, _)| *key == name).last().map(|(_, text)| text)
    }

    pub fn flag_property(self, name: &str) -> Result<Option<bool>> {
        let Some(entry) = self.node.entries.iter().rfind(|entry| entry.name() == Some(name)) else { return Ok(None) };
        entry.value.to_bool().map(Some).ok_or_else(|| self.mistake(format!("`{name}=` takes #true or #false")))
    }

    fn arguments(self) -> impl Iterator<Item = &'a Value> {
        self.node.entries.iter().filter(|entry| entry.name().is_none()).map(|entry| &entry.value)
    }

    /// Its arguments, of which there has to be one at least.
    pub fn texts(self) -> Result<Vec<&'a str>> {
        let texts: Option<Vec<&str>> = self.arguments().map(text_of).collect();
        let texts = texts.filter(|texts| !texts.is_empty());
        texts.ok_or_else(|| self.mistake(format!("`{}` takes one or more pieces of text in quotes", self.name())))
    }

    /// What a repeated node is called: the first of `properties` that it has, else its argument.
    pub fn identity(self, properties: &[&str]) -> Result<String> {
        let given =
            properties.iter().find_map(|name| self.property(name)).or(self.arguments().next().and_then(text_of));
        let missing =
            || self.mistake(format!("this `{0}` needs a name, as in `{0} {1}=\"…\"`", self.name(), properties[0]));
        given.map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).ok_or_else(missing)
    }

    fn value<T>(self, wanted: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<T> {
        let only = match &self.node.entries[..] {
            [entry] if entry.name().is_none() => read(&entry.value),
            _ => None,
        };
        only.ok_or_else(|| self.mistake(format!("`{}` takes {wanted}", self.name())))
    }

    pub fn text(self) -> Result<String> {
        self.value("one piece of text in quotes", |value| text_of(value).map(str::to_owned))
    }

    /// A key on its own is true.
    pub fn flag(self) -> Result<bool> {
        if self.node.entries.is_empty() { Ok(true) } else { self.value("#true or #false", Value::to_bool) }
    }

    pub fn whole_number(self, least: u32) -> Result<u32> {
        let in_range = |value: &Value| u32::try_from(value.to_number()?).ok().filter(|number| *number >= least);
        self.value(&format!("a whole number from {least} up"), in_range)
    }

    pub fn price(self) -> Result<f64> {
        self.value("dollars for a million tokens, from 0 up", |value| {
            Some(value.to_number()?.coerce_to_f64()).filter(|price| price.is_finite() && *price >= 0.0)
        })
    }
}

fn text_of(value: &Value) -> Option<&str> {
    value.to_string().map(|text| text.as_str())
}

pub fn is_slip(typed: &str, meant: &str) -> bool {
    strsim::normalized_damerau_levenshtein(typed, meant) >= 0.7
}
