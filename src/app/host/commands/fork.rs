//! `fork`: branching at a node, in this session or into a new one.

use anyhow::Result;
use serde_json::json;
use shuvarie::{NodeId, SessionId, SessionView};

use super::moves::{self, MoveLeaf};
use super::new;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::words::WithFiles;
use crate::host::{Command, Detail, Host, Move, Outcome};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie fork 3fa9
  shuvarie fork 3fa9 --new-session  copy the path into a session of its own")]
pub struct Args {
    /// The start of a node's id, or its label; `shuvarie tree` shows both
    node: String,
    /// Put a summary of the path up to there in its place
    #[arg(long)]
    summarize: bool,
    /// Leave this session as it is, and make another
    #[arg(long, conflicts_with = "with_files")]
    new_session: bool,
    #[command(flatten)]
    files: WithFiles,
}

impl Args {
    /// A plain copy only reads its source, which may be in use. A summary is paid for there.
    pub fn needs_lock(&self) -> bool {
        !self.new_session || self.summarize
    }

    pub fn command(self, source: &SessionView) -> Result<Command> {
        let node = source.find_node(&self.node)?;
        if self.new_session {
            return Ok(ForkSession { of: source.id(), at: Some(node), summarize: self.summarize }.into());
        }
        let how = if self.summarize { Move::ForkSummarized(node) } else { Move::Fork(node) };
        Ok(MoveLeaf { how, files: self.files }.into())
    }
}

/// Copies a path into a new session, and goes on there. Only a summary needs `of` to be the one in hand.
pub struct ForkSession {
    pub of: SessionId,
    /// Without one, the active path.
    pub at: Option<NodeId>,
    pub summarize: bool,
}

impl Perform for ForkSession {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let source = host.chat.store()?.view(self.of)?;
        let node = self.at.map(|at| source.node(at)).transpose()?;
        let fork = match node.as_ref().filter(|_| self.summarize) {
            Some(node) => {
                let summary =
                    host.chat.with_turn(host.chat.setup.model()?, |turn| turn.summary_before_fork(node, link))?;
                source.fork_session_with_summary(self.at, &summary)?
            }
            None => source.fork_session(self.at)?,
        };
        let (session, leaf) = (fork.id(), fork.leaf()?);
        host.chat.hold(fork)?;
        let forked = Outcome::of(json!({ "session": session, "leaf": leaf }))
            .said(format!("Forked into the new session {}.", session.short()))
            .detail(Detail::Forked { prompt: node.and_then(moves::as_prompt).map(|prompt| prompt.text) });
        Ok(new::with_resume_command(forked, session, host))
    }

    fn waits(&self) -> bool {
        self.summarize
    }

    fn leaves(&self, _: Option<SessionId>) -> bool {
        true
    }
}
