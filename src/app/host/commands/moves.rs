//! Moving the leaf. The files come along only when that is asked for; otherwise a move names those left behind.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use shuvarie::files::{Goal, Report};
use shuvarie::{Content, Edit, Error, Kind, Node, NodeId, Prompt, Session, SessionId, SessionView, Summary};

use super::files::{self, MovesFiles, Restore};
use crate::agent::{Frontend, tools};
use crate::display;
use crate::host::command::Perform;
use crate::host::reports::compare::below;
use crate::host::runner::link::Link;
use crate::host::words::WithFiles;
use crate::host::{Audience, Command, Detail, Event, Host, Outcome, json, reports};

/// Enough for any turn or few; a jump across a whole huge session should not read it all.
const MOST_NODES_READ: usize = 2000;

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

pub struct MoveLeaf {
    pub how: Move,
    pub files: WithFiles,
}

impl From<Move> for Command {
    fn from(how: Move) -> Self {
        MoveLeaf { how, files: WithFiles::default() }.into()
    }
}

pub struct Moved {
    session: SessionId,
    leaf: Option<NodeId>,
    /// The text of the prompt that the path now ends before, to be edited and sent again.
    pub prompt: Option<String>,
    /// The names of that prompt's attachments that will go with the next one.
    pub attachments: Vec<String>,
    /// The files that the abandoned turns wrote.
    files: Vec<String>,
    /// What to tell the user about those, and about commands that the turns ran.
    pub notice: Option<String>,
    /// The files that are now out of step with the path.
    pub pending: Vec<PathBuf>,
    /// If the files were to come along.
    pub restore: Option<Report>,
    /// What else the user would not expect of it.
    pub remarks: Vec<String>,
}

impl Perform for MoveLeaf {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let former = host.chat.session_mut()?.leaf()?;
        let mut summary = None;
        if let Move::ForkSummarized(node) = self.how {
            let at = host.chat.session_mut()?.node(node)?;
            let text = host.chat.with_turn(host.chat.setup.model()?, |turn| turn.summary_before_fork(&at, link))?;
            summary = Some(Summary::new(text, None));
        }
        let mut left_at = None;
        let make_move = |session: &mut Session| step(session, self.how, summary).map(|node| left_at = node);
        let restore = match self.files.with_files {
            true => Some(files::restore(self, host, make_move)?),
            false => make_move(host.chat.session_mut()?).map(|()| None)?,
        };
        let held_back = restore.clone().filter(|restore| !restore.report.applied);
        let mut moved = moved_from(host, former, left_at.and_then(as_prompt), restore, link)?;
        if let (Move::Fork(prompt), Some(_), Audience::CommandLine) = (self.how, &moved.prompt, host.audience) {
            moved.remarks.push(format!("`shuvarie keep {}` goes to the end of its branch instead.", prompt.short()));
        }
        let outcome = moved.outcome(host.audience);
        Ok(match held_back {
            Some(restore) => Outcome { json: outcome.json, ..restore.outcome(host.audience) },
            None => outcome,
        })
    }

    fn waits(&self) -> bool {
        matches!(self.how, Move::ForkSummarized(_))
    }

    fn moves_files(&self) -> Option<&dyn MovesFiles> {
        Some(self)
    }
}

impl MovesFiles for MoveLeaf {
    fn choice(&self) -> WithFiles {
        self.files
    }

    fn choosing(&self, files: WithFiles) -> Option<Command> {
        Some(Self { how: self.how, files }.into())
    }

    fn goal(&self, session: &SessionView) -> shuvarie::Result<Goal> {
        Ok(Goal::Move(match self.how {
            Move::Undo => {
                let last_prompt = session.leaf()?.map(|leaf| session.prompt_of(leaf)).transpose()?.flatten();
                last_prompt.ok_or(Error::NoPrompt)?.parent
            }
            Move::Redo => session.redo_target()?,
            Move::Switch(node) => Some(session.tip(node)?),
            Move::EndOn(node) => Some(node),
            Move::Fork(node) | Move::ForkSummarized(node) => {
                let node = session.node(node)?;
                if node.content.kind() == Kind::Prompt { node.parent } else { Some(node.id) }
            }
        }))
    }
}

impl Moved {
    pub(super) fn outcome(self, audience: Audience) -> Outcome {
        let mut fields =
            json!({ "session": self.session, "leaf": self.leaf, "prompt": self.prompt, "files": self.files });
        if let Some(report) = &self.restore {
            fields["restore"] = json::restore(report);
        }
        let new_end = match (&self.prompt, self.leaf) {
            (Some(prompt), _) => {
                format!("The path now ends before \"{}\".", display::shorten(&display::clean_line(prompt), 60))
            }
            (None, Some(leaf)) => format!("The path now ends on {}.", leaf.short()),
            (None, None) => "The path is now empty.".to_owned(),
        };
        let offer = (!self.pending.is_empty()).then(|| {
            format!("{} brings {} in step.", audience.spell("files restore"), reports::files::named(&self.pending))
        });
        let remarks = [self.notice.clone(), self.restore.as_ref().map(reports::files::restored), offer];
        let stays = self.restore.iter().flat_map(|report| reports::files::what_stays(report, audience));
        Outcome::of(fields)
            .said(new_end)
            .remarks(remarks.into_iter().flatten().chain(stays).chain(self.remarks.clone()))
            .failures(self.restore.as_ref().and_then(files::unresolved))
            .detail(Detail::Moved(Box::new(self)))
    }
}

/// Reports that the leaf has moved away from `former`, and works out what that left behind.
pub(super) fn moved_from(
    host: &mut Host,
    former: Option<NodeId>,
    prompt: Option<Prompt>,
    restore: Option<Restore>,
    link: &mut Link,
) -> Result<Moved> {
    link.event(Event::Moved);
    // An editor does not put an undone prompt back, so its attachments go with no later one.
    let attachments = host.chat.take_back_attachments(prompt.as_ref().filter(|_| host.audience != Audience::Editor));
    let session = host.session().ok_or(Error::NoPrompt)?;
    let leaf = session.leaf()?;
    let abandoned = former.map(|former| abandoned(session, former, leaf)).transpose()?.unwrap_or_default();
    let calls = || abandoned.iter().flat_map(|node| node.content.calls());
    let mut files: Vec<String> = calls().filter_map(|call| Some(call.result.change.as_ref()?.path.clone())).collect();
    files.sort();
    files.dedup();
    let commands = calls().filter(|call| tools::may_have_run_command(call)).count();
    let record = host.workspace().files(session.store());
    let redo = host.audience.spell("redo");
    let has_summary = abandoned.iter().any(|node| node.content.kind() == Kind::Summary);
    let is_in_mid_turn = prompt.is_some() && session.last(1)?.pop().is_some_and(|last| awaits_results(&last));
    let remarks = [
        (has_summary && prompt.is_some())
            .then(|| format!("A summary came after that prompt, and goes with it. {redo} brings both back.")),
        is_in_mid_turn.then(|| {
            format!(
                "That prompt came in the middle of a turn. {} takes back the rest of it.",
                host.audience.spell("undo")
            )
        }),
    ];
    Ok(Moved {
        session: session.id(),
        leaf,
        prompt: prompt.map(|prompt| prompt.text),
        attachments,
        notice: notice(&files, commands as u64).filter(|_| restore.is_none()),
        files,
        pending: record.and_then(|record| record.pending(session, leaf)).unwrap_or_default(),
        restore: restore.map(|restore| restore.report),
        remarks: remarks.into_iter().flatten().collect(),
    })
}

/// Whether the model was about to see the results of `node`'s calls.
fn awaits_results(node: &Node) -> bool {
    !node.content.is_cut() && node.content.as_reply().is_some_and(|reply| reply.awaits_continuation())
}

/// Returns the node that the move was made at, if that may be a prompt to send again.
fn step(session: &mut Session, how: Move, summary: Option<Summary>) -> shuvarie::Result<Option<Node>> {
    match how {
        Move::Undo => return session.undo().map(Some),
        Move::Fork(node) | Move::ForkSummarized(node) => {
            let at = session.node(node)?;
            let mut edit = Edit::new();
            edit.fork(node);
            if let Some(summary) = summary {
                edit.append(summary);
            }
            session.edit(edit)?;
            return Ok(Some(at));
        }
        Move::Redo => session.redo()?,
        Move::Switch(node) => session.set_leaf(Some(session.tip(node)?))?,
        Move::EndOn(node) => session.set_leaf(Some(node))?,
    }
    Ok(None)
}

pub(super) fn as_prompt(node: Node) -> Option<Prompt> {
    if let Content::Prompt(prompt) = node.content { Some(prompt) } else { None }
}

/// The newest of the nodes that were on the path to `former` and are not on the path to `leaf`.
fn abandoned(session: &SessionView, former: NodeId, leaf: Option<NodeId>) -> Result<Vec<Node>> {
    let shared = leaf.map(|leaf| session.common_ancestor(former, leaf)).transpose()?.flatten();
    let shared = shared.map(|shared| session.node(shared)).transpose()?;
    below(session, shared.as_ref(), former, MOST_NODES_READ)
}

fn notice(files: &[String], commands: u64) -> Option<String> {
    let named = reports::files::named(files);
    let wrote = (!files.is_empty()).then(|| format!("wrote {named}"));
    let ran = (commands > 0).then(|| format!("ran {}", display::count(commands, "command")));
    let deeds: Vec<String> = wrote.into_iter().chain(ran).collect();
    (!deeds.is_empty()).then(|| format!("Files are not reverted. The turns left behind {}.", deeds.join(", and ")))
}
