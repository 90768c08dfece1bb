//! What came of a command or a query, in words and as JSON.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};
use shuvarie::{NodeId, SessionId};

use super::attempts::Table;
use super::commands::files::Restore;
use super::{ContextReport, Moved, Query, TurnEnd};
use crate::files;
use crate::workspace::Workspace;

/// The front end that a host words its outcomes for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Interface,
    Editor,
    CommandLine,
}

impl Audience {
    /// A typed path. On a command line it starts where the command was typed, and elsewhere in the work folder.
    pub fn path(self, typed: &Path, workspace: &Workspace) -> PathBuf {
        match self {
            Self::CommandLine => workspace.environment().expand_home(typed),
            Self::Interface | Self::Editor => workspace.resolve_path(typed),
        }
    }

    /// The same for a file of the project. If it would lead out of that, it starts in the work folder.
    pub fn project_path(self, typed: &Path, workspace: &Workspace) -> PathBuf {
        let real = |path: PathBuf| match (path.parent(), path.file_name()) {
            // The last name may be a link that is itself meant.
            (Some(folder), Some(name)) => files::real_path(folder).map(|folder| folder.join(name)).unwrap_or(path),
            _ => files::real_path(&path).unwrap_or(path),
        };
        let path = std::path::absolute(self.path(typed, workspace)).ok().map(real);
        path.filter(|path| path.starts_with(workspace.project())).unwrap_or_else(|| real(workspace.resolve_path(typed)))
    }

    /// A command as this front end's users type it.
    pub fn spell(self, command: &str) -> String {
        match self {
            Self::Interface | Self::Editor => format!("/{command}"),
            Self::CommandLine => format!("`shuvarie {command}`"),
        }
    }
}

/// Whatever was changed is on the disk. A front end cleans the texts before it shows them in a terminal.
#[derive(Default)]
pub struct Outcome {
    /// What `--json` prints in the place of `data` and `said`.
    pub json: Value,
    /// What was asked for, which a command line puts on stdout.
    pub data: Option<String>,
    /// What was done.
    pub said: Option<String>,
    /// What people should hear besides, even under `--json`.
    pub remarks: Vec<String>,
    /// The parts that failed. The last sets a command line's exit code.
    pub failures: Vec<anyhow::Error>,
    pub detail: Detail,
}

/// What a front end needs to do more than show the words.
#[derive(Default)]
pub enum Detail {
    #[default]
    None,
    Turn(TurnEnd),
    Moved(Box<Moved>),
    /// Files were restored and the leaf stayed, or a restore was not carried out and nothing changed.
    Restore(Box<Restore>),
    /// The new session's path ends before this prompt, which can be edited and sent again.
    Forked {
        prompt: Option<String>,
    },
    /// The [`Status`](super::Status) has other options now.
    Options {
        chose_model: bool,
    },
    Labelled {
        node: NodeId,
        label: Option<String>,
    },
    /// The data is for a panel with this title.
    Report(String),
    /// The same, and the data is meant to be pasted elsewhere.
    Copyable(&'static str),
    /// The data is a patch.
    Patch,
    /// The data is for the clipboard.
    Clipboard,
    Context(Box<ContextReport>),
    /// Attempts have run.
    Tried {
        table: Box<Table>,
        is_kept: bool,
    },
    /// The last attempts were asked for.
    Attempts(Box<Table>),
    /// The prompt that wrote a line.
    Author {
        session: SessionId,
        prompt: NodeId,
    },
    /// Several prompts to choose from.
    Authors(Vec<super::reports::authors::Credit>),
    /// Nothing was done, for the reason that is said. If the user agrees, `then` does it.
    Confirm {
        question: &'static str,
        then: Query,
    },
    /// The work goes on in the background, and this waits for its end.
    Then(Query),
}

impl Outcome {
    pub(super) fn of(json: impl Serialize) -> Self {
        Self { json: json!(json), ..Self::default() }
    }

    pub(super) fn data(self, data: impl Into<String>) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    pub(super) fn said(self, said: impl Into<String>) -> Self {
        Self { said: Some(said.into()), ..self }
    }

    pub(super) fn remarks(self, remarks: impl IntoIterator<Item = String>) -> Self {
        Self { remarks: Vec::from_iter(remarks), ..self }
    }

    pub(super) fn failures(self, failures: impl IntoIterator<Item = anyhow::Error>) -> Self {
        Self { failures: Vec::from_iter(failures), ..self }
    }

    pub(super) fn detail(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    /// With `data` for a panel called `title`.
    pub(super) fn report(self, title: &str, data: impl Into<String>) -> Self {
        self.data(data).detail(Detail::Report(title.to_owned()))
    }

    /// All its words, for a front end that has one place for them.
    pub fn lines(&self) -> Vec<String> {
        self.data.iter().chain(&self.said).chain(&self.remarks).cloned().collect()
    }
}
