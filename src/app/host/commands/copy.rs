//! `/copy`: all that the model said in the last turn in which it said anything.

use anyhow::Result;
use shuvarie::Kind;

use crate::error::failure;
use crate::host::query::{Read, Reading};
use crate::host::reports::describe;
use crate::host::{Detail, Outcome, Parsed};

struct LastAnswer;

pub fn parse(_: &str) -> Result<Parsed> {
    Parsed::query(LastAnswer)
}

impl Read for LastAnswer {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let recent = reading.session()?.last(500)?;
        let mut turns = recent.rsplit(|node| node.content.kind() == Kind::Prompt).map(describe::answer);
        let answer = turns.find(|answer| !answer.is_empty());
        let answer = answer.ok_or_else(|| failure("there is no reply to copy", "send a prompt first"))?;
        Ok(Outcome::default().data(answer).detail(Detail::Clipboard))
    }
}
