use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::Problem;

use crate::cli::{Invocation, output};
use crate::display;
use crate::error::failure;

const SALVAGE: &str =
    "move the store's folder away, and `shuvarie salvage FOLDER/data.db` copies what can be read into a new store";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie check --repair")]
pub struct Args {
    /// Rebuild all that is derived; no message is changed or removed
    #[arg(long)]
    repair: bool,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let Some(store) = call.workspace.store()? else {
        return call.report(&json!({ "ok": true, "problems": [], "repaired": 0 }), "There is no store here to check.");
    };
    let mut problems = store.check()?;
    let found = problems.len();
    if args.repair {
        store.repair()?;
        problems = store.check()?;
    }
    let repaired = found.saturating_sub(problems.len());
    let entry = |problem: &Problem| json!({ "session": problem.session, "problem": problem.description, "repairable": problem.repairable });
    let of_files = shuvarie::files::check(&store)?;
    let is_only_cache = problems.is_empty() && of_files.iter().all(|problem| problem.starts_with("files.db"));
    let file_entries =
        of_files.iter().map(|problem| json!({ "session": null, "problem": problem, "repairable": false }));
    let entries: Value = problems.iter().map(entry).chain(file_entries).collect();
    let found = problems.len() + of_files.len();
    let report = json!({ "ok": found == 0, "problems": entries, "repaired": repaired });
    if found == 0 {
        let mended = if repaired > 0 {
            format!("Repaired {}. ", display::count(repaired as u64, "problem"))
        } else {
            String::new()
        };
        return call.print(&report, || Ok(format!("{mended}The store is sound.")));
    }
    let line = |problem: &Problem| {
        let place = problem.session.map(|session| format!("session {session}: ")).unwrap_or_default();
        display::clean_line(&format!("{place}{}", problem.description))
    };
    let listed = call.print(&report, || Ok(problems.iter().map(line).chain(of_files).collect::<Vec<_>>().join("\n")));
    // The exit code has to say so even if nobody reads the list.
    listed.or_else(|error| if output::is_closed_pipe(&error) { Ok(()) } else { Err(error) })?;
    let can_repair = !args.repair && !problems.is_empty() && problems.iter().all(|problem| problem.repairable);
    let hint = if is_only_cache {
        crate::explain::FILES_DAMAGED
    } else if can_repair {
        "all are in derived data, which `shuvarie check --repair` rebuilds"
    } else {
        SALVAGE
    };
    Err(failure(format!("the store has {}", display::count(found as u64, "problem")), hint))
}
