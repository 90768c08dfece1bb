//! What could not be read of a file.

use std::cell::{Cell, RefCell};
use std::fmt::Display;

use crate::{Error, Result};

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
