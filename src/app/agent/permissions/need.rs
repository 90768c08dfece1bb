//! What a call needs approval for, and the grants that an answer "for this session" makes.

use std::fmt;
use std::path::PathBuf;

use super::command_line::{self, Word};
use super::command_rule;
use crate::config::rules::{Effect, Pattern, Rule, Subject};
use crate::workspace::Workspace;

/// One thing that a call would do.
#[derive(Clone, Debug)]
pub enum Need {
    Read(Target),
    Write(Target),
    Run(Vec<Word>),
    /// To run a command that needs no approval of its own, as one that another starts. A rule can still stop it.
    RunInside(Vec<Word>),
    /// To run a line that could not be taken apart.
    RunAnything,
    /// To call this tool of an MCP server.
    Use(String),
}

/// A path that a model named.
#[derive(Clone, Debug)]
pub struct Target {
    /// As it was given, but absolute.
    pub named: PathBuf,
    /// With every link and `..` followed. This is what is opened.
    pub real: PathBuf,
    /// The real path, relative to the work folder if it is inside.
    pub shown: String,
    /// Whether it is beyond the workspace and, for reading, the folders that the model is pointed to.
    pub outside: bool,
    /// Whether it is to be written, and decides what runs later, as a git hook or this program's settings do.
    pub is_control: bool,
    /// Whether it is to be read, and is a secret file that the user has not attached.
    pub is_secret: bool,
}

/// Leave for the rest of a session, or for a project.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grant {
    Command {
        words: Vec<String>,
        and_more: bool,
    },
    WritesInside,
    Tool(String),
    /// A file, or a folder with all that is in it.
    Read(PathBuf),
    Write(PathBuf),
}

impl Need {
    /// The narrowest grant that is of use, if one can cover this at all. A tool that only edits files asks for all the
    /// workspace's at once.
    pub(super) fn grant(&self, is_edit: bool) -> Option<Grant> {
        match self {
            Self::Read(target) => Some(Grant::Read(target.real.clone())),
            Self::Write(target) if target.is_control => None,
            Self::Write(target) if is_edit && !target.outside => Some(Grant::WritesInside),
            Self::Write(target) => Some(Grant::Write(target.real.clone())),
            Self::Run(words) => {
                let prefix = command_line::prefix_length(words);
                let words: Option<Vec<String>> = words[..prefix.unwrap_or(words.len())].iter().cloned().collect();
                Some(Grant::Command { words: words?, and_more: prefix.is_some() })
            }
            Self::Use(tool) => Some(Grant::Tool(tool.clone())),
            Self::RunInside(_) | Self::RunAnything => None,
        }
    }

    /// A sandbox shows the project's secret files, and cannot protect a control file that does not exist yet.
    pub(super) fn is_kept_in_by_sandbox(&self) -> bool {
        match self {
            Self::Read(target) => !target.is_secret,
            Self::Write(target) => !target.is_control,
            Self::Run(_) | Self::RunInside(_) | Self::RunAnything => true,
            Self::Use(_) => false,
        }
    }

    pub(super) fn is_covered_by(&self, grant: &Grant) -> bool {
        match (self, grant) {
            (Self::Read(target), Grant::Read(path)) if target.is_secret => target.real == *path,
            (Self::Read(target), Grant::Read(path)) => target.real.starts_with(path),
            (Self::Write(target), Grant::Write(path)) => target.real == *path,
            (Self::Use(tool), Grant::Tool(granted)) => tool == granted,
            (Self::Write(target), Grant::WritesInside) => !target.outside,
            (Self::Run(words), Grant::Command { words: granted, and_more }) => {
                let fits = words.len() == granted.len() || *and_more && words.len() > granted.len();
                fits && words.iter().zip(granted).all(|(word, granted)| word.as_ref() == Some(granted))
            }
            _ => false,
        }
    }

    /// A rule that allows has to fit exactly. One that holds back is read widely.
    pub(super) fn meets(&self, rule: &Rule, workspace: &Workspace) -> bool {
        let is_wide = rule.effect != Effect::Allow;
        match (self, &rule.subject) {
            // Whoever opens a folder to the model has not thought of the keys in it.
            (Self::Read(target), Subject::Read(pattern)) if target.is_secret && !is_wide => {
                workspace.in_project(&target.real, |path, dir| pattern.names(path, dir))
            }
            (Self::Read(target), Subject::Read(pattern)) | (Self::Write(target), Subject::Write(pattern)) => {
                let covers = |path| workspace.in_project(path, |path, dir| pattern.covers(path, dir));
                covers(&target.real) || is_wide && covers(&target.named)
            }
            (Self::Run(words) | Self::RunInside(words), Subject::Command(pattern)) if is_wide => {
                command_line::programs(words).any(|words| command_rule::stops(pattern, words))
            }
            (Self::Run(words), Subject::Command(pattern)) => {
                let fits = |(word, pattern): (&Word, &Pattern)| word.as_ref().is_some_and(|word| pattern.matches(word));
                words.len() >= pattern.len() && words.iter().zip(pattern).all(fits)
            }
            _ => false,
        }
    }
}

/// What it allows, to follow "Allow".
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command { words, and_more } => {
                let quote = |word: &String| {
                    let is_plain =
                        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=+./:,@".contains(c));
                    if is_plain { word.clone() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
                };
                let command = words.iter().map(quote).collect::<Vec<_>>().join(" ");
                if *and_more { write!(f, "`{command} …`") } else { write!(f, "exactly `{command}`") }
            }
            Self::Tool(tool) => write!(f, "every call of {tool}"),
            Self::WritesInside => f.write_str("every edit inside the work folder"),
            Self::Read(path) if path.is_dir() => write!(f, "reading all of {}", path.display()),
            Self::Read(path) => write!(f, "reading {}", path.display()),
            Self::Write(path) => write!(f, "writing {}", path.display()),
        }
    }
}
