//! Files that are not as the path says: putting right what a crash left, and telling the model of the rest.

use anyhow::Result;
use shuvarie::files::Files;
use shuvarie::{Content, Error, NodeId, Store};

use super::Chat;
use crate::provider::http;

const MOST_FILES_NAMED: usize = 50;
/// How far back the model is taken to remember a remark.
const RECALL_BYTES: u64 = 1 << 20;
const LEAD: &str = "[The user moved to this point of the conversation, and the files did not move along.";
const IN_STEP: &str = "[The files are now as the conversation above says.]";

impl Chat {
    /// Has the record opened while the session is being taken, for a command that follows at once.
    pub fn open_files_early(&mut self, store: &Store) {
        if Files::exists(store) {
            let workspace = self.workspace.clone();
            let store = store.clone();
            self.early_files = Some(http::meanwhile(move || workspace.files(&store)));
        }
    }

    /// Before a turn or a move. Returns the record, if there is one. One that cannot be read stands in the way of neither.
    pub fn recover_files(&mut self) -> Result<Option<Files>> {
        self.recorder.settle();
        let early = self.early_files.take().and_then(|opening| opening.recv().ok());
        let Some(session) = self.session().filter(|session| Files::exists(session.store())) else { return Ok(None) };
        let warn = |error: &Error| log::warn!("the files were not recovered: {error}");
        let Ok(files) = early.unwrap_or_else(|| self.workspace.files(session.store())).inspect_err(warn) else {
            return Ok(None);
        };
        match files.recover(session) {
            Err(error @ Error::Restoring(_)) => return Err(error.into()),
            Err(error) => warn(&error),
            Ok(()) => {}
        }
        Ok(Some(files))
    }

    /// What the model has to be told of the files, if it goes on from `end`.
    pub fn remark_on_files(&self, files: Option<&Files>, end: Option<NodeId>) -> Option<String> {
        let (session, files) = self.session().zip(files)?;
        let pending = files.pending(session, end).ok()?;
        if pending.is_empty() && !files.can_undo(session).ok()? {
            return None;
        }
        let context = end.and_then(|end| session.clipped_context(Some(end), RECALL_BYTES, 0).ok()).unwrap_or_default();
        let last_said = context.nodes.into_iter().rev().find_map(|node| match node.content {
            Content::Prompt(prompt) => prompt.remark,
            Content::Note(note) => Some(note.text).filter(|text| text.starts_with(LEAD) || text == IN_STEP),
            _ => None,
        });
        let mut names: Vec<String> = pending.iter().take(MOST_FILES_NAMED).map(|path| format!("{path:?}")).collect();
        names.extend((pending.len() > MOST_FILES_NAMED).then(|| format!("{} more", pending.len() - MOST_FILES_NAMED)));
        let remark = if names.is_empty() {
            IN_STEP.to_owned()
        } else {
            format!(
                "{LEAD} These differ from what it says above, so read them before you rely on them: {}]",
                names.join(", ")
            )
        };
        (remark != last_said.as_deref().unwrap_or(IN_STEP)).then_some(remark)
    }
}
