//! The command line. What the interface can do too is in the host's commands, and the rest in [`commands`].

mod args;
mod commands;
mod driver;
mod help;
mod invocation;
mod output;
mod printer;
mod signals;

use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};

use self::args::{Cli, Command};
use self::commands::{completions, interface, run};
use self::invocation::Invocation;
use crate::error::{Explained, misuse};
use crate::explain::explain;
use crate::host;

pub fn main() -> ExitCode {
    let outcome = host::serve_as_helper().unwrap_or_else(start);
    match outcome {
        Err(error) if !output::is_closed_pipe(&error) => {
            let Explained { message, hint, exit } = explain(&error);
            output::notice(format!("error: {message}"));
            if let Some(hint) = hint {
                output::notice(format!("hint: {hint}"));
            }
            log::error!("exit {}: {message}", exit as u8);
            ExitCode::from(exit as u8)
        }
        _ => ExitCode::SUCCESS,
    }
}

fn start() -> Result<()> {
    let matches = match Cli::command().try_get_matches_from(args::of_process()) {
        Err(help) if help.kind() == ErrorKind::DisplayHelp => return help::print(&help.render()),
        matches => matches.unwrap_or_else(|error| error.exit()),
    };
    if let Some(("run" | "try", run)) = matches.subcommand() {
        run::refuse_flags_between_words(run)?;
    }
    let mut cli = Cli::from_arg_matches(&matches)?;
    let command = cli.command.take();
    if let Some(Command::Completions(args)) = &command
        && args.values.is_none()
    {
        return completions::run(args);
    }
    signals::survive_file_size_limit()?;
    let Some(command) = command else { return interface::open(cli) };
    if cli.prompt.is_some() {
        return Err(misuse("--prompt opens the interface", "give `run` its prompt as words"));
    }
    let call = Invocation::new(cli)?;
    signals::suspend_between_writes()?;
    commands::dispatch(&call, command)
}
