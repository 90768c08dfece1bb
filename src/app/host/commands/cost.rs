//! `cost`: requests, tokens and cost by model, of one session or of all.

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use shuvarie::{ModelSpending, SpendingFilter};

use crate::error::misuse;
use crate::host::filters::{day, midnight};
use crate::host::query::{Read, Reading};
use crate::host::reports::spending::{self, Cost};
use crate::host::{Outcome, Parsed, words};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie cost\n  shuvarie cost total --from 2026-03-01")]
pub struct ShowCost {
    #[command(subcommand)]
    scope: Option<Scope>,
    /// Keeps a total to one model.
    #[arg(skip)]
    pub model: Option<String>,
}

#[derive(clap::Subcommand)]
enum Scope {
    /// The same for all sessions in the store, deleted ones too; --model keeps to one model
    #[command(after_help = "Example:\n  shuvarie cost total --from 2026-03-01 --to 2026-03-31 --scene Plan")]
    Total(Total),
}

#[derive(clap::Args)]
struct Total {
    /// From this local day on
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = day)]
    from: Option<Date>,
    /// Up to and including this local day
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = day)]
    to: Option<Date>,
    /// Only under this scene
    #[arg(long, visible_alias = "agent")]
    scene: Option<String>,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::query(words::parse::<ShowCost>("/cost", arguments)?)
}

impl ShowCost {
    pub fn is_total(&self) -> bool {
        self.scope.is_some()
    }
}

impl Read for ShowCost {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let (title, rows) = match &self.scope {
            Some(Scope::Total(total)) => ("Cost of all sessions", all_sessions(reading, total, self.model.as_deref())?),
            None => ("Cost of this session", spending::with_workers(reading.session()?)?),
        };
        let cost = Cost::of(&rows);
        Ok(Outcome::of(&cost).report(title, cost.to_string()))
    }
}

fn all_sessions(
    reading: &Reading,
    Total { from, to, scene }: &Total,
    model: Option<&str>,
) -> Result<Vec<ModelSpending>> {
    if from.zip(*to).is_some_and(|(from, to)| from > to) {
        return Err(misuse("--from is later than --to", "swap them"));
    }
    let mut filter = SpendingFilter::default();
    filter.from = from.map(|from| midnight(from).unwrap_or(Timestamp::MAX));
    filter.until = to.and_then(|to| midnight(to.tomorrow().ok()?));
    let mut rows =
        reading.store.as_ref().map(|store| store.within(None).spending(&filter)).transpose()?.unwrap_or_default();

    let is = |wanted: &str, name: Option<&str>| name.is_some_and(|name| name.to_lowercase() == wanted.to_lowercase());
    if let Some(model) = model {
        let full_name = |row: &ModelSpending| spending::full_name(row.provider.as_deref(), row.model.as_deref());
        rows.retain(|row| is(model, row.model.as_deref()) || is(model, Some(&full_name(row))));
    }
    rows.retain(|row| scene.as_ref().is_none_or(|scene| is(scene, row.scene.as_deref())));
    Ok(rows)
}
