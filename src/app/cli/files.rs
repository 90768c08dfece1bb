//! `files`, `changes` and `blame`.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::files::{Changes, Files};

use super::{Invocation, output};
use crate::display;
use crate::host::reports::files;
use crate::host::words::{FilesArgs, FilesCommand, Restoring, SpanArgs};
use crate::host::{Carry, Command, json};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie files status\n  shuvarie files restore")]
pub struct Args {
    #[command(flatten)]
    words: FilesArgs,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie changes            all of the active path
  shuvarie changes 3fa9       one turn
  shuvarie changes 3fa9 c07e  from the files at one node to those at another")]
pub struct ChangesArgs {
    #[command(flatten)]
    words: SpanArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie blame src/fetch.rs:42")]
pub struct BlameArgs {
    /// A file, or one of its lines
    #[arg(value_name = "PATH[:LINE]")]
    place: String,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let session = call.view()?;
    match args.words.command.unwrap_or(FilesCommand::Status) {
        FilesCommand::Status => {
            let standing = files::standing(&session, &call.workspace)?;
            let report = json!({
                "recording": standing.reason.is_none(),
                "reason": standing.reason.map(|(word, _)| word),
                "pending": standing.pending.iter().map(|path| path.to_string_lossy()).collect::<Value>(),
                "can_undo": standing.can_undo,
                "bytes": standing.bytes,
            });
            call.print(&report, || Ok(standing.to_string()))
        }
        FilesCommand::Restore { node, how } => {
            restore(call, Carry::PathTo(node.map(|node| session.find_node(&node)).transpose()?), how)
        }
        FilesCommand::Undo(how) => restore(call, Carry::Undo, how),
        FilesCommand::Checkout { node, dir } => {
            let folder = call.path(&dir);
            let done = call.workspace.files(session.store())?.checkout(&session, session.find_node(&node)?, &folder)?;
            let report = json!({ "path": folder.to_string_lossy(), "files": done.files, "skipped": json::skipped(&done.skipped) });
            call.report(&report, files::checked_out(&done, &folder))
        }
    }
}

fn restore(call: &Invocation, what: Carry, Restoring { dry_run, force }: Restoring) -> Result<()> {
    if !dry_run {
        return call.carry_out(call.resumed()?, Command::Carry { what, force });
    }
    let report = files::preview(&call.view()?, &call.workspace, what, force)?;
    call.print(&json::restore(&report), || Ok(files::plan(&report)))?;
    if report.refused { Err(files::refusal(&report)) } else { Ok(()) }
}

pub fn changes(call: &Invocation, args: ChangesArgs) -> Result<()> {
    let session = call.view()?;
    let record = call.workspace.files(session.store())?;
    let changes = record.changes(&session, files::span(&session, &args.words.nodes)?)?;
    if call.flags.json {
        return output::json(&json::changes(&changes));
    }
    print_patch(&record, &changes)?;
    if changes.files.is_empty() {
        output::notice("No file was changed.");
    }
    Ok(())
}

/// Its bytes are exact, but in a terminal.
pub fn print_patch(record: &Files, changes: &Changes) -> Result<()> {
    for file in &changes.files {
        let patch = record.patch(file)?;
        if !io::stdout().is_terminal() {
            let mut out = BufWriter::new(io::stdout().lock());
            out.write_all(&patch).and_then(|()| out.flush())?;
            continue;
        }
        let mut out = output::styled();
        for line in display::clean(&String::from_utf8_lossy(&patch)).lines() {
            writeln!(out, "{}", output::paint(output::diff_style(line), line))?;
        }
        out.flush()?;
    }
    files::gaps(changes).iter().for_each(output::notice);
    Ok(())
}

pub fn blame(call: &Invocation, args: BlameArgs) -> Result<()> {
    let session = call.names_session().then(|| call.view()).transpose()?;
    let store = call.workspace.store()?.map_or_else(shuvarie::Store::in_memory, Ok)?;
    let resolve = |typed: &str| {
        let here = std::path::absolute(call.path(typed.as_ref()))
            .ok()
            .filter(|path| path.starts_with(call.workspace.project()));
        here.unwrap_or_else(|| call.workspace.resolve_path(typed))
    };
    let lines = files::blame(&store, session.as_ref(), &call.workspace, &args.place, resolve)?;
    let entry = |line: &files::Blamed| {
        json!({
            "line": line.number,
            "text": line.text,
            "session": line.author.map(|author| author.session),
            "node": line.author.map(|author| author.node),
            "prompt_node": line.prompt.as_ref().map(|(node, _)| node),
            "prompt": line.prompt.as_ref().map(|(_, text)| text),
        })
    };
    if call.flags.json {
        return output::json_array(lines.iter().map(|line| Ok(entry(line))));
    }
    output::line(files::blame_table(&lines))
}
