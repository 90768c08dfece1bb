//! A snapshot's text between the two passes over it, which must not see different bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

use crate::formats::import::input::{self, SPOOL_MEMORY_BYTES, Spool};
use crate::limits::{self, SNAPSHOT_BYTES};
use crate::{Error, Result};

pub enum SnapshotText {
    /// A private copy.
    Copy(Spool),
    /// The file itself, with how it was before the first pass.
    InPlace(File, Stamp),
}

#[derive(PartialEq)]
pub struct Stamp {
    bytes: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { bytes: metadata.len(), modified: metadata.modified()? })
    }
}

impl SnapshotText {
    /// Keeps `text`, which comes from `file` if there is one.
    pub fn new(name: &Path, file: Option<&Path>, text: impl Read) -> Result<Self> {
        match file.and_then(worth_reading_in_place) {
            Some((file, stamp)) => {
                limits::ensure_within("the file", stamp.bytes, SNAPSHOT_BYTES).map(|()| Self::InPlace(file, stamp))
            }
            None => input::spooled(name, text).map(Self::Copy),
        }
    }

    /// All of it, for the first pass.
    pub fn whole(&mut self) -> io::Result<&mut dyn Read> {
        match self {
            Self::Copy(copy) => copy.rewind().map(|()| copy as _),
            Self::InPlace(file, _) => file.rewind().map(|()| file as _),
        }
    }

    /// Adds up to `length` bytes from `start` to `bytes`.
    pub fn read(&mut self, name: &Path, start: u64, length: usize, bytes: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Copy(copy) => read_part(copy, start, length, bytes).map_err(input::spool_error),
            Self::InPlace(file, stamp) => {
                read_part(file, start, length, bytes).map_err(Error::at(name))?;
                if Stamp::of(file).map_err(Error::at(name))? != *stamp {
                    return Err(Error::at(name)(io::Error::other("it changed while it was read; import it again")));
                }
                Ok(())
            }
        }
    }
}

/// A file whose copy would go to the disk, and whose bytes are its text: they are not compressed, and have no BOM.
fn worth_reading_in_place(path: &Path) -> Option<(File, Stamp)> {
    // Opening a named pipe again could wait for ever.
    if !path.is_file() {
        return None;
    }
    let file = File::open(path).ok()?;
    let stamp = Stamp::of(&file).ok()?;
    let mut first = [0];
    file.read_exact_at(&mut first, 0).ok()?;
    (stamp.bytes > SPOOL_MEMORY_BYTES as u64 && first == *b"{").then_some((file, stamp))
}

fn read_part(text: &mut (impl Read + Seek), start: u64, length: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    text.seek(SeekFrom::Start(start))?;
    bytes.reserve_exact(length);
    text.take(length as u64).read_to_end(bytes).map(drop)
}
