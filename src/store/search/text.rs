//! The text that search sees in a node.

use serde_json::Value;

use crate::Content;

/// What search covers in a node: its prose, and its tool calls with their results. Reasoning is left out.
#[derive(Default)]
pub struct Searchable {
    pub prose: String,
    pub tools: String,
}

impl Searchable {
    pub fn of(content: &Content) -> Self {
        let mut tools = String::new();
        for call in content.calls() {
            tools.push_str(&call.name);
            // Decoded, or the `n` of an escaped line break would join the next word.
            match serde_json::from_str(&call.arguments) {
                Ok(arguments) => push_values(arguments, &mut tools),
                Err(_) => tools.extend([" ", &call.arguments]),
            }
            tools.extend(["\n", &call.result.output, "\n"]);
        }
        Self { prose: content.text().into_owned(), tools }
    }
}

fn push_values(value: Value, text: &mut String) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match value {
            Value::String(string) => text.extend([" ", &string]),
            Value::Number(number) => text.push_str(&format!(" {number}")),
            Value::Array(items) => pending.extend(items.into_iter().rev()),
            Value::Object(fields) => pending.extend(fields.into_values().rev()),
            Value::Null | Value::Bool(_) => {}
        }
    }
}
