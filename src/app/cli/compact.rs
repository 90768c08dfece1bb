use anyhow::Result;
use serde_json::json;

use super::Invocation;
use super::printer::Printer;

/// Summarise older history now; nothing is removed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie compact keep the failing test names")]
pub struct Args {
    /// What the summary should attend to
    instruction: Vec<String>,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let (mut chat, instruction) = (call.chat()?, args.instruction.join(" "));
    let done =
        chat.compact(Some(instruction.as_str()).filter(|instruction| !instruction.is_empty()), &mut Printer::aside()?)?;
    let session = chat.session_mut()?.id();
    call.report(
        &json!({ "session": session, "summary": done.summary, "summarised": done.summarised, "kept": done.kept }),
        done.to_string(),
    )
}
