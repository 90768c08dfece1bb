//! The record of the files, as people read it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::files::{Changes, ConflictReason, Files, Report, Skipped, Span};
use shuvarie::{Error, Kind, NodeId, SessionView};

use super::compare::Comparison;
use crate::display::{self, Table, count};
use crate::error::failure;

const MOST_FILES_NAMED: usize = 12;
/// A screen holds all its lines, and a file is the better place for more than this.
const SHOWN_PATCH_BYTES: usize = 1 << 20;

pub fn shown(path: impl AsRef<Path>) -> String {
    display::clean_line(&path.as_ref().to_string_lossy())
}

/// The first few, on one line.
pub fn named(paths: &[impl AsRef<Path>]) -> String {
    let named = paths.iter().take(MOST_FILES_NAMED).map(shown).collect::<Vec<_>>().join(", ");
    match paths.len().saturating_sub(MOST_FILES_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// A line for each path.
pub fn plan(report: &Report) -> String {
    let conflicts = report.conflicts.iter().map(|conflict| {
        let why = match conflict.reason {
            ConflictReason::Edited => "you have edited the same place",
            ConflictReason::Blocked => "something else is in its way",
            _ => "its step may hold changes that were not the agent's",
        };
        ["conflict".to_owned(), format!("{}: {why}", shown(&conflict.path))]
    });
    let unrecorded = report
        .unrecorded
        .iter()
        .take(MOST_FILES_NAMED)
        .map(|node| ["no record".to_owned(), format!("of what reply {} wrote", node.short())]);
    let changed = report.changed.iter().map(|file| {
        [file.action.to_string(), shown(&file.path) + if file.merged { ", keeping your edits" } else { "" }]
    });
    let skipped =
        report.skipped.iter().map(|file| ["left".to_owned(), format!("{} ({})", shown(&file.path), file.reason)]);
    let table = Table::from_iter(conflicts.chain(unrecorded).chain(changed).chain(skipped));
    if table.is_empty() { "No file would change.".to_owned() } else { table.to_string() }
}

pub fn restored(report: &Report) -> String {
    let paths: Vec<&PathBuf> = report.changed.iter().map(|file| &file.path).collect();
    let merged: Vec<&PathBuf> = report.changed.iter().filter(|file| file.merged).map(|file| &file.path).collect();
    let mut said = vec![if paths.is_empty() {
        "No file had to change.".to_owned()
    } else {
        format!("Restored {}.", named(&paths))
    }];
    said.extend((!merged.is_empty()).then(|| format!("Your own edits to {} are kept.", named(&merged))));
    said.extend(not_stored(&report.skipped));
    said.join(" ")
}

pub fn not_stored(skipped: &[Skipped]) -> Option<String> {
    let names: Vec<String> = skipped.iter().map(|file| format!("{} ({})", file.path.display(), file.reason)).collect();
    (!names.is_empty()).then(|| format!("Left out, as never stored: {}.", named(&names)))
}

/// What a patch leaves out.
pub fn gaps(changes: &Changes) -> Vec<String> {
    let mixed: Vec<&PathBuf> = changes.files.iter().filter(|file| file.mixed).map(|file| &file.path).collect();
    let mixed = (!mixed.is_empty()).then(|| format!("Edits made between the steps are part of {}.", named(&mixed)));
    let unrecorded = (!changes.unrecorded.is_empty())
        .then(|| format!("There is no record of the calls of {}.", count(changes.unrecorded.len() as u64, "node")));
    [mixed, not_stored(&changes.skipped), unrecorded].into_iter().flatten().collect()
}

pub fn refusal(report: &Report) -> anyhow::Error {
    let paths: Vec<&PathBuf> = report.conflicts.iter().map(|conflict| &conflict.path).collect();
    let is_blocked = report.conflicts.iter().any(|conflict| conflict.reason == ConflictReason::Blocked);
    if paths.is_empty() {
        return failure(
            "nothing was changed, since some calls have no record of what they wrote",
            "--force restores the rest, and passes over those",
        );
    }
    let hint = if is_blocked {
        "move what is in the way, and try again"
    } else {
        "--force takes the recorded version, and `files undo` brings yours back"
    };
    failure(format!("nothing was changed, because of a conflict in {}", named(&paths)), hint)
}

/// The start of a patch, for a screen.
pub fn patch_to_show(files: &Files, changes: &Changes) -> Result<String> {
    let mut text = String::new();
    for file in &changes.files {
        if text.len() > SHOWN_PATCH_BYTES {
            break;
        }
        text += &format!("{} ({})\n", shown(&file.path), file.status);
        let patch = String::from_utf8_lossy(&files.patch(file)?).into_owned();
        text += patch.find("\n@@ ").map_or("", |hunks| &patch[hunks + 1..]);
    }
    if text.len() > SHOWN_PATCH_BYTES {
        text.truncate(text.floor_char_boundary(SHOWN_PATCH_BYTES));
        text += "\n… `shuvarie changes` prints the rest.\n";
    }
    Ok([text, gaps(changes).join("\n")].concat())
}

/// Each branch's code against the files as they were where the two part.
pub fn code_of_branches(files: &Files, session: &SessionView, comparison: &Comparison) -> Result<Vec<Changes>> {
    let common = comparison.common.as_ref().map(|common| common.id);
    // The earlier branch began from the files as they were then, the user's edits since the last reply included.
    let first = comparison.sides.iter().filter_map(|side| side.nodes.first()).min_by_key(|first| first.created_at);
    let start = first.filter(|first| first.content.kind() == Kind::Prompt).map(|first| first.id).or(common);
    let code = |end: NodeId| match start.map(|start| files.changes(session, Span::States(start, end))) {
        None | Some(Err(Error::NotRecorded(_))) => files.changes(session, Span::Steps(common, end)),
        Some(changes) => changes,
    };
    let ends = comparison.sides.iter().map(|side| side.nodes.last());
    Ok(ends.map(|end| end.map_or(Ok(Changes::default()), |end| code(end.id))).collect::<Result<_, _>>()?)
}
