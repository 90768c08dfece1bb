//! Carrying out a command.

use std::time::Instant;

use anyhow::Result;
use shuvarie::{Session, SessionId, SessionView, TitleSource};

use super::link::{Link, Said};
use super::moves::Files;
use super::{Carry, Command, Event, Host, Interrupt, Move, Outcome};
use crate::agent::Frontend;
use crate::error::Unsendable;
use crate::explain::explain;

impl Host {
    /// Carries out a command that sets the host up, before anything is shown. Nobody hears its events, and the disk is
    /// not waited for.
    pub fn prepare(&mut self, command: Command) -> Result<Outcome> {
        self.perform(command, &mut Link { tell: &mut drop, interrupt: Interrupt::default(), steering: None })
    }

    /// As [`prepare`](Self::prepare), but it waits for the disk.
    pub fn run_unheard(&mut self, command: Command) -> Result<Outcome> {
        self.run(command, &mut Link { tell: &mut drop, interrupt: Interrupt::default(), steering: None })
    }

    /// Returns once what the command changed would outlast a power cut.
    pub(super) fn run(&mut self, command: Command, link: &mut Link) -> Result<Outcome> {
        let outcome = self.perform(command, link)?;
        // A turn has synced as it went, and the others here changed nothing worth keeping.
        let needs_sync =
            !matches!(outcome, Outcome::Turn(_) | Outcome::Context(_) | Outcome::Left | Outcome::Resumed { .. });
        if let Some(store) = self.chat.opened_store().filter(|_| needs_sync) {
            store.sync()?;
        }
        Ok(outcome)
    }

    fn perform(&mut self, command: Command, link: &mut Link) -> Result<Outcome> {
        let name = command.name();
        let started = Instant::now();
        let is_replay = matches!(command, Command::Replay | Command::Carry { what: Carry::Replay, .. });
        // Before too, as a command may let the store go.
        self.rescue_store().into_iter().for_each(|said| link.event(Event::Warning(said)));
        let outcome = self.dispatch(command, link);
        self.rescue_store().into_iter().for_each(|said| link.event(Event::Warning(said)));
        // A model is lent to one replay, even if that never begins.
        if is_replay {
            self.chat.return_model();
        }
        let session = self.session().map_or("none".to_owned(), |session| session.id().to_string());
        match &outcome {
            Ok(_) => log::info!("{name}: done in {:.0?}, session {session}", started.elapsed()),
            Err(error) => log::warn!("{name}: failed after {:.0?}, session {session}: {error:#}", started.elapsed()),
        }
        outcome
    }

    fn dispatch(&mut self, command: Command, link: &mut Link) -> Result<Outcome> {
        Ok(match command {
            Command::Send { text, piped, enclosed } => {
                let (mut prompt, notices) =
                    self.chat.compose(&text, piped.as_deref()).map_err(|error| Unsendable(explain(&error)))?;
                for file in enclosed {
                    self.chat.enclose(&mut prompt, file)?;
                }
                self.chat.store_prompt(prompt)?;
                // The first prompt has just made the session, in which the draft can be kept from now on.
                (link.tell)(Said::Status(Box::new(self.status())));
                self.chat.announce_prompt(link)?;
                notices.into_iter().for_each(|notice| link.event(notice));
                Outcome::Turn(self.chat.run_turn(link)?)
            }
            Command::Shell { command, in_context } => {
                self.chat.started_now()?;
                (link.tell)(Said::Status(Box::new(self.status())));
                self.chat.run_for_user(&command, in_context, link)?;
                Outcome::Done
            }
            Command::BorrowModel(model) => self.chat.borrow_model(&model).map(|()| Outcome::Done)?,
            Command::Continue => Outcome::Turn(self.chat.continue_turn(link)?),
            Command::Replay => Outcome::Turn(self.replay(Files::Stay, link)?),
            Command::Carry { what, force } => match what {
                Carry::Replay => Outcome::Turn(self.replay(Files::Follow { force }, link)?),
                Carry::Move(how) => Outcome::Moved(self.move_leaf(how, Files::Follow { force }, link)?),
                Carry::PathTo(_) | Carry::Undo => {
                    Outcome::FilesRestored(Box::new(self.restore_files(what, force, |_| Ok(()))?))
                }
            },
            Command::Compact(instruction) => {
                let compacted = self.chat.compact(instruction.as_deref(), link)?;
                Outcome::Compacted(self.chat.started()?.id(), compacted)
            }
            Command::Context => {
                let session = self.session().cloned();
                Outcome::Context(Box::new(self.chat.context_report(session.as_ref(), &link.interrupt)?))
            }
            Command::Move(how) => Outcome::Moved(self.move_leaf(how, Files::Stay, link)?),
            Command::ForkSession { of, at, summarize } => Outcome::Forked(self.fork_session(of, at, summarize, link)?),
            Command::Exclude(node, exclusion) => Outcome::Marked(self.exclude(node, exclusion, link)?),
            Command::Pick { from, node, summarize } => Outcome::Moved(self.pick(from, node, summarize, link)?),
            Command::Amend(node, text) => Outcome::Moved(self.amend(node, &text, link)?),
            Command::Sync(request) => Outcome::Synced(Box::new(self.sync(request, link)?)),
            Command::Title(title) => {
                let session = self.chat.started_now()?;
                session.set_title(&title, TitleSource::User)?;
                titled(session)?
            }
            Command::DraftTitle => {
                self.chat.generate_title(link)?;
                titled(self.chat.started()?)?
            }
            Command::Rename { session, name } => self.rename(session, name)?,
            Command::Label(node, label) => {
                let session = self.chat.started()?;
                session.set_label(node, Some(&label))?;
                Outcome::Labelled { session: session.id(), node, label: session.node(node)?.label }
            }
            Command::Options(change) => {
                self.chat.change_options(change)?;
                Outcome::Options
            }
            Command::DeleteNode(node) => Outcome::Deleted(self.delete_node(node, link)?),
            Command::DeleteSession(session) => Outcome::Deleted(self.delete_session(session)?),
            Command::Restore { session, take_over } => Outcome::Restored(self.restore(session, take_over, link)?),
            Command::New { name } => {
                self.chat.start_new(name.as_deref())?;
                Outcome::Made(self.chat.started_now()?.id())
            }
            Command::Leave => {
                self.chat.start_new(None)?;
                Outcome::Left
            }
            Command::Resume { session, take_over, then } => self.resume(session, take_over, then, link)?,
        })
    }

    fn rename(&mut self, session: Option<SessionId>, name: Option<String>) -> Result<Outcome> {
        let session = match session {
            Some(id) => self.with_session(id, false, |session| session.rename(name.as_deref()).map(|()| id))?,
            None => self.chat.rename(name.as_deref())?,
        };
        Ok(Outcome::Renamed { session, name: name.map(|name| name.trim().to_owned()) })
    }

    fn resume(&mut self, id: SessionId, take_over: bool, then: Option<Move>, link: &mut Link) -> Result<Outcome> {
        let moved_from = self.chat.resume(id, take_over)?;
        let Some(how) = then else { return Ok(Outcome::Resumed { moved_from }) };
        // What the move reports belongs to this session.
        (link.tell)(Said::Status(Box::new(self.status())));
        self.move_leaf(how, Files::Stay, link).map(Outcome::Moved)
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
            return Ok(write(self.chat.started()?)?);
        }
        let store = self.chat.store()?;
        let mut other = if take_over { store.take_over(id) } else { store.resume(id) }?;
        Ok(write(&mut other)?)
    }
}

fn titled(session: &SessionView) -> Result<Outcome> {
    Ok(Outcome::Titled { session: session.id(), title: session.info()?.title })
}
