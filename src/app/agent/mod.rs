//! The agent: turns, tools, permissions, compaction and instructions, around one session at a time.
//!
//! [`Chat`] is the way in, for the host alone. Its methods block, and report to a [`Frontend`] only what they have
//! already committed.

mod calls;
mod chat;
mod compaction;
mod drift;
mod fitting;
mod frontend;
mod instructions;
mod media;
pub mod options;
pub mod pdf;
pub mod permissions;
mod prompt;
pub mod recall;
pub mod recipes;
pub mod recorder;
mod repetition;
mod retry;
mod steer;
mod title;
pub mod tools;
mod turn;
mod windows;

pub use self::chat::Chat;
pub use self::compaction::Compacted;
pub use self::fitting::{ContextReport, Fullness, Weight};
pub use self::frontend::{Answer, Event, Frontend, Question};
pub use self::media::is_named_as_media;
pub use self::prompt::Enclosed;
pub use self::steer::Steer;
pub use self::turn::TurnEnd;
pub use crate::provider::Interrupt;
