//! Deleting and restoring, whether or not the session is the one in hand.

use anyhow::Result;
use shuvarie::{Deletion, Error, NodeId, Session, SessionId};

use super::link::Link;
use super::{Event, Host};
use crate::agent::Frontend;

impl Host {
    pub(super) fn delete_node(&mut self, node: NodeId, link: &mut Link) -> Result<Deletion> {
        self.chat.recover_files()?;
        let deletion = self.chat.started()?.delete_node(node)?;
        link.event(Event::Moved);
        Ok(deletion)
    }

    pub(super) fn delete_session(&mut self, id: SessionId) -> Result<Deletion> {
        let deletion = self.with_session(id, false, Session::delete)?;
        if self.holds(id) {
            self.chat.start_new(None)?;
        }
        Ok(deletion)
    }

    pub(super) fn restore(&mut self, session: Option<SessionId>, take_over: bool, link: &mut Link) -> Result<Deletion> {
        // Looking for something to restore must not make a store.
        if self.chat.opened_store().is_none() && self.workspace().store()?.is_none() {
            return Err(Error::NothingToRestore.into());
        }
        let store = self.chat.store()?;
        let id = match session {
            Some(id) => id,
            None => store.last_deleted()?.ok_or(Error::NothingToRestore)?,
        };
        if store.view(id)?.info()?.trashed {
            return Ok(store.restore_session(id)?);
        }
        let restored = self.with_session(id, take_over, Session::restore)?;
        if self.holds(id) {
            link.event(Event::Moved);
        }
        Ok(restored)
    }
}
