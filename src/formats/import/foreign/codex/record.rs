//! What one line of a Codex rollout says.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::formats::import::foreign::blocks::{self, Loose};
use crate::formats::import::foreign::spill_vec::{self, Item};
use crate::{Attachment, FileChange, Note, Part, Prompt, ToolResult, ToolStatus, Usage};

/// How text starts that Codex sends in the user's role.
const INJECTED: [&str; 7] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<user_shell_command>",
    "<skill>",
    "<subagent_notification>",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub line: u64,
    pub at: Option<Timestamp>,
    pub says: Says,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Says {
    Nothing,
    /// An item in the user's role, which may or may not have been typed.
    User(Prompt),
    /// The event for something that was typed.
    Typed(Prompt),
    /// An item of prose from the model, and the event for one.
    Prose(String),
    ProseEvent(String),
    Part(Part),
    Output(String, ToolResult),
    /// A patch was applied, by the call whose output comes next.
    Changed(Vec<FileChange>),
    Note(Note),
    Model(String),
    /// The running total, and the count of the last request.
    Tokens(Usage, Usage),
    Summary(String),
    Aborted(String),
    RolledBack(u64),
    /// What follows was written by the session of this id.
    Writer(String),
}

impl Item for Record {
    fn blank() -> Self {
        Self { line: 0, at: None, says: Says::Nothing }
    }

    fn weight(&self) -> u64 {
        match &self.says {
            Says::User(Prompt { text, .. })
            | Says::Typed(Prompt { text, .. })
            | Says::Note(Note { text, .. })
            | Says::Output(_, ToolResult { output: text, .. })
            | Says::Prose(text)
            | Says::ProseEvent(text)
            | Says::Summary(text) => text.len() as u64,
            Says::Part(part) => spill_vec::weight_of(part),
            Says::Changed(changes) => changes.iter().map(|change| change.diff.len() as u64).sum(),
            _ => 0,
        }
    }

    fn attachments_mut(&mut self) -> Vec<&mut Attachment> {
        match &mut self.says {
            Says::User(Prompt { attachments, .. })
            | Says::Typed(Prompt { attachments, .. })
            | Says::Note(Note { attachments, .. })
            | Says::Output(_, ToolResult { attachments, .. }) => attachments.iter_mut().collect(),
            Says::Part(part) => part.attachments_mut().iter_mut().collect(),
            _ => Vec::new(),
        }
    }
}

pub fn is_injected(text: &str) -> bool {
    // Each release adds more, and all of them are one element with a name in snake case.
    let tag = text.strip_prefix('<').and_then(|rest| rest.split_once('>')).map(|(tag, _)| tag);
    let is_wrapper =
        |tag: &str| tag.contains('_') && text.contains(&format!("</{tag}>")) && text.trim_end().ends_with('>');
    INJECTED.iter().any(|start| text.starts_with(start)) || tag.is_some_and(is_wrapper)
}

/// Something that the model saw or said.
pub fn item(item: &Value) -> Says {
    let id = item["call_id"].or(&item["id"]);
    let call = |name: &str, arguments: &Value| blocks::call(id, name, arguments);
    match item["type"].str() {
        "message" => match item["role"].str() {
            "user" => Says::User(user(&item["content"])),
            "assistant" => Says::Prose(blocks::text(&item["content"])),
            // These describe Codex's own sandbox and tools, which would mislead a model here.
            _ => Says::Note(blocks::note(&item["content"], false)),
        },
        "reasoning" => {
            let texts = item["summary"].items().iter().chain(item["content"].items()).filter_map(blocks::text_of);
            let text = texts.collect::<Vec<_>>().join("\n\n");
            blocks::reasoning(&text, "openai", &item["encrypted_content"]).map_or(Says::Nothing, Says::Part)
        }
        "function_call" => Says::Part(call(item["name"].str(), &item["arguments"]).into()),
        "custom_tool_call" => Says::Part(call(item["name"].str(), &item["input"]).into()),
        "local_shell_call" => Says::Part(call("local_shell", &item["action"]).into()),
        "tool_search_call" => Says::Part(call("tool_search", &item["arguments"]).into()),
        // The provider runs these two, and no output follows.
        "web_search_call" => {
            let mut search = call("web_search", &item["action"]);
            search.result = blocks::result(&Value::Null, item["status"] == "failed");
            Says::Part(search.into())
        }
        "image_generation_call" => {
            let mut drawing = call("image_generation", &serde_json::json!({ "prompt": item["revised_prompt"] }));
            let image = item["result"]
                .string()
                .map(|data| serde_json::json!({ "type": "image", "mimeType": "image/png", "data": data }));
            drawing.result = blocks::result(&image.unwrap_or_default(), item["status"] == "failed");
            Says::Part(drawing.into())
        }
        kind if kind.ends_with("_output") => Says::Output(id.json_text(), output(item["output"].or(&item["tools"]))),
        _ => blocks::unknown(item).map_or(Says::Nothing, Says::Note),
    }
}

/// Something that the screen showed. Most repeat an item, and are passed over.
pub fn event(event: &Value) -> Says {
    match event["type"].str() {
        "user_message" => Says::Typed(Prompt::new(event["message"].str().trim())),
        "item_completed" if event["item"]["type"] == "UserMessage" => {
            Says::Typed(Prompt::new(blocks::text(&event["item"]["content"])))
        }
        "item_completed" if event["item"]["type"] == "FileChange" && event["item"]["status"] == "completed" => {
            changed(&event["item"]["changes"])
        }
        "patch_apply_end" if event["success"] == true => changed(&event["changes"]),
        "agent_message" => Says::ProseEvent(event["message"].str().trim().to_owned()),
        "token_count" if event["info"]["total_token_usage"].is_object() => {
            Says::Tokens(usage(&event["info"]["total_token_usage"]), usage(&event["info"]["last_token_usage"]))
        }
        "turn_aborted" => Says::Aborted(event["reason"].string().unwrap_or_else(|| "interrupted".into())),
        "thread_rolled_back" => Says::RolledBack(event["num_turns"].count()),
        "error" => Says::Note(blocks::note(&event["message"], false)),
        _ => Says::Nothing,
    }
}

fn changed(changes: &Value) -> Says {
    let change = |(path, change): (&String, &Value)| {
        let lines = change["content"].str().lines();
        let diff = match change["type"].str() {
            "add" => {
                lines.clone().fold(format!("@@ -0,0 +1,{} @@\n", lines.count()), |diff, line| diff + "+" + line + "\n")
            }
            _ => change["unified_diff"].str().to_owned(),
        };
        FileChange::new(change["move_path"].as_str().unwrap_or(path), diff)
    };
    Says::Changed(changes.as_object().into_iter().flatten().map(change).collect())
}

/// After a compaction on the server only the messages that it kept can be read, so they stand in for its summary.
pub fn compaction(payload: &Value) -> Says {
    let kept = payload["replacement_history"].items().iter().filter_map(|kept| match item(kept) {
        Says::User(prompt) if !is_injected(&prompt.text) => Some(format!("User: {}", prompt.text)),
        Says::Prose(text) => Some(format!("Assistant: {text}")),
        _ => None,
    });
    match payload["message"].string() {
        Some(summary) => Says::Summary(summary),
        None => match kept.collect::<Vec<_>>().join("\n\n") {
            kept if kept.is_empty() => {
                Says::Note(Note::new("Codex compacted here, and its summary cannot be read.", false))
            }
            kept => Says::Summary(format!("The earlier conversation was shortened to these messages.\n\n{kept}")),
        },
    }
}

fn user(content: &Value) -> Prompt {
    let is_frame = |text: &&str| *text == "</image>" || text.starts_with("<image") && text.ends_with('>');
    let texts = blocks::blocks(content).iter().filter_map(blocks::text_of).filter(|text| !is_frame(text));
    Prompt { text: blocks::joined(texts), expanded: None, remark: None, attachments: blocks::attachments(content) }
}

fn output(output: &Value) -> ToolResult {
    let wrapped = output.as_str().filter(|text| text.starts_with('{')).and_then(|text| serde_json::from_str(text).ok());
    let wrapped: Option<Value> = wrapped.filter(|it: &Value| it["output"].is_string() && it["metadata"].is_object());
    if let Some(wrapped) = wrapped {
        return blocks::result(
            &wrapped["output"],
            wrapped["metadata"]["exit_code"].as_i64().is_some_and(|code| code != 0),
        );
    }
    let mut result = blocks::result(output["content"].or(output), output["success"] == false);
    let exit_code =
        result.output.lines().take(4).find_map(|line| {
            line.strip_prefix("Exit code: ").or_else(|| line.strip_prefix("Process exited with code "))
        });
    if exit_code.is_some_and(|code| code != "0") {
        result.status = ToolStatus::Error;
    } else if result.output.starts_with("aborted") {
        result.status = ToolStatus::Killed;
    }
    result
}

fn usage(counts: &Value) -> Usage {
    Usage {
        cached: counts["cached_input_tokens"].count(),
        reasoning: counts["reasoning_output_tokens"].count(),
        ..Usage::new(counts["input_tokens"].count(), counts["output_tokens"].count())
    }
}

/// An editor puts its open files in front of what was typed.
pub fn without_editor_context(mut prompt: Prompt) -> Prompt {
    let parted = prompt
        .text
        .strip_prefix("# Context from my IDE setup:")
        .and_then(|rest| rest.split_once("## My request for Codex:"));
    if let Some(request) = parted.map(|(_, request)| request.trim().to_owned()).filter(|request| !request.is_empty()) {
        let whole = std::mem::replace(&mut prompt.text, request);
        prompt.expanded.get_or_insert(whole);
    }
    prompt
}
