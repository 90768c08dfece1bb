//! All that a conversation's turns share: the workspace, the options, the tools and what those may do.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::context::instructions::Instructions;
use super::context::media::Rendered;
use super::context::windows::Windows;
use super::options::Options;
use super::permissions::Permissions;
use super::tools::{self, Offer, Toolbox};
use crate::config::Scene;
use crate::error::failure;
use crate::provider::{self, Model};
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
    pub(super) windows: Arc<Windows>,
    pub(super) learned: Arc<Learned>,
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
        self.learned = Arc::default();
    }

    pub(super) fn instructions(&self) -> &Instructions {
        self.learned.instructions.get_or_init(|| Instructions::read(&self.workspace))
    }

    /// The tools that `model` is offered now.
    pub(super) fn offer(&self, model: &Model, has_summary: bool) -> Offer {
        let is_of_use = |name: &str| has_summary || !tools::needs_summary(name);
        self.toolbox.offer(|name| !model.is_echo() && self.options.includes(name) && is_of_use(name))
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

    /// The model that `spec` names, or without one [`model`](Self::model).
    pub fn model_named(&self, spec: Option<&str>) -> Result<Model> {
        let resolve = |spec| Model::resolve(Some(spec), self.workspace.config(), self.workspace.environment());
        spec.map(resolve).transpose()?.flatten().map_or_else(|| self.model(), Ok)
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
