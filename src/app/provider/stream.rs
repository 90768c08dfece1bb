//! One request over HTTP, and its response as deltas.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{FutureExt, StreamExt};
use genai::chat::{self, ChatResponse, ChatStream, ChatStreamEvent, ContentPart, FnSink, StopReason, StreamEnd};
use serde_json::Value;
use shuvarie::request::Request;
use shuvarie::{Attachment, Delta, Signature, ToolCall, Usage};

use super::flood::{self, PART_BYTES};
use super::wire::{self, Protocol, SILENCE_TIMEOUT, Sampling};
use super::{Failure, Interrupt, Stop, anthropic, chat_calls, http};
use crate::config::Endpoint;

/// So that a server which is quicker than we are cannot keep its text from being committed and shown.
const EVENTS_AT_A_TIME: usize = 256;

type Receive<'a> = &'a mut dyn FnMut(Vec<Delta>) -> bool;

pub fn send(
    endpoint: &Endpoint,
    model: &str,
    request: &Request,
    sampling: &Sampling,
    interrupt: &Interrupt,
    receive: Receive,
) -> Result<Stop, Failure> {
    let protocol = Protocol::of(endpoint);
    let (client, target) = (http::genai(endpoint)?, http::target(endpoint, protocol.adapter(), model));
    let (chat, mut options) =
        (wire::chat_request(protocol, request), wire::options(protocol, model, request, sampling));
    let failed = |error: genai::Error| Failure::of(&error, endpoint);

    if sampling.whole {
        let asked =
            async move { tokio::time::timeout(SILENCE_TIMEOUT, client.exec_chat(target, chat, Some(&options))).await };
        let response = http::read(interrupt, asked)?.map_err(|_| Failure::cut_stream())?.map_err(failed)?;
        let stop = response.stop_reason.as_ref().map_or(Ok(Stop::Finished), stop_of);
        let deltas = whole(protocol, response);
        flood::ensure_reply_fits(deltas.iter().map(|delta| bytes_of(delta) + PART_BYTES).sum())?;
        return if receive(deltas) { stop } else { Err(Failure::interrupted()) };
    }

    let reader = Arc::new(Mutex::new(Reader::new(protocol)));
    let tap = Arc::clone(&reader);
    options.raw_frame_sink = Some(Arc::new(FnSink::new(move |_: &_, frame: chat::RawFrameRef<'_>| {
        tap.lock().unwrap_or_else(PoisonError::into_inner).frame(frame.data);
    })));
    let opening = async move { client.exec_chat_stream(target, chat, Some(&options)).await };
    let mut stream = http::read(interrupt, opening)?.map_err(failed)?.stream;
    loop {
        let next =
            http::read(interrupt, all_that_arrived(stream, Arc::clone(&reader))).and_then(|next| next.map_err(failed));
        let (mut deltas, bytes, counted) = reader.lock().unwrap_or_else(PoisonError::into_inner).take();
        // A cut request is still paid for, as far as it was counted.
        deltas.extend(counted.filter(|_| matches!(next, Err(_) | Ok(Next::Cut))).map(Delta::Usage));
        flood::ensure_reply_fits(bytes)?;
        if !receive(deltas) {
            return Err(Failure::interrupted());
        }
        stream = match next? {
            Next::More(stream) => stream,
            Next::End(stop) => return stop,
            Next::Cut => return Err(Failure::cut_stream()),
        };
    }
}

/// What follows some events.
enum Next {
    More(ChatStream),
    End(Result<Stop, Failure>),
    Cut,
}

/// Waits for one event and takes those that are already behind it.
async fn all_that_arrived(mut stream: ChatStream, reader: Arc<Mutex<Reader>>) -> genai::Result<Next> {
    let mut waiting = Some(stream.next().await);
    let mut taken = 0;
    while let Some(event) = waiting {
        let Some(event) = event.transpose()? else {
            return Ok(reader.lock().unwrap_or_else(PoisonError::into_inner).close());
        };
        if let Some(end) = reader.lock().unwrap_or_else(PoisonError::into_inner).event(event) {
            return Ok(end);
        }
        taken += 1;
        waiting = (taken < EVENTS_AT_A_TIME).then(|| stream.next().now_or_never()).flatten();
    }
    Ok(Next::More(stream))
}

/// Builds deltas from genai's events, and from raw frames where those leave something out.
struct Reader {
    protocol: Protocol,
    deltas: Vec<Delta>,
    anthropic: anthropic::Decoder,
    chat_calls: chat_calls::Calls,
    /// The input that Anthropic counts before it starts.
    counted: Option<Usage>,
    /// Whether the server calls its thinking `reasoning_content`, and so expects it back.
    returns_reasoning: bool,
    finish_reason: Option<String>,
    taken_bytes: usize,
    last_taken: Option<Discriminant<Delta>>,
    /// Of calls that become deltas only at the end.
    held_bytes: usize,
    /// Each such call's share, where genai repeats it whole with every piece.
    bytes_by_call: HashMap<String, usize>,
}

impl Reader {
    fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            deltas: Vec::new(),
            anthropic: anthropic::Decoder::default(),
            chat_calls: chat_calls::Calls::default(),
            counted: None,
            returns_reasoning: false,
            finish_reason: None,
            taken_bytes: 0,
            last_taken: None,
            held_bytes: 0,
            bytes_by_call: HashMap::new(),
        }
    }

    /// The new deltas with neighbouring text joined, the reply's size so far, and its input if that was counted.
    fn take(&mut self) -> (Vec<Delta>, usize, Option<Usage>) {
        let mut joined: Vec<Delta> = Vec::new();
        for delta in self.deltas.drain(..) {
            let is_same_kind = self.last_taken.replace(discriminant(&delta)) == Some(discriminant(&delta));
            let goes_on = is_same_kind && matches!(delta, Delta::Text(_) | Delta::Reasoning(_));
            self.taken_bytes += bytes_of(&delta) + if goes_on { 0 } else { PART_BYTES };
            match (joined.last_mut(), delta) {
                (Some(Delta::Text(text)), Delta::Text(more))
                | (Some(Delta::Reasoning(text)), Delta::Reasoning(more)) => text.push_str(&more),
                (_, delta) => joined.push(delta),
            }
        }
        (joined, self.taken_bytes + self.held_bytes + self.anthropic.held_bytes(), self.counted)
    }

    fn frame(&mut self, data: &str) {
        let parsed = || serde_json::from_str::<Value>(data).unwrap_or_default();
        match self.protocol {
            Protocol::Anthropic => {
                let frame = parsed();
                if let Some(usage) = frame.pointer("/message/usage") {
                    let count = |name: &str| usage[name].as_u64().unwrap_or(0).min(u64::from(u32::MAX));
                    let (cached, cache_write) =
                        (count("cache_read_input_tokens"), count("cache_creation_input_tokens"));
                    let counted = self
                        .counted
                        .insert(Usage::new(count("input_tokens") + cached + cache_write, count("output_tokens")));
                    (counted.cached, counted.cache_write) = (cached, cache_write);
                }
                self.anthropic.frame(frame, &mut self.deltas);
            }
            Protocol::Chat | Protocol::Gemini => {
                self.returns_reasoning |= data.contains("\"reasoning_content\"");
                if data.contains("\"images\"") || data.contains("\"inlineData\"") {
                    self.deltas.extend(images(&parsed()));
                }
                if data.contains("\"finish_reason\"")
                    && let Some(reason) = parsed().pointer("/choices/0/finish_reason").and_then(Value::as_str)
                {
                    self.finish_reason = Some(reason.to_owned());
                }
                if data.contains("\"tool_calls\"") {
                    self.held_bytes += self.chat_calls.frame(&parsed());
                }
            }
            Protocol::Responses => {}
        }
    }

    fn event(&mut self, event: ChatStreamEvent) -> Option<Next> {
        match event {
            ChatStreamEvent::End(end) => return Some(self.end(end)),
            ChatStreamEvent::ToolCallChunk(_) if self.protocol == Protocol::Chat => {}
            ChatStreamEvent::ToolCallChunk(chunk) if self.protocol == Protocol::Responses => {
                let bytes = chunk.tool_call.fn_arguments.as_str().map_or(0, str::len);
                let before = self.bytes_by_call.insert(chunk.tool_call.call_id, bytes).filter(|before| *before < bytes);
                self.held_bytes += before.map_or(PART_BYTES + bytes, |before| bytes - before);
            }
            _ if self.protocol == Protocol::Anthropic => {}
            ChatStreamEvent::Chunk(chunk) if !chunk.content.is_empty() => self.deltas.push(Delta::Text(chunk.content)),
            ChatStreamEvent::ReasoningChunk(chunk) if !chunk.content.is_empty() => {
                self.deltas.push(Delta::Reasoning(chunk.content));
            }
            // Gemini sends each call whole, after its signature.
            ChatStreamEvent::ThoughtSignatureChunk(chunk) => self.deltas.push(signature(self.protocol, chunk.content)),
            ChatStreamEvent::ToolCallChunk(chunk) => self.deltas.push(call(&chunk.tool_call)),
            _ => {}
        }
        None
    }

    /// Some servers close the stream after the reason, without a last word.
    fn close(&mut self) -> Next {
        let Some(reason) = self.finish_reason.take() else { return Next::Cut };
        self.deltas.extend(self.chat_calls.take().into_iter().map(Delta::Call));
        self.held_bytes = 0;
        Next::End(Stop::of(&reason))
    }

    fn end(&mut self, end: StreamEnd) -> Next {
        // Some adapters make up an end when the connection closes; only a real one has a reason.
        let Some(reason) = &end.captured_stop_reason else { return Next::Cut };
        if matches!(self.protocol, Protocol::Chat | Protocol::Responses) {
            let mut calls: Vec<_> = self.chat_calls.take().into_iter().map(Delta::Call).collect();
            calls.extend(end.captured_tool_calls().unwrap_or_default().into_iter().map(call));
            if self.returns_reasoning && end.captured_reasoning_content.is_some() && !calls.is_empty() {
                self.deltas.push(signature(self.protocol, String::new()));
            }
            let signatures = end.captured_thought_signatures().unwrap_or_default();
            self.deltas.extend(signatures.into_iter().map(|value| signature(self.protocol, value.to_owned())));
            self.deltas.extend(calls);
            self.held_bytes = 0;
        }
        self.deltas.extend(end.captured_usage.as_ref().and_then(usage));
        Next::End(stop_of(reason))
    }
}

/// Images are left out, as attachments have limits of their own.
fn bytes_of(delta: &Delta) -> usize {
    match delta {
        Delta::Text(text) | Delta::Reasoning(text) => text.len(),
        Delta::Signature(signature) => signature.value.len(),
        Delta::Call(call) => call.id.len() + call.name.len() + call.arguments.len(),
        _ => 0,
    }
}

fn whole(protocol: Protocol, response: ChatResponse) -> Vec<Delta> {
    let raw = response.captured_raw_body.unwrap_or_default();
    let mut deltas = Vec::new();
    if protocol == Protocol::Anthropic {
        deltas = anthropic::Decoder::whole(&raw);
    } else {
        deltas.extend(response.reasoning_content.filter(|text| !text.is_empty()).map(Delta::Reasoning));
        if raw.pointer("/choices/0/message/reasoning_content").is_some_and(Value::is_string) && !deltas.is_empty() {
            deltas.push(signature(protocol, String::new()));
        }
        deltas.extend(response.content.into_iter().filter_map(|part| match part {
            ContentPart::Text(text) => Some(Delta::Text(text)),
            ContentPart::ThoughtSignature(value) => Some(signature(protocol, value)),
            ContentPart::ToolCall(made) => Some(call(&made)),
            _ => None,
        }));
        deltas.extend(images(&raw));
    }
    deltas.extend(usage(&response.usage));
    deltas
}

/// The images in a frame or a response: OpenRouter's data URLs, and Gemini's inline data.
fn images(body: &Value) -> Vec<Delta> {
    let items = |pointer| body.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    let urls = items("/choices/0/delta/images").chain(items("/choices/0/message/images"));
    let urls =
        urls.filter_map(|image| image["image_url"]["url"].as_str()?.strip_prefix("data:")?.split_once(";base64,"));
    let inline = items("/candidates/0/content/parts").map(|part| &part["inlineData"]);
    let inline = inline.filter_map(|inline| inline["mimeType"].as_str().zip(inline["data"].as_str()));
    let media = |(media_type, data): (&str, &str)| {
        Some(Delta::Media(Attachment::new("image", media_type, BASE64_STANDARD.decode(data).ok()?)))
    };
    urls.chain(inline).filter_map(media).collect()
}

fn signature(protocol: Protocol, value: String) -> Delta {
    Delta::Signature(Signature::new(protocol.signature_origin(), value))
}

/// Arguments that are not JSON arrive as a string, and are kept as they were written.
fn call(call: &chat::ToolCall) -> Delta {
    let arguments = call.fn_arguments.as_str().map_or_else(|| call.fn_arguments.to_string(), str::to_owned);
    Delta::Call(ToolCall::new(&call.call_id, &call.fn_name, arguments))
}

fn usage(counted: &chat::Usage) -> Option<Delta> {
    let count = |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok()).unwrap_or(0);
    counted.prompt_tokens.or(counted.completion_tokens)?;
    let mut usage = Usage::new(count(counted.prompt_tokens), count(counted.completion_tokens));
    if let Some(details) = &counted.prompt_tokens_details {
        (usage.cached, usage.cache_write) = (count(details.cached_tokens), count(details.cache_creation_tokens));
    }
    usage.reasoning = count(counted.completion_tokens_details.as_ref().and_then(|details| details.reasoning_tokens));
    Some(Delta::Usage(usage))
}

fn stop_of(reason: &StopReason) -> Result<Stop, Failure> {
    match reason {
        // The Responses API's own word for it is only `incomplete`.
        StopReason::MaxTokens(_) => Stop::of("length"),
        other => Stop::of(other.raw()),
    }
}
