//! The tool calls of a chat completion, put together from the frames of its stream.
//!
//! genai would copy all of a call's arguments again for each piece, which costs the square of their length.

use std::collections::BTreeMap;

use serde_json::Value;
use shuvarie::ToolCall;

/// By the index that the server gives each.
#[derive(Default)]
pub struct Calls(BTreeMap<u64, ToolCall>);

impl Calls {
    /// Returns how many bytes the frame added.
    pub fn frame(&mut self, frame: &Value) -> usize {
        let pieces = frame.pointer("/choices/0/delta/tool_calls").and_then(Value::as_array);
        pieces.into_iter().flatten().map(|piece| self.piece(piece)).sum()
    }

    fn piece(&mut self, piece: &Value) -> usize {
        let text = |pointer| piece.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (id, name, arguments) = (text("/id"), text("/function/name"), text("/function/arguments"));
        // Some servers give no index. There, a name starts the next call.
        let last = self.0.last_key_value().map(|(last, _)| last.saturating_add(u64::from(!name.is_empty())));
        let (index, count) = (piece["index"].as_u64().or(last).unwrap_or(0), self.0.len());
        let call = self.0.entry(index).or_insert_with(|| ToolCall::new(format!("call_{index}"), "", ""));
        for (kept, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if !given.is_empty() {
                given.clone_into(kept);
            }
        }
        call.arguments.push_str(arguments);
        (self.0.len() - count) * size_of::<ToolCall>() + id.len() + name.len() + arguments.len()
    }

    pub fn take(&mut self) -> Vec<ToolCall> {
        std::mem::take(&mut self.0).into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn calls_of(pieces: Value) -> Vec<[String; 3]> {
        let mut calls = Calls::default();
        for piece in pieces.as_array().unwrap() {
            calls.frame(&json!({ "choices": [{ "delta": { "tool_calls": [piece] } }] }));
        }
        calls.take().into_iter().map(|call| [call.id, call.name, call.arguments]).collect()
    }

    #[test]
    fn pieces_join_by_index_whatever_their_order_and_gaps() {
        let pieces = json!([
            { "index": 4_000_000_000_u64, "function": { "name": "grep", "arguments": "{" } },
            { "index": 1, "id": "a", "function": { "name": "glob" } },
            { "index": 4_000_000_000_u64, "id": "", "function": { "name": null, "arguments": "}" } },
            { "index": 1, "id": "a", "function": { "name": "glob", "arguments": "[]" } },
        ]);
        assert_eq!(calls_of(pieces), [["a", "glob", "[]"], ["call_4000000000", "grep", "{}"]]);
    }

    #[test]
    fn without_an_index_a_name_starts_the_next_call() {
        let pieces = json!([
            { "id": "a", "function": { "name": "glob", "arguments": "{" } },
            { "function": { "arguments": "}" } },
            { "id": "b", "function": { "name": "grep", "arguments": "[]" } },
        ]);
        assert_eq!(calls_of(pieces), [["a", "glob", "{}"], ["b", "grep", "[]"]]);
    }
}
