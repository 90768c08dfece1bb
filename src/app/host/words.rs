//! The words of the commands that the command line and the interface share, so that both take the same.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, FromArgMatches, Subcommand};
use shuvarie::{Exclusion, SessionId, SessionView, Store};

use super::{Carry, Command, SyncRequest};
use crate::error::misuse;

#[derive(Args, Clone, Copy)]
pub struct WithFiles {
    /// Bring the files along, keeping your own edits
    #[arg(long)]
    pub with_files: bool,
    /// Where your edits conflict, take the recorded version; `files undo` brings yours back
    #[arg(long, requires = "with_files")]
    pub force: bool,
}

impl WithFiles {
    pub fn command(self, what: Carry) -> Command {
        match what {
            Carry::Move(how) if !self.with_files => Command::Move(how),
            Carry::Replay if !self.with_files => Command::Replay,
            what => Command::Carry { what, force: self.force },
        }
    }
}

#[derive(Subcommand, Clone)]
pub enum FilesCommand {
    /// Say whether files are recorded, and which are out of step with the conversation
    #[command(after_help = "Example:\n  shuvarie files status")]
    Status,
    /// Bring the files in step with the conversation, or with the path to NODE
    #[command(after_help = "Examples:\n  shuvarie files restore --dry-run\n  shuvarie files restore 3fa9")]
    Restore {
        /// The start of a node's id, or its label
        node: Option<String>,
        #[command(flatten)]
        how: Restoring,
    },
    /// Take the last restore back
    #[command(after_help = "Example:\n  shuvarie files undo")]
    Undo(Restoring),
    /// Write the files as they were at NODE into a new folder
    #[command(after_help = "Example:\n  shuvarie files checkout 3fa9 ../first-try")]
    Checkout {
        /// The start of a node's id, or its label
        node: String,
        /// A folder that is new or empty
        dir: PathBuf,
    },
}

#[derive(Args, Clone, Copy)]
pub struct Restoring {
    /// Only show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// Where your edits conflict, take the recorded version, and pass over calls with no record
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct FilesArgs {
    #[command(subcommand)]
    pub command: Option<FilesCommand>,
}

#[derive(Args)]
pub struct SpanArgs {
    /// The start of a node's id, or its label
    #[arg(value_name = "NODE", num_args = 0..=2)]
    pub nodes: Vec<String>,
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

#[derive(Args)]
pub struct Excluding {
    /// The start of a node's id, or its label; a prompt takes its turn along
    pub node: String,
    /// Keep the calls, and drop only what they returned
    #[arg(long)]
    pub results: bool,
}

impl Excluding {
    pub fn command(&self, session: &SessionView) -> Result<Command> {
        let exclusion = if self.results { Exclusion::Results } else { Exclusion::Whole };
        Ok(Command::Exclude(session.find_node(&self.node)?, Some(exclusion)))
    }
}

#[derive(Args)]
pub struct Picking {
    /// The start of the id, or the label, of any node in that turn
    pub node: String,
    /// The session that the node is in
    #[arg(long, value_name = "SESSION")]
    pub from: Option<String>,
    /// Bring what the whole branch learned, as one note
    #[arg(long)]
    pub summarize: bool,
}

impl Picking {
    /// `own` is the session to pick into.
    pub fn command(&self, store: &Store, own: Option<SessionId>) -> Result<Command> {
        let from = self.from.as_deref().map(|from| store.find(from)).transpose()?;
        let source = store.view(from.or(own).ok_or(shuvarie::Error::NoPrompt)?)?;
        Ok(Command::Pick { from, node: source.find_node(&self.node)?, summarize: self.summarize })
    }
}

#[derive(Args)]
pub struct Syncing {
    /// A git address, or a folder that is empty or a repository; later syncs remember it
    pub remote: Option<String>,
    /// In the global store, every project's sessions
    #[arg(long)]
    pub all: bool,
    /// Only count what would move
    #[arg(long)]
    pub dry_run: bool,
}

impl Syncing {
    pub fn request(self) -> SyncRequest {
        SyncRequest { remote: self.remote, all: self.all, dry_run: self.dry_run, ..SyncRequest::default() }
    }
}
