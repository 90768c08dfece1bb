//! A KDL file, read so that every mistake is reported with its file and line.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use kdl::{KdlDocument, KdlNode, KdlValue};

use crate::error::failure;
use crate::files;

/// The parser recurses into braces and comments, and no real file comes near this.
const MOST_NESTING: usize = 48;

pub struct Document {
    path: PathBuf,
    text: String,
    root: KdlDocument,
    warnings: RefCell<Vec<String>>,
}

/// A node of a document.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    document: &'a Document,
    node: &'a KdlNode,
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
        let mut document = Self { path: path.to_owned(), text, root: KdlDocument::new(), warnings: RefCell::default() };
        if let Some(offset) = too_deep(&document.text) {
            return Err(document.mistake(offset, &format!("sections are nested more than {MOST_NESTING} deep")));
        }
        // The parser's own report quotes the line, which may hold a key.
        document.root = KdlDocument::parse_v2(&document.text).map_err(|error| {
            let first = error.diagnostics.first();
            let cause = first.and_then(|first| first.message.as_deref()).unwrap_or("it cannot be parsed");
            failure(
                format!(
                    "{}: this is not valid KDL ({cause})",
                    document.place(first.map_or(0, |first| first.span.offset()))
                ),
                "look for an open quote or brace; booleans are written #true and #false",
            )
        })?;
        Ok(Some(document))
    }

    pub fn sections(&self) -> impl Iterator<Item = Setting<'_>> {
        self.root.nodes().iter().map(|node| Setting { document: self, node })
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

fn too_deep(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    text.as_bytes().windows(2).position(|pair| {
        match pair {
            [b'{', _] | b"/*" => depth += 1,
            [b'}', _] | b"*/" => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MOST_NESTING
    })
}

impl<'a> Setting<'a> {
    /// In lower case.
    pub fn name(self) -> String {
        self.node.name().value().to_lowercase()
    }

    pub fn mistake(self, message: impl AsRef<str>) -> anyhow::Error {
        self.document.mistake(self.node.name().span().offset(), message.as_ref())
    }

    pub fn warn(self, message: impl AsRef<str>) {
        let place = self.document.place(self.node.name().span().offset());
        self.document.warnings.borrow_mut().push(format!("{place}: {}", message.as_ref()));
    }

    /// The children that are among `known`, each with its name as `known` spells it.
    pub fn keys(self, known: &[&'static str], unknown: Unknown) -> Result<Vec<(&'static str, Self)>> {
        let section = self.name();
        if let Some(key) = known.iter().find(|key| self.property(key).is_some()) {
            return Err(self.mistake(format!("`{key}` belongs inside braces, as in `{section} {{ {key} … }}`")));
        }
        let mut keys = Vec::new();
        for child in self.node.iter_children().map(|node| Self { node, ..self }) {
            let name = child.name();
            let is_slip = |key: &&&str| strsim::normalized_damerau_levenshtein(&name, key) >= 0.7;
            if let Some(key) = known.iter().find(|key| **key == name) {
                keys.push((*key, child));
            } else if let Some(meant) = known.iter().find(is_slip) {
                return Err(child.mistake(format!("`{section}` has no `{name}`; did you mean `{meant}`?")));
            } else if unknown == Unknown::Refuse {
                return Err(child.mistake(format!("`{section}` has no `{name}`; it takes {}", known.join(", "))));
            } else if unknown == Unknown::Warn {
                child.warn(format!("`{name}` in `{section}` is not a setting of this version, and is ignored"));
            }
        }
        Ok(keys)
    }

    pub fn property(self, name: &str) -> Option<&'a str> {
        self.node.get(name).map(|value| value.as_string().unwrap_or_default())
    }

    /// What a repeated node is called: the first of `properties` that it has, else its argument.
    pub fn identity(self, properties: &[&str]) -> Result<String> {
        let given =
            properties.iter().find_map(|name| self.property(name)).or(self.node.get(0).and_then(KdlValue::as_string));
        let missing =
            || self.mistake(format!("this `{0}` needs a name, as in `{0} {1}=\"…\"`", self.name(), properties[0]));
        given.map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).ok_or_else(missing)
    }

    fn value<T>(self, wanted: &str, read: impl FnOnce(&'a KdlValue) -> Option<T>) -> Result<T> {
        let only = match self.node.entries() {
            [entry] if entry.name().is_none() => read(entry.value()),
            _ => None,
        };
        only.ok_or_else(|| self.mistake(format!("`{}` takes {wanted}", self.name())))
    }

    pub fn text(self) -> Result<String> {
        self.value("one piece of text in quotes", |value| value.as_string().map(str::to_owned))
    }

    /// A key on its own is true.
    pub fn flag(self) -> Result<bool> {
        if self.node.entries().is_empty() { Ok(true) } else { self.value("#true or #false", KdlValue::as_bool) }
    }

    pub fn whole_number(self, least: u32) -> Result<u32> {
        let in_range = |value: &KdlValue| u32::try_from(value.as_integer()?).ok().filter(|number| *number >= least);
        self.value(&format!("a whole number from {least} up"), in_range)
    }

    pub fn price(self) -> Result<f64> {
        self.value("dollars for a million tokens, from 0 up", |value| {
            value
                .as_float()
                .or(value.as_integer().map(|whole| whole as f64))
                .filter(|price| price.is_finite() && *price >= 0.0)
        })
    }
}
