use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use shuvarie::Agent;
use shuvarie::files::Span;
use shuvarie::formats::{self, ExportOptions, Format};

use crate::cli::{Invocation, output};
use crate::display;
use crate::error::misuse;
use crate::host::commands::export;
use crate::host::commands::hand_over::HandOver;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie export                       a snapshot in this folder
  shuvarie export --redact review.html  one page with every branch
  shuvarie export --to codex            go on in Codex
  shuvarie export - | gzip > session.json.gz")]
pub struct Args {
    /// A file, a folder, or `-` for stdout; this folder by default
    #[arg(value_name = "DEST")]
    destination: Option<PathBuf>,
    /// Give the active branch to claude-code, codex, pi or opencode; without DEST it goes where that agent looks
    #[arg(long, value_name = "AGENT", conflicts_with_all = ["format", "force", "all", "no_tool_output"])]
    to: Option<Agent>,
    /// Without this, a .md or .html destination says which, and anything else is JSON
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatName>,
    /// Mask the usual shapes of keys and tokens
    #[arg(long)]
    redact: bool,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Leave out the other branches
    #[arg(long)]
    active_path: bool,
    /// Leave out what tools returned
    #[arg(long)]
    no_tool_output: bool,
    /// Every session of the project, each as a file in the folder DEST
    #[arg(long)]
    all: bool,
    /// Short Markdown for a pull request: the prompts, final answers and net patch, redacted; to stdout by default
    #[arg(long, conflicts_with_all = ["format", "to", "all"])]
    summary: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    if let Some(agent) = args.to {
        return hand_over(call, agent, &args);
    }
    let destination =
        args.destination.unwrap_or_else(|| if args.summary && !call.flags.json { "-" } else { "." }.into());
    let format = args.format.map(|name| match name {
        FormatName::Json => Format::Json,
        FormatName::Markdown => Format::Markdown,
        FormatName::Html => Format::Html,
    });
    let format = args.summary.then_some(Format::Summary).or(format);
    let mut options = ExportOptions::default();
    options.format = format.unwrap_or_default();
    options.redact = args.redact;
    options.overwrite = args.force;
    options.active_path = args.active_path;
    options.no_tool_output = args.no_tool_output;
    if args.all {
        return all(call, &call.path(&destination), &options);
    }
    let session = call.view()?;
    if args.summary {
        let record = call.workspace.files(session.store())?;
        for file in record.changes(&session, Span::ActivePath)?.files {
            let patch = record.patch(&file)?;
            // A binary file's patch says nothing to a reader.
            let end =
                if record.line_count(&file)?.is_some() { None } else { patch.iter().position(|byte| *byte == b'\n') };
            options.patch += &String::from_utf8_lossy(&patch[..end.map_or(patch.len(), |end| end + 1)]);
        }
    }
    let exported = if destination == Path::new("-") {
        formats::export(&session, &mut io::stdout().lock(), &options)?
    } else {
        let path;
        (path, options.format) = export::target(&call.path(&destination), session.id(), format);
        let exported = formats::export_to_file(&session, &path, &options)?;
        let path = path.to_string_lossy();
        let report = json!({ "session": session.id(), "path": path, "nodes": exported.nodes, "redacted": exported.redacted, "uninspected": exported.uninspected });
        call.print(&report, || Ok(display::clean_line(&path)))?;
        exported
    };
    export::remarks(&exported, &options).iter().for_each(output::notice);
    Ok(())
}

fn all(call: &Invocation, folder: &Path, options: &ExportOptions) -> Result<()> {
    if call.names_session() || folder == Path::new("-") {
        return Err(misuse("--all writes every session into a folder", "leave out -c and -s, and name a folder"));
    }
    let store = call.existing_store()?;
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    let mut written = Vec::new();
    for info in store.sessions_with_workers()? {
        let path = folder.join(format!("{}.{}", info.id, options.format.extension()));
        let exported = formats::export_to_file(&store.view(info.id)?, &path, options)?;
        export::remarks(&exported, options)
            .iter()
            .for_each(|remark| output::notice(format!("{}: {remark}", info.id.short())));
        written.push(json!({ "session": info.id, "path": path.to_string_lossy(), "nodes": exported.nodes, "redacted": exported.redacted }));
    }
    call.report(&written, format!("Wrote {} to {}.", display::count(written.len() as u64, "session"), folder.display()))
}

fn hand_over(call: &Invocation, agent: Agent, args: &Args) -> Result<()> {
    if args.destination.as_deref() == Some(Path::new("-")) {
        return Err(misuse("--to writes a file for that agent to add to", "name a file, or leave DEST out"));
    }
    call.ask(HandOver { agent, destination: args.destination.clone(), redact: args.redact })
}
