//! `undelete`: bringing back what was last deleted from a session, or from the whole workspace.

use anyhow::Result;
use shuvarie::{Error, Session, SessionId};

use super::delete;
use crate::agent::Frontend;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Audience, Event, Host, Outcome, Parsed};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie undelete\n  shuvarie -s scratch undelete")]
pub struct Args {}

pub struct Undelete {
    pub session: Option<SessionId>,
    pub take_over: bool,
}

pub fn parse(_: &str) -> Result<Parsed> {
    Parsed::command(Undelete { session: None, take_over: false })
}

impl Perform for Undelete {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let store = host.existing_store()?.ok_or(Error::NothingToRestore)?;
        let id = match self.session {
            Some(id) => id,
            None => store.last_deleted()?.ok_or(Error::NothingToRestore)?,
        };
        let restored = match store.view(id)?.info()?.trashed {
            true => store.restore_session(id)?,
            false => host.with_session(id, self.take_over, Session::restore)?,
        };
        let mut said = format!("Restored {}.", delete::what(&restored));
        if let Some(name) = &restored.lost_name {
            said += &format!(" Another session has taken its name, \"{name}\".");
        }
        if host.holds(id) {
            link.event(Event::Moved);
        } else if host.audience == Audience::Interface {
            said += " /sessions has it.";
        }
        Ok(delete::outcome(&restored).said(said))
    }
}
