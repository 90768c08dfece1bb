//! A snapshot's text between the two passes over it, which must not see different bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

use crate::formats::behind;
use crate::formats::input::{self, SPOOL_MEMORY_BYTES, Spool};
use crate::limits::SNAPSHOT_BYTES;
use crate::{Error, Result, threads};

pub enum Kept {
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

impl Kept {
    /// Keeps `text`, which comes from `file` if there is one, while another thread makes the first pass over it.
    pub fn during<T: Send>(
        name: &Path,
        file: Option<&Path>,
        text: impl Read,
        first_pass: impl FnOnce(&mut dyn Read) -> T + Send,
    ) -> Result<(Self, T)> {
        std::thread::scope(|scope| {
            let (sender, mut receiver) = behind::pipe();
            let reader = scope.spawn(move || first_pass(&mut receiver));
            let kept = if let Some((file, stamp)) = file.and_then(worth_reading_in_place) {
                input::copy(name, &file, &mut Tee(io::sink(), sender), SNAPSHOT_BYTES)?;
                Self::InPlace(file, stamp)
            } else {
                let mut copy = input::spool();
                input::copy(name, text, &mut Tee(&mut copy, sender), SNAPSHOT_BYTES)?;
                Self::Copy(copy)
            };
            Ok((kept, threads::join(reader)))
        })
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

struct Tee<W>(W, behind::Sender);

impl<W: Write> Write for Tee<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A reader that has stopped says why itself.
        let _stopped = self.1.write_all(bytes).and_then(|()| self.1.flush());
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
