//! Requests whose answer is no reply: a summary or a title.

use shuvarie::request::Request;
use shuvarie::{Delta, Purpose, Spend};

use super::Turn;
use super::retry::Backoff;
use crate::agent::Frontend;
use crate::provider::{Sampling, Stop};

impl Turn {
    /// Each try that the model answered enters the ledger.
    pub(in crate::agent) fn request_text(
        &mut self,
        (request, most_tokens): (&Request, u32),
        purpose: Purpose,
        frontend: &mut dyn Frontend,
    ) -> anyhow::Result<(String, Stop)> {
        let whole = self.setup.options.sampling().whole;
        let (sampling, mut backoff) =
            (Sampling { max_tokens: Some(most_tokens), whole, ..Sampling::default() }, Backoff::new(&self.setup));
        if purpose == Purpose::Title {
            // Nobody wants to wait minutes for one.
            backoff = backoff.at_most(1);
        }
        loop {
            let (mut text, mut usage) = (String::new(), None);
            let outcome = self.model.send(request, &sampling, &frontend.interrupt(), &mut |deltas| {
                let counted = usage.get_or_insert_default();
                for delta in deltas {
                    match delta {
                        Delta::Text(more) => text.push_str(&more),
                        Delta::Usage(usage) => *counted = usage,
                        _ => {}
                    }
                }
                true
            });
            if let Some(usage) = usage {
                let mut spend = Spend::new(purpose, usage);
                spend.provider = self.model.provider().map(str::to_owned);
                spend.model = Some(self.model.name.clone());
                spend.scene = self.setup.scene().map(|scene| scene.name.clone());
                self.branch.record(spend)?;
            }
            match outcome {
                Ok(stop) => return Ok((text.trim().to_owned(), stop)),
                Err(failure) => backoff.wait(failure, frontend)?,
            }
        }
    }
}
