//! What a request holds: the instructions, the prompt with its attachments, and as much of the history as fits.

pub mod compaction;
pub mod custom_commands;
pub mod fitting;
mod front_matter;
pub mod instructions;
pub mod media;
mod mentions;
pub mod pdf;
mod places;
pub mod prompt;
pub mod windows;
