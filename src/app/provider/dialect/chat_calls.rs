//! The tool calls of a chat completion, put together from the frames of its stream.

use std::collections::HashMap;

use serde_json::Value;
use shuvarie::ToolCall;

use super::incoming::PART_BYTES;

const MOST_JOINED: usize = 64;

#[derive(Default)]
pub struct Calls {
    calls: Vec<ToolCall>,
    /// What Gemini sent with a call and wants back, by the call's place.
    extra_content: HashMap<usize, Value>,
    /// The latest call under each of the server's indexes. Some servers give none, and some the same for all.
    latest: HashMap<Option<u64>, usize>,
}

impl Calls {
    /// Returns how much these pieces added to the reply's size.
    pub fn add(&mut self, pieces: &[Value]) -> usize {
        pieces.iter().filter(|piece| piece["function"].is_object()).map(|piece| self.piece(piece)).sum()
    }

    fn piece(&mut self, piece: &Value) -> usize {
        let (index, function) = (piece["index"].as_u64(), &piece["function"]);
        let [id, name] = [&piece["id"], &function["name"]].map(|text| text.as_str().unwrap_or_default());
        let arguments = match &function["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            whole => whole.to_string(),
        };
        let starts_another = |call: &ToolCall| {
            let is_other = if id.is_empty() { index.is_none() || name != call.name } else { id != call.id };
            !name.is_empty() && !call.name.is_empty() && is_other
        };
        let continued = self.latest.get(&index).copied().filter(|at| !starts_another(&self.calls[*at]));
        let at = continued.unwrap_or_else(|| {
            self.latest.insert(index, self.calls.len());
            self.calls.push(ToolCall::new(format!("call_{}", self.calls.len()), "", ""));
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        for (kept, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if !given.is_empty() {
                given.clone_into(kept);
            }
        }
        call.arguments.push_str(&arguments);
        let extra = piece.get("extra_content").filter(|extra| extra.is_object());
        self.extra_content.extend(extra.map(|extra| (at, extra.clone())));
        extra.map_or(0, |extra| extra.to_string().len())
            + arguments.len()
            + if continued.is_some() { 0 } else { PART_BYTES + id.len() + name.len() }
    }

    /// Each call, with its `extra_content`.
    pub fn take(&mut self) -> Vec<(ToolCall, Option<Value>)> {
        let Self { calls, mut extra_content, .. } = std::mem::take(self);
        let with_extras = |(call, at)| {
            parted(call).into_iter().zip(std::iter::successors(Some(extra_content.remove(&at)), |_| Some(None)))
        };
        calls.into_iter().zip(0..).flat_map(with_extras).collect()
    }
}

/// Some servers encode arguments twice. Some send them again, or several calls' under one index and with no id.
fn parted(mut call: ToolCall) -> Vec<ToolCall> {
    if let Ok(inner) = serde_json::from_str(&call.arguments) {
        call.arguments = inner;
    }
    let objects = serde_json::Deserializer::from_str(&call.arguments).into_iter::<serde_json::Map<String, Value>>();
    let objects: Vec<_> = objects.take(MOST_JOINED + 1).collect::<Result<_, _>>().unwrap_or_default();
    if !(2..=MOST_JOINED).contains(&objects.len()) {
        return vec![call];
    }
    let mut distinct = Vec::new();
    for object in objects {
        // An empty one before others only opened the call.
        distinct.pop_if(|last: &mut serde_json::Map<_, _>| last.is_empty());
        if !distinct.contains(&object) {
            distinct.push(object);
        }
    }
    let id = |at| if at == 0 { call.id.clone() } else { format!("{}_{at}", call.id) };
    distinct
        .into_iter()
        .zip(0..)
        .map(|(object, at)| ToolCall::new(id(at), &call.name, Value::from(object).to_string()))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn piece(index: Option<u64>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
        json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments.into() } })
    }

    fn calls_of(pieces: &[Value]) -> Vec<String> {
        let mut calls = Calls::default();
        for piece in pieces {
            calls.add(std::slice::from_ref(piece));
        }
        calls.take().into_iter().map(|(call, _)| [call.id, call.name, call.arguments].join(" ")).collect()
    }

    #[test]
    fn pieces_join_by_index_whatever_their_order_and_gaps() {
        let (far, near) = (Some(4_000_000_000), Some(1));
        let pieces = [
            piece(far, "", "grep", "{"),
            piece(near, "a", "glob", ()),
            piece(far, "", "", "}"),
            piece(near, "", "", "[]"),
        ];
        assert_eq!(calls_of(&pieces), ["call_0 grep {}", "a glob []"]);
    }

    #[test]
    fn where_the_index_says_nothing_a_new_id_starts_the_next_call() {
        for index in [None, Some(0)] {
            let pieces =
                [piece(index, "a", "glob", "{"), piece(index, "a", "glob", "}"), piece(index, "b", "glob", "[]")];
            assert_eq!(calls_of(&pieces), ["a glob {}", "b glob []"]);
        }
        let nameless = [piece(None, "", "glob", "{"), piece(None, "", "", "}"), piece(None, "", "grep", "[]")];
        assert_eq!(calls_of(&nameless), ["call_0 glob {}", "call_1 grep []"]);
    }

    #[test]
    fn each_distinct_call_under_one_index_runs_once() {
        let pieces =
            [("glob", "{}"), ("glob", r#"{"a":1}"#), ("glob", r#"{"a":1}"#), ("", r#"{"a":2}"#), ("grep", "{}")];
        let calls = calls_of(&pieces.map(|(name, arguments)| piece(Some(0), "", name, arguments)));
        assert_eq!(calls, [r#"call_0 glob {"a":1}"#, r#"call_0_1 glob {"a":2}"#, "call_1 grep {}"]);
    }

    #[test]
    fn arguments_may_be_an_object_or_encoded_twice_and_an_empty_piece_is_no_call() {
        let pieces = [
            json!({}),
            json!({ "index": 7 }),
            piece(Some(0), "a", "glob", json!({})),
            piece(Some(1), "b", "glob", "\"{}\""),
        ];
        assert_eq!(calls_of(&pieces), ["a glob {}", "b glob {}"]);
    }
}
