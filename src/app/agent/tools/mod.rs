//! The tools. Each call is first planned, which has no effect and says what leave it needs, and then run.

mod built_in;
mod read;
mod search;
mod shell;
mod toolbox;
mod write;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use shuvarie::request::ToolSpec;
use shuvarie::{ToolCall, ToolResult, ToolStatus};

pub use self::toolbox::{Offer, Toolbox};
use super::Question;
use super::permissions::Access;
use crate::files;
use crate::provider::Interrupt;
use crate::workspace::Workspace;

/// The most that one call's output stores.
const OUTPUT_BYTES: usize = 4 << 20;
/// What a call may store even when the calls before it have used up their reply's room.
const LEAST_OUTPUT_BYTES: usize = 16 << 10;

pub trait Tool: Send + Sync {
    fn name(&self) -> &str;

    fn spec(&self) -> ToolSpec;

    /// Works out what a call would do, without doing it.
    fn plan(&self, arguments: Map<String, Value>, bench: &Bench) -> Result<Intent>;
}

/// What a tool works with.
pub struct Bench<'a> {
    pub workspace: &'a Workspace,
    /// Folders outside the workspace that may be read without asking.
    pub readable: &'a [PathBuf],
    pub interrupt: &'a Interrupt,
    /// How many more bytes this reply's calls may store.
    pub room: usize,
}

/// Takes output as it is printed, and returns false if the call has to stop.
pub type Progress<'a> = &'a mut dyn FnMut(String) -> bool;
type Action = Box<dyn FnOnce(&Bench, Progress) -> Result<ToolResult>>;

/// What a tool means to do.
pub struct Intent {
    access: Access,
    outside: bool,
    subject: String,
    diff: Option<String>,
    action: Action,
}

pub struct Plan {
    pub question: Question,
    action: Action,
}

/// A path that a model named.
struct Target {
    /// As it was given, but relative to the work folder if it starts there.
    named: String,
    /// With every link and `..` followed. This is what is judged, and what is opened.
    real: PathBuf,
    /// Relative to the work folder, if it is inside.
    shown: String,
    outside: bool,
}

pub fn plan(call: &ToolCall, offer: &Offer, bench: &Bench) -> Result<Plan> {
    let tool = offer.find(&call.name)?;
    let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    let arguments = serde_json::from_str(text).context("the arguments are not a JSON object, so nothing was run")?;
    let Intent { access, outside, subject, diff, action } = tool.plan(arguments, bench)?;
    let diff = diff.map(|diff| bench.workspace.secrets().mask(diff).into_owned());
    let question = Question { call: call.id.clone(), tool: call.name.clone(), access, outside, subject, diff };
    Ok(Plan { question, action })
}

impl Plan {
    pub fn run(self, bench: &Bench, progress: Progress) -> ToolResult {
        let started = Instant::now();
        let mut result = (self.action)(bench, progress).unwrap_or_else(|error| bench.failed(&error));
        result.output = bench.workspace.secrets().mask(result.output).into_owned();
        if let Some(change) = &mut result.change {
            change.diff = bench.workspace.secrets().mask(&change.diff).into_owned();
        }
        result.duration_ms = started.elapsed().as_millis().try_into().ok();
        result
    }
}

/// Whether this call may have changed files that it does not name.
pub fn may_have_run_command(call: &ToolCall) -> bool {
    call.name == shell::RUN_SHELL.name && !matches!(call.result.status, ToolStatus::Denied | ToolStatus::NotRun)
}

impl Bench<'_> {
    pub fn failed(&self, error: &anyhow::Error) -> ToolResult {
        ToolResult::new(ToolStatus::Error, self.workspace.secrets().mask(format!("Error: {error:#}")))
    }

    fn output_limit(&self) -> usize {
        self.room.clamp(LEAST_OUTPUT_BYTES, OUTPUT_BYTES)
    }

    fn target(&self, path: &str) -> Result<Target> {
        let named = self.workspace.resolve_path(path);
        let real = files::real_path(&named).with_context(|| path.to_owned())?;
        let outside = !real.starts_with(self.workspace.dir());
        Ok(Target { named: self.shown(&named), shown: self.shown(&real), outside, real })
    }

    fn shown(&self, path: &Path) -> String {
        let relative = path.strip_prefix(self.workspace.dir()).unwrap_or(path);
        if relative == Path::new("") { ".".to_owned() } else { relative.to_string_lossy().into_owned() }
    }

    /// The intent to read `path`.
    fn reading(
        &self,
        path: &str,
        read: impl FnOnce(&Target, &Bench) -> Result<ToolResult> + 'static,
    ) -> Result<Intent> {
        let target = self.target(path)?;
        let outside = target.outside && !self.readable.iter().any(|folder| target.real.starts_with(folder));
        let subject = target.shown.clone();
        let action: Action =
            Box::new(move |bench, _| read(&target, bench).with_context(|| format!("cannot read {}", target.shown)));
        Ok(Intent { access: Access::Read, outside, subject, diff: None, action })
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments).context("the arguments are wrong, so nothing was run")
}
