//! Codex gives its model the `response_item` lines and its screen the `event_msg` lines, so messages are written twice.

use serde_json::{Value, json};

use super::{AgentFile, Conversation, data_url, said};
use crate::formats::import::input;
use crate::request::{Block, Role};

pub fn write(conversation: &Conversation) -> AgentFile {
    let meta = json!({
        "id": conversation.id,
        "timestamp": conversation.time(0),
        "cwd": conversation.folder,
        "originator": "shuvarie",
        "cli_version": env!("CARGO_PKG_VERSION"),
        "source": "cli",
        "model_provider": provider(conversation).unwrap_or_else(|| "openai".to_owned()),
    });
    let mut lines = vec![("session_meta", meta)];
    if let Some(summary) = conversation.summary_with_lead() {
        let kept = message("user", vec![json!({ "type": "input_text", "text": summary })]);
        lines.push(("compacted", json!({ "message": summary, "replacement_history": [kept] })));
    }
    for turn in &conversation.messages {
        for block in &turn.blocks {
            match block {
                Block::Text(text) if turn.role == Role::Assistant => {
                    lines.push((
                        "response_item",
                        message("assistant", vec![json!({ "type": "output_text", "text": text })]),
                    ));
                    lines.push(("event_msg", json!({ "type": "agent_message", "message": text })));
                }
                Block::Call { id, name, arguments } => {
                    let call = json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() });
                    lines.push(("response_item", call));
                }
                Block::Result { id, text, .. } => {
                    lines.push((
                        "response_item",
                        json!({ "type": "function_call_output", "call_id": id, "output": text }),
                    ));
                }
                _ => {}
            }
        }
        let content: Vec<Value> = said(turn).filter(|_| turn.role == Role::User).filter_map(input_block).collect();
        if !content.is_empty() {
            let text = content.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n");
            lines.push(("response_item", message("user", content)));
            lines.push(("event_msg", json!({ "type": "user_message", "message": text })));
        }
    }
    let line =
        |(number, (kind, payload))| json!({ "timestamp": conversation.time(number), "type": kind, "payload": payload });
    let time = conversation.time(0);
    let name =
        format!("{}/rollout-{}-{}.jsonl", time[..10].replace('-', "/"), time[..19].replace(':', "-"), conversation.id);
    let path = conversation.places.codex().join("sessions").join(name);
    AgentFile { id: conversation.id.to_string(), path, records: lines.into_iter().enumerate().map(line).collect() }
}

fn message(role: &str, content: Vec<Value>) -> Value {
    json!({ "type": "message", "role": role, "content": content })
}

fn input_block(block: &Block) -> Option<Value> {
    match block {
        Block::Text(text) => Some(json!({ "type": "input_text", "text": text })),
        Block::Media(media) => Some(json!({ "type": "input_image", "image_url": data_url(media) })),
        _ => None,
    }
}

/// It refuses a session that names any provider but the user's own.
fn provider(conversation: &Conversation) -> Option<String> {
    let settings: Value =
        toml::from_slice(&input::read_file(&conversation.places.codex().join("config.toml")).ok()?).ok()?;
    let profile = &settings["profiles"][settings["profile"].as_str().unwrap_or_default()];
    profile["model_provider"].as_str().or(settings["model_provider"].as_str()).map(str::to_owned)
}
