//! What a subcommand and its slash command share, where it needs neither a model nor the session in hand.
//!
//! Text that comes from here is already safe for a terminal.

pub mod compare;
pub mod describe;
pub mod export;
pub mod semantic;
pub mod spending;
pub mod trash;
