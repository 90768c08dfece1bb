//! Anthropic's blocks, written and read in their exact order: a signature holds only if nothing around it moves.

use serde_json::{Map, Value, json};
use shuvarie::request::{Block, Request, Role};
use shuvarie::{Delta, Signature, ToolCall};

use super::wire::Protocol;

/// `system` and `messages`, with three of the four cache markers that a request may have.
pub fn body(request: &Request) -> Map<String, Value> {
    let marker = || json!({ "type": "ephemeral" });
    let mut messages: Vec<(Role, Vec<Value>)> = request
        .messages
        .iter()
        .map(|message| (message.role, message.blocks.iter().filter_map(block).collect()))
        .collect();
    // The last marker writes the cache; the one before it is where the previous request wrote.
    for (_, blocks) in messages.iter_mut().rev().filter(|(role, _)| *role == Role::User).take(2) {
        if let Some(last) = blocks.last_mut() {
            last["cache_control"] = marker();
        }
    }
    let messages = messages.into_iter().map(|(role, content)| json!({ "role": role, "content": content }));
    let mut body = Map::from_iter([("messages".to_owned(), messages.collect())]);
    if !request.prelude.system.trim().is_empty() {
        body.insert(
            "system".to_owned(),
            json!([{ "type": "text", "text": request.prelude.system, "cache_control": marker() }]),
        );
    }
    body
}

fn block(block: &Block) -> Option<Value> {
    Some(match block {
        Block::Text(text) => json!({ "type": "text", "text": text }),
        Block::Media(media) => json!({
            "type": if media.media_type.starts_with("image/") { "image" } else { "document" },
            "source": { "type": "base64", "media_type": media.media_type, "data": *media.base64 },
        }),
        Block::Thought { signature, .. } if signature.redacted => {
            json!({ "type": "redacted_thinking", "data": signature.value })
        }
        Block::Thought { text, signature, .. } => {
            json!({ "type": "thinking", "thinking": text, "signature": signature.value })
        }
        Block::Call { id, name, arguments, .. } => {
            json!({ "type": "tool_use", "id": id, "name": name, "input": arguments })
        }
        Block::Result { id, text, is_error, .. } => {
            json!({ "type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error })
        }
        _ => return None,
    })
}

/// Turns the frames of a stream into deltas.
#[derive(Default)]
pub struct Decoder {
    /// The block in progress, as it started.
    block: Value,
    /// Its signature or arguments so far. They count only once the block has ended.
    pieces: String,
}

impl Decoder {
    pub fn frame(&mut self, mut frame: Value, deltas: &mut Vec<Delta>) {
        match frame["type"].as_str() {
            Some("content_block_start") => self.start(frame["content_block"].take(), deltas),
            Some("content_block_delta") => {
                let delta = &frame["delta"];
                push_prose(delta, deltas);
                self.pieces
                    .push_str(delta["signature"].as_str().or(delta["partial_json"].as_str()).unwrap_or_default());
            }
            Some("content_block_stop") => self.stop(deltas),
            _ => {}
        }
    }

    /// How much has arrived that is not yet a delta.
    pub fn held_bytes(&self) -> usize {
        self.pieces.len()
    }

    /// The deltas of a response that came in one piece.
    pub fn whole(response: &Value) -> Vec<Delta> {
        let (mut decoder, mut deltas) = (Self::default(), Vec::new());
        for block in response["content"].as_array().into_iter().flatten() {
            decoder.start(block.clone(), &mut deltas);
            decoder.stop(&mut deltas);
        }
        deltas
    }

    fn start(&mut self, block: Value, deltas: &mut Vec<Delta>) {
        push_prose(&block, deltas);
        *self = Self { block, pieces: String::new() };
    }

    fn stop(&mut self, deltas: &mut Vec<Delta>) {
        let Self { block, pieces } = std::mem::take(self);
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        let signed = |value: String| Signature::new(Protocol::Anthropic.signature_origin(), value);
        match field("type") {
            "thinking" => {
                let value = field("signature").to_owned() + &pieces;
                deltas.extend((!value.is_empty()).then(|| Delta::Signature(signed(value))));
            }
            "redacted_thinking" => {
                let mut signature = signed(field("data").to_owned());
                signature.redacted = true;
                deltas.push(Delta::Signature(signature));
            }
            "tool_use" => {
                let given = || block.get("input").map_or_else(|| "{}".to_owned(), Value::to_string);
                let arguments = if pieces.is_empty() { given() } else { pieces };
                deltas.push(Delta::Call(ToolCall::new(field("id"), field("name"), arguments)));
            }
            _ => {}
        }
    }
}

fn push_prose(from: &Value, deltas: &mut Vec<Delta>) {
    let prose = |name: &str| from[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    deltas.extend(prose("thinking").map(Delta::Reasoning));
    deltas.extend(prose("text").map(Delta::Text));
}
