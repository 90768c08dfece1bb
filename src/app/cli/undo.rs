//! `undo` and `redo`.

use anyhow::Result;

use super::{Invocation, json, output};
use crate::agent::{Chat, Moved};
use crate::display;

/// Move the leaf to before the last prompt; nothing is deleted
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie undo")]
pub struct UndoArgs {}

/// Move the leaf back to where it was before an undo, a replay or a fork
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie redo")]
pub struct RedoArgs {}

pub fn undo(call: &Invocation) -> Result<()> {
    let mut chat = call.resumed()?;
    let moved = chat.undo()?;
    report(call, &mut chat, &moved)
}

pub fn redo(call: &Invocation) -> Result<()> {
    let mut chat = call.resumed()?;
    let moved = chat.redo()?;
    report(call, &mut chat, &moved)
}

/// Says where the path now ends, and what the move left behind.
pub fn report(call: &Invocation, chat: &mut Chat, moved: &Moved) -> Result<()> {
    let place = match (&moved.prompt, moved.leaf) {
        (Some(prompt), _) => {
            format!("The path now ends before \"{}\".", display::shorten(&display::clean_line(prompt), 60))
        }
        (None, Some(leaf)) => format!("The path now ends on {}.", leaf.short()),
        (None, None) => "The path is now empty.".to_owned(),
    };
    call.report(&json::moved(chat.session_mut()?.id(), moved), place)?;
    moved.notice.iter().for_each(output::notice);
    Ok(())
}
