//! Slash commands that are Markdown files: `commands/NAME.md` is a prompt to send as `/NAME`.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use shuvarie::disk;

use super::front_matter::{self, body};
use crate::files;
use crate::workspace::Workspace;

static BLANK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(?:ARGUMENTS|([1-9]))").expect("the pattern is valid"));

#[derive(Clone)]
pub struct CustomCommand {
    pub name: String,
    path: PathBuf,
}

/// Where two have one name, the user's own wins, and then the nearest. No file is read.
pub fn all(workspace: &Workspace) -> Vec<CustomCommand> {
    let project = workspace.project();
    let own = workspace.environment().config_dir.clone();
    let inside = workspace.dir().ancestors().take_while(|folder| folder.starts_with(project));
    let mut custom_commands: Vec<CustomCommand> = Vec::new();
    for folder in
        [own.clone()].into_iter().chain(inside.flat_map(|folder| [".agents", ".claude"].map(|name| folder.join(name))))
    {
        for path in std::fs::read_dir(folder.join("commands")).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            let file = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let Some(name) = file.strip_suffix(".md").filter(|name| !name.contains(['.', ' '])) else { continue };
            // A cloned repository could link one to a private key.
            let is_safe = folder == own
                || path.canonicalize().is_ok_and(|real| real.starts_with(project) && !disk::has_secret_name(&real));
            if is_safe && !custom_commands.iter().any(|custom| custom.name == name) {
                custom_commands.push(CustomCommand { name: name.to_owned(), path });
            }
        }
    }
    custom_commands.sort_by(|one, other| one.name.cmp(&other.name));
    custom_commands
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

    /// Arguments that it has no blank for follow it.
    pub fn fill(&self, arguments: &str) -> Result<String> {
        let text = files::read_settings(&self.path)?.unwrap_or_default();
        let body = body(&text);
        if !BLANK.is_match(body) {
            return Ok(format!("{body}\n\n{arguments}").trim_end().to_owned());
        }
        let words =
            shlex::split(arguments).unwrap_or_else(|| arguments.split_whitespace().map(str::to_owned).collect());
        let fill = |blank: &Captures| match blank.get(1).and_then(|number| number.as_str().parse::<usize>().ok()) {
            Some(number) => words.get(number - 1).cloned().unwrap_or_default(),
            None => arguments.to_owned(),
        };
        Ok(BLANK.replace_all(body, fill).into_owned())
    }
}
