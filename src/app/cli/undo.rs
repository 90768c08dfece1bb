//! `undo` and `redo`.

use anyhow::Result;

use super::Invocation;
use crate::host::{Command, Move};

/// Move the leaf to before the last prompt; nothing is deleted
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie undo")]
pub struct UndoArgs {}

/// Move the leaf back to where it was before an undo, a replay or a fork
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie redo")]
pub struct RedoArgs {}

pub fn undo(call: &Invocation) -> Result<()> {
    call.carry_out(call.resumed()?, Command::Move(Move::Undo))
}

pub fn redo(call: &Invocation) -> Result<()> {
    call.carry_out(call.resumed()?, Command::Move(Move::Redo))
}
