//! Waiting between tries of a request that may yet succeed.

use std::time::Duration;

use shuvarie::request::Request;
use shuvarie::{Delta, Purpose, Spend};

use super::Turn;
use crate::agent::{Event, Frontend, Setup};
use crate::provider::{Failure, Sampling, Stop, Trouble};

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A provider that asks for more than this is closed for now, and the user should hear it.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// The tries of one request.
pub struct Backoff {
    attempt: u32,
    most: u32,
}

impl Backoff {
    pub fn new(setup: &Setup) -> Self {
        Self { attempt: 0, most: setup.workspace.config().retry.max_retries }
    }

    /// Waits if `failure` is worth another try, and gives it back if not.
    pub fn wait(&mut self, failure: Failure, frontend: &mut dyn Frontend) -> Result<(), Failure> {
        let asked = match failure.trouble {
            _ if self.attempt == self.most => return Err(failure),
            Trouble::Unreachable => None,
            Trouble::Garbled if self.attempt == 0 => Some(Duration::ZERO),
            Trouble::Passing { wait } if wait.is_none_or(|wait| wait <= LONGEST_WAIT) => wait,
            _ => return Err(failure),
        };
        let doubled = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(self.attempt)).min(LONGEST_BACKOFF);
        // Jitter, so that processes which failed together do not return together.
        let wait = asked.unwrap_or_else(|| doubled.mul_f64(0.75 + fastrand::f64() / 2.0));
        self.attempt += 1;
        // A wrong address would otherwise be retried for minutes before anyone heard what to do about it.
        let is_first_refusal = failure.trouble == Trouble::Unreachable && self.attempt == 1;
        let reason = if is_first_refusal { format!("{failure}; {}", failure.hint()) } else { failure.message };
        frontend.event(Event::Retrying { reason, attempt: self.attempt, most: self.most, wait });
        if frontend.interrupt().sleep(wait) { Ok(()) } else { Err(Failure::interrupted()) }
    }
}

impl Turn {
    /// Asks for text that is not a reply, such as a summary. Each try that the model answered enters the ledger.
    pub(in crate::agent) fn ask_aside(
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
            backoff.most = backoff.most.min(1);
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
