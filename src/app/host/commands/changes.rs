//! `changes`: what the agent changed. The command line prints the exact patch, and a screen its start.

use anyhow::Result;
use shuvarie::SessionView;
use shuvarie::files::Span;

use crate::host::query::{Read, Reading};
use crate::host::reports::files;
use crate::host::words::{self, NodeName};
use crate::host::{Detail, Outcome, Parsed};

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
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::query(words::parse::<Changes>("/changes", arguments)?)
}

impl Changes {
    pub fn span(&self, session: &SessionView) -> Result<Span> {
        Ok(match self.nodes.as_slice() {
            [] => Span::ActivePath,
            [node] => Span::Turn(node.find(session)?),
            [from, to, ..] => Span::States(from.find(session)?, to.find(session)?),
        })
    }
}

impl Read for Changes {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let session = reading.session()?;
        let record = reading.workspace().files(session.store())?;
        let patch = files::patch_to_show(&record, &record.changes(session, self.span(session)?)?)?;
        let outcome = Outcome::default();
        Ok(if patch.is_empty() { outcome.said(NOTHING) } else { outcome.data(patch).detail(Detail::Patch) })
    }
}
