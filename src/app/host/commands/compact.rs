//! `compact`: summarising older history now.

use anyhow::Result;
use serde_json::json;

use crate::agent::Compacted;
use crate::display;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Host, Outcome, Parsed};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie compact keep the failing test names")]
pub struct Compact {
    /// What the summary should attend to
    pub instruction: Vec<String>,
}

pub fn parse(instruction: &str) -> Result<Parsed> {
    Parsed::command(Compact { instruction: vec![instruction.to_owned()] })
}

impl Perform for Compact {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let instruction = Some(self.instruction.join(" ")).filter(|instruction| !instruction.is_empty());
        let Compacted { summary, summarised, kept } =
            host.chat.with_turn(host.chat.setup.model()?, |turn| turn.compact(instruction.as_deref(), link))?;
        let session = host.chat.session_mut()?.id();
        let messages = display::count(summarised, "message");
        Ok(Outcome::of(json!({ "session": session, "summary": summary, "summarised": summarised, "kept": kept }))
            .said(format!("Summarised {messages}, and kept the last {kept} word for word. All are still stored.")))
    }
}
