//! Gemini. A signature belongs to the part that follows it.

use serde_json::{Value, json};
use shuvarie::request::{Block, Message, Role};
use shuvarie::{Delta, Signature, ToolCall, Usage};

use super::{Ask, Decoder, Dialect, Effort, Incoming, items, system, text, tokens, unless_empty, without_nulls};

/// What Google has clients send for a call that the model did not sign, such as another model's.
pub const UNSIGNED: &str = "skip_thought_signature_validator";

/// All but the old ones do, and a name need not hold a version.
pub fn checks_signatures(model: &str) -> bool {
    !["gemini-1", "gemini-2", "gemma"].iter().any(|family| model.starts_with(family))
}

/// Pro never did, and Flash has refused it since 3.8.
fn takes_minimal(model: &str) -> bool {
    let version = model.split('-').find_map(|word| word.parse::<f32>().ok());
    model.contains("flash") && version.is_some_and(|version| version < 3.8)
}

fn name(model: &str) -> (&str, Option<Effort>) {
    Effort::split(model.strip_prefix("models/").unwrap_or(model), "gemini-")
}

pub fn path(ask: Ask) -> String {
    let method = if ask.sampling.whole { "generateContent" } else { "streamGenerateContent?alt=sse" };
    format!("models/{}:{method}", name(ask.model).0.replace(['?', '#', '/'], "_"))
}

pub fn body(Ask { model, request, sampling, .. }: Ask) -> Value {
    let (model, effort) = name(model);
    let is_new = checks_signatures(model);
    let level = |effort| match effort {
        Effort::Off | Effort::Minimal if takes_minimal(model) => "MINIMAL",
        Effort::Off | Effort::Minimal | Effort::Low => "LOW",
        Effort::Medium => "MEDIUM",
        Effort::High | Effort::ExtraHigh | Effort::Max => "HIGH",
    };
    let thinking = json!({
        "thinkingLevel": effort.filter(|_| is_new).map(level),
        "thinkingBudget": effort.filter(|_| !is_new).map(Effort::budget),
        "includeThoughts": true,
    });
    let settings = json!({
        "thinkingConfig": without_nulls(thinking),
        "temperature": sampling.temperature,
        "maxOutputTokens": sampling.max_tokens,
        "topP": sampling.top_p,
        "frequencyPenalty": sampling.frequency_penalty,
    });
    let tools = request.prelude.tools.iter();
    let tools = tools
        .map(|tool| json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema }));
    json!({
        "generationConfig": without_nulls(settings),
        "systemInstruction": system(request).map(|text| json!({ "parts": [{ "text": text }] })),
        "tools": unless_empty(tools).map(|tools| json!([{ "functionDeclarations": tools }])),
        "contents": request.messages.iter().flat_map(|message| contents(message, is_new)).collect::<Value>(),
    })
}

/// Results are a content of their own, ahead of whatever else the user's message holds.
fn contents(message: &Message, checks_signatures: bool) -> impl Iterator<Item = Value> {
    let mut results = Vec::new();
    let mut parts = Vec::new();
    let mut signature = None;
    let mut needs_signature = checks_signatures;
    for block in &message.blocks {
        let mut part = match block {
            Block::Thought { signature: given, .. } => {
                signature = Some(given.value.as_str());
                continue;
            }
            Block::Result { id, name, text, .. } => {
                results.push(json!({ "functionResponse": { "name": name, "response": { "name": name, "content": text }, "id": id } }));
                continue;
            }
            Block::Text(text) => json!({ "text": text }),
            Block::Media(media) => json!({ "inline_data": { "mime_type": media.media_type, "data": *media.base64 } }),
            Block::Call { id, name, arguments, .. } => {
                // Only the first of a step's calls is signed.
                if std::mem::take(&mut needs_signature) {
                    signature.get_or_insert(UNSIGNED);
                }
                json!({ "functionCall": { "id": id, "name": name, "args": arguments } })
            }
            _ => continue,
        };
        if let Some(signature) = signature.take() {
            part["thoughtSignature"] = signature.into();
        }
        parts.push(part);
    }
    let role = if message.role == Role::User { "user" } else { "model" };
    [results, parts]
        .into_iter()
        .filter(|parts| !parts.is_empty())
        .map(move |parts| json!({ "role": role, "parts": parts }))
}

#[derive(Default)]
pub struct Reader {
    calls: usize,
}

impl Decoder for Reader {
    fn event(&mut self, event: &Value, reply: &mut Incoming) {
        let candidate = &event["candidates"][0];
        for part in items(&candidate["content"]["parts"]) {
            self.part(part, reply);
        }
        reply.stop(&candidate["finishReason"]);
        if let Some(token) = candidate["continuationToken"].as_str() {
            reply.continuation = Some(token.to_owned());
        }
        if let Some(said) = candidate["finishMessage"].as_str() {
            reply.explanation = Some(said.to_owned());
        }
        if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
            let said = text(&event["promptFeedback"]["blockReasonMessage"]);
            reply.error = Some(
                json!({ "error": { "code": "prompt_blocked", "message": format!("the prompt was blocked ({reason}) {said}") } }),
            );
        }
        let counted = &event["usageMetadata"];
        if counted["promptTokenCount"].is_number() {
            let thoughts = tokens(&counted["thoughtsTokenCount"]);
            let usage = reply.usage.insert(Usage::new(
                tokens(&counted["promptTokenCount"]),
                tokens(&counted["candidatesTokenCount"]) + thoughts,
            ));
            usage.cached = tokens(&counted["cachedContentTokenCount"]);
            usage.reasoning = thoughts;
            reply.has_ended = reply.reason.is_some();
        }
    }

    fn whole(&mut self, response: &Value, reply: &mut Incoming) {
        self.event(response, reply);
    }
}

impl Reader {
    fn part(&mut self, part: &Value, reply: &mut Incoming) {
        let is_thought = part["thought"] == true;
        if is_thought {
            reply.think(&part["text"]);
        }
        if let Some(signature) = part["thoughtSignature"].as_str() {
            reply.push(Delta::Signature(Signature::new(Dialect::Gemini.signature_origin(), signature)));
        }
        if !is_thought {
            reply.say(&part["text"]);
        }
        if let Some(data) = part["inlineData"]["data"].as_str().filter(|_| !is_thought) {
            reply.image(text(&part["inlineData"]["mimeType"]), data);
        }
        let call = &part["functionCall"];
        if let Some(name) = call["name"].as_str() {
            let id = call["id"].as_str().map_or_else(|| format!("call_{name}_{}", self.calls), str::to_owned);
            self.calls += 1;
            reply.push(Delta::Call(ToolCall::new(
                id,
                name,
                call.get("args").map_or_else(|| "{}".to_owned(), Value::to_string),
            )));
        }
    }
}
