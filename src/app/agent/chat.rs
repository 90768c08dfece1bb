//! One conversation: the session that it holds, and all that goes with it until the next one.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;

use anyhow::Result;
use shuvarie::files::Files;
use shuvarie::{Attachment, Error, NewSession, Prompt, Session, SessionId, Store};

use super::instructions::Instructions;
use super::media::Rendered;
use super::options::{OptionChange, Options};
use super::permissions::Permissions;
use super::recorder::Recorder;
use super::tools::{Offer, Seen, Toolbox};
use super::windows::Windows;
use crate::config::Scene;
use crate::config::servers::ServerSpec;
use crate::error::failure;
use crate::provider::{self, Model};
use crate::workspace::Workspace;

pub struct Chat {
    pub(super) workspace: Workspace,
    /// Opened by the first thing that needs it.
    store: Option<Store>,
    /// Made by the first prompt.
    pub(super) session: Option<Session>,
    reserved_id: Option<SessionId>,
    options: Options,
    /// A model for this chat's requests that is not kept with the session.
    pub(super) passing_model: Option<Model>,
    falls_back_to_echo: bool,
    permissions: Permissions,
    toolbox: Toolbox,
    /// Read once for each session.
    instructions: OnceCell<Instructions>,
    pub(super) rendered: Rendered,
    pub(super) windows: Windows,
    pub(super) recorder: Recorder,
    /// The record of files, if another thread is opening it for the next command.
    pub(super) early_files: Option<Receiver<shuvarie::Result<Files>>>,
    /// Of the turn in hand.
    pub(super) seen: Seen,
    pub(super) shown_result_chars: usize,
    pub(super) has_suggested_compacting: bool,
    /// The attachments of a prompt that was taken back, which its text does not name. They go with the next one.
    pub(super) taken_back: Vec<Attachment>,
    /// Whether the front end puts an undone prompt back to be sent again.
    pub offers_undone_prompts: bool,
}

impl Chat {
    /// A chat with no session yet. Nothing is opened or stored.
    pub fn new(workspace: Workspace) -> Self {
        Self {
            store: None,
            session: None,
            reserved_id: None,
            options: Options::default(),
            passing_model: None,
            falls_back_to_echo: false,
            permissions: Permissions::new(&workspace),
            toolbox: Toolbox::new(&workspace),
            instructions: OnceCell::new(),
            rendered: Rendered::default(),
            windows: Windows::default(),
            recorder: Recorder::new(&workspace),
            early_files: None,
            seen: Seen::default(),
            shown_result_chars: 0,
            has_suggested_compacting: false,
            taken_back: Vec::new(),
            offers_undone_prompts: true,
            workspace,
        }
    }

    /// Uses this connection, or this store in memory, instead of opening the workspace's.
    #[must_use]
    pub fn with_store(self, store: Store) -> Self {
        Self { store: Some(store), ..self }
    }

    /// With no model configured, uses the built-in one and does not refuse.
    #[must_use]
    pub fn falling_back_to_echo(self) -> Self {
        Self { falls_back_to_echo: true, ..self }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    /// The session, which is made now if no prompt has made it yet.
    pub fn started_now(&mut self) -> Result<&mut Session> {
        if self.session.is_none() {
            self.session = Some(self.create(None, None)?);
        }
        self.started()
    }

    /// The session, for what makes no sense before the first prompt.
    pub fn started(&mut self) -> Result<&mut Session> {
        Ok(self.session.as_mut().ok_or(Error::NoPrompt)?)
    }

    pub fn permissions(&self) -> &Permissions {
        &self.permissions
    }

    pub fn toolbox(&self) -> &Toolbox {
        &self.toolbox
    }

    pub fn add_server(&mut self, spec: ServerSpec) {
        self.toolbox.servers.add(spec, &self.workspace);
    }

    /// The id that the session will have, once a prompt has made it.
    pub fn reserve_id(&mut self) -> SessionId {
        *self.reserved_id.insert(SessionId::random())
    }

    /// The tools that `model` is offered now.
    pub(super) fn offer(&self, model: &Model, has_summary: bool) -> Offer {
        let is_of_use = |name: &str| has_summary || !super::tools::needs_summary(name);
        self.toolbox.offer(|name| !model.is_echo() && self.options.includes(name) && is_of_use(name))
    }

    /// What was wrong with the configuration and instruction files, short of an error.
    pub fn warnings(&self) -> Vec<String> {
        let disk = "The store is on a 9p or FUSE disk. That is safe only if no other machine opens it; `db { global-store #true }` keeps it at home.";
        let disk = self.store.iter().filter(|store| store.may_be_on_network()).map(|_| disk.to_owned());
        self.workspace
            .warnings()
            .iter()
            .chain(&self.instructions().warnings)
            .cloned()
            .chain(disk)
            .chain(self.workspace.left_behind())
            .collect()
    }

    /// Takes a session in place of the one in hand, which is kept if that fails. Returns what [`hold`](Self::hold) does.
    pub fn resume(&mut self, id: SessionId, take_over: bool) -> Result<Option<PathBuf>> {
        // The file may have been replaced since this connection was opened.
        if self.session.as_ref().is_some_and(|session| session.store().path().is_some()) {
            self.store = None;
        }
        let store = self.store()?;
        let session = if take_over { store.take_over(id) } else { store.resume(id) }?;
        self.hold(session)
    }

    /// Goes on in a session that is already held, such as a fork. In a global store it moves to this workspace, and
    /// the one that it had is returned.
    pub fn hold(&mut self, mut session: Session) -> Result<Option<PathBuf>> {
        let home = self.workspace.filed_under();
        let filed_under = session.info()?.workspace;
        let has_moved = filed_under.as_deref() != home;
        if has_moved {
            session.set_workspace(home.unwrap_or(std::path::Path::new("")))?;
        }
        let former_home = filed_under.filter(|_| has_moved);
        self.options = Options::from_stored(session.options()?);
        self.switch_to_session(Some(session));
        Ok(former_home)
    }

    /// Lets the session go and starts afresh, with the same model and options. A name makes the new session at once.
    pub fn start_new(&mut self, name: Option<&str>) -> Result<()> {
        let session = name.map(|name| self.create(Some(name), None)).transpose()?;
        self.switch_to_session(session);
        Ok(())
    }

    /// Frees the session while `work` runs, and then takes it again, unless it has been deleted meanwhile.
    pub fn letting_go<T>(&mut self, work: impl FnOnce() -> T) -> Result<T> {
        self.recorder.settle();
        let held = self.session.take().map(|session| session.id());
        let outcome = work();
        if let Some(id) = held {
            match self.store()?.resume(id) {
                Err(Error::Trashed(_) | Error::UnknownSession(_)) => self.switch_to_session(None),
                session => {
                    let session = self.session.insert(session?);
                    self.options = Options::from_stored(session.options()?);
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
        Ok(self.started()?.id())
    }

    pub(super) fn instructions(&self) -> &Instructions {
        self.instructions.get_or_init(|| Instructions::read(&self.workspace))
    }

    fn switch_to_session(&mut self, session: Option<Session>) {
        // Grants made before the first prompt were made for another session too.
        self.permissions.forget_grants();
        self.session = session;
        self.reserved_id = None;
        self.instructions.take();
        self.rendered = Rendered::default();
        self.has_suggested_compacting = false;
        self.taken_back.clear();
    }

    pub(super) fn create(&mut self, name: Option<&str>, prompt: Option<Prompt>) -> Result<Session> {
        let mut new = NewSession::default();
        new.name = name.map(str::to_owned);
        new.options = self.options.to_stored();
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
            None => Ok(self.store.insert(self.workspace.store_for_writing()?).clone()),
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Takes on another session's options, before this chat has a session of its own.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    pub fn change_options(&mut self, change: OptionChange) -> Result<()> {
        let options = self.options.changed(change, &self.workspace, &self.toolbox.names())?;
        if let Some(session) = self.session.as_mut().filter(|_| options != self.options) {
            session.set_options(options.to_stored().as_ref())?;
        }
        self.options = options;
        Ok(())
    }

    /// Sends this chat's requests to `spec`, and leaves the session's own choice as it is.
    pub fn borrow_model(&mut self, spec: &str) -> Result<()> {
        self.passing_model = Model::resolve(Some(spec), self.workspace.config(), self.workspace.environment())?;
        Ok(())
    }

    pub fn return_model(&mut self) {
        self.passing_model = None;
    }

    /// The model that the next request goes to.
    pub fn model(&self) -> Result<Model> {
        let (config, environment) = (self.workspace.config(), self.workspace.environment());
        if let Some(model) = &self.passing_model {
            return Ok(model.clone());
        }
        let chosen = Model::kept(self.options.model.as_deref(), config, environment)?;
        chosen.or_else(|| self.falls_back_to_echo.then(|| Model::echo(config))).ok_or_else(|| {
            let hint =
                format!("{}. `-m echo` is a built-in offline model that repeats the prompt", self.how_to_connect());
            failure("no model is configured", hint)
        })
    }

    /// The next step for someone who has only the built-in model.
    pub fn how_to_connect(&self) -> String {
        provider::how_to_connect(self.workspace.environment())
    }

    /// The session's scene if it is still configured, else the default one.
    pub fn scene(&self) -> Option<&Scene> {
        let scenes = &self.workspace.config().scenes;
        [&self.options.scene, &scenes.default].into_iter().flatten().find_map(|name| scenes.find(name))
    }
}
