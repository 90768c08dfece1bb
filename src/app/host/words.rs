//! The arguments that several commands take, and reading them after a slash.

use anyhow::Result;
use clap::{Args, FromArgMatches};
use shuvarie::{NodeId, SessionView};

use crate::error::misuse;

/// A node as the user chose it. The handler looks it up.
#[derive(Clone, Debug)]
pub enum NodeName {
    Id(NodeId),
    /// The start of an id, or a label.
    Typed(String),
}

impl From<String> for NodeName {
    fn from(typed: String) -> Self {
        Self::Typed(typed)
    }
}

impl NodeName {
    pub fn find(&self, session: &SessionView) -> shuvarie::Result<NodeId> {
        match self {
            Self::Id(node) => Ok(*node),
            Self::Typed(typed) => session.find_node(typed),
        }
    }
}

#[derive(Args, Clone, Copy, Default)]
pub struct WithFiles {
    /// Bring the files along, keeping your own edits
    #[arg(long)]
    pub with_files: bool,
    /// Where your edits overlap, take the recorded side; `files undo` brings yours back
    #[arg(long, requires = "with_files")]
    pub force: bool,
    /// Where your edits overlap, write conflict marks
    #[arg(long, requires = "with_files", conflicts_with = "force")]
    pub merge: bool,
    /// A restore that would delete a file is only planned, for a front end that can ask.
    #[arg(skip)]
    pub asks_before_deleting: bool,
}

impl WithFiles {
    pub const ALONG: Self = Self { with_files: true, force: false, merge: false, asks_before_deleting: false };
}

/// Reads what follows the slash command `name`.
pub fn parse<T: Args + FromArgMatches>(name: &'static str, typed: &str) -> Result<T> {
    let mut command = T::augment_args(
        clap::Command::new(name).no_binary_name(true).disable_help_flag(true).disable_help_subcommand(true),
    );
    let usage = command.render_usage().to_string().replace("Usage:", "use");
    let words = shlex::split(typed).ok_or_else(|| misuse("a quote is not closed", &usage))?;
    command.try_get_matches_from(words).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let said = error.to_string();
        let said: Vec<&str> =
            said.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
        misuse(said.join(" "), usage)
    })
}

/// A path needs no quotes after a slash command, but habit and dragging a file both bring them.
pub fn unquoted(path: &str) -> &str {
    let inside = |quote: char| path.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
    ['"', '\''].into_iter().find_map(inside).unwrap_or(path)
}
