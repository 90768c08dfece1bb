//! `files`: where the files stand, and bringing them to another step.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};
use shuvarie::files::{Action as FileAction, Goal, LoggedRestore, OnOverlap, Report, RestoreOptions};
use shuvarie::{Kind, NodeId, Session, SessionView};

use super::files_status::Status;
use crate::display::{self, Table};
use crate::error::failure;
use crate::host::command::Perform;
use crate::host::query::{Read, Reading};
use crate::host::reports::files;
use crate::host::runner::link::Link;
use crate::host::words::{self, NodeName, WithFiles};
use crate::host::{Audience, Command, Detail, Host, Outcome, Parsed, json};
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie files status\n  shuvarie files restore")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Compare the files with the conversation, and say whether they are recorded
    #[command(after_help = "Example:\n  shuvarie files status")]
    Status,
    /// Bring the files in step with the conversation, or with the path to NODE
    #[command(after_help = "\
Examples:
  shuvarie files restore --dry-run
  shuvarie files restore 3fa9
  shuvarie files restore --force -- src/retry.rs  bring back what has gone from one file")]
    Restore {
        /// The start of a node's id, or its label
        node: Option<NodeName>,
        #[command(flatten)]
        how: How,
        /// Only these files and folders; the rest stays out of step
        #[arg(last = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Take the last restore back; again, the one before it
    #[command(after_help = "Example:\n  shuvarie files undo")]
    Undo(How),
    /// Reverse the last `files undo`
    #[command(after_help = "Example:\n  shuvarie files redo")]
    Redo(How),
    /// List the session's restores, newest first
    #[command(after_help = "Example:\n  shuvarie files log")]
    Log,
    /// Write the files as they were at NODE into a new folder
    #[command(after_help = "Example:\n  shuvarie files checkout 3fa9 ../first-try")]
    Checkout(Checkout),
}

#[derive(clap::Args)]
struct How {
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    /// Where your edits overlap, take the recorded side; bring back what has gone; pass over calls with no record
    #[arg(long)]
    force: bool,
    /// Where your edits overlap, write conflict marks
    #[arg(long, conflicts_with = "force")]
    merge: bool,
}

#[derive(clap::Args)]
struct Checkout {
    /// The start of a node's id, or its label
    node: NodeName,
    /// A folder that is new or empty
    dir: PathBuf,
}

/// Restores files, and leaves the leaf where it is.
#[derive(Clone)]
pub struct RestoreFiles {
    to: Target,
    /// As they were typed.
    paths: Vec<PathBuf>,
    choice: WithFiles,
}

#[derive(Clone)]
enum Target {
    /// The path to this node, or to the leaf.
    PathTo(Option<NodeName>),
    Undo,
    Redo,
}

struct Plan(RestoreFiles);

struct Log;

/// A command that can take the files along.
pub trait MovesFiles {
    fn choice(&self) -> WithFiles;

    /// The same command with another choice, if it makes sense with that.
    fn choosing(&self, choice: WithFiles) -> Option<Command>;

    fn goal(&self, session: &SessionView) -> shuvarie::Result<Goal>;

    /// The paths that it keeps to, as they were typed.
    fn paths(&self) -> &[PathBuf] {
        &[]
    }

    /// As [`RestoreOptions::also_from`].
    fn also_from(&self, _: &SessionView) -> shuvarie::Result<Vec<Option<NodeId>>> {
        Ok(Vec::new())
    }

    fn options(&self, session: &SessionView, workspace: &Workspace, audience: Audience) -> Result<RestoreOptions> {
        let mut options = RestoreOptions::from(self.choice().force);
        options.also_from = self.also_from(session)?;
        if self.choice().merge {
            options.on_overlap = OnOverlap::Mark;
        }
        let paths = self.paths().iter().map(|typed| audience.project_path(typed, workspace));
        options.paths = paths.map(|path| path.strip_prefix(workspace.project()).unwrap_or(&path).to_owned()).collect();
        Ok(options)
    }

    /// What taking the files along would do.
    fn preview(&self, session: &SessionView, workspace: &Workspace, audience: Audience) -> Result<Report> {
        Ok(workspace.files(session.store())?.preview(
            session,
            self.goal(session)?,
            self.options(session, workspace, audience)?,
        )?)
    }
}

/// A restore of files, whether or not it was carried out.
#[derive(Clone)]
pub struct Restore {
    /// The command that asked for it, to be tried again or in another way.
    pub command: Option<Command>,
    pub report: Report,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Ok(words::parse::<Args>("/files", arguments)?.into())
}

impl From<Args> for Parsed {
    fn from(args: Args) -> Self {
        let (to, how, paths) = match args.action.unwrap_or(Action::Status) {
            Action::Status => return Self::Query(Status.into()),
            Action::Log => return Self::Query(Log.into()),
            Action::Checkout(checkout) => return Self::Query(checkout.into()),
            Action::Restore { node, how, paths } => (Target::PathTo(node), how, paths),
            Action::Undo(how) => (Target::Undo, how, Vec::new()),
            Action::Redo(how) => (Target::Redo, how, Vec::new()),
        };
        let choice = WithFiles { force: how.force, merge: how.merge, ..WithFiles::ALONG };
        let restore = RestoreFiles { to, paths, choice };
        if how.dry_run { Self::Query(Plan(restore).into()) } else { Self::Command(restore.into()) }
    }
}

impl RestoreFiles {
    pub const TO_LEAF: Self = Self { to: Target::PathTo(None), paths: Vec::new(), choice: WithFiles::ALONG };
}

impl Perform for RestoreFiles {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        Ok(restore(self, host, |_| Ok(()))?.outcome(host.audience))
    }

    fn moves_files(&self) -> Option<&dyn MovesFiles> {
        Some(self)
    }
}

impl MovesFiles for RestoreFiles {
    fn choice(&self) -> WithFiles {
        self.choice
    }

    fn choosing(&self, choice: WithFiles) -> Option<Command> {
        choice.with_files.then(|| Self { choice, ..self.clone() }.into())
    }

    fn goal(&self, session: &SessionView) -> shuvarie::Result<Goal> {
        Ok(match &self.to {
            Target::PathTo(Some(node)) => Goal::PathTo(Some(node.find(session)?)),
            Target::PathTo(None) => Goal::PathTo(session.leaf()?),
            Target::Undo => Goal::UndoRestore,
            Target::Redo => Goal::RedoRestore,
        })
    }

    fn paths(&self) -> &[PathBuf] {
        &self.paths
    }
}

/// Restores the files and runs `move_leaf`: both, or neither.
pub(super) fn restore(
    command: &dyn MovesFiles,
    host: &mut Host,
    move_leaf: impl FnOnce(&mut Session) -> shuvarie::Result<()>,
) -> Result<Restore> {
    let (workspace, audience, choice) = (host.workspace().clone(), host.audience, command.choice());
    let session = host.chat.session_mut()?;
    let planned = choice.asks_before_deleting.then(|| command.preview(session, &workspace, audience)).transpose()?;
    let report = match planned.filter(|plan| plan.changed.iter().any(|file| file.action == FileAction::Deleted)) {
        Some(plan) => plan,
        None => {
            let (goal, options) = (command.goal(session)?, command.options(session, &workspace, audience)?);
            workspace.files(session.store())?.restore(session, goal, options, move_leaf)?
        }
    };
    Ok(Restore { command: command.choosing(WithFiles { asks_before_deleting: false, ..choice }), report })
}

/// Conflict marks are work that is left for the user, so a script has to hear of them.
pub(super) fn unresolved(report: &Report) -> Option<anyhow::Error> {
    let marked = Vec::from_iter(report.changed.iter().filter(|file| file.marked).map(|file| &file.path));
    let hint = "edit them away; `files undo` takes the whole restore back";
    (!marked.is_empty()).then(|| failure(format!("there are conflict marks in {}", files::named(&marked)), hint))
}

impl Restore {
    pub(super) fn outcome(self, audience: Audience) -> Outcome {
        let (outcome, report) = (Outcome::of(json::restore(&self.report)), &self.report);
        let outcome = match report.applied {
            true => outcome.said(files::restored(report)).failures(unresolved(report)),
            false => outcome.said(files::plan(report)).failures(report.refused.then(|| files::refusal(report))),
        };
        outcome.remarks(files::what_stays(report, audience)).detail(Detail::Restore(Box::new(self)))
    }
}

impl Read for Plan {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let report = self.0.preview(reading.session()?, reading.workspace(), reading.audience)?;
        let lines = [vec![files::plan(&report)], files::what_stays(&report, reading.audience)].concat();
        Ok(Outcome::of(json::restore(&report))
            .report("A restore would change", lines.join("\n"))
            .failures(report.refused.then(|| files::refusal(&report))))
    }
}

impl Read for Log {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let session = reading.session()?;
        let log = reading.workspace().files(session.store())?.restore_log(session)?;
        let entry = |restore: &LoggedRestore| {
            let changed: Value = restore.changed.iter().map(json::restored).collect();
            json!({ "at": restore.at, "kind": restore.kind, "reversed": restore.is_reversed, "changed": changed })
        };
        let row = |restore: &LoggedRestore| {
            let state = if restore.is_reversed { " (taken back)" } else { "" };
            [
                restore.at.map(display::time).unwrap_or_default(),
                format!("{}{state}", restore.kind),
                files::written(&restore.changed),
            ]
        };
        let outcome = Outcome::of(log.iter().map(entry).collect::<Value>());
        Ok(match log.is_empty() {
            true => outcome.said("This session has restored no files here."),
            false => outcome.report("Restores", Table::from_iter(log.iter().map(row)).to_string()),
        })
    }
}

impl Read for Checkout {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let (session, folder) = (reading.session()?, reading.path(&self.dir));
        let node = session.node(self.node.find(session)?)?;
        let done = reading.workspace().files(session.store())?.checkout(session, node.id, &folder)?;
        let end = session.turn(node.id)?.pop().filter(|end| node.content.kind() == Kind::Prompt && end.id != node.id);
        let later = end
            .map(|end| format!("Those are from before that prompt ran. {} has them after its turn.", end.id.short()));
        let wrote = format!("Wrote {} to {}.", display::count(done.files, "file"), folder.display());
        let said: Vec<String> = [wrote].into_iter().chain(later).chain(files::not_stored(&done.skipped)).collect();
        let fields =
            json!({ "path": folder.to_string_lossy(), "files": done.files, "skipped": json::skipped(&done.skipped) });
        Ok(Outcome::of(fields).said(said.join(" ")))
    }
}
