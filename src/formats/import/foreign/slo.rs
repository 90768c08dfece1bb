//! Slo: a folder with a log of events in a chain. A compaction moves the older events to an archive beside the log.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::Value;

use super::blocks::{self, Loose};
use super::{Beside, Draft, Gaps, Lines, lines};
use crate::formats::import::input;
use crate::{Agent, Note, OriginReason, Reply, ReplyState, Summary, TitleSource};

pub fn recognises(record: &Value) -> bool {
    record["event_id"].is_string() && record["kind"].is_string() && record.get("sequence").is_some()
}

pub fn read(records: Lines, beside: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    let mut draft = Draft::new(Agent::Slo);
    let mut events: Vec<(u64, Value)> = records.filter(|(_, event)| event["kind"] != "assistant_delta").collect();
    draft.id = events.iter().find_map(|(_, event)| event["session_id"].string());
    let id = draft.id.clone().unwrap_or_default();
    events.extend(
        beside.0.into_iter().flat_map(|log| archived(log, gaps)).filter(|(_, event)| event["session_id"] == id),
    );
    events.sort_by_key(|(_, event)| event["sequence"].count());

    let session = Some(beside.json("session.json")).filter(|session| session["session_id"] == id).unwrap_or_default();
    draft.title = session["session_name"].string().map(|name| (name, TitleSource::User));
    draft.folder = session["workdir"].string();
    draft.created_at = session["created_at"].time();
    if let Some((parent, run)) = beside.0.and_then(parent_and_run) {
        // A run may log under its parent's id.
        draft.id = draft.id.filter(|id| *id != parent).or_else(|| Some(format!("{parent}/{run}")));
        draft.origin = Some((parent, OriginReason::Worker));
    }

    let mut log = Log {
        draft,
        model: session["model_name"].string(),
        last_reply: None,
        called: HashSet::new(),
        next_nodes: HashMap::new(),
    };
    for (line, event) in &events {
        // The events that a compaction keeps are in the archive too.
        if let Entry::Vacant(unseen) = log.next_nodes.entry(event["event_id"].json_text()) {
            unseen.insert(log.draft.nodes.len());
            log.take(event, (gaps, *line));
        }
    }
    vec![log.draft]
}

/// The events of the folder's other logs.
fn archived(log: &Path, gaps: &Gaps) -> Vec<(u64, Value)> {
    let folder = log.with_file_name(".").read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = folder.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name.starts_with("events.") && name.ends_with(".jsonl") && !log.ends_with(name));
    names.sort();
    let mut events = Vec::new();
    for name in names {
        let its_gaps = Gaps::default();
        let read = input::read_file(&log.with_file_name(&name)).and_then(|text| {
            events.extend(Lines::new(&lines::mended(text, 1, &its_gaps), &its_gaps));
            its_gaps.finish()
        });
        for gap in read.unwrap_or_else(|error| vec![error.to_string()]) {
            gaps.elsewhere(format_args!("{name}, {gap}"));
        }
    }
    events
}

/// A subagent's log is `<parent>/children/<run>/events.jsonl`.
fn parent_and_run(log: &Path) -> Option<(String, String)> {
    let run = log.parent()?;
    let children = run.parent().filter(|folder| folder.ends_with("children"))?;
    let name = |folder: &Path| Some(folder.file_name()?.to_str()?.to_owned());
    let parent = Beside(Some(children)).json("session.json")["session_id"].string();
    Some((parent.or_else(|| name(children.parent()?))?, name(run)?))
}

struct Log {
    draft: Draft,
    model: Option<String>,
    last_reply: Option<usize>,
    /// The calls of the last reply.
    called: HashSet<String>,
    /// By event id: the first node made from it or from a later event.
    next_nodes: HashMap<String, usize>,
}

impl Log {
    fn take(&mut self, event: &Value, place: (&Gaps, u64)) {
        let (key, at, payload) = (event["event_id"].string(), event["recorded_at"].time(), &event["payload"]);
        self.model = payload["model_name"].string().or(self.model.take());
        let reply = || Reply {
            parts: blocks::prose(&blocks::text(&payload["content"])).into_iter().collect(),
            model: self.model.clone(),
            ..Reply::default()
        };
        match event["kind"].str() {
            "user_message" | "steering_message" => {
                self.draft.push(key, at, blocks::prompt(&payload["content"]));
                self.last_reply = None;
                self.called = HashSet::new();
            }
            "assistant_message" => self.last_reply = Some(self.draft.push(key, at, reply())),
            "tool_call" => {
                let (id, listed) = (&payload["tool_call_id"], payload["tool_calls"].items());
                // Each of several parallel calls has an event that lists them all.
                if listed.first().is_some_and(|first| first["id"] != *id) && self.called.contains(&id.json_text()) {
                    return;
                }
                let mut reply = reply();
                let mut calls: Vec<_> =
                    listed.iter().map(|it| blocks::call(&it["id"], it["name"].str(), &it["args"])).collect();
                if calls.is_empty() {
                    calls.push(blocks::call(id, payload["tool_name"].str(), &payload["tool_input"]));
                }
                self.called = calls.iter().map(|call| call.id.clone()).collect();
                reply.parts.extend(calls.into_iter().map(Into::into));
                self.last_reply = Some(self.draft.push(key, at, reply));
            }
            "tool_result" => {
                let result =
                    blocks::result(payload["tool_output"].or(&payload["content"]), payload["error"].is_string());
                self.draft.answer(&payload["tool_call_id"].json_text(), result, at, place);
            }
            "compaction_summary" => {
                let summary = self.draft.push(key, at, Summary::new(payload["content"].str(), None));
                self.draft.nodes[summary].kept =
                    self.next_nodes.get(payload["metadata"]["first_kept_entry_id"].str()).copied();
            }
            "recovery_observation" | "workflow_update" => {
                self.draft.note(key, at, blocks::note(&payload["content"], true))
            }
            kind @ ("run_aborted" | "run_failed") => {
                if let Some(reply) = self.last_reply.and_then(|index| self.draft.reply(index)) {
                    let reason = if kind == "run_failed" { "the run failed" } else { "interrupted" };
                    reply.state = ReplyState::Cut;
                    reply.cut_reason = Some(reason.to_owned());
                }
                self.draft.note(key, at, Note::new(payload["error"].str(), false));
            }
            // These repeat what other events hold.
            "session_started" | "run_started" | "run_completed" | "assistant_delta" | "tool_output_update" => {}
            _ => self.draft.note(key, at, blocks::unknown(payload).unwrap_or_default()),
        }
    }
}
