//! pi needs a count of tokens on every reply, and drops one that says it was cut.

use serde_json::{Value, json};

use super::{AgentFile, Conversation, said};
use crate::request::{Block, Role};

pub fn write(conversation: &Conversation) -> AgentFile {
    let mut entries = Vec::new();
    if let Some(summary) = &conversation.summary {
        entries.push(
            json!({ "type": "compaction", "summary": summary, "tokensBefore": 0, "firstKeptEntryId": entry_id(0) }),
        );
    }
    for message in &conversation.messages {
        for block in &message.blocks {
            if let Block::Result { id, name, text, is_error } = block {
                let content = [json!({ "type": "text", "text": text })];
                let result = json!({ "role": "toolResult", "toolCallId": id, "toolName": name, "content": content, "isError": is_error });
                entries.push(json!({ "type": "message", "message": result }));
            }
        }
        let content: Vec<Value> = said(message).filter_map(block).collect();
        if !content.is_empty() {
            let message =
                if message.role == Role::User { json!({ "role": "user", "content": content }) } else { reply(content) };
            entries.push(json!({ "type": "message", "message": message }));
        }
    }
    entries.push(json!({ "type": "session_info", "name": conversation.title }));
    for (number, entry) in entries.iter_mut().enumerate() {
        entry["id"] = entry_id(number).into();
        entry["parentId"] = json!(number.checked_sub(1).map(entry_id));
        entry["timestamp"] = conversation.time(number).into();
        if let Some(message) = entry.get_mut("message") {
            message["timestamp"] = conversation.millisecond(number).into();
        }
    }
    entries.insert(
        0,
        json!({ "type": "session", "version": 3, "id": conversation.id, "timestamp": conversation.time(0), "cwd": conversation.folder }),
    );

    let (mut folder, has_projects) = conversation.places.pi();
    if has_projects {
        folder.push(format!("--{}--", conversation.folder.trim_start_matches('/').replace(['/', '\\', ':'], "-")));
    }
    let path = folder.join(format!("{}_{}.jsonl", conversation.time(0).replace([':', '.'], "-"), conversation.id));
    AgentFile { id: conversation.id.to_string(), path, records: entries }
}

fn entry_id(number: usize) -> String {
    format!("{:08x}", number + 1)
}

fn reply(content: Vec<Value>) -> Value {
    let stop = if content.iter().any(|block| block["type"] == "toolCall") { "toolUse" } else { "stop" };
    let cost = json!({ "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0 });
    json!({
        "role": "assistant",
        "content": content,
        "api": "shuvarie",
        "provider": "shuvarie",
        "model": "unknown",
        "usage": { "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 0, "cost": cost },
        "stopReason": stop,
    })
}

fn block(block: &Block) -> Option<Value> {
    match block {
        Block::Text(text) => Some(json!({ "type": "text", "text": text })),
        Block::Media(media) => Some(json!({ "type": "image", "mimeType": media.media_type, "data": media.base64 })),
        Block::Call { id, name, arguments } => {
            Some(json!({ "type": "toolCall", "id": id, "name": name, "arguments": arguments }))
        }
        Block::Result { .. } | Block::Thought { .. } => None,
    }
}
