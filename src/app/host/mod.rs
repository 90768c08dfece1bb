//! The one way in for every front end.
//!
//! A [`Command`] changes something, and a [`Query`] only reads. Each has a file in [`commands`], with its arguments,
//! its handler and its wording, and a row in [`table`]. Either ends in an [`Outcome`]. A [`Runner`] carries them out on
//! threads of its own, with no terminal in sight.

mod command;
pub mod commands;
pub mod filters;
pub mod json;
mod model_choices;
mod outcome;
mod perform;
mod query;
mod remembered_remote;
pub mod reports;
mod rescue;
mod runner;
pub mod slash;
pub mod table;
#[cfg(test)]
mod tests;
pub mod words;

pub use crate::provider::http::has_too_many_values;

use anyhow::Result;
use shuvarie::formats::{self, ExportOptions, ImportOptions, Importer, Source};
use shuvarie::{SessionId, SessionView, Store};

pub use self::command::{Command, DuringTurn};
pub use self::commands::moves::{Move, Moved};
pub use self::outcome::{Audience, Detail, Outcome};
pub use self::query::{Query, no_session};
pub use self::runner::link::{Ended, Report};
pub use self::runner::status::Status;
pub use self::runner::{Accepted, Runner};
pub use self::slash::{Parsed, Screen};
use crate::agent::Chat;
pub use crate::agent::context::custom_commands;
use crate::agent::context::pdf;
pub use crate::agent::options::{OptionChange, OptionFlags, Options};
pub use crate::agent::permissions::{Access, Mode};
pub use crate::agent::tools::arguments;
pub use crate::agent::tools::delegate::trace as worker_trace;
pub use crate::agent::tools::todo::{TodoList, TodoStatus};
pub use crate::agent::{Answer, ContextReport, Event, Fullness, Interrupt, Question, TurnEnd, TurnId, Weight};
pub use crate::agent::{Enclosed, attempts, is_named_as_media, last_model, recall};
use crate::config::servers::ServerSpec;
use crate::provider::Model;
pub use crate::provider::{EarlyStop, Offered, Offers, offers};
use crate::workspace::Workspace;
use crate::{sandbox, supervisor};

/// A conversation, which can be changed only by commands.
pub struct Host {
    chat: Chat,
    audience: Audience,
    /// Whether a store that has gone from its place has been saved elsewhere.
    has_rescued: bool,
}

impl Host {
    /// With no session yet. Nothing is opened or stored.
    pub fn new(workspace: Workspace, audience: Audience) -> Self {
        let mut chat = Chat::new(workspace);
        // The interface is the place to try things, and says how to connect a real model.
        chat.setup.falls_back_to_echo = audience == Audience::Interface;
        Self { chat, audience, has_rescued: false }
    }

    /// Uses this connection, or this store in memory, instead of opening the workspace's.
    #[must_use]
    pub fn with_store(self, store: Store) -> Self {
        Self { chat: self.chat.with_store(store), ..self }
    }

    /// Stores nothing: it works in memory, on a copy of `session` if there is one.
    pub fn in_memory(self, session: Option<&SessionView>) -> Result<Self> {
        let memory = Store::in_memory()?;
        let mut host = self.with_store(memory.clone());
        if let Some(session) = session {
            let mut snapshot = Vec::new();
            formats::export(session, &mut snapshot, &ExportOptions::default())?;
            let source = Source::from_reader("the session", snapshot.as_slice())?;
            for copied in Importer::new(&memory, &ImportOptions::default()).import(source, |_, _| {}) {
                copied?;
            }
            host.chat.resume(session.id(), false, false)?;
        }
        Ok(host)
    }

    /// Takes on another session's options, before it has a session of its own.
    #[must_use]
    pub fn with_options(mut self, options: Options) -> Self {
        self.chat.setup.options = options;
        self
    }

    /// Starts in `mode`, and not in the configured one.
    #[must_use]
    pub fn in_mode(self, mode: Option<Mode>) -> Self {
        mode.into_iter().for_each(|mode| self.chat.setup.permissions.set_mode(mode));
        self
    }

    /// Sends its requests to `model`, and leaves the session's own choice as it is.
    pub fn passing_to(mut self, model: &str) -> Result<Self> {
        self.chat.setup.passing_model = Some(self.chat.setup.model_named(Some(model))?);
        Ok(self)
    }

    /// Adds an MCP server to those of the configuration.
    pub fn add_server(&mut self, spec: ServerSpec) {
        let setup = &mut self.chat.setup;
        setup.toolbox.servers.add(spec, &setup.workspace);
    }

    /// Starts the MCP servers in the background, so that the first turn need not wait for them.
    pub fn start_servers(&self) {
        self.chat.setup.toolbox.servers.start();
    }

    /// The id that the session will have, once a prompt has made it.
    pub fn reserve_id(&mut self) -> SessionId {
        self.chat.reserve_id()
    }

    pub fn workspace(&self) -> &Workspace {
        &self.chat.setup.workspace
    }

    pub fn session(&self) -> Option<&SessionView> {
        self.chat.session().map(|session| &**session)
    }

    /// What was wrong with the configuration and instruction files, short of an error.
    pub fn warnings(&self) -> Vec<String> {
        self.chat.warnings()
    }

    /// The next step for someone who has only the built-in model.
    pub fn how_to_connect(&self) -> String {
        self.chat.setup.how_to_connect()
    }
}

/// Refuses a model that no request could be sent to.
pub fn check_model(model: &str, workspace: &Workspace) -> Result<()> {
    Model::resolve(Some(model), workspace.config(), workspace.environment()).map(drop)
}

/// If this process was started to help another, by one of the hidden arguments, does that.
pub fn serve_as_helper() -> Option<Result<()>> {
    let mut arguments = std::env::args_os().skip(1);
    match arguments.next()?.to_str()? {
        pdf::READER_ARGUMENT => Some(pdf::serve()),
        supervisor::ARGUMENT => Some(supervisor::serve().map_err(Into::into)),
        sandbox::init::ARGUMENT => Some(sandbox::init::serve().map_err(Into::into)),
        supervisor::SERVER_ARGUMENT => {
            Some(supervisor::serve_server(&arguments.next()?, arguments).map_err(Into::into))
        }
        _ => None,
    }
}
