//! A prompt that is typed during a turn, for the model to see before its next request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::{Turn, announce_prompt};
use crate::agent::{Event, Frontend};
use crate::explain::explain;

/// The turn and the user may both reach for it, and whoever claims it first has it. Clones are the same.
#[derive(Clone)]
pub struct Steer(Arc<Shared>);

struct Shared {
    text: String,
    is_claimed: AtomicBool,
    is_stored: AtomicBool,
}

impl Steer {
    pub fn new(text: String) -> Self {
        Self(Arc::new(Shared { text, is_claimed: AtomicBool::new(false), is_stored: AtomicBool::new(false) }))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Returns whether this was the first claim.
    pub fn claim(&self) -> bool {
        !self.0.is_claimed.swap(true, Ordering::SeqCst)
    }

    pub fn is_stored(&self) -> bool {
        self.0.is_stored.load(Ordering::SeqCst)
    }
}

impl Turn {
    /// A prompt that cannot be sent is no reason to end the turn, and goes back to the user with its end.
    pub(super) fn take_steering(&mut self, frontend: &mut dyn Frontend) -> Result<bool> {
        let mut has_taken = false;
        while !frontend.interrupt().is_fired()
            && let Some(steer) = frontend.steering()
        {
            match self.setup.compose(steer.text(), None) {
                Err(error) => {
                    frontend.event(Event::Warning(format!("That was not sent: {}.", explain(&error).message)))
                }
                Ok((prompt, notices)) => {
                    let id = self.branch.append(prompt)?;
                    steer.0.is_stored.store(true, Ordering::SeqCst);
                    self.recorder.checkpoint(self.branch.session(), Some(id));
                    has_taken = true;
                    announce_prompt(self.branch.session(), id, frontend)?;
                    notices.into_iter().for_each(|notice| frontend.event(notice));
                }
            }
        }
        Ok(has_taken)
    }
}
