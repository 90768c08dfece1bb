//! `replay`: forking before the last prompt, and running it again.

use anyhow::Result;
use shuvarie::files::Goal;
use shuvarie::{Content, Edit, Error, SessionView};

use super::files::{self, MovesFiles};
use super::{moves, send};
use crate::agent::Frontend;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::words::{self, WithFiles};
use crate::host::{Command, Event, Host, Outcome, Parsed};

#[derive(clap::Args, Clone)]
pub struct Replay {
    /// It answers this once, and the session keeps its own.
    #[arg(short, long)]
    pub model: Option<String>,
    #[command(flatten)]
    pub files: WithFiles,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::command(words::parse::<Replay>("/replay", arguments)?)
}

impl Perform for Replay {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let model = host.chat.setup.model_named(self.model.as_deref())?;
        let former = host.chat.session_mut()?.leaf()?;
        let restore = match self.files.with_files {
            true => Some(files::restore(self, host, |session| session.replay().map(drop))?),
            false => copy_prompt(host).map(|()| None)?,
        };
        if let Some(restore) = restore.clone().filter(|restore| !restore.report.applied) {
            link.event(Event::FilesRestored(Box::new(restore.report.clone())));
            return Ok(restore.outcome(host.audience));
        }
        let moved = moves::moved_from(host, former, None, restore, link)?;
        send::announce_leaf(host, link)?;
        moved.notice.into_iter().for_each(|notice| link.event(Event::Notice(notice)));
        if let Some(report) = moved.restore {
            link.event(Event::FilesRestored(Box::new(report.clone())));
            // The turn can be continued once the marks are gone.
            files::unresolved(&report).map_or(Ok(()), Err)?;
        }
        Ok(send::turn_ended(host.chat.run_turn(model, link)?, host.audience))
    }

    fn moves_files(&self) -> Option<&dyn MovesFiles> {
        Some(self)
    }

    fn needs_sync(&self) -> bool {
        false
    }
}

impl MovesFiles for Replay {
    fn choice(&self) -> WithFiles {
        self.files
    }

    fn choosing(&self, files: WithFiles) -> Option<Command> {
        Some(Self { files, ..self.clone() }.into())
    }

    fn goal(&self, session: &SessionView) -> shuvarie::Result<Goal> {
        Ok(Goal::Move(session.prompt_to_replay()?.parent))
    }
}

/// The copy says what the turn that it replaces has left in the files.
fn copy_prompt(host: &mut Host) -> Result<()> {
    let prompt = host.chat.session_mut()?.prompt_to_replay()?;
    let Content::Prompt(mut copy) = prompt.content else { return Err(Error::NoPrompt.into()) };
    copy.remark = host.chat.remark_for_prompt(prompt.parent);
    let mut edit = Edit::new();
    edit.fork(prompt.id);
    edit.append(copy);
    Ok(host.chat.session_mut()?.edit(edit)?)
}
