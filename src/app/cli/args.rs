//! The flags that work everywhere, and the list of commands.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::commands::{
    adopt, backup, check, completions, diff, export, gc, list, man, models, run, salvage, search, serve, show, tree,
};
use crate::host::Mode;
use crate::host::commands::{
    amend, assisted_by, blame, changes, compact, context, cost, delete, exclude, files, fork, import, info, keep,
    label, new, option, permission, pick, rename, sync, title, todo, undelete, undo, why,
};

const EXAMPLES: &str = "\
Examples:
  shuvarie                       open the interface here
  shuvarie -c                    resume the most recent session
  shuvarie run explain build.rs  run one turn and print the reply

Exit codes: 0 done, 1 failed, 2 usage, 3 session in use.";

const HELP_COLUMNS: usize = 110;

/// A terminal agent whose history branches, and is saved as it appears.
#[derive(Parser)]
#[command(name = "shuvarie", version, after_help = EXAMPLES, subcommand_precedence_over_arg = true, max_term_width = HELP_COLUMNS)]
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

/// This process's arguments, with a bare `--resume` spelled out. Its value cannot be optional, or `--resume list` would
/// change its meaning.
pub fn of_process() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if let Some((last, before)) = arguments.split_last_mut()
        && ["--resume", "--session", "-s"].iter().any(|flag| last == flag)
        && Cli::try_parse_from(&*before).is_ok_and(|cli| cli.command.is_none())
        && std::io::stdin().is_terminal()
    {
        *last = "--pick-session".into();
    }
    arguments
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
    /// Print one JSON document; `run`, `replay` and `try` print one event a line
    #[arg(long, global = true)]
    pub json: bool,
}

// In the order of the groups in `help.rs`. Only the chosen command has its arguments set up. A doc comment on those
// would replace its line here.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run one turn, and print the reply as it is written
    Run(Box<run::RunArgs>),
    /// Fork before the last prompt, and run it again
    Replay(run::ReplayArgs),
    /// Run several attempts at once, each in a sandbox, and rank them by your tests
    Try(Box<run::TryArgs>),
    /// Go to the end of an attempt or of any branch, with the files
    Keep(keep::Keep),
    /// Make an empty session with the same folder, model and options
    New(new::New),
    /// List the models that your providers offer, newest first
    Models(models::Args),
    /// Show or change a session's inference options
    #[command(visible_alias = "session-option")]
    Option(option::Args),
    /// Show the rules and the answers that are kept for this project, or forget some
    Permission(permission::Args),
    /// List sessions, newest first or best match first
    List(list::Args),
    /// Find words on every branch of every session
    Search(search::Args),
    /// Print the active path, oldest first
    Show(show::Args),
    /// Print every branch; `*` marks the active path, and `@` the leaf
    Tree(tree::Args),
    /// Compare two branches from where they part, with each one's models, tokens and cost
    Diff(diff::Args),
    /// Describe a session: its name, size, branches and holder
    Info(info::Info),
    /// Show the model's to-do list
    Todo(todo::ShowTodo),
    /// Show what the next request holds, and how full the window is
    Context(context::Context),
    /// Show a session's requests, tokens and cost, by model
    Cost(cost::ShowCost),
    /// Print a commit trailer that names the session's models
    AssistedBy(assisted_by::AssistedBy),
    /// Move the leaf to before the last prompt; nothing is deleted
    Undo(undo::Undo),
    /// Move the leaf back to where it was before an undo, a replay or a fork
    Redo(undo::Redo),
    /// Branch at a node: the path ends before a prompt, and on anything else
    Fork(fork::Args),
    /// Bookmark a node; the label then works wherever its id does
    Label(label::Label),
    /// Bring files back to any step, or write out a copy of them
    Files(files::Args),
    /// Print what the agent changed, as a patch that `git apply` takes
    Changes(changes::Changes),
    /// Say which prompt wrote each line of a file
    Blame(blame::Blame),
    /// List the prompts behind the lines that a commit added
    Why(why::Why),
    /// Leave a message out of what the model gets; it stays stored and on screen
    Exclude(exclude::Exclude),
    /// Give the model an excluded message again
    Include(exclude::Include),
    /// Copy a turn here from another branch or session; no tool runs again
    Pick(pick::Pick),
    /// Reword a prompt, a reply or a summary on a new branch, keeping all that followed it
    Amend(amend::Amend),
    /// Summarise older history now; nothing is removed
    Compact(compact::Compact),
    /// Set a session's title, or have the model draft one
    Title(title::Args),
    /// Give a session a name to resume it by, unique whatever its case
    Rename(rename::Rename),
    /// Move a session, or a node and all below it, to the trash
    Delete(delete::Args),
    /// Bring back what was deleted last, here or from the session of -s
    #[command(alias = "restore")]
    Undelete(undelete::Args),
    /// Write a session to a file: a snapshot that loses nothing, a transcript, or a page
    Export(export::Args),
    /// Bring sessions in from snapshots, from other agents, or from exports of ChatGPT and Claude.ai
    Import(import::Args),
    /// Exchange sessions with your other machines, through a git remote
    Sync(sync::SyncSessions),
    /// Let other agents search and read this project's sessions, as a read-only MCP server
    Mcp(serve::McpArgs),
    /// Serve an editor such as Zed, over the Agent Client Protocol
    Acp(serve::AcpArgs),
    /// Verify the store: SQLite's structure, every tree, totals, hashes and the search index
    Check(check::Args),
    /// Erase the trash for good, and shrink the store; sessions in use are skipped
    Gc(gc::Args),
    /// Copy the store consistently, even while it is in use
    Backup(backup::Args),
    /// Copy all that can still be read out of a damaged store, into this one
    Salvage(salvage::Args),
    /// Convert a store that Shuvarie 0.5 wrote, keeping its files under another name
    Adopt(adopt::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Print the man page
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
    fn a_commands_help_says_what_the_list_of_commands_says() {
        for listed in Cli::command().get_subcommands() {
            let mut chosen = listed.clone();
            chosen.build();
            assert_eq!(chosen.get_about(), listed.get_about());
            assert_eq!(chosen.get_long_about(), None);
        }
    }

    #[test]
    fn every_help_has_an_example_that_parses() {
        Cli::command().debug_assert();
        let mut program = Cli::command().disable_help_subcommand(true);
        program.build();
        let mut commands = vec![program];
        while let Some(command) = commands.pop() {
            assert!(command.get_about().is_some() && !examples(&command).is_empty(), "{}", command.get_name());
            for words in examples(&command) {
                Cli::try_parse_from(&words).unwrap_or_else(|error| panic!("{words:?}: {error}"));
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
