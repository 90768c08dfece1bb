//! Turning a file or a stream into UTF-8 text that can be read more than once.

use std::io::{self, Read, Seek, Write};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::SpooledTempFile;

use crate::{Error, Result, limits};

/// Bytes in memory, or past a few megabytes in a temporary file that has no name.
pub type Spool = SpooledTempFile;

pub fn spool() -> Spool {
    SpooledTempFile::new(4 << 20)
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
pub fn spooled(path: &Path, text: impl Read, limit: u64) -> Result<Spool> {
    let mut copied = spool();
    copy(path, text, &mut copied, limit)?;
    copied.rewind().map_err(spool_error)?;
    Ok(copied)
}
