//! One conversation of Claude.ai's export. Its branches are mixed in one list, and a reply holds its own results.

use std::collections::HashMap;

use serde_json::Value;

use super::blocks::{self, Loose};
use super::{Draft, Gaps};
use crate::{Agent, Attachment, Part, Prompt, Reply, TitleSource};

pub fn recognises(conversation: &Value) -> bool {
    conversation["chat_messages"].is_array() && conversation["uuid"].is_string()
}

pub fn read(conversation: &Value, (gaps, line): (&Gaps, u64)) -> Draft {
    let mut draft = Draft::new(Agent::ClaudeAi);
    draft.id = conversation["uuid"].string();
    draft.title = conversation["name"].string().map(|name| (name, TitleSource::Model));
    draft.created_at = conversation["created_at"].time();
    let mut messages: Vec<&Value> = conversation["chat_messages"].items().iter().collect();
    if messages.iter().all(|message| message["parent_message_uuid"].is_string()) {
        messages.sort_by_key(|message| message["created_at"].time());
    }
    let mut placed: HashMap<&str, Option<usize>> = HashMap::new();
    for message in messages {
        // A first message names a parent that is in no list.
        if let Some(parent) = message["parent_message_uuid"].as_str() {
            draft.leaf = placed.get(parent).copied().flatten();
        }
        let content = if message["content"].items().is_empty() { &message["text"] } else { &message["content"] };
        let said = if message["sender"] == "human" {
            prompt(message, content).map(Into::into)
        } else {
            reply(content).map(Into::into)
        };
        match said {
            Some::<crate::Content>(said) => {
                _ = draft.push(message["uuid"].string(), message["created_at"].time(), said)
            }
            None => gaps.unless_blank(line, message),
        }
        placed.insert(message["uuid"].str(), draft.leaf);
    }
    draft.leaf = placed.get(conversation["current_leaf_message_uuid"].str()).copied().flatten().or(draft.leaf);
    draft
}

fn prompt(message: &Value, content: &Value) -> Option<Prompt> {
    let mut prompt = blocks::prompt(content);
    for file in message["attachments"].items() {
        let name = file["file_name"].string().unwrap_or_else(|| "pasted text".to_owned());
        let text = file["extracted_content"].string();
        prompt.attachments.extend(text.map(|text| Attachment::new(name, "text/plain", text.into_bytes())));
    }
    (!prompt.text.is_empty() || !prompt.attachments.is_empty()).then_some(prompt)
}

fn reply(content: &Value) -> Option<Reply> {
    let mut reply = Reply { provider: Some("anthropic".into()), ..Reply::default() };
    for block in blocks::blocks(content) {
        if block["type"] != "tool_result" {
            reply.parts.extend(blocks::part(block, "anthropic"));
            continue;
        }
        let result = blocks::result(&block["content"], block["is_error"] == true);
        let id = &block["tool_use_id"];
        let waiting = reply.calls_mut().find(|call| !call.result.status.is_final() && (id.is_null() || *id == call.id));
        match waiting {
            Some(call) => call.result = result,
            None => reply.parts.push(Part::Text(result.output)),
        }
    }
    (!reply.parts.is_empty()).then_some(reply)
}
