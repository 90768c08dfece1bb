//! Codex CLI: JSONL in the order of the chain, in which a rollback leaves the turns that it undoes as a branch.

mod base;
mod echoes;
mod record;

use std::path::Path;

use serde_json::Value;

use self::echoes::Records;
use self::record::{Record, Says};
use super::blocks::{self, Loose};
use super::{Beside, Document, Draft, Gaps, Lines};
use crate::formats::import::input;
use crate::{Agent, FileChange, Note, OriginReason, Part, Purpose, Reply, ReplyState, Summary, TitleSource, Usage};

/// Where in its home Codex keeps sessions.
pub const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];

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
    rollout.read(document.items.into_iter(), &Beside(None), gaps)
}

pub fn read(records: Lines, beside: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    let mut draft = Rollout::new().read(records, beside, gaps);
    if let Some(name) = draft.id.as_ref().and_then(|id| indexed_name(beside, id)) {
        draft.title = Some((name, TitleSource::User));
    }
    vec![draft]
}

fn sessions_folder(file: &Path) -> Option<&Path> {
    file.ancestors().find(|folder| FOLDERS.iter().any(|name| folder.ends_with(name)))
}

/// Names are kept in one log beside the folder of all sessions.
fn indexed_name(beside: &Beside, id: &str) -> Option<String> {
    let sessions = sessions_folder(beside.0?)?;
    let index = String::from_utf8(input::read_file(&sessions.with_file_name("session_index.jsonl")).ok()?).ok()?;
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
    /// Whether the running total begins with what a file that is missing had spent.
    lacks_its_start: bool,
    /// Since the last output. In code mode, nothing else says what a script edited.
    changes: Vec<FileChange>,
}

impl Rollout {
    fn new() -> Self {
        Self {
            draft: Draft::new(Agent::Codex),
            first_ancestor: String::new(),
            speaker: Reply::default(),
            responding: None,
            last_reply: None,
            turns: Vec::new(),
            total: Usage::default(),
            restarts: 0,
            lacks_its_start: false,
            changes: Vec::new(),
        }
    }

    /// The first header is the file's own. Any others came with the history that it was forked from.
    fn header(&mut self, meta: &Value) {
        self.first_ancestor = meta["id"].json_text();
        if self.draft.id.is_some() {
            return;
        }
        let subagent = &meta["source"]["subagent"];
        let parent = subagent["thread_spawn"]["parent_thread_id"].or(&meta["parent_thread_id"]).string();
        // Older reviews do not say whose they are, and were not started by the user all the same.
        let worker_of = (!subagent.is_null()).then(|| parent.unwrap_or_else(|| "an unnamed session".to_owned()));
        let fork_of = meta["forked_from_id"].string().map(|id| (id, OriginReason::Fork));
        self.draft.origin = worker_of.map(|id| (id, OriginReason::Worker)).or(fork_of);
        self.draft.id = meta["id"].string();
        self.draft.folder = meta["cwd"].string();
        self.draft.created_at = meta["timestamp"].time();
        self.speaker.provider = meta["model_provider"].string();
    }

    /// Adds what one file says to `records`, after what it takes over from earlier files.
    fn gather(
        &mut self,
        values: &mut dyn Iterator<Item = (u64, Value)>,
        records: &mut Records,
        place: (&Beside, &Gaps, u32),
    ) {
        let (beside, gaps, depth) = place;
        for (line, value) in values {
            let payload = &value["payload"];
            let says = match value["type"].str() {
                kind if kind == "session_meta" || is_bare_header(&value) => {
                    if depth == 0 {
                        self.header(payload.or(&value));
                    }
                    let base = &payload["history_base"];
                    self.draft.is_sequel |= depth == 0 && !base.is_null() && payload["forked_from_id"].is_null();
                    match base::read(beside, base, depth) {
                        Some(earlier) => {
                            // Its own gaps are told when it is imported.
                            let untold = Gaps::default();
                            let mut earlier =
                                Lines::new(&earlier, &untold).take_while(|(_, value)| base::has(base, value));
                            self.gather(&mut earlier, records, (beside, &untold, depth + 1));
                        }
                        None if base.is_null() && depth == 0 => continue,
                        None if base.is_null() => {}
                        None => {
                            gaps.at(line, "the start of this history is in another file, which was not found");
                            self.lacks_its_start = true;
                        }
                    }
                    Says::Writer(payload["id"].json_text())
                }
                "event_msg" if payload["type"] == "thread_name_updated" => {
                    self.draft.title = payload["thread_name"].string().map(|name| (name, TitleSource::User));
                    continue;
                }
                "event_msg" => record::event(payload),
                "response_item" => record::item(payload),
                "compacted" => record::compaction(payload),
                "turn_context" => {
                    self.draft.folder = self.draft.folder.take().or_else(|| payload["cwd"].string());
                    payload["model"].string().map_or(Says::Nothing, Says::Model)
                }
                _ if payload.is_null() => record::item(&value),
                _ => blocks::unknown(payload).map_or(Says::Nothing, Says::Note),
            };
            match &says {
                Says::Nothing if value["type"] == "response_item" => gaps.unless_blank(line, payload),
                // Replies that a fork copied come before any mention of a model.
                Says::Model(model) if self.speaker.model.is_none() => self.speaker.model = Some(model.clone()),
                _ => {}
            }
            if !matches!(says, Says::Nothing) {
                records.push(Record { line, at: value["timestamp"].time(), says });
            }
        }
    }

    fn read(mut self, mut values: impl Iterator<Item = (u64, Value)>, beside: &Beside, gaps: &Gaps) -> Draft {
        let mut records = Records::default();
        self.gather(&mut values, &mut records, (beside, gaps, 0));
        let has_events = records.has_events();
        // In a file that is still being written, the last item's event may be yet to come.
        records.fold_echoes(gaps, |record, is_last| self.take(record, has_events && !is_last, gaps));
        self.draft
    }

    fn take(&mut self, Record { line, at, says }: Record, has_events: bool, gaps: &Gaps) {
        let responding = self.responding.take();
        let mut respond = |part: Option<Part>| {
            let is_new = responding.is_none() && part.is_some();
            self.responding = responding.or_else(|| is_new.then(|| self.draft.push(None, at, self.speaker.clone())));
            if let Some(index) = self.responding {
                self.draft.extend(index, part);
            }
            self.last_reply = self.responding.or(self.last_reply);
        };
        match says {
            Says::Nothing => respond(None),
            Says::Part(part) => respond(Some(part)),
            Says::Prose(text) | Says::ProseEvent(text) => respond(blocks::prose(&text)),
            Says::User(sent) if has_events || record::is_injected(&sent.text) => {
                // Codex's folder, date and sandbox would mislead any other agent's model.
                let in_context = !sent.text.trim_start().starts_with("<environment_context>");
                self.draft.note(None, at, Note { attachments: sent.attachments, ..Note::new(sent.text, in_context) });
            }
            Says::User(prompt) | Says::Typed(prompt) => {
                self.turns.push(self.draft.push(None, at, record::without_editor_context(prompt)));
                self.last_reply = None;
            }
            Says::Changed(changes) => {
                respond(None);
                self.changes
                    .extend(changes.into_iter().filter(|change| !self.changes.contains(change)).collect::<Vec<_>>());
            }
            Says::Output(id, mut result) => {
                let changes = std::mem::take(&mut self.changes);
                match self.draft.awaited(&id) {
                    // A plain patch is in its call already.
                    Some(call) if call.name == "apply_patch" => call.result = result,
                    Some(call) => {
                        blocks::add_changes(&mut result, changes);
                        call.result = result;
                    }
                    None => self.draft.answer(&id, result, at, (gaps, line)),
                }
            }
            Says::Note(note) => self.draft.note(None, at, note),
            Says::Summary(text) => drop(self.draft.push(None, at, Summary::new(text, None))),
            Says::Writer(id) => self.first_ancestor = id,
            Says::Model(model) => self.speaker.model = Some(model),
            Says::Tokens(total, _) if total == self.total => respond(None),
            Says::Tokens(total, last) => self.count(total, last, at),
            Says::Aborted(reason) => {
                if let Some(reply) = self.last_reply.and_then(|index| self.draft.reply(index)) {
                    reply.state = ReplyState::Cut;
                    reply.cut_reason = Some(reason);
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
        if std::mem::take(&mut self.lacks_its_start) {
            before = Usage {
                cached: total.cached.saturating_sub(last.cached),
                reasoning: total.reasoning.saturating_sub(last.reasoning),
                ..Usage::new(total.input.saturating_sub(last.input), total.output.saturating_sub(last.output))
            };
        }
        if total.output < before.output {
            before = Usage::default();
            self.restarts += 1;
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
