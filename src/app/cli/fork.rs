use anyhow::Result;

use super::Invocation;
use crate::host::words::WithFiles;
use crate::host::{Carry, Command, Move};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie fork 3fa9
  shuvarie fork 3fa9 --new-session  copy the path into a session of its own")]
pub struct Args {
    /// The start of a node's id, or its label; `shuvarie tree` shows both
    node: String,
    /// Put a summary of the path up to there in its place
    #[arg(long)]
    summarize: bool,
    /// Leave this session as it is, and make another
    #[arg(long, conflicts_with = "with_files")]
    new_session: bool,
    #[command(flatten)]
    files: WithFiles,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let source = call.view()?;
    let node = source.find_node(&args.node)?;
    if !args.new_session {
        let how = if args.summarize { Move::ForkSummarized(node) } else { Move::Fork(node) };
        return call.carry_out(call.resumed_for_request()?, args.files.command(Carry::Move(how)));
    }
    // A plain copy only reads its source, which may be in use. A summary is paid for there.
    let host = if args.summarize { call.resumed_for_request()? } else { call.host() };
    call.carry_out(host, Command::ForkSession { of: source.id(), at: Some(node), summarize: args.summarize })
}
