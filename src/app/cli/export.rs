use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use shuvarie::formats::{self, ExportOptions, Format};

use super::{Invocation, output};
use crate::display;
use crate::host::reports::export;

/// Write a session to a file: a snapshot that loses nothing, a transcript, or a page
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie export                       a snapshot in this folder
  shuvarie export --redact review.html  one page with every branch
  shuvarie export - | gzip > session.json.gz")]
pub struct Args {
    /// A file, a folder, or `-` for stdout
    #[arg(value_name = "DEST", default_value = ".")]
    destination: PathBuf,
    /// Without this, a .md or .html destination says which, and anything else is JSON
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatName>,
    /// Mask the usual shapes of keys and tokens
    #[arg(long)]
    redact: bool,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let session = call.view()?;
    let format = args.format.map(|name| match name {
        FormatName::Json => Format::Json,
        FormatName::Markdown => Format::Markdown,
        FormatName::Html => Format::Html,
    });
    let mut options = ExportOptions::default();
    (options.format, options.redact, options.overwrite) = (format.unwrap_or_default(), args.redact, args.force);
    let exported = if args.destination == Path::new("-") {
        formats::export(&session, &mut io::stdout().lock(), &options)?
    } else {
        let path;
        (path, options.format) = export::target(&call.path(&args.destination), session.id(), format);
        let exported = formats::export_to_file(&session, &path, &options)?;
        let path = path.to_string_lossy();
        let report = json!({ "session": session.id(), "path": path, "nodes": exported.nodes, "redacted": exported.redacted, "uninspected": exported.uninspected });
        call.print(&report, || Ok(display::clean_line(&path)))?;
        exported
    };
    export::remarks(&exported, &options).iter().for_each(output::notice);
    Ok(())
}
