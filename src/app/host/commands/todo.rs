//! `todo`: the list that the model keeps, as it stands on the active path.

use anyhow::Result;

use crate::host::query::{Read, Reading};
use crate::host::{Outcome, Parsed, TodoList};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie todo")]
pub struct ShowTodo {}

pub fn parse(_: &str) -> Result<Parsed> {
    Parsed::query(ShowTodo {})
}

impl Read for ShowTodo {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let session = reading.session()?;
        let list = TodoList::at(session, session.leaf()?)?;
        let outcome = Outcome::of(&list);
        Ok(if list.items.is_empty() {
            outcome.said("The model keeps no list here.")
        } else {
            outcome.report("To do", list.to_string())
        })
    }
}
