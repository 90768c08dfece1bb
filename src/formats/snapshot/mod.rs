//! The snapshot: format 1 of Shuvarie 0.5, with what that format lacks under keys that its reader ignores.
//!
//! Each node is one message. Under the key `shuvarie` the message also has the node's id and its exact content, less
//! the long strings: those stand once, in format 1's own keys, and are filled back in order. `docs/formats.md` lists
//! the keys.

mod json;
mod kept;
mod message;
mod order;
mod read;
pub mod wire;
mod write;

pub use self::kept::SnapshotText;
pub use self::read::{Collector, Snapshot, format_of};
pub(super) use self::write::write;
