//! What the agent needs of whoever is showing it.

use std::time::Duration;

use shuvarie::{Delta, Node};

use super::permissions::Access;
use crate::provider::Interrupt;

pub trait Frontend {
    fn event(&mut self, event: Event);

    /// Blocks until the user answers. If the interrupt fires meanwhile, answer [`Answer::No`].
    fn ask(&mut self, question: &Question) -> Answer;

    /// Stops the action in hand.
    fn interrupt(&self) -> Interrupt;
}

/// Something that has happened. Whatever it carries is already stored.
#[derive(Clone, Debug)]
pub enum Event {
    /// The session that the following events are about. The first prompt has just made it, or it was there.
    Session(shuvarie::SessionId),
    /// A prompt or a summary is the new leaf.
    Appended(Node),
    /// A request has left, and nothing has come back yet.
    Requesting,
    /// A reply is the new leaf. It is empty, and open.
    Opened(Node),
    /// The open reply has grown.
    Streamed(Vec<Delta>),
    /// The open reply has ended, whole or cut.
    Sealed(Node),
    /// A request failed, and will be made again after `wait`.
    Retrying {
        reason: String,
        attempt: u32,
        most: u32,
        wait: Duration,
    },
    /// A summary is being written.
    Compacting,
    /// The leaf has moved to another branch, as a replay does before it runs.
    Moved,
    Titled(String),
    Notice(String),
    Warning(String),
}

/// A tool call that needs the user's leave.
#[derive(Clone, Debug)]
pub struct Question {
    pub tool: &'static str,
    pub access: Access,
    /// Whether it reaches outside the workspace.
    pub outside: bool,
    /// The whole command, or the real path.
    pub subject: String,
    /// What a write would change, as a unified diff.
    pub diff: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Once,
    /// This, and calls like it until the session ends.
    Session,
    No,
}
