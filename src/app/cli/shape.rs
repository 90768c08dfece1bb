//! `exclude`, `include`, `pick` and `amend`.

use anyhow::{Context, Result};
use shuvarie::limits;

use super::Invocation;
use crate::files;
use crate::host::Command;
use crate::host::words::{Excluding, Picking};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  shuvarie exclude 3fa9\n  shuvarie exclude 3fa9 --results  drop only the tool output"
)]
pub struct ExcludeArgs {
    #[command(flatten)]
    words: Excluding,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie include 3fa9")]
pub struct IncludeArgs {
    /// The start of a node's id, or its label
    node: String,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie pick 3fa9\n  shuvarie pick 3fa9 --from parser --summarize")]
pub struct PickArgs {
    #[command(flatten)]
    words: Picking,
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  shuvarie amend 3fa9 Use exponential backoff\n  shuvarie amend 3fa9 -  take the text from stdin"
)]
pub struct AmendArgs {
    /// The start of a node's id, or its label
    node: String,
    /// The new text, or `-` for stdin
    #[arg(required = true)]
    text: Vec<String>,
}

pub fn exclude(call: &Invocation, args: ExcludeArgs) -> Result<()> {
    let command = args.words.command(&call.view()?)?;
    call.carry_out(call.resumed()?, command)
}

pub fn include(call: &Invocation, args: IncludeArgs) -> Result<()> {
    let node = call.view()?.find_node(&args.node)?;
    call.carry_out(call.resumed()?, Command::Exclude(node, None))
}

pub fn pick(call: &Invocation, args: PickArgs) -> Result<()> {
    let (store, session) = call.find()?;
    let command = args.words.command(&store, Some(session))?;
    call.carry_out(call.resumed_for_request()?, command)
}

pub fn amend(call: &Invocation, args: AmendArgs) -> Result<()> {
    let node = call.view()?.find_node(&args.node)?;
    let mut text = args.text.join(" ");
    if text == "-" {
        text = files::text_of(std::io::stdin(), limits::NODE_BYTES).context("cannot take the text from stdin")?;
    }
    call.carry_out(call.resumed()?, Command::Amend(node, text.trim_end().to_owned()))
}
