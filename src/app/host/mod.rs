//! The one way in for every front end. A [`Command`] is a value, its [`Outcome`] is a value, and a [`Runner`] carries
//! commands out on a thread of its own, with no terminal in sight.
//!
//! | file | job |
//! |---|---|
//! | `command` | what can be asked, what comes of it, and what each does to a running turn |
//! | `run`, `moves`, `shape`, `sync`, `trash` | carrying commands out |
//! | `runner`, `link`, `place` | a turn's life: the queue, the interrupt, questions, and the draft |
//! | `slash`, `words` | the slash commands, and the words that front ends share |
//! | `json` | outcomes and events as scripts read them |
//! | `reports` | what needs no lock on a session, and so no command |

mod command;
pub mod filters;
mod first_draft;
pub mod json;
mod link;
mod moves;
mod place;
pub mod reports;
mod rescue;
mod run;
mod runner;
mod shape;
pub mod slash;
mod status;
mod sync;
#[cfg(test)]
mod tests;
mod trash;
mod unsent;
pub mod words;

use anyhow::Result;
use shuvarie::{SessionView, Store};

pub use self::command::{Carry, Command, Forked, Move, Outcome};
pub use self::link::{Ended, Report};
pub use self::moves::{Moved, Restore};
pub use self::runner::{Accepted, Runner};
pub use self::shape::Marked;
pub use self::status::Status;
pub use self::sync::{SyncRequest, Synced};
pub use crate::agent::options::{OptionChange, OptionFlags, Options};
pub use crate::agent::permissions::{Access, Mode, Permissions};
pub use crate::agent::tools::arguments;
pub use crate::agent::tools::mcp::Servers;
use crate::agent::tools::minder;
pub use crate::agent::{Answer, ContextReport, Event, Fullness, Interrupt, Question, TurnEnd, Weight};
use crate::agent::{Chat, pdf};
pub use crate::agent::{Enclosed, is_named_as_media, recall, recipes};
use crate::config::servers::ServerSpec;
use crate::provider::Model;
pub use crate::provider::{AT_LENGTH_LIMIT, Offered, Offers, offers};
use crate::workspace::Workspace;

/// A conversation, which can be changed only by commands.
pub struct Host {
    chat: Chat,
    /// Whether a store that has gone from its place has been saved elsewhere.
    has_rescued: bool,
}

impl Host {
    /// With no session yet. Nothing is opened or stored.
    pub fn new(workspace: Workspace) -> Self {
        Self { chat: Chat::new(workspace), has_rescued: false }
    }

    /// Uses this connection, or this store in memory, instead of opening the workspace's.
    #[must_use]
    pub fn with_store(self, store: Store) -> Self {
        Self { chat: self.chat.with_store(store), ..self }
    }

    /// Makes ready, on another thread, for a command on a session of `store` that will follow at once.
    pub fn expect_command(&mut self, store: &Store) {
        self.chat.open_files_early(store);
    }

    /// Takes on another session's options, before it has a session of its own.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { chat: self.chat.with_options(options), ..self }
    }

    /// With no model configured, uses the built-in one and does not refuse.
    #[must_use]
    pub fn falling_back_to_echo(self) -> Self {
        Self { chat: self.chat.falling_back_to_echo(), ..self }
    }

    /// For a front end that does not put an undone prompt back. Its attachments then go with no later prompt.
    #[must_use]
    pub fn dropping_undone_prompts(mut self) -> Self {
        self.chat.offers_undone_prompts = false;
        self
    }

    /// Sends its requests to `model`, and leaves the session's own choice as it is.
    pub fn borrowing_model(mut self, model: &str) -> Result<Self> {
        self.chat.borrow_model(model)?;
        Ok(self)
    }

    /// Adds an MCP server to those of the configuration.
    pub fn add_server(&mut self, spec: ServerSpec) {
        self.chat.add_server(spec);
    }

    /// The id that the session will have, once a prompt has made it.
    pub fn reserve_id(&mut self) -> shuvarie::SessionId {
        self.chat.reserve_id()
    }

    pub fn workspace(&self) -> &Workspace {
        self.chat.workspace()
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
        self.chat.how_to_connect()
    }

    /// What `/model` offers: the one in use, those that the configuration names, and then all that the providers list.
    pub fn model_choices(&self, interrupt: &Interrupt) -> Vec<String> {
        self.choices_with(&offers(self.workspace().config(), self.workspace().environment(), interrupt).models)
    }

    /// The same without asking any provider.
    pub fn configured_models(&self) -> Vec<String> {
        self.choices_with(&[])
    }

    fn choices_with(&self, listed: &[Offered]) -> Vec<String> {
        let config = self.workspace().config();
        let environment = self.workspace().environment();
        let in_use = self.chat.model().unwrap_or_else(|_| Model::echo(config));
        let mut choices = vec![in_use.to_string()];
        choices.extend(Model::resolve(None, config, environment).ok().flatten().map(|active| active.to_string()));
        let full_name = |name: &String| {
            if name.contains('/') { Some(name.clone()) } else { Some(format!("{}/{name}", in_use.provider()?)) }
        };
        choices.extend(config.models.keys().filter(|name| *name != "echo").filter_map(full_name));
        choices.extend(listed.iter().map(ToString::to_string));
        choices.push(Model::echo(config).to_string());
        let mut seen = std::collections::HashSet::new();
        choices.retain(|choice| seen.insert(choice.clone()));
        choices
    }

    /// A warning, if the server of the model in use has a list that lacks it.
    pub fn doubt_about_model(&self, interrupt: &Interrupt) -> Option<String> {
        let model =
            self.chat.model().ok().filter(|model| model.is_unlisted(self.workspace().environment(), interrupt))?;
        Some(format!(
            "{} does not list a model named \"{}\". /model shows those that it has.",
            model.provider()?,
            model.name
        ))
    }

    /// What the next request of a session that is only read would hold, under this host's options.
    pub fn context_of(&mut self, session: Option<&SessionView>, interrupt: &Interrupt) -> Result<ContextReport> {
        self.chat.context_report(session, interrupt)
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
        minder::ARGUMENT => Some(minder::serve(&arguments.next()?).map_err(Into::into)),
        minder::SERVER_ARGUMENT => Some(minder::serve_server(&arguments.next()?, arguments).map_err(Into::into)),
        _ => None,
    }
}
