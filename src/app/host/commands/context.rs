//! `context`: what the next request holds, and how full the window is.

use anyhow::Result;

use crate::host::query::{Read, Reading};
use crate::host::reports::describe;
use crate::host::{Detail, Interrupt, Outcome, Parsed};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie context -m ollama/qwen3")]
pub struct Context {}

pub fn parse(_: &str) -> Result<Parsed> {
    Parsed::query(Context {})
}

impl Read for Context {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let mut setup = reading.setup.clone();
        setup.falls_back_to_echo = true;
        let report = setup.context_report(reading.session.as_ref(), &Interrupt::default())?;
        let mut lines = vec![describe::context(&report)];
        if !report.heaviest.is_empty() {
            lines
                .push(format!("\nThe heaviest, in tokens. {} leaves one out.", reading.audience.spell("exclude NODE")));
            lines.extend(describe::heaviest(&report));
        }
        Ok(Outcome::of(&report).data(lines.join("\n")).detail(Detail::Context(Box::new(report))))
    }
}
