//! Taking up a stored session, in the place of the one in hand.

use anyhow::Result;
use shuvarie::SessionId;

use super::moves::MoveLeaf;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::words::WithFiles;
use crate::host::{Host, Move, Outcome};

pub struct Resume {
    pub session: SessionId,
    pub take_over: bool,
    pub then: Option<Move>,
    /// Whether it is taken for one command that is no turn, and so stays with the folder that it has.
    pub is_visit: bool,
}

impl Resume {
    pub fn new(session: SessionId, take_over: bool) -> Self {
        Self { session, take_over, then: None, is_visit: false }
    }
}

impl Perform for Resume {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let moved_from = host.chat.resume(self.session, self.take_over, self.is_visit)?;
        let Some(how) = self.then else {
            let said = moved_from.map(|home| format!("The session has moved here from {}.", home.display()));
            return Ok(Outcome { said, ..Outcome::default() });
        };
        // What the move reports belongs to this session.
        link.show_status(host);
        host.chat.recover_files()?;
        MoveLeaf { how, files: WithFiles::default() }.perform(host, link)
    }

    fn needs_sync(&self) -> bool {
        self.then.is_some()
    }

    fn leaves(&self, _: Option<SessionId>) -> bool {
        true
    }
}
