//! What the agent needs of whoever is showing it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use shuvarie::{Delta, Node, ToolCall};

use super::Steer;
use super::attempts::Table;
use super::permissions::{Access, Grant};
use crate::display;
use crate::provider::Interrupt;

/// Tells apart the turns of one process, so that those which run at once can share a front end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct TurnId(u64);

impl TurnId {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Receives one turn's events, and answers its questions.
pub trait Frontend {
    /// The turn whose events and questions come by this line.
    fn turn(&self) -> TurnId;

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
    /// A prompt, a summary or a note is the new end of the turn's branch.
    Appended(Box<Node>),
    /// A request has left, and nothing has come back yet.
    Requesting,
    /// A reply is the new end of the turn's branch. It is empty, and open.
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
    /// Long work has come this far.
    Progress {
        doing: &'static str,
        done: u64,
        all: u64,
    },
    /// This has happened in the attempt of that number.
    InAttempt(usize, Box<Event>),
    /// How the attempts stand now.
    Attempts(Box<Table>),
    Titled(String),
    Notice(String),
    Warning(String),
}

/// A tool call that needs the user's approval.
#[derive(Clone, Debug)]
pub struct Question {
    /// The turn that waits for the answer.
    pub turn: TurnId,
    /// The provider's id for the call.
    pub call: String,
    pub tool: String,
    pub access: Access,
    /// Whether it reaches outside the work folder.
    pub outside: bool,
    /// Whether it reads a secret file.
    pub is_secret: bool,
    /// The whole command, or the real path.
    pub subject: String,
    /// What a write would change, as a unified diff.
    pub diff: Option<String>,
    /// What the diff cannot show.
    pub remark: Option<String>,
    /// What [`Answer::Session`] would allow. If nothing, it allows this call once.
    pub grants: Vec<Grant>,
    /// Whether the mode `sandbox` works here, and would run it with no question.
    pub offers_sandbox: bool,
}

impl Question {
    /// What the subject and the diff do not show.
    pub fn cautions(&self) -> impl Iterator<Item = &str> {
        let is_control = self.access == Access::WriteControl;
        let cautions = [
            self.outside.then_some("It is outside the work folder."),
            self.is_secret.then_some("It reads a secret file. What the model reads goes to its provider."),
            is_control.then_some("This file decides what runs later, so each write to it asks."),
            self.remark.as_deref(),
        ];
        cautions.into_iter().flatten()
    }

    /// Whether [`Answer::Project`] can be given. A secret file is asked about in each session.
    pub fn can_be_kept(&self) -> bool {
        !self.grants.is_empty() && !self.is_secret
    }

    /// The grants in one line, to follow "Allow".
    pub fn granted(&self) -> Option<String> {
        let grants: Vec<String> = self.grants.iter().map(ToString::to_string).collect();
        (!grants.is_empty()).then(|| display::exposed(&grants.join(" and ").replace('\n', "\\n")).trim_end().to_owned())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Once,
    /// This, and the question's grants until the session ends.
    Session,
    /// This, and the question's grants in every session of the project.
    Project,
    /// Run it in the sandbox, and go on in that mode.
    Sandbox,
    /// Perhaps with a reason, which the model hears.
    No(Option<String>),
}
