//! A tool call and what came of it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::clip::{self, Clipped};
use super::{Attachment, BlobHash, is_default, spelled, text};

/// A call that a model made, with its result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id for it, which may be empty or repeat.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    /// The tool.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The arguments as the model wrote them: usually a JSON object, but not always.
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: String,
    /// What came of it so far.
    pub result: ToolResult,
}

impl ToolCall {
    /// A call that has not run.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into(), result: ToolResult::default() }
    }

    /// The argument that says most about the call, such as its command or path, as one short line. Stored previews
    /// hold it and `check` compares them, so a change to it needs a migration.
    pub fn subject(&self) -> String {
        const TELLING: [&str; 9] =
            ["command", "cmd", "pattern", "query", "path", "file_path", "filePath", "url", "description"];
        let Ok(Value::Object(arguments)) = serde_json::from_str(&self.arguments) else {
            return text::one_line(&self.arguments, text::PREVIEW_CHARS);
        };
        let subject = match TELLING.iter().find_map(|key| arguments.get(*key)) {
            None if let Some(own) = own_subject(&self.name, &arguments) => &{ own },
            Some(Value::String(subject)) => subject,
            Some(Value::Array(words)) => &words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "),
            _ if arguments.is_empty() => "",
            _ => &self.arguments,
        };
        text::one_line(subject, text::PREVIEW_CHARS)
    }
}

/// For this program's tools that have no telling argument.
fn own_subject(tool: &str, arguments: &serde_json::Map<String, Value>) -> Option<String> {
    match tool {
        "delegate" => arguments.get("task")?.as_str().map(str::to_owned),
        "job" => Some(format!("{} {}", arguments.get("action")?.as_str()?, arguments.get("id")?)),
        "todo" => {
            let items = arguments.get("items")?.as_array()?;
            let current = items.iter().find(|item| item["status"] == "in_progress").or(items.last());
            Some(current.and_then(|item| item["text"].as_str()).unwrap_or_default().to_owned())
        }
        _ => None,
    }
}

/// What came of a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolResult {
    /// How far it got.
    pub status: ToolStatus,
    /// What it printed or returned, whole.
    #[serde(skip_serializing_if = "is_default")]
    pub output: String,
    /// Images and documents that it returned.
    #[serde(skip_serializing_if = "is_default")]
    pub attachments: Vec<Attachment>,
    /// The file that it wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<FileChange>,
    /// How long it ran.
    #[serde(skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
    /// Whatever else the tool, or the file it was imported from, had to say.
    #[serde(skip_serializing_if = "is_default")]
    pub details: Option<Value>,
    /// Stands in for a large `output` inside a stored body, and is `None` everywhere else.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) output_blob: Option<BlobHash>,
    /// What `output` was, if it was clipped as it was read.
    #[serde(skip)]
    pub(crate) clipped: Option<Clipped>,
}

impl ToolResult {
    /// A result of text alone.
    pub fn new(status: ToolStatus, output: impl Into<String>) -> Self {
        Self { status, output: output.into(), ..Self::default() }
    }

    /// The result as a model sees it: at most about `most_chars` of its output, and what became of a call that did not
    /// finish. Never blank.
    pub fn for_model(&self, most_chars: usize) -> String {
        let (output, _) = clip::middle(&self.output, self.clipped, most_chars);
        let is_blank = output.trim().is_empty();
        let remark = match self.status {
            ToolStatus::Ok if is_blank => "[No output.]",
            ToolStatus::Error if is_blank => "[It failed, with no output.]",
            ToolStatus::Denied if is_blank => "[The user did not allow this call.]",
            ToolStatus::Ok | ToolStatus::Error | ToolStatus::Denied => return output.into_owned(),
            ToolStatus::Killed => "[This call was stopped before it finished.]",
            ToolStatus::NotRun | ToolStatus::Pending => {
                "[The outcome is unknown: the turn was cut and this call was not run. Make it again if you still need it.]"
            }
            ToolStatus::Running | ToolStatus::Unknown => {
                "[The outcome is unknown: the turn was cut while this call ran. Check what it did before making it again.]"
            }
        };
        if is_blank { remark.to_owned() } else { format!("{}\n{remark}", output.trim_end()) }
    }

    /// Drops what [`for_model`](Self::for_model) would not use.
    pub(crate) fn clip(&mut self, most_chars: usize) {
        if let (Cow::Owned(output), clipped) = clip::middle(&self.output, self.clipped, most_chars) {
            self.output = output;
            self.clipped = clipped;
        }
        if let Some(change) = &mut self.change {
            change.diff = String::new();
        }
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.output.len() + self.change.as_ref().map_or(0, |change| change.diff.len())
    }
}

/// How far a call got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolStatus {
    /// It is waiting its turn in an open reply.
    #[default]
    Pending,
    /// It is running in an open reply.
    Running,
    /// It succeeded.
    Ok,
    /// It failed.
    Error,
    /// It was not allowed to run.
    Denied,
    /// An interrupt or a timeout stopped it.
    Killed,
    /// It had started when its process died, so it may or may not have had its effect.
    Unknown,
    /// Its reply ended before it started.
    NotRun,
}
spelled!(ToolStatus {
    Pending => "pending", Running => "running", Ok => "ok", Error => "error",
    Denied => "denied", Killed => "killed", Unknown => "unknown", NotRun => "not-run",
});

impl ToolStatus {
    /// Whether it will change no more.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

/// A write to a file. Moving in the tree never reverts one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// The file, relative to the workspace if it is inside.
    pub path: String,
    /// The change as a unified diff; empty if it is not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub diff: String,
}

impl FileChange {
    /// A change to `path`.
    pub fn new(path: impl Into<String>, diff: impl Into<String>) -> Self {
        Self { path: path.into(), diff: diff.into() }
    }
}
