//! Something that a front end wants to know. It needs no lock, so it is answered during a turn too.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use shuvarie::{SessionId, SessionView, Store};

use super::{Audience, Outcome, Status};
use crate::agent::Setup;
use crate::error::failure;
use crate::workspace::Workspace;

/// A query's handler.
pub(super) trait Read: Send + Sync + 'static {
    fn read(&self, reading: &Reading) -> Result<Outcome>;
}

#[derive(Clone)]
pub struct Query(Arc<dyn Read>);

impl<T: Read> From<T> for Query {
    fn from(handler: T) -> Self {
        Self(Arc::new(handler))
    }
}

/// What a query can read.
pub(super) struct Reading<'a> {
    pub setup: &'a Setup,
    pub audience: Audience,
    /// `None` if nothing has been stored yet.
    pub store: Option<Store>,
    pub session: Option<SessionView>,
}

impl Query {
    /// Blocks until it has the answer, under the options that `status` has.
    pub fn answer(&self, status: &Status, store: Option<Store>, session: Option<SessionId>) -> Result<Outcome> {
        let session = store.as_ref().zip(session).map(|(store, id)| store.view(id)).transpose()?;
        self.0.read(&Reading { setup: &status.setup, audience: status.audience, store, session })
    }
}

impl Reading<'_> {
    pub fn workspace(&self) -> &Workspace {
        &self.setup.workspace
    }

    pub fn session(&self) -> Result<&SessionView> {
        self.session.as_ref().ok_or_else(no_session)
    }

    pub fn path(&self, typed: &Path) -> PathBuf {
        self.audience.path(typed, self.workspace())
    }
}

pub fn no_session() -> anyhow::Error {
    failure("there is no session yet", "the first prompt starts one, and /sessions resumes one")
}
