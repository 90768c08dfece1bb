//! The flags that work everywhere, and the list of commands.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::{
    adopt, assisted_by, backup, check, compact, completions, context, cost, delete, diff, export, files, fork, gc,
    import, info, list, man, models, naming, new, option, run, salvage, search, serve, shape, show, sync, tree, undo,
};
use crate::host::Mode;

const EXAMPLES: &str = "\
Examples:
  shuvarie                       open the interface here
  shuvarie -c                    resume the most recent session
  shuvarie run explain build.rs  run one turn and print the reply

Exit codes: 0 done, 1 failed, 2 usage, 3 session in use.";

/// A terminal agent whose history branches, and is saved as it appears.
#[derive(Parser)]
#[command(name = "shuvarie", version, after_help = EXAMPLES, subcommand_precedence_over_arg = true, max_term_width = 110)]
pub struct Cli {
    /// Work, and keep the store, in this folder; several words in quotes are a first prompt instead
    pub work_dir: Option<PathBuf>,
    /// Open the interface, and send this
    #[arg(long, value_name = "TEXT")]
    pub prompt: Option<String>,
    /// What a bare `--resume` stands for.
    #[arg(long, hide = true)]
    pub pick_session: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten, next_help_heading = "Options for every command")]
    pub flags: Flags,
}

#[derive(Args)]
pub struct Flags {
    /// The project's most recently updated session
    #[arg(short, long, visible_alias = "continue", global = true)]
    pub current: bool,
    /// A session's UUID, its name, or the start or end of its UUID
    #[arg(short, long, visible_alias = "resume", value_name = "ID", global = true)]
    pub session: Option<String>,
    /// The model; `echo` is built in and offline
    #[arg(short, long, value_name = "[PROVIDER/]MODEL", global = true)]
    pub model: Option<String>,
    /// Use this configuration file only
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// A VS Code .code-workspace file, whose folders the model is told about
    #[arg(long, value_name = "FILE", global = true)]
    pub workspace: Option<PathBuf>,
    /// Take the session from the process that holds it
    #[arg(long, global = true)]
    pub take_over: bool,
    /// What tools may do without asking, whatever the configuration says
    #[arg(long, value_enum, value_name = "MODE", global = true, ignore_case = true)]
    pub permission_mode: Option<Mode>,
    /// Append what the program does to this file, without prompts or keys; so does SHUVARIE_LOG
    #[arg(long, value_name = "FILE", global = true)]
    pub log: Option<PathBuf>,
    /// Print one JSON document; `run` and `replay` print one event a line
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    Run(Box<run::RunArgs>),
    List(list::Args),
    Info(info::Args),
    Show(show::Args),
    Tree(tree::Args),
    Undo(undo::UndoArgs),
    Redo(undo::RedoArgs),
    Replay(run::ReplayArgs),
    Fork(fork::Args),
    Exclude(shape::ExcludeArgs),
    Include(shape::IncludeArgs),
    Pick(shape::PickArgs),
    Amend(shape::AmendArgs),
    Delete(delete::DeleteArgs),
    Restore(delete::RestoreArgs),
    Label(naming::LabelArgs),
    Diff(diff::Args),
    Files(files::Args),
    Changes(files::ChangesArgs),
    Blame(files::BlameArgs),
    Title(naming::TitleArgs),
    Rename(naming::RenameArgs),
    New(new::Args),
    Compact(compact::Args),
    Context(context::Args),
    #[command(visible_alias = "session-option")]
    Option(option::Args),
    Models(models::Args),
    Cost(cost::Args),
    AssistedBy(assisted_by::Args),
    Search(search::Args),
    Export(export::Args),
    Import(import::Args),
    Sync(sync::Args),
    Mcp(serve::McpArgs),
    Acp(serve::AcpArgs),
    Adopt(adopt::Args),
    Check(check::Args),
    Gc(gc::Args),
    Backup(backup::Args),
    Salvage(salvage::Args),
    Completions(completions::Args),
    Man(man::Args),
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::Cli;

    /// The words of each example, from `shuvarie` to the remark or the pipe that may follow.
    fn examples(command: &clap::Command) -> Vec<Vec<String>> {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let example = |line: &str| {
            let from_program = &line[line.find("shuvarie")?..];
            shlex::split(from_program.split("  ").next()?.split(['|', '>', ')']).next()?)
        };
        help.lines().filter(|line| line.starts_with("  ")).filter_map(example).collect()
    }

    #[test]
    fn every_help_has_an_example_that_parses() {
        Cli::command().debug_assert();
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            assert!(command.get_about().is_some() && !examples(&command).is_empty(), "{}", command.get_name());
            for words in examples(&command) {
                Cli::try_parse_from(&words).unwrap_or_else(|error| panic!("{words:?}: {error}"));
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
