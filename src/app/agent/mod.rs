//! The agent: turns, tools, permissions, compaction and instructions, around one session at a time.
//!
//! [`Chat`] is the way in. Its methods block, and report to a [`Frontend`] only what they have already committed.

mod chat;
mod compaction;
mod fitting;
mod frontend;
mod instructions;
mod media;
mod moves;
pub mod options;
pub mod pdf;
pub mod permissions;
mod prompt;
mod retry;
mod secrets;
mod title;
mod tools;
mod turn;

pub use self::chat::Chat;
pub use self::fitting::{ContextReport, Fullness};
pub use self::frontend::{Answer, Event, Frontend, Question};
pub use self::moves::{Moved, below};
pub use self::turn::TurnEnd;
pub use crate::provider::Interrupt;
