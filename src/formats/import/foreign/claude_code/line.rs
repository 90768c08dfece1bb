//! What one line of Claude Code's log says.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::formats::import::foreign::blocks::{self, Loose};
use crate::formats::import::foreign::spill_vec::{self, Item};
use crate::{Attachment, FileChange, Note, Part, Prompt, ToolResult, ToolStatus, Usage};

/// Context that Claude Code puts in front of what was typed.
const WRAPPERS: [&str; 3] = ["ide_opened_file", "ide_selection", "system-reminder"];
/// How text starts that has the user's role and is no prompt.
const INJECTED: [&str; 9] = [
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "[Request interrupted by user",
    "<task-notification>",
    "<teammate-message",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Line {
    pub number: u64,
    pub uuid: String,
    pub parent: Option<String>,
    /// Whether the parent is the end of what a compaction replaced, which a resumed file may not hold.
    pub follows_compaction: bool,
    pub is_sidechain: bool,
    pub agent: Option<String>,
    pub at: Option<Timestamp>,
    /// Whether the user or the model is speaking. The last such line is the leaf.
    pub is_message: bool,
    pub body: Body,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Body {
    /// Nothing but a link in the chain.
    #[default]
    Link,
    Note(Note),
    /// A compaction, with the first line that it keeps.
    Boundary(Option<String>),
    Summary(String),
    User(Box<User>),
    Response(Box<Response>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct User {
    pub results: Vec<(String, ToolResult)>,
    /// The subagent that those results came from.
    pub agent: Option<String>,
    pub injected: Note,
    pub prompt: Option<Prompt>,
    /// A slash command, as it was typed.
    pub command: Option<String>,
}

/// One or more blocks of a response.
#[derive(Clone, Serialize, Deserialize)]
pub struct Response {
    pub id: String,
    pub model: Option<String>,
    pub parts: Vec<Part>,
    /// Of tools that the provider ran itself.
    pub results: Vec<(String, ToolResult)>,
    pub usage: Usage,
    /// What other models used for it, which its own count leaves out.
    pub advisors: Vec<(Option<String>, Usage)>,
    pub hit_limit: bool,
}

impl Line {
    pub fn read(number: u64, record: &Value) -> Option<Self> {
        let (kind, message) = (record["type"].str(), &record["message"]);
        let is_sidechain = record["isSidechain"] == true;
        let body = match kind {
            "user" if record["isCompactSummary"] == true => Body::Summary(blocks::text(&message["content"])),
            "user" => Body::User(user(record, is_sidechain).into()),
            // Claude Code made this up itself, to report an error or fill a turn.
            "assistant" if message["model"] == "<synthetic>" => Body::Note(blocks::note(&message["content"], false)),
            "assistant" => Body::Response(response(record).into()),
            "system" if record["subtype"] == "compact_boundary" => {
                Body::Boundary(record["compactMetadata"]["preservedSegment"]["headUuid"].string())
            }
            "attachment" => attachment(&record["attachment"]).map_or(Body::Link, Body::Note),
            "progress" => Body::Link,
            _ => blocks::unknown(record).map_or(Body::Link, Body::Note),
        };
        Some(Self {
            number,
            uuid: record["uuid"].string()?,
            parent: record["parentUuid"].or(&record["logicalParentUuid"]).string(),
            follows_compaction: record["parentUuid"].is_null() && matches!(body, Body::Boundary(_)),
            is_sidechain,
            agent: record["agentId"].string(),
            at: record["timestamp"].time(),
            is_message: matches!(kind, "user" | "assistant"),
            body,
        })
    }
}

fn attachment(attachment: &Value) -> Option<Note> {
    match attachment["type"].str() {
        "queued_command" => Some(blocks::note(&attachment["prompt"], true)),
        "file" => {
            let text = attachment["content"]["file"]["content"].as_str()?;
            Some(Note::new(format!("{}:\n{text}", attachment["filename"].str()), true))
        }
        _ => blocks::unknown(attachment),
    }
}

fn user(record: &Value, is_sidechain: bool) -> User {
    let (content, extra) = (&record["message"]["content"], &record["toolUseResult"]);
    let mut user = User { agent: extra["agentId"].string(), ..User::default() };
    let (mut wrappers, mut typed) = (Vec::new(), Vec::new());
    for block in blocks::blocks(content) {
        if block["type"] == "tool_result" {
            let mut result = blocks::result(&block["content"], block["is_error"] == true);
            if extra["interrupted"] == true {
                result.status = ToolStatus::Killed;
            } else if result.output.starts_with("The user doesn't want to proceed with this tool use") {
                result.status = ToolStatus::Denied;
            }
            if user.results.is_empty() {
                result.change = change(extra);
                blocks::add_changes(&mut result, changes(extra));
            }
            user.results.push((block["tool_use_id"].json_text(), result));
        } else if let Some(text) = blocks::text_of(block) {
            let (wrapper, rest) = text.split_at(text.len() - unwrapped(text).len());
            wrappers.push(wrapper);
            typed.push(rest);
        }
    }
    let (text, attachments) = (blocks::joined(typed), blocks::attachments(content));
    let is_prompt = !is_sidechain
        && record["isMeta"] != true
        && user.results.is_empty()
        && !INJECTED.iter().any(|start| text.starts_with(start))
        && (!text.is_empty() || !attachments.is_empty());
    if is_prompt {
        user.injected = Note::new(blocks::joined(wrappers), true);
        user.prompt = Some(Prompt { text, expanded: None, remark: None, attachments });
    } else {
        let command = blocks::tagged(&text, "command-name").filter(|_| text.starts_with("<command-"));
        user.command =
            command.map(|name| format!("{name} {}", blocks::tagged(&text, "command-args").unwrap_or_default()));
        wrappers.push(user.command.as_ref().unwrap_or(&text));
        // A command of its own screen, such as /exit, means nothing to another agent's model.
        let is_local =
            ["<local-command-", "<command-name>/exit<", "<command-name>/quit<", "Caveat: The messages below"]
                .iter()
                .any(|it| text.starts_with(it));
        user.injected = Note { attachments, ..Note::new(blocks::joined(wrappers), !is_local) };
    }
    user
}

/// `text` from after its leading wrappers.
fn unwrapped(mut text: &str) -> &str {
    let after_one = |text: &'_ str| {
        let tag = text.trim_start().strip_prefix('<')?;
        let closer = format!("</{}>", WRAPPERS.iter().find(|name| tag.starts_with(**name))?);
        Some(text.find(&closer)? + closer.len())
    };
    while let Some(end) = after_one(text) {
        text = &text[end..];
    }
    text
}

/// What an edit or a write did, from the richer copy of its result.
fn change(extra: &Value) -> Option<FileChange> {
    Some(FileChange::new(extra["filePath"].as_str()?, diff(extra["structuredPatch"].as_array()?)))
}

/// What a command did to files.
fn changes(extra: &Value) -> Vec<FileChange> {
    let files = extra["bashEditDiff"]["files"].items().iter();
    files.map(|file| FileChange::new(file["filePath"].str(), diff(file["hunks"].items()))).collect()
}

fn diff(hunks: &[Value]) -> String {
    let mut diff = String::new();
    for hunk in hunks {
        let [old, old_lines, new, new_lines] =
            ["oldStart", "oldLines", "newStart", "newLines"].map(|key| hunk[key].count());
        diff += &format!("@@ -{old},{old_lines} +{new},{new_lines} @@\n");
        diff.extend(hunk["lines"].items().iter().flat_map(|line| [line.str(), "\n"]));
    }
    diff
}

fn response(record: &Value) -> Response {
    let message = &record["message"];
    let (content, counts) = (blocks::blocks(&message["content"]), &message["usage"]);
    let advisors = counts["iterations"].items().iter().filter(|step| step["type"] == "advisor_message");
    let results = content.iter().filter(|block| block["type"].str().ends_with("_tool_result"));
    Response {
        id: message["id"].or(&record["uuid"]).json_text(),
        model: message["model"].string(),
        parts: content.iter().filter_map(|block| blocks::part(block, "anthropic")).collect(),
        results: results
            .map(|block| (block["tool_use_id"].json_text(), blocks::result(&block["content"], false)))
            .collect(),
        usage: Usage { cost: blocks::cost(&record["costUSD"]), ..usage(counts) },
        advisors: advisors.map(|step| (step["model"].string(), usage(step))).collect(),
        hit_limit: message["stop_reason"] == "max_tokens",
    }
}

fn usage(counts: &Value) -> Usage {
    let cached = counts["cache_read_input_tokens"].count();
    let cache_write = counts["cache_creation_input_tokens"].count();
    let input = counts["input_tokens"].count() + cached + cache_write;
    Usage { cached, cache_write, ..Usage::new(input, counts["output_tokens"].count()) }
}

impl Body {
    /// Whether it is a message that says nothing.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::User(user) => user.results.is_empty() && user.prompt.is_none() && user.injected.text.is_empty(),
            Self::Response(response) => response.parts.is_empty() && response.results.is_empty(),
            _ => false,
        }
    }
}

impl Item for Line {
    fn blank() -> Self {
        Self::default()
    }

    fn weight(&self) -> u64 {
        let of_results =
            |results: &[(String, ToolResult)]| -> usize { results.iter().map(|(_, result)| result.output.len()).sum() };
        match &self.body {
            Body::User(user) => {
                let typed = user.prompt.as_ref().map_or(0, |prompt| prompt.text.len());
                (of_results(&user.results) + user.injected.text.len() + typed) as u64
            }
            Body::Response(response) => {
                of_results(&response.results) as u64 + response.parts.iter().map(spill_vec::weight_of).sum::<u64>()
            }
            Body::Note(Note { text, .. }) | Body::Summary(text) => text.len() as u64,
            Body::Link | Body::Boundary(_) => 0,
        }
    }

    fn attachments_mut(&mut self) -> Vec<&mut Attachment> {
        let (results, others): (_, Vec<_>) = match &mut self.body {
            Body::User(user) => {
                let typed = user.prompt.iter_mut().flat_map(|prompt| &mut prompt.attachments);
                (&mut user.results, typed.chain(&mut user.injected.attachments).collect())
            }
            Body::Response(response) => {
                (&mut response.results, response.parts.iter_mut().flat_map(Part::attachments_mut).collect())
            }
            Body::Note(note) => return note.attachments.iter_mut().collect(),
            Body::Link | Body::Boundary(_) | Body::Summary(_) => return Vec::new(),
        };
        results.iter_mut().flat_map(|(_, result)| &mut result.attachments).chain(others).collect()
    }
}
