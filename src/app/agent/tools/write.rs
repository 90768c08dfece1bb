//! `write_file` and `edit_file`.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use shuvarie::{FileChange, ToolResult, ToolStatus, disk};

use super::built_in::BuiltIn;
use super::text_file::{FILE_BYTES, TextFile};
use super::{Bench, Plan, parse, seen};
use crate::agent::permissions::{Access, Need, Target};
use crate::config::secrets::MASK;
use crate::display;

pub const WRITE_FILE: BuiltIn = BuiltIn {
    name: "write_file",
    description: "Create a file, or replace all of it.",
    parameters: &[("path", "string", ""), ("content", "string", "")],
    required: 2,
    plan: |arguments, bench| {
        let Whole { path, content } = parse(arguments)?;
        plan(bench.to_write(&path)?, bench, |file, before| {
            if before.is_stale {
                bail!("it has been changed since you last saw it, and this would undo that; read it again first");
            }
            // The model read the file with its key masked, and would write the mask over the key.
            let old_text = String::from_utf8_lossy(before.bytes.as_deref().unwrap_or_default());
            if content.contains(MASK) && bench.workspace.secrets().are_in(&old_text) {
                bail!("it holds a key that you were shown as {MASK}; use edit_file on the other lines");
            }
            file.rewrite(&content)
        })
    },
};

pub const EDIT_FILE: BuiltIn = BuiltIn {
    name: "edit_file",
    description: "Replace exact text in a file. old_string must occur once, unless replace_all.",
    parameters: &[
        ("path", "string", ""),
        ("old_string", "string", ""),
        ("new_string", "string", ""),
        ("replace_all", "boolean", ""),
    ],
    required: 3,
    plan: |arguments, bench: &Bench| {
        let edit: Edit = parse(arguments)?;
        // It changes only the text that it names, so the user's changes elsewhere are safe from it.
        plan(bench.to_write(&edit.path)?, bench, |file, before| {
            before.bytes.as_ref().context("it does not exist; write_file creates files")?;
            file.edit(&edit.old_string, &edit.new_string, edit.replace_all)
        })
    },
};

#[derive(Deserialize)]
struct Whole {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

#[derive(Deserialize)]
struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_text", alias = "old")]
    old_string: String,
    #[serde(alias = "new_text", alias = "new")]
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

/// A file as the call found it.
struct Before {
    /// `None` if there is no such file.
    bytes: Option<Vec<u8>>,
    /// Whether someone else has changed it since the model saw it.
    is_stale: bool,
}

struct Change {
    before: Before,
    after: Vec<u8>,
    diff: String,
    remark: Option<String>,
}

/// Works the change out now, so that the user is asked about the very bytes that will be written.
fn plan(target: Target, bench: &Bench, make: impl FnOnce(&TextFile, &Before) -> Result<Vec<u8>>) -> Result<Plan> {
    let change = match work_out(&target, bench, make).with_context(|| format!("cannot write {}", target.shown)) {
        // Even why it fails would tell of a file that may not be read.
        Err(error) if !target.outside && !bench.permissions.hides(&target.real, Path::new("")) => return Err(error),
        change => change,
    };
    let shown = change.as_ref().ok();
    Ok(Plan {
        access: if target.is_control { Access::WriteControl } else { Access::Write },
        needs: vec![Need::Write(target.clone())],
        subject: target.shown.clone(),
        diff: shown.map(|change| bench.workspace.secrets().mask(&change.diff).into_owned()),
        remark: shown.and_then(|change| change.remark.clone()),
        action: Box::new(move |bench, _| write(&target, change?, bench)),
    })
}

fn work_out(
    target: &Target,
    bench: &Bench,
    make: impl FnOnce(&TextFile, &Before) -> Result<Vec<u8>>,
) -> Result<Change> {
    let bytes = current(&target.real)?;
    let file = TextFile::new(bytes.as_deref().unwrap_or_default())?;
    let is_stale = |bytes: &Vec<u8>| bench.seen.is_stale(&target.real, seen::fingerprint(bytes, &bench.workspace));
    let before = Before { is_stale: bytes.as_ref().is_some_and(is_stale), bytes };
    let after = make(&file, &before)?;
    let written = TextFile::new(&after).ok().context("text cannot hold a NUL character; use a command")?;
    let hunks = file.diff(&written);
    let diff = if hunks.is_empty() { hunks } else { format!("--- {0}\n+++ {0}\n{hunks}", target.shown) };
    Ok(Change { before, after, diff, remark: file.hidden_change(&written) })
}

fn write(target: &Target, change: Change, bench: &Bench) -> Result<ToolResult> {
    let Change { before, after, diff, remark } = change;
    if current(&target.real)? != before.bytes {
        bail!("{} changed while this call waited, so nothing was written; read it again", target.shown);
    }
    disk::write(&target.real, &after).with_context(|| format!("cannot write {}", target.shown))?;
    let verb = if before.bytes.is_some() { "Changed" } else { "Created" };
    let done = format!("{verb} {} ({}).", target.shown, display::size(after.len() as u64));
    let said: Vec<String> = [done].into_iter().chain(remark).collect();
    let mut result = ToolResult::new(ToolStatus::Ok, said.join(" "));
    result.change = Some(FileChange::new(&target.shown, diff));
    // An edit does not show the model what else has changed.
    if !before.is_stale {
        bench.seen.note(&target.real, seen::fingerprint(&after, &bench.workspace), &bench.workspace, &mut result);
    }
    Ok(result)
}

fn current(path: &Path) -> Result<Option<Vec<u8>>> {
    match disk::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => Ok(Some(disk::read(file?, FILE_BYTES)?)),
    }
}
