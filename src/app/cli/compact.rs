use anyhow::Result;

use super::Invocation;
use crate::host::Command;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie compact keep the failing test names")]
pub struct Args {
    /// What the summary should attend to
    instruction: Vec<String>,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let instruction = Some(args.instruction.join(" ")).filter(|instruction| !instruction.is_empty());
    call.carry_out(call.resumed_for_request()?, Command::Compact(instruction))
}
