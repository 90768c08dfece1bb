//! `undo` and `redo`.

use anyhow::Result;

use super::Invocation;
use crate::host::words::WithFiles;
use crate::host::{Carry, Move};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie undo\n  shuvarie undo --with-files")]
pub struct UndoArgs {
    #[command(flatten)]
    files: WithFiles,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie redo")]
pub struct RedoArgs {
    #[command(flatten)]
    files: WithFiles,
}

pub fn undo(call: &Invocation, args: UndoArgs) -> Result<()> {
    call.carry_out(call.resumed()?, args.files.command(Carry::Move(Move::Undo)))
}

pub fn redo(call: &Invocation, args: RedoArgs) -> Result<()> {
    call.carry_out(call.resumed()?, args.files.command(Carry::Move(Move::Redo)))
}
