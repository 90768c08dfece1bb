//! Telling a file's format from its content.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::input;
use super::snapshot::{self, Snapshot};
use crate::limits::SNAPSHOT_BYTES;
use crate::{Error, Result};

/// A file that has been read and checked, ready for an [`Importer`](super::Importer). Reading needs no store.
pub struct Source {
    path: PathBuf,
    pub(super) snapshot: Snapshot,
}

impl Source {
    /// Reads a file, in whichever format it is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_reader(path, File::open(path).map_err(Error::at(path))?)
    }

    /// Reads a stream, which messages call `name`.
    pub fn from_reader(name: impl AsRef<Path>, bytes: impl Read) -> Result<Self> {
        let path = name.as_ref().to_owned();
        let mut text = input::spooled(&path, input::decoded(bytes), SNAPSHOT_BYTES)?;
        let Some(format) = snapshot::format_of(&mut text) else {
            return Err(Error::NotASession { path, reason: "it is not a snapshot".into() });
        };
        Ok(Self { snapshot: Snapshot::read(&path, text, format)?, path })
    }

    /// The file, or the stream's name.
    pub fn path(&self) -> &Path {
        &self.path
    }
}
