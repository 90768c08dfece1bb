use anyhow::Result;

use super::Invocation;
use crate::actions::describe;
use crate::agent::options::{OptionChange, OptionFlags};

/// Show or change a session's inference options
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
        Some(Action::Set(flags)) => Some(OptionChange::Set { model: call.flags.model.clone(), flags }),
        Some(Action::Reset) => Some(OptionChange::Reset),
        Some(Action::Show) | None => None,
    };
    let mut chat = if change.is_some() { call.resumed()? } else { call.chat_like(Some(&call.view()?))? };
    change.into_iter().try_for_each(|change| chat.change_options(change))?;
    call.print(chat.options(), || Ok(describe::options(&chat)))
}
