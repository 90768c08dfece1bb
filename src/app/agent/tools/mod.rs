//! The tools. Each call is first planned, which has no effect and says what approval it needs, and then run.

pub mod arguments;
mod built_in;
pub mod delegate;
mod history;
mod job;
pub mod mcp;
mod near_miss;
mod read;
mod search;
mod seen;
mod shell;
mod text_file;
pub mod todo;
mod toolbox;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};
use shuvarie::request::ToolSpec;
use shuvarie::{NodeId, SessionView, ToolCall, ToolResult, ToolStatus};

use self::arguments::parse;
pub use self::seen::Seen;
pub use self::toolbox::{Offer, Toolbox};
use super::Setup;
use super::commands::output;
use super::permissions::{Access, Need, Target, control};
use crate::config::secrets::{self, MASK};
use crate::file_access::FileAccess;
use crate::provider::{Interrupt, Model};
use crate::workspace::Workspace;

/// What the calls of one reply may store between them, which keeps the node within the engine's limit.
pub const REPLY_OUTPUT_BYTES: usize = 32 << 20;
/// The most that one call's output stores.
const OUTPUT_BYTES: usize = 4 << 20;
/// What a call may store even when the calls before it have used up their reply's room.
const LEAST_OUTPUT_BYTES: usize = 1 << 10;

pub trait Tool: Send + Sync {
    fn name(&self) -> &str;

    fn spec(&self) -> ToolSpec;

    /// Works out what a call would do, without doing it.
    fn plan(&self, arguments: Map<String, Value>, context: &ToolContext) -> Result<Plan>;
}

/// What a tool works with.
#[derive(Clone)]
pub struct ToolContext {
    pub setup: Setup,
    pub session: SessionView,
    /// The model that made the call, and its reply. A command of the user's own has neither.
    pub caller: Option<(Model, NodeId)>,
    pub seen: Seen,
    pub interrupt: Interrupt,
    /// How many more bytes this reply's calls may store.
    pub room: usize,
    /// How much of a result the model is shown.
    pub result_chars: usize,
}

/// Takes output as it is printed, and returns false if the call has to stop.
pub type Progress<'a> = &'a mut dyn FnMut(String) -> bool;
type Action = Box<dyn FnOnce(&ToolContext, Progress) -> Result<ToolResult> + Send>;

/// What a tool means to do.
pub struct Plan {
    pub access: Access,
    pub needs: Vec<Need>,
    /// The whole command, or the real path.
    pub subject: String,
    pub diff: Option<String>,
    pub remark: Option<String>,
    action: Action,
}

/// `None` if an interrupt came first.
pub fn plan(call: &ToolCall, offer: &Offer, context: &ToolContext) -> Result<Option<Plan>> {
    let tool = offer.find(&call.name)?;
    let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    let arguments = serde_json::from_str(text).context("the arguments are not a JSON object, so nothing was run")?;
    let own = context.clone();
    context.interrupt.abandon_if_fired(move || tool.plan(arguments, &own)).transpose()
}

impl Plan {
    fn new(access: Access, needs: Vec<Need>, subject: String, action: Action) -> Self {
        Self { access, needs, subject, diff: None, remark: None, action }
    }

    pub fn run(self, context: &ToolContext, progress: Progress) -> ToolResult {
        let started = Instant::now();
        let mut result = match (self.action)(context, progress) {
            Ok(result) => context.fit(result),
            Err(error) => context.failed(&error),
        };
        Seen::note_mask(&mut result, context.workspace());
        result.duration_ms = started.elapsed().as_millis().try_into().ok();
        result
    }
}

/// Whether this tool is of use only once a summary has replaced something.
pub fn needs_summary(name: &str) -> bool {
    [history::SEARCH_HISTORY.name, history::READ_SESSION.name].contains(&name)
}

/// Whether this call may have changed files that it does not name.
pub fn may_have_run_command(call: &ToolCall) -> bool {
    (call.name == shell::RUN_SHELL.name || call.name.starts_with(mcp::PREFIX))
        && !matches!(call.result.status, ToolStatus::Denied | ToolStatus::NotRun)
}

impl ToolContext {
    /// For a call that has seen nothing, and has all of a reply's room.
    pub fn new(setup: &Setup, session: &SessionView, interrupt: Interrupt) -> Self {
        Self {
            setup: setup.clone(),
            session: session.clone(),
            caller: None,
            seen: Seen::default(),
            interrupt,
            room: REPLY_OUTPUT_BYTES,
            result_chars: 0,
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.setup.workspace
    }

    /// What runs in the sandbox could put a link in the place of a file that has been judged. From inside, that leads
    /// nowhere that it could not go itself.
    fn access_to(&self, target: &Target) -> Arc<dyn FileAccess> {
        let is_exposed = target.real.starts_with(self.workspace().project()) && !target.is_control;
        match self.setup.sandbox.running().filter(|_| is_exposed) {
            Some(sandbox) => sandbox,
            None => Arc::clone(self.workspace().access()),
        }
    }

    pub fn failed(&self, error: &anyhow::Error) -> ToolResult {
        self.fit(ToolResult::new(ToolStatus::Error, format!("Error: {error:#}")))
    }

    /// Masks keys before anything is cut, so that no cut leaves half of one.
    fn fit(&self, mut result: ToolResult) -> ToolResult {
        let secrets = self.workspace().secrets();
        result.output = output::fit(&secrets.mask(result.output), self.output_limit());
        if let Some(change) = &mut result.change {
            change.diff = output::start(&secrets.mask(&change.diff), self.output_limit()).to_owned();
        }
        result
    }

    fn output_limit(&self) -> usize {
        self.room.clamp(LEAST_OUTPUT_BYTES, OUTPUT_BYTES)
    }

    fn target(&self, path: impl AsRef<Path>) -> Result<Target> {
        let named = self.workspace().resolve_path(&path);
        let real = self.workspace().access().real_path(&named).with_context(|| path.as_ref().display().to_string())?;
        let outside = !real.starts_with(self.workspace().dir());
        Ok(Target { shown: self.shown(&real), named, real, outside, is_control: false, is_secret: false })
    }

    fn to_read(&self, path: impl AsRef<Path>) -> Result<Target> {
        let mut target = self.target(path)?;
        target.outside &= !self.setup.instructions().readable.iter().any(|folder| target.real.starts_with(folder));
        target.is_secret = self.workspace().access().leads_to_secret(&target.named)
            && !self.seen.is_attached(&target.real, self.workspace());
        Ok(target)
    }

    fn to_write(&self, path: &str) -> Result<Target> {
        let mut target = self.target(path)?;
        target.is_control = control::is_control(&target.named, &target.real, self.workspace());
        Ok(target)
    }

    /// Whether an undo could bring back what the file at `path` holds now.
    fn can_restore(&self, path: &Path) -> bool {
        let store = self.session.store();
        self.workspace().records_in(store) && self.workspace().files(store).is_ok_and(|files| files.would_store(path))
    }

    /// Refuses to write the mask where the model means a key.
    fn refuse_mask(&self, before: &str, after: &str) -> Result<()> {
        if secrets::masks_in(after) > secrets::masks_in(before) && self.seen.has_mask(self.workspace()) {
            bail!(
                "{MASK} is the mask that you are shown in the place of a key, and writing it would not write the key; \
                 leave that value for the user to fill in. If you mean those very characters, write [ key ]"
            );
        }
        Ok(())
    }

    fn shown(&self, path: &Path) -> String {
        let relative = path.strip_prefix(self.workspace().dir()).unwrap_or(path);
        if relative == Path::new("") { ".".to_owned() } else { relative.to_string_lossy().into_owned() }
    }

    /// The plan to read `path`.
    fn reading(
        &self,
        path: &str,
        read: impl FnOnce(&Target, &ToolContext) -> Result<ToolResult> + Send + 'static,
    ) -> Result<Plan> {
        let target = self.to_read(path)?;
        let needs = vec![Need::Read(target.clone())];
        let subject = target.shown.clone();
        let action: Action = Box::new(move |context, _| {
            let own = context.clone();
            let reading = move || {
                let read = read(&target, &own).map_err(|error| near_miss::with_like_name(error, &target, &own));
                read.with_context(|| format!("cannot read {}", target.shown))
            };
            context.interrupt.abandon_if_fired(reading).unwrap_or_else(|| Ok(ToolResult::new(ToolStatus::Killed, "")))
        });
        Ok(Plan::new(Access::Read, needs, subject, action))
    }
}
