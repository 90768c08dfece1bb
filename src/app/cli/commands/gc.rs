use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;
use shuvarie::{Collected, Error, GcOptions, SessionInfo, Store};

use crate::cli::Invocation;
use crate::display::{self, count};
use crate::error::failure;
use crate::host::attempts;
use crate::host::filters::time_ago;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie gc --dry-run\n  shuvarie gc --older-than 90d")]
pub struct Args {
    /// Then move sessions not updated for this long to the trash, for the next gc to erase
    #[arg(long, value_name = "AGE", value_parser = time_ago)]
    older_than: Option<Timestamp>,
    /// Only show what would go
    #[arg(long)]
    dry_run: bool,
    /// In the global store, every project's sessions
    #[arg(long)]
    all: bool,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let mut options = GcOptions::default();
    options.trash_before = args.older_than;
    options.dry_run = args.dry_run;
    let attempt_folders = if args.dry_run { 0 } else { attempts::sweep(&call.workspace) };
    let store = call.workspace.store()?.map(|store| if args.all { store.within(None) } else { store });
    let done = store.map(|store| collect(&store, &options)).transpose()?.unwrap_or_default();

    let ids = |sessions: &[SessionInfo]| sessions.iter().map(|session| session.id).collect::<Vec<_>>();
    let report = json!({
        "dry_run": args.dry_run,
        "attempt_folders": attempt_folders, "erased": ids(&done.erased), "erased_nodes": done.erased_nodes,
        "trashed": ids(&done.trashed), "skipped": ids(&done.skipped),
        "unquoted": ids(&done.unquoted),
        "bytes_before": done.bytes_before, "bytes_after": done.bytes_after,
        "removed_backups": done.removed_backups.iter().map(|backup| backup.to_string_lossy()).collect::<Vec<_>>(),
    });
    call.print(&report, || {
        let [erased, trashed] = if args.dry_run { ["Would erase", "Would move"] } else { ["Erased", "Moved"] };
        let sessions = |sessions: &[SessionInfo]| count(sessions.len() as u64, "session");
        let mut lines = Vec::new();
        let mut section = |heading: String, sessions: &[SessionInfo]| {
            lines.push(heading);
            lines.extend(
                sessions
                    .iter()
                    .map(|session| format!("  {}  {}", session.id.short(), display::clean_line(&session.title))),
            );
        };
        section(
            format!("{erased} {} and {} in all.", sessions(&done.erased), count(done.erased_nodes, "node")),
            &done.erased,
        );
        if args.older_than.is_some() {
            section(
                format!("{trashed} {} to the trash, for the next gc to erase.", sessions(&done.trashed)),
                &done.trashed,
            );
        }
        if !done.skipped.is_empty() {
            section(format!("Skipped {} in use.", sessions(&done.skipped)), &done.skipped);
        }
        if !done.unquoted.is_empty() {
            section(
                format!("Took erased text out of the title or the draft of {}.", sessions(&done.unquoted)),
                &done.unquoted,
            );
        }
        if attempt_folders > 0 {
            section("Removed the copies that killed attempts had left.".to_owned(), &[]);
        }
        for backup in &done.removed_backups {
            let removed = if args.dry_run { "Would remove" } else { "Removed" };
            let backup = display::clean_line(&backup.to_string_lossy());
            section(format!("{removed} {backup}, the copy that was made before the store was upgraded."), &[]);
        }
        if !args.dry_run {
            section(
                format!(
                    "The store went from {} to {}.",
                    display::size(done.bytes_before),
                    display::size(done.bytes_after)
                ),
                &[],
            );
        }
        Ok(lines.join("\n"))
    })
}

fn collect(store: &Store, options: &GcOptions) -> Result<Collected> {
    match store.gc(options) {
        Err(ref full @ Error::DiskFull(ref database)) => {
            let room = display::size(2 * database.metadata()?.len());
            Err(failure(
                full.to_string(),
                format!("nothing was lost; gc writes the store anew, which takes up to {room} of free room"),
            ))
        }
        collected => Ok(collected?),
    }
}
