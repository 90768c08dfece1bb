//! Reading an error that a provider sent: what it says, and whether anything can be done about it.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{Failure, FailureKind};
use crate::config::Endpoint;
use crate::display;

/// Each holds if all its phrases are there. "Too many tokens" is not among them: Bedrock throttles in those words.
const OVERFLOW: [&[&str]; 24] = [
    &["context_length_exceeded"],
    &["exceed_context_size_error"],
    &["request_too_large"],
    &["prompt is too long"],
    &["prompt too long"],
    &["input is too long"],
    &["exceed context limit"],
    &["maximum context length"],
    &["maximum prompt length"],
    &["exceeds the context window"],
    &["exceeds the available context size"],
    &["input token count", "exceeds the maximum"],
    &["input tokens exceed"],
    &["reduce the length of the messages"],
    &["exceeded model token limit"],
    &["context window exceeds limit"],
    &["longer than the model's context length"],
    &["greater than the context length"],
    &["prompt token count", "exceeds the limit"],
    &["range of input length should be"],
    &["prompt exceeds max length"],
    &["`inputs` tokens + `max_new_tokens` must be"],
    &["model_context_window_exceeded"],
    // A rate limit that this one request is over, so only a smaller one helps.
    &["request too large", "tokens per min"],
];
const SPENT: [&[&str]; 4] = [
    &["insufficient_quota"],
    &["enforced_spend_limit_reached"],
    &["quotafailure", "perday"],
    &["credit balance is too low"],
];
const FILTERED: [&[&str]; 8] = [
    &["prompt_blocked"],
    &["invalid_prompt"],
    &["flagged", "moderation"],
    &["flagged_input"],
    &["content_filter"],
    &["policy_violation"],
    &["bio_policy"],
    &["cyber_policy"],
];
const TOO_MANY_TOOLS: [&[&str]; 2] = [&["'tools'", "array too long"], &["too many tools"]];
/// What an error inside a stream says when it has no status and trying again would not help.
const LASTING: [&[&str]; 5] =
    [&["data_residency"], &["invalid_request"], &["permission_error"], &["not_found_error"], &["invalid_argument"]];
const LONGEST_MESSAGE: usize = 600;

/// `status` is `None` for an error inside a response that began well.
pub fn read(endpoint: &Endpoint, status: Option<u16>, body: &str, headers: &HeaderMap) -> Failure {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let error = error_in(&json);
    let status = status
        .or(error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code)));
    let mut words = words_of(error).or_else(|| title_of(body)).unwrap_or(body).trim().to_owned();
    // OpenRouter wraps what the model's own host said.
    if let Some(raw) = error["metadata"]["raw"].as_str() {
        let inner: Value = serde_json::from_str(raw).unwrap_or_default();
        words += &format!(": {}", words_of(error_in(&inner)).unwrap_or(raw));
    }
    let kind = classify(status, &format!("{body} {words}").to_lowercase(), error, headers);
    if let Some(key) = endpoint.key.as_ref().filter(|key| key.len() > 3) {
        words = words.replace(key, "[key]");
    }
    let status = status.map_or(String::new(), |status| format!(" {status}"));
    let message = format!(
        "{} answered{status}: {}",
        endpoint.provider,
        if words.is_empty() { "no reason given" } else { &words }
    );
    Failure::new(kind, display::shorten(&display::clean_line(&message), LONGEST_MESSAGE))
}

fn error_in(body: &Value) -> &Value {
    let outer = body.get(0).unwrap_or(body);
    outer.get("error").unwrap_or(outer)
}

fn words_of(error: &Value) -> Option<&str> {
    error["message"].as_str().or(error.as_str()).or(error["detail"].as_str())
}

/// A proxy, or a server that is no model's, answers with a web page.
fn title_of(page: &str) -> Option<&str> {
    let (_, rest) = page.trim_start().strip_prefix('<')?.split_once("<title>")?;
    Some(rest.split_once("</title>")?.0)
}

fn classify(status: Option<u16>, lowered: &str, error: &Value, headers: &HeaderMap) -> FailureKind {
    let says = |signs: &[&[&str]]| signs.iter().any(|phrases| phrases.iter().all(|phrase| lowered.contains(phrase)));
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
    let may_pass = status.map_or(!says(&LASTING), |status| matches!(status, 408 | 409 | 429 | 500..));
    if says(&OVERFLOW) || status == Some(413) {
        FailureKind::Overflow {
            window: error["n_ctx"].as_u64().and_then(|window| window.try_into().ok()).filter(|window| *window > 0),
        }
    } else if says(&SPENT) || status == Some(402) {
        FailureKind::Spent
    } else if says(&FILTERED) || status == Some(403) && error["metadata"]["reasons"].is_array() {
        FailureKind::Filtered
    } else if says(&TOO_MANY_TOOLS) {
        FailureKind::TooManyTools
    } else if says(&[&["reasoning.summary"], &["verified", "reasoning summaries"]]) {
        FailureKind::NoSummaries
    } else if matches!(status, Some(401 | 403)) || says(&[&["authentication_error"], &["api key not valid"]]) {
        FailureKind::BadKey
    } else if says(&[&["image"], &["multimodal"], &["vision "], &["pdf"]]) && (!may_pass || says(&[&["not support"]])) {
        FailureKind::Media
    } else if header("x-should-retry").map_or(may_pass, |advice| advice == "true") {
        let milliseconds =
            header("retry-after-ms").and_then(|value| value.parse::<f64>().ok()).map(|wait| wait / 1000.0);
        let mut details = error["details"].as_array().into_iter().flatten();
        let googles = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
        let seconds = milliseconds.or_else(|| header("retry-after").and_then(seconds_until)).or(googles);
        FailureKind::Passing { wait: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok()) }
    } else {
        FailureKind::Refused
    }
}

/// `Retry-After` is seconds or a date.
fn seconds_until(value: &str) -> Option<f64> {
    let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok();
    value.parse().ok().or_else(|| Some(date()?.duration_since(Timestamp::now()).as_secs_f64()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: Option<u16>, body: &str, headers: &[(&'static str, &str)]) -> FailureKind {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        classify(status, &body.to_lowercase(), error_in(&serde_json::from_str(body).unwrap_or_default()), &headers)
    }

    #[test]
    fn overflow_is_told_before_the_status() {
        let llama = r#"{"error":{"code":500,"type":"exceed_context_size_error","n_ctx":4096}}"#;
        assert_eq!(kind(Some(500), llama, &[]), FailureKind::Overflow { window: Some(4096) });
        for body in
            ["prompt is too long: 9 tokens", "The input token count (9) exceeds the maximum", "maximum context length"]
        {
            assert_eq!(kind(Some(400), body, &[]), FailureKind::Overflow { window: None });
        }
    }

    #[test]
    fn a_web_page_is_told_by_its_title() {
        assert_eq!(title_of("\n<html><title>502 Bad Gateway</title><body>…"), Some("502 Bad Gateway"));
        assert_eq!(title_of("the tag <title>x</title> is not allowed"), None);
    }

    #[test]
    fn only_what_may_pass_is_retried() {
        let passing = FailureKind::Passing { wait: None };
        for status in [408, 409, 429, 500, 503, 529] {
            assert_eq!(kind(Some(status), "", &[]), passing);
        }
        assert_eq!(kind(None, r#"{"error":{"type":"overloaded_error"}}"#, &[]), passing);
        assert_eq!(kind(Some(400), "", &[("x-should-retry", "true")]), passing);
        assert_eq!(kind(Some(500), "", &[("x-should-retry", "false")]), FailureKind::Refused);
        assert_eq!(kind(Some(429), r#"{"error":{"code":"insufficient_quota"}}"#, &[]), FailureKind::Spent);
        assert_eq!(kind(None, r#"{"error":{"type":"invalid_request_error"}}"#, &[]), FailureKind::Refused);
        for status in [None, Some(403)] {
            assert_eq!(
                kind(status, r#"{"error":{"code":"misalignment_policy_violation"}}"#, &[]),
                FailureKind::Filtered
            );
        }
        assert_eq!(kind(None, r#"{"error":{"code":"data_residency_mismatch"}}"#, &[]), FailureKind::Refused);
        assert_eq!(kind(Some(413), "", &[]), FailureKind::Overflow { window: None });
        assert_eq!(kind(Some(400), "Invalid 'tools': array too long.", &[]), FailureKind::TooManyTools);
        assert_eq!(kind(Some(404), "", &[]), FailureKind::Refused);
        assert_eq!(kind(Some(401), "", &[]), FailureKind::BadKey);
    }

    #[test]
    fn waits_come_as_milliseconds_seconds_or_dates() {
        let wait = |milliseconds| FailureKind::Passing { wait: Some(Duration::from_millis(milliseconds)) };
        assert_eq!(kind(Some(429), "", &[("retry-after", "7"), ("retry-after-ms", "250")]), wait(250));
        assert_eq!(kind(Some(429), "", &[("retry-after", "7")]), wait(7000));
        assert_eq!(kind(Some(429), "", &[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")]), wait(0));
    }
}
