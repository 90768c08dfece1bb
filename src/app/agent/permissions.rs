//! What tools may do without asking. Grants live in memory, and end with the session.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::Question;
use crate::error::misuse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// A write to a file that decides what runs later, such as a git hook or this program's settings.
    WriteControl,
    Run,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Only reading inside the workspace is free.
    #[default]
    Ask,
    /// So is writing inside it.
    AutoEdit,
    /// Everything is, but for tools that were denied.
    Yolo,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Ask, Self::AutoEdit, Self::Yolo];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::AutoEdit => "auto-edit",
            Self::Yolo => "yolo",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// Clones are the same grants, so they can be changed while a turn runs.
#[derive(Clone, Default)]
pub struct Permissions(Arc<Mutex<Grants>>);

#[derive(Default)]
struct Grants {
    mode: Mode,
    /// Whether each tool is granted or denied.
    tools: BTreeMap<String, bool>,
    /// The tools that may also reach outside the workspace.
    outside: BTreeSet<String>,
}

impl Permissions {
    pub fn mode(&self) -> Mode {
        self.grants().mode
    }

    pub fn set_mode(&self, mode: Mode) {
        self.grants().mode = mode;
    }

    pub fn clear(&self) {
        *self.grants() = Grants::default();
    }

    /// Carries out what follows `/permission`: nothing, `mode MODE`, `grant TOOL`, `deny TOOL` or `clear`.
    pub fn command(&self, arguments: &str, tools: &[String]) -> Result<()> {
        let lowered = arguments.to_lowercase();
        let usage = "use /permission mode ask|auto-edit|yolo, grant TOOL, deny TOOL or clear";
        match lowered.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["clear"] => self.clear(),
            ["mode", name] => {
                let mode = Mode::ALL.into_iter().find(|mode| mode.name() == name);
                self.set_mode(mode.ok_or_else(|| misuse(format!("there is no mode \"{name}\""), usage))?);
            }
            [verb @ ("grant" | "deny"), name] => {
                let known = || format!("the tools are {}", tools.join(", "));
                let tool = tools.iter().find(|tool| tool.eq_ignore_ascii_case(name));
                let tool = tool.ok_or_else(|| misuse(format!("there is no tool \"{name}\""), known()))?;
                let mut grants = self.grants();
                grants.tools.insert(tool.clone(), verb == "grant");
                grants.outside.remove(tool);
            }
            _ => return Err(misuse(format!("/permission does not take \"{arguments}\""), usage)),
        }
        Ok(())
    }

    pub(super) fn judge(&self, question: &Question) -> Verdict {
        let grants = self.grants();
        let granted = grants.tools.get(&question.tool).copied();
        let is_free = match question.access {
            _ if granted == Some(false) => return Verdict::Deny,
            _ if grants.mode == Mode::Yolo => true,
            Access::WriteControl => false,
            _ if question.outside => grants.outside.contains(&question.tool),
            Access::Read => true,
            Access::Write => granted.is_some() || grants.mode == Mode::AutoEdit,
            Access::Run => granted.is_some(),
        };
        if is_free { Verdict::Allow } else { Verdict::Ask }
    }

    /// The user has allowed calls like this one for the session.
    pub(super) fn remember(&self, question: &Question) {
        // Each write to a control file asks, so its answer says nothing of other files.
        if question.access == Access::WriteControl {
            return;
        }
        let mut grants = self.grants();
        grants.tools.insert(question.tool.clone(), true);
        if question.outside {
            grants.outside.insert(question.tool.clone());
        }
    }

    fn grants(&self) -> MutexGuard<'_, Grants> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What `/permission` shows.
impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grants = self.grants();
        let meaning = match grants.mode {
            Mode::Ask => "writing, commands and paths outside the workspace ask",
            Mode::AutoEdit => "commands and paths outside the workspace ask",
            Mode::Yolo => "nothing asks",
        };
        write!(f, "Mode: {} ({meaning})", grants.mode.name())?;
        for (tool, granted) in &grants.tools {
            let reach = if grants.outside.contains(tool) { ", outside the workspace too" } else { "" };
            write!(f, "\n{tool}: {}{reach}", if *granted { "granted" } else { "denied" })?;
        }
        if grants.tools.is_empty() { write!(f, "\nNo tool is granted or denied.") } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(tool: &'static str, access: Access, outside: bool) -> Question {
        Question { call: String::new(), tool: tool.to_owned(), access, outside, subject: String::new(), diff: None }
    }

    /// One letter each for reading, reading outside, writing, writing outside, writing a hook, and running.
    fn verdicts(permissions: &Permissions) -> String {
        let questions = [
            question("read_file", Access::Read, false),
            question("read_file", Access::Read, true),
            question("write_file", Access::Write, false),
            question("write_file", Access::Write, true),
            question("write_file", Access::WriteControl, false),
            question("run_shell", Access::Run, false),
        ];
        let letter = |question| match permissions.judge(question) {
            Verdict::Allow => 'y',
            Verdict::Ask => '?',
            Verdict::Deny => 'n',
        };
        questions.iter().map(letter).collect()
    }

    #[test]
    fn modes_and_grants_free_no_more_than_they_say() {
        let permissions = Permissions::default();
        let tools = ["write_file", "run_shell"].map(str::to_owned);
        let steps = [
            ("", "y?????"),
            ("mode auto-edit", "y?y???"),
            ("mode yolo", "yyyyyy"),
            ("deny run_shell", "yyyyyn"),
            ("clear", "y?????"),
            ("grant write_file", "y?y???"),
            ("GRANT run_shell", "y?y??y"),
        ];
        for (command, expected) in steps {
            permissions.command(command, &tools).unwrap();
            assert_eq!(verdicts(&permissions), expected, "after {command:?}");
        }
        permissions.remember(&question("read_file", Access::Read, true));
        assert_eq!(verdicts(&permissions), "yyy??y");
        assert!(permissions.command("grant everything", &tools).is_err());
    }
}
