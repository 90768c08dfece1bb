//! A command's outcome on a command line: data on stdout, and what was done on stderr.

use anyhow::Result;

use super::{Invocation, output};
use crate::display;
use crate::error::failure;
use crate::explain::next_step;
use crate::host::reports::{describe, files};
use crate::host::{Forked, Moved, Outcome, Status, json};

pub fn print(call: &Invocation, outcome: &Outcome, status: &Status) -> Result<()> {
    let json = &json::outcome(outcome, status);
    match outcome {
        Outcome::Compacted(_, compacted) => call.report(json, compacted.to_string())?,
        Outcome::Moved(Moved { restore: Some(done), .. }) | Outcome::FilesRestored(done) if done.report.refused => {
            call.report(json, files::plan(&done.report))?;
            return Err(files::refusal(&done.report));
        }
        Outcome::Moved(moved) => {
            call.report(json, describe::new_end(moved))?;
            files::after_move(moved, "`shuvarie files restore`").iter().for_each(output::notice);
        }
        Outcome::FilesRestored(done) => call.report(json, files::restored(&done.report))?,
        Outcome::Forked(Forked { session, .. }) | Outcome::Made(session) => {
            call.print(json, || Ok(session.to_string()))?;
            output::notice(format!("Resume with: {}", describe::resume_command(*session, &call.workspace)));
        }
        Outcome::Titled { title, .. } => call.print(json, || Ok(display::clean_line(title)))?,
        Outcome::Renamed { name, .. } => {
            call.report(json, format!("The session is now named \"{}\".", name.as_deref().unwrap_or_default()))?;
        }
        Outcome::Labelled { node, label: Some(label), .. } => {
            call.report(json, format!("{} is labelled \"{label}\".", node.short()))?;
        }
        Outcome::Labelled { node, label: None, .. } => call.report(json, format!("{} has no label.", node.short()))?,
        Outcome::Marked(marked) => call.report(json, marked.to_string())?,
        Outcome::Synced(synced) => {
            call.report(json, synced.to_string())?;
            let mut failures = synced.done.failed.iter().map(|(_, error)| error);
            if let Some(last) = failures.next_back() {
                failures.for_each(|error| output::notice(format!("error: {error}")));
                return Err(failure(last.to_string(), next_step(last).unwrap_or_default()));
            }
        }
        Outcome::Options => call.print(json, || Ok(describe::options(status)))?,
        Outcome::Deleted(deletion) => {
            call.report(json, format!("{} `shuvarie restore` brings it back.", describe::deleted(deletion)))?;
        }
        Outcome::Restored(deletion) => call.report(json, describe::restored(deletion))?,
        Outcome::Turn(_) | Outcome::Context(_) | Outcome::Left | Outcome::Done | Outcome::Resumed { .. } => {}
    }
    Ok(())
}
