//! One conversation of ChatGPT's export: a tree of messages by id.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::blocks::{self, Loose};
use super::{Draft, Gaps};
use crate::{Agent, Attachment, Note, Part, Prompt, Reply, TitleSource};

pub fn recognises(conversation: &Value) -> bool {
    conversation["mapping"].is_object() && conversation.get("current_node").is_some()
}

pub fn read(conversation: &Value, (gaps, line): (&Gaps, u64)) -> Draft {
    let mut draft = Draft::new(Agent::ChatGpt);
    draft.id = conversation["conversation_id"].or(&conversation["id"]).string();
    draft.title = conversation["title"].string().map(|title| (title, TitleSource::Model));
    draft.created_at = conversation["create_time"].time();
    let mapping = &conversation["mapping"];
    let mut children: HashMap<Option<&str>, Vec<&str>> = HashMap::new();
    for (id, entry) in mapping.as_object().into_iter().flatten() {
        let parent = entry["parent"].as_str().filter(|parent| mapping.get(parent).is_some());
        children.entry(parent).or_default().push(id);
    }
    let mut current = None;
    let mut pending: Vec<(&str, Option<usize>)> =
        children.remove(&None).into_iter().flatten().rev().map(|id| (id, None)).collect();
    while let Some((id, above)) = pending.pop() {
        draft.leaf = above;
        take(&mut draft, id, &mapping[id]["message"], (gaps, line));
        if conversation["current_node"] == id {
            current = draft.leaf;
        }
        pending.extend(children.remove(&Some(id)).into_iter().flatten().rev().map(|child| (child, draft.leaf)));
    }
    if !children.is_empty() {
        gaps.at(line, "messages whose parents form a loop were left out");
    }
    draft.leaf = current.or(draft.leaf);
    draft
}

fn take(draft: &mut Draft, id: &str, message: &Value, (gaps, line): (&Gaps, u64)) {
    if message.is_null() || message["metadata"]["is_visually_hidden_from_conversation"] == true {
        return;
    }
    let (key, at, content) = (Some(id.to_owned()), message["create_time"].time(), &message["content"]);
    let said = content["parts"].or(content["text"].or(content["result"].or(&content["content"])));
    let text = blocks::text(said);
    let attachments: Vec<Attachment> = said.items().iter().filter_map(pointer).collect();
    let nodes = draft.nodes.len();
    match message["author"]["role"].str() {
        "assistant" => {
            let recipient = message["recipient"].as_str().filter(|recipient| *recipient != "all");
            let thoughts = content["thoughts"].items().iter().map(|thought| thought["content"].str());
            let mut parts = Vec::from_iter(match (recipient, content["content_type"].str()) {
                (Some(tool), _) => Some(blocks::call(&id.into(), tool, &text.into()).into()),
                (_, "thoughts") => blocks::reasoning(&blocks::joined(thoughts), "", &Value::Null),
                (_, "reasoning_recap") => return,
                _ => blocks::prose(&text),
            });
            parts.extend(attachments.into_iter().map(Part::Media));
            let model = message["metadata"]["model_slug"].string();
            draft.respond(
                id.to_owned(),
                at,
                Reply { parts, provider: Some("openai".into()), model, ..Reply::default() },
            );
        }
        "tool" => {
            let call = draft.leaf.and_then(|leaf| Some(draft.contents.get(leaf).calls().last()?.id.clone()));
            if let Some(call) = call.and_then(|call| draft.awaited(&call)) {
                call.result = crate::ToolResult { attachments, ..blocks::result(&text.into(), false) };
                return;
            }
            draft.note(key, at, Note { attachments, ..Note::new(text, true) });
        }
        "user" if !text.is_empty() || !attachments.is_empty() => {
            _ = draft.push(key, at, Prompt { attachments, ..Prompt::new(text) })
        }
        _ => draft.note(key, at, Note::new(text, false)),
    }
    if draft.nodes.len() == nodes {
        gaps.unless_blank(line, content);
    }
}

/// The export refers to an image by a name alone.
fn pointer(part: &Value) -> Option<Attachment> {
    blocks::attachment(&json!({ "type": "image", "url": part.get("asset_pointer")? }))
}
