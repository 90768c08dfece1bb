//! The command line. Each command has a file with its arguments, its examples and its handler.

mod adopt;
mod args;
mod assisted_by;
mod backup;
mod check;
mod compact;
mod compat;
mod completions;
mod context;
mod cost;
mod delete;
mod diff;
mod driver;
mod export;
mod files;
mod fork;
mod gc;
mod import;
mod info;
mod interface;
mod invocation;
mod list;
mod man;
mod models;
mod naming;
mod new;
mod option;
mod outcome;
mod output;
mod printer;
mod run;
mod salvage;
mod search;
mod serve;
mod shape;
mod show;
mod signals;
mod sync;
mod transcript;
mod tree;
mod undo;

use std::process::ExitCode;

use anyhow::Result;
use clap::FromArgMatches;

use self::args::{Cli, Command};
use self::invocation::Invocation;
use crate::error::{Explained, misuse};
use crate::explain::explain;
use crate::host;

pub fn main() -> ExitCode {
    let outcome = host::serve_as_helper().unwrap_or_else(|| parse().and_then(dispatch));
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

fn parse() -> Result<Cli> {
    let arguments = compat::arguments();
    let matches = Cli::command_for(&arguments).get_matches_from(arguments);
    if let Some(run) = matches.subcommand_matches("run") {
        run::refuse_flags_between_words(run)?;
    }
    Ok(Cli::from_arg_matches(&matches)?)
}

fn dispatch(mut cli: Cli) -> Result<()> {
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
    let mut call = Invocation::new(cli)?;
    call.is_turn = matches!(command, Command::Run(_) | Command::Replay(_));
    let call = &call;
    // A list commits nothing, and a second thread would add a twentieth to its time.
    if !matches!(command, Command::List(_)) {
        signals::suspend_between_writes()?;
    }
    match command {
        Command::Run(args) => run::run(call, *args),
        Command::Replay(args) => run::replay(call, args),
        Command::List(args) => list::run(call, args),
        Command::Info(_) => info::run(call),
        Command::Show(args) => show::run(call, args),
        Command::Tree(args) => tree::run(call, args),
        Command::Undo(args) => undo::undo(call, args),
        Command::Redo(args) => undo::redo(call, args),
        Command::Fork(args) => fork::run(call, args),
        Command::Delete(args) => delete::delete(call, args),
        Command::Restore(_) => delete::restore(call),
        Command::Label(args) => naming::label(call, args),
        Command::Exclude(args) => shape::exclude(call, args),
        Command::Include(args) => shape::include(call, args),
        Command::Pick(args) => shape::pick(call, args),
        Command::Amend(args) => shape::amend(call, args),
        Command::Sync(args) => sync::run(call, args),
        Command::Mcp(args) => crate::mcp::serve(call.workspace.clone(), args.all),
        Command::Acp(_) => serve::acp(call),
        Command::Diff(args) => diff::run(call, args),
        Command::Files(args) => files::run(call, args),
        Command::Changes(args) => files::changes(call, args),
        Command::Blame(args) => files::blame(call, args),
        Command::Title(args) => naming::title(call, args),
        Command::Rename(args) => naming::rename(call, args),
        Command::New(args) => new::run(call, args),
        Command::Compact(args) => compact::run(call, args),
        Command::Context(_) => context::run(call),
        Command::Option(args) => option::run(call, args),
        Command::Models(args) => models::run(call, args),
        Command::Cost(args) => cost::run(call, args),
        Command::AssistedBy(_) => assisted_by::run(call),
        Command::Search(args) => search::run(call, args),
        Command::Export(args) => export::run(call, args),
        Command::Import(args) => import::run(call, args),
        Command::Adopt(_) => adopt::run(call),
        Command::Check(args) => check::run(call, args),
        Command::Gc(args) => gc::run(call, args),
        Command::Backup(args) => backup::run(call, args),
        Command::Salvage(args) => salvage::run(call, args),
        Command::Man(_) => man::run(),
        Command::Completions(args) => completions::values(call, &args),
    }
}
