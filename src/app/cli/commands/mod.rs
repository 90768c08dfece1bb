//! The commands that only a command line has, one a file, and how the host's commands get their session here.
//!
//! Upkeep (`check`, `gc`, `backup`, `salvage`, `adopt`) works on a whole store and holds no conversation, so it does
//! not go through the host.

pub mod adopt;
pub mod backup;
pub mod check;
pub mod completions;
pub mod diff;
pub mod export;
pub mod gc;
pub mod interface;
pub mod list;
pub mod man;
pub mod models;
pub mod patch;
pub mod run;
pub mod salvage;
pub mod search;
pub mod serve;
pub mod show;
pub mod transcript;
pub mod tree;

use anyhow::Result;

use super::args::Command;
use super::{Invocation, output};
use crate::error::misuse;
use crate::host::Parsed;
use crate::host::commands::option::ShowOptions;
use crate::host::commands::permission::ShowPermissions;
use crate::host::commands::undelete::Undelete;

pub fn dispatch(call: &Invocation, command: Command) -> Result<()> {
    let flags = &call.flags;
    match command {
        Command::Run(args) => run::run(call, *args),
        Command::Replay(args) => run::replay(call, args),
        Command::Try(args) => run::try_ways(call, *args),
        Command::Keep(keep) => call.change(keep),
        Command::New(new) => call.carry_out(call.host_like(call.view_if_any()?.as_ref())?, new),
        Command::Models(args) => models::run(call, args),
        Command::Option(args) => match args.change(flags.model.clone()) {
            Some(change) => call.change(change),
            None => call.ask_as_next_turn(ShowOptions, Some(call.view()?)),
        },
        Command::Permission(args) => match args.change() {
            Some(change) => call.show(call.host().prepare(change)?),
            None => call.ask_store(ShowPermissions),
        },
        Command::Todo(todo) => call.ask(todo),
        Command::List(args) => list::run(call, args),
        Command::Search(args) => search::run(call, args),
        Command::Show(args) => show::run(call, args),
        Command::Tree(args) => tree::run(call, args),
        Command::Diff(args) => diff::run(call, args),
        Command::Info(info) => call.ask(info),
        Command::Context(context) => {
            call.host().warnings().iter().for_each(|warning| output::notice(format!("warning: {warning}")));
            call.ask_as_next_turn(context, call.view_if_any()?)
        }
        Command::Cost(mut cost) => {
            cost.model.clone_from(&flags.model);
            if cost.is_total() { call.ask_store(cost) } else { call.ask(cost) }
        }
        Command::AssistedBy(trailer) => call.ask(trailer),
        Command::Undo(undo) => call.change(undo),
        Command::Redo(redo) => call.change(redo),
        Command::Fork(args) if args.needs_lock() => call.change(args.command(&call.view()?)?),
        Command::Fork(args) => call.carry_out(call.host(), args.command(&call.view()?)?),
        Command::Label(label) => call.change(label),
        Command::Files(args) => match Parsed::from(args) {
            Parsed::Command(restore) => call.change(restore),
            Parsed::Query(query) => call.ask(query),
            Parsed::Screen(_) => unreachable!("`files` opens no screen"),
        },
        Command::Changes(changes) if changes.stat => call.ask(changes),
        Command::Changes(changes) => patch::run(call, &changes),
        Command::Blame(mut blame) => {
            blame.keeps_to_session = call.names_session();
            if call.names_session() { call.ask(blame) } else { call.ask_store(blame) }
        }
        Command::Why(why) => call.ask_store(why),
        Command::Exclude(exclude) => call.change(exclude),
        Command::Include(include) => call.change(include),
        Command::Pick(pick) => call.change(pick),
        Command::Amend(amend) => call.change(amend.with_stdin()?),
        Command::Compact(compact) => call.change(compact),
        Command::Title(args) => call.change(args),
        Command::Rename(rename) => call.change(rename),
        Command::Delete(args) if call.names_session() => call.change(args.command(&call.view()?)?),
        Command::Delete(_) => {
            Err(misuse("`delete` has to be told which session", "add -s ID, or -c for the most recent one"))
        }
        Command::Undelete(_) => {
            call.carry_out(call.host(), Undelete { session: call.named()?, take_over: flags.take_over })
        }
        Command::Export(args) => export::run(call, args),
        Command::Import(args) => call.carry_out(call.host(), args.command(flags.take_over)),
        Command::Sync(mut sync) => {
            // A whole id may be that of a session which only the remote has.
            let whole_id = flags.session.as_deref().and_then(|id| id.parse().ok());
            sync.session = if whole_id.is_some() { whole_id } else { call.named()? };
            call.carry_out(call.host(), sync)
        }
        Command::Mcp(args) => crate::mcp::serve(call.workspace.clone(), args.all),
        Command::Acp(_) => serve::acp(call),
        Command::Check(args) => check::run(call, args),
        Command::Gc(args) => gc::run(call, args),
        Command::Backup(args) => backup::run(call, args),
        Command::Salvage(args) => salvage::run(call, args),
        Command::Adopt(_) => adopt::run(call),
        Command::Completions(args) => completions::values(call, &args),
        Command::Man(_) => man::run(),
    }
}
