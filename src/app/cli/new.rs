use anyhow::Result;
use serde_json::json;

use super::{Invocation, output};
use crate::actions::describe;

/// Make an empty session with the same folder, model and options
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie new release-notes")]
pub struct Args {
    /// A name to resume it by
    name: Option<String>,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let mut chat = call.chat_like(call.view_if_any()?.as_ref())?;
    chat.start_new(args.name.as_deref())?;
    let id = chat.session_mut()?.id();
    call.print(&json!({ "session": id }), || Ok(id.to_string()))?;
    output::notice(format!("Resume with: {}", describe::resume_command(id, &call.workspace)));
    Ok(())
}
