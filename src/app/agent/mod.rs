//! The agent: turns, tools, permissions and context, around one session at a time.
//!
//! A [`Chat`] holds the session, and is the host's way in. A [`Turn`] grows one branch of it, and shares a [`Setup`]
//! with any other turn that runs meanwhile. Their methods block, and report to a [`Frontend`] only what they have
//! already committed.

pub mod attempts;
mod chat;
pub mod commands;
pub mod context;
mod file_recovery;
mod frontend;
pub mod last_model;
pub mod options;
pub mod permissions;
pub mod recall;
mod remarks;
mod saved_media;
mod setup;
pub mod tools;
pub mod turn;
mod user_command;

pub use self::chat::Chat;
pub use self::context::compaction::Compacted;
pub use self::context::fitting::{ContextReport, Fullness, Weight};
pub use self::context::media::is_named_as_media;
pub use self::context::prompt::Enclosed;
pub use self::frontend::{Answer, Event, Frontend, Question, TurnId};
pub use self::setup::{Role, Setup};
pub use self::turn::steer::Steer;
pub use self::turn::{Turn, TurnEnd};
pub use crate::provider::Interrupt;
