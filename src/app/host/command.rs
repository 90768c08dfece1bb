//! A change that a front end asks for.

use std::sync::Arc;

use anyhow::Result;
use shuvarie::SessionId;

use super::commands::files::MovesFiles;
use super::runner::link::Link;
use super::{Enclosed, Host, Outcome};

/// A command's handler. Unless it names another session, a command is about the one in hand.
pub(super) trait Perform: Send + Sync + 'static {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome>;

    /// Whether it means to let go of `held`, the session in hand.
    fn leaves(&self, _held: Option<SessionId>) -> bool {
        false
    }

    /// For a command whose row says that it can wait: whether it does with these arguments.
    fn waits(&self) -> bool {
        true
    }

    /// False if it syncs the store by itself, or changes nothing worth keeping.
    fn needs_sync(&self) -> bool {
        true
    }

    /// The prompt that it sends.
    fn prompt(&self) -> Option<&str> {
        None
    }

    fn moves_files(&self) -> Option<&dyn MovesFiles> {
        None
    }

    /// The same command with these files attached to its prompt, if it has one.
    fn enclosing(&self, _files: Vec<Enclosed>) -> Option<Command> {
        None
    }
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
    /// It changes only what the host shares with the running turn, and so waits for nothing.
    AtOnce,
}

/// A handler with its row of the [`table`](super::table), which is the only way to make one.
#[derive(Clone)]
pub struct Command {
    pub(super) handler: Arc<dyn Perform>,
    /// For the log, which holds nothing that the user wrote.
    pub(super) name: &'static str,
    pub(super) during_turn: DuringTurn,
    pub(super) activity: Option<&'static str>,
}

impl Command {
    /// `held` is the session in hand.
    pub fn during_turn(&self, held: Option<SessionId>) -> DuringTurn {
        let leaves = self.during_turn == DuringTurn::Wait && self.handler.leaves(held);
        if leaves { DuringTurn::Interrupt } else { self.during_turn }
    }

    /// Whether it takes the user to another place in the tree, or to another session.
    pub fn goes_elsewhere(&self) -> bool {
        self.during_turn == DuringTurn::Interrupt
    }

    /// What it is doing while it waits on a model, a program or a remote. Such a command can be interrupted.
    pub fn activity(&self) -> Option<&'static str> {
        self.activity.filter(|_| self.handler.waits())
    }

    pub fn moves_files(&self) -> Option<&dyn MovesFiles> {
        self.handler.moves_files()
    }

    /// A command with no prompt takes only the files' names, which are among its arguments.
    pub fn enclosing(self, files: Vec<Enclosed>) -> Self {
        self.handler.enclosing(files).unwrap_or(self)
    }
}
