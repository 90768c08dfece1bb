//! All that a conversation's turns share: the workspace, the options, the tools and what those may do.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::commands::jobs::Jobs;
use super::context::instructions::Instructions;
use super::context::media::Rendered;
use super::context::windows::Windows;
use super::last_model;
use super::options::Options;
use super::permissions::{Mode, Permissions};
use super::tools::{self, Offer, Toolbox};
use crate::config::Scene;
use crate::error::failure;
use crate::provider::{self, Model};
use crate::sandbox::Slot;
use crate::workspace::Workspace;

/// A clone has options of its own. It shares the grants, the servers and all that has been learned.
#[derive(Clone)]
pub struct Setup {
    pub workspace: Workspace,
    pub options: Options,
    /// A model that serves in the place of the session's, and is not kept with it.
    pub passing_model: Option<Model>,
    /// With no model configured, whether to use the built-in one or to refuse.
    pub falls_back_to_echo: bool,
    pub permissions: Permissions,
    pub toolbox: Toolbox,
    pub jobs: Jobs,
    pub(super) role: Role,
    pub(super) sandbox: Slot,
    /// Once the session has cost this many dollars in all, no more requests are made.
    pub(super) spending_limit: Option<f64>,
    pub(super) windows: Arc<Windows>,
    pub(super) learned: Arc<Learned>,
}

/// Whose turn it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The user's own conversation.
    Main,
    Attempt,
    Worker,
}

/// What is worked out once for each session.
#[derive(Default)]
pub(super) struct Learned {
    instructions: OnceLock<Instructions>,
    pub rendered: Rendered,
    pub has_suggested_compacting: AtomicBool,
}

impl Setup {
    pub fn new(workspace: Workspace) -> Self {
        Self {
            options: Options::default(),
            passing_model: None,
            falls_back_to_echo: false,
            permissions: Permissions::new(&workspace),
            toolbox: Toolbox::new(&workspace),
            jobs: Jobs::default(),
            role: Role::Main,
            sandbox: Slot::default(),
            spending_limit: None,
            windows: Arc::default(),
            learned: Arc::default(),
            workspace,
        }
    }

    /// The same, for tools that work in `folder`, which is the project or a copy of it.
    pub(super) fn in_folder(&self, folder: &Path) -> Self {
        let workspace = self.workspace.with_folder(folder);
        Self { permissions: self.permissions.in_workspace(&workspace), workspace, ..self.clone() }
    }

    /// For a change of session. Grants that were made before the first prompt go too.
    pub(super) fn forget_session(&mut self) {
        self.permissions.forget_grants();
        self.sandbox = Slot::default();
        self.learned = Arc::default();
    }

    pub(super) fn instructions(&self) -> &Instructions {
        self.learned.instructions.get_or_init(|| Instructions::read(&self.workspace))
    }

    /// The tools that `model` is offered now.
    pub(super) fn offer(&self, model: &Model, has_summary: bool) -> Offer {
        let is_of_use = |name: &str| match self.role {
            _ if tools::needs_summary(name) => has_summary && self.role != Role::Worker,
            Role::Main => true,
            // A server's tools would act on the user's own folder.
            Role::Attempt => !name.starts_with(tools::mcp::PREFIX) && name != tools::delegate::DELEGATE.name,
            Role::Worker => tools::delegate::WORKERS_TOOLS.contains(&name),
        };
        let mut offer = self.toolbox.offer(|name| !model.is_echo() && self.options.includes(name) && is_of_use(name));
        offer.has_way_outside = self.role == Role::Main && self.permissions.mode() == Mode::Sandbox;
        offer
    }

    /// Whether there is anyone to put a question to.
    pub(super) fn can_ask(&self) -> bool {
        self.role != Role::Worker && matches!(self.sandbox, Slot::OnDemand(_))
    }

    /// The model that the next request goes to.
    pub fn model(&self) -> Result<Model> {
        let (config, environment) = (self.workspace.config(), self.workspace.environment());
        if let Some(model) = &self.passing_model {
            return Ok(model.clone());
        }
        let chosen = Model::kept(self.options.model.as_deref(), config, environment)?;
        let remembered =
            || Model::kept(Some(&last_model::recall(&self.workspace)?), config, environment).ok().flatten();
        let chosen = chosen.or_else(|| remembered().filter(|model| !model.is_echo()));
        chosen.or_else(|| self.falls_back_to_echo.then(|| Model::echo(config))).ok_or_else(|| {
            let hint =
                format!("{}. `-m echo` is a built-in offline model that repeats the prompt", self.how_to_connect());
            failure("no model is configured", hint)
        })
    }

    /// The model that `spec` names, or without one [`model`](Self::model).
    pub fn model_named(&self, spec: Option<&str>) -> Result<Model> {
        let resolve = |spec| Model::resolve(Some(spec), self.workspace.config(), self.workspace.environment());
        spec.map(resolve).transpose()?.flatten().map_or_else(|| self.model(), Ok)
    }

    /// The next step for someone who has only the built-in model.
    pub fn how_to_connect(&self) -> String {
        match self.providers_at_hand().first() {
            Some(provider) => {
                format!("choose one of those that `shuvarie models` lists, with /model or `-m {provider}/MODEL`")
            }
            None => provider::how_to_connect(self.workspace.environment()),
        }
    }

    /// The providers that are configured, or whose keys are exported.
    pub fn providers_at_hand(&self) -> Vec<String> {
        let available = self.workspace.config().connections.available(self.workspace.environment());
        available.into_iter().map(|connection| connection.id).collect()
    }

    /// The session's scene if it is still configured, else the default one.
    pub fn scene(&self) -> Option<&Scene> {
        let scenes = &self.workspace.config().scenes;
        [&self.options.scene, &scenes.default].into_iter().flatten().find_map(|name| scenes.find(name))
    }
}
