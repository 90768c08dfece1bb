use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::Salvaged;

use crate::cli::Invocation;
use crate::display::count;

#[derive(clap::Args)]
#[command(after_help = "Example, after `mv .shuvarie damaged`:\n  shuvarie salvage damaged/data.db")]
pub struct Args {
    /// The damaged database, which is left as it is
    #[arg(value_name = "FILE")]
    damaged: PathBuf,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let sessions = call.workspace.store_for_writing()?.salvage(call.path(&args.damaged))?;
    let entry = |done: &Salvaged| json!({ "session": done.session, "added": done.added, "lost": done.lost });
    call.print(&sessions.iter().map(entry).collect::<Value>(), || {
        let line = |done: &Salvaged| {
            format!("{}  {} added, {} unreadable\n", done.session, count(done.added, "node"), done.lost)
        };
        Ok(format!(
            "{}Salvaged {}.",
            sessions.iter().map(line).collect::<String>(),
            count(sessions.len() as u64, "session")
        ))
    })
}
