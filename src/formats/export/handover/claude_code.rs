//! Claude Code follows `parentUuid` back from the last line.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{AgentFile, Conversation, said};
use crate::request::{Block, Role};

const LONGEST_FOLDER_NAME: usize = 200;

pub fn write(conversation: &Conversation) -> AgentFile {
    let mut lines = Vec::new();
    if let Some(summary) = conversation.summary_with_lead() {
        lines.push(json!({ "type": "system", "subtype": "compact_boundary", "content": "Conversation compacted", "level": "info" }));
        lines.push(
            json!({ "type": "user", "isCompactSummary": true, "message": { "role": "user", "content": summary } }),
        );
    }
    for message in &conversation.messages {
        // Its own logs keep results apart from what the user said next, and its screen relies on that.
        let results: Vec<&Block> =
            message.blocks.iter().filter(|block| matches!(block, Block::Result { .. })).collect();
        for blocks in [results, said(message).collect()].into_iter().filter(|blocks| !blocks.is_empty()) {
            let content: Vec<Value> = blocks.into_iter().filter_map(block).collect();
            let mut line = json!({ "type": message.role, "message": { "role": message.role, "content": content } });
            if message.role == Role::Assistant {
                line["message"]["id"] = format!("msg_{}", Uuid::new_v4().simple()).into();
            }
            lines.push(line);
        }
    }
    let mut parent = None;
    for (number, line) in lines.iter_mut().enumerate() {
        let uuid = Uuid::new_v4();
        line["uuid"] = json!(uuid);
        line["parentUuid"] = json!(parent.replace(uuid));
        line["isSidechain"] = false.into();
        line["sessionId"] = json!(conversation.id);
        line["timestamp"] = conversation.time(number).into();
        line["cwd"] = conversation.folder.as_str().into();
    }
    lines.push(json!({ "type": "custom-title", "customTitle": conversation.title, "sessionId": conversation.id }));
    let path = conversation
        .places
        .claude_code()
        .join(folder_name(&conversation.folder))
        .join(format!("{}.jsonl", conversation.id));
    AgentFile { id: conversation.id.to_string(), path, records: lines }
}

fn block(block: &Block) -> Option<Value> {
    Some(match block {
        Block::Text(text) => json!({ "type": "text", "text": text }),
        Block::Media(media) => {
            json!({ "type": "image", "source": { "type": "base64", "media_type": media.media_type, "data": media.base64 } })
        }
        Block::Call { id, name, arguments } => {
            json!({ "type": "tool_use", "id": id, "name": name, "input": arguments })
        }
        Block::Result { id, text, is_error, .. } => {
            json!({ "type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error })
        }
        Block::Thought { .. } => return None,
    })
}

/// It is written in JavaScript, so it goes by UTF-16, and hashes a long name as Java does.
fn folder_name(folder: &str) -> String {
    let plain = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let name: String = folder.encode_utf16().map(plain).collect();
    if name.len() <= LONGEST_FOLDER_NAME {
        return name;
    }
    let hash = folder.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    let powers = std::iter::successors(Some(hash.unsigned_abs()), |rest| Some(rest / 36).filter(|rest| *rest > 0));
    let digits: Vec<char> = powers.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
    format!("{}-{}", &name[..LONGEST_FOLDER_NAME], digits.iter().rev().collect::<String>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_folder_is_named_as_claude_code_names_it() {
        assert_eq!(super::folder_name("/srv/my.app/😀"), "-srv-my-app---");
        assert_eq!(super::folder_name(&"a".repeat(201)), format!("{}-rkvsv5", "a".repeat(200)));
    }
}
