//! The slash commands that make sense in an editor, and how their outcomes are told.

use agent_client_protocol_schema::v1::{self as acp, StopReason};
use anyhow::Result;
use shuvarie::formats;

use super::thread::Thread;
use crate::display;
use crate::error::misuse;
use crate::host::reports::spending::{self, Cost};
use crate::host::reports::{describe, files};
use crate::host::slash::{self, Slash, Typed};
use crate::host::words::{self, FilesArgs, FilesCommand, Picking, WithFiles};
use crate::host::{Carry, Command, Enclosed, Move, Moved, Outcome, Status, TurnEnd, recipes};
use crate::workspace::Workspace;

/// The others are about screens, or change to another session, which is the editor's business.
const OFFERED: &[Slash] = &[
    Slash::Undo,
    Slash::Redo,
    Slash::Replay,
    Slash::Continue,
    Slash::Tree,
    Slash::Files,
    Slash::Changes,
    Slash::Blame,
    Slash::Exclude,
    Slash::Include,
    Slash::Pick,
    Slash::Amend,
    Slash::Compact,
    Slash::Model,
    Slash::Scene,
    Slash::Option,
    Slash::Permission,
    Slash::Mcp,
    Slash::Title,
    Slash::GenTitle,
    Slash::Rename,
    Slash::Info,
    Slash::Cost,
    Slash::ContextWindow,
    Slash::AssistedBy,
];
const LONGEST_REPORT_CHARS: usize = 200_000;

pub enum Meant {
    Command(Command),
    /// What was only read.
    Report(String),
}

pub fn available(workspace: &Workspace) -> Vec<acp::AvailableCommand> {
    let command = |name: &str, help: &str, hint: &str| {
        let input = (!hint.is_empty()).then(|| acp::UnstructuredCommandInput::new(hint));
        acp::AvailableCommand::new(name, help).input(input.map(acp::AvailableCommandInput::Unstructured))
    };
    let ours = slash::ALL.iter().filter(|spec| OFFERED.contains(&spec.command));
    let ours = ours.map(|spec| {
        let arguments = match spec.command {
            Slash::Tree | Slash::Cost => "",
            Slash::Replay => "[--with-files]",
            _ => spec.arguments,
        };
        command(spec.names[0], spec.help, arguments)
    });
    let is_free = |name: &str| !slash::ALL.iter().any(|spec| spec.names.contains(&name));
    let own = recipes::all(workspace).into_iter().filter(|recipe| is_free(&recipe.name));
    ours.chain(own.map(|recipe| command(&recipe.name, &recipe.description(), "[ARGUMENTS]"))).collect()
}

pub fn meaning(thread: &Thread, text: &str, enclosed: Vec<Enclosed>) -> Result<Meant> {
    let (command, arguments) = match slash::parse_in(&thread.workspace, text)? {
        Typed::Command(command, arguments) if OFFERED.contains(&command) => (command, arguments),
        Typed::Command(..) => {
            return Err(misuse("that command works only in the terminal", "close this session, and resume it there"));
        }
        // An editor has a terminal of its own, so `!` is text here.
        Typed::Shell(..) | Typed::Prompt(_) => {
            return Ok(Meant::Command(Command::Send { text: text.to_owned(), piped: None, enclosed }));
        }
    };
    let moving = |name, what| Ok(words::parse::<WithFiles>(name, arguments)?.command(what));
    let run: Result<Command> = match command {
        Slash::Undo => moving("/undo", Carry::Move(Move::Undo)),
        Slash::Redo => moving("/redo", Carry::Move(Move::Redo)),
        Slash::Replay => moving("/replay", Carry::Replay),
        Slash::Exclude | Slash::Include | Slash::Amend => command.command_on(&thread.view()?, arguments),
        Slash::Pick => {
            words::parse::<Picking>("/pick", arguments)?.command(thread.view()?.store(), Some(thread.session))
        }
        Slash::ContextWindow => Ok(Command::Context),
        Slash::Files => return files_command(thread, arguments),
        _ => match command.command(arguments)? {
            Some(plain) => Ok(plain),
            None => return Ok(Meant::Report(shortened(report(thread, command, arguments)?))),
        },
    };
    run.map(Meant::Command)
}

fn shortened(mut report: String) -> String {
    if report.len() > LONGEST_REPORT_CHARS {
        report.truncate(report.floor_char_boundary(LONGEST_REPORT_CHARS));
        report.push_str("\n[It goes on. The command of the same name prints it all in a terminal.]");
    }
    report
}

fn report(thread: &Thread, command: Slash, arguments: &str) -> Result<String> {
    let status = thread.status();
    let workspace = &thread.workspace;
    Ok(match command {
        Slash::Permission => {
            status.permissions.command(arguments, &status.tools).map(|()| status.permissions.to_string())?
        }
        Slash::Mcp => status.servers.command(arguments).map(|()| status.servers.to_string())?,
        Slash::Tree | Slash::Cost if !arguments.is_empty() => {
            return Err(misuse("in an editor, that command takes nothing after it", "use the terminal for the rest"));
        }
        Slash::Tree => formats::tree_markdown(&thread.view()?)?,
        Slash::Info => describe::info(&thread.view()?, workspace)?,
        Slash::Cost => Cost::of(&thread.view()?.spending()?).to_string(),
        Slash::AssistedBy => spending::assisted_by(&thread.view()?, workspace.config())?,
        Slash::Blame => {
            let place = arguments.trim_start_matches('@').trim_matches('"');
            files::blame_table(&files::blame(thread.view()?.store(), None, workspace, place, |path| {
                workspace.resolve_path(path)
            })?)
        }
        Slash::Changes => {
            let session = thread.view()?;
            let record = workspace.files(session.store())?;
            let span = files::span(&session, &words::parse::<words::SpanArgs>("/changes", arguments)?.nodes)?;
            let patch = files::patch_to_show(&record, &record.changes(&session, span)?)?;
            if patch.is_empty() { "No file was changed.".to_owned() } else { patch }
        }
        _ => describe::options(status),
    })
}

fn files_command(thread: &Thread, arguments: &str) -> Result<Meant> {
    let session = thread.view()?;
    let workspace = &thread.workspace;
    let (what, how) = match words::parse::<FilesArgs>("/files", arguments)?.command.unwrap_or(FilesCommand::Status) {
        FilesCommand::Status => return Ok(Meant::Report(files::standing(&session, workspace)?.to_string())),
        FilesCommand::Checkout { node, dir } => {
            return files::checkout(&session, workspace, &node, &dir).map(Meant::Report);
        }
        FilesCommand::Undo(how) => (Carry::Undo, how),
        FilesCommand::Restore { node, how } => {
            (Carry::PathTo(node.map(|node| session.find_node(&node)).transpose()?), how)
        }
    };
    if how.dry_run {
        return Ok(Meant::Report(files::plan(&files::preview(&session, workspace, what, how.force)?)));
    }
    Ok(Meant::Command(Command::Carry { what, force: how.force }))
}

/// What to say of an outcome. An editor keeps showing what was undone, so a move says where the conversation stands.
pub fn told(outcome: &Outcome, status: &Status) -> Result<(Vec<String>, StopReason)> {
    let lines = match outcome {
        Outcome::Moved(Moved { restore: Some(done), .. }) | Outcome::FilesRestored(done) if done.report.refused => {
            return Err(files::refusal(&done.report).context(files::plan(&done.report)));
        }
        Outcome::Moved(moved) => {
            [describe::new_end(moved)].into_iter().chain(files::after_move(moved, "/files restore")).collect()
        }
        Outcome::Turn(TurnEnd::Stopped(why)) => {
            let reason = if why == crate::host::AT_LENGTH_LIMIT { StopReason::MaxTokens } else { StopReason::EndTurn };
            return Ok((vec![format!("The turn stopped early: {why}. /continue goes on.")], reason));
        }
        Outcome::Turn(TurnEnd::Paused(why)) => {
            return Ok((vec![format!("The turn was paused: {why}. /continue goes on.")], StopReason::MaxTurnRequests));
        }
        Outcome::FilesRestored(done) => vec![files::restored(&done.report)],
        Outcome::Compacted(_, compacted) => vec![compacted.to_string()],
        Outcome::Context(report) => vec![describe::context(report)],
        Outcome::Marked(marked) => vec![marked.to_string()],
        Outcome::Titled { title, .. } => vec![format!("Titled “{}”.", display::clean_line(title))],
        Outcome::Renamed { name: Some(name), .. } => vec![format!("The session is now named \"{name}\".")],
        Outcome::Options => vec![describe::options(status)],
        _ => Vec::new(),
    };
    Ok((lines, StopReason::EndTurn))
}
