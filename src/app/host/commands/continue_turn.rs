//! `continue`: going on with a turn that was cut.

use anyhow::Result;

use super::send::turn_ended;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Host, Outcome, Parsed};

pub struct Continue;

pub fn parse(_: &str) -> Result<Parsed> {
    Parsed::command(Continue)
}

impl Perform for Continue {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        Ok(turn_ended(host.chat.continue_turn(link)?, host.audience))
    }

    fn needs_sync(&self) -> bool {
        false
    }
}
