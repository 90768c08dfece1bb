//! The four ways that providers speak. Each has a file, which turns a request into JSON and events into deltas.
//!
//! Whatever a provider wants back goes into a [`Signature`](shuvarie::Signature) in its place among the reply's parts,
//! marked with the dialect that it came in.

mod anthropic;
mod chat;
mod chat_calls;
mod gemini;
mod incoming;
mod openai;
mod responses;
mod think_tags;

use serde_json::{Map, Value};
use shuvarie::request::{Media, Request};

pub use self::incoming::Incoming;
use crate::config::{Endpoint, Kind};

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

#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub endpoint: &'a Endpoint,
    pub model: &'a str,
    pub request: &'a Request,
    pub sampling: &'a Sampling,
}

pub trait Decoder {
    /// One event of a stream.
    fn event(&mut self, event: &Value, reply: &mut Incoming);

    /// A response that came in one piece.
    fn whole(&mut self, response: &Value, reply: &mut Incoming);

    /// The response has ended with a reason.
    fn end(&mut self, _reply: &mut Incoming) {}
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Dialect {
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

    /// Stored with each signature, so these never change.
    pub fn signature_origin(self) -> &'static str {
        match self {
            Self::Chat => "openai-chat",
            Self::Responses => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "google",
        }
    }

    /// The path below the endpoint, and the body.
    pub fn request(self, ask: Ask) -> (String, Value) {
        let (path, body) = match self {
            Self::Chat => ("chat/completions".to_owned(), chat::body(ask)),
            Self::Responses => ("responses".to_owned(), responses::body(ask)),
            Self::Anthropic => ("messages".to_owned(), anthropic::body(ask)),
            Self::Gemini => (gemini::path(ask), gemini::body(ask)),
        };
        let mut body = without_nulls(body);
        for (key, value) in &ask.sampling.extra {
            body[key] = value.clone();
        }
        (path, body)
    }

    /// The name under which lists and catalogues have a model: without its effort.
    pub fn listed_name(self, model: &str) -> &str {
        match self {
            Self::Anthropic => Effort::split(model, "claude-").0,
            Self::Gemini => Effort::split(model, "gemini-").0,
            Self::Chat | Self::Responses => model,
        }
    }

    pub fn decoder(self, kind: Kind) -> Box<dyn Decoder> {
        match self {
            Self::Chat => Box::new(chat::Reader::new(kind)),
            Self::Responses => Box::<responses::Reader>::default(),
            Self::Anthropic => Box::<anthropic::Reader>::default(),
            Self::Gemini => Box::<gemini::Reader>::default(),
        }
    }
}

/// A field that is not set is left out. The others keep their order, which prompt caches may depend on.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn unless_empty(items: impl Iterator<Item = Value>) -> Option<Vec<Value>> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

fn system(request: &Request) -> Option<&str> {
    Some(request.prelude.system.as_str()).filter(|system| !system.trim().is_empty())
}

fn data_url(media: &Media) -> String {
    format!("data:{};base64,{}", media.media_type, media.base64)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn tokens(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

/// How hard to think, which a name may end in, as in `claude-opus-5-5-high`.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    ExtraHigh,
    Max,
}

impl Effort {
    /// The name without it. Other makers' names end in such words too, so only those of `family` are read this way.
    fn split<'a>(model: &'a str, family: &str) -> (&'a str, Option<Self>) {
        let Some((name, word)) = model.rsplit_once('-').filter(|_| model.starts_with(family)) else {
            return (model, None);
        };
        let effort = match word {
            "none" | "zero" => Self::Off,
            "minimal" => Self::Minimal,
            "low" => Self::Low,
            "medium" => Self::Medium,
            "high" => Self::High,
            "xhigh" => Self::ExtraHigh,
            "max" => Self::Max,
            _ => return (model, None),
        };
        (name, Some(effort))
    }

    /// For the older models, which take a number of tokens.
    fn budget(self) -> u32 {
        match self {
            Self::Off => 0,
            Self::Minimal | Self::Low => 1024,
            Self::Medium => 8000,
            Self::High | Self::ExtraHigh | Self::Max => 24_000,
        }
    }
}
