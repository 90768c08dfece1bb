//! What a front end can ask for, and what comes of it.

use std::path::PathBuf;

use shuvarie::{Deletion, Exclusion, NodeId, SessionId};

use super::{ContextReport, Enclosed, Marked, Moved, OptionChange, SyncRequest, Synced, TurnEnd};
use crate::agent::Compacted;

/// Unless it names another session, a command is about the one in hand.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Stores a prompt and runs its turn.
    Send {
        text: String,
        /// Input that came with it, and that the user may not have read.
        piped: Option<String>,
        enclosed: Vec<Enclosed>,
    },
    /// Runs a command of the user's own, and keeps its output.
    Shell {
        command: String,
        in_context: bool,
    },
    /// Sends the next turn's requests to this model, and leaves the session's own choice as it is.
    BorrowModel(String),
    /// Goes on with a turn that was cut.
    Continue,
    /// Forks before the last prompt, and runs it again.
    Replay,
    /// Summarises older history, perhaps with an instruction.
    Compact(Option<String>),
    /// Reports what the next request holds.
    Context,
    Move(Move),
    /// Restores files. With `force`, the record wins over edits that conflict with it.
    Carry {
        what: Carry,
        force: bool,
    },
    /// Copies a path into a new session, and goes on there. Only a summary needs `of` to be the one in hand.
    ForkSession {
        of: SessionId,
        /// Without one, the active path.
        at: Option<NodeId>,
        summarize: bool,
    },
    /// Leaves a node out of requests, or with `None` puts it back.
    Exclude(NodeId, Option<Exclusion>),
    /// Copies a turn onto the leaf, or sums its whole branch up there.
    Pick {
        from: Option<SessionId>,
        node: NodeId,
        summarize: bool,
    },
    Amend(NodeId, String),
    /// Lets the session in hand go for as long as it takes.
    Sync(SyncRequest),
    Title(String),
    /// Has the model draft a title.
    DraftTitle,
    Rename {
        session: Option<SessionId>,
        name: Option<String>,
    },
    /// A blank label removes it.
    Label(NodeId, String),
    Options(OptionChange),
    DeleteNode(NodeId),
    DeleteSession(SessionId),
    /// Brings back what was last deleted from a session, or from the whole workspace.
    Restore {
        session: Option<SessionId>,
        take_over: bool,
    },
    /// Lets the session go, and makes another with the same model and options.
    New {
        name: Option<String>,
    },
    /// Lets the session go. The next prompt starts another.
    Leave,
    Resume {
        session: SessionId,
        take_over: bool,
        then: Option<Move>,
    },
}

/// A way to move the leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Undo,
    Redo,
    /// At a prompt, the path ends before it; at any other node, on it.
    Fork(NodeId),
    /// The same, with a summary of the path up to there in that path's place.
    ForkSummarized(NodeId),
    /// To the end of the newest branch under this node.
    Switch(NodeId),
    /// Exactly there, even on a prompt.
    EndOn(NodeId),
}

/// What the files are to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carry {
    /// The leaf, as it makes this move.
    Move(Move),
    Replay,
    /// The path to this node, or to the leaf. The leaf stays.
    PathTo(Option<NodeId>),
    /// They go back to before the last restore.
    Undo,
}

/// What a command does when it comes during a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DuringTurn {
    /// It is a prompt, and is sent if the turn ends well.
    Queue,
    /// It cuts the turn, which can be continued later.
    Interrupt,
    Wait,
    Refuse,
}

impl Command {
    pub fn send(text: impl Into<String>) -> Self {
        Self::Send { text: text.into(), piped: None, enclosed: Vec::new() }
    }

    /// `held` is the session in hand.
    pub fn during_turn(&self, held: Option<SessionId>) -> DuringTurn {
        match self {
            Self::Send { .. } => DuringTurn::Queue,
            Self::Replay | Self::BorrowModel(_) | Self::Move(_) | Self::Carry { .. } | Self::Amend(..) => {
                DuringTurn::Interrupt
            }
            Self::Sync(_) | Self::Pick { .. } => DuringTurn::Refuse,
            _ if self.leaves(held) => DuringTurn::Interrupt,
            Self::Continue | Self::Shell { .. } | Self::Compact(_) | Self::DraftTitle | Self::DeleteNode(_) => {
                DuringTurn::Refuse
            }
            _ => DuringTurn::Wait,
        }
    }

    /// Whether it means to let go of `held`, the session in hand.
    pub fn leaves(&self, held: Option<SessionId>) -> bool {
        match self {
            Self::ForkSession { .. } | Self::New { .. } | Self::Leave | Self::Resume { .. } | Self::Sync(_) => true,
            Self::DeleteSession(session) => Some(*session) == held,
            _ => false,
        }
    }

    /// Whether it may wait on a model or a command, and so can be interrupted.
    pub fn asks_model(&self) -> bool {
        matches!(
            self,
            Self::Send { .. }
                | Self::Continue
                | Self::Replay
                | Self::Compact(_)
                | Self::DraftTitle
                | Self::Shell { .. }
                | Self::Move(Move::ForkSummarized(_))
                | Self::Carry { what: Carry::Replay | Carry::Move(Move::ForkSummarized(_)), .. }
                | Self::ForkSession { summarize: true, .. }
                | Self::Pick { summarize: true, .. }
        )
    }

    /// For the log, which holds nothing that the user wrote.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Send { .. } => "send",
            Self::Continue => "continue",
            Self::Shell { .. } => "shell",
            Self::BorrowModel(_) => "borrow a model",
            Self::Replay => "replay",
            Self::Compact(_) => "compact",
            Self::Context => "context",
            Self::Move(_) => "move",
            Self::Carry { .. } => "restore files",
            Self::ForkSession { .. } => "fork into a new session",
            Self::Title(_) | Self::DraftTitle => "title",
            Self::Rename { .. } => "rename",
            Self::Label(..) => "label",
            Self::Exclude(..) => "exclude",
            Self::Pick { .. } => "pick",
            Self::Amend(..) => "amend",
            Self::Sync(_) => "sync",
            Self::Options(_) => "options",
            Self::DeleteNode(_) | Self::DeleteSession(_) => "delete",
            Self::Restore { .. } => "restore",
            Self::New { .. } => "new",
            Self::Leave => "leave",
            Self::Resume { .. } => "resume",
        }
    }
}

/// What came of a command that did not fail. Whatever it changed is on the disk.
#[derive(Debug)]
pub enum Outcome {
    Turn(TurnEnd),
    Compacted(SessionId, Compacted),
    Context(Box<ContextReport>),
    Moved(Moved),
    /// Unless the report says that it was refused.
    FilesRestored(Box<super::Restore>),
    Forked(Forked),
    Marked(Marked),
    Synced(Box<Synced>),
    Titled {
        session: SessionId,
        title: String,
    },
    Renamed {
        session: SessionId,
        name: Option<String>,
    },
    Labelled {
        session: SessionId,
        node: NodeId,
        label: Option<String>,
    },
    /// The [`Status`](super::Status) has the new ones.
    Options,
    Deleted(Deletion),
    Restored(Deletion),
    Made(SessionId),
    Left,
    /// Its events have said all there is to say.
    Done,
    /// With the workspace that the session had before, if resuming it moved it to this one.
    Resumed {
        moved_from: Option<PathBuf>,
    },
}

/// A session that was made as a copy of a path.
#[derive(Debug)]
pub struct Forked {
    pub session: SessionId,
    pub leaf: Option<NodeId>,
    /// The text of the prompt that its path ends before, to be edited and sent again.
    pub prompt: Option<String>,
}
