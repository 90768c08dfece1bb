//! `why`: the prompts behind the lines that a commit added.

use anyhow::Result;
use serde_json::json;
use shuvarie::{NodeId, SessionId, Store};

use crate::display::{self, Table};
use crate::host::query::{Read, Reading};
use crate::host::reports::authors::{self, Credit};
use crate::host::{Audience, Detail, Outcome, Parsed, words};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie why HEAD\n  shuvarie why main..")]
pub struct Why {
    /// A commit, or a range such as main..topic
    #[arg(value_name = "REV", default_value = "HEAD")]
    revisions: String,
}

/// Has the interface open a session at a prompt.
pub struct Visit(pub SessionId, pub NodeId);

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::query(words::parse::<Why>("/why", arguments)?)
}

impl Read for Why {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let store = reading.store.clone().map_or_else(Store::in_memory, Ok)?;
        let (credits, unmatched) = authors::why(reading.workspace(), &store, &self.revisions)?;
        let outcome = Outcome::of(json!({ "prompts": credits, "unmatched": unmatched }));
        let sum = authors::sum(&credits, unmatched);
        Ok(match (reading.audience, credits.as_slice()) {
            (_, []) => outcome.said(sum),
            (Audience::Interface, [only]) => Visit(only.asked.session, only.asked.node).read(reading)?.said(sum),
            (Audience::Interface, _) => outcome.said(sum).detail(Detail::Authors(credits)),
            _ => outcome.report(&self.revisions, Table::from_iter(credits.iter().map(row)).to_string()).said(sum),
        })
    }
}

impl Read for Visit {
    fn read(&self, _: &Reading) -> Result<Outcome> {
        Ok(Outcome::default().detail(Detail::Author { session: self.0, prompt: self.1 }))
    }
}

fn row(Credit { asked, lines }: &Credit) -> [String; 5] {
    let lines = display::count(*lines, "line");
    [lines, asked.agent.to_owned(), asked.session.short(), asked.node.short(), asked.brief(80)]
}
