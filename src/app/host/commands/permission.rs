//! `permission`: what tools may do without asking, in this session and in this project.

use anyhow::Result;
use serde_json::json;

use crate::agent::Setup;
use crate::agent::permissions::kept;
use crate::error::misuse;
use crate::host::command::Perform;
use crate::host::query::{Read, Reading};
use crate::host::runner::link::Link;
use crate::host::{Audience, Host, Mode, Outcome, Parsed};
use crate::sandbox;

const USAGE: &str = "use /permission mode plan|ask|auto-edit|sandbox|yolo, grant TOOL, deny TOOL, clear or forget [N]";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie permission\n  shuvarie permission forget 2")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Forget one of the answers that are kept for this project, or all of them
    #[command(after_help = "Example:\n  shuvarie permission forget")]
    Forget {
        /// Its number in the list
        number: Option<usize>,
    },
}

impl Args {
    /// `None` asks only to see them.
    pub fn change(self) -> Option<Permission> {
        self.action.map(|Action::Forget { number }| Permission::Forget(number))
    }
}

pub enum Permission {
    Mode(Mode),
    NextMode,
    Tool { name: String, is_granted: bool },
    Clear,
    Forget(Option<usize>),
}

pub struct ShowPermissions;

pub fn parse(arguments: &str) -> Result<Parsed> {
    match arguments.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        [] => Parsed::query(ShowPermissions),
        ["clear"] => Parsed::command(Permission::Clear),
        ["forget"] => Parsed::command(Permission::Forget(None)),
        ["forget", number] if let Ok(number) = number.parse() => Parsed::command(Permission::Forget(Some(number))),
        ["mode", name] => Parsed::command(Permission::mode_named(name)?),
        [verb @ ("grant" | "deny"), name] => {
            Parsed::command(Permission::Tool { name: name.to_owned(), is_granted: verb == "grant" })
        }
        _ => Err(misuse(format!("/permission does not take \"{arguments}\""), USAGE)),
    }
}

impl Permission {
    pub fn mode_named(name: &str) -> Result<Self> {
        Mode::named(name).map(Self::Mode).ok_or_else(|| misuse(format!("there is no mode \"{name}\""), USAGE))
    }
}

impl Perform for Permission {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        let permissions = &host.chat.setup.permissions;
        match self {
            Self::Mode(Mode::Sandbox) => {
                sandbox::support(host.workspace()).map(|_| permissions.set_mode(Mode::Sandbox))?
            }
            Self::Mode(mode) => permissions.set_mode(*mode),
            Self::Forget(Some(number)) if !(1..=kept::read(host.workspace()).len()).contains(number) => {
                return Err(misuse(
                    format!("no answer {number} is kept"),
                    "`permission` lists them with their numbers",
                ));
            }
            Self::Forget(number) => kept::change(host.workspace(), |kept| {
                let mut numbers = 1..;
                kept.retain(|_| number.is_some() && numbers.next() != *number);
            })?,
            Self::NextMode => permissions.cycle_mode(),
            Self::Clear => permissions.clear(),
            Self::Tool { name, is_granted } => {
                let tools = host.chat.setup.toolbox.names();
                let unknown =
                    || misuse(format!("there is no tool \"{name}\""), format!("the tools are {}", tools.join(", ")));
                let tool = tools.iter().find(|tool| tool.eq_ignore_ascii_case(name)).ok_or_else(unknown)?;
                permissions.settle_tool(tool.clone(), *is_granted);
            }
        }
        Ok(outcome(&host.chat.setup, host.audience))
    }
}

impl Read for ShowPermissions {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        Ok(outcome(reading.setup, reading.audience))
    }
}

fn outcome(setup: &Setup, audience: Audience) -> Outcome {
    let kept = Vec::from_iter(kept::read(&setup.workspace).iter().map(ToString::to_string));
    let rules = Vec::from_iter(setup.workspace.config().permissions.all.iter().map(ToString::to_string));
    let outcome = Outcome::of(json!({ "mode": setup.permissions.mode().name(), "kept": kept, "rules": rules }));
    let text = setup.permissions.to_string();
    if audience == Audience::CommandLine { outcome.data(text) } else { outcome.said(text) }
}
