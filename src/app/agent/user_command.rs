//! A command that the user runs with `!`. No model is asked, and what it changes counts as the user's edit.

use anyhow::Result;
use serde_json::json;
use shuvarie::{Note, SessionView, ToolCall};

use super::tools::{self, ToolContext};
use super::{Chat, Frontend};
use crate::agent::turn::report_appended;

const NO_TIMEOUT_SECONDS: u32 = 86_400;

impl Chat {
    /// Keeps the command with its output as a note.
    pub fn run_for_user(&mut self, command: &str, in_context: bool, frontend: &mut dyn Frontend) -> Result<()> {
        let session = SessionView::clone(self.ensure_session()?);
        session.store().guard_against_git();
        let context = ToolContext::new(&self.setup, &session, frontend.interrupt());
        let arguments = json!({ "command": command, "timeout_secs": NO_TIMEOUT_SECONDS });
        let call = ToolCall::new("", "run_shell", arguments.to_string());
        let Some(plan) = tools::plan(&call, &self.setup.toolbox.offer(|_| true), &context)? else { return Ok(()) };

        let workspace = &self.setup.workspace;
        let most_chars = workspace.config().context.tool_output_max_chars as usize;
        let output = plan.run(&context, &mut |_| true).for_model(most_chars);
        let command = workspace.secrets().mask(command);
        let mut note = Note::new(format!("{} {command}\n{output}", if in_context { "$" } else { "$$" }), in_context);
        // Redaction has to tell the command from its output.
        note.details = command.contains('\n').then(|| json!({ "command": command }));
        let note = self.session_mut()?.append(note)?;
        report_appended(&session, note, frontend)?;
        Ok(())
    }
}
