//! The interface as people meet it: the real program in a real pseudo-terminal, against the scripted server.

pub mod recording;
#[path = "../support/mod.rs"]
pub mod support;
mod terminal;

mod crashes;
mod files;
mod habits;
mod long_tasks;
mod manners;
mod shaping;
mod sharing;
mod turns;
