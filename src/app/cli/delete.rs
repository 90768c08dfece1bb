//! `delete` and `restore`.

use anyhow::Result;
use shuvarie::Error;

use super::Invocation;
use crate::error::misuse;
use crate::host::Command;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie -s scratch delete\n  shuvarie -c delete --node 3fa9")]
pub struct DeleteArgs {
    /// Only this node and all below it
    #[arg(long)]
    node: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie restore\n  shuvarie -s scratch restore")]
pub struct RestoreArgs {}

pub fn delete(call: &Invocation, args: DeleteArgs) -> Result<()> {
    if !call.names_session() {
        return Err(misuse("`delete` has to be told which session", "add -s ID, or -c for the most recent one"));
    }
    let host = call.resumed()?;
    let session = host.session().ok_or(Error::NoPrompt)?;
    let command = match args.node {
        Some(node) => Command::DeleteNode(session.find_node(&node)?),
        None => Command::DeleteSession(session.id()),
    };
    call.carry_out(host, command)
}

pub fn restore(call: &Invocation) -> Result<()> {
    let session = if call.names_session() { Some(call.find()?.1) } else { None };
    call.carry_out(call.host(), Command::Restore { session, take_over: call.flags.take_over })
}
