use anyhow::Result;
use serde_json::json;

use super::printer::Printer;
use super::{Invocation, output, undo};
use crate::actions::describe;

/// Branch at a node: the path ends before a prompt, and on anything else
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
    #[arg(long)]
    new_session: bool,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let source = call.view()?;
    let node = source.find_node(&args.node)?;
    if !args.new_session {
        let mut chat = call.chat()?;
        let moved = if args.summarize { chat.fork_summarized(node, &mut Printer::aside()?) } else { chat.fork(node) }?;
        return undo::report(call, &mut chat, &moved);
    }
    // The summary comes first, so that no session is made if it fails.
    let summary = args.summarize.then(|| call.chat()?.summary_before_fork(node, &mut Printer::aside()?)).transpose()?;
    let mut fork = source.fork_session(Some(node))?;
    if let Some((summary, _)) = summary {
        fork.append(summary)?;
    }
    fork.store().sync()?;
    call.print(&json!({ "session": fork.id(), "leaf": fork.leaf()? }), || Ok(fork.id().to_string()))?;
    output::notice(format!("Resume with: {}", describe::resume_command(fork.id(), &call.workspace)));
    Ok(())
}
