use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use shuvarie::formats::{ImportOptions, Importer, Source};

use super::{Invocation, output};

/// Bring sessions in from files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie import session.json")]
pub struct Args {
    /// The files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let sources = args.paths.iter().map(|path| Source::open(call.path(path))).collect::<Result<Vec<_>, _>>()?;
    let mut importer = Importer::new(&call.workspace.store_for_writing()?, &ImportOptions::default());
    let imported =
        sources.into_iter().flat_map(|source| importer.import(source, |_, _| {})).collect::<Result<Vec<_>, _>>()?;
    importer.finish(|_, _| {})?;
    output::json_array(imported.iter().map(|done| {
        Ok(json!({ "source": done.source, "session": done.session, "added": done.added, "warnings": done.warnings }))
    }))
}
