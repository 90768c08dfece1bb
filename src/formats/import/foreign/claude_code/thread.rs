//! One conversation of a Claude Code file, grown line by line without the log's false forks.
//!
//! ```text
//! in the log                                    here
//! call a ─┬─ call b ── result b ── response     reply (a, b) ── note ── reply
//!         └─ result a ── note
//! ```
//!
//! A response's lines become one reply and results join their calls. Notes that nothing hangs from are stepped over,
//! so whatever comes next goes below them and not beside them.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::json;

use super::line::{Body, Line, Response, User};
use super::{FORMAT, worker_id};
use crate::formats::import::foreign::{Draft, Gaps, WORKER};
use crate::{Content, Kind, Note, Purpose, Reply, ReplyState, Summary};

pub struct Thread {
    pub draft: Draft,
    /// The node of the last line in which the user or the model spoke, and that line's number.
    spoke_last: (u64, Option<usize>),
    /// For a node, or the top, a note further down that nothing else hangs from yet.
    dangling: HashMap<Option<usize>, usize>,
    /// The replies of the current turn, by their response's id.
    responses: HashMap<String, usize>,
    /// Every reply, with its response's id.
    requests: Vec<(usize, String)>,
    /// The slash command that the first reply answers.
    pub command: Option<String>,
}

impl Thread {
    pub fn new() -> Self {
        Self {
            draft: Draft::new(FORMAT),
            spoke_last: (0, None),
            dangling: HashMap::new(),
            responses: HashMap::new(),
            requests: Vec::new(),
            command: None,
        }
    }

    /// Adds a line whose parent stands for the node `under`, and returns the node that this line stands for.
    pub fn add(&mut self, line: &mut Line, under: Option<usize>, context: Context) -> Option<usize> {
        let node = match std::mem::take(&mut line.body) {
            Body::Link | Body::Boundary(_) => under,
            Body::Note(note) => self.note(line, under, note),
            Body::Summary(text) => {
                let summary = self.attach(line, under, Summary::new(text, None).into());
                self.draft.nodes[summary].kept = context.kept;
                Some(summary)
            }
            Body::User(user) => self.user(line, under, *user, context),
            Body::Response(response) => Some(self.response(line, under, *response)),
        };
        if line.is_message {
            self.spoke_last = self.spoke_last.max((line.number, node));
        }
        node
    }

    fn user(&mut self, line: &Line, mut under: Option<usize>, user: User, context: Context) -> Option<usize> {
        for (id, mut result) in user.results {
            let worker = user.agent.as_ref().map(|agent| self.draft.session_id(&worker_id(context.session, agent)));
            result.details = worker.map(|worker| json!({ WORKER: worker })).or(result.details);
            if let Some(call) = self.draft.awaited(&id) {
                call.result = result;
            } else {
                under = self.note(line, under, context.gaps.result_without_call(line.number, result));
            }
        }
        if self.requests.is_empty() && user.command.is_some() {
            self.command = user.command;
        }
        under = self.note(line, under, user.injected);
        let Some(prompt) = user.prompt else { return under };
        self.command.take_if(|_| self.requests.is_empty());
        self.responses = HashMap::new();
        Some(self.attach(line, under, prompt.into()))
    }

    fn response(&mut self, line: &Line, under: Option<usize>, response: Response) -> usize {
        let index = self.responses.get(&response.id).copied().unwrap_or_else(|| {
            let reply = Reply { provider: Some("anthropic".into()), model: response.model, ..Reply::default() };
            let index = self.attach(line, under, reply.into());
            self.responses.insert(response.id.clone(), index);
            self.requests.push((index, response.id.clone()));
            index
        });
        self.draft.extend(index, response.parts);
        for (number, (model, usage)) in response.advisors.into_iter().enumerate() {
            let by = Reply { provider: Some("anthropic".into()), model, ..Reply::default() };
            self.draft.spend(&format!("{} advisor {number}", response.id), line.at, Purpose::Reply, &by, usage);
        }
        for (id, result) in response.results {
            if let Some(call) = self.draft.awaited(&id) {
                call.result = result;
            }
        }
        if let Some(reply) = self.draft.reply(index) {
            // Each line repeats the count so far.
            if reply.usage.is_none_or(|so_far| response.usage.output >= so_far.output) {
                reply.usage = Some(response.usage).filter(|usage| usage.input + usage.output > 0);
            }
            if response.hit_limit {
                reply.state = ReplyState::Cut;
                reply.cut_reason = Some("it reached the output limit".into());
            }
        }
        index
    }

    fn note(&mut self, line: &Line, under: Option<usize>, note: Note) -> Option<usize> {
        let is_empty = note.text.is_empty() && note.attachments.is_empty();
        if is_empty { under } else { Some(self.attach(line, under, note.into())) }
    }

    fn attach(&mut self, line: &Line, under: Option<usize>, content: Content) -> usize {
        let (parent, kind) = (self.below_notes(under), content.kind());
        self.draft.leaf = parent;
        let index = self.draft.push(Some(line.uuid.clone()), line.at, content);
        if kind == Kind::Note {
            self.dangling.insert(parent, index);
            return index;
        }
        // The notes above now lead somewhere, so a later fork from above them is a true one.
        let mut walker = under;
        while let Some(note) = walker.map(|at| &self.draft.nodes[at]).filter(|node| node.kind == Kind::Note)
            && self.dangling.remove(&note.parent).is_some()
        {
            walker = note.parent;
        }
        index
    }

    fn below_notes(&mut self, node: Option<usize>) -> Option<usize> {
        let passed: Vec<_> = std::iter::successors(Some(node), |at| self.dangling.get(at).copied().map(Some)).collect();
        let (&end, above) = passed.split_last()?;
        self.dangling.extend(above.iter().copied().zip(std::iter::repeat_n(end, above.len()).flatten()));
        end
    }

    pub fn finish(mut self) -> Draft {
        self.draft.leaf = self.below_notes(self.spoke_last.1);
        for (index, id) in self.requests {
            let at = self.draft.nodes[index].at;
            let content = self.draft.contents.get(index);
            let Some(reply) = content.as_reply() else { continue };
            let by = Reply { provider: reply.provider.clone(), model: reply.model.clone(), ..Reply::default() };
            let usage = reply.usage.unwrap_or_default();
            self.draft.spend(
                &format!("{id} {}", at.map_or(0, Timestamp::as_millisecond)),
                at,
                Purpose::Reply,
                &by,
                usage,
            );
        }
        self.draft
    }
}

/// What a line needs to know of the rest of its file.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub session: &'a str,
    /// The first node that the compaction just above keeps.
    pub kept: Option<usize>,
    pub gaps: &'a Gaps,
}
