//! Summaries. Compaction only ever appends one, and only once it is whole.
//!
//! History that is larger than the window is summarised in pieces, each building on the summary of those before it.

use std::fmt::Write;

use anyhow::Result;
use shuvarie::request::{self, Request};
use shuvarie::{Content, Context, Kind, Node, NodeId, Note, Part, Purpose, SessionView, Summary};

use super::fitting::CONTEXT_BYTES;
use crate::agent::tools::todo::TodoList;
use crate::agent::turn::report_appended;
use crate::agent::{Event, Frontend, Turn};
use crate::display;
use crate::error::failure;
use crate::provider::{Failure, FailureKind, Stop};

/// With [`PIECE_TOKENS`], bounds what one compaction can cost, however large an import is.
const MOST_PIECES: usize = 24;
const PIECE_TOKENS: u64 = 64_000;
const SUMMARY_TOKENS: u64 = 8192;
/// Lower than the usual estimate of four, so that code and unspaced scripts do not overflow a piece.
const BYTES_A_TOKEN: u64 = 3;
/// The summariser needs to know what a call found, not all that it printed.
const RESULT_CHARS: usize = 2000;
/// How often the pieces are halved for a server that counts more tokens than we do.
const MOST_HALVINGS: u32 = 2;

/// In the details of the note that starts with [`FAILED`].
const FAILED_MODEL: &str = "failed_model";
const FAILED: &str = "Compaction failed";
/// For how many nodes a model that could not summarise is not asked again, unless the user asks.
const NODES_AFTER_FAILURE: u32 = 40;

const INSTRUCTION: &str = "You summarise a conversation between a user and a coding agent, so that the agent can go on \
    from the summary alone. Keep the user's goals and constraints, decisions and their reasons, exact names of files, \
    commands and errors, what is done and what is left. Do not answer or continue the conversation.";

const BRANCH_INSTRUCTION: &str = "This was a side branch. Say what was tried, what worked, what failed and why.";

/// What a compaction did.
#[derive(Debug)]
pub struct Compacted {
    pub summary: NodeId,
    /// How many nodes it stands for, besides an earlier summary.
    pub summarised: u64,
    /// How many stay word for word.
    pub kept: u64,
}

impl Turn {
    /// Summarises older history now. When all of it is recent, that is all but the last turn.
    pub fn compact(&mut self, instruction: Option<&str>, frontend: &mut dyn Frontend) -> Result<Compacted> {
        let window = self.window(&frontend.interrupt());
        let context = self.context(window)?;
        let last_turn = || context.nodes.iter().rposition(|node| node.content.kind() == Kind::Prompt).unwrap_or(0);
        let cut = Some(self.cut_point(&context, window, self.tokens_to_keep(window)))
            .filter(|cut| *cut > 0)
            .unwrap_or_else(last_turn);
        if cut == 0 {
            return Err(failure("there is nothing to compact", "the context holds no more than its last turn"));
        }
        self.compact_at(&context, cut, instruction, frontend)
    }

    /// A summary of the path that forking at `node` would leave.
    pub fn summary_before_fork(&mut self, node: &Node, frontend: &mut dyn Frontend) -> Result<String> {
        let end = if node.content.kind() == Kind::Prompt { node.parent } else { Some(node.id) };
        let end = end.ok_or_else(|| {
            failure("there is nothing before that prompt to summarise", "fork there without a summary")
        })?;
        let window = self.window(&frontend.interrupt());
        let context =
            self.branch.session().clipped_context(Some(end), CONTEXT_BYTES, self.setup.result_chars(window))?;
        self.summarise(&context, context.nodes.len(), None, frontend)
    }

    /// What the branch of `from` that runs through `node` learned below `shared`, where it parts from the active path.
    pub fn summary_of_branch(
        &mut self,
        from: &SessionView,
        node: NodeId,
        shared: Option<NodeId>,
        frontend: &mut dyn Frontend,
    ) -> Result<String> {
        let mut context = from.clipped_context(Some(from.tip(node)?), CONTEXT_BYTES, RESULT_CHARS)?;
        let top = shared.map(|shared| from.node(shared)).transpose()?.map_or(0, |shared| shared.depth + 1);
        context.nodes.retain(|node| node.depth >= top);
        context.summary.take_if(|summary| summary.depth < top);
        if context.nodes.is_empty() && context.summary.is_none() {
            return Err(failure("that branch has nothing that the active path lacks", "pick a node of another branch"));
        }
        self.summarise(&context, context.nodes.len(), Some(BRANCH_INSTRUCTION), frontend)
    }

    /// A failure that will not pass by itself would otherwise be paid for again at every turn.
    pub(super) fn note_failed_compaction(&mut self, error: &anyhow::Error, frontend: &mut dyn Frontend) -> Result<()> {
        if !matches!(Failure::kind_of(error), Some(FailureKind::Passing { .. } | FailureKind::Unreachable)) {
            let text = format!("{FAILED} with {}, so it rests for a while. /compact tries again.", self.model);
            let mut note = Note::new(text, false);
            note.details = Some(serde_json::json!({ FAILED_MODEL: self.model.to_string() }));
            let note = self.branch.append(note)?;
            report_appended(self.branch.session(), note, frontend)?;
        }
        Ok(())
    }

    pub(super) fn compaction_failed_lately(&self) -> Result<bool> {
        let session = self.branch.session();
        let Some((note, tip)) = session.notes_starting_with(FAILED, 1)?.pop().zip(self.branch.tip()) else {
            return Ok(false);
        };
        let shuvarie::Content::Note(Note { details: Some(details), .. }) = &note.content else { return Ok(false) };
        Ok(details[FAILED_MODEL] == self.model.to_string()
            && session.node(tip)?.depth < note.depth + NODES_AFTER_FAILURE
            && session.common_ancestor(note.id, tip)? == Some(note.id))
    }

    /// Appends a summary of `context` up to `cut`.
    pub(super) fn compact_at(
        &mut self,
        context: &Context,
        cut: usize,
        instruction: Option<&str>,
        frontend: &mut dyn Frontend,
    ) -> Result<Compacted> {
        let mut text = self.summarise(context, cut, instruction, frontend)?;
        let window = self.window(&frontend.interrupt());
        let session = self.branch.session().clone();
        // A cut inside the last turn takes its prompt, and no summariser can be trusted to keep that.
        if !context.nodes[cut..].iter().any(|node| node.content.kind() == Kind::Prompt)
            && let Some(last) = context.nodes.last()
            && let Some(task) = session.prompt_of(last.id)?
            && self.branch.exclusions()?.of(task.id).is_none()
        {
            let task = task.content.text();
            // In columns, and so about a twentieth of the window.
            let task = display::shorten(task.trim(), window.tokens as usize / 5);
            if !text.contains(&*task) {
                text += &format!("\n\nThe user's latest request was:\n\n{task}");
            }
        }
        let todo = TodoList::at(&session, self.branch.tip())?;
        if todo.current().is_some() {
            text += &format!("\n\nYour to-do list is:\n\n{todo}");
        }
        let summary = self.branch.append(Summary::new(text, context.nodes.get(cut).map(|kept| kept.id)))?;
        session.store().sync()?;
        report_appended(&session, summary, frontend)?;
        Ok(Compacted { summary, summarised: cut as u64, kept: (context.nodes.len() - cut) as u64 })
    }

    fn summarise(
        &mut self,
        context: &Context,
        cut: usize,
        instruction: Option<&str>,
        frontend: &mut dyn Frontend,
    ) -> Result<String> {
        if self.model.is_echo() {
            return Err(failure("the built-in echo model cannot summarise", self.setup.how_to_connect()));
        }
        frontend.event(Event::Compacting);
        let mut halvings = 0;
        loop {
            let outcome = self.summarise_in_pieces((context, cut), instruction, halvings, frontend);
            match outcome.as_ref().err().and_then(Failure::kind_of) {
                Some(FailureKind::Overflow { window }) if halvings < MOST_HALVINGS => {
                    self.setup.windows.learn(&self.model, window);
                    halvings += 1;
                }
                _ => return outcome,
            }
        }
    }

    fn summarise_in_pieces(
        &mut self,
        (context, cut): (&Context, usize),
        instruction: Option<&str>,
        halvings: u32,
        frontend: &mut dyn Frontend,
    ) -> Result<String> {
        let window = u64::from(self.window(&frontend.interrupt()).tokens);
        let summary_tokens = (window / 5).clamp(1, SUMMARY_TOKENS);
        // A small part of the limit, since a summary that reaches it is thrown away.
        let mut request_words = format!("Write the summary in at most {} words.", (summary_tokens / 5).max(30));
        if let Some(instruction) = instruction {
            request_words += &format!(" The user asks: {instruction}");
        }
        let overhead = (INSTRUCTION.len() + request_words.len() + 200) as u64 / BYTES_A_TOKEN;
        // Each request holds the summary so far and a piece, and leaves room for the next summary.
        let piece_tokens = window.saturating_sub(2 * summary_tokens + overhead).min(PIECE_TOKENS) >> halvings;
        let piece_bytes = (piece_tokens * BYTES_A_TOKEN).max(256) as usize;

        let (mut history, left_out) = newest_text(&context.nodes[..cut], piece_bytes * MOST_PIECES * 9 / 10);
        let mut summary = context.summary_text().unwrap_or_default().to_owned();
        // An imported summary, or one from a model with a larger window, is history like any other.
        if request::estimate_tokens(&summary) > summary_tokens {
            history.insert_str(0, &format!("[Earlier summary]\n{}\n\n", std::mem::take(&mut summary)));
        }
        let pieces = split(&history, piece_bytes);
        let skipped = pieces.len().saturating_sub(MOST_PIECES);
        for piece in &pieces[skipped..] {
            let earlier = if summary.is_empty() {
                String::new()
            } else {
                format!("<summary-so-far>\n{summary}\n</summary-so-far>\n\n")
            };
            let merge = if summary.is_empty() {
                ""
            } else {
                "Merge the summary so far and the conversation into one summary. "
            };
            let request = Request::question(
                INSTRUCTION,
                format!("{earlier}<conversation>\n{piece}\n</conversation>\n\n{merge}{request_words}"),
            );
            summary = match self.request_text((&request, summary_tokens as u32), Purpose::Summary, frontend)? {
                (_, Stop::Early(why)) => {
                    return Err(failure(
                        format!("the summary was cut off: {why}"),
                        "try again, or ask for a shorter one",
                    ));
                }
                (_, Stop::Paused) => return Err(failure("the provider broke the summary off", "try again")),
                (text, Stop::Finished) if text.is_empty() => {
                    return Err(failure("the summary was empty", "try again, or use another model"));
                }
                (text, Stop::Finished) => text,
            };
        }
        let cause = if left_out > 0 || skipped > 0 {
            format!("the cap of {MOST_PIECES} pieces")
        } else {
            "what is read at once".to_owned()
        };
        let left_out = context.omitted + left_out as u64;
        if left_out > 0 || skipped > 0 {
            let what = if left_out > 0 {
                format!("the oldest {}", display::count(left_out, "message"))
            } else {
                "its oldest part".to_owned()
            };
            frontend.event(Event::Warning(format!(
                "The history is longer than {cause}, so the summary leaves out {what}. \
                 Everything is still stored, and search finds it."
            )));
        }
        Ok(summary)
    }
}

/// The newest of `nodes` as a transcript of about `most_bytes` at most, and how many older ones are left out.
fn newest_text(nodes: &[Node], most_bytes: usize) -> (String, usize) {
    let (mut texts, mut bytes) = (Vec::new(), 0);
    for text in nodes.iter().rev().map(transcribe) {
        bytes += text.len();
        if bytes > most_bytes && !texts.is_empty() {
            break;
        }
        texts.push(text);
    }
    let left_out = nodes.len() - texts.len();
    (texts.into_iter().rev().collect(), left_out)
}

fn transcribe(node: &Node) -> String {
    let mut text = String::new();
    let mut add =
        |speaker: &str, said: &str| writeln!(text, "[{speaker}] {}", said.trim()).expect("a string takes any text");
    match &node.content {
        Content::Reply(reply) => reply.parts.iter().for_each(|part| match part {
            Part::Text(said) => add("Agent", said),
            Part::Call(call) => {
                add("Agent's call", &format!("{} {}", call.name, display::shorten(&call.arguments, RESULT_CHARS)));
                add("Result", &call.result.for_model(RESULT_CHARS));
            }
            _ => {}
        }),
        Content::Prompt(prompt) => add("User", &prompt.text),
        other => add("Note", &other.text()),
    }
    node.content.attachments().iter().for_each(|attachment| add("Attached", &attachment.name));
    text
}

/// Pieces of at most `most_bytes`, which end at a line where one is near. There is always at least one.
fn split(mut text: &str, most_bytes: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while text.len() > most_bytes {
        let limit = text.floor_char_boundary(most_bytes);
        let line_end = text[..limit].rfind('\n').filter(|end| *end >= limit * 9 / 10);
        let (piece, rest) = text.split_at(line_end.map_or(limit, |end| end + 1));
        pieces.push(piece);
        text = rest;
    }
    pieces.push(text);
    pieces
}
