//! Telling which calls and notes hold the text of a secret file, whichever agent made them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::shapes;
use crate::tree::edits::{CHANGES, PATH_KEYS};
use crate::{ToolCall, disk};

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

/// Where a secret file's text starts in a note of the form `PATH:` or `$ COMMAND`, with that text below.
pub fn start_in_note(text: &str) -> Option<usize> {
    let (first, _) = text.split_once('\n')?;
    let named = first.strip_suffix(':').or(first.strip_prefix('$').map(|command| command.trim_start_matches('$')));
    let named = named.filter(|named| names_one(named))?;
    Some(if is_plain(named) { first.len() + 1 } else { 0 })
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
