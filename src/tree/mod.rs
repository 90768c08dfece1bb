//! Plain data and pure rules. Nothing here knows about SQL or files.
//!
//! ```text
//! prompt ─ reply ─┬─ prompt ─ reply ─ summary ─ prompt ─ reply   <- leaf: this line is the active path
//!                 └─ prompt ─ reply                              <- left behind by an undo
//! ```

mod agent;
pub(crate) mod clip;
mod context;
pub(crate) mod edits;
mod exclusion;
mod ids;
mod node;
mod outline;
pub(crate) mod query;
mod reply;
mod session;
pub(crate) mod text;
mod tool;
mod usage;
pub(crate) mod words;

pub use agent::Agent;
pub use context::Context;
pub use edits::LoggedEdit;
pub(crate) use exclusion::Marks;
pub use exclusion::{Exclusion, Exclusions};
pub(crate) use ids::RequestId;
pub use ids::{BlobHash, NodeId, SessionId};
pub use node::{Attachment, Content, Kind, Node, Note, Prompt, Summary};
pub use outline::OutlineEntry;
pub use reply::{Delta, Part, Reasoning, Reply, ReplyState, Signature};
pub use session::{Anchor, Holder, Origin, OriginReason, Place, SessionInfo, TitleSource};
pub use tool::{FileChange, ToolCall, ToolResult, ToolStatus};
pub use usage::{Purpose, Spend, Usage};

/// For `skip_serializing_if`: stored JSON leaves out what is at its default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Gives an enum the one spelling that the store, JSON and messages all use.
macro_rules! spelled {
    ($name:ident { $($variant:ident => $word:literal),+ $(,)? }) => {
        impl $name {
            pub(crate) const WORDS: &[&str] = &[$($word),+];

            /// The word that the store and JSON use for this.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }

            pub(crate) fn from_word(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)+ _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let word = String::deserialize(deserializer)?;
                Self::from_word(&word).ok_or_else(|| serde::de::Error::unknown_variant(&word, Self::WORDS))
            }
        }
    };
}
pub(crate) use spelled;
