//! Moving in the tree. Files are never reverted, so each move names those that the turns left behind had written.

use anyhow::Result;
use shuvarie::{Content, Node, NodeId, Session, SessionView};

use super::Chat;
use crate::display;

/// Enough for any turn or few; a jump across a whole huge session should not read it all.
const MOST_NODES_READ: usize = 2000;
const MOST_FILES_NAMED: usize = 12;

#[derive(Debug, Default)]
pub struct Moved {
    pub leaf: Option<NodeId>,
    /// The text of the prompt that the path now ends before, to be edited and sent again.
    pub prompt: Option<String>,
    /// The files that the abandoned turns wrote.
    pub files: Vec<String>,
    /// What to tell the user about those, and about commands that the turns ran.
    pub notice: Option<String>,
}

impl Chat {
    pub fn undo(&mut self) -> Result<Moved> {
        self.moving(|session| Ok(prompt_text(session.undo()?)))
    }

    pub fn redo(&mut self) -> Result<Moved> {
        self.moving(|session| Ok(session.redo().map(|()| None)?))
    }

    /// At a prompt, the path ends before it; at any other node, on it.
    pub fn fork(&mut self, node: NodeId) -> Result<Moved> {
        self.moving(|session| {
            let at = session.node(node)?;
            session.fork(node)?;
            Ok(prompt_text(at))
        })
    }

    /// Goes to the end of the newest branch under `node`.
    pub fn switch_to(&mut self, node: NodeId) -> Result<Moved> {
        self.moving(|session| Ok(session.set_leaf(Some(session.tip(node)?)).map(|()| None)?))
    }

    /// Ends the active path exactly on `node`, even if it is a prompt.
    pub fn end_on(&mut self, node: NodeId) -> Result<Moved> {
        self.moving(|session| Ok(session.set_leaf(Some(node)).map(|()| None)?))
    }

    pub(super) fn moving(&mut self, step: impl FnOnce(&mut Session) -> Result<Option<String>>) -> Result<Moved> {
        let session = self.started()?;
        let former = session.leaf()?;
        let prompt = step(session)?;
        session.store().sync()?;
        let leaf = session.leaf()?;
        let abandoned = former.map(|former| abandoned(session, former, leaf)).transpose()?.unwrap_or_default();

        let calls = || abandoned.iter().flat_map(|node| node.content.calls());
        let mut files: Vec<String> =
            calls().filter_map(|call| Some(call.result.change.as_ref()?.path.clone())).collect();
        files.sort();
        files.dedup();
        let commands = calls().filter(|call| super::tools::may_have_run_command(call)).count();
        Ok(Moved { leaf, prompt, notice: notice(&files, commands as u64), files })
    }
}

pub(super) fn prompt_text(node: Node) -> Option<String> {
    if let Content::Prompt(prompt) = node.content { Some(prompt.text) } else { None }
}

/// The newest of the nodes that were on the path to `former` and are not on the path to `leaf`.
fn abandoned(session: &SessionView, former: NodeId, leaf: Option<NodeId>) -> Result<Vec<Node>> {
    let shared = leaf.map(|leaf| session.common_ancestor(former, leaf)).transpose()?.flatten();
    let shared = shared.map(|shared| session.node(shared)).transpose()?;
    below(session, shared.as_ref(), former, MOST_NODES_READ)
}

/// The path from just under `top` down to `end`, with at most `most` nodes before `end`.
pub fn below(session: &SessionView, top: Option<&Node>, end: NodeId, most: usize) -> Result<Vec<Node>> {
    let last = session.node(end)?;
    let Some(between) = last.depth.checked_sub(top.map_or(0, |top| top.depth + 1)) else { return Ok(Vec::new()) };
    let mut nodes = session.before(end, most.min(between as usize))?;
    nodes.push(last);
    Ok(nodes)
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
