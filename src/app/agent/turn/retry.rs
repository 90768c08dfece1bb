//! Waiting between tries of a request that may yet succeed.

use std::time::Duration;

use crate::agent::{Event, Frontend, Setup};
use crate::provider::{Failure, FailureKind};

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

    pub fn at_most(self, tries: u32) -> Self {
        Self { most: self.most.min(tries), ..self }
    }

    /// Waits if `failure` is worth another try, and gives it back if not.
    pub fn wait(&mut self, failure: Failure, frontend: &mut dyn Frontend) -> Result<(), Failure> {
        let asked = match failure.kind {
            _ if self.attempt == self.most => return Err(failure),
            FailureKind::Unreachable => None,
            FailureKind::Garbled if self.attempt == 0 => Some(Duration::ZERO),
            FailureKind::Passing { wait } if wait.is_none_or(|wait| wait <= LONGEST_WAIT) => wait,
            _ => return Err(failure),
        };
        let doubled = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(self.attempt)).min(LONGEST_BACKOFF);
        // Jitter, so that processes which failed together do not return together.
        let wait = asked.unwrap_or_else(|| doubled.mul_f64(0.75 + fastrand::f64() / 2.0));
        self.attempt += 1;
        // A wrong address would otherwise be retried for minutes before anyone heard what to do about it.
        let is_first_refusal = failure.kind == FailureKind::Unreachable && self.attempt == 1;
        let reason = if is_first_refusal { format!("{failure}; {}", failure.hint()) } else { failure.message };
        frontend.event(Event::Retrying { reason, attempt: self.attempt, most: self.most, wait });
        if frontend.interrupt().sleep(wait) { Ok(()) } else { Err(Failure::interrupted()) }
    }
}
