//! opencode: its own database, or the document that `opencode export` prints.
//!
//! Its messages are a chain, and each tool part holds its result.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::blocks::{self, Loose};
use super::{Document, Draft, Gaps, WORKER};
use crate::formats::import::database::Database;
use crate::{
    Agent, FileChange, Note, OriginReason, Part, Prompt, Purpose, Reply, ReplyState, Result, Summary, TitleSource,
    ToolResult, Usage,
};

/// A torn export may have lost `info`, if that came last.
pub fn recognises(document: &Document) -> bool {
    document.facts["info"]["id"].str().starts_with("ses_")
        || document.items.first().is_some_and(|(_, first)| first["info"]["sessionID"].str().starts_with("ses_"))
}

pub fn read(document: Document, gaps: &Gaps) -> Draft {
    let session = &document.facts["info"];
    let mut draft = Draft::new(Agent::Opencode);
    draft.id = session["id"].string().or_else(|| document.items.first()?.1["info"]["sessionID"].string());
    // Until a model has drafted a title, it is this and a time.
    let title = session["title"].string().filter(|title| !title.starts_with("New session - "));
    draft.title = title.map(|title| (title, TitleSource::Model));
    draft.origin = session["parentID"].string().map(|parent| (parent, OriginReason::Worker));
    draft.folder = session["directory"].or(&session["location"]["directory"]).string();
    draft.created_at = session["time"]["created"].time();

    let mut reader = Reader { draft, first_nodes: HashMap::new(), kept: None };
    let (revert, mut reverted_to) = (&session["revert"], None);
    for (line, message) in &document.items {
        // In version 2 a message has no `info`, and its parts are its `content`.
        let info = message["info"].or(message);
        let mut parts: Vec<&Value> = message["parts"].items().iter().collect();
        if parts.iter().all(|part| part["id"].is_string()) {
            parts.sort_by_key(|part| part["id"].str());
        }
        parts.extend(message["content"].items());
        parts.extend(message["files"].items().iter().chain(Some(message).filter(|it| it["text"].is_string())));
        if !info["role"].or(&info["type"]).is_string() {
            gaps.at(*line, "the message was left out: it has no role");
        } else if revert["messageID"].is_string() && revert["messageID"] == info["id"] {
            let undone_from = parts.iter().position(|part| part["id"] == revert["partID"] && part["id"].is_string());
            let (standing, undone) = parts.split_at(undone_from.unwrap_or_default());
            if !standing.is_empty() {
                reader.message(info, standing);
            }
            reverted_to = Some(reader.draft.leaf);
            reader.message(info, undone);
        } else {
            reader.message(info, &parts);
        }
    }
    reader.draft.leaf = reverted_to.unwrap_or(reader.draft.leaf);
    reader.draft
}

struct Reader {
    draft: Draft,
    /// By message id: the first node made from it or from a later message.
    first_nodes: HashMap<String, usize>,
    /// What the compaction that was last asked for keeps.
    kept: Option<usize>,
}

impl Reader {
    fn message(&mut self, info: &Value, parts: &[&Value]) {
        self.first_nodes.entry(info["id"].json_text()).or_insert(self.draft.nodes.len());
        let (key, at) = (info["id"].string(), info["time"]["created"].time());
        match info["role"].or(&info["type"]).str() {
            "user" => self.user(info, parts),
            "assistant" => self.assistant(info, parts),
            "compaction"
                if info["summary"].is_string() && (info["status"].is_null() || info["status"] == "completed") =>
            {
                let tail = info["recent"]
                    .string()
                    .map(|recent| format!("\n\nThe latest messages, word for word:\n\n{recent}"));
                self.draft.push(
                    key,
                    at,
                    Summary::new(info["summary"].str().to_owned() + &tail.unwrap_or_default(), None),
                );
            }
            "shell" => {
                let text =
                    format!("$ {}\n{}", info["command"].str(), info["output"]["output"].or(&info["output"]).str());
                self.draft.note(key, at, Note::new(text.trim_end(), true));
            }
            kind => self.draft.note(
                key,
                at,
                Note { in_context: kind == "synthetic", ..blocks::unknown(info).unwrap_or_default() },
            ),
        }
    }

    fn user(&mut self, info: &Value, parts: &[&Value]) {
        let (key, at) = (info["id"].string(), info["time"]["created"].time());
        let (mut typed, mut injected, mut ignored, mut attachments) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            match part["type"].str() {
                "text" | "user" if part["ignored"] == true => ignored.push(part["text"].str()),
                "text" | "user" if part["synthetic"] == true => injected.push(part["text"].str()),
                "text" | "user" => typed.push(part["text"].str()),
                "subtask" => injected.push(part["prompt"].str()),
                "compaction" => self.kept = self.first_nodes.get(part["tail_start_id"].str()).copied(),
                "file" => attachments.extend(blocks::attachment(part)),
                "" => attachments.extend(blocks::attachment(&json!({ "type": "file", "file": part }))),
                _ => {}
            }
        }
        let text = blocks::joined(typed);
        if !text.is_empty() {
            self.draft.push(
                key.clone(),
                at,
                Prompt { text, expanded: None, remark: None, attachments: std::mem::take(&mut attachments) },
            );
        }
        self.draft.note(key.clone(), at, Note { attachments, ..Note::new(blocks::joined(injected), true) });
        self.draft.note(key, at, Note::new(blocks::joined(ignored), false));
    }

    fn assistant(&mut self, info: &Value, parts: &[&Value]) {
        let (key, at) = (info["id"].string(), info["time"]["created"].time());
        let (error, is_summary) = (&info["error"], info["summary"] == true);
        let mut reply = Reply {
            parts: parts.iter().filter_map(|part| self.part(part)).collect(),
            provider: info["providerID"].or(&info["model"]["providerID"]).string(),
            model: info["modelID"].or(info["model"]["modelID"].or(&info["model"]["id"])).string(),
            duration_ms: elapsed(&info["time"]["created"], &info["time"]["completed"]),
            ..Reply::default()
        };
        if !error.is_null() {
            reply.state = ReplyState::Cut;
            reply.cut_reason = error["data"]["message"].or(error["message"].or(&error["name"])).string();
        }

        // The message repeats what its steps used.
        let steps: Vec<&Value> = parts.iter().copied().filter(|part| part["type"] == "step-finish").collect();
        for (step, counted) in if steps.is_empty() { vec![info] } else { steps }.into_iter().enumerate() {
            let mut usage = usage(counted);
            let request =
                format!("{} {step} {} {}", info["time"]["created"].or(&info["id"]), usage.input, usage.output);
            // In version 2 reasoning is always apart. The request's name has to stay what release 0.6.0 made it.
            if info["role"].is_null() && counted["tokens"]["total"].is_null() {
                usage.output += usage.reasoning;
            }
            self.draft.spend(&request, at, if is_summary { Purpose::Summary } else { Purpose::Reply }, &reply, usage);
            reply.usage = Some(usage).filter(|usage| *usage != Usage::default());
        }

        if !is_summary {
            // A message is stored before its first part is.
            if !reply.parts.is_empty() || !error.is_null() {
                self.draft.push(key, at, reply);
            }
        } else if info["finish"].is_string() && error.is_null() {
            let summary = self.draft.push(key, at, Summary::new(reply.text(), None));
            self.draft.nodes[summary].kept = self.kept.take();
        } else {
            self.draft.note(key, at, Note::new(reply.text(), false));
        }
    }

    fn part(&self, part: &Value) -> Option<Part> {
        match part["type"].str() {
            "text" | "file" => blocks::part(part, ""),
            "reasoning" => {
                let signed = [
                    ("anthropic", "signature"),
                    ("openai", "reasoningEncryptedContent"),
                    ("google", "thoughtSignature"),
                ];
                let signed = signed.map(|(origin, key)| (origin, &part["metadata"][origin][key]));
                let (origin, signature) = signed.into_iter().find(|(_, it)| it.is_string()).unwrap_or(signed[0]);
                blocks::reasoning(part["text"].str(), origin, signature)
            }
            "tool" => {
                let state = &part["state"];
                let name = part["tool"].or(&part["name"]).str();
                let mut call = blocks::call(part["callID"].or(&part["id"]), name, &state["input"]);
                call.result = self.result(state).unwrap_or(call.result);
                Some(call.into())
            }
            _ => None,
        }
    }

    fn result(&self, state: &Value) -> Option<ToolResult> {
        let mut result = match state["status"].str() {
            "completed" => blocks::result(state["output"].or(&state["content"]), false),
            "error" => blocks::result(state["error"]["message"].or(&state["error"]), true),
            "pending" => return Some(ToolResult::default()),
            _ => return None,
        };
        let metadata = &state["metadata"];
        result.attachments.extend(blocks::attachments(&state["attachments"]));
        result.duration_ms = elapsed(&state["time"]["start"], &state["time"]["end"]);
        result.change = metadata["diff"].as_str().map(|diff| FileChange::new(state["input"]["filePath"].str(), diff));
        result.details = metadata["sessionId"].as_str().map(|worker| json!({ WORKER: self.draft.session_id(worker) }));
        Some(result)
    }
}

fn elapsed(start: &Value, end: &Value) -> Option<u64> {
    end.as_u64()?.checked_sub(start.as_u64()?)
}

fn usage(counted: &Value) -> Usage {
    let tokens = &counted["tokens"];
    let [input, output, reasoning] = ["input", "output", "reasoning"].map(|key| tokens[key].count());
    let (cached, cache_write) = (tokens["cache"]["read"].count(), tokens["cache"]["write"].count());
    let input = input + cached + cache_write;
    // Only the total tells whether this version's `output` includes reasoning.
    let is_apart = tokens["total"].count() == input + output + reasoning;
    let output = if is_apart { output + reasoning } else { output };
    Usage { input, cached, cache_write, output, reasoning, cost: blocks::cost(&counted["cost"]) }
}

/// opencode's own store, of which only the tables of sessions are read. Each becomes the document that it would export.
pub fn read_database(database: &Database, gaps: &Gaps) -> Result<Vec<Draft>> {
    let mut drafts = Vec::new();
    let mut seen = HashSet::new();
    // An upgrade copies sessions to version 2, and leaves the old rows.
    for (table, is_version_2) in [("session_v2", true), ("session", false)] {
        if !database.has_table(table)? {
            continue;
        }
        for row in database.rows(&format!("SELECT * FROM {table} ORDER BY time_created, id"), [])? {
            let id = row["id"].json_text();
            let own = Gaps::default();
            let items = if is_version_2 { version_2(database, &id, &own)? } else { version_1(database, &id, &own)? };
            if items.is_empty() {
                gaps.absorb(own);
            } else if seen.insert(id) {
                let info = json!({
                    "id": row["id"],
                    "title": row["title"],
                    "parentID": row["parent_id"],
                    "directory": row["directory"],
                    "revert": serde_json::from_str::<Value>(row["revert"].str()).unwrap_or_default(),
                    "time": { "created": row["time_created"] },
                });
                let items = (1..).zip(items).collect();
                let mut draft =
                    read(Document { facts: json!({ "info": info }), items, conversations: Vec::new() }, &own);
                draft.gaps = own.finish()?;
                drafts.push(draft);
            }
        }
    }
    Ok(drafts)
}

fn version_1(database: &Database, session: &str, gaps: &Gaps) -> Result<Vec<Value>> {
    let mut parts: HashMap<String, Vec<Value>> = HashMap::new();
    for row in database.rows("SELECT * FROM part WHERE session_id = ? ORDER BY id", [session])? {
        parts.entry(row["message_id"].json_text()).or_default().extend(data(&row, gaps));
    }
    let rows = database.rows("SELECT * FROM message WHERE session_id = ? ORDER BY time_created, id", [session])?;
    let message = |row: &Value| Some(json!({ "info": data(row, gaps)?, "parts": parts.remove(row["id"].str()) }));
    Ok(rows.iter().filter_map(message).collect())
}

fn version_2(database: &Database, session: &str, gaps: &Gaps) -> Result<Vec<Value>> {
    let rows = database.rows("SELECT * FROM session_message WHERE session_id = ? ORDER BY seq", [session])?;
    Ok(rows.iter().filter_map(|row| data(row, gaps)).collect())
}

/// A row's JSON, with the columns that it leaves out.
fn data(row: &Value, gaps: &Gaps) -> Option<Value> {
    let Ok(mut data) = serde_json::from_str::<Map<String, Value>>(row["data"].str()) else {
        gaps.elsewhere(format_args!("the row {} was left out: its data is not a JSON object", row["id"]));
        return None;
    };
    data.extend(["id", "type"].into_iter().filter_map(|column| Some((column.to_owned(), row.get(column)?.clone()))));
    Some(data.into())
}
