//! What a subcommand and its slash command both do and show. None of it needs the session's lock.
//!
//! A front end cleans what it shows of this for a terminal.

pub mod archive;
pub mod compare;
pub mod describe;
pub mod export;
pub mod files;
pub mod semantic;
pub mod spending;
