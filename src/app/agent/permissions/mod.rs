//! What tools may do without asking.
//!
//! A call is the sum of its [`Need`]s, and passes only if each does. For each, the first of these that applies decides:
//! a rule that denies, `plan`, a rule that asks, `yolo`, a control file, and then the mode, the rules that allow and the
//! grants.

pub mod command_line;
mod command_rule;
pub mod control;
mod filters;
pub mod kept;
mod need;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use self::need::{Grant, Need, Target};
pub use crate::config::rules::Mode;
use crate::config::rules::{Effect, Rule, Subject};
use crate::workspace::Workspace;

/// The kind of thing that a question is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// A write to a file that decides what runs later, such as a git hook or this program's settings.
    WriteControl,
    Run,
    /// A command that the sandbox keeps in.
    RunSandboxed,
    /// A call of an MCP server's tool, which may do anything.
    Use,
}

impl Access {
    /// Whether what it touches cannot be told beforehand.
    pub fn is_open_ended(self) -> bool {
        matches!(self, Self::Run | Self::RunSandboxed | Self::Use)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// With what would cover it for the session. That is nothing if some part of it has to ask each time.
    Ask(Vec<Grant>),
    /// With the rule that says so.
    Deny(String),
    /// It does more than read, and the mode is `plan`.
    NotWhilePlanning,
}

/// Clones are the same permissions, so they can be changed while a turn runs. Grants live in memory, but for those that are [`kept`].
#[derive(Clone)]
pub struct Permissions {
    workspace: Workspace,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Default)]
struct State {
    mode: Mode,
    /// Those that have been chosen by name.
    named_modes: BTreeSet<Mode>,
    /// The mode to go on in once a plan is accepted.
    after_plan: Mode,
    /// Whether each tool is granted or denied as a whole.
    tools: BTreeMap<String, bool>,
    grants: Vec<Grant>,
}

impl Permissions {
    pub fn new(workspace: &Workspace) -> Self {
        let permissions = Self { workspace: workspace.clone(), state: Arc::default() };
        permissions.set_mode(workspace.config().permissions.mode);
        permissions
    }

    /// The same mode and grants, with the rules' paths taken from `workspace`'s folder.
    pub fn in_workspace(&self, workspace: &Workspace) -> Self {
        Self { workspace: workspace.clone(), state: Arc::clone(&self.state) }
    }

    /// The same grants as of now, in a mode that stays whatever becomes of this one's.
    pub fn apart(&self, mode: Mode) -> Self {
        Self { workspace: self.workspace.clone(), state: Arc::new(Mutex::new(State { mode, ..self.state().clone() })) }
    }

    pub fn mode(&self) -> Mode {
        self.state().mode
    }

    pub fn set_mode(&self, mode: Mode) {
        let mut state = self.state();
        if state.mode != Mode::Plan {
            state.after_plan = state.mode;
        }
        state.mode = mode;
        state.named_modes.insert(mode);
    }

    /// The mode that is in force when no plan is being made.
    pub fn working_mode(&self) -> Mode {
        let state = self.state();
        if state.mode == Mode::Plan { state.after_plan } else { state.mode }
    }

    /// The way back to `ask` must not lead through a mode that was never chosen: a turn may be running.
    pub fn cycle_mode(&self) {
        let mut state = self.state();
        let is_known = |mode: &Mode| matches!(mode, Mode::Ask | Mode::AutoEdit) || state.named_modes.contains(mode);
        let later = Mode::ALL.into_iter().filter(|mode| *mode > state.mode);
        (state.mode, state.after_plan) = (later.chain(Mode::ALL).find(is_known).unwrap_or_default(), Mode::Ask);
    }

    /// Grants or refuses every call of a tool, for the rest of the session.
    pub fn settle_tool(&self, tool: String, is_granted: bool) {
        self.state().tools.insert(tool, is_granted);
    }

    /// For a change of session. The mode stays.
    pub fn forget_grants(&self) {
        let mut state = self.state();
        state.tools.clear();
        state.grants.clear();
    }

    /// Forgets the grants, and leaves a mode that allows more than the configured one.
    pub fn clear(&self) {
        self.forget_grants();
        self.set_mode(self.workspace.config().permissions.mode.min(self.mode()));
    }

    pub(super) fn judge(&self, tool: &str, access: Access, needs: &[Need]) -> Verdict {
        let state = self.state();
        if state.tools.get(tool) == Some(&false) {
            return Verdict::Deny(format!("deny using {tool}"));
        }
        let names_tool = |rule: &Rule| matches!(&rule.subject, Subject::Tool(pattern) if pattern.matches(tool));
        let holds_back = |rule: &&Rule| names_tool(rule) || needs.iter().any(|need| need.meets(rule, &self.workspace));
        if let Some(rule) = self.rules(Effect::Deny).find(holds_back) {
            return Verdict::Deny(rule.to_string());
        }
        if state.mode == Mode::Plan && access != Access::Read {
            return Verdict::NotWhilePlanning;
        }
        // What cannot be seen into may be what a rule is there to stop.
        let is_obscure = needs.iter().any(|need| matches!(need, Need::RunAnything));
        let mut guards = self.rules(Effect::Deny).chain(self.rules(Effect::Ask));
        let is_guarded = is_obscure && guards.any(|rule| matches!(rule.subject, Subject::Command(_)));
        if is_guarded || self.rules(Effect::Ask).any(|rule| holds_back(&rule)) {
            return Verdict::Ask(Vec::new());
        }
        let has_tool = state.tools.contains_key(tool) || self.rules(Effect::Allow).any(names_tool);
        if state.mode == Mode::Yolo || has_tool && access.is_open_ended() {
            return Verdict::Allow;
        }

        let mut grants = Vec::new();
        let is_kept_in = |need: &Need| access == Access::RunSandboxed && need.is_kept_in_by_sandbox();
        for need in needs.iter().filter(|need| !is_kept_in(need) && !self.is_free(need, has_tool, &state)) {
            match need.grant(access == Access::Write) {
                Some(grant) if grants.contains(&grant) => {}
                Some(grant) => grants.push(grant),
                None => return Verdict::Ask(Vec::new()),
            }
        }
        if grants.is_empty() { Verdict::Allow } else { Verdict::Ask(grants) }
    }

    fn is_free(&self, need: &Need, has_tool: bool, state: &State) -> bool {
        match need {
            Need::Write(target) if target.is_control => false,
            Need::RunInside(_) => true,
            Need::Read(target) if !target.outside && !target.is_secret => true,
            Need::Write(target) if !target.outside && (has_tool || state.mode >= Mode::AutoEdit) => true,
            _ => {
                state.grants.iter().chain(&kept::read(&self.workspace)).any(|grant| need.is_covered_by(grant))
                    || self.rules(Effect::Allow).any(|rule| need.meets(rule, &self.workspace))
            }
        }
    }

    /// Whether a search has to pass over `file`, which lies in the folder `searched`, since reading it would be denied
    /// or would ask. A rule that also covers that folder has had its say on the whole search.
    pub(super) fn hides(&self, file: &Path, searched: &Path) -> bool {
        self.workspace.config().permissions.all.iter().any(|rule| match &rule.subject {
            Subject::Read(pattern) if rule.effect != Effect::Allow => {
                let covers = |path| self.workspace.in_project(path, |path, dir| pattern.covers(path, dir));
                covers(file) && !covers(searched)
            }
            _ => false,
        })
    }

    /// Whether a secret file may be read with no question.
    pub(super) fn opens(&self, secret: Target) -> bool {
        self.judge("", Access::Read, &[Need::Read(secret)]) == Verdict::Allow
    }

    pub(super) fn remember(&self, grants: Vec<Grant>) {
        self.state().grants.extend(grants);
    }

    fn rules(&self, effect: Effect) -> impl Iterator<Item = &Rule> {
        self.workspace.config().permissions.all.iter().filter(move |rule| rule.effect == effect)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What `/permission` shows.
impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.state();
        let meaning = match state.mode {
            Mode::Plan => "only reading tools run",
            Mode::Sandbox => "commands run in a sandbox; leaving it, MCP tools, secret files and paths outside ask",
            Mode::Ask => "writing, commands, MCP tools, secret files and paths outside the work folder ask",
            Mode::AutoEdit => "commands, MCP tools, secret files and paths outside the work folder ask",
            Mode::Yolo => "only what a rule names asks",
        };
        write!(f, "Mode: {} ({meaning})", state.mode.name())?;
        for (tool, granted) in &state.tools {
            write!(f, "\n{tool}: {}", if *granted { "granted" } else { "denied" })?;
        }
        for grant in &state.grants {
            write!(f, "\nFor this session: {grant}")?;
        }
        if state.tools.is_empty() && state.grants.is_empty() {
            write!(f, "\nNothing is granted or denied for this session.")?;
        }
        for (grant, number) in kept::read(&self.workspace).iter().zip(1..) {
            write!(f, "\nFor this project ({number}): {grant}")?;
        }
        for rule in &self.workspace.config().permissions.all {
            write!(f, "\nConfigured: {rule}")?;
        }
        Ok(())
    }
}
