//! OpenAI's chat completions, with what OpenRouter, DeepSeek and Gemini add to them.
//!
//! An empty signature marks thinking that goes back as `reasoning_content`, or to Ollama as `reasoning`. Any other is a JSON object, with
//! `reasoning_details` for its message or `extra_content` for the call after it.

use serde_json::{Value, json};
use shuvarie::request::{Block, Message, Role};
use shuvarie::{Delta, Signature, Usage};

use super::chat_calls::Calls;
use super::openai::{is_before_reasoning, user_message};
use super::think_tags::ThinkTags;
use super::{
    Ask, Decoder, Dialect, Incoming, anthropic, data_url, gemini, items, system, text, tokens, unless_empty,
    without_nulls,
};
use crate::config::Kind;

pub fn body(Ask { endpoint, model, request, sampling }: Ask) -> Value {
    let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
    let is_routed = endpoint.kind == Kind::OpenRouter;
    let is_deepseek = name.starts_with("deepseek") && !is_routed || endpoint.url.host_str() == Some("api.deepseek.com");
    let mut messages = Vec::from_iter(system(request).map(|text| json!({ "role": "system", "content": text })));
    for message in &request.messages {
        if message.role == Role::User {
            messages.extend(from_user(message));
            continue;
        }
        let mut message = from_assistant(message, thought_field(endpoint.kind));
        if is_deepseek && message.get("reasoning_content").is_none() {
            message["reasoning_content"] = "".into();
        }
        if let Some(call) = message.pointer_mut("/tool_calls/0").filter(|call| call.get("extra_content").is_none())
            && name.starts_with("gemini")
            && gemini::checks_signatures(&name)
            && !is_routed
        {
            call["extra_content"] = json!({ "google": { "thought_signature": gemini::UNSIGNED } });
        }
        messages.push(message);
    }
    let tools = request.prelude.tools.iter().map(|tool| {
        json!({ "type": "function", "function": { "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false } })
    });
    let counts_reasoning = name.starts_with("gpt-") && !name.starts_with("gpt-oss") && !is_before_reasoning(&name)
        || ["o1", "o3", "o4"].iter().any(|family| name.starts_with(family));
    json!({
        "model": model,
        "stream": !sampling.whole,
        "tools": unless_empty(tools),
        "messages": messages,
        "stream_options": (!sampling.whole).then(|| json!({ "include_usage": true })),
        "temperature": sampling.temperature,
        "max_tokens": sampling.max_tokens.filter(|_| !counts_reasoning || is_routed),
        "max_completion_tokens": sampling.max_tokens.filter(|_| counts_reasoning && !is_routed),
        "top_p": sampling.top_p,
        "prompt_cache_key": sampling.cache_key.as_ref().filter(|_| model.starts_with("gpt-")),
        "frequency_penalty": sampling.frequency_penalty,
        // Claude caches nothing unasked.
        "cache_control": (is_routed && name.starts_with("claude")).then(anthropic::cache_marker),
    })
}

/// Results are messages of their own, ahead of whatever else the user's message holds.
fn from_user(message: &Message) -> Vec<Value> {
    let mut messages = Vec::new();
    let mut parts = Vec::new();
    for block in &message.blocks {
        match block {
            Block::Result { id, text, .. } => {
                messages.push(json!({ "role": "tool", "content": text, "tool_call_id": id }))
            }
            Block::Text(text) => parts.push(json!({ "type": "text", "text": text })),
            Block::Media(media) if media.media_type.starts_with("image/") => {
                parts.push(json!({ "type": "image_url", "image_url": { "url": data_url(media) } }));
            }
            Block::Media(media) => {
                parts.push(json!({ "type": "file", "file": { "filename": media.name, "file_data": data_url(media) } }))
            }
            _ => {}
        }
    }
    messages.extend(user_message(parts));
    messages
}

fn thought_field(kind: Kind) -> &'static str {
    if kind == Kind::Ollama { "reasoning" } else { "reasoning_content" }
}

fn from_assistant(message: &Message, thought_field: &str) -> Value {
    let mut texts = Vec::new();
    let mut calls = Vec::new();
    let mut reasoning: Option<String> = None;
    let mut details = Vec::new();
    let mut extra_content = Value::Null;
    for block in &message.blocks {
        match block {
            Block::Text(text) => texts.push(text.as_str()),
            Block::Thought { text, signature, .. } if signature.value.is_empty() => {
                reasoning.get_or_insert_default().push_str(text)
            }
            Block::Thought { signature, .. } => {
                let kept: Value = serde_json::from_str(&signature.value).unwrap_or_default();
                details.extend_from_slice(items(&kept["reasoning_details"]));
                extra_content = kept["extra_content"].clone();
            }
            Block::Call { id, name, arguments, .. } => {
                let function = json!({ "name": name, "arguments": arguments.to_string() });
                calls.push(without_nulls(json!({ "type": "function", "id": id, "function": function, "extra_content": extra_content.take() })));
            }
            _ => {}
        }
    }
    // Thinking is wanted back only with the calls that it led to.
    let reasoning = reasoning.filter(|_| !calls.is_empty());
    without_nulls(json!({
        "role": "assistant",
        "content": texts.join("\n\n"),
        "tool_calls": unless_empty(calls.into_iter()),
        thought_field: reasoning,
        "reasoning_details": unless_empty(details.into_iter()),
    }))
}

#[derive(Default)]
pub struct Reader {
    calls: Calls,
    details: Vec<Value>,
    tags: ThinkTags,
    thought_field: &'static str,
    /// Whether the server has that field, and so expects it back.
    returns_reasoning: bool,
    has_unmarked_thought: bool,
    has_marked: bool,
}

impl Decoder for Reader {
    fn event(&mut self, event: &Value, reply: &mut Incoming) {
        self.read(event, "delta", reply);
    }

    fn whole(&mut self, response: &Value, reply: &mut Incoming) {
        self.read(response, "message", reply);
        if response["choices"][0]["message"].is_object() {
            reply.stop(&"stop".into());
        }
    }

    fn end(&mut self, reply: &mut Incoming) {
        self.tags.end(reply);
        let calls = self.calls.take();
        reply.held_bytes = 0;
        if calls.is_empty() {
            return;
        }
        if self.has_unmarked_thought || self.returns_reasoning && !self.has_marked {
            self.mark_thought(reply);
        }
        if !self.details.is_empty() {
            // Claude's signatures hold only after the same messages.
            let is_bound = self.details.iter().any(|detail| text(&detail["format"]).starts_with("anthropic"));
            keep(json!({ "reasoning_details": self.details }).to_string(), !is_bound, reply);
        }
        for (call, extra_content) in calls {
            if let Some(extra_content) = extra_content {
                keep(json!({ "extra_content": extra_content }).to_string(), true, reply);
            }
            reply.push(Delta::Call(call));
        }
    }
}

fn keep(value: String, lasting: bool, reply: &mut Incoming) {
    let mut signature = Signature::new(Dialect::Chat.signature_origin(), value);
    signature.lasting = lasting;
    reply.push(Delta::Signature(signature));
}

impl Reader {
    pub fn new(kind: Kind) -> Self {
        Self { thought_field: thought_field(kind), ..Self::default() }
    }

    fn read(&mut self, body: &Value, field: &str, reply: &mut Incoming) {
        let choice = &body["choices"][0];
        let message = &choice[field];
        let own_thought = &message[self.thought_field];
        self.returns_reasoning |= own_thought.is_string();
        self.has_unmarked_thought |= !text(own_thought).is_empty();
        let mut thoughts = [&message["reasoning_content"], &message["reasoning"]].into_iter();
        reply.think(thoughts.find(|thought| !text(thought).is_empty()).unwrap_or(own_thought));
        if !text(&message["content"]).is_empty() && self.has_unmarked_thought {
            self.mark_thought(reply);
        }
        self.tags.add(text(&message["content"]), reply);
        // Mistral's models give parts.
        for part in items(&message["content"]) {
            items(&part["thinking"]).iter().for_each(|thought| reply.think(&thought["text"]));
            reply.say(&part["text"]);
        }
        reply.refuse(&message["refusal"]);
        for image in items(&message["images"]) {
            if let Some((media_type, data)) =
                text(&image["image_url"]["url"]).strip_prefix("data:").and_then(|url| url.split_once(";base64,"))
            {
                reply.image(media_type, data);
            }
        }
        for piece in items(&message["reasoning_details"]).iter().filter(|piece| piece.is_object()) {
            reply.held_bytes += self.add_detail(piece);
        }
        reply.held_bytes += self.calls.add(items(&message["tool_calls"]));
        reply.stop(&choice["finish_reason"]);
        if choice["error"].is_object() {
            reply.error = Some(choice.clone());
        }
        if let Some(counted) =
            [&body["usage"], &body["x_groq"]["usage"]].into_iter().find(|usage| usage["prompt_tokens"].is_number())
        {
            reply.usage = Some(usage(counted));
        }
    }

    fn mark_thought(&mut self, reply: &mut Incoming) {
        keep(String::new(), true, reply);
        self.has_unmarked_thought = false;
        self.has_marked = true;
    }

    /// Text and summaries come in pieces, of which the last may bring the signature. Returns the piece's size.
    fn add_detail(&mut self, piece: &Value) -> usize {
        let is_continued = |last: &&mut Value| {
            last["type"] == piece["type"]
                && last["index"] == piece["index"]
                && last["type"] != "reasoning.encrypted"
                && text(&last["signature"]).is_empty()
        };
        let Some(last) = self.details.last_mut().filter(is_continued) else {
            self.details.push(piece.clone());
            return super::incoming::PART_BYTES + piece.to_string().len();
        };
        let mut added = 0;
        for (key, value) in piece.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            match &mut last[key] {
                Value::String(so_far) if key == "text" || key == "summary" => so_far.push_str(text(value)),
                field if field == value => continue,
                field => *field = value.clone(),
            }
            added += key.len() + value.to_string().len();
        }
        added
    }
}

fn usage(counted: &Value) -> Usage {
    let mut usage = Usage::new(tokens(&counted["prompt_tokens"]), tokens(&counted["completion_tokens"]));
    let input = &counted["prompt_tokens_details"];
    usage.cached = tokens(&input["cached_tokens"]).max(tokens(&counted["prompt_cache_hit_tokens"]));
    usage.cache_write = tokens(&input["cache_write_tokens"]);
    usage.reasoning = tokens(&counted["completion_tokens_details"]["reasoning_tokens"]);
    usage.cost = counted["cost"].as_f64().filter(|cost| *cost >= 0.0);
    // With the user's own key, OpenRouter's charge is only its fee.
    if let Some(fee) = usage.cost.as_mut().filter(|_| counted["is_byok"] == true) {
        *fee += counted["cost_details"]["upstream_inference_cost"].as_f64().unwrap_or(0.0).max(0.0);
    }
    usage
}
