//! The lines that a tool call added to files, as far as the call itself says. Each agent spells an edit its own way.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{FileChange, ToolCall, ToolStatus};
use crate::disk::lines;

/// The key in a result's details for a list of [`FileChange`]s, from a log that reports them apart from the call.
pub(crate) const CHANGES: &str = "changes";

/// Tools that take a path and text, in lower case and without underscores.
const EDITING_TOOLS: [&str; 14] = [
    "edit",
    "editfile",
    "multiedit",
    "replace",
    "write",
    "writefile",
    "create",
    "editor",
    "texteditor",
    "strreplace",
    "strreplaceeditor",
    "strreplacebasededittool",
    "writetofile",
    "replaceinfile",
];
pub(crate) const PATH_KEYS: [&str; 4] = ["path", "file_path", "filePath", "absolute_path"];
const OLD_KEYS: [&str; 6] = ["old_string", "oldString", "oldText", "old_str", "old_text", "before"];
const NEW_KEYS: [&str; 7] = ["new_string", "newString", "newText", "new_str", "new_text", "after", "insert_text"];
const WHOLE_KEYS: [&str; 2] = ["content", "file_text"];
const PATCH_START: &str = "*** Begin Patch";

/// Codex logs a patch that failed or was refused like one that worked, but for its words.
static PATCH_FAILED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\s*(apply_patch|patch rejected|failed|error|invalid|execution error|unsupported)"));
/// In pi's diffs.
static NUMBERED_ADDITION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\+ *\d+ (.*)$"));
/// In Cline's `diff` argument.
static REPLACEMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?ms)^[-<]{3,} SEARCH\r?\n(.*?)^={3,}\r?\n(.*?)^[+>]{3,} REPLACE"));

/// What one call wrote to one file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LoggedEdit {
    /// As the agent wrote it: absolute, or relative to the folder that it ran in.
    pub path: String,
    /// Without their line ends.
    pub added: Vec<String>,
    /// Whether these are the whole file, and the log does not say which of them it had before.
    pub is_rewrite: bool,
}

impl ToolCall {
    /// Its edits that succeeded. They come from what the agent logged, so they can credit a line but not restore a file.
    pub fn edits(&self) -> Vec<LoggedEdit> {
        // A script can fail after an edit of its own has worked.
        if let Some(changes) = self.result.details.as_ref().and_then(|details| details[CHANGES].as_array()) {
            let changes = changes.iter().filter_map(|change| serde_json::from_value(change.clone()).ok());
            return changes.filter_map(|change| of_diff(&change)).collect();
        }
        if self.result.status != ToolStatus::Ok {
            return Vec::new();
        }
        let tool = self.name.rsplit("__").next().unwrap_or_default().to_lowercase().replace('_', "");
        let arguments = || serde_json::from_str(&self.arguments).unwrap_or_else(|_| Value::from(&*self.arguments));
        if EDITING_TOOLS.contains(&&*tool) {
            // A diff has whole lines, where the arguments may have parts of them.
            return Vec::from_iter(
                self.result.change.as_ref().and_then(of_diff).or_else(|| of_arguments(&arguments())),
            );
        }
        let is_applied = match &*tool {
            "applypatch" | "patch" => !PATCH_FAILED.is_match(&self.result.output),
            _ => self.arguments.contains(PATCH_START) && self.result.output.contains("Success. Updated the following"),
        };
        if is_applied { patch_in(&arguments()).map(of_patch).unwrap_or_default() } else { Vec::new() }
    }
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

fn of_diff(FileChange { path, diff }: &FileChange) -> Option<LoggedEdit> {
    let hunks = diff.lines().skip_while(|line| !line.starts_with("@@"));
    let added: Vec<String> = match hunks.clone().next() {
        Some(_) => hunks.filter_map(|line| line.strip_prefix('+')).map(str::to_owned).collect(),
        None => NUMBERED_ADDITION.captures_iter(diff).map(|line| line[1].to_owned()).collect(),
    };
    (!added.is_empty() && !path.is_empty()).then(|| LoggedEdit { path: path.clone(), added, is_rewrite: false })
}

fn of_arguments(arguments: &Value) -> Option<LoggedEdit> {
    fn text<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a str> {
        keys.iter().find_map(|key| object[key].as_str())
    }
    let path = text(arguments, &PATH_KEYS)?.to_owned();
    if let Some(whole) = text(arguments, &WHOLE_KEYS) {
        return Some(LoggedEdit { path, added: whole.lines().map(str::to_owned).collect(), is_rewrite: true });
    }
    let edits = arguments["edits"].as_array().into_iter().flatten().chain([arguments]);
    let mut pairs = Vec::from_iter(edits.filter_map(|edit| Some((text(edit, &OLD_KEYS), text(edit, &NEW_KEYS)?))));
    let blocks = REPLACEMENT.captures_iter(arguments["diff"].as_str().unwrap_or_default());
    pairs.extend(blocks.map(|block| block.extract().1).map(|[old, new]| (Some(old), new)));
    let added = pairs.iter().flat_map(|(old, new)| added_between(old.unwrap_or_default(), new)).collect();
    (!pairs.is_empty()).then_some(LoggedEdit { path, added, is_rewrite: false })
}

fn added_between(old: &str, new: &str) -> Vec<String> {
    // Each ends its last line, or one that only gained its line end would count as added.
    let [old, new] = [old, new].map(|text| String::from_iter(text.lines().flat_map(|line| [line, "\n"])));
    let added = lines::added(old.as_bytes(), new.as_bytes()).into_iter();
    added.flat_map(|(_, line)| String::from_utf8_lossy(line).lines().next().map(str::to_owned)).collect()
}

fn patch_in(arguments: &Value) -> Option<&str> {
    match arguments {
        Value::String(text) => text.find(PATCH_START).map(|start| &text[start..]),
        Value::Array(items) => items.iter().find_map(patch_in),
        Value::Object(fields) => fields.values().find_map(patch_in),
        _ => None,
    }
}

/// The format of OpenAI's `apply_patch`.
fn of_patch(patch: &str) -> Vec<LoggedEdit> {
    let mut edits: Vec<LoggedEdit> = Vec::new();
    for line in patch.lines().take_while(|line| line.trim_end() != "*** End Patch") {
        match (line.strip_prefix("*** ").and_then(|header| header.split_once(": ")), edits.last_mut()) {
            (Some(("Add File" | "Update File" | "Delete File", path)), _) => {
                edits.push(LoggedEdit { path: path.trim().to_owned(), added: Vec::new(), is_rewrite: false });
            }
            (Some(("Move to", path)), Some(edit)) => edit.path = path.trim().to_owned(),
            (_, Some(edit)) => edit.added.extend(line.strip_prefix('+').map(str::to_owned)),
            (_, None) => {}
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ToolResult;

    fn added(tool: &str, arguments: Value, status: ToolStatus, output: &str) -> String {
        let mut call = ToolCall::new("", tool, arguments.as_str().map_or(arguments.to_string(), str::to_owned));
        call.result = ToolResult::new(status, output);
        Vec::from_iter(call.edits().iter().map(|edit| format!("{}:{}", edit.path, edit.added.join("|")))).join(" ")
    }

    #[test]
    fn each_spelling_of_an_edit_gives_its_added_lines_and_a_failure_gives_none() {
        let patch = "*** Begin Patch\n*** Update File: old\n*** Move to: a\n@@\n kept\n-gone\n+new\n*** End Patch\n+no";
        let spellings = [
            ("Edit", json!({ "file_path": "a", "old_string": "kept", "new_string": "kept\nnew" })),
            ("MultiEdit", json!({ "file_path": "a", "edits": [{ "old_string": "x", "new_string": "new" }] })),
            ("edit", json!({ "path": "a", "oldText": "x\r\nkept", "newText": "new\r\nkept" })),
            ("developer__text_editor", json!({ "path": "a", "command": "insert", "new_str": "new" })),
            ("create", json!({ "path": "a", "file_text": "new\n" })),
            ("replace_in_file", json!({ "path": "a", "diff": "------- SEARCH\nx\n=======\nnew\n+++++++ REPLACE" })),
            ("apply_patch", json!(patch)),
            ("apply_patch", json!({ "patchText": patch })),
            ("shell", json!({ "command": ["apply_patch", patch] })),
        ];
        for (tool, arguments) in spellings {
            let worked = "Success. Updated the following files:";
            assert_eq!(added(tool, arguments.clone(), ToolStatus::Ok, worked), "a:new", "{tool}");
            for status in [ToolStatus::Error, ToolStatus::Denied, ToolStatus::Killed, ToolStatus::NotRun] {
                assert_eq!(added(tool, arguments.clone(), status, worked), "", "{tool}");
            }
        }
        assert_eq!(added("apply_patch", json!(patch), ToolStatus::Ok, "patch rejected by user"), "");
        assert_eq!(added("shell", json!({ "command": format!("echo '{patch}'") }), ToolStatus::Ok, patch), "");
        assert_eq!(added("text_editor", json!({ "path": "a", "command": "view" }), ToolStatus::Ok, ""), "");
    }
}
