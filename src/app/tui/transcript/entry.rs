//! A node, cut into the blocks that are laid out one at a time.

use anyhow::Result;
use shuvarie::{Content, Delta, Exclusion, Node, NodeId, Part, ReplyState, SessionView, ToolStatus};

use crate::tui::markdown::{Piece, split};
use crate::tui::text;

pub struct Entry {
    pub node: Node,
    /// Which of how many siblings it is, if it has any.
    pub branch: Option<(usize, usize)>,
    pub exclusion: Option<Exclusion>,
    pub blocks: Vec<Block>,
    /// What its turn or its branch did to the files, where that is shown.
    patch: String,
}

/// A block holds all that its layout depends on and can change, so an equal block has the same rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// The space above a node, with its marks.
    Head,
    Gap,
    Text {
        source: Source,
        piece: Piece,
    },
    /// The one line that a tool call folds to.
    Call {
        part: usize,
        status: ToolStatus,
        output_bytes: usize,
    },
    Media {
        part: usize,
    },
    Foot {
        state: ReplyState,
        turn: Turn,
    },
}

/// A text in a node. The number is that of a reply's part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Body,
    Patch,
    Prose(usize),
    Reasoning(usize),
    Output(usize),
    Diff(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    GoesOn,
    /// With how long it took, if all of it is known.
    Ends(Option<u64>),
}

/// What to show of a node that may not fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Focus {
    Start,
    /// The tool call of this number.
    Call(usize),
    /// What a search matched, as it is spelled in the node.
    Words(Vec<String>),
}

impl Entry {
    pub fn new(node: Node, branch: Option<(usize, usize)>) -> Self {
        let mut entry = Self { node, branch, exclusion: None, blocks: vec![Block::Head], patch: String::new() };
        match entry.node.content.as_reply() {
            Some(_) => entry.cut_parts(0, None),
            None => entry.cut_text(Source::Body, Piece::default()),
        }
        entry.add_foot();
        entry
    }

    #[must_use]
    pub fn with_patch(mut self, patch: String) -> Self {
        if !patch.is_empty() {
            self.patch = patch;
            let foot = self.blocks.pop();
            self.blocks.push(Block::Gap);
            self.cut_text(Source::Patch, Piece::default());
            self.blocks.extend(foot);
        }
        self
    }

    /// A patch by itself. `node` only gives it an id.
    pub fn of_patch(node: Node, patch: String) -> Self {
        let mut entry = Self { node, branch: None, exclusion: None, blocks: vec![Block::Gap], patch };
        entry.cut_text(Source::Patch, Piece::default());
        entry
    }

    /// What `branch` is for `node`.
    pub fn rank(session: &SessionView, node: &Node) -> Result<Option<(usize, usize)>> {
        let siblings = session.children(node.parent)?;
        let rank = siblings.iter().position(|sibling| *sibling == node.id).filter(|_| siblings.len() > 1);
        Ok(rank.map(|rank| (rank + 1, siblings.len())))
    }

    pub fn id(&self) -> NodeId {
        self.node.id
    }

    pub fn parts(&self) -> &[Part] {
        self.node.content.as_reply().map_or(&[], |reply| &reply.parts)
    }

    pub fn text(&self, source: Source) -> &str {
        let part = match source {
            Source::Patch => return &self.patch,
            Source::Body => {
                return match &self.node.content {
                    Content::Prompt(prompt) => prompt.text.trim_end(),
                    Content::Summary(summary) => &summary.text,
                    Content::Note(note) => note.text.trim(),
                    Content::Reply(_) => "",
                };
            }
            Source::Prose(part) | Source::Reasoning(part) | Source::Output(part) | Source::Diff(part) => part,
        };
        match (&self.parts()[part], source) {
            (Part::Text(text), _) => text,
            (Part::Reasoning(reasoning), _) => &reasoning.text,
            (Part::Call(call), Source::Diff(_)) => {
                call.result.change.as_ref().map_or("", |change| text::hunks(&change.diff))
            }
            (Part::Call(call), _) => &call.result.output,
            _ => "",
        }
    }

    /// Mirrors an open reply. This costs what was added, however long the reply has become.
    pub fn apply(&mut self, deltas: Vec<Delta>) {
        let Content::Reply(reply) = &mut self.node.content else { return };
        let unfinished = |part: &Part| matches!(part, Part::Call(call) if !call.result.status.is_final());
        let first = reply.parts.iter().position(unfinished).unwrap_or(reply.parts.len().saturating_sub(1));
        let only_adds = deltas.iter().all(|delta| !matches!(delta, Delta::CallFinished(_)));
        deltas.into_iter().for_each(|delta| reply.apply(delta));

        let from = self.blocks.iter().position(|block| block.part().is_some_and(|part| part >= first));
        let mut old = self.blocks.split_off(from.unwrap_or(self.blocks.len() - 1));
        old.retain(|block| only_adds && block.part() == Some(first) && matches!(block, Block::Text { .. }));
        if self.blocks.last() == Some(&Block::Gap) {
            self.blocks.pop();
        }
        self.cut_parts(first, Some(old));
        self.add_foot();
    }

    /// `known` has the pieces that the first of these parts had before it grew.
    fn cut_parts(&mut self, first: usize, mut known: Option<Vec<Block>>) {
        for part in first..self.parts().len() {
            let known = known.take().unwrap_or_default();
            let (source, call) = match &self.parts()[part] {
                Part::Text(_) => (Source::Prose(part), None),
                Part::Reasoning(_) => (Source::Reasoning(part), None),
                Part::Call(call) => {
                    let (status, output_bytes) = (call.result.status, call.result.output.len());
                    let has_diff = !self.text(Source::Diff(part)).is_empty();
                    let source = if has_diff { Source::Diff(part) } else { Source::Output(part) };
                    (source, Some(Block::Call { part, status, output_bytes }))
                }
                _ => {
                    self.blocks.push(Block::Media { part });
                    continue;
                }
            };
            let is_blank = self.text(source).trim_start().is_empty();
            let follows_call =
                self.blocks.last().and_then(Block::part).map(|last| matches!(self.parts()[last], Part::Call(_)));
            match (follows_call, call.is_some()) {
                (None, _) | (Some(true), true) => {}
                (_, false) if is_blank => {}
                _ => self.blocks.push(Block::Gap),
            }
            self.blocks.extend(call);
            if !is_blank {
                let had_pieces = !known.is_empty();
                self.blocks.extend(known);
                match self.blocks.pop_if(|_| had_pieces) {
                    Some(Block::Text { piece, .. }) => self.cut_text(source, piece),
                    _ => self.cut_text(source, Piece::default()),
                }
            }
        }
    }

    fn cut_text(&mut self, source: Source, from: Piece) {
        let pieces = split(self.text(source), from);
        self.blocks.extend(pieces.into_iter().map(|piece| Block::Text { source, piece }));
    }

    fn add_foot(&mut self) {
        let state = self.node.content.as_reply().map_or(ReplyState::Complete, |reply| reply.state);
        self.blocks.push(Block::Foot { state, turn: Turn::GoesOn });
    }

    pub fn set_turn(&mut self, now: Turn) {
        if let Some(Block::Foot { turn, .. }) = self.blocks.last_mut() {
            *turn = now;
        }
    }

    /// The block to start the screen with for `focus`, and whether it takes unfolding to see that.
    pub fn find(&self, focus: &Focus) -> Option<(usize, bool)> {
        let mut blocks = self.blocks.iter().enumerate();
        match focus {
            Focus::Start => None,
            Focus::Call(nth) => blocks
                .filter(|(_, block)| matches!(block, Block::Call { .. }))
                .nth(*nth)
                .map(|(index, _)| (index, true)),
            Focus::Words(words) => blocks.find_map(|(index, block)| {
                let (text, is_first) = match block {
                    Block::Text { source, piece } => (&self.text(*source)[piece.bytes.clone()], piece.bytes.start == 0),
                    Block::Call { part, .. } => match &self.parts()[*part] {
                        Part::Call(call) => (call.arguments.as_str(), false),
                        _ => return None,
                    },
                    _ => return None,
                };
                let is_prose = matches!(block, Block::Text { source: Source::Body | Source::Prose(_), .. });
                let unfolds = !is_prose || self.lines_when_folded().is_some();
                // With the call or the marks that head it.
                text.contains(words.first()?.as_str()).then_some((index - usize::from(is_first), unfolds))
            }),
        }
    }

    /// How much of its text shows while it is folded, unless all does.
    pub fn lines_when_folded(&self) -> Option<usize> {
        const LONG_LINES: usize = 24;
        match &self.node.content {
            Content::Note(note) if note.text.starts_with("$ ") || note.text.starts_with("$$ ") => Some(LONG_LINES),
            Content::Note(_) => Some(1),
            Content::Prompt(prompt) => prompt.text.lines().nth(LONG_LINES).map(|_| LONG_LINES / 4),
            _ => None,
        }
    }

    /// Whether folding hides `block` altogether.
    pub fn folds_away(&self, block: &Block) -> bool {
        match block {
            Block::Text { source: Source::Output(_) | Source::Diff(_), .. } => true,
            Block::Text { piece, .. } => self.lines_when_folded().is_some() && piece.bytes.start > 0,
            _ => false,
        }
    }
}

impl Block {
    pub fn part(&self) -> Option<usize> {
        match self {
            Self::Call { part, .. } | Self::Media { part } => Some(*part),
            Self::Text { source, .. } => match source {
                Source::Prose(part) | Source::Reasoning(part) | Source::Output(part) | Source::Diff(part) => {
                    Some(*part)
                }
                Source::Body | Source::Patch => None,
            },
            Self::Head | Self::Gap | Self::Foot { .. } => None,
        }
    }
}

#[cfg(test)]
#[allow(clippy::disallowed_methods, reason = "fixtures write sessions")]
mod tests {
    use shuvarie::{FileChange, Reply, Store, ToolCall, ToolResult};

    use super::*;

    #[test]
    fn a_reply_that_streamed_has_the_blocks_of_one_that_was_read() {
        let mut session = Store::in_memory().unwrap().create_session().unwrap();
        let id = session.open_reply(Reply::default()).unwrap();
        let empty = session.node(id).unwrap();
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let mut entry = Entry::new(empty.clone(), None);
            for _ in 0..30 {
                let mut delta = || {
                    let text = ["\n", "word ", "a paragraph\n\n"][random.usize(..3)].repeat(random.usize(..200));
                    let mut result = ToolResult::new(ToolStatus::Ok, "done");
                    result.change = random.bool().then(|| FileChange::new("a", text.clone()));
                    match random.u8(..9) {
                        0..3 => Delta::Text(text),
                        3 => Delta::Reasoning(text),
                        4 => Delta::Call(ToolCall::new("1", "run_shell", "{}")),
                        5 => Delta::CallStarted,
                        6 | 7 => Delta::CallOutput(text),
                        _ => Delta::CallFinished(result),
                    }
                };
                entry.apply(vec![delta(), delta()]);
                assert_eq!(entry.blocks, Entry::new(entry.node.clone(), None).blocks);
            }
        }
    }
}
