//! `rename`: giving a session a name to resume it by.

use anyhow::Result;
use serde_json::json;
use shuvarie::SessionId;

use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Audience, Host, Outcome, Parsed};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie rename parser  then -s parser finds it")]
pub struct Rename {
    /// The name
    #[arg(required = true)]
    pub name: Vec<String>,
    /// One that was chosen from a list, in the place of the one in hand.
    #[arg(skip)]
    pub session: Option<SessionId>,
}

pub fn parse(name: &str) -> Result<Parsed> {
    Parsed::command(Rename { name: vec![name.to_owned()], session: None })
}

impl Perform for Rename {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        // No words at all take the name away.
        let name = (!self.name.is_empty()).then(|| self.name.join(" "));
        let session = match self.session {
            Some(id) => host.with_session(id, false, |session| session.rename(name.as_deref()).map(|()| id))?,
            None => host.chat.rename(name.as_deref())?,
        };
        let name = name.as_deref().map(str::trim);
        // A list shows the new name in its place.
        let said = name.filter(|_| self.session.is_none()).map(|name| match host.audience {
            Audience::Interface => {
                format!("Named. `shuvarie -s {}` resumes it.", shlex::try_quote(name).unwrap_or_default())
            }
            Audience::Editor | Audience::CommandLine => format!("The session is now named \"{name}\"."),
        });
        Ok(Outcome { said, ..Outcome::of(json!({ "session": session, "name": name })) })
    }
}
