//! Finding the files to import.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::foreign::CLINE_FILE;
use crate::{Error, Result};

/// Folders that hold no history, or our own, or what is read along with a log.
const PASSED_OVER: [&str; 4] = [".git", ".shuvarie", "node_modules", "tool-results"];

const BESIDE_CLINES_FILE: [&str; 5] =
    ["ui_messages.json", "task_metadata.json", "context_history.json", "history_item.json", "settings.json"];

/// The files to try for `path`, a session's before those of its workers.
///
/// For a folder that is every file below it, except those that are read along with another, such as an index of
/// titles. For a file it is that file, then the runs of its subagents where they are kept in a folder beside it.
pub fn files_in(path: impl AsRef<Path>) -> Vec<Result<PathBuf>> {
    let path = path.as_ref();
    if path.is_dir() {
        return walk(path);
    }
    let workers = match path.ends_with("events.jsonl") {
        true => path.with_file_name("children"),
        false => path.with_extension("").join("subagents"),
    };
    let workers = if workers.is_dir() { walk(&workers) } else { Vec::new() };
    std::iter::once(Ok(path.to_owned())).chain(workers).collect()
}

fn walk(folder: &Path) -> Vec<Result<PathBuf>> {
    let order = |entry: &DirEntry| {
        let name = entry.file_name().to_owned();
        (entry.file_type().is_dir(), name.as_encoded_bytes().starts_with(b"agent-"), name)
    };
    let is_wanted = |entry: &DirEntry| entry.depth() == 0 || !PASSED_OVER.iter().any(|name| entry.file_name() == *name);
    let entries = WalkDir::new(folder).sort_by_key(order).into_iter().filter_entry(is_wanted);
    let files = entries.filter_map(|entry| match entry {
        // A link to a file is followed. A link to a folder is not, and neither is a pipe opened.
        Ok(entry) => Some(entry.into_path()).filter(|path| path.is_file() && !is_companion(path)).map(Ok),
        Err(error) => {
            let path = error.path().unwrap_or(folder).to_owned();
            error.into_io_error().map(|cause| Err(Error::at(path)(cause)))
        }
    });
    files.collect()
}

/// Whether the reader of a file beside this one takes what it has.
fn is_companion(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has = |name: &str| path.with_file_name(name).is_file();
    let of_slo = matches!(&*name, "session.json" | "transcript.md") || name.starts_with("events.pre-compaction-");
    let of_database = ["-wal", "-shm", "-tshm"].iter().any(|suffix| name.strip_suffix(suffix).is_some_and(has));
    let of_subagent = name.strip_suffix(".meta.json").is_some_and(|stem| has(&format!("{stem}.jsonl")));
    let of_cliver = name == "index.json" && path.parent().is_some_and(|folder| folder.ends_with("sessions"));
    let of_cline = name.strip_suffix(".json").is_some_and(|stem| has(&format!("{stem}.messages.json")))
        || (BESIDE_CLINES_FILE.contains(&&*name) || name.starts_with("focus_chain_")) && has(CLINE_FILE);
    let of_copilot = name == "workspace.yaml";
    of_cline || (of_slo || of_copilot) && has("events.jsonl") || of_database || of_subagent || of_cliver
}
