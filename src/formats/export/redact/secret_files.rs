//! Telling which calls and notes hold the text of a secret file, whichever agent made them.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::shapes;
use crate::tree::edits::{CHANGES, PATH_KEYS};
use crate::{NodeId, Note, ToolCall, disk};

const COMMAND_KEYS: [&str; 2] = ["command", "cmd"];

/// In a patch as Codex writes it, which may be inside JSON or a script.
static PATCHED_FILE: LazyLock<Regex> =
    LazyLock::new(|| shapes::compile(r#"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\r\n\\"]+)"#));

/// Whether a path of the call, a word of its command or a file that it changed is a secret file.
pub fn call_names_one(call: &ToolCall) -> bool {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let named = PATH_KEYS.iter().chain(&COMMAND_KEYS).flat_map(|key| strings(&arguments[key]));
    let patched = PATCHED_FILE.captures_iter(&call.arguments).map(|header| header.extract::<1>().1[0]);
    let reported = call.result.details.iter().filter_map(|details| details[CHANGES].as_array()).flatten();
    let changed = call.result.change.iter().map(|change| change.path.as_str());
    named.chain(patched).chain(reported.filter_map(|change| change["path"].as_str())).chain(changed).any(names_one)
}

/// Whether an argument is a path, or a command too plain to carry a file's text, as `cat .env` is.
pub fn only_names(key: &str, value: &Value) -> bool {
    PATH_KEYS.contains(&key) && value.is_string() || COMMAND_KEYS.contains(&key) && strings(value).all(is_plain)
}

/// Notes that show a file or a command of the user's. It is given them parents first.
#[derive(Default)]
pub struct Notes {
    /// Claude Code's commands that name no secret file. Their output is the next note.
    harmless_commands: HashSet<NodeId>,
}

impl Notes {
    /// Where in the note a secret file's text may start.
    pub fn secret_start(&mut self, id: NodeId, parent: Option<NodeId>, note: &Note) -> Option<usize> {
        let text = note.text.trim_start();
        if text.starts_with("<bash-std") {
            return parent.is_none_or(|parent| !self.harmless_commands.contains(&parent)).then_some(0);
        }
        if let Some(command) = text.strip_prefix("<bash-input>") {
            let is_secret = names_one(command);
            self.harmless_commands.extend((!is_secret).then_some(id));
            return (is_secret && !is_plain(command.trim_end_matches("</bash-input>"))).then_some(0);
        }
        // The others are `PATH:` or `$ COMMAND`, and then the text. A command of several lines is in the details too.
        let first = note.text.split_inclusive('\n').next()?;
        let whole_command = note.details.as_ref().and_then(|details| details["command"].as_str());
        let named = whole_command.or(first.trim_end().strip_suffix(':')).or(first.strip_prefix('$'));
        let named = named.filter(|named| names_one(named))?;
        Some(if is_plain(named.trim_end()) { first.len() } else { 0 })
    }
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

fn names_one(text: &str) -> bool {
    let mut words = text.split(|c: char| c.is_whitespace() || "\"'<>|;&()=".contains(c));
    words.any(|word| disk::has_secret_name(word.as_ref()))
}

fn is_plain(command: &str) -> bool {
    !command.contains(['\n', '"', '\'', '=', '<', '>', '|'])
}
