//! A command that is added must not take the work folder of a script that was written before it.

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;

use super::args::Cli;
use crate::config::Environment;
use crate::workspace::{Launch, Workspace};

/// The commands that release 0.6.0 did not have.
const LATER_COMMANDS: &[&str] =
    &["files", "changes", "blame", "models", "exclude", "include", "pick", "amend", "sync", "mcp", "acp", "man"];

/// This process's arguments. In `shuvarie files list`, `files` is a folder if that folder has sessions.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    // The flag's value cannot be optional, or `--resume list` would change its meaning.
    if arguments.last().is_some_and(|last| ["--resume", "--session", "-s"].iter().any(|flag| last == flag))
        && Cli::try_parse_from(&arguments[..arguments.len() - 1]).is_ok_and(|cli| cli.command.is_none())
        && std::io::IsTerminal::is_terminal(&std::io::stdin())
    {
        arguments.pop();
        arguments.push("--pick-session".into());
    }
    let is_later = |word: &OsString| LATER_COMMANDS.iter().any(|command| word == command);
    let Some(at) = arguments.iter().position(|word| is_later(word) && Path::new(word).is_dir()) else {
        return arguments;
    };
    let folder = Path::new(".").join(&arguments[at]);
    let mut as_folder = arguments.clone();
    as_folder[at] = folder.clone().into();
    let Ok(cli) = Cli::try_parse_from(&as_folder) else { return arguments };
    let has_sessions = || -> anyhow::Result<bool> {
        let launch =
            Launch { work_dir: cli.work_dir.clone(), config_file: cli.flags.config.clone(), ..Launch::default() };
        let workspace = Workspace::open(&launch, Environment::of_process()?)?;
        let Some(store) = workspace.store()? else { return Ok(false) };
        Ok(!workspace.is_global() || store.most_recent()?.is_some())
    };
    let is_released_form = cli.work_dir == Some(folder) && cli.command.is_some();
    if is_released_form && has_sessions().unwrap_or(false) { as_folder } else { arguments }
}
