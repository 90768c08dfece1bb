//! `write_file` and `edit_file`.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use shuvarie::{FileChange, ToolResult, ToolStatus, disk};

use super::built_in::BuiltIn;
use super::seen::{self, Extent};
use super::text_file::{FILE_BYTES, TextFile};
use super::{Plan, ToolContext, parse};
use crate::agent::permissions::{Access, Need, Target};
use crate::config::secrets::MASK;
use crate::display;

pub const WRITE_FILE: BuiltIn = BuiltIn {
    name: "write_file",
    description: "Create a file, or replace all of it.",
    parameters: &[("path", "string", ""), ("content", "string", "")],
    required: 2,
    plan: |arguments, context| {
        let Whole { path, content } = parse(arguments)?;
        let target = context.to_write(&path)?;
        let real = target.real.clone();
        plan(target, context, |file, before| {
            let Some(extent) = &before.extent else {
                bail!("it has been changed since you last saw it, and this would undo that; read it again first");
            };
            let after = file.rewrite(&content)?;
            let erased = file.lines_missing_from(&content).into_iter();
            match (erased.filter_map(|lines| extent.first_unseen(lines)).next(), extent) {
                (Some(line), Extent::Lines(_)) => bail!(
                    "this would erase line {}, and you were shown only a part of the file; use edit_file, or read the \
                     rest first, a few hundred lines at a time",
                    line + 1
                ),
                (Some(_), _) if !context.can_restore(&real) => {
                    bail!("it exists, you have not read it, and no undo could bring it back; read it first")
                }
                _ => Ok((after, Extent::Whole)),
            }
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
    plan: |arguments, context: &ToolContext| {
        let edit: Edit = parse(arguments)?;
        // It changes only the text that it names, so the user's changes elsewhere are safe from it.
        plan(context.to_write(&edit.path)?, context, |file, before| {
            before.bytes.as_ref().context("it does not exist; write_file creates files")?;
            let after = file.edit(&edit.old_string, &edit.new_string, edit.replace_all)?;
            Ok((after, before.extent.clone().map_or(Extent::Unread, Extent::after_change)))
        })
    },
};

#[derive(Deserialize)]
struct Whole {
    path: String,
    content: String,
}

#[derive(Deserialize)]
struct Edit {
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

/// A file as the call found it.
struct Before {
    /// `None` if there is no such file.
    bytes: Option<Vec<u8>>,
    /// How much of it the model has seen. `None` if someone else has changed it since.
    extent: Option<Extent>,
}

struct Change {
    before: Before,
    after: Vec<u8>,
    /// How much of `after` the model knows.
    extent: Extent,
    diff: String,
    remark: Option<String>,
}

/// Works the change out now, so that the user is asked about the very bytes that will be written.
fn plan(
    target: Target,
    context: &ToolContext,
    make: impl FnOnce(&TextFile, &Before) -> Result<(Vec<u8>, Extent)>,
) -> Result<Plan> {
    // The diff, and whether the old text was found, tell what a secret file holds.
    let read = Some(context.to_read(&target.named)?)
        .filter(|read| read.is_secret && context.workspace().access().kind(&read.real).is_some());
    let is_private = read.is_some() || target.outside || context.setup.permissions.hides(&target.real, Path::new(""));
    let change = match work_out(&target, context, make).with_context(|| format!("cannot write {}", target.shown)) {
        // Even why it fails would tell of a file that may not be read.
        Err(error) if !is_private => return Err(error),
        change => change,
    };
    let shown = change.as_ref().ok();
    Ok(Plan {
        access: if target.is_control { Access::WriteControl } else { Access::Write },
        needs: [Need::Write(target.clone())].into_iter().chain(read.map(Need::Read)).collect(),
        subject: target.shown.clone(),
        diff: shown.map(|change| context.workspace().secrets().mask(&change.diff).into_owned()),
        remark: shown.and_then(|change| change.remark.clone()),
        action: Box::new(move |context, _| write(&target, change?, context)),
    })
}

fn work_out(
    target: &Target,
    context: &ToolContext,
    make: impl FnOnce(&TextFile, &Before) -> Result<(Vec<u8>, Extent)>,
) -> Result<Change> {
    let bytes = current(target, context)?;
    let file = TextFile::new(bytes.as_deref().unwrap_or_default())?;
    let seen = |bytes: &Vec<u8>| context.seen.extent(&target.real, seen::fingerprint(bytes, context.workspace()));
    let before = Before { extent: bytes.as_ref().map_or(Some(Extent::Whole), seen), bytes };
    let (after, extent) = make(&file, &before)?;
    let written = TextFile::new(&after).ok().context("text cannot hold a NUL character; use a command")?;
    let (old_text, new_text) = (file.text(), written.text());
    let masks_key = |key: &String| new_text.matches(key).count() < old_text.matches(key).count();
    if new_text.matches(MASK).count() > old_text.matches(MASK).count()
        && context.workspace().secrets().keys().iter().any(masks_key)
    {
        bail!("it holds a key that you were shown as {MASK}; use edit_file on the other lines");
    }
    context.refuse_mask(&old_text, &new_text)?;
    let hunks = file.diff(&written);
    let diff = if hunks.is_empty() { hunks } else { format!("--- {0}\n+++ {0}\n{hunks}", target.shown) };
    Ok(Change { before, after, extent, diff, remark: file.hidden_change(&written) })
}

fn write(target: &Target, change: Change, context: &ToolContext) -> Result<ToolResult> {
    let Change { before, after, extent, diff, remark } = change;
    if current(target, context)? != before.bytes {
        bail!("{} changed while this call waited, so nothing was written; read it again", target.shown);
    }
    context.access_to(target).write(&target.real, &after).with_context(|| format!("cannot write {}", target.shown))?;
    let verb = if before.bytes.is_some() { "Changed" } else { "Created" };
    let done = format!("{verb} {} ({}).", target.shown, display::size(after.len() as u64));
    let said: Vec<String> = [done].into_iter().chain(remark).collect();
    let mut result = ToolResult::new(ToolStatus::Ok, said.join(" "));
    result.change = Some(FileChange::new(&target.shown, diff));
    // An edit does not show the model what else has changed.
    if before.extent.is_some() {
        context.seen.note(
            &target.real,
            (seen::fingerprint(&after, context.workspace()), extent),
            context.workspace(),
            &mut result,
        );
    }
    Ok(result)
}

fn current(target: &Target, context: &ToolContext) -> Result<Option<Vec<u8>>> {
    match context.access_to(target).open(&target.real) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => Ok(Some(disk::read(file?, FILE_BYTES)?)),
    }
}
