//! After a revert, and in a fork, Codex begins a new file that refers to the start of an earlier one.

use std::path::Path;

use serde_json::Value;
use walkdir::WalkDir;

use super::{FOLDERS, sessions_folder};
use crate::formats::import::foreign::blocks::Loose;
use crate::formats::import::foreign::{Beside, Gaps, lines};
use crate::formats::import::input;

/// Files can refer to each other in a loop.
const MOST_FILES: u32 = 64;

/// The text of the file that `base` names. It is looked for beside this one, and then in Codex's folders around it.
pub fn read(beside: &Beside, base: &Value, depth: u32) -> Option<String> {
    let ending = format!("{}.jsonl", base["thread_id"].string().filter(|_| depth < MOST_FILES)?);
    let own = beside.0?;
    let sessions = sessions_folder(own);
    let near = WalkDir::new(own.parent()?).max_depth(1);
    let far = sessions.into_iter().flat_map(|sessions| FOLDERS.map(|name| WalkDir::new(sessions.with_file_name(name))));
    let is_base = |file: &Path| file != own && file.to_string_lossy().trim_end_matches(".zst").ends_with(&ending);
    let file = std::iter::once(near).chain(far).flatten().flatten().find(|file| is_base(file.path()))?;
    let mut text = input::read_file(file.path()).ok()?;
    if base["end_ordinal_exclusive"].is_null() {
        text.truncate(base["end_byte_offset"].count() as usize);
    }
    Some(lines::mended(text, 1, &Gaps::default()))
}

/// Whether a record of that file is a part of the base.
pub fn has(base: &Value, record: &Value) -> bool {
    base["end_ordinal_exclusive"].as_u64().is_none_or(|end| record["ordinal"].count() < end)
}
