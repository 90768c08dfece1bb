//! What the agent needs of whoever is showing it.

use std::sync::Arc;
use std::time::Duration;

use shuvarie::{Delta, Node, ToolCall};

use super::Steer;
use super::permissions::{Access, Grant};
use crate::provider::Interrupt;

pub trait Frontend {
    fn event(&mut self, event: Event);

    /// Blocks until the user answers. If the interrupt fires meanwhile, answer [`Answer::No`].
    fn ask(&mut self, question: &Question) -> Answer;

    /// Stops the action in hand.
    fn interrupt(&self) -> Interrupt;

    /// The next prompt that was typed for the running turn. Whoever gets it says whether it was stored.
    fn steering(&mut self) -> Option<Steer>;
}

/// Something that has happened. Whatever it carries is already stored.
#[derive(Clone, Debug)]
pub enum Event {
    /// The session that the following events are about. The first prompt has just made it, or it was there.
    Session(shuvarie::SessionId),
    /// A prompt or a summary is the new leaf.
    Appended(Box<Node>),
    /// A request has left, and nothing has come back yet.
    Requesting,
    /// A reply is the new leaf. It is empty, and open.
    Opened(Box<Node>),
    /// The model has added to the open reply.
    Streamed(Vec<Delta>),
    /// A rule has refused one of its calls, so that nobody was asked.
    Denied {
        call: Box<ToolCall>,
        subject: String,
        rule: String,
    },
    /// One of its calls is about to run.
    CallStarted(Arc<ToolCall>),
    /// The running call has printed this.
    CallOutput(Arc<ToolCall>, String),
    /// A call has its result, whether or not it ran.
    CallFinished(Box<ToolCall>),
    /// The open reply has ended, whole or cut.
    Sealed(Box<Node>),
    /// A request failed, and will be made again after `wait`.
    Retrying {
        reason: String,
        attempt: u32,
        most: u32,
        wait: Duration,
    },
    /// A summary is being written.
    Compacting,
    /// The active path has changed other than by growing, as it does before a replay runs.
    Moved,
    /// The files were restored before a replay, or that was refused.
    FilesRestored(Box<shuvarie::files::Report>),
    Titled(String),
    Notice(String),
    Warning(String),
}

/// A tool call that needs the user's leave.
#[derive(Clone, Debug)]
pub struct Question {
    /// The provider's id for the call.
    pub call: String,
    pub tool: String,
    pub access: Access,
    /// Whether it reaches outside the workspace.
    pub outside: bool,
    /// The whole command, or the real path.
    pub subject: String,
    /// What a write would change, as a unified diff.
    pub diff: Option<String>,
    /// What the diff cannot show.
    pub remark: Option<String>,
    /// What [`Answer::Session`] would allow. If nothing, it allows this call once.
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Once,
    /// This, and the question's grants until the session ends.
    Session,
    /// Perhaps with a reason, which the model hears.
    No(Option<String>),
}
