//! The sizes past which the engine refuses with [`Error::TooLarge`]. Later releases may raise them.

use crate::{Error, Result};

/// The text of one node, tool output included, in bytes.
pub const NODE_BYTES: u64 = 64 << 20;
/// One attachment, in bytes.
pub const ATTACHMENT_BYTES: u64 = 32 << 20;
/// A session's name, in characters. Titles and labels are shortened to this instead.
pub const NAME_CHARS: usize = 200;

pub(crate) fn ensure_within(what: &'static str, size: u64, limit: u64) -> Result<()> {
    if size > limit { Err(Error::TooLarge { what, limit }) } else { Ok(()) }
}
