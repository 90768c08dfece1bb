//! What OpenAI's two dialects have in common.

use serde_json::{Value, json};

/// Such a model refuses a request that asks for its reasoning.
pub fn is_before_reasoning(model: &str) -> bool {
    ["gpt-3", "gpt-4", "chatgpt"].iter().any(|family| model.starts_with(family))
}

/// Text alone goes as one string, which is all that some servers take.
pub fn user_message(parts: Vec<Value>) -> Option<Value> {
    let texts: Option<Vec<&str>> = parts.iter().map(|part| part["text"].as_str()).collect();
    let joined = texts.map(|texts| Value::from(texts.join("\n\n")));
    (!parts.is_empty()).then(|| json!({ "role": "user", "content": joined.unwrap_or_else(|| parts.into()) }))
}
