//! Keeping the bulk of a very large log on the disk until it is stored.
//!
//! Ids, titles and the shape of the tree need only a little of each node. The rest is swapped for a short ticket as it
//! is read, and back as the node goes to the store.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use crate::formats::input;
use crate::{Attachment, Content, Part, Result, ToolResult};

/// A log smaller than this never touches the disk.
const KEPT_IN_MEMORY_BYTES: usize = 16 << 20;
const SMALLEST_SHELVED_BYTES: usize = 64;

/// Clones are the same shelf.
#[derive(Clone, Default)]
pub struct Shelf(Arc<Mutex<Boards>>);

#[derive(Default)]
struct Boards {
    seen: usize,
    file: Option<File>,
    end: u64,
    /// Starts every ticket. It is random, so that no text of the log can pass for one.
    seal: String,
}

impl Shelf {
    /// `None` if the bytes stay in memory, as they also do if the disk has no room.
    fn put(&self, bytes: &[u8]) -> Option<String> {
        let mut boards = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        boards.seen += bytes.len();
        if bytes.len() < SMALLEST_SHELVED_BYTES || boards.seen < KEPT_IN_MEMORY_BYTES {
            return None;
        }
        if boards.file.is_none() {
            boards.file = tempfile::tempfile().ok();
            boards.seal = format!("\0{}", crate::NodeId::random().short());
        }
        let start = boards.end;
        boards.file.as_ref()?.write_all_at(bytes, start).ok()?;
        boards.end += bytes.len() as u64;
        Some(format!("{}{start:x} {:x}", boards.seal, bytes.len()))
    }

    fn take(&self, ticket: &[u8]) -> Result<Option<Vec<u8>>> {
        let boards = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = || {
            let (start, length) = str::from_utf8(ticket.strip_prefix(boards.seal.as_bytes())?).ok()?.split_once(' ')?;
            Some((u64::from_str_radix(start, 16).ok()?, usize::from_str_radix(length, 16).ok()?))
        };
        let Some((file, (start, length))) = boards.file.as_ref().and_then(|file| Some((file, place()?))) else {
            return Ok(None);
        };
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, start).map_err(input::spool_error)?;
        Ok(Some(bytes))
    }

    pub fn put_text(&self, text: &mut String) {
        if let Some(ticket) = self.put(text.as_bytes()) {
            *text = ticket;
        }
    }

    pub fn put_attachments(&self, attachments: &mut [Attachment]) {
        for bytes in attachments.iter_mut().filter_map(|attachment| attachment.bytes.as_mut()) {
            if let Some(ticket) = self.put(bytes) {
                *bytes = ticket.into_bytes().into();
            }
        }
    }

    pub fn put_result(&self, result: &mut ToolResult) {
        texts_of_result(result).for_each(|text| self.put_text(text));
        self.put_attachments(&mut result.attachments);
    }

    /// Not for a part that a node's id is made from.
    pub fn put_part(&self, part: &mut Part) {
        texts_of(part).into_iter().for_each(|text| self.put_text(text));
    }

    /// Swaps every ticket in `content` back.
    pub fn fill(&self, content: &mut Content) -> Result<()> {
        if self.0.lock().unwrap_or_else(PoisonError::into_inner).file.is_none() {
            return Ok(());
        }
        let texts = match &mut *content {
            Content::Reply(reply) => reply.parts.iter_mut().flat_map(texts_of).collect(),
            Content::Note(note) => vec![&mut note.text],
            Content::Prompt(prompt) => vec![&mut prompt.text],
            Content::Summary(_) => Vec::new(),
        };
        for text in texts {
            if let Some(bytes) = self.take(text.as_bytes())? {
                *text = String::from_utf8_lossy(&bytes).into_owned();
            }
        }
        for bytes in content.attachments_mut().into_iter().filter_map(|attachment| attachment.bytes.as_mut()) {
            if let Some(whole) = self.take(bytes)? {
                *bytes = whole.into();
            }
        }
        Ok(())
    }
}

fn texts_of_result(result: &mut ToolResult) -> impl Iterator<Item = &mut String> {
    std::iter::once(&mut result.output).chain(result.change.as_mut().map(|change| &mut change.diff))
}

fn texts_of(part: &mut Part) -> Vec<&mut String> {
    match part {
        Part::Text(text) => vec![text],
        Part::Reasoning(thought) => std::iter::once(&mut thought.text)
            .chain(thought.signature.as_mut().map(|signed| &mut signed.value))
            .collect(),
        Part::Call(call) => std::iter::once(&mut call.arguments).chain(texts_of_result(&mut call.result)).collect(),
        Part::Media(_) => Vec::new(),
    }
}
