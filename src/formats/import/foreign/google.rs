//! The parts of Google's API, which Gemini CLI and Qwen Code both keep.

use serde_json::{Value, json};

use super::blocks::{self, Loose};
use crate::{Attachment, Part, Prompt, ToolResult};

pub fn attachment(part: &Value) -> Option<Attachment> {
    let inline = part.get("inlineData")?;
    let kind = if inline["mimeType"].str().starts_with("image/") { "image" } else { "document" };
    blocks::attachment(&json!({ "type": kind, "mimeType": inline["mimeType"], "data": inline["data"] }))
}

pub fn attachments(parts: &Value) -> Vec<Attachment> {
    parts.items().iter().filter_map(attachment).collect()
}

/// `typed` is what the user wrote, if the parts hold more, such as the files that it named.
pub fn prompt(parts: &Value, typed: &Value) -> Prompt {
    let sent = blocks::text(parts);
    let text = Some(blocks::text(typed)).filter(|typed| !typed.is_empty()).unwrap_or_else(|| sent.clone());
    Prompt { expanded: Some(sent).filter(|sent| *sent != text), attachments: attachments(parts), ..Prompt::new(text) }
}

pub fn part(part: &Value) -> Option<Part> {
    match part.get("functionCall") {
        Some(call) => Some(blocks::call(&call["id"], call["name"].str(), &call["args"]).into()),
        None if part["thought"] == true => blocks::reasoning(part["text"].str(), "", &Value::Null),
        None => attachment(part).map(Part::Media).or_else(|| blocks::prose(blocks::text_of(part)?)),
    }
}

/// What a `functionResponse` says.
pub fn result(function_response: &Value) -> ToolResult {
    let response = &function_response["response"];
    let mut result =
        blocks::result(response["error"].or(response["output"].or(response)), !response["error"].is_null());
    result.attachments.extend(attachments(&function_response["parts"]));
    result
}
