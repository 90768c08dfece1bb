//! Exports for people to read. Stored text stays text in them: it can make no link, load nothing and run nothing.

pub mod html;
pub mod markdown;
pub mod summary;

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::Timestamp;
use pulldown_cmark::{Options, Parser};
use regex::Regex;

use crate::{Attachment, Content, Exclusion, OutlineEntry, ToolCall};

/// A terminal's control sequences and strings, then any control character but a tab or a line feed, and the
/// marks that reverse text.
static CONTROLS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u{202a}-\u{202e}\u{2066}-\u{2069}]";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Exports get printed to terminals too.
fn printable(text: &str) -> Cow<'_, str> {
    CONTROLS.replace_all(text, "")
}

fn parse_markdown(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

/// Whose words a node holds.
fn speaker(content: &Content) -> &'static str {
    match content {
        Content::Prompt(_) => "User",
        Content::Reply(_) => "Assistant",
        Content::Summary(_) => "Summary",
        Content::Note(_) => "Note",
    }
}

fn left_out(exclusion: Exclusion) -> &'static str {
    if exclusion == Exclusion::Results { "output excluded from the context" } else { "excluded from the context" }
}

fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

fn or_untitled(title: &str) -> &str {
    if title.is_empty() { "Untitled session" } else { title }
}

/// What a tree shows for a node: the start of its text, else its first call.
fn gist(entry: &OutlineEntry) -> &str {
    std::iter::once(entry.preview()).chain(entry.calls()).find(|line| !line.is_empty()).unwrap_or("(no text)")
}

fn describe(attachment: &Attachment) -> String {
    format!("{} ({}, {} bytes)", attachment.name, attachment.media_type, attachment.size)
}

/// A call's arguments, one to a line if they are an object, with strings as they would be typed.
fn arguments(call: &ToolCall) -> Cow<'_, str> {
    let Ok(serde_json::Value::Object(arguments)) = serde_json::from_str(&call.arguments) else {
        return Cow::Borrowed(&call.arguments);
    };
    let mut arguments = Vec::from_iter(arguments);
    arguments.sort_by_key(|(_, value)| value.as_str().is_some_and(|text| text.contains('\n')));
    let lines = arguments.iter().map(|(name, value)| match value.as_str() {
        Some(text) if text.contains('\n') => format!("{name}:\n{}", text.trim_end()),
        Some(text) => format!("{name}: {text}"),
        None => format!("{name}: {value}"),
    });
    lines.collect::<Vec<_>>().join("\n").into()
}
