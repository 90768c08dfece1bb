//! `undo` and `redo`.

use anyhow::Result;

use super::moves::MoveLeaf;
use crate::host::words::{self, WithFiles};
use crate::host::{Command, Move, Parsed};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie undo\n  shuvarie undo --with-files")]
pub struct Undo {
    #[command(flatten)]
    files: WithFiles,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie redo")]
pub struct Redo {
    #[command(flatten)]
    files: WithFiles,
}

pub fn parse_undo(arguments: &str) -> Result<Parsed> {
    Parsed::command(words::parse::<Undo>("/undo", arguments)?)
}

pub fn parse_redo(arguments: &str) -> Result<Parsed> {
    Parsed::command(words::parse::<Redo>("/redo", arguments)?)
}

impl From<Undo> for Command {
    fn from(Undo { files }: Undo) -> Self {
        MoveLeaf { how: Move::Undo, files }.into()
    }
}

impl From<Redo> for Command {
    fn from(Redo { files }: Redo) -> Self {
        MoveLeaf { how: Move::Redo, files }.into()
    }
}
