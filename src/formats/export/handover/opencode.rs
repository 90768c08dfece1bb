//! opencode imports one document, checks it strictly, and skips any message whose id it has seen in any session.

use serde_json::{Value, json};

use super::{AgentFile, Conversation, data_url, said};
use crate::request::{Block, Message, Role};

pub fn write(conversation: &Conversation) -> AgentFile {
    let mut document = Document { conversation, messages: Vec::new(), parts: 0, prompt: Value::Null };
    if let Some(summary) = &conversation.summary {
        document.add(Role::User, vec![json!({ "type": "compaction", "auto": false })]);
        document.add(Role::Assistant, vec![json!({ "type": "text", "text": summary })])["summary"] = true.into();
    }
    for (index, message) in conversation.messages.iter().enumerate() {
        let at = conversation.millisecond(document.messages.len());
        let parts: Vec<Value> =
            said(message).filter_map(|block| part(block, conversation.messages.get(index + 1), at)).collect();
        if !parts.is_empty() {
            document.add(message.role, parts);
        }
    }
    let id = document.id("ses", 0);
    let info = json!({
        "id": id,
        "slug": "shuvarie",
        "projectID": "global",
        "directory": conversation.folder,
        "title": conversation.title,
        "version": env!("CARGO_PKG_VERSION"),
        "time": { "created": conversation.begins, "updated": conversation.millisecond(document.messages.len()) },
    });
    let records = vec![json!({ "info": info, "messages": document.messages })];
    AgentFile { path: format!("{id}.json").into(), id, records }
}

struct Document<'a> {
    conversation: &'a Conversation<'a>,
    messages: Vec<Value>,
    parts: usize,
    /// The id of the last message of the user's.
    prompt: Value,
}

impl Document<'_> {
    /// Ids sort by their number, and before any that opencode makes.
    fn id(&self, kind: &str, number: usize) -> String {
        format!("{kind}_{number:012x}{}", &self.conversation.id.simple().to_string()[18..])
    }

    /// Returns the message's `info`.
    fn add(&mut self, role: Role, mut parts: Vec<Value>) -> &mut Value {
        let number = self.messages.len();
        let (session, id, at) = (self.id("ses", 0), self.id("msg", number), self.conversation.millisecond(number));
        for part in &mut parts {
            self.parts += 1;
            part["id"] = self.id("prt", self.parts).into();
            part["sessionID"] = session.as_str().into();
            part["messageID"] = id.as_str().into();
        }
        let mut info = if role == Role::User {
            self.prompt = id.as_str().into();
            json!({ "time": { "created": at }, "model": { "providerID": "shuvarie", "modelID": "unknown" } })
        } else {
            json!({
                "parentID": self.prompt,
                "time": { "created": at, "completed": at },
                "mode": "build",
                "providerID": "shuvarie",
                "modelID": "unknown",
                "path": { "cwd": self.conversation.folder, "root": self.conversation.folder },
                "cost": 0,
                "tokens": { "input": 0, "output": 0, "reasoning": 0, "cache": { "read": 0, "write": 0 } },
                "finish": if parts.iter().any(|part| part["type"] == "tool") { "tool-calls" } else { "stop" },
            })
        };
        info["id"] = id.into();
        info["sessionID"] = session.into();
        info["role"] = json!(role);
        info["agent"] = "build".into();
        self.messages.push(json!({ "info": info, "parts": parts }));
        &mut self.messages[number]["info"]
    }
}

/// A call's result is in the `next` message.
fn part(block: &Block, next: Option<&Message>, at: i64) -> Option<Value> {
    match block {
        Block::Text(text) => Some(json!({ "type": "text", "text": text })),
        Block::Media(media) => {
            Some(json!({ "type": "file", "mime": media.media_type, "filename": media.name, "url": data_url(media) }))
        }
        Block::Call { id, name, arguments } => {
            let time = json!({ "start": at, "end": at });
            let state = next?.blocks.iter().find_map(|block| match block {
                Block::Result { id: of, text, is_error: true, .. } if of == id => {
                    Some(json!({ "status": "error", "input": arguments, "error": text, "time": time }))
                }
                Block::Result { id: of, text, .. } if of == id => {
                    Some(json!({ "status": "completed", "input": arguments, "output": text, "title": name, "metadata": {}, "time": time }))
                }
                _ => None,
            })?;
            Some(json!({ "type": "tool", "callID": id, "tool": name, "state": state }))
        }
        Block::Result { .. } | Block::Thought { .. } => None,
    }
}
