//! `new`: letting the session go, and starting another with the same model and options.

use anyhow::Result;
use serde_json::json;
use shuvarie::SessionId;

use crate::host::command::Perform;
use crate::host::reports::describe;
use crate::host::runner::link::Link;
use crate::host::{Audience, Host, Outcome, Parsed};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie new release-notes")]
pub struct New {
    /// A name to resume it by
    name: Option<String>,
}

/// Makes no session. The next prompt does.
pub struct Leave;

pub fn parse(name: &str) -> Result<Parsed> {
    if name.is_empty() { Parsed::command(Leave) } else { Parsed::command(New { name: Some(name.to_owned()) }) }
}

impl Perform for New {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        host.chat.start_new(self.name.as_deref())?;
        let session = host.chat.ensure_session()?.id();
        Ok(with_resume_command(Outcome::of(json!({ "session": session })), session, host))
    }

    fn leaves(&self, _: Option<SessionId>) -> bool {
        true
    }
}

impl Perform for Leave {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        host.chat.start_new(None).map(|()| Outcome::default())
    }

    fn leaves(&self, _: Option<SessionId>) -> bool {
        true
    }

    fn needs_sync(&self) -> bool {
        false
    }
}

/// A command line does not stay in the session that it made, so it prints the id, and how to resume it.
pub(super) fn with_resume_command(outcome: Outcome, session: SessionId, host: &Host) -> Outcome {
    if host.audience != Audience::CommandLine {
        return outcome;
    }
    let resume = format!("Resume with: {}", describe::resume_command(session, host.workspace()));
    Outcome { said: None, ..outcome }.data(session.to_string()).remarks([resume])
}
