//! OpenAI's Responses. Nothing is kept on the server, so each item goes back in the order it came.
//!
//! A signature is a reasoning item's encrypted content, or the phase of the message after it.

use serde_json::{Value, json};
use shuvarie::request::{Block, Message, Role};
use shuvarie::{Delta, Signature, ToolCall, Usage};

use super::openai::{is_before_reasoning, user_message};
use super::{Ask, Decoder, Dialect, Incoming, data_url, items, system, text, tokens, unless_empty, without_nulls};

/// Encrypted content is Base64, and so never starts this way.
const PHASE: &str = "phase:";

pub fn body(Ask { model, request, sampling, .. }: Ask) -> Value {
    let reasons = !is_before_reasoning(model);
    // A strict schema would make every parameter required.
    let tools = request.prelude.tools.iter().map(|tool| {
        json!({ "type": "function", "name": tool.name, "parameters": tool.schema, "description": tool.description, "strict": false })
    });
    json!({
        "store": false,
        "model": model,
        "stream": !sampling.whole,
        "instructions": system(request),
        "reasoning": reasons.then(|| json!({ "summary": "detailed" })),
        "include": reasons.then_some(["reasoning.encrypted_content"]),
        "tools": unless_empty(tools),
        "input": request.messages.iter().flat_map(input).collect::<Value>(),
        "temperature": sampling.temperature,
        "max_output_tokens": sampling.max_tokens,
        "top_p": sampling.top_p,
        "prompt_cache_key": sampling.cache_key,
    })
}

fn input(message: &Message) -> Vec<Value> {
    let mut items = Vec::new();
    let mut parts = Vec::new();
    let mut phase = None;
    for block in &message.blocks {
        match block {
            Block::Text(text) if message.role == Role::User => {
                parts.push(json!({ "type": "input_text", "text": text }))
            }
            Block::Text(text) => {
                let content = json!([{ "type": "output_text", "text": text }]);
                items.push(without_nulls(
                    json!({ "type": "message", "role": "assistant", "content": content, "phase": phase.take() }),
                ));
            }
            Block::Media(media) if media.media_type.starts_with("image/") => {
                parts.push(json!({ "type": "input_image", "detail": "auto", "image_url": data_url(media) }));
            }
            Block::Media(media) => {
                parts.push(json!({ "type": "input_file", "filename": media.name, "file_data": data_url(media) }))
            }
            Block::Thought { signature, .. } => match signature.value.strip_prefix(PHASE) {
                Some(named) => phase = Some(named),
                None => items.push(json!({ "type": "reasoning", "encrypted_content": signature.value, "summary": [] })),
            },
            Block::Call { id, name, arguments, .. } => {
                items.push(
                    json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() }),
                );
            }
            Block::Result { id, text, .. } => {
                items.push(json!({ "type": "function_call_output", "call_id": id, "output": text }))
            }
            _ => {}
        }
    }
    items.extend(user_message(parts));
    items
}

#[derive(Default)]
pub struct Reader {
    /// Whether the item in progress has sent its text as deltas.
    has_streamed_text: bool,
    has_phase: bool,
    /// Some servers send their items only with the last event.
    has_seen_items: bool,
}

impl Decoder for Reader {
    fn event(&mut self, event: &Value, reply: &mut Incoming) {
        let delta = &event["delta"];
        match text(&event["type"]).trim_start_matches("response.") {
            "output_item.added" => self.note_phase(&event["item"], reply),
            "output_text.delta" => reply.say(delta),
            "refusal.delta" => reply.refuse(delta),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => reply.think(delta),
            "reasoning_summary_part.added" if event["summary_index"].as_u64() > Some(0) => reply.think(&"\n\n".into()),
            "function_call_arguments.delta" => return reply.held_bytes += text(delta).len(),
            "output_item.done" => self.item(&event["item"], reply),
            "completed" | "incomplete" | "failed" => self.whole(&event["response"], reply),
            _ => return,
        }
        self.has_streamed_text |= delta.is_string();
        self.has_seen_items |= delta.is_string();
    }

    fn whole(&mut self, response: &Value, reply: &mut Incoming) {
        if !self.has_seen_items {
            items(&response["output"]).iter().for_each(|item| self.item(item, reply));
        }
        reply.has_ended = true;
        reply.stop(&response["incomplete_details"]["reason"]);
        reply.stop(&if response["status"] == "incomplete" { "length".into() } else { response["status"].clone() });
        if response["status"] == "failed" {
            reply.error = Some(json!({ "error": response["error"] }));
        }
        let counted = &response["usage"];
        if counted.is_object() {
            let usage =
                reply.usage.insert(Usage::new(tokens(&counted["input_tokens"]), tokens(&counted["output_tokens"])));
            usage.cached = tokens(&counted["input_tokens_details"]["cached_tokens"]);
            usage.cache_write = tokens(&counted["input_tokens_details"]["cache_write_tokens"]);
            usage.reasoning = tokens(&counted["output_tokens_details"]["reasoning_tokens"]);
            usage.cost = counted["cost"].as_f64().filter(|cost| *cost >= 0.0);
        }
    }
}

impl Reader {
    fn note_phase(&mut self, item: &Value, reply: &mut Incoming) {
        if let Some(phase) = item["phase"].as_str().filter(|_| !self.has_phase && !self.has_streamed_text) {
            let mut signature = Signature::new(Dialect::Responses.signature_origin(), format!("{PHASE}{phase}"));
            signature.lasting = true;
            reply.push(Delta::Signature(signature));
            self.has_phase = true;
        }
    }

    fn item(&mut self, item: &Value, reply: &mut Incoming) {
        self.note_phase(item, reply);
        if !self.has_streamed_text {
            items(&item["summary"]).iter().for_each(|part| reply.think(&part["text"]));
            for part in items(&item["content"]).iter().filter(|_| item["type"] == "message") {
                reply.say(&part["text"]);
                reply.refuse(&part["refusal"]);
            }
        }
        if let Some(sealed) = item["encrypted_content"].as_str().filter(|_| item["type"] == "reasoning") {
            reply.push(Delta::Signature(Signature::new(Dialect::Responses.signature_origin(), sealed)));
        }
        if item["type"] == "function_call" {
            reply.push(Delta::Call(ToolCall::new(
                text(&item["call_id"]),
                text(&item["name"]),
                text(&item["arguments"]),
            )));
        }
        if let Some(image) = item["result"].as_str().filter(|_| item["type"] == "image_generation_call") {
            reply.image(&format!("image/{}", item["output_format"].as_str().unwrap_or("png")), image);
        }
        reply.held_bytes = 0;
        *self = Self { has_seen_items: true, ..Self::default() };
    }
}
