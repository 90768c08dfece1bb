//! Files that are not as the path says: putting right what a crash left, and telling the model of the rest.

use anyhow::Result;
use shuvarie::files::Files;
use shuvarie::{Content, Error, NodeId};

use super::Chat;

const MOST_FILES_NAMED: usize = 50;
/// How far back the model is taken to remember a remark.
const RECALL_BYTES: u64 = 1 << 20;
const AFTER_MOVE: &str = "[The user moved to this point of the conversation, and the files did not move along.";
const AFTER_EDITS: &str =
    "[Some of your changes to files have been reverted or rewritten since, as git or a formatter does.";
const IN_STEP: &str = "[The files are now as the conversation above says.]";

impl Chat {
    /// Waits until no step of this process is open.
    pub(super) fn settle_recording(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.settle();
        }
    }

    /// Before any command on the session. A record that cannot be read stands in the way of none.
    pub fn recover_files(&mut self) -> Result<()> {
        self.settle_recording();
        let Some(session) = self.session().filter(|session| Files::exists(session.store())) else { return Ok(()) };
        match self.setup.workspace.files(session.store()).and_then(|files| files.recover(session)) {
            Err(error @ Error::Restoring(_)) => return Err(error.into()),
            Err(error) => log::warn!("the files were not recovered: {error}"),
            Ok(()) => {}
        }
        Ok(())
    }

    /// What the model has to be told of the files, if it goes on from `end`.
    pub fn remark_on_files(&self, end: Option<NodeId>) -> Option<String> {
        let session = self.session().filter(|session| Files::exists(session.store()))?;
        let files = self.setup.workspace.files(session.store()).ok()?;
        let standing = files.standing(session, end).ok()?;
        let pending = standing.differing();
        if pending.is_empty() && !files.has_steps(session).ok()? {
            return None;
        }
        let context = end.and_then(|end| session.clipped_context(Some(end), RECALL_BYTES, 0).ok()).unwrap_or_default();
        let last_said = context.nodes.into_iter().rev().find_map(|node| match node.content {
            Content::Prompt(prompt) => prompt.remark,
            Content::Note(note) => Some(note.text)
                .filter(|text| [AFTER_MOVE, AFTER_EDITS, IN_STEP].iter().any(|lead| text.starts_with(lead))),
            _ => None,
        });
        let mut names: Vec<String> = pending.iter().take(MOST_FILES_NAMED).map(|path| format!("{path:?}")).collect();
        names.extend((pending.len() > MOST_FILES_NAMED).then(|| format!("{} more", pending.len() - MOST_FILES_NAMED)));
        let remark = if names.is_empty() {
            IN_STEP.to_owned()
        } else {
            let lead = if standing.pending.is_empty() { AFTER_EDITS } else { AFTER_MOVE };
            format!(
                "{lead} These differ from what it says above, so read them before you rely on them: {}]",
                names.join(", ")
            )
        };
        (remark != last_said.as_deref().unwrap_or(IN_STEP)).then_some(remark)
    }
}
