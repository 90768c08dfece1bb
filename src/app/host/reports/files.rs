//! The record of the files, as people read it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::files::{Changes, CheckedOut, ConflictReason, Files, Goal, Report, Skipped, Span};
use shuvarie::{Error, Kind, Node, NodeId, SessionView, Store};

use super::compare::Comparison;
use crate::agent::recorder;
use crate::display::{self, Table, count};
use crate::error::failure;
use crate::host::{Carry, Move, Moved};
use crate::workspace::Workspace;

const MOST_FILES_NAMED: usize = 12;
/// A screen holds all its lines, and a file is the better place for more than this.
const SHOWN_PATCH_BYTES: usize = 1 << 20;

fn last_prompt(session: &SessionView) -> shuvarie::Result<Node> {
    session.leaf()?.map(|leaf| session.prompt_of(leaf)).transpose()?.flatten().ok_or(Error::NoPrompt)
}

pub fn goal(session: &SessionView, what: Carry) -> shuvarie::Result<Goal> {
    Ok(Goal::Move(match what {
        Carry::Undo => return Ok(Goal::UndoRestore),
        Carry::PathTo(node) => return Ok(Goal::PathTo(node.or(session.leaf()?))),
        Carry::Replay => session.prompt_to_replay()?.parent,
        Carry::Move(Move::Undo) => last_prompt(session)?.parent,
        Carry::Move(Move::Redo) => session.redo_target()?,
        Carry::Move(Move::Switch(node)) => Some(session.tip(node)?),
        Carry::Move(Move::EndOn(node)) => Some(node),
        Carry::Move(Move::Fork(node) | Move::ForkSummarized(node)) => {
            let node = session.node(node)?;
            if node.content.kind() == Kind::Prompt { node.parent } else { Some(node.id) }
        }
    }))
}

pub fn preview(session: &SessionView, workspace: &Workspace, what: Carry, force: bool) -> Result<Report> {
    Ok(workspace.files(session.store())?.preview(session, goal(session, what)?, force)?)
}

fn shown(path: impl AsRef<Path>) -> String {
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

/// What became of the files in a move. `restore` is how this front end's users bring them along.
pub fn after_move(moved: &Moved, restore: &str) -> Vec<String> {
    let restored = moved.restore.as_ref().map(|done| restored(&done.report));
    let offer = (!moved.pending.is_empty()).then(|| format!("{restore} brings {} in step.", named(&moved.pending)));
    [moved.notice.clone(), restored, offer].into_iter().flatten().collect()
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

/// Writes a node's files to a folder, and says so.
pub fn checkout(session: &SessionView, workspace: &Workspace, node: &str, folder: &Path) -> Result<String> {
    let folder = workspace.resolve_path(folder);
    let done = workspace.files(session.store())?.checkout(session, session.find_node(node)?, &folder)?;
    Ok(checked_out(&done, &folder))
}

pub fn checked_out(done: &CheckedOut, folder: &Path) -> String {
    let wrote = format!("Wrote {} to {}.", display::count(done.files, "file"), folder.display());
    match not_stored(&done.skipped) {
        Some(left_out) => format!("{wrote} {left_out}"),
        None => wrote,
    }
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

pub struct Standing {
    /// Why commands are not recorded, if they are not: a word for scripts, and a phrase for people.
    pub reason: Option<(&'static str, &'static str)>,
    pub pending: Vec<PathBuf>,
    pub can_undo: bool,
    pub bytes: u64,
}

pub fn standing(session: &SessionView, workspace: &Workspace) -> Result<Standing> {
    let files = workspace.files(session.store())?;
    let is_off = (!workspace.config().files.record).then_some(("off", "the configuration turns it off"));
    Ok(Standing {
        reason: is_off.or(files.scan_limit()?.map(|limit| (limit.as_str(), recorder::describe(limit)))),
        pending: files.pending(session, session.leaf()?)?,
        can_undo: files.can_undo(session)?,
        bytes: files.bytes()?,
    })
}

impl std::fmt::Display for Standing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.reason {
            Some((_, why)) => writeln!(f, "Not recording: {why}.")?,
            None => writeln!(f, "Recording; {} stored.", display::size(self.bytes))?,
        }
        if self.pending.is_empty() {
            write!(f, "The files are in step with the conversation.")?;
        } else {
            write!(f, "Out of step with the conversation, until `files restore`:")?;
        }
        self.pending.iter().try_for_each(|path| write!(f, "\n  {}", shown(path)))?;
        if self.can_undo { write!(f, "\n`files undo` takes the last restore back.") } else { Ok(()) }
    }
}

/// No node is the active path, one is its turn, and two are their states.
pub fn span(session: &SessionView, nodes: &[String]) -> Result<Span> {
    Ok(match nodes {
        [] => Span::ActivePath,
        [node] => Span::Turn(session.find_node(node)?),
        [from, to, ..] => Span::States(session.find_node(from)?, session.find_node(to)?),
    })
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

/// A line of a file, and what wrote it.
pub struct Blamed {
    pub number: usize,
    pub text: String,
    pub author: Option<shuvarie::files::Author>,
    /// The id and the text of the author's prompt.
    pub prompt: Option<(NodeId, String)>,
}

/// `place` is `PATH` or `PATH:LINE`, and `resolve` says where a path leads.
pub fn blame(
    store: &Store,
    session: Option<&SessionView>,
    workspace: &Workspace,
    place: &str,
    resolve: impl Fn(&str) -> PathBuf,
) -> Result<Vec<Blamed>> {
    let numbered = place.rsplit_once(':').and_then(|(path, line)| Some((path, Some(line.parse::<usize>().ok()?))));
    let (path, wanted) = numbered.filter(|_| !resolve(place).exists()).unwrap_or((place, None));
    let lines = workspace.files(store)?.blame(&resolve(path), session)?;
    if let Some(wanted) = wanted.filter(|wanted| !(1..=lines.len()).contains(wanted)) {
        return Err(failure(
            format!("{path} has no line {wanted}"),
            format!("it has {}", count(lines.len() as u64, "line")),
        ));
    }
    let mut prompts = std::collections::HashMap::new();
    let mut blamed = Vec::new();
    for (line, number) in lines.into_iter().zip(1..).filter(|(_, number)| wanted.is_none_or(|wanted| wanted == *number))
    {
        let prompt = line.author.and_then(|author| {
            // A reply in the trash still wrote its lines, but has no prompt to show.
            let read = || store.view(author.session).and_then(|view| view.prompt_of(author.node)).ok().flatten();
            prompts
                .entry(author)
                .or_insert_with(|| read().map(|prompt| (prompt.id, prompt.content.text().into_owned())))
                .clone()
        });
        let text = String::from_utf8_lossy(&line.text).trim_end_matches(['\n', '\r']).to_owned();
        blamed.push(Blamed { number, text, author: line.author, prompt });
    }
    Ok(blamed)
}

pub fn blame_table(lines: &[Blamed]) -> String {
    let width = if lines.len() == 1 { 200 } else { 32 };
    let row = |line: &Blamed| {
        let (node, prompt) = line.prompt.as_ref().map_or((String::new(), ""), |(node, text)| (node.short(), text));
        let prompt = display::shorten(&display::clean_line(&prompt[..prompt.floor_char_boundary(4 * width)]), width)
            .into_owned();
        [
            line.author.map(|author| author.session.short()).unwrap_or_default(),
            node,
            prompt,
            line.number.to_string(),
            display::clean(&line.text).into_owned(),
        ]
    };
    Table::from_iter(lines.iter().map(row)).to_string()
}
