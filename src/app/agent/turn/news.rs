//! What the model is told between two requests, as notes on its branch.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::json;
use shuvarie::{Content, Context, Note};

use super::Turn;
use crate::agent::Frontend;
use crate::agent::turn::report_appended;

/// In a note's details: the instruction file that it holds.
const INSTRUCTIONS: &str = "instructions";

/// The instruction files that notes in `context` hold. After a summary has replaced one, it is given again.
pub fn instructions_in(context: &Context) -> HashSet<String> {
    let named = context.nodes.iter().filter_map(|node| match &node.content {
        Content::Note(note) => note.details.as_ref()?[INSTRUCTIONS].as_str().map(str::to_owned),
        _ => None,
    });
    named.collect()
}

impl Turn {
    /// The jobs that have ended, and the instructions for the places that the last calls worked in.
    pub(super) fn pass_on_news(&mut self, frontend: &mut dyn Frontend) -> Result<()> {
        let mut notes = Vec::new();
        if self.setup.role != crate::agent::Role::Worker {
            notes.extend(self.setup.jobs.news_for_model().into_iter().map(|news| Note::new(news, true)));
        }
        let (copy, project) = (&self.setup.workspace, self.setup.workspace.original());
        for path in std::mem::take(&mut self.worked_on) {
            let Ok(inside) = path.strip_prefix(copy.project()) else { continue };
            for (file, text) in self.setup.instructions().for_work_on(inside, &project) {
                let name = file.strip_prefix(project.project()).unwrap_or(&file).display().to_string();
                if !self.setup.permissions.hides(&file, "".as_ref()) && self.given_instructions.insert(name.clone()) {
                    let mut note = Note::new(
                        copy.secrets().mask(format!("Instructions from {name}, for your work there:\n\n{text}")),
                        true,
                    );
                    note.details = Some(json!({ INSTRUCTIONS: name }));
                    notes.push(note);
                }
            }
        }
        for note in notes {
            let id = self.branch.append(note)?;
            report_appended(self.branch.session(), id, frontend)?;
        }
        Ok(())
    }
}
