//! Anthropic's Messages. Blocks are written and read in their exact order: a signature holds only if nothing moves.

use serde_json::{Value, json};
use shuvarie::request::{Block, Request, Role};
use shuvarie::{Delta, Signature, ToolCall, Usage};

use super::{Ask, Decoder, Dialect, Effort, Incoming, items, system, text, tokens, unless_empty};

const LEAST_BUDGET: u32 = 1024;

pub fn body(Ask { model, request, sampling, .. }: Ask) -> Value {
    let (model, effort) = Effort::split(model, "claude-");
    let takes_budget = version(model).is_some_and(|version| version < (4, 6));
    // These cannot be told not to think, and write their notes between calls as thinking, which is empty unless asked for.
    let always_thinks = ["fable", "mythos"].iter().any(|family| model.contains(family))
        || !model.contains("haiku") && version(model) >= Some((5, 5));
    let max_tokens = sampling.max_tokens.unwrap_or_else(|| longest_reply(model));
    let adaptive = |effort: Option<&str>| {
        (Some(json!({ "type": "adaptive", "display": "summarized" })), effort.map(|word| json!({ "effort": word })))
    };
    let (thinking, output_config) = match effort {
        None if always_thinks => adaptive(None),
        None => (None, None),
        Some(Effort::Off) if model.starts_with("claude-sonnet-5-5") => (Some(json!({ "type": "between_tools" })), None),
        Some(Effort::Off) if !always_thinks => (Some(json!({ "type": "disabled" })), None),
        // The budget is part of the reply, and has to leave room for the answer.
        Some(effort) if takes_budget => {
            let budget = Some(effort.budget().min(max_tokens / 2)).filter(|budget| *budget >= LEAST_BUDGET);
            (budget.map(|budget| json!({ "type": "enabled", "budget_tokens": budget })), None)
        }
        Some(Effort::Off | Effort::Minimal | Effort::Low) => adaptive(Some("low")),
        Some(Effort::Medium) => adaptive(Some("medium")),
        Some(Effort::High) => adaptive(Some("high")),
        Some(Effort::ExtraHigh) => adaptive(Some("xhigh")),
        Some(Effort::Max) => adaptive(Some("max")),
    };
    let tools = request.prelude.tools.iter();
    json!({
        "model": model,
        "stream": !sampling.whole,
        "system": system(request).map(|text| json!([{ "type": "text", "text": text, "cache_control": cache_marker() }])),
        "tools": unless_empty(tools.map(|tool| json!({ "name": tool.name, "input_schema": tool.schema, "description": tool.description }))),
        "messages": messages(request),
        "thinking": thinking,
        "output_config": output_config,
        "temperature": sampling.temperature,
        "max_tokens": max_tokens,
        "top_p": sampling.top_p,
    })
}

pub fn cache_marker() -> Value {
    json!({ "type": "ephemeral" })
}

/// As in `claude-opus-4-5-20251101` and `claude-3-5-haiku-latest`.
fn version(model: &str) -> Option<(u8, u8)> {
    let mut numbers = model.strip_prefix("claude-")?.split(['-', '.']).filter_map(|word| word.parse().ok());
    Some((numbers.next()?, numbers.next().unwrap_or(0)))
}

/// The field is required, and more than the model can write is refused.
fn longest_reply(model: &str) -> u32 {
    let family = ["opus", "haiku", "fable", "mythos"].into_iter().find(|family| model.contains(family));
    match (family, version(model)) {
        (Some("fable" | "mythos"), _) | (Some("opus"), Some((4, 8..))) | (Some("opus" | "haiku"), Some((5.., _))) => {
            128_000
        }
        (Some("opus"), Some((4, ..5))) => 32_000,
        (_, Some((3, 5))) => 8192,
        (Some(_), Some((3, 0))) => 4096,
        _ => 64_000,
    }
}

fn messages(request: &Request) -> Value {
    let mut messages: Vec<(Role, Vec<Value>)> = request
        .messages
        .iter()
        .map(|message| (message.role, message.blocks.iter().filter_map(block).collect()))
        .collect();
    // The last marker writes the cache; the one before it is where the previous request wrote.
    for (_, blocks) in messages.iter_mut().rev().filter(|(role, _)| *role == Role::User).take(2) {
        if let Some(last) = blocks.last_mut() {
            last["cache_control"] = cache_marker();
        }
    }
    messages.into_iter().map(|(role, content)| json!({ "role": role, "content": content })).collect()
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

#[derive(Default)]
pub struct Reader {
    /// The block in progress, as it started.
    block: Value,
    /// Its signature or arguments so far. They count only once the block has ended.
    pieces: String,
    /// Each count as it was last given.
    counts: serde_json::Map<String, Value>,
}

impl Decoder for Reader {
    fn event(&mut self, event: &Value, reply: &mut Incoming) {
        let delta = &event["delta"];
        match text(&event["type"]) {
            "message_start" => self.count(&event["message"]["usage"], reply),
            "content_block_start" => self.start(&event["content_block"], reply),
            "content_block_delta" => {
                reply.think(&delta["thinking"]);
                reply.say(&delta["text"]);
                self.pieces.extend([text(&delta["signature"]), text(&delta["partial_json"])]);
            }
            "content_block_stop" => self.stop(reply),
            "message_delta" => {
                note_reason(delta, reply);
                self.count(&event["usage"], reply);
            }
            "message_stop" => reply.has_ended = true,
            _ => {}
        }
        reply.held_bytes = self.pieces.len();
    }

    fn whole(&mut self, response: &Value, reply: &mut Incoming) {
        for block in items(&response["content"]) {
            self.start(block, reply);
            self.stop(reply);
        }
        note_reason(response, reply);
        self.count(&response["usage"], reply);
    }
}

fn note_reason(from: &Value, reply: &mut Incoming) {
    reply.stop(&from["stop_reason"]);
    let details = &from["stop_details"];
    reply.explanation = details["explanation"].as_str().or(details["category"].as_str()).map(str::to_owned);
}

impl Reader {
    fn start(&mut self, block: &Value, reply: &mut Incoming) {
        reply.think(&block["thinking"]);
        reply.say(&block["text"]);
        self.block = block.clone();
        self.pieces.clear();
    }

    fn stop(&mut self, reply: &mut Incoming) {
        let block = self.block.take();
        let pieces = std::mem::take(&mut self.pieces);
        let signed = |value: String| Signature::new(Dialect::Anthropic.signature_origin(), value);
        match text(&block["type"]) {
            "thinking" => {
                let value = text(&block["signature"]).to_owned() + &pieces;
                if !value.is_empty() {
                    reply.push(Delta::Signature(signed(value)));
                }
            }
            "redacted_thinking" => {
                let mut signature = signed(text(&block["data"]).to_owned());
                signature.redacted = true;
                reply.push(Delta::Signature(signature));
            }
            "tool_use" => {
                let given = || block.get("input").map_or_else(|| "{}".to_owned(), Value::to_string);
                let arguments = if pieces.is_empty() { given() } else { pieces };
                reply.push(Delta::Call(ToolCall::new(text(&block["id"]), text(&block["name"]), arguments)));
            }
            _ => {}
        }
    }

    fn count(&mut self, usage: &Value, reply: &mut Incoming) {
        const COUNTS: [&str; 4] =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
        if !usage.is_object() {
            return;
        }
        self.counts.extend(
            COUNTS.iter().filter(|name| tokens(&usage[name]) > 0).map(|name| (name.to_string(), usage[name].clone())),
        );
        let [fresh, cached, cache_write, output] = COUNTS.map(|name| self.counts.get(name).map_or(0, tokens));
        let counted = reply.usage.insert(Usage::new(fresh + cached + cache_write, output));
        counted.cached = cached;
        counted.cache_write = cache_write;
        counted.reasoning = tokens(&usage["output_tokens_details"]["thinking_tokens"]);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_family_is_asked_for_as_much_as_it_can_write() {
        let names = "opus-5-6 fable-5-2 haiku-5-5 opus-4-8 sonnet-5-6 opus-4-5-20251101 opus-4-20250514 3-5-haiku-latest 3-opus-latest";
        let limits: Vec<u32> = names.split(' ').map(|name| super::longest_reply(&format!("claude-{name}"))).collect();
        assert_eq!(limits, [128_000, 128_000, 128_000, 128_000, 64_000, 64_000, 32_000, 8192, 4096]);
    }
}
