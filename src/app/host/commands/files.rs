//! `files`: where the files stand, and bringing them to another step.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};
use shuvarie::files::{Goal, Report};
use shuvarie::{Session, SessionView};

use crate::agent::turn::recorder;
use crate::display;
use crate::host::command::Perform;
use crate::host::query::{Read, Reading};
use crate::host::reports::files;
use crate::host::runner::link::Link;
use crate::host::words::{self, NodeName, WithFiles};
use crate::host::{Command, Detail, Host, Outcome, Parsed, json};
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie files status\n  shuvarie files restore")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Say whether files are recorded, and which are out of step with the conversation
    #[command(after_help = "Example:\n  shuvarie files status")]
    Status,
    /// Bring the files in step with the conversation, or with the path to NODE
    #[command(after_help = "Examples:\n  shuvarie files restore --dry-run\n  shuvarie files restore 3fa9")]
    Restore {
        /// The start of a node's id, or its label
        node: Option<NodeName>,
        #[command(flatten)]
        how: How,
    },
    /// Take the last restore back
    #[command(after_help = "Example:\n  shuvarie files undo")]
    Undo(How),
    /// Write the files as they were at NODE into a new folder
    #[command(after_help = "Example:\n  shuvarie files checkout 3fa9 ../first-try")]
    Checkout(Checkout),
}

#[derive(clap::Args)]
struct How {
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    /// Where your edits conflict, take the recorded version, and pass over calls with no record
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
struct Checkout {
    /// The start of a node's id, or its label
    node: NodeName,
    /// A folder that is new or empty
    dir: PathBuf,
}

/// Restores files, and leaves the leaf where it is.
pub struct RestoreFiles {
    to: Target,
    force: bool,
}

#[derive(Clone)]
enum Target {
    /// The path to this node, or to the leaf.
    PathTo(Option<NodeName>),
    BeforeLastRestore,
}

struct Standing;

struct Plan(RestoreFiles);

/// A command that can take the files along.
pub trait MovesFiles {
    fn choice(&self) -> WithFiles;

    /// The same command with another choice, if it makes sense with that.
    fn choosing(&self, choice: WithFiles) -> Option<Command>;

    fn goal(&self, session: &SessionView) -> shuvarie::Result<Goal>;

    /// What taking the files along would do.
    fn preview(&self, session: &SessionView, workspace: &Workspace) -> Result<Report> {
        Ok(workspace.files(session.store())?.preview(session, self.goal(session)?, self.choice().force)?)
    }
}

/// A restore of files, done or refused.
#[derive(Clone)]
pub struct Restore {
    /// The command that asked for it, to be tried in another way.
    pub command: Option<Command>,
    pub report: Report,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Ok(words::parse::<Args>("/files", arguments)?.into())
}

impl From<Args> for Parsed {
    fn from(args: Args) -> Self {
        let (to, how) = match args.action.unwrap_or(Action::Status) {
            Action::Status => return Self::Query(Standing.into()),
            Action::Checkout(checkout) => return Self::Query(checkout.into()),
            Action::Restore { node, how } => (Target::PathTo(node), how),
            Action::Undo(how) => (Target::BeforeLastRestore, how),
        };
        let restore = RestoreFiles { to, force: how.force };
        if how.dry_run { Self::Query(Plan(restore).into()) } else { Self::Command(restore.into()) }
    }
}

impl RestoreFiles {
    pub const TO_LEAF: Self = Self { to: Target::PathTo(None), force: false };
}

impl Perform for RestoreFiles {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        Ok(restore(self, host, |_| Ok(()))?.outcome())
    }

    fn moves_files(&self) -> Option<&dyn MovesFiles> {
        Some(self)
    }
}

impl MovesFiles for RestoreFiles {
    fn choice(&self) -> WithFiles {
        WithFiles { with_files: true, force: self.force }
    }

    fn choosing(&self, WithFiles { with_files, force }: WithFiles) -> Option<Command> {
        with_files.then(|| Self { to: self.to.clone(), force }.into())
    }

    fn goal(&self, session: &SessionView) -> shuvarie::Result<Goal> {
        Ok(match &self.to {
            Target::PathTo(Some(node)) => Goal::PathTo(Some(node.find(session)?)),
            Target::PathTo(None) => Goal::PathTo(session.leaf()?),
            Target::BeforeLastRestore => Goal::UndoRestore,
        })
    }
}

/// Restores the files and runs `move_leaf`: both, or neither.
pub(super) fn restore(
    command: &dyn MovesFiles,
    host: &mut Host,
    move_leaf: impl FnOnce(&mut Session) -> shuvarie::Result<()>,
) -> Result<Restore> {
    let workspace = host.workspace().clone();
    let session = host.chat.session_mut()?;
    let goal = command.goal(session)?;
    let report = workspace.files(session.store())?.restore(session, goal, command.choice().force, move_leaf)?;
    Ok(Restore { command: command.choosing(command.choice()), report })
}

impl Restore {
    pub(super) fn outcome(self) -> Outcome {
        let outcome = Outcome::of(json::restore(&self.report));
        let outcome = match self.report.refused {
            true => outcome.said(files::plan(&self.report)).failures([files::refusal(&self.report)]),
            false => outcome.said(files::restored(&self.report)),
        };
        outcome.detail(Detail::Restore(Box::new(self)))
    }
}

impl Read for Plan {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let report = self.0.preview(reading.session()?, reading.workspace())?;
        Ok(Outcome::of(json::restore(&report))
            .report("A restore would change", files::plan(&report))
            .failures(report.refused.then(|| files::refusal(&report))))
    }
}

impl Read for Standing {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let session = reading.session()?;
        let record = reading.workspace().files(session.store())?;
        let is_off = (!reading.workspace().config().files.record).then_some(("off", "the configuration turns it off"));
        let stopped = is_off.or(record.scan_limit()?.map(|limit| (limit.as_str(), recorder::describe(limit))));
        let (pending, can_undo, bytes) =
            (record.pending(session, session.leaf()?)?, record.can_undo(session)?, record.bytes()?);

        let mut lines = vec![match stopped {
            Some((_, why)) => format!("Not recording: {why}."),
            None => format!("Recording; {} stored.", display::size(bytes)),
        }];
        lines.push(match pending.is_empty() {
            true => "The files are in step with the conversation.".to_owned(),
            false => "Out of step with the conversation, until `files restore`:".to_owned(),
        });
        lines.extend(pending.iter().map(|path| format!("  {}", files::shown(path))));
        lines.extend(can_undo.then(|| "`files undo` takes the last restore back.".to_owned()));
        let fields = json!({
            "recording": stopped.is_none(),
            "reason": stopped.map(|(word, _)| word),
            "pending": pending.iter().map(|path| path.to_string_lossy()).collect::<Value>(),
            "can_undo": can_undo,
            "bytes": bytes,
        });
        Ok(Outcome::of(fields).report("Files", lines.join("\n")))
    }
}

impl Read for Checkout {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let (session, folder) = (reading.session()?, reading.path(&self.dir));
        let done = reading.workspace().files(session.store())?.checkout(session, self.node.find(session)?, &folder)?;
        let wrote = format!("Wrote {} to {}.", display::count(done.files, "file"), folder.display());
        let said: Vec<String> = [wrote].into_iter().chain(files::not_stored(&done.skipped)).collect();
        let fields =
            json!({ "path": folder.to_string_lossy(), "files": done.files, "skipped": json::skipped(&done.skipped) });
        Ok(Outcome::of(fields).said(said.join(" ")))
    }
}
