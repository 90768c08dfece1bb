//! One conversation: the session that it holds, and all that goes with it until the next one.

use std::path::PathBuf;

use anyhow::Result;
use shuvarie::{Attachment, Error, NewSession, Note, Prompt, Session, SessionId, Store, TitleSource};

use super::context::prompt;
use super::options::{OptionChange, Options};
use super::turn::recorder::Recorder;
use super::{Event, Frontend, Setup, Turn, TurnEnd};
use crate::agent::turn::report_appended;
use crate::error::failure;
use crate::provider::Model;
use crate::workspace::Workspace;

pub struct Chat {
    pub setup: Setup,
    /// Opened by the first thing that needs it.
    store: Option<Store>,
    /// Made by the first prompt.
    session: Option<Session>,
    reserved_id: Option<SessionId>,
    /// The last turn's, whose scan can go on after an interrupt.
    pub(super) recorder: Option<Recorder>,
    /// The attachments of a prompt that was taken back, which its text does not name. They go with the next one.
    pub(super) taken_back: Vec<Attachment>,
    /// Names the jobs that ended with the last session, until the user has been told.
    pub ended_jobs: Option<String>,
}

impl Chat {
    /// A chat with no session yet. Nothing is opened or stored.
    pub fn new(workspace: Workspace) -> Self {
        let setup = Setup::new(workspace);
        Self {
            setup,
            store: None,
            session: None,
            reserved_id: None,
            recorder: None,
            taken_back: Vec::new(),
            ended_jobs: None,
        }
    }

    /// Uses this connection, or this store in memory, instead of opening the workspace's.
    #[must_use]
    pub fn with_store(self, store: Store) -> Self {
        Self { store: Some(store), ..self }
    }

    pub fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    /// The session, which is made now if no prompt has made it yet.
    pub fn ensure_session(&mut self) -> Result<&mut Session> {
        if self.session.is_none() {
            self.session = Some(self.create(None, None)?);
        }
        self.session_mut()
    }

    /// The session, for what makes no sense before the first prompt.
    pub fn session_mut(&mut self) -> Result<&mut Session> {
        Ok(self.session.as_mut().ok_or(Error::NoPrompt)?)
    }

    /// The id that the session will have, once a prompt has made it.
    pub fn reserve_id(&mut self) -> SessionId {
        *self.reserved_id.insert(SessionId::random())
    }

    /// What was wrong with the configuration and instruction files, short of an error.
    pub fn warnings(&self) -> Vec<String> {
        let disk = "The store is on a 9p or FUSE disk. That is safe only if no other machine opens it; `db { global-store #true }` keeps it at home.";
        let disk = self.store.iter().filter(|store| store.may_be_on_network()).map(|_| disk.to_owned());
        self.setup
            .workspace
            .warnings()
            .iter()
            .chain(&self.setup.instructions().warnings)
            .cloned()
            .chain(disk)
            .chain(self.setup.workspace.left_behind())
            .collect()
    }

    /// Takes a session in place of the one in hand, which is kept if that fails. Returns what [`hold`](Self::hold)
    /// does. On a visit, the session stays filed under the folder that it has.
    pub fn resume(&mut self, id: SessionId, take_over: bool, is_visit: bool) -> Result<Option<PathBuf>> {
        // The file may have been replaced since this connection was opened.
        if self.session.as_ref().is_some_and(|session| session.store().path().is_some()) {
            self.store = None;
        }
        let store = self.store()?;
        let session = if take_over { store.take_over(id) } else { store.resume(id) }?;
        if is_visit { self.take_up(session).map(|()| None) } else { self.hold(session) }
    }

    /// Goes on in a session that is already held, such as a fork. In a global store it moves to this workspace, and
    /// the one that it had is returned.
    pub fn hold(&mut self, mut session: Session) -> Result<Option<PathBuf>> {
        let home = self.setup.workspace.filed_under();
        let filed_under = session.info()?.workspace;
        let has_moved = filed_under.as_deref() != home;
        if has_moved {
            session.set_workspace(home.unwrap_or(std::path::Path::new("")))?;
        }
        self.take_up(session)?;
        Ok(filed_under.filter(|_| has_moved))
    }

    fn take_up(&mut self, session: Session) -> Result<()> {
        self.setup.options = Options::from_stored(session.options()?);
        self.switch_to_session(Some(session));
        Ok(())
    }

    /// Lets the session go and starts afresh, with the same model and options. A name makes the new session at once.
    pub fn start_new(&mut self, name: Option<&str>) -> Result<()> {
        let session = name.map(|name| self.create(Some(name), None)).transpose()?;
        self.switch_to_session(session);
        Ok(())
    }

    /// Frees the session while `work` runs, and then takes it again, unless it has been deleted meanwhile.
    pub fn letting_go<T>(&mut self, work: impl FnOnce() -> T) -> Result<T> {
        self.settle_recording();
        let held = self.session.take().map(|session| session.id());
        let outcome = work();
        if let Some(id) = held {
            match self.store()?.resume(id) {
                Err(Error::Trashed(_) | Error::UnknownSession(_)) => self.switch_to_session(None),
                Err(error) => {
                    // Or the next session would get this one's grants and jobs.
                    self.switch_to_session(None);
                    return Err(error.into());
                }
                Ok(session) => {
                    let session = self.session.insert(session);
                    self.setup.options = Options::from_stored(session.options()?);
                }
            }
        }
        Ok(outcome)
    }

    /// Names the session in hand, which is made now if no prompt has made it yet.
    pub fn rename(&mut self, name: Option<&str>) -> Result<SessionId> {
        match &mut self.session {
            Some(session) => session.rename(name)?,
            None => self.session = Some(self.create(name, None)?),
        }
        Ok(self.session_mut()?.id())
    }

    fn switch_to_session(&mut self, session: Option<Session>) {
        self.ended_jobs = self.setup.jobs.end_all();
        self.setup.forget_session();
        self.session = session;
        self.reserved_id = None;
        self.taken_back.clear();
    }

    fn create(&mut self, name: Option<&str>, prompt: Option<Prompt>) -> Result<Session> {
        let mut new = NewSession::default();
        new.name = name.map(str::to_owned);
        new.options = self.setup.options.to_stored();
        new.prompt = prompt;
        new.id = self.reserved_id;
        Ok(self.store()?.create_session_with(new)?)
    }

    /// The store, if anything has opened it.
    pub fn opened_store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    /// The store, which is made if there is none.
    pub fn store(&mut self) -> Result<Store> {
        match &self.store {
            Some(store) => Ok(store.clone()),
            None => Ok(self.store.insert(self.setup.workspace.store_for_writing()?).clone()),
        }
    }

    pub fn change_options(&mut self, change: OptionChange) -> Result<()> {
        let options = self.setup.options.changed(change, &self.setup.workspace, &self.setup.toolbox.names())?;
        if let Some(session) = self.session.as_mut().filter(|_| options != self.setup.options) {
            session.set_options(options.to_stored().as_ref())?;
        }
        self.setup.options = options;
        Ok(())
    }

    /// Stores `prompt`, which makes the session if it is the first.
    pub fn store_prompt(&mut self, mut prompt: Prompt) -> Result<()> {
        self.complete(&mut prompt)?;
        let is_first = self.session.is_none();
        match &mut self.session {
            Some(session) => _ = session.append(prompt)?,
            None => self.session = Some(self.create(None, Some(prompt))?),
        }
        self.taken_back.clear();
        if is_first { self.recover_files() } else { Ok(()) }
    }

    /// Adds to a prompt that will follow the leaf all that goes with it. Clear `taken_back` once it is stored.
    pub(super) fn complete(&self, prompt: &mut Prompt) -> Result<()> {
        prompt.remark =
            self.remark_for_prompt(self.session.as_ref().map(|session| session.leaf()).transpose()?.flatten());
        prompt.attachments.splice(..0, self.taken_back.clone());
        Ok(())
    }

    /// After a move, keeps for the next prompt what sending `prompt`'s text again would not attach. Returns the names.
    pub fn take_back_attachments(&mut self, prompt: Option<&Prompt>) -> Vec<String> {
        self.taken_back = prompt.map(prompt::unnamed_attachments).unwrap_or_default();
        self.taken_back.iter().map(|file| file.name.clone()).collect()
    }

    /// Has `work` done by a turn that goes on from the leaf, in the project's own folder.
    pub fn with_turn<T>(&mut self, model: Model, work: impl FnOnce(&mut Turn) -> Result<T>) -> Result<T> {
        let branch = self.session_mut()?.active_branch()?;
        let mut turn = Turn::new(&self.setup, branch, self.setup.workspace.project(), model);
        if let Some(recorder) = self.recorder.take() {
            turn.recorder = recorder;
        }
        let done = work(&mut turn);
        self.recorder = Some(turn.recorder);
        done
    }

    /// Asks `model` for what follows the leaf, until it has no more to do.
    pub fn run_turn(&mut self, model: Model, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let end = self.with_turn(model, |turn| turn.run(frontend))?;
        // Failing at a title is no reason to fail the turn.
        if end == TurnEnd::Complete
            && self.is_due_a_title()?
            && let Err(error) = self.draft_title(TitleSource::Model, frontend)
        {
            frontend.event(Event::Notice(format!("No title was drafted: {error}")));
        }
        Ok(end)
    }

    /// Goes on with a turn that was cut.
    pub fn continue_turn(&mut self, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let model = self.setup.model()?;
        let session = self.session_mut()?;
        if !session.turn_is_cut()? {
            return Err(failure("there is no cut turn to continue", "give a prompt, or replay the last one"));
        }
        frontend.event(Event::Session(session.id()));
        let leaf = session.leaf()?;
        if let Some(remark) = self.remark_for_continuing(leaf) {
            let session = self.session_mut()?;
            let note = session.append(Note::new(remark, true))?;
            report_appended(session, note, frontend)?;
        }
        self.run_turn(model, frontend)
    }
}
