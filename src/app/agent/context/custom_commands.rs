//! Slash commands that are Markdown files: `commands/NAME.md` is a prompt to send as `/NAME`, and so is a skill.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use shuvarie::disk;

use super::front_matter::{self, body};
use super::places::{self, Owner};
use crate::files;
use crate::workspace::Workspace;

/// With any backslash before it, and any further digits, which make it a price.
static BLANK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\\)?\$(?:ARGUMENTS|([1-9](?:[.,]?[0-9])*))").expect("the pattern is valid"));

#[derive(Clone)]
pub struct CustomCommand {
    pub name: String,
    path: PathBuf,
    is_skill: bool,
}

/// Where two have one name, a command wins over a skill, then the user's own, and then the nearest. No file is read.
pub fn all(workspace: &Workspace) -> Vec<CustomCommand> {
    let places = [places::of_user(workspace), places::of_project(workspace)].concat();
    let mut found = Vec::new();
    for (folder, owner) in &places {
        let commands = folder.join("commands");
        for path in places::markdown_in(&commands, *owner) {
            let name =
                path.strip_prefix(&commands).unwrap_or(&path).with_extension("").to_string_lossy().replace('/', ":");
            found.push((CustomCommand { name: name.to_lowercase(), path, is_skill: false }, *owner));
        }
        for path in places::skills_in(folder).into_iter().filter(|path| path.is_file()) {
            let name = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().to_lowercase();
            found.push((CustomCommand { name, path, is_skill: true }, *owner));
        }
    }
    // A cloned repository could link one to a private key.
    let is_safe = |path: &Path| {
        path.canonicalize().is_ok_and(|real| real.starts_with(workspace.project()) && !disk::has_secret_name(&real))
    };
    found.retain(|(custom, owner)| {
        !custom.name.contains(['.', ' ']) && (*owner == Owner::User || is_safe(&custom.path))
    });
    let mut all = Vec::from_iter(found.into_iter().map(|(custom, _)| custom));
    all.sort_by(|one, other| (&one.name, one.is_skill).cmp(&(&other.name, other.is_skill)));
    all.dedup_by(|later, first| later.name == first.name);
    all
}

/// The custom command that `typed` starts with, and its arguments.
pub fn called<'a>(typed: &'a str, workspace: &Workspace) -> Option<(CustomCommand, &'a str)> {
    let rest = typed.strip_prefix('/')?;
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    Some((all(workspace).into_iter().find(|custom| custom.name == name.to_lowercase())?, arguments.trim()))
}

impl CustomCommand {
    pub fn description(&self) -> String {
        let text = files::read_settings(&self.path).ok().flatten().unwrap_or_default();
        front_matter::field(&text, "description")
            .unwrap_or_else(|| body(&text).lines().next().unwrap_or_default().to_owned())
    }

    pub fn fill(&self, arguments: &str) -> Result<String> {
        let filled = fill(body(&files::read_settings(&self.path)?.unwrap_or_default()), arguments);
        Ok(if self.is_skill {
            format!("Follow this skill, which is in {}:\n\n{filled}", self.path.display())
        } else {
            filled
        })
    }
}

/// A number that has no argument is no blank. Arguments that no blank took follow the text.
fn fill(text: &str, arguments: &str) -> String {
    // To a shell, `#123` would start a comment.
    let quoted = shlex::split(&arguments.replace('#', "\0"));
    let words: Vec<String> = match quoted {
        Some(words) => words.into_iter().map(|word| word.replace('\0', "#")).collect(),
        None => arguments.split_whitespace().map(str::to_owned).collect(),
    };
    let mut is_used = false;
    let filled = BLANK.replace_all(text, |blank: &Captures| {
        let word =
            |number: regex::Match| words.get(number.as_str().parse::<usize>().ok().filter(|number| *number < 10)? - 1);
        let filling = blank.get(2).map_or(Some(arguments), |number| word(number).map(String::as_str));
        let filling = filling.filter(|_| blank.get(1).is_none());
        is_used |= filling.is_some();
        filling.unwrap_or(blank[0].trim_start_matches('\\')).to_owned()
    });
    if is_used { filled.into_owned() } else { format!("{filled}\n\n{arguments}").trim_end().to_owned() }
}

#[cfg(test)]
mod tests {
    use super::fill;

    #[test]
    fn only_a_blank_that_has_an_argument_is_filled() {
        assert_eq!(
            fill("$1: awk '{print $2}' for $1.50 or $10, not \\$1", "du"),
            "du: awk '{print $2}' for $1.50 or $10, not $1"
        );
        assert_eq!(fill("Fix $ARGUMENTS.", ""), "Fix .");
        assert_eq!(fill("Fix $2 in $1", "'api #2' #123"), "Fix #123 in api #2");
        assert_eq!(fill("Use \\$ARGUMENTS and $3", "a b"), "Use $ARGUMENTS and $3\n\na b");
    }
}
