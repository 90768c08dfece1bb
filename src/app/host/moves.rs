//! Moving in the tree. The files come along only when that is asked for; otherwise a move names those left behind.

use std::path::PathBuf;

use anyhow::Result;
use shuvarie::files::Report;
use shuvarie::{Content, Edit, Error, Node, NodeId, Prompt, Session, SessionId, SessionView, Summary};

use super::link::Link;
use super::reports::compare::below;
use super::reports::files;
use super::{Carry, Event, Forked, Host, Move, TurnEnd};
use crate::agent::{Frontend, tools};
use crate::display;

/// Enough for any turn or few; a jump across a whole huge session should not read it all.
const MOST_NODES_READ: usize = 2000;

#[derive(Debug)]
pub struct Moved {
    pub session: SessionId,
    pub leaf: Option<NodeId>,
    /// The text of the prompt that the path now ends before, to be edited and sent again.
    pub prompt: Option<String>,
    /// The names of that prompt's attachments that will go with the next one.
    pub attachments: Vec<String>,
    /// The files that the abandoned turns wrote.
    pub files: Vec<String>,
    /// What to tell the user about those, and about commands that the turns ran.
    pub notice: Option<String>,
    /// The files that are now out of step with the path.
    pub pending: Vec<PathBuf>,
    /// If the files were to come along. If that was refused, the leaf has not moved.
    pub restore: Option<Box<Restore>>,
}

/// A restore of files, done or refused.
#[derive(Debug)]
pub struct Restore {
    pub what: Carry,
    pub report: Report,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Files {
    Stay,
    Follow { force: bool },
}

impl Host {
    pub(super) fn move_leaf(&mut self, how: Move, files: Files, link: &mut Link) -> Result<Moved> {
        self.chat.recover_files()?;
        let former = self.chat.started()?.leaf()?;
        let mut summary = None;
        if let Move::ForkSummarized(node) = how {
            let at = self.chat.started()?.node(node)?;
            summary = Some(Summary::new(self.chat.summary_before_fork(&at, link)?, None));
        }
        let mut left_at = None;
        let make_move = |session: &mut Session| step(session, how, summary).map(|node| left_at = node);
        let restore = match files {
            Files::Stay => make_move(self.chat.started()?).map(|()| None)?,
            Files::Follow { force } => Some(self.restore_files(Carry::Move(how), force, make_move)?),
        };
        self.moved_from(former, left_at.and_then(as_prompt), restore, link)
    }

    pub(super) fn replay(&mut self, files: Files, link: &mut Link) -> Result<TurnEnd> {
        self.chat.model()?;
        let record = self.chat.recover_files()?;
        let former = self.chat.started()?.leaf()?;
        let restore = match files {
            Files::Stay => self.replay_over_the_files(record).map(|()| None)?,
            Files::Follow { force } => {
                Some(self.restore_files(Carry::Replay, force, |session| session.replay().map(drop))?)
            }
        };
        if let Some(Restore { report, .. }) = restore.as_ref().filter(|restore| restore.report.refused) {
            link.event(Event::FilesRestored(Box::new(report.clone())));
            return Err(files::refusal(report));
        }
        let moved = self.moved_from(former, None, restore, link)?;
        self.chat.announce_prompt(link)?;
        if let Some(event) = moved
            .restore
            .map(|restore| Event::FilesRestored(Box::new(restore.report)))
            .or(moved.notice.map(Event::Notice))
        {
            link.event(event);
        }
        self.chat.run_turn(link)
    }

    /// The copy of the prompt says what the turn that it replaces has left in the files.
    fn replay_over_the_files(&mut self, record: Option<shuvarie::files::Files>) -> Result<()> {
        let prompt = self.chat.started()?.prompt_to_replay()?;
        let Content::Prompt(mut copy) = prompt.content else { return Err(Error::NoPrompt.into()) };
        copy.remark = self.chat.remark_on_files(record.as_ref(), prompt.parent);
        let mut edit = Edit::new();
        edit.fork(prompt.id);
        edit.append(copy);
        Ok(self.chat.started()?.edit(edit)?)
    }

    pub(super) fn restore_files(
        &mut self,
        what: Carry,
        force: bool,
        move_leaf: impl FnOnce(&mut Session) -> shuvarie::Result<()>,
    ) -> Result<Restore> {
        self.chat.recover_files()?;
        let workspace = self.workspace().clone();
        let session = self.chat.started()?;
        let goal = files::goal(session, what)?;
        Ok(Restore { what, report: workspace.files(session.store())?.restore(session, goal, force, move_leaf)? })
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
        let forked = Forked {
            session: fork.id(),
            leaf: fork.leaf()?,
            prompt: node.and_then(as_prompt).map(|prompt| prompt.text),
        };
        self.chat.hold(fork)?;
        Ok(forked)
    }

    /// Reports that the leaf has moved away from `former`, and works out what that left behind.
    pub(super) fn moved_from(
        &mut self,
        former: Option<NodeId>,
        prompt: Option<Prompt>,
        restore: Option<Restore>,
        link: &mut Link,
    ) -> Result<Moved> {
        link.event(Event::Moved);
        let attachments = self.chat.take_back_attachments(prompt.as_ref());
        let prompt = prompt.map(|prompt| prompt.text);
        let workspace = self.workspace().clone();
        let session = self.chat.started()?;
        let leaf = session.leaf()?;
        let abandoned = former.map(|former| abandoned(session, former, leaf)).transpose()?.unwrap_or_default();

        let calls = || abandoned.iter().flat_map(|node| node.content.calls());
        let mut files: Vec<String> =
            calls().filter_map(|call| Some(call.result.change.as_ref()?.path.clone())).collect();
        files.sort();
        files.dedup();
        let commands = calls().filter(|call| tools::may_have_run_command(call)).count();
        let notice = notice(&files, commands as u64).filter(|_| restore.is_none());
        let pending =
            workspace.files(session.store()).and_then(|files| files.pending(session, leaf)).unwrap_or_default();
        Ok(Moved {
            session: session.id(),
            leaf,
            prompt,
            attachments,
            files,
            notice,
            pending,
            restore: restore.map(Box::new),
        })
    }
}

/// Returns the node that the move was made at, if that may be a prompt to send again.
fn step(session: &mut Session, how: Move, summary: Option<Summary>) -> shuvarie::Result<Option<Node>> {
    match how {
        Move::Undo => return session.undo().map(Some),
        Move::Fork(node) | Move::ForkSummarized(node) => {
            let at = session.node(node)?;
            match summary {
                Some(summary) => drop(session.fork_with_summary(node, summary)?),
                None => drop(session.fork(node)?),
            }
            return Ok(Some(at));
        }
        Move::Redo => session.redo()?,
        Move::Switch(node) => session.set_leaf(Some(session.tip(node)?))?,
        Move::EndOn(node) => session.set_leaf(Some(node))?,
    }
    Ok(None)
}

fn as_prompt(node: Node) -> Option<Prompt> {
    if let Content::Prompt(prompt) = node.content { Some(prompt) } else { None }
}

/// The newest of the nodes that were on the path to `former` and are not on the path to `leaf`.
fn abandoned(session: &SessionView, former: NodeId, leaf: Option<NodeId>) -> Result<Vec<Node>> {
    let shared = leaf.map(|leaf| session.common_ancestor(former, leaf)).transpose()?.flatten();
    let shared = shared.map(|shared| session.node(shared)).transpose()?;
    below(session, shared.as_ref(), former, MOST_NODES_READ)
}

fn notice(files: &[String], commands: u64) -> Option<String> {
    let named = super::reports::files::named(files);
    let wrote = (!files.is_empty()).then(|| format!("wrote {named}"));
    let ran = (commands > 0).then(|| format!("ran {}", display::count(commands, "command")));
    let deeds: Vec<String> = wrote.into_iter().chain(ran).collect();
    (!deeds.is_empty()).then(|| format!("Files are not reverted. The turns left behind {}.", deeds.join(", and ")))
}
