use anyhow::Result;

use super::Invocation;
use crate::host::Command;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie new release-notes")]
pub struct Args {
    /// A name to resume it by
    name: Option<String>,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    call.carry_out(call.host_like(call.view_if_any()?.as_ref())?, Command::New { name: args.name })
}
