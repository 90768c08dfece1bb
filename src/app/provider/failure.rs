//! Why a request failed, and so what to do next.

use std::time::Duration;

use genai::webc;
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::config::Endpoint;
use crate::display;

const OVERFLOW_SIGNS: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size_error",
    "prompt is too long",
    "exceed context limit",
    "maximum context length",
    "exceeds the context window",
    "request_too_large",
];
/// What an error inside a stream says when it has no status and trying again would not help.
const LASTING_SIGNS: [&str; 5] =
    ["invalid_request", "authentication_error", "permission_error", "not_found_error", "invalid_argument"];
const LONGEST_MESSAGE: usize = 600;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub trouble: Trouble,
    /// In the provider's words where it gave any. Never holds the key.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// The user stopped it.
    Interrupted,
    /// Nothing answered. Worth trying again.
    Unreachable,
    /// An overload, a limit or a cut stream. Worth trying again, after the wait that the provider asked for.
    Passing {
        wait: Option<Duration>,
    },
    /// The request is longer than the window, which some servers name.
    Overflow {
        window: Option<u32>,
    },
    /// The model does not take the images or documents in the request.
    Media,
    BadKey,
    /// The response is past one of our limits.
    TooLarge,
    /// Anything else that the same request would meet again.
    Refused,
}

impl Failure {
    pub fn new(trouble: Trouble, message: impl Into<String>) -> Self {
        Self { trouble, message: message.into() }
    }

    /// What kind of failure `error` is, if a request caused it.
    pub fn trouble_of(error: &anyhow::Error) -> Option<Trouble> {
        error.downcast_ref::<Self>().map(|failure| failure.trouble)
    }

    pub fn interrupted() -> Self {
        Self::new(Trouble::Interrupted, "interrupted")
    }

    pub fn cut_stream() -> Self {
        Self::new(Trouble::Passing { wait: None }, "the connection ended before the reply did")
    }

    pub(super) fn of(error: &genai::Error, endpoint: &Endpoint) -> Self {
        let mut failure = classify(error, endpoint);
        if let Some(key) = endpoint.key.as_ref().filter(|key| key.len() > 3) {
            failure.message = failure.message.replace(key, "[key]");
        }
        failure.message = display::shorten(&display::clean_line(&failure.message), LONGEST_MESSAGE).into_owned();
        failure
    }

    /// What the user can do about it.
    pub fn hint(&self) -> &'static str {
        match self.trouble {
            Trouble::Unreachable => "check that the server is running and that its address is right",
            Trouble::Interrupted | Trouble::Passing { .. } => "try again in a while",
            Trouble::Overflow { .. } => "undo and send less, or use a model with a larger window",
            Trouble::BadKey => "check the provider's key, in connections.kdl or its variable",
            Trouble::TooLarge => "ask for less at a time; for a large image, use `option set --no-stream`",
            Trouble::Media | Trouble::Refused => "check the model's name and the session's options",
        }
    }
}

fn classify(error: &genai::Error, endpoint: &Endpoint) -> Failure {
    use genai::Error as E;
    let provider = &endpoint.provider;
    let passing = |cause: String| Failure::new(Trouble::Passing { wait: None }, format!("{provider}: {cause}"));
    let transport = |error: &reqwest::Error| {
        // The origin alone: the rest of an address can hold a password or a key.
        let (origin, cause) = (endpoint.url.origin().ascii_serialization(), root_cause(error));
        match error.is_connect() {
            true if cause.contains("certificate") => {
                Failure::new(Trouble::Refused, format!("cannot trust {origin}: {cause}"))
            }
            true => Failure::new(Trouble::Unreachable, format!("cannot reach {origin}: {cause}")),
            false => passing(format!("the connection broke ({cause})")),
        }
    };
    let from_web = |error: &webc::Error| match error {
        webc::Error::ResponseFailedStatus { status, body, headers } => {
            answered(provider, Some(status.as_u16()), body, headers)
        }
        webc::Error::Reqwest(error) => transport(error),
        _ => Failure::new(Trouble::Refused, format!("{provider} answered with something that is not a model's reply")),
    };
    match error {
        E::HttpError { status, body, headers, .. } => answered(provider, Some(status.as_u16()), body, headers),
        E::WebModelCall { webc_error, .. } | E::WebAdapterCall { webc_error, .. } => from_web(webc_error),
        // On a stream, genai boxes the real error.
        E::WebStream { error, cause, .. } => match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
            (Some(inner), _, _) => classify(inner, endpoint),
            (_, Some(inner), _) => from_web(inner),
            (_, _, Some(inner)) => transport(inner),
            _ => passing(cause.clone()),
        },
        E::ChatResponse { body, .. } => answered(provider, None, &body.to_string(), &HeaderMap::new()),
        E::StreamParse { serde_error, .. } => answered(provider, None, &serde_error.to_string(), &HeaderMap::new()),
        E::ChatResponseGeneration { cause, .. } => passing(cause.clone()),
        other => Failure::new(Trouble::Refused, format!("{provider}: {other}")),
    }
}

/// An error that the provider sent, as a response or, with no status, inside a stream.
fn answered(provider: &str, status: Option<u16>, body: &str, headers: &HeaderMap) -> Failure {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let outer = json.get(0).unwrap_or(&json);
    let error = outer.get("error").unwrap_or(outer);
    let words = error["message"].as_str().or(error.as_str()).or(error["detail"].as_str()).unwrap_or(body).trim();
    let status = status
        .or(error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code)));
    let lowered = body.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| lowered.contains(sign));
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);

    let may_pass = status.map_or(!says(&LASTING_SIGNS), |status| matches!(status, 408 | 409 | 429 | 500..));
    let trouble = if says(&OVERFLOW_SIGNS) || says(&["input token count"]) && says(&["exceeds the maximum"]) {
        Trouble::Overflow {
            window: error["n_ctx"].as_u64().and_then(|window| window.try_into().ok()).filter(|window| *window > 0),
        }
    } else if matches!(status, Some(401 | 403)) || says(&["authentication_error", "api key not valid"]) {
        Trouble::BadKey
    } else if says(&["image", "multimodal", "vision ", "pdf"]) && (!may_pass || says(&["not support"])) {
        Trouble::Media
    } else if header("x-should-retry").map_or(may_pass && !says(&["insufficient_quota"]), |advice| advice == "true") {
        let milliseconds =
            header("retry-after-ms").and_then(|value| value.parse::<f64>().ok()).map(|wait| wait / 1000.0);
        let seconds = milliseconds.or_else(|| header("retry-after").and_then(seconds_until));
        Trouble::Passing { wait: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok()) }
    } else {
        Trouble::Refused
    };
    let status = status.map_or(String::new(), |status| format!(" {status}"));
    Failure::new(
        trouble,
        format!("{provider} answered{status}: {}", if words.is_empty() { "no reason given" } else { words }),
    )
}

/// `Retry-After` is seconds or a date.
fn seconds_until(value: &str) -> Option<f64> {
    let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok();
    value.parse().ok().or_else(|| Some(date()?.duration_since(Timestamp::now()).as_secs_f64()))
}

pub fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trouble(status: Option<u16>, body: &str, headers: &[(&'static str, &str)]) -> Trouble {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        answered("p", status, body, &headers).trouble
    }

    #[test]
    fn overflow_is_told_before_the_status() {
        let llama = r#"{"error":{"code":500,"type":"exceed_context_size_error","n_ctx":4096}}"#;
        assert_eq!(trouble(Some(500), llama, &[]), Trouble::Overflow { window: Some(4096) });
        for body in
            ["prompt is too long: 9 tokens", "The input token count (9) exceeds the maximum", "maximum context length"]
        {
            assert_eq!(trouble(Some(400), body, &[]), Trouble::Overflow { window: None });
        }
    }

    #[test]
    fn only_what_may_pass_is_retried() {
        let passing = Trouble::Passing { wait: None };
        for status in [408, 409, 429, 500, 503, 529] {
            assert_eq!(trouble(Some(status), "", &[]), passing);
        }
        assert_eq!(trouble(None, r#"{"error":{"type":"overloaded_error"}}"#, &[]), passing);
        assert_eq!(trouble(Some(400), "", &[("x-should-retry", "true")]), passing);
        assert_eq!(trouble(Some(500), "", &[("x-should-retry", "false")]), Trouble::Refused);
        assert_eq!(trouble(Some(429), r#"{"error":{"code":"insufficient_quota"}}"#, &[]), Trouble::Refused);
        assert_eq!(trouble(None, r#"{"error":{"type":"invalid_request_error"}}"#, &[]), Trouble::Refused);
        assert_eq!(trouble(Some(404), "", &[]), Trouble::Refused);
        assert_eq!(trouble(Some(401), "", &[]), Trouble::BadKey);
    }

    #[test]
    fn waits_come_as_milliseconds_seconds_or_dates() {
        let wait = |milliseconds| Trouble::Passing { wait: Some(Duration::from_millis(milliseconds)) };
        assert_eq!(trouble(Some(429), "", &[("retry-after", "7"), ("retry-after-ms", "250")]), wait(250));
        assert_eq!(trouble(Some(429), "", &[("retry-after", "7")]), wait(7000));
        assert_eq!(trouble(Some(429), "", &[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")]), wait(0));
    }
}
