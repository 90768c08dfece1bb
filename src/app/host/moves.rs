//! Moving in the tree. Files are never reverted, so each move names those that the turns left behind had written.

use anyhow::Result;
use shuvarie::{Content, Node, NodeId, Session, SessionId, SessionView, Summary};

use super::link::Link;
use super::reports::compare::below;
use super::{Event, Forked, Host, Move};
use crate::agent::{Frontend, tools};
use crate::display;

/// Enough for any turn or few; a jump across a whole huge session should not read it all.
const MOST_NODES_READ: usize = 2000;
const MOST_FILES_NAMED: usize = 12;

#[derive(Debug)]
pub struct Moved {
    pub session: SessionId,
    pub leaf: Option<NodeId>,
    /// The text of the prompt that the path now ends before, to be edited and sent again.
    pub prompt: Option<String>,
    /// The files that the abandoned turns wrote.
    pub files: Vec<String>,
    /// What to tell the user about those, and about commands that the turns ran.
    pub notice: Option<String>,
}

impl Host {
    pub(super) fn move_leaf(&mut self, how: Move, link: &mut Link) -> Result<Moved> {
        let former = self.chat.started()?.leaf()?;
        let left_at = match how {
            Move::ForkSummarized(node) => {
                let at = self.chat.started()?.node(node)?;
                let summary = self.chat.summary_before_fork(&at, link)?;
                self.chat.started()?.fork_with_summary(node, Summary::new(summary, None))?;
                Some(at)
            }
            plain => step(self.chat.started()?, plain)?,
        };
        self.moved_from(former, left_at.and_then(prompt_text), link)
    }

    pub(super) fn fork_for_replay(&mut self, link: &mut Link) -> Result<Moved> {
        let session = self.chat.started()?;
        let former = session.leaf()?;
        session.replay()?;
        self.moved_from(former, None, link)
    }

    pub(super) fn fork_session(
        &mut self,
        of: SessionId,
        at: Option<NodeId>,
        summarize: bool,
        link: &mut Link,
    ) -> Result<Forked> {
        let source = self.chat.store()?.view(of)?;
        let node = at.map(|at| source.node(at)).transpose()?;
        let fork = match node.as_ref().filter(|_| summarize) {
            Some(node) => source.fork_session_with_summary(at, &self.chat.summary_before_fork(node, link)?)?,
            None => source.fork_session(at)?,
        };
        let forked = Forked { session: fork.id(), leaf: fork.leaf()?, prompt: node.and_then(prompt_text) };
        self.chat.hold(fork)?;
        Ok(forked)
    }

    /// Reports that the leaf has moved away from `former`, and works out what that left behind.
    fn moved_from(&mut self, former: Option<NodeId>, prompt: Option<String>, link: &mut Link) -> Result<Moved> {
        link.event(Event::Moved);
        let session = self.chat.started()?;
        let leaf = session.leaf()?;
        let abandoned = former.map(|former| abandoned(session, former, leaf)).transpose()?.unwrap_or_default();

        let calls = || abandoned.iter().flat_map(|node| node.content.calls());
        let mut files: Vec<String> =
            calls().filter_map(|call| Some(call.result.change.as_ref()?.path.clone())).collect();
        files.sort();
        files.dedup();
        let commands = calls().filter(|call| tools::may_have_run_command(call)).count();
        Ok(Moved { session: session.id(), leaf, prompt, notice: notice(&files, commands as u64), files })
    }
}

/// Makes a move that needs no model. Returns the node that it was made at, if that may be a prompt to send again.
fn step(session: &mut Session, how: Move) -> shuvarie::Result<Option<Node>> {
    match how {
        Move::Undo => return session.undo().map(Some),
        Move::Fork(node) | Move::ForkSummarized(node) => {
            let at = session.node(node)?;
            session.fork(node)?;
            return Ok(Some(at));
        }
        Move::Redo => session.redo()?,
        Move::Switch(node) => session.set_leaf(Some(session.tip(node)?))?,
        Move::EndOn(node) => session.set_leaf(Some(node))?,
    }
    Ok(None)
}

fn prompt_text(node: Node) -> Option<String> {
    if let Content::Prompt(prompt) = node.content { Some(prompt.text) } else { None }
}

/// The newest of the nodes that were on the path to `former` and are not on the path to `leaf`.
fn abandoned(session: &SessionView, former: NodeId, leaf: Option<NodeId>) -> Result<Vec<Node>> {
    let shared = leaf.map(|leaf| session.common_ancestor(former, leaf)).transpose()?.flatten();
    let shared = shared.map(|shared| session.node(shared)).transpose()?;
    below(session, shared.as_ref(), former, MOST_NODES_READ)
}

fn notice(files: &[String], commands: u64) -> Option<String> {
    let mut named =
        files.iter().take(MOST_FILES_NAMED).map(|file| display::clean_line(file)).collect::<Vec<_>>().join(", ");
    if files.len() > MOST_FILES_NAMED {
        named += &format!(" and {} more", files.len() - MOST_FILES_NAMED);
    }
    let wrote = (!files.is_empty()).then(|| format!("wrote {named}"));
    let ran = (commands > 0).then(|| format!("ran {}", display::count(commands, "command")));
    let deeds: Vec<String> = wrote.into_iter().chain(ran).collect();
    (!deeds.is_empty()).then(|| format!("Files are not reverted. The turns left behind {}.", deeds.join(", and ")))
}
