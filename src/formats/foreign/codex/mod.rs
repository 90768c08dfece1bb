//! Codex CLI: JSONL in the order of the chain, in which a rollback leaves the turns that it undoes as a branch.

mod record;

use serde_json::Value;

use self::record::{Record, Says};
use super::blocks::{self, Loose};
use super::{Beside, Document, Draft, Gaps, Lines};
use crate::formats::input;
use crate::{Note, OriginReason, Part, Purpose, Reply, ReplyState, Summary, TitleSource, Usage};

pub fn recognises(record: &Value) -> bool {
    let kind = record["type"].str();
    matches!(kind, "session_meta" | "response_item" | "event_msg" | "turn_context") && record["payload"].is_object()
        || record["record_type"] == "state"
        || is_bare_header(record)
}

/// Early rollouts start with this, and their items are not wrapped.
fn is_bare_header(record: &Value) -> bool {
    let has = |key| record.get(key).is_some();
    has("id") && has("timestamp") && (has("instructions") || has("git")) && !has("type") && !has("role")
}

/// The first Codex wrote one document.
pub fn recognises_document(document: &Document) -> bool {
    document.facts["session"].is_object() && document.items.iter().any(|(_, item)| item["type"] == "message")
}

pub fn read_document(mut document: Document, gaps: &Gaps) -> Draft {
    let mut rollout = Rollout::new();
    rollout.header(&document.facts["session"].take());
    rollout.read(document.items.into_iter(), gaps)
}

pub fn read(records: Lines, beside: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    let mut draft = Rollout::new().read(records, gaps);
    if let Some(name) = draft.id.as_ref().and_then(|id| indexed_name(beside, id)) {
        draft.title = Some((name, TitleSource::User));
    }
    vec![draft]
}

/// Names are kept in one log beside the folder of all sessions.
fn indexed_name(beside: &Beside, id: &str) -> Option<String> {
    let sessions =
        beside.0?.ancestors().find(|folder| folder.ends_with("sessions") || folder.ends_with("archived_sessions"));
    let index = String::from_utf8(input::read_file(&sessions?.with_file_name("session_index.jsonl")).ok()?).ok()?;
    let entry: Value = serde_json::from_str(index.lines().rfind(|line| line.contains(id))?).ok()?;
    entry["thread_name"].string()
}

struct Rollout {
    draft: Draft,
    /// The oldest session whose history this one repeats. Requests are named after it, so that a fork adds none.
    first_ancestor: String,
    /// An empty reply with the current provider and model.
    speaker: Reply,
    /// The reply that the model's next item belongs to, if its response is still going on.
    responding: Option<usize>,
    last_reply: Option<usize>,
    /// The prompts that no rollback has undone.
    turns: Vec<usize>,
    total: Usage,
    restarts: u64,
}

impl Rollout {
    fn new() -> Self {
        Self {
            draft: Draft::new("codex"),
            first_ancestor: String::new(),
            speaker: Reply::default(),
            responding: None,
            last_reply: None,
            turns: Vec::new(),
            total: Usage::default(),
            restarts: 0,
        }
    }

    /// The first header is the file's own. Any others came with the history that it was forked from.
    fn header(&mut self, meta: &Value) {
        self.first_ancestor = meta["id"].json_text();
        if self.draft.id.is_some() {
            return;
        }
        let worker_of = meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"].string();
        let fork_of = meta["forked_from_id"].string().map(|id| (id, OriginReason::Fork));
        self.draft.origin = worker_of.map(|id| (id, OriginReason::Worker)).or(fork_of);
        (self.draft.id, self.draft.folder) = (meta["id"].string(), meta["cwd"].string());
        self.draft.created_at = meta["timestamp"].time();
        self.speaker.provider = meta["model_provider"].string();
    }

    fn read(mut self, values: impl Iterator<Item = (u64, Value)>, gaps: &Gaps) -> Draft {
        let mut records = Vec::new();
        for (line, value) in values {
            let payload = &value["payload"];
            let says = match value["type"].str() {
                kind if kind == "session_meta" || is_bare_header(&value) => {
                    self.header(payload.or(&value));
                    if !payload["history_base"].is_null() {
                        gaps.at(
                            line,
                            "the start of this history is in another file, which is a session of its own here",
                        );
                    }
                    continue;
                }
                "event_msg" if payload["type"] == "thread_name_updated" => {
                    self.draft.title = payload["thread_name"].string().map(|name| (name, TitleSource::User));
                    continue;
                }
                "event_msg" => record::event(payload),
                "response_item" => record::item(payload),
                "compacted" => record::compaction(payload),
                "turn_context" => payload["model"].string().map_or(Says::Nothing, Says::Model),
                _ if payload.is_null() => record::item(&value),
                _ => blocks::unknown(payload).map_or(Says::Nothing, Says::Note),
            };
            if !matches!(says, Says::Nothing) {
                records.push(Record { line, at: value["timestamp"].time(), says });
            }
        }
        // Replies that a fork copied come before any mention of a model.
        self.speaker.model = records.iter().find_map(|record| match &record.says {
            Says::Model(model) => Some(model.clone()),
            _ => None,
        });
        let has_events = records.iter().any(|record| matches!(record.says, Says::Typed(_)));
        record::fold_echoes(&mut records);
        // In a file that is still being written, the last item's event may be yet to come.
        let last = records.pop();
        records.into_iter().for_each(|record| self.take(record, has_events, gaps));
        last.into_iter().for_each(|record| self.take(record, false, gaps));
        self.draft
    }

    fn take(&mut self, Record { line, at, says }: Record, has_events: bool, gaps: &Gaps) {
        let responding = self.responding.take();
        let mut respond = |part: Option<Part>| {
            let is_new = responding.is_none() && part.is_some();
            self.responding = responding.or_else(|| is_new.then(|| self.draft.push(None, at, self.speaker.clone())));
            self.responding.inspect(|&index| self.draft.extend(index, part));
            self.last_reply = self.responding.or(self.last_reply);
        };
        match says {
            Says::Nothing => respond(None),
            Says::Part(part) => respond(Some(part)),
            Says::Prose(text) | Says::ProseEvent(text) => respond(blocks::prose(&text)),
            Says::User(sent) if has_events || record::is_injected(&sent.text) => {
                self.draft.note(None, at, Note { attachments: sent.attachments, ..Note::new(sent.text, true) });
            }
            Says::User(prompt) | Says::Typed(prompt) => {
                self.turns.push(self.draft.push(None, at, prompt));
                self.last_reply = None;
            }
            Says::Output(id, result) => self.draft.answer(&id, result, at, (gaps, line)),
            Says::Note(note) => self.draft.note(None, at, note),
            Says::Summary(text) => drop(self.draft.push(None, at, Summary::new(text, None))),
            Says::Model(model) => self.speaker.model = Some(model),
            Says::Tokens(total, _) if total == self.total => respond(None),
            Says::Tokens(total, last) => self.count(total, last, at),
            Says::Aborted(reason) => {
                if let Some(reply) = self.last_reply.and_then(|index| self.draft.reply(index)) {
                    (reply.state, reply.cut_reason) = (ReplyState::Cut, Some(reason));
                }
            }
            Says::RolledBack(turns) => {
                let surviving = self.turns.len().saturating_sub(turns as usize);
                if let Some(first_undone) = self.turns.drain(surviving..).next() {
                    self.draft.leaf = self.draft.nodes[first_undone].parent;
                }
                self.last_reply = None;
            }
        }
    }

    /// The counts repeat, so what a request used is how much the running total grew.
    fn count(&mut self, total: Usage, last: Usage, at: Option<jiff::Timestamp>) {
        let mut before = std::mem::replace(&mut self.total, total);
        if total.output < before.output {
            (before, self.restarts) = (Usage::default(), self.restarts + 1);
        }
        let grown = Usage {
            cached: total.cached.saturating_sub(before.cached),
            reasoning: total.reasoning.saturating_sub(before.reasoning),
            ..Usage::new(total.input.saturating_sub(before.input), total.output - before.output)
        };
        let key = format!("{} {} {} {}", self.first_ancestor, self.restarts, total.input, total.output);
        self.draft.spend(&key, at, Purpose::Reply, &self.speaker, grown);
        if let Some(reply) = self.last_reply.and_then(|index| self.draft.reply(index)) {
            reply.usage = reply.usage.or([last, grown].into_iter().find(|usage| usage.input > 0));
        }
    }
}
