//! The record of the files, as people read it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::files::{Action, Changes, ConflictReason, Files, GitRemark, Report, Restored, SkipReason, Skipped, Span};
use shuvarie::{Error, Kind, NodeId, SessionView};

use super::compare::Comparison;
use crate::display::{self, Table, count};
use crate::error::failure;
use crate::host::Audience;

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

/// A line for each path, and then what forcing would do to each that conflicts.
pub fn plan(report: &Report) -> String {
    let conflicts = report.conflicts.iter().map(|conflict| {
        let why = match conflict.reason {
            ConflictReason::Edited => "the same place has been edited since",
            ConflictReason::Blocked => "something else is in its way",
            ConflictReason::OnlyCopy => "it may be the only copy of something that was never recorded",
            _ => "its step may hold changes that were not the agent's",
        };
        ["conflict".to_owned(), format!("{}: {why}", shown(&conflict.path))]
    });
    let unrecorded = report.unrecorded.iter().take(MOST_FILES_NAMED);
    let unrecorded = unrecorded.map(|node| ["no record".to_owned(), format!("of what reply {} wrote", node.short())]);
    let changed = report.changed.iter().map(|file| {
        let edits = match (file.merged, file.forced, file.marked) {
            (_, true, _) => ", replacing edits",
            (.., true) => ", with conflict marks",
            (true, ..) => ", keeping your edits",
            _ => "",
        };
        [file.action.to_string(), shown(&file.path) + edits]
    });
    let skipped =
        report.skipped.iter().map(|file| ["left".to_owned(), format!("{} ({})", shown(&file.path), file.reason)]);
    let table = Table::from_iter(conflicts.chain(unrecorded).chain(changed).chain(skipped));
    let mut plan = if table.is_empty() { "No file would change.".to_owned() } else { table.to_string() };
    for conflict in report.conflicts.iter().filter(|conflict| !conflict.diff.is_empty()) {
        let path = shown(&conflict.path);
        plan += &format!("\n\n--- {path} as it is\n+++ {path} if forced\n{}", conflict.diff.trim_end());
    }
    plan
}

/// What a restore has done.
pub fn restored(report: &Report) -> String {
    let (only_copies, unstored): (Vec<_>, Vec<_>) =
        report.skipped.iter().cloned().partition(|file| file.reason == SkipReason::OnlyCopy);
    let only_copies = Vec::from_iter(only_copies.into_iter().map(|file| file.path));
    let kept = (!only_copies.is_empty())
        .then(|| format!("Kept {}, which may be the only copy of something.", named(&only_copies)));
    [Some(written(&report.changed)), kept, not_stored(&unstored)].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

pub fn written(changed: &[Restored]) -> String {
    type Sentence = (fn(&Restored) -> bool, &'static str, &'static str);
    const SENTENCES: [Sentence; 5] = [
        (|file| file.action != Action::Deleted, "Restored", ""),
        (|file| file.action == Action::Deleted, "Deleted", ""),
        (|file| file.merged, "Your own edits to", " are kept"),
        (|file| file.forced, "Edits to", " were replaced"),
        (|file| file.marked, "Wrote conflict marks in", ""),
    ];
    let sentence = |(is_about, start, end): &Sentence| {
        let paths = Vec::from_iter(changed.iter().filter(|file| is_about(file)).map(|file| &file.path));
        (!paths.is_empty()).then(|| format!("{start} {}{end}.", named(&paths)))
    };
    let said: Vec<String> = SENTENCES.iter().filter_map(sentence).collect();
    if said.is_empty() { "No file had to change.".to_owned() } else { said.join(" ") }
}

/// What a restore leaves as it is, though the conversation has it otherwise.
pub fn what_stays(report: &Report, audience: Audience) -> Vec<String> {
    let gone = (!report.gone.is_empty()).then(|| {
        let force = audience.spell("files restore --force");
        format!(
            "What the agent wrote in {} has gone, or been changed since. {force} brings it back.",
            named(&report.gone)
        )
    });
    gone.into_iter().chain(report.git.iter().map(about_git)).collect()
}

fn about_git(remark: &GitRemark) -> String {
    let is_inner = remark.folder != Path::new("");
    let place = if is_inner { format!(" in {}", shown(&remark.folder)) } else { String::new() };
    let stays = match remark.only_commits {
        true => format!("The agent's git commits{place} are left as they are."),
        false => {
            format!("The agent moved git's HEAD{place}. That is left as it is, and so are the files that came with it.")
        }
    };
    let Some((git, rest)) = remark.command.split_first() else { return stays };
    let folder = remark.folder.to_string_lossy();
    let there = is_inner.then_some(["-C", &*folder]).into_iter().flatten();
    let words = [git.as_str()].into_iter().chain(there).chain(rest.iter().map(String::as_str));
    format!("{stays} `{}` makes git follow.", display::clean_line(&shlex::try_join(words).unwrap_or_default()))
}

pub fn not_stored(skipped: &[Skipped]) -> Option<String> {
    let names: Vec<String> = skipped.iter().map(|file| format!("{} ({})", file.path.display(), file.reason)).collect();
    (!names.is_empty()).then(|| format!("Left out, as never stored: {}.", named(&names)))
}

/// What a patch leaves out.
pub fn gaps(changes: &Changes) -> Vec<String> {
    let mixed: Vec<&PathBuf> = changes.files.iter().filter(|file| file.overlaps).map(|file| &file.path).collect();
    let mixed = (!mixed.is_empty()).then(|| format!("Edits made between the steps are part of {}.", named(&mixed)));
    let unrecorded = (!changes.unrecorded.is_empty())
        .then(|| format!("There is no record of the calls of {}.", count(changes.unrecorded.len() as u64, "node")));
    [mixed, not_stored(&changes.skipped), unrecorded].into_iter().flatten().collect()
}

pub fn refusal(report: &Report) -> anyhow::Error {
    let paths: Vec<&PathBuf> = report.conflicts.iter().map(|conflict| &conflict.path).collect();
    let has = |reason| report.conflicts.iter().any(|conflict| conflict.reason == reason);
    if paths.is_empty() {
        return failure(
            "nothing was changed, since some calls have no record of what they wrote",
            "--force restores the rest, and passes over those",
        );
    }
    let hint = if has(ConflictReason::Blocked) {
        "move what is in the way, and try again"
    } else if has(ConflictReason::OnlyCopy) {
        "move it back by hand, or use --force, which deletes no such file but does take back changes to one; \
         `files undo` reverses that"
    } else {
        "--merge writes conflict marks; --force takes the recorded side, and `files undo` brings yours back; \
         `files restore -- PATH` restores some files alone"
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
