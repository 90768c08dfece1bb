//! What happens around every command.

use std::time::Instant;

use anyhow::Result;
use shuvarie::{Session, SessionId, Store};

use super::runner::link::Link;
use super::{Command, Event, Host, Outcome};
use crate::agent::Frontend;

impl Host {
    /// Carries out a command that sets the host up, before anything is shown. Nobody hears its events, and the disk is
    /// not waited for.
    pub fn prepare(&mut self, command: impl Into<Command>) -> Result<Outcome> {
        self.perform(&command.into(), &mut Link::without_frontend(&mut drop))
    }

    /// As [`prepare`](Self::prepare), but it waits for the disk.
    pub fn run_without_frontend(&mut self, command: impl Into<Command>) -> Result<Outcome> {
        self.run(&command.into(), &mut Link::without_frontend(&mut drop))
    }

    /// Returns once what the command changed would outlast a power cut.
    pub(super) fn run(&mut self, command: &Command, link: &mut Link) -> Result<Outcome> {
        let outcome = self.perform(command, link)?;
        if let Some(store) = self.chat.opened_store().filter(|_| command.handler.needs_sync()) {
            store.sync()?;
        }
        Ok(outcome)
    }

    fn perform(&mut self, Command { handler, name, .. }: &Command, link: &mut Link) -> Result<Outcome> {
        let started = Instant::now();
        // Before too, as a command may let the store go.
        self.rescue_store().into_iter().for_each(|said| link.event(Event::Warning(said)));
        let leaves = handler.leaves(self.session().map(|session| session.id()));
        let recovered = if leaves { Ok(()) } else { self.chat.recover_files() };
        let outcome = recovered.and_then(|()| handler.perform(self, link));
        self.rescue_store().into_iter().for_each(|said| link.event(Event::Warning(said)));

        self.chat.ended_jobs.take().into_iter().for_each(|said| link.event(Event::Warning(said)));
        let session = self.session().map_or("none".to_owned(), |session| session.id().to_string());
        let name = name.rsplit(':').next().unwrap_or(name).trim();
        match &outcome {
            Ok(_) => log::info!("{name}: done in {:.0?}, session {session}", started.elapsed()),
            Err(error) => log::warn!("{name}: failed after {:.0?}, session {session}: {error:#}", started.elapsed()),
        }
        outcome
    }

    /// For a command that only looks for something, and so must not make a store.
    pub(super) fn existing_store(&mut self) -> Result<Option<Store>> {
        let exists = self.chat.opened_store().is_some() || self.workspace().store()?.is_some();
        exists.then(|| self.chat.store()).transpose()
    }

    pub(super) fn holds(&self, id: SessionId) -> bool {
        self.session().is_some_and(|held| held.id() == id)
    }

    /// Writes to the session in hand, or takes another for as long as the write lasts.
    pub(super) fn with_session<T>(
        &mut self,
        id: SessionId,
        take_over: bool,
        write: impl FnOnce(&mut Session) -> shuvarie::Result<T>,
    ) -> Result<T> {
        if self.holds(id) {
            return Ok(write(self.chat.session_mut()?)?);
        }
        let store = self.chat.store()?;
        let mut other = if take_over { store.take_over(id) } else { store.resume(id) }?;
        Ok(write(&mut other)?)
    }
}
