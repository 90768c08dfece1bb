//! Qwen Code: a tree of lines as Claude Code's is, whose messages are in Google's parts.

use std::collections::HashMap;

use serde_json::Value;

use super::blocks::{self, Loose};
use super::{Beside, Draft, Gaps, Lines, google};
use crate::{Agent, Note, Reply, Summary, TitleSource, Usage};

pub fn recognises(record: &Value) -> bool {
    let is_own =
        record["message"]["parts"].is_array() || record["type"] == "system" && record.get("systemPayload").is_some();
    is_own && record["uuid"].is_string() && record["sessionId"].is_string()
}

pub fn read(records: Lines, _: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    let mut draft = Draft::new(Agent::QwenCode);
    // For each line: the node that it became, or else the one above it.
    let mut placed: HashMap<String, Option<usize>> = HashMap::new();
    for (line, record) in records {
        let Some(uuid) = record["uuid"].string().filter(|uuid| !placed.contains_key(uuid)) else { continue };
        match record["parentUuid"].as_str().map(|parent| placed.get(parent)) {
            Some(Some(parent)) => draft.leaf = *parent,
            Some(None) => gaps.missing_parent(line),
            None => draft.leaf = None,
        }
        draft.id = record["sessionId"].string().or(draft.id);
        draft.folder = draft.folder.or_else(|| record["cwd"].string());
        take(&mut draft, &record, (gaps, line));
        placed.insert(uuid, draft.leaf);
    }
    vec![draft]
}

fn take(draft: &mut Draft, record: &Value, (gaps, line): (&Gaps, u64)) {
    let (key, at, parts) = (record["uuid"].string(), record["timestamp"].time(), &record["message"]["parts"]);
    let payload = &record["systemPayload"];
    match (record["type"].str(), record["subtype"].str()) {
        // The files that it names with `@` are its further parts.
        ("user", "") => drop(draft.push(key, at, google::prompt(parts, &parts[0]))),
        ("user", _) => {
            draft.note(key, at, Note { attachments: google::attachments(parts), ..blocks::note(parts, true) })
        }
        ("assistant", _) => {
            if draft.respond(key.unwrap_or_default(), at, reply(record)).is_none() {
                gaps.unless_blank(line, parts);
            }
        }
        ("tool_result", _) => {
            for response in parts.items().iter().filter_map(|part| part.get("functionResponse")) {
                draft.answer(&response["id"].json_text(), google::result(response), at, (gaps, line));
            }
        }
        (_, "custom_title") => draft.title = payload["customTitle"].string().map(|title| (title, TitleSource::User)),
        (_, "chat_compression") => {
            let kept = payload["compressedHistory"].items().iter().map(|message| blocks::text(&message["parts"]));
            let text = kept.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
            if !text.is_empty() {
                draft.push(key, at, Summary::new(text, None));
            }
        }
        _ => gaps.unless_blank(line, parts),
    }
}

fn reply(record: &Value) -> Reply {
    let count = |key: &str| record["usageMetadata"][key].count();
    let input = count("promptTokenCount");
    // Thoughts may or may not be inside the count of candidates, and are always inside the total.
    let output = count("totalTokenCount").checked_sub(input).unwrap_or(count("candidatesTokenCount"));
    let usage = Usage {
        cached: count("cachedContentTokenCount"),
        reasoning: count("thoughtsTokenCount"),
        ..Usage::new(input, output)
    };
    let parts = record["message"]["parts"].items().iter().filter_map(google::part).collect();
    Reply { parts, model: record["model"].string(), usage: Some(usage), ..Reply::default() }
}
