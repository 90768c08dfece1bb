//! `title`, `rename` and `label`.

use anyhow::Result;
use shuvarie::Error;

use super::Invocation;
use crate::host::Command;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie title Port the parser to winnow\n  shuvarie title --generate")]
pub struct TitleArgs {
    /// The title
    #[arg(required_unless_present = "generate")]
    text: Vec<String>,
    /// Have the model draft it
    #[arg(long, conflicts_with = "text")]
    generate: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie rename parser  then -s parser finds it")]
pub struct RenameArgs {
    /// The name
    #[arg(required = true)]
    name: Vec<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie label 3fa9 tests pass\n  shuvarie label 3fa9  remove the label")]
pub struct LabelArgs {
    /// The start of a node's id
    node: String,
    /// The label; none removes it
    text: Vec<String>,
}

pub fn title(call: &Invocation, args: TitleArgs) -> Result<()> {
    let command = if args.generate { Command::DraftTitle } else { Command::Title(args.text.join(" ")) };
    call.carry_out(call.resumed_for_request()?, command)
}

pub fn rename(call: &Invocation, args: RenameArgs) -> Result<()> {
    call.carry_out(call.resumed()?, Command::Rename { session: None, name: Some(args.name.join(" ")) })
}

pub fn label(call: &Invocation, args: LabelArgs) -> Result<()> {
    let host = call.resumed()?;
    let node = host.session().ok_or(Error::NoPrompt)?.find_node(&args.node)?;
    call.carry_out(host, Command::Label(node, args.text.join(" ")))
}
