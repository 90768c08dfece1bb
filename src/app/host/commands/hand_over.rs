//! `/hand-over` and `export --to`: giving the active branch to another agent.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use shuvarie::Agent;
use shuvarie::formats::{self, Handover};

use super::discover::places;
use crate::display;
use crate::host::query::{Read, Reading};
use crate::host::{Detail, Outcome, Parsed};

pub struct HandOver {
    pub agent: Agent,
    /// Without one, the file goes where that agent looks, or for opencode to our data folder.
    pub destination: Option<PathBuf>,
    pub redact: bool,
}

pub fn parse(agent: &str) -> Result<Parsed> {
    Parsed::query(HandOver { agent: agent.parse()?, destination: None, redact: false })
}

impl Read for HandOver {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let (session, workspace) = (reading.session()?, reading.workspace());
        let mut handover = Handover::new(self.agent, places(workspace)?, workspace.dir());
        handover.redact = self.redact;
        handover.destination = self.destination.as_deref().map(|typed| reading.path(typed));
        if self.agent == Agent::Opencode && handover.destination.is_none() {
            let folder = workspace.environment().data_dir.join("for-opencode");
            crate::files::create_private_folder(&folder)?;
            handover.destination = Some(folder);
        }
        let handed = formats::hand_over(session, &handover)?;
        let commands = handed.resume.iter().map(|words| shlex::try_join(words.iter().map(String::as_str)));
        let resume = display::clean_line(&commands.collect::<Result<Vec<_>, _>>()?.join(" && "));
        Ok(Outcome::of(json!({ "session": session.id(), "path": handed.path.to_string_lossy(), "resume": resume }))
            .data(resume)
            .remarks([format!("Wrote {}. Run that command in {}.", handed.path.display(), workspace.dir().display())])
            .detail(Detail::Copyable("Resume it there with")))
    }
}
