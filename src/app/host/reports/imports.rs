//! What an import brought, in words and as JSON.

use std::path::Path;

use serde_json::{Value, json};
use shuvarie::Error;
use shuvarie::formats::Imported;

use crate::agent::Frontend;
use crate::display::{clean_line, count};
use crate::host::{Event, Outcome};

/// A folder may hold any number of files that are no sessions. Only this many are named.
const MOST_NAMED: usize = 20;

#[derive(Default)]
pub(in crate::host) struct Tally {
    pub imported: Vec<Imported>,
    pub passed_over: Vec<Error>,
    pub failures: Vec<anyhow::Error>,
}

impl Tally {
    pub fn fail(&mut self, path: &Path, error: Error) {
        let lacks_path = error.is_about_content() || matches!(error, Error::InUse { .. } | Error::Invalid(_));
        let error = anyhow::Error::from(error);
        self.failures.push(if lacks_path { error.context(path.display().to_string()) } else { error });
    }

    pub fn changed(&self) -> impl Iterator<Item = &Imported> + Clone {
        self.imported.iter().filter(|session| session.is_new || session.added > 0)
    }

    /// A line for each session, workers last. What was skipped or is doubtful is told first.
    pub fn outcome(mut self, frontend: &mut dyn Frontend) -> Outcome {
        self.imported.sort_by_key(Imported::is_worker);
        let skipped = self.passed_over.iter().take(MOST_NAMED).map(|file| format!("skipped: {file}"));
        let more = self.passed_over.len().saturating_sub(MOST_NAMED);
        for notice in skipped.chain((more > 0).then(|| format!("skipped: {more} more"))).chain(warnings(&self.imported))
        {
            frontend.event(Event::Notice(notice));
        }
        let line =
            |it: &Imported| format!("{}  +{:<5} {}", it.session, it.added, clean_line(&it.source.to_string_lossy()));
        let lines: Vec<String> = self.imported.iter().map(line).collect();
        Outcome {
            json: self.imported.iter().map(entry).collect(),
            data: (!lines.is_empty()).then(|| lines.join("\n")),
            failures: self.failures,
            ..Outcome::default()
        }
    }
}

pub fn warnings(imported: &[Imported]) -> Vec<String> {
    let mut lines = Vec::new();
    for session in imported {
        let source = session.source.display();
        lines.extend(session.warnings.iter().map(|warning| format!("warning: {source}: {warning}")));
        lines.extend(session.other_leaf.map(|leaf| {
            let (leaf, id) = (leaf.short(), session.session);
            format!("{source} ends on {leaf}, which is off the active path here. `shuvarie -s {id} tree` shows both branches.")
        }));
    }
    lines.iter().map(|line| clean_line(line)).collect()
}

pub fn entry(imported: &Imported) -> Value {
    json!({
        "source": imported.source.to_string_lossy(),
        "session": imported.session,
        "added": imported.added,
        "warnings": imported.warnings,
        "new": imported.is_new,
        "worker_of": imported.origin.filter(|_| imported.is_worker()).map(|origin| origin.session),
    })
}

/// `2 sessions and 1 worker (40 nodes)`.
pub fn totals<'a>(sessions: impl Iterator<Item = &'a Imported> + Clone) -> String {
    let workers = sessions.clone().filter(|session| session.is_worker()).count() as u64;
    let mains = count(sessions.clone().count() as u64 - workers, "session");
    let workers = if workers == 0 { String::new() } else { format!(" and {}", count(workers, "worker")) };
    format!("{mains}{workers} ({})", count(sessions.map(|session| session.added).sum(), "node"))
}
