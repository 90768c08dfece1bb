//! Copilot CLI: a chain of events. A subagent's are among them, and become a session of their own.

use std::collections::HashMap;

use serde_json::Value;

use super::blocks::{self, Loose};
use super::{Beside, Draft, Gaps, Lines};
use crate::formats::import::input;
use crate::{Agent, Note, OriginReason, Prompt, Purpose, Reply, Summary, TitleSource, Usage};

pub fn recognises(record: &Value) -> bool {
    let kind = record["type"].str();
    record["data"].is_object()
        && record["id"].is_string()
        && ["session.start", "user.message", "assistant.message"].contains(&kind)
}

pub fn read(records: Lines, beside: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    let mut drafts = vec![Draft::new(Agent::CopilotCli)];
    let mut workers = HashMap::new();
    let mut totals = HashMap::new();
    let mut assets = HashMap::new();
    for (line, mut event) in records {
        if event["type"] == "session.binary_asset" && event["data"].is_object() {
            assets.insert(event["data"]["assetId"].json_text(), event["data"]["data"].take());
        }
        let mut thread = 0;
        if let Some(agent) = event["agentId"].string() {
            thread = *workers.entry(agent.clone()).or_insert(drafts.len());
            if thread == drafts.len() {
                let session = drafts[0].id.clone().unwrap_or_default();
                let mut worker = Draft::new(Agent::CopilotCli);
                worker.id = Some(format!("{session}/{agent}"));
                worker.origin = Some((session, OriginReason::Worker));
                worker.folder.clone_from(&drafts[0].folder);
                drafts.push(worker);
            }
        }
        if event["type"] == "session.shutdown" {
            count_input(&mut drafts[0], &event, &mut totals);
        }
        take(&mut drafts[thread], &event, &assets, (gaps, line));
    }
    if let Some(name) = name(beside) {
        drafts[0].title = Some((name, TitleSource::Model));
    }
    drafts
}

fn name(beside: &Beside) -> Option<String> {
    let yaml = String::from_utf8(input::read_file(&beside.0?.with_file_name("workspace.yaml")).ok()?).ok()?;
    let value =
        |key: &str| Some(yaml.lines().find_map(|line| line.strip_prefix(key))?.trim().trim_matches(['"', '\'']));
    value("name:")
        .or_else(|| value("summary:"))
        .filter(|name| !name.is_empty() && !name.starts_with(['|', '>']))
        .map(str::to_owned)
}

/// One that is a file on its user's disk keeps only its name.
fn attachment(attached: &Value, assets: &HashMap<String, Value>) -> Option<crate::Attachment> {
    blocks::attachment(&serde_json::json!({
        "type": "document",
        "name": attached["displayName"].or(&attached["path"]),
        "mimeType": attached["mimeType"],
        "data": assets.get(&attached["assetId"].json_text()).unwrap_or(&attached["data"]),
    }))
}

fn take(draft: &mut Draft, event: &Value, assets: &HashMap<String, Value>, (gaps, line): (&Gaps, u64)) {
    let (key, at, data) = (event["id"].string(), event["timestamp"].time(), &event["data"]);
    match event["type"].str() {
        "session.start" if draft.id.is_none() => {
            draft.id = data["sessionId"].string();
            draft.folder = data["context"]["cwd"].string();
            draft.created_at = at;
        }
        "session.title_changed" => draft.title = data["title"].string().map(|title| (title, TitleSource::Model)),
        // An empty one only has the model go on.
        "user.message" => {
            let attachments =
                Vec::from_iter(data["attachments"].items().iter().filter_map(|it| attachment(it, assets)));
            let text = data["content"].str().trim();
            if data["source"].str().starts_with("skill") {
                draft.note(key, at, Note { attachments, ..Note::new(text, true) });
            } else if !text.is_empty() || !attachments.is_empty() {
                draft.push(key, at, Prompt { attachments, ..Prompt::new(text) });
            }
        }
        "session.context_cleared" => {
            draft.push(key, at, Summary::new("The conversation was cleared here.", None));
        }
        "assistant.message" => {
            let mut parts = Vec::from_iter(blocks::reasoning(data["reasoningText"].str(), "", &Value::Null));
            parts.extend(blocks::prose(&blocks::text(&data["content"])));
            let call = |made: &Value| blocks::call(&made["toolCallId"], made["name"].str(), &made["arguments"]).into();
            parts.extend(data["toolRequests"].items().iter().map(call));
            let usage = Some(Usage::new(0, data["outputTokens"].count()));
            let reply = Reply { parts, usage, ..by(data["model"].string()) };
            if draft.respond(key.unwrap_or_default(), at, reply).is_none() {
                gaps.unless_blank(line, data);
            }
        }
        "tool.user_requested" => {
            draft.note(key, at, Note::new(format!("$ {}", data["arguments"]["command"].str()), true))
        }
        "tool.execution_complete" => {
            let said = data["result"]["content"].or(data["error"]["message"].or(&data["error"]));
            if data["isUserRequested"] == true {
                return draft.note(key, at, blocks::note(said, true));
            }
            draft.answer(
                &data["toolCallId"].json_text(),
                blocks::result(said, data["success"] == false),
                at,
                (gaps, line),
            );
        }
        "session.compaction_complete" => {
            let used = &data["compactionTokensUsed"];
            let count = |new: &str, old: &str| used[new].or(&used[old]).count();
            let usage = Usage {
                cached: count("cacheReadTokens", "cachedInput"),
                ..Usage::new(count("inputTokens", "input"), count("outputTokens", "output"))
            };
            draft.spend(&event["id"].json_text(), at, Purpose::Summary, &by(used["model"].string()), usage);
            if let Some(summary) = data["summaryContent"].string() {
                draft.push(key, at, Summary::new(summary, None));
            }
        }
        "session.error" => draft.note(key, at, blocks::note(&data["message"], false)),
        _ => {}
    }
}

fn by(model: Option<String>) -> Reply {
    Reply { provider: Some("github-copilot".into()), model, ..Reply::default() }
}

/// Input is told only at the end of a run, as a running total for each model. A rewind starts it again.
fn count_input(draft: &mut Draft, event: &Value, totals: &mut HashMap<String, [u64; 3]>) {
    for (model, metrics) in event["data"]["modelMetrics"].as_object().into_iter().flatten() {
        let total = ["inputTokens", "cacheReadTokens", "cacheWriteTokens"].map(|key| metrics["usage"][key].count());
        let before = totals.insert(model.clone(), total).filter(|before| before[0] <= total[0]).unwrap_or_default();
        let [input, cached, cache_write] = std::array::from_fn(|index| total[index].saturating_sub(before[index]));
        let usage = Usage { input, cached, cache_write, ..Usage::default() };
        let key = format!("{} {model}", event["id"]);
        draft.spend(&key, event["timestamp"].time(), Purpose::Reply, &by(Some(model.clone())), usage);
    }
}
