//! Gemini CLI: JSONL in which a message is written again as it grows, or in older releases one document.

use std::collections::HashMap;

use serde_json::Value;

use super::blocks::{self, Loose};
use super::{Beside, Document, Draft, Gaps, Lines, google};
use crate::formats::import::input;
use crate::{Agent, Kind, OriginReason, Part, Reply, Summary, TitleSource, ToolStatus, Usage};

/// How text starts that has the user's role and is no prompt.
const INJECTED: [&str; 2] = ["<session_context>", "I ran the following shell command"];
const SNAPSHOT: &str = "<state_snapshot>";

pub fn recognises(record: &Value) -> bool {
    record["sessionId"].is_string() && record["projectHash"].is_string()
}

pub fn read_document(document: Document, beside: &Beside, gaps: &Gaps) -> Draft {
    read_all(std::iter::once((1, document.facts)).chain(document.items), beside, gaps)
}

pub fn read(records: Lines, beside: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    vec![read_all(records, beside, gaps)]
}

fn read_all(records: impl Iterator<Item = (u64, Value)>, beside: &Beside, gaps: &Gaps) -> Draft {
    let mut reader = Reader { draft: Draft::new(Agent::GeminiCli), above: HashMap::new(), gaps };
    for (line, record) in last_versions(records) {
        let facts = record["$set"].or(&record);
        if let Some(title) = facts["summary"].string() {
            reader.draft.title = Some((title, TitleSource::Model));
        }
        if recognises(&record) {
            reader.header(&record, beside);
        } else if let Some(undone) = record["$rewindTo"].as_str() {
            match reader.above.get(undone) {
                Some(above) => reader.draft.leaf = *above,
                None => gaps.at(line, "it rewinds to a message that the file does not have"),
            }
        } else if record["$set"].is_object() {
            reader.replace_context(facts["messages"].items());
        } else {
            reader.message(line, &record);
        }
    }
    reader.draft
}

/// Each message as it was written last, in the place where it was written first.
fn last_versions(records: impl Iterator<Item = (u64, Value)>) -> Vec<(u64, Value)> {
    let mut kept: Vec<(u64, Value)> = Vec::new();
    let mut places = HashMap::new();
    for (line, record) in records {
        match record["id"].string().map(|id| *places.entry(id).or_insert(kept.len())) {
            Some(place) if place < kept.len() => kept[place] = (line, record),
            _ => kept.push((line, record)),
        }
    }
    kept
}

struct Reader<'a> {
    draft: Draft,
    /// By message id: the leaf before that message.
    above: HashMap<String, Option<usize>>,
    gaps: &'a Gaps,
}

impl Reader<'_> {
    fn header(&mut self, header: &Value, beside: &Beside) {
        if self.draft.id.is_some() {
            return;
        }
        self.draft.id = header["sessionId"].string();
        self.draft.created_at = header["startTime"].time();
        let chats = beside.0.and_then(|file| file.ancestors().find(|folder| folder.ends_with("chats")));
        let root = chats.and_then(|chats| input::read_file(&chats.with_file_name(".project_root")).ok());
        self.draft.folder = root.map(|root| String::from_utf8_lossy(&root).trim().to_owned());
        if header["kind"] == "subagent" {
            let parent = beside.0.and_then(|file| file.parent()?.file_name()?.to_str()).unwrap_or_default();
            self.draft.origin = Some((parent.to_owned(), OriginReason::Worker));
        }
    }

    /// A resume or a rewind only repeats the history. A compaction has a summary, and then the turns that it keeps.
    fn replace_context(&mut self, messages: &[Value]) {
        let is_user = |message: &&Value| message["type"] == "user";
        let mut said = messages.iter().filter(is_user).map(|message| (message, blocks::text(&message["content"])));
        let Some((message, text)) = said.by_ref().take(2).find(|(_, text)| text.contains(SNAPSHOT)) else { return };
        let nodes = &self.draft.nodes;
        let path: Vec<usize> = std::iter::successors(self.draft.leaf, |node| nodes[*node].parent).collect();
        let of_kind = |kind| path.iter().copied().filter(move |node| nodes[*node].kind == kind);
        if of_kind(Kind::Summary).next().is_some_and(|summary| self.draft.contents.get(summary).text() == text) {
            return;
        }
        let turns = said.filter(|(_, text)| !text.is_empty() && !is_injected(text)).count();
        let kept = of_kind(Kind::Prompt).take(turns).last();
        let summary = self.draft.push(message["id"].string(), message["timestamp"].time(), Summary::new(text, None));
        self.draft.nodes[summary].kept = kept;
    }

    fn message(&mut self, line: u64, message: &Value) {
        let (key, at, content) = (message["id"].string(), message["timestamp"].time(), &message["content"]);
        self.above.extend(key.clone().map(|key| (key, self.draft.leaf)));
        match message["type"].str() {
            // The calls have their results already.
            "user" if content.items().iter().any(|part| part.get("functionResponse").is_some()) => {}
            "user" if is_injected(&blocks::text(content)) => self.draft.note(key, at, blocks::note(content, true)),
            "user" => {
                let prompt = google::prompt(content, &message["displayContent"]);
                if prompt.text.is_empty() && prompt.attachments.is_empty() {
                    return self.gaps.unless_blank(line, message);
                }
                self.draft.push(key, at, prompt);
            }
            "gemini" => {
                if self.draft.respond(key.unwrap_or_else(|| message.to_string()), at, reply(message)).is_none() {
                    self.gaps.unless_blank(line, message);
                }
            }
            _ => self.draft.note(key, at, blocks::note(content, false)),
        }
    }
}

fn is_injected(text: &str) -> bool {
    INJECTED.iter().any(|start| text.starts_with(start))
}

fn reply(message: &Value) -> Reply {
    let thought = |thought: &Value| blocks::joined([thought["subject"].str(), thought["description"].str()]);
    let thoughts: Vec<String> = message["thoughts"].items().iter().map(thought).collect();
    let mut parts = Vec::from_iter(blocks::reasoning(&thoughts.join("\n\n"), "", &Value::Null));
    let said = blocks::blocks(&message["content"]).iter().filter_map(google::part);
    parts.extend(said.filter(|part| !matches!(part, Part::Call(_)) || message["toolCalls"].items().is_empty()));
    for made in message["toolCalls"].items() {
        let mut call = blocks::call(&made["id"], made["name"].str(), &made["args"]);
        if let Some(response) = made["result"].items().iter().find_map(|part| part.get("functionResponse")) {
            call.result = google::result(response);
        } else if !made["result"].is_null() {
            call.result = blocks::result(&made["result"], false);
        }
        call.result.attachments.extend(google::attachments(&made["result"]));
        match made["status"].str() {
            "error" => call.result.status = ToolStatus::Error,
            "cancelled" => call.result.status = ToolStatus::Denied,
            _ => {}
        }
        parts.push(call.into());
    }
    let [input, cached, output, reasoning] =
        ["input", "cached", "output", "thoughts"].map(|key| message["tokens"][key].count());
    let usage = Usage { cached, reasoning, ..Usage::new(input, output + reasoning) };
    Reply {
        parts,
        provider: Some("google".into()),
        model: message["model"].string(),
        usage: Some(usage),
        ..Reply::default()
    }
}
