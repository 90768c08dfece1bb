//! `changes`: what the agent changed. The command line prints the exact patch, and a screen its start.

use anyhow::Result;
use shuvarie::SessionView;
use shuvarie::files::{Files, LineCount, Span};

use crate::display::{self, Table};
use crate::host::query::{Read, Reading};
use crate::host::reports::{compare, files};
use crate::host::words::{self, NodeName};
use crate::host::{Detail, Outcome, Parsed, json};

pub const NOTHING: &str = "No file was changed.";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie changes            all of the active path
  shuvarie changes 3fa9       one turn
  shuvarie changes 3fa9 c07e  from the files at one node to those at another")]
pub struct Changes {
    /// The start of a node's id, or its label
    #[arg(value_name = "NODE", num_args = 0..=2)]
    nodes: Vec<NodeName>,
    /// Only the lines added and removed, by file
    #[arg(long)]
    pub stat: bool,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::query(words::parse::<Changes>("/changes", arguments)?)
}

impl Changes {
    pub fn span(&self, session: &SessionView) -> Result<Span> {
        Ok(match self.nodes.as_slice() {
            [] => Span::ActivePath,
            [node] => Span::Turn(node.find(session)?),
            [from, to, ..] => {
                let ends = [from.find(session)?, to.find(session)?];
                // As in `diff`, a prompt that starts another way stands for what came of it.
                let are_apart = session.common_ancestor(ends[0], ends[1])?.is_none_or(|shared| !ends.contains(&shared));
                let [from, to] = ends.map(|node| if are_apart { compare::end_of(session, node) } else { Ok(node) });
                Span::States(from?, to?)
            }
        })
    }
}

impl Read for Changes {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let session = reading.session()?;
        let record = reading.workspace().files(session.store())?;
        let changes = record.changes(session, self.span(session)?)?;
        if self.stat {
            return stat(&record, &changes);
        }
        let patch = files::patch_to_show(&record, &changes)?;
        let outcome = Outcome::default();
        Ok(if patch.is_empty() { outcome.said(NOTHING) } else { outcome.data(patch).detail(Detail::Patch) })
    }
}

fn stat(record: &Files, changes: &shuvarie::files::Changes) -> Result<Outcome> {
    let mut fields = json::changes(changes);
    let mut table = Table::default();
    let mut total = LineCount::default();
    for (index, file) in changes.files.iter().enumerate() {
        let count = record.line_count(file)?;
        fields["files"][index]["added"] = count.map(|count| count.added).into();
        fields["files"][index]["removed"] = count.map(|count| count.removed).into();
        let shown = count.map_or("binary".to_owned(), |count| count.to_string());
        table.push([file.status.to_string(), shown, files::shown(&file.path)]);
        total.added += count.map_or(0, |count| count.added);
        total.removed += count.map_or(0, |count| count.removed);
    }
    let outcome = Outcome::of(fields).remarks(files::gaps(changes));
    let sum = format!("{table}\n{}, {total}", display::count(changes.files.len() as u64, "file"));
    Ok(if table.is_empty() { outcome.said(NOTHING) } else { outcome.report("Changes", sum) })
}
