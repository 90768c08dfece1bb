//! A list that moves its older items to a temporary file as it grows, so that a very large log need not fit in memory.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::formats::import::input;
use crate::{Attachment, Content, Note, Part, Reasoning, Result};

/// A list that holds less than this never touches the disk.
const HELD_BYTES: u64 = 8 << 20;
/// What an item takes besides its text.
const OVERHEAD_BYTES: u64 = 512;
/// The newest items stay in memory, since results and further parts are still joining them.
const UNSETTLED: usize = 4;

/// What a [`SpillVec`] can hold.
pub trait Item: Clone + Serialize + DeserializeOwned {
    /// What stands in for an item that could not be read back.
    fn blank() -> Self;
    /// About how many bytes of text it holds.
    fn weight(&self) -> u64;
    /// Serialising leaves their bytes out.
    fn attachments_mut(&mut self) -> Vec<&mut Attachment>;
}

enum Slot<T> {
    Held(Box<T>),
    Written { start: u64, length: u32 },
    Taken,
}

pub struct SpillVec<T> {
    slots: Vec<Slot<T>>,
    /// The settled items that are in memory, and what those that settled since the last writing weigh.
    held: Vec<usize>,
    held_bytes: u64,
    file: Option<File>,
    end: u64,
    /// Not a `Cell`, since a public [`Source`](crate::formats::Source) holds this and may be shared between threads.
    failure: Mutex<Option<io::Error>>,
}

impl<T> Default for SpillVec<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), held: Vec::new(), held_bytes: 0, file: None, end: 0, failure: Mutex::new(None) }
    }
}

impl<T: Item> SpillVec<T> {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn push(&mut self, item: T) {
        self.slots.push(Slot::Held(Box::new(item)));
        let Some(settled) = self.slots.len().checked_sub(UNSETTLED + 1) else { return };
        if let Slot::Held(item) = &mut self.slots[settled] {
            let attached: u64 = item.attachments_mut().iter().map(|attachment| attachment.size).sum();
            self.held_bytes += OVERHEAD_BYTES + item.weight() + attached;
            self.held.push(settled);
        }
        if self.held_bytes > HELD_BYTES {
            self.held_bytes = 0;
            for index in std::mem::take(&mut self.held) {
                // Where the disk has no room, they stay in memory.
                if self.write(index).is_err() {
                    break;
                }
            }
        }
    }

    pub fn get(&self, index: usize) -> Cow<'_, T> {
        match self.slots[index] {
            Slot::Held(ref item) => Cow::Borrowed(item),
            Slot::Written { start, length } => Cow::Owned(self.read_or_blank(start, length)),
            Slot::Taken => Cow::Owned(T::blank()),
        }
    }

    /// The item is in memory again until the next writing.
    pub fn get_mut(&mut self, index: usize) -> &mut T {
        if !matches!(self.slots[index], Slot::Held(_)) {
            self.slots[index] = Slot::Held(Box::new(self.get(index).into_owned()));
            self.held.push(index);
        }
        match &mut self.slots[index] {
            Slot::Held(item) => item,
            _ => unreachable!("it was just brought back"),
        }
    }

    /// Leaves a blank in its place.
    pub fn take(&mut self, index: usize) -> T {
        match std::mem::replace(&mut self.slots[index], Slot::Taken) {
            Slot::Held(item) => *item,
            Slot::Written { start, length } => self.read_or_blank(start, length),
            Slot::Taken => T::blank(),
        }
    }

    /// Fails if an item could not be read back, so that nothing made from a blank is stored.
    pub fn ensure_whole(&self) -> Result<()> {
        let failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner).take();
        failure.map_or(Ok(()), |error| Err(input::spool_error(error)))
    }

    /// An item is written as JSON with the lengths of its attachments, and then their bytes.
    fn write(&mut self, index: usize) -> io::Result<()> {
        let Slot::Held(item) = &mut self.slots[index] else { return Ok(()) };
        let attached: Vec<_> = item.attachments_mut().iter().map(|attachment| attachment.bytes.clone()).collect();
        let lengths: Vec<_> = attached.iter().map(|bytes| bytes.as_deref().map(<[u8]>::len)).collect();
        let mut written = Vec::with_capacity((item.weight() + OVERHEAD_BYTES) as usize);
        serde_json::to_writer(&mut written, &(item, lengths))?;
        attached.iter().flatten().for_each(|bytes| written.extend_from_slice(bytes));

        let length = u32::try_from(written.len()).map_err(io::Error::other)?;
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(&written, self.end)?;
        self.slots[index] = Slot::Written { start: self.end, length };
        self.end += u64::from(length);
        Ok(())
    }

    fn read_or_blank(&self, start: u64, length: u32) -> T {
        self.read(start, length).unwrap_or_else(|error| {
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
            T::blank()
        })
    }

    fn read(&self, start: u64, length: u32) -> io::Result<T> {
        let mut written = vec![0; length as usize];
        self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.read_exact_at(&mut written, start)?;
        let mut values = serde_json::Deserializer::from_slice(&written).into_iter::<(T, Vec<Option<usize>>)>();
        let (mut item, lengths) = values.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let mut rest = &written[values.byte_offset()..];
        for (attachment, length) in item.attachments_mut().into_iter().zip(lengths) {
            attachment.bytes = length.and_then(|length| rest.split_off(..length)).map(Into::into);
        }
        Ok(item)
    }
}

impl Item for Content {
    fn blank() -> Self {
        Note::default().into()
    }

    fn weight(&self) -> u64 {
        self.as_reply().map_or_else(|| self.text_bytes(), |reply| reply.parts.iter().map(weight_of).sum())
    }

    fn attachments_mut(&mut self) -> Vec<&mut Attachment> {
        self.attachments_mut()
    }
}

/// Encrypted reasoning can be most of a log.
pub fn weight_of(part: &Part) -> u64 {
    match part {
        Part::Reasoning(Reasoning { signature: Some(signature), .. }) => {
            part.text_bytes() + signature.value.len() as u64
        }
        _ => part.text_bytes(),
    }
}
