//! Storing a prompt, and running its turn.

use anyhow::Result;
use shuvarie::{Error, Prompt};

use crate::agent::turn::announce_prompt;
use crate::agent::{Event, Frontend, Setup};
use crate::error::Unsendable;
use crate::explain::explain;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Audience, Detail, Enclosed, Host, Outcome, TurnEnd};

#[derive(Clone)]
pub struct SendPrompt {
    pub text: String,
    /// Input that came with it, and that the user may not have read.
    pub piped: Option<String>,
    pub enclosed: Vec<Enclosed>,
}

impl SendPrompt {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), piped: None, enclosed: Vec::new() }
    }

    /// The prompt with all that it attaches, and what the user should hear of that.
    pub(super) fn compose(&self, setup: &Setup) -> Result<(Prompt, Vec<Event>)> {
        let (mut prompt, notices) =
            setup.compose(&self.text, self.piped.as_deref()).map_err(|error| Unsendable(explain(&error)))?;
        for file in &self.enclosed {
            setup.enclose(&mut prompt, file.clone())?;
        }
        Ok((prompt, notices))
    }
}

impl Perform for SendPrompt {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let setup = &host.chat.setup;
        let (prompt, notices) = self.compose(setup)?;
        // With no model to answer it, nothing is stored.
        let model = setup.model()?;
        host.chat.store_prompt(prompt)?;
        // The first prompt has just made the session, in which the draft can be kept from now on.
        link.show_status(host);
        announce_leaf(host, link)?;
        notices.into_iter().for_each(|notice| link.event(notice));
        Ok(turn_ended(host.chat.run_turn(model, link)?, host.audience))
    }

    fn prompt(&self) -> Option<&str> {
        Some(&self.text)
    }

    fn needs_sync(&self) -> bool {
        false
    }
}

pub(super) fn announce_leaf(host: &mut Host, link: &mut Link) -> Result<()> {
    let session = host.chat.session_mut()?;
    announce_prompt(session, session.leaf()?.ok_or(Error::NoPrompt)?, link)
}

pub(super) fn turn_ended(end: TurnEnd, audience: Audience) -> Outcome {
    // The other front ends have their own offer to go on.
    let hint = if audience == Audience::Editor { " /continue goes on." } else { "" };
    let said = match &end {
        TurnEnd::Complete | TurnEnd::Interrupted => None,
        TurnEnd::Stopped(why) => Some(format!("The turn stopped early: {why}.{hint}")),
        TurnEnd::Paused(why) => Some(format!("The turn was paused: {why}.{hint}")),
    };
    Outcome { said, detail: Detail::Turn(end), ..Outcome::default() }
}
