//! `!COMMAND`: running a command of the user's own, and keeping its output.

use anyhow::Result;

use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Host, Outcome};

pub struct Shell {
    pub command: String,
    /// Whether the model gets the output.
    pub in_context: bool,
}

impl Perform for Shell {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        host.chat.ensure_session()?;
        link.show_status(host);
        host.chat.run_for_user(&self.command, self.in_context, link)?;
        Ok(Outcome::default())
    }
}
