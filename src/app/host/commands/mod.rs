//! One file a command: its arguments, its handler and its wording. The [`table`](super::table) names them all.
//!
//! A struct of arguments has no doc comment, since clap would show that in the place of the command's own help.

pub mod amend;
pub mod assisted_by;
pub mod blame;
pub mod changes;
pub mod compact;
pub mod context;
pub mod continue_turn;
pub mod copy;
pub mod cost;
pub mod delete;
pub mod discover;
pub mod exclude;
pub mod export;
pub mod files;
mod files_status;
pub mod fork;
pub mod hand_over;
pub mod import;
pub mod info;
pub mod jobs;
pub mod keep;
pub mod label;
pub mod mcp;
pub mod moves;
pub mod new;
pub mod option;
pub mod permission;
pub mod pick;
pub mod plan;
pub mod rename;
pub mod replay;
pub mod resume;
pub mod screens;
pub mod send;
pub mod shell;
pub mod sync;
pub mod title;
pub mod todo;
pub mod tree;
pub mod try_ways;
pub mod undelete;
pub mod undo;
pub mod why;
