//! A scripted reply in each protocol's own frames.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::script::{Ending, Scripted, Step};
use super::{Protocol, Received, strict};

struct Writer<'a> {
    request: &'a Received,
    reply: &'a Scripted,
    /// Which request this is, which makes call ids unique.
    number: usize,
}

pub fn stream(request: &Received, reply: &Scripted, number: usize, out: &mut impl Write) -> io::Result<()> {
    let writer = Writer { request, reply, number };
    let mut send = |frames: Vec<Value>| {
        let line = |frame: Value| match (frame["type"].as_str(), frame.as_str()) {
            (Some(event), _) => format!("event: {event}\ndata: {frame}\n\n"),
            (_, Some(text)) => format!("data: {text}\n\n"),
            _ => format!("data: {frame}\n\n"),
        };
        let bytes = frames.into_iter().map(line).collect::<String>().into_bytes();
        // In two writes that part inside a character, if there is one to part.
        let (first, second) = bytes.split_at(bytes.iter().position(|byte| byte & 0xC0 == 0x80).unwrap_or(0));
        out.write_all(first).and_then(|()| out.write_all(second))
    };
    if request.protocol == Protocol::Anthropic {
        send(vec![
            json!({ "type": "message_start", "message": { "usage": { "input_tokens": writer.usage().0, "output_tokens": 1 } } }),
        ])?;
    }
    for (index, step) in reply.steps.iter().enumerate() {
        match step {
            Step::Pause(time) => std::thread::sleep(*time),
            step => send(writer.frames(index, step))?,
        }
    }
    send(writer.ending())
}

/// The same reply in one piece.
pub fn whole(request: &Received, reply: &Scripted, number: usize) -> Value {
    let writer = Writer { request, reply, number };
    let (input, output) = writer.usage();
    let steps = || reply.steps.iter().enumerate();
    if request.protocol == Protocol::Anthropic {
        let content: Value = steps().filter_map(|(index, step)| writer.block(index, step)).collect();
        return json!({ "content": content, "stop_reason": "end_turn", "usage": { "input_tokens": input, "output_tokens": output } });
    }
    let text: String =
        steps().filter_map(|(_, step)| if let Step::Text(text) = step { Some(text.as_str()) } else { None }).collect();
    let calls = steps().filter_map(|(index, step)| match step {
        Step::Call { name, arguments, .. } => {
            Some(json!({ "id": writer.call_id(index), "type": "function", "function": { "name": name, "arguments": arguments } }))
        }
        _ => None,
    });
    let message = json!({ "role": "assistant", "content": text, "tool_calls": calls.collect::<Value>() });
    json!({ "choices": [{ "message": message, "finish_reason": "stop" }], "usage": { "prompt_tokens": input, "completion_tokens": output } })
}

impl Writer<'_> {
    fn usage(&self) -> (u64, u64) {
        self.reply.usage.unwrap_or((self.request.tokens(), 7))
    }

    fn call_id(&self, index: usize) -> String {
        match &self.reply.steps[index] {
            Step::Call { id: Some(id), .. } => id.clone(),
            _ => format!("id_{}_{index}", self.number),
        }
    }

    fn calls_before(&self, index: usize) -> usize {
        self.reply.steps[..index].iter().filter(|step| matches!(step, Step::Call { .. })).count()
    }

    fn pieces<'a>(&self, mut rest: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let bytes = self.reply.piece_bytes.unwrap_or(rest.len().div_ceil(2));
        std::iter::from_fn(move || {
            let piece;
            (piece, rest) = rest.split_at(rest.ceil_char_boundary(bytes));
            Some(piece).filter(|piece| !piece.is_empty())
        })
    }

    fn signature(&self, thought: &str) -> String {
        strict::signature(self.request, usize::MAX, thought)
    }

    /// A step as a whole block of Anthropic's.
    fn block(&self, index: usize, step: &Step) -> Option<Value> {
        Some(match step {
            Step::Text(text) => json!({ "type": "text", "text": text }),
            Step::Thought { text, .. } => {
                json!({ "type": "thinking", "thinking": text, "signature": self.signature(text) })
            }
            Step::RedactedThought => json!({ "type": "redacted_thinking", "data": self.signature("") }),
            Step::Call { name, arguments, .. } => {
                json!({ "type": "tool_use", "id": self.call_id(index), "name": name, "input": serde_json::from_str::<Value>(arguments).ok()? })
            }
            Step::Pause(_) => return None,
        })
    }

    fn frames(&self, index: usize, step: &Step) -> Vec<Value> {
        match self.request.protocol {
            Protocol::OpenAi => self.chat_frames(index, step),
            Protocol::Anthropic => self.anthropic_frames(index, step),
            Protocol::Responses => self.responses_frames(index, step),
            Protocol::Google => self.gemini_frames(index, step),
        }
    }

    fn chat_frames(&self, index: usize, step: &Step) -> Vec<Value> {
        let deltas = match step {
            Step::Text(text) => vec![json!({ "content": text })],
            Step::Thought { text, .. } => vec![json!({ "reasoning_content": text })],
            Step::Call { name, arguments, .. } => {
                let (at, id) = (self.calls_before(index), self.call_id(index));
                let start =
                    json!({ "index": at, "id": id, "type": "function", "function": { "name": name, "arguments": "" } });
                let rest =
                    self.pieces(arguments).map(|piece| json!({ "index": at, "function": { "arguments": piece } }));
                [start].into_iter().chain(rest).map(|call| json!({ "tool_calls": [call] })).collect()
            }
            _ => Vec::new(),
        };
        deltas.into_iter().map(|delta| json!({ "choices": [{ "index": 0, "delta": delta }] })).collect()
    }

    fn anthropic_frames(&self, index: usize, step: &Step) -> Vec<Value> {
        let (block, deltas, is_closed) = match step {
            Step::Text(text) => {
                (json!({ "type": "text", "text": "" }), vec![json!({ "type": "text_delta", "text": text })], true)
            }
            Step::Thought { text, signed } => {
                let signature = signed.then(|| json!({ "type": "signature_delta", "signature": self.signature(text) }));
                let deltas = [json!({ "type": "thinking_delta", "thinking": text })].into_iter().chain(signature);
                (json!({ "type": "thinking", "thinking": "", "signature": "" }), deltas.collect(), *signed)
            }
            Step::Call { name, arguments, .. } => {
                let deltas =
                    self.pieces(arguments).map(|piece| json!({ "type": "input_json_delta", "partial_json": piece }));
                (
                    json!({ "type": "tool_use", "id": self.call_id(index), "name": name, "input": {} }),
                    deltas.collect(),
                    true,
                )
            }
            other => (self.block(index, other).unwrap(), Vec::new(), true),
        };
        let start = json!({ "type": "content_block_start", "index": index, "content_block": block });
        let deltas =
            deltas.into_iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        [start]
            .into_iter()
            .chain(deltas)
            .chain(is_closed.then(|| json!({ "type": "content_block_stop", "index": index })))
            .collect()
    }

    fn responses_frames(&self, index: usize, step: &Step) -> Vec<Value> {
        let done = |item| json!({ "type": "response.output_item.done", "output_index": index, "item": item });
        match step {
            Step::Text(text) => vec![json!({ "type": "response.output_text.delta", "delta": text })],
            Step::Thought { text, signed } => {
                let item =
                    signed.then(|| done(json!({ "type": "reasoning", "encrypted_content": self.signature("") })));
                [json!({ "type": "response.reasoning_summary_text.delta", "delta": text })]
                    .into_iter()
                    .chain(item)
                    .collect()
            }
            Step::Call { name, arguments, .. } => {
                let id = self.call_id(index);
                let item =
                    |so_far| json!({ "type": "function_call", "call_id": id, "name": name, "arguments": so_far });
                let start = json!({ "type": "response.output_item.added", "output_index": index, "item": item("") });
                let kind = "response.function_call_arguments.delta";
                let rest =
                    self.pieces(arguments).map(|piece| json!({ "type": kind, "output_index": index, "delta": piece }));
                [start].into_iter().chain(rest).chain([done(item(arguments))]).collect()
            }
            _ => Vec::new(),
        }
    }

    fn gemini_frames(&self, index: usize, step: &Step) -> Vec<Value> {
        let mut part = match step {
            Step::Text(text) => json!({ "text": text }),
            Step::Thought { text, .. } => json!({ "text": text, "thought": true }),
            Step::Call { name, arguments, .. } => {
                json!({ "functionCall": { "name": name, "args": serde_json::from_str::<Value>(arguments).unwrap_or(json!({})) } })
            }
            _ => return Vec::new(),
        };
        if index > 0 && matches!(self.reply.steps[index - 1], Step::Thought { signed: true, .. }) {
            part["thoughtSignature"] = self.signature("").into();
        }
        vec![json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] })]
    }

    fn ending(&self) -> Vec<Value> {
        let ((input, output), protocol) = (self.usage(), self.request.protocol);
        let reason = |[finished, called, limited]: [&'static str; 3]| match &self.reply.ending {
            Ending::LengthLimit => limited,
            Ending::Reason(reason) => reason.as_str(),
            _ if self.calls_before(self.reply.steps.len()) > 0 => called,
            _ => finished,
        };
        let overload = json!({ "type": "overloaded_error", "message": "Overloaded" });
        match (&self.reply.ending, protocol) {
            (Ending::Cut | Ending::Hang | Ending::Flood { .. } | Ending::Refuse { .. }, _) => Vec::new(),
            (Ending::Raw(events), _) => events.clone(),
            (Ending::Overloaded, Protocol::OpenAi | Protocol::Google) => vec![json!({ "error": overload })],
            (Ending::Overloaded, _) => vec![json!({ "type": "error", "error": overload })],
            (_, Protocol::OpenAi) => vec![
                json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason(["stop", "tool_calls", "length"]) }] }),
                json!({ "choices": [], "usage": { "prompt_tokens": input, "completion_tokens": output } }),
                json!("[DONE]"),
            ],
            (_, Protocol::Anthropic) => {
                let delta = json!({ "stop_reason": reason(["end_turn", "tool_use", "max_tokens"]) });
                vec![
                    json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": output } }),
                    json!({ "type": "message_stop" }),
                ]
            }
            (_, Protocol::Responses) => {
                let status = reason(["completed", "completed", "incomplete"]);
                let usage = json!({ "input_tokens": input, "output_tokens": output, "total_tokens": input + output });
                let response = json!({ "id": "r", "status": status, "model": "mock", "output": [], "usage": usage });
                vec![json!({ "type": format!("response.{status}"), "response": response })]
            }
            (_, Protocol::Google) => vec![json!({
                "candidates": [{ "content": { "role": "model", "parts": [{ "text": "" }] }, "finishReason": reason(["STOP", "STOP", "MAX_TOKENS"]) }],
                "usageMetadata": { "promptTokenCount": input, "candidatesTokenCount": output, "totalTokenCount": input + output },
            })],
        }
    }
}
