//! The limits past which the engine refuses, with [`Error::TooLarge`] where they count bytes. Later releases may raise
//! them.

use serde_json::Value;

use crate::{Attachment, Error, Result};

/// The text of one node, tool output included, in bytes.
pub const NODE_BYTES: u64 = 64 << 20;
/// One attachment, in bytes.
pub const ATTACHMENT_BYTES: u64 = 32 << 20;
/// All the attachments of one node, in bytes. They have to fit in one message of a snapshot.
pub const NODE_ATTACHMENT_BYTES: u64 = 96 << 20;
/// A snapshot to import, in bytes. It is read piece by piece.
pub const SNAPSHOT_BYTES: u64 = 16 << 30;
/// Another agent's file to import, in bytes once it is decompressed. Its conversation is held in memory.
pub const IMPORT_BYTES: u64 = 1 << 30;
/// One line or one message of a file to import, in bytes.
pub const RECORD_BYTES: u64 = 256 << 20;
/// How many JSON values such a line or message may hold.
pub const RECORD_VALUES: usize = 2_000_000;
/// How deep arrays and objects may nest in such a line or message.
pub const JSON_DEPTH: usize = 127;
/// How deep a JSON value kept on a session, a node or a tool's result may nest.
pub const VALUE_DEPTH: usize = 100;
/// A session's name, in characters. Titles and labels are shortened to this instead.
pub const NAME_CHARS: usize = 200;

pub(crate) fn ensure_within(what: &'static str, size: u64, limit: u64) -> Result<()> {
    if size > limit { Err(Error::TooLarge { what, limit }) } else { Ok(()) }
}

/// `so_far` with the bytes that `attachments` bring.
pub(crate) fn add_attachments<'a>(so_far: u64, attachments: impl IntoIterator<Item = &'a Attachment>) -> Result<u64> {
    let added: usize = attachments.into_iter().filter_map(|file| file.bytes.as_deref()).map(<[u8]>::len).sum();
    let total = so_far + added as u64;
    ensure_within("all that is attached to a message", total, NODE_ATTACHMENT_BYTES).map(|()| total)
}

/// JSON is written to any depth and read only to [`JSON_DEPTH`], so a deeper value would spoil whatever holds it.
pub(crate) fn ensure_shallow(value: Option<&Value>) -> Result<()> {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(fields) => levels > 0 && fields.values().all(|field| fits(field, levels - 1)),
            _ => true,
        }
    }
    if value.is_none_or(|value| fits(value, VALUE_DEPTH)) {
        return Ok(());
    }
    Err(Error::TooDeep)
}
