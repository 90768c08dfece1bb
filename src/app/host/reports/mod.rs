//! What a subcommand and its slash command both read and show. None of it needs the session's lock.
//!
//! Text that comes from here is already safe for a terminal.

pub mod archive;
pub mod compare;
pub mod describe;
pub mod export;
pub mod files;
pub mod semantic;
pub mod spending;
