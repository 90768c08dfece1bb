use anyhow::Result;

use super::{Invocation, outcome};
use crate::host::{Command, OptionChange, OptionFlags, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  shuvarie option\n  shuvarie option set --temperature 0.2\n  shuvarie option reset"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set some options, and leave the others as they are
    #[command(after_help = "Example:\n  shuvarie option set --model ollama/qwen3 --max-tokens 2000 --option seed=7")]
    Set(Box<OptionFlags>),
    /// Return every option to its default
    #[command(after_help = "Example:\n  shuvarie option reset")]
    Reset,
    /// Show the options, as no action does
    #[command(after_help = "Example:\n  shuvarie option show --json")]
    Show,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let change = match args.action {
        Some(Action::Set(flags)) => OptionChange::Set { model: call.flags.model.clone(), flags },
        Some(Action::Reset) => OptionChange::Reset,
        Some(Action::Show) | None => {
            return outcome::print(call, &Outcome::Options, &call.host_like(Some(&call.view()?))?.status());
        }
    };
    call.carry_out(call.resumed()?, Command::Options(change))
}
