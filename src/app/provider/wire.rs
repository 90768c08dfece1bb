//! A request in genai's terms, with the guards that its adapters need.

use std::time::Duration;

use genai::adapter::AdapterKind;
use genai::chat::{
    Binary, ChatMessage, ChatOptions, ChatRequest, ContentPart, MessageContent, ReasoningEffort, Tool, ToolCall,
    ToolResponse,
};
use serde_json::{Map, Value, json};
use shuvarie::request::{Block, Message, Request, Role};

use super::anthropic;
use crate::config::{Endpoint, Kind};

/// A local server may read a long prompt for minutes before its first byte, and a model may think as long.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(600);

/// How a model is asked to answer.
#[derive(Clone, Debug, Default)]
pub struct Sampling {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub top_p: Option<f64>,
    pub frequency_penalty: Option<f64>,
    /// Whether to ask for the reply in one piece.
    pub whole: bool,
    /// Added to the request's body as they are.
    pub extra: Map<String, Value>,
    /// The same for all of a session's requests, which helps OpenAI find their cached prefix.
    pub cache_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Protocol {
    pub fn of(endpoint: &Endpoint) -> Self {
        match endpoint.kind {
            // OpenAI's newest models take tools and reasoning together only there; its imitators speak chat.
            Kind::OpenAi if endpoint.is_official => Self::Responses,
            Kind::OpenAiResponses => Self::Responses,
            Kind::OpenAi | Kind::OpenAiCompatible | Kind::OpenRouter | Kind::Ollama => Self::Chat,
            Kind::Anthropic => Self::Anthropic,
            Kind::Google => Self::Gemini,
        }
    }

    pub fn adapter(self) -> AdapterKind {
        match self {
            Self::Chat => AdapterKind::OpenAI,
            Self::Responses => AdapterKind::OpenAIResp,
            Self::Anthropic => AdapterKind::Anthropic,
            Self::Gemini => AdapterKind::Gemini,
        }
    }

    pub fn signature_origin(self) -> &'static str {
        match self {
            Self::Chat => "openai-chat",
            Self::Responses => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "google",
        }
    }
}

pub fn chat_request(protocol: Protocol, request: &Request) -> ChatRequest {
    let messages = match protocol {
        // genai reorders and merges blocks, which breaks signatures, so `options` puts ours in their place.
        Protocol::Anthropic => vec![ChatMessage::user("")],
        _ => request.messages.iter().flat_map(|message| chat_messages(protocol, message)).collect(),
    };
    let tools = request.prelude.tools.iter();
    let tools: Vec<Tool> = tools
        .map(|tool| Tool::new(tool.name.as_str()).with_description(&tool.description).with_schema(tool.schema.clone()))
        .collect();
    let mut chat = ChatRequest::new(messages);
    chat.system = Some(request.prelude.system.clone()).filter(|system| !system.trim().is_empty());
    chat.tools = Some(tools).filter(|tools| !tools.is_empty());
    chat
}

/// Results are messages of their own, ahead of whatever else the user's message holds.
fn chat_messages(protocol: Protocol, message: &Message) -> Vec<ChatMessage> {
    let has_calls = message.blocks.iter().any(|block| matches!(block, Block::Call { .. }));
    let (mut messages, mut parts) = (Vec::new(), Vec::new());
    for block in message.blocks.iter().cloned() {
        match block {
            Block::Text(text) => parts.push(ContentPart::Text(text)),
            Block::Media(media) => {
                parts.push(ContentPart::Binary(Binary::from_base64(media.media_type, media.base64, Some(media.name))))
            }
            // Servers that send `reasoning_content` want it back with the calls that it led to.
            Block::Thought { text, .. } if protocol == Protocol::Chat => {
                parts.extend(has_calls.then_some(ContentPart::ReasoningContent(text)))
            }
            Block::Thought { signature, .. } => parts.push(ContentPart::ThoughtSignature(signature.value)),
            Block::Call { id, name, arguments, .. } => {
                parts.push(ContentPart::ToolCall(ToolCall {
                    call_id: id,
                    fn_name: name,
                    fn_arguments: arguments,
                    thought_signatures: None,
                }));
            }
            Block::Result { id, name, text, .. } => {
                messages.push(ToolResponse::new(id, text).with_fn_name(name).into())
            }
            _ => {}
        }
    }
    if !parts.is_empty() {
        let content = MessageContent::from_parts(parts);
        messages.push(if message.role == Role::User {
            ChatMessage::user(content)
        } else {
            ChatMessage::assistant(content)
        });
    }
    messages
}

pub fn options(protocol: Protocol, model: &str, request: &Request, sampling: &Sampling) -> ChatOptions {
    let mut extra = Map::new();
    if protocol == Protocol::Anthropic {
        extra.extend(anthropic::body(request));
    }
    match (protocol, sampling.frequency_penalty) {
        (Protocol::Chat, Some(penalty)) => drop(extra.insert("frequency_penalty".to_owned(), json!(penalty))),
        (Protocol::Gemini, Some(penalty)) => {
            // The merge is shallow, so this replaces what genai made of the other settings.
            let mut settings = json!({
                "frequencyPenalty": penalty, "temperature": sampling.temperature,
                "topP": sampling.top_p, "maxOutputTokens": sampling.max_tokens,
            });
            settings.as_object_mut().into_iter().for_each(|settings| settings.retain(|_, value| !value.is_null()));
            extra.insert("generationConfig".to_owned(), settings);
        }
        _ => {}
    }
    extra.extend(sampling.extra.clone());

    // On Responses, capturing reasoning asks for it, which a model that does not reason refuses.
    let reasons = !["gpt-3", "gpt-4", "chatgpt"].iter().any(|family| model.starts_with(family));
    ChatOptions {
        temperature: sampling.temperature,
        max_tokens: sampling.max_tokens,
        top_p: sampling.top_p,
        stream_header_timeout: Some(SILENCE_TIMEOUT),
        stream_read_timeout: Some(SILENCE_TIMEOUT),
        capture_usage: Some(true),
        capture_content: Some(true),
        // `chat_calls` does this for chat completions.
        capture_tool_calls: Some(protocol != Protocol::Chat || sampling.whole),
        capture_reasoning_content: Some(protocol != Protocol::Responses || reasons),
        capture_raw_body: Some(sampling.whole),
        // With no effort given, genai takes one from the name and sends `qwen3-max` as `qwen3`. A budget adds nothing.
        reasoning_effort: matches!(protocol, Protocol::Chat | Protocol::Responses)
            .then_some(ReasoningEffort::Budget(0)),
        prompt_cache_key: sampling
            .cache_key
            .clone()
            .filter(|_| protocol == Protocol::Responses || model.starts_with("gpt-")),
        extra_body: (!extra.is_empty()).then_some(Value::Object(extra)),
        ..ChatOptions::default()
    }
}
