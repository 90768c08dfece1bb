//! `blame` and `why` for other agents. They get prompts and line numbers, and never a file's text.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use shuvarie::Store;

use crate::host::recall::Reader;
use crate::host::reports::authors::{self, Asked, Prompts};
use crate::workspace::Workspace;

const MOST_ROWS: usize = 100;
const PROMPT_COLUMNS: usize = 200;

#[derive(Deserialize)]
pub struct Blame {
    path: String,
    first: Option<usize>,
    last: Option<usize>,
}

#[derive(Deserialize)]
pub struct Why {
    rev: String,
}

impl Blame {
    pub fn answer(&self, workspace: &Workspace, store: &Store) -> Result<String> {
        let path = workspace.project().join(&self.path);
        let is_inside = |real: &Path| real.starts_with(workspace.project());
        ensure!(path.canonicalize().is_ok_and(|real| is_inside(&real)), "the project has no file {}", self.path);
        let first = self.first.unwrap_or(1).max(1);
        let lines = workspace.files(store)?.blame_lines(&path, first - 1..self.last.unwrap_or(usize::MAX), None)?;
        let (mut prompts, mut rows, mut number) = (Prompts::of(store), Vec::new(), first);
        for run in lines.chunk_by(|one, next| one.author == next.author) {
            if let Some((author, asked)) = run[0].author.and_then(|author| Some((author, prompts.behind(author)?))) {
                let last = number + run.len() - 1;
                rows.push(format!(
                    "lines {number}-{last} ({}): {}",
                    author.evidence,
                    describe(asked, workspace, store)
                ));
            }
            number += run.len();
        }
        Ok(if rows.is_empty() { "No stored edit wrote these lines.".to_owned() } else { listed(rows) })
    }
}

impl Why {
    pub fn answer(&self, workspace: &Workspace, store: &Store) -> Result<String> {
        let (credits, unmatched) = authors::why(workspace, store, &self.rev)?;
        let rows = credits
            .iter()
            .map(|credit| format!("{} lines: {}", credit.lines, describe(&credit.asked, workspace, store)));
        Ok(listed(rows.collect()) + &authors::sum(&credits, unmatched))
    }
}

fn describe(asked: &Asked, workspace: &Workspace, store: &Store) -> String {
    let is_shown = || -> Result<bool> {
        let session = store.view(asked.session)?;
        Ok(!session.info()?.trashed && session.exclusions_at(asked.node)?.of(asked.node).is_none())
    };
    let prompt = if is_shown().unwrap_or(false) { asked.prompt.clone() } else { "[left out]".to_owned() };
    // Masked before it is cut, as half a secret has no shape.
    let safe = Asked { prompt: Reader::Other(workspace.secrets()).safe(prompt), ..*asked };
    format!("session {} node {} ({}) \"{}\"", safe.session, safe.node, safe.agent, safe.brief(PROMPT_COLUMNS))
}

fn listed(rows: Vec<String>) -> String {
    let mut list = String::from_iter(rows.iter().take(MOST_ROWS).flat_map(|row| [row, "\n"]));
    if rows.len() > MOST_ROWS {
        let _ = writeln!(list, "[{} more are left out; ask for less.]", rows.len() - MOST_ROWS);
    }
    list
}
