//! `/plan`: the mode in which the agent only reads, and ends with a plan.

use anyhow::Result;

use super::send::SendPrompt;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Command, Enclosed, Host, Mode, Outcome, Parsed};

/// What accepting a plan sends.
pub const GO_AHEAD: &str = "Carry out the plan.";

/// Begins planning, or goes back to the former mode.
pub struct TogglePlanning;
pub struct PlanFor(SendPrompt);

pub fn parse(prompt: &str) -> Result<Parsed> {
    if prompt.is_empty() { Parsed::command(TogglePlanning) } else { Parsed::command(PlanFor(SendPrompt::new(prompt))) }
}

impl Perform for TogglePlanning {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        let permissions = &host.chat.setup.permissions;
        let was_planning = permissions.mode() == Mode::Plan;
        permissions.set_mode(if was_planning { permissions.working_mode() } else { Mode::Plan });
        Ok(Outcome::default().said(match was_planning {
            true => format!("The mode is {} again.", permissions.mode().name()),
            false => "The agent only reads, and ends with a plan. /plan again leaves this mode.".to_owned(),
        }))
    }
}

impl Perform for PlanFor {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        host.chat.setup.permissions.set_mode(Mode::Plan);
        self.0.perform(host, link)
    }

    fn enclosing(&self, enclosed: Vec<Enclosed>) -> Option<Command> {
        Some(Self(SendPrompt { enclosed, ..self.0.clone() }).into())
    }

    fn needs_sync(&self) -> bool {
        false
    }
}
