//! Turning a file or a stream into UTF-8 text that can be read more than once.

use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::SpooledTempFile;

use crate::limits::{self, IMPORT_BYTES, SNAPSHOT_BYTES};
use crate::{Error, Result, disk};

pub const SPOOL_MEMORY_BYTES: usize = 4 << 20;

/// Bytes in memory, or past a few megabytes in a temporary file that has no name.
pub type Spool = SpooledTempFile;

pub fn spool() -> Spool {
    SpooledTempFile::new(SPOOL_MEMORY_BYTES)
}

pub fn spool_error(cause: io::Error) -> Error {
    Error::at(std::env::temp_dir())(cause)
}

/// Follows a byte order mark. Without one the bytes pass as they are, so that a reader can say which line is bad.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Copies `text`, which is the file `path`, to `out`. It stops as soon as there is more than `limit`.
pub fn copy(path: &Path, mut text: impl Read, out: &mut impl Write, limit: u64) -> Result<()> {
    let (mut piece, mut size) = (Vec::new(), 0);
    while text.by_ref().take(256 << 10).read_to_end(&mut piece).map_err(Error::at(path))? > 0 {
        size += piece.len() as u64;
        limits::ensure_within("the file", size, limit)?;
        out.write_all(&piece).map_err(spool_error)?;
        piece.clear();
    }
    Ok(())
}

/// A private copy of `text`, which cannot change between two passes over it.
pub fn spooled(path: &Path, text: impl Read) -> Result<Spool> {
    let mut copied = spool();
    copy(path, text, &mut copied, SNAPSHOT_BYTES).map(|()| copied)
}

/// Adds the rest of the file `path` to `text`.
pub fn read_rest(path: &Path, rest: impl Read, mut text: Vec<u8>) -> Result<Vec<u8>> {
    let room = (IMPORT_BYTES + 1).saturating_sub(text.len() as u64);
    rest.take(room).read_to_end(&mut text).map_err(Error::at(path))?;
    limits::ensure_within("the file", text.len() as u64, IMPORT_BYTES).map(|()| text)
}

/// The text of a file that nobody named, and which therefore must not be a pipe that would keep us waiting.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file = disk::open(path).map_err(Error::at(path))?;
    limits::ensure_within("the file", file.metadata().map_err(Error::at(path))?.len(), IMPORT_BYTES)?;
    if path.extension().is_some_and(|extension| extension == "zst") {
        return read_rest(path, decoded(zstd::Decoder::new(file).map_err(Error::at(path))?), Vec::new());
    }
    read_rest(path, decoded(file), Vec::new())
}
