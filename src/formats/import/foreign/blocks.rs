//! The content blocks that all these formats share under slightly different names, and loose access to JSON.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Attachment, BlobHash, Note, Part, Prompt, Reasoning, Signature, ToolCall, ToolResult, ToolStatus};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Stands for an id or a text that only has to be compared, in eight bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(value: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
    }
}

/// Reading a value that may be absent or of another type than expected.
pub trait Loose {
    /// A string, else the empty one.
    fn str(&self) -> &str;
    /// A string that is not blank.
    fn string(&self) -> Option<String>;
    /// The items of an array, else none.
    fn items(&self) -> &[Value];
    /// A count, else zero. It is small enough that adding a few cannot overflow.
    fn count(&self) -> u64;
    /// RFC 3339, a date and time with no zone taken as UTC, or Unix milliseconds or seconds.
    fn time(&self) -> Option<Timestamp>;
    /// A string as it is, and anything else as JSON.
    fn json_text(&self) -> String;
    /// This value, or `other` if it is null.
    fn or<'a>(&'a self, other: &'a Value) -> &'a Value;
}

impl Loose for Value {
    fn str(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn string(&self) -> Option<String> {
        self.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self) -> u64 {
        self.as_f64().or_else(|| self.as_str()?.parse().ok()).map_or(0, |count| (count as u64).min(1 << 48))
    }

    fn time(&self) -> Option<Timestamp> {
        if let Some(number) = self.as_f64() {
            // As milliseconds, a smaller number would be before 1974.
            return Timestamp::from_millisecond(if number < 1e11 { number * 1000.0 } else { number } as i64).ok();
        }
        let text = self.as_str()?.trim().trim_end_matches(" UTC");
        text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
    }

    fn json_text(&self) -> String {
        match self {
            Self::Null => String::new(),
            Self::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    fn or<'a>(&'a self, other: &'a Value) -> &'a Value {
        if self.is_null() { other } else { self }
    }
}

/// The blocks of a `content`, which may also be a bare string or one block.
pub fn blocks(content: &Value) -> &[Value] {
    match content {
        Value::Null => &[],
        Value::Array(blocks) => blocks,
        one => std::slice::from_ref(one),
    }
}

pub fn text_of(block: &Value) -> Option<&str> {
    block.as_str().or_else(|| block["text"].or(&block["refusal"]).as_str())
}

/// Texts trimmed, without the blank ones, one to a line.
pub fn joined<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().map(str::trim).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn text(content: &Value) -> String {
    joined(blocks(content).iter().filter_map(text_of))
}

pub fn attachments(content: &Value) -> Vec<Attachment> {
    blocks(content).iter().filter_map(attachment).collect()
}

pub fn prompt(content: &Value) -> Prompt {
    Prompt { text: text(content), expanded: None, remark: None, attachments: attachments(content) }
}

pub fn note(content: &Value, in_context: bool) -> Note {
    Note { attachments: attachments(content), ..Note::new(text(content), in_context) }
}

/// An image or a document. One that is only referred to keeps its name: nothing is fetched or read from the disk.
pub fn attachment(block: &Value) -> Option<Attachment> {
    let kind = match block["type"].str() {
        "image" | "image_url" | "input_image" => "image",
        "document" | "file" | "input_file" => "document",
        _ => return None,
    };
    let inner = block["source"].as_object().filter(|_| block["url"].is_null()).map_or(block, |_| &block["source"]);
    let inner = block["image_url"].or(block["file"].or(inner));
    let data =
        inner.as_str().unwrap_or_else(|| inner["data"].or(inner["url"].or(inner["uri"].or(&inner["file_data"]))).str());
    let declared = inner["media_type"].or(inner["mimeType"].or(&inner["mime"])).as_str();
    let (media_type, bytes) = match data.strip_prefix("data:").and_then(|url| url.split_once(";base64,")) {
        Some((media_type, base64)) => (Some(media_type), BASE64.decode(base64).ok()),
        None if inner["type"] == "text" => (declared, Some(data.as_bytes().to_vec())),
        None => (declared, inner["data"].as_str().and_then(|base64| BASE64.decode(base64).ok())),
    };
    let media_type = media_type.unwrap_or(if kind == "image" { "image/*" } else { "application/octet-stream" });
    let name = inner["filename"].or(block["title"].or(&block["name"])).string();
    Some(match bytes {
        Some(bytes) => Attachment::new(name.as_deref().unwrap_or(kind), media_type, bytes),
        None => {
            let url = Some(data).filter(|url| url.contains("://") && url.len() <= 2048);
            let name = name.unwrap_or_else(|| url.unwrap_or(kind).to_owned());
            let hash = BlobHash::of(format!("absent:{data}").as_bytes());
            Attachment { name, media_type: media_type.to_owned(), size: 0, hash, bytes: None }
        }
    })
}

/// A tool's result. Its text is kept to the byte, and a block of any other kind as JSON.
pub fn result(content: &Value, failed: bool) -> ToolResult {
    let (mut texts, mut attachments) = (Vec::new(), Vec::new());
    for block in blocks(content) {
        match attachment(block) {
            Some(attachment) => attachments.push(attachment),
            None => texts.push(text_of(block).map_or_else(|| block.to_string(), str::to_owned)),
        }
    }
    let status = if failed { ToolStatus::Error } else { ToolStatus::Ok };
    let output = if texts.len() == 1 { texts.remove(0) } else { texts.join("\n") };
    ToolResult { attachments, ..ToolResult::new(status, output) }
}

/// A call whose result has not been seen. If none ever is, nobody knows whether it had its effect.
pub fn call(id: &Value, name: &str, arguments: &Value) -> ToolCall {
    let mut call = ToolCall::new(id.json_text(), name, arguments.json_text());
    call.result.status = ToolStatus::Running;
    call
}

pub fn prose(text: &str) -> Option<Part> {
    let text = text.trim_start_matches(['\r', '\n']).trim_end();
    (!text.is_empty()).then(|| Part::Text(text.to_owned()))
}

/// Reasoning, with the signature that `origin` gave it.
pub fn reasoning(text: &str, origin: &str, signature: &Value) -> Option<Part> {
    let signature = signature.string().map(|value| Signature::new(origin, value));
    (signature.is_some() || !text.trim().is_empty())
        .then(|| Part::Reasoning(Reasoning { text: text.to_owned(), signature, duration_ms: None }))
}

/// A block of a model's response.
pub fn part(block: &Value, origin: &str) -> Option<Part> {
    match block["type"].str() {
        "thinking" | "reasoning" => {
            let signature = block["signature"].or(&block["thinkingSignature"]);
            reasoning(block["thinking"].or(&block["text"]).str(), origin, signature)
        }
        "redacted_thinking" => {
            let signature = Signature { redacted: true, ..Signature::new(origin, block["data"].string()?) };
            Some(Part::Reasoning(Reasoning { signature: Some(signature), ..Reasoning::default() }))
        }
        "tool_use" | "server_tool_use" | "mcp_tool_use" | "toolCall" => {
            Some(call(&block["id"], block["name"].str(), block["input"].or(&block["arguments"])).into())
        }
        _ => attachment(block).map(Part::Media).or_else(|| prose(text_of(block)?)),
    }
}

/// What a record of an unknown kind has to say, if it has plain text under one of the usual keys.
pub fn unknown(record: &Value) -> Option<Note> {
    let texts = [&record["content"], &record["text"], &record["message"], &record["message"]["content"]].map(text);
    texts.into_iter().find(|text| !text.is_empty()).map(|text| Note::new(text, false))
}

/// Dollars. These agents write zero where they do not know the price.
pub fn cost(dollars: &Value) -> Option<f64> {
    dollars.as_f64().filter(|cost| *cost > 0.0)
}

/// What stands between `<tag…>` and `</tag>`.
pub fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, after) = text.split_once(&format!("<{tag}"))?;
    let inside =
        after.split_once('>').filter(|(attributes, _)| attributes.is_empty() || attributes.starts_with(' '))?.1;
    Some(inside.split_once(&format!("</{tag}>"))?.0.trim())
}

/// Keeps what a log says of the files that a command or a script changed. A secret file's lines stay out of the store.
pub fn add_changes(result: &mut ToolResult, mut changes: Vec<crate::FileChange>) {
    changes.retain(|change| !crate::disk::has_secret_name(change.path.as_ref()));
    if !changes.is_empty() {
        result.details.get_or_insert_default()[crate::tree::edits::CHANGES] = serde_json::json!(changes);
    }
}
