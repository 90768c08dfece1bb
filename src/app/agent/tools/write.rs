//! `write_file` and `edit_file`. A file is replaced whole or not at all, and keeps its permissions.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use shuvarie::{FileChange, ToolResult, ToolStatus};
use similar::TextDiff;

use super::built_in::BuiltIn;
use super::{Action, Bench, Intent, Target, parse};
use crate::agent::permissions::Access;
use crate::config::secrets::MASK;
use crate::{display, files};

const FILE_BYTES: u64 = 16 << 20;
/// Writing under these names decides what runs later, so no grant short of `yolo` covers it.
const CONTROL_NAMES: [&str; 3] = [".git", ".shuvarie", "shuvarie.kdl"];

pub const WRITE_FILE: BuiltIn = BuiltIn {
    name: "write_file",
    description: "Create a file, or replace all of it.",
    parameters: &[("path", "string", ""), ("content", "string", "")],
    required: 2,
    plan: |arguments, bench| {
        let Whole { path, content } = parse(arguments)?;
        intend(bench.target(&path)?, bench, |before| {
            // The model read the file with its key masked, and would write the mask over the key.
            if content.contains(MASK)
                && bench.workspace.secrets().are_in(&String::from_utf8_lossy(before.unwrap_or_default()))
            {
                bail!("it holds a key that you were shown as {MASK}; use edit_file on the other lines");
            }
            Ok(content.into_bytes())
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
        intend(bench.target(&edit.path)?, bench, |before| {
            edit.apply(before.context("it does not exist; write_file creates files")?)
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

impl Edit {
    /// Keeps the file's encoding, byte order mark and line ends. Bytes that are not UTF-8 pass through untouched.
    fn apply(&self, before: &[u8]) -> Result<Vec<u8>> {
        if self.old_string.is_empty() || self.old_string == self.new_string {
            bail!("old_string has to be some text, and differ from new_string");
        }
        let (unit, encode): (usize, fn(&str) -> Vec<u8>) = match before {
            [0xFF, 0xFE, ..] => (2, |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            [0xFE, 0xFF, ..] => (2, |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            _ => (1, |text| text.into()),
        };
        let find = |wanted: &[u8]| {
            let mut free_from = 0;
            let starts = (0..before.len()).step_by(unit).filter(|&at| {
                let is_match = at >= free_from && before[at..].starts_with(wanted);
                free_from = if is_match { at + wanted.len() } else { free_from };
                is_match
            });
            starts.collect::<Vec<usize>>()
        };
        let usual_end =
            if find(&encode("\r\n")).len() * 2 > find(&encode("\n")).len() { ["\r\n", "\n"] } else { ["\n", "\r\n"] };
        for line_end in usual_end {
            let [old, new] = [&self.old_string, &self.new_string]
                .map(|text| encode(&text.replace("\r\n", "\n").replace('\n', line_end)));
            let starts = find(&old);
            if starts.len() > 1 && !self.replace_all {
                bail!(
                    "old_string occurs {} times; include more of the text around it, or set replace_all",
                    starts.len()
                );
            }
            if !starts.is_empty() {
                let gaps = [0]
                    .into_iter()
                    .chain(starts.iter().map(|start| start + old.len()))
                    .zip(starts.iter().copied().chain([before.len()]));
                return Ok(gaps.map(|(from, to)| &before[from..to]).collect::<Vec<_>>().join(&new[..]));
            }
        }
        bail!("old_string does not occur in it; read the file, and copy the text exactly")
    }
}

/// Works the change out now, so that the user is asked about the very bytes that will be written.
fn intend(target: Target, bench: &Bench, change: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>>) -> Result<Intent> {
    let planned = current(&target.real).and_then(|before| {
        let after = change(before.as_deref())?;
        Ok((diff(&target.shown, before.as_deref().unwrap_or_default(), &after)?, before, after))
    });
    let planned = match planned.with_context(|| format!("cannot write {}", target.shown)) {
        // Outside the workspace, even why it fails would tell of a file that may not be read.
        Err(error) if !target.outside => return Err(error),
        planned => planned,
    };
    // A link may lead to such a name, or away from it.
    let is_control = [&target.named, &target.shown]
        .into_iter()
        .flat_map(Path::new)
        .any(|part| CONTROL_NAMES.iter().any(|name| part.eq_ignore_ascii_case(name)));
    let is_setting =
        bench.workspace.user_settings().any(|file| files::real_path(&file).is_ok_and(|real| real == target.real));
    let access = if is_control || is_setting { Access::WriteControl } else { Access::Write };
    let (outside, subject, shown_diff) =
        (target.outside, target.shown.clone(), planned.as_ref().ok().map(|(diff, ..)| diff.clone()));
    let action: Action = Box::new(move |bench, _| {
        let (mut diff, before, after) = planned?;
        if current(&target.real)? != before {
            bail!("{} changed while this call waited, so nothing was written; read it again", target.shown);
        }
        replace(&target.real, &after).with_context(|| format!("cannot write {}", target.shown))?;
        let verb = if before.is_some() { "Changed" } else { "Created" };
        let mut result = ToolResult::new(
            ToolStatus::Ok,
            format!("{verb} {} ({}).", target.shown, display::size(after.len() as u64)),
        );
        diff.truncate(diff.floor_char_boundary(bench.output_limit()));
        result.change = Some(FileChange::new(target.shown, diff));
        Ok(result)
    });
    Ok(Intent { access, outside, subject, diff: shown_diff, action })
}

fn current(path: &Path) -> Result<Option<Vec<u8>>> {
    match files::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => Ok(Some(files::read_limited(file?, FILE_BYTES)?)),
    }
}

fn diff(name: &str, before: &[u8], after: &[u8]) -> Result<String> {
    let (before, after) = (files::text_of(before, u64::from(u32::MAX))?, files::text_of(after, u64::from(u32::MAX))?);
    let lines = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after);
    Ok(lines.unified_diff().header(name, name).to_string())
}

/// The store is about to say that the file was written, so the file has to outlast a power cut too.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().context("it is not a file")?;
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| existing.permissions().readonly()) {
        bail!("it is read-only");
    }
    // A rename would part it from its other names.
    if existing.as_ref().is_some_and(|existing| existing.nlink() > 1) {
        let mut file = File::options().write(true).open(path)?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        return Ok(file.sync_all()?);
    }
    let missing_folders = folder.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(folder)?;
    // Created as any new file is, so that the umask applies.
    let mut staged = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Some(existing) = existing {
        staged.as_file().set_permissions(existing.permissions())?;
    }
    staged.write_all(bytes)?;
    staged.as_file().sync_all()?;
    staged.persist(path)?;
    for changed in folder.ancestors().take(missing_folders + 1) {
        File::open(changed)?.sync_all()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(before: &[u8], old: &str, new: &str, replace_all: bool) -> Result<Vec<u8>> {
        Edit { path: String::new(), old_string: old.into(), new_string: new.into(), replace_all }.apply(before)
    }

    #[test]
    fn an_edit_keeps_how_the_file_was_saved() {
        assert_eq!(edit(b"\xEF\xBB\xBFa\r\nb\r\n", "a\nb", "a\nx\nb", false).unwrap(), b"\xEF\xBB\xBFa\r\nx\r\nb\r\n");
        assert_eq!(edit(b"a\r\nb\r\n", "b", "x\ny", false).unwrap(), b"a\r\nx\r\ny\r\n");
        assert_eq!(edit(b"\xFF\xFEa\0b\0", "b", "é", false).unwrap(), b"\xFF\xFEa\0\xE9\0");
        assert_eq!(edit(b"caf\xE9 one", "one", "two", false).unwrap(), b"caf\xE9 two");
    }

    #[test]
    fn an_edit_has_to_say_which_place_it_means() {
        assert!(edit(b"x x", "x", "y", false).unwrap_err().to_string().contains("2 times"));
        assert_eq!(edit(b"aaaaa", "aa", "b", true).unwrap(), b"bba");
        assert!(edit(b"x", "z", "y", false).unwrap_err().to_string().contains("does not occur"));
    }
}
