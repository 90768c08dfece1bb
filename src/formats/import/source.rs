//! Telling a file's format from its content.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use super::database::{self, Database};
use super::foreign::{self, ParsedSession};
use super::input;
use crate::formats::snapshot::{self, Snapshot};
use crate::limits::{self, IMPORT_BYTES, SNAPSHOT_BYTES};
use crate::{Error, Result};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// A file with no record starting in this much of it is not read further.
const HEAD_BYTES: u64 = 1 << 20;

/// A file that has been read and checked, ready for an [`Importer`](crate::formats::Importer). Reading needs no store.
pub struct Source {
    path: PathBuf,
    pub(super) sessions: Sessions,
}

pub(super) enum Sessions {
    Snapshot(Box<Snapshot>),
    Foreign(Vec<ParsedSession>),
}

impl Source {
    /// Reads a file, in whichever format it is, with the files that its format keeps beside it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.canonicalize().is_ok_and(|real| crate::disk::is_store_file(&real)) {
            return Err(not_a_session(path, "it is a whole store; import it by itself, without --copy"));
        }
        let file = File::open(path).map_err(Error::at(path))?;
        let size = file.metadata().map_err(Error::at(path))?.len();
        let place = std::path::absolute(path).map_err(Error::at(path))?;
        Ok(Self { sessions: read(path, Some(&place), size, file)?, path: path.to_owned() })
    }

    /// Reads a stream, which messages call `name`.
    pub fn from_reader(name: impl AsRef<Path>, bytes: impl Read) -> Result<Self> {
        let name = name.as_ref();
        Ok(Self { sessions: read(name, None, 0, bytes)?, path: name.to_owned() })
    }

    /// The file, or the stream's name.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Source").field("path", &self.path).finish_non_exhaustive()
    }
}

/// `size` is what is known of it beforehand, so that a file past a limit is refused without being read.
fn read(name: &Path, file: Option<&Path>, size: u64, mut bytes: impl Read) -> Result<Sessions> {
    let magic = head(name, &mut bytes, database::MAGIC.len() as u64)?;
    let bytes = Cursor::new(&magic).chain(bytes);
    if magic.starts_with(ZIP_MAGIC) {
        match file.filter(|file| file.is_file()) {
            Some(file) => read_zip(name, File::open(file).map_err(Error::at(name))?),
            None => read_zip(name, input::spooled(name, bytes)?),
        }
    } else if magic == database::MAGIC {
        if let Some(database) = file.and_then(|file| Database::in_place(name, file))
            && database.can_be_read()
            && let Some(sessions) = foreign::read_live_database(name, &database)?
        {
            return Ok(Sessions::Foreign(sessions));
        }
        limits::ensure_within("the file", size, IMPORT_BYTES)?;
        read_database(name, &Database::copy(name, bytes, file, &std::env::temp_dir(), IMPORT_BYTES)?)
    } else if magic.starts_with(ZSTD_MAGIC) {
        read_text(name, file, size, input::decoded(zstd::Decoder::new(bytes).map_err(Error::at(name))?))
    } else {
        read_text(name, file, size, input::decoded(bytes))
    }
}

fn read_text(name: &Path, file: Option<&Path>, size: u64, mut rest: impl Read) -> Result<Sessions> {
    let snapshot =
        |text: &mut dyn Read, format| Ok(Sessions::Snapshot(Snapshot::read(name, file, text, format)?.into()));
    let mut head = head(name, &mut rest, HEAD_BYTES)?;
    if let Some(format) = snapshot::format_of(head.as_slice()).filter(|format| *format > 0) {
        limits::ensure_within("the file", size, SNAPSHOT_BYTES)?;
        return snapshot(&mut head.as_slice().chain(rest), format);
    }
    if !head.windows(2).any(|pair| pair[0] == b'{' && (pair[1] == b'"' || pair[1].is_ascii_whitespace())) {
        let is_empty = head.trim_ascii().is_empty() && (head.len() as u64) < HEAD_BYTES;
        return Err(not_a_session(name, if is_empty { "it is empty" } else { foreign::UNKNOWN }));
    }
    limits::ensure_within("the file", size, IMPORT_BYTES)?;
    if head.len() as u64 == HEAD_BYTES
        && let Some(sessions) = foreign::read_log(name, file, &head, &mut rest)?
    {
        return Ok(Sessions::Foreign(sessions));
    }
    head.try_reserve_exact((size as usize + 1).saturating_sub(head.len())).map_err(Error::at(name))?;
    let text = input::read_rest(name, rest, head)?;
    // A snapshot's `format` need not be its first key. One behind other text must not pass for a flat list of messages.
    let start = text.iter().position(|byte| matches!(byte, b'{' | b'[')).unwrap_or(0);
    match snapshot::format_of(&text[start..]) {
        Some(format) => snapshot(&mut text.as_slice(), format),
        None => foreign::read(name, file, text).map(Sessions::Foreign),
    }
}

fn read_database(name: &Path, database: &Database) -> Result<Sessions> {
    if let Some(sessions) = foreign::read_live_database(name, database)? {
        return Ok(Sessions::Foreign(sessions));
    }
    let reason = if database.has_table("sessions")? && database.has_table("turns")? {
        return foreign::read_database(name, database).map(Sessions::Foreign);
    } else if database.has_table(crate::store::open::ORIGINAL_TABLE)? {
        "it is a whole store of Shuvarie 0.5, which is adopted where it lies and not imported"
    } else if database.has_table("node")? && database.has_table("ledger")? {
        "it is a whole store; export its sessions, and import those"
    } else {
        "it is a SQLite database, but not that of opencode, goose or CLIver"
    };
    Err(not_a_session(name, reason))
}

/// An export of ChatGPT or Claude.ai, as it was downloaded. Nothing is unpacked to the disk.
fn read_zip(name: &Path, bytes: impl Read + Seek) -> Result<Sessions> {
    let broken =
        |error: zip::result::ZipError| not_a_session(name, &format!("it is a zip file that cannot be read ({error})"));
    let mut archive = zip::ZipArchive::new(bytes).map_err(broken)?;
    let mut sessions = Vec::new();
    let mut room = IMPORT_BYTES;
    for index in 0..archive.len() {
        let inner = archive.by_index_raw(index).map_err(broken)?.enclosed_name().unwrap_or_default();
        let file_name = inner.file_name().unwrap_or_default().to_string_lossy();
        if file_name.starts_with("conversations") && file_name.ends_with(".json") {
            let entry = archive.by_index(index).map_err(broken)?;
            limits::ensure_within(
                "what the zip file holds",
                IMPORT_BYTES - room + entry.size().min(IMPORT_BYTES + 1),
                IMPORT_BYTES,
            )?;
            room -= entry.size();
            let size = entry.size();
            let text = input::read_rest(name, input::decoded(entry.take(size)), Vec::new())?;
            sessions.extend(foreign::read(name, None, text)?);
        }
    }
    if sessions.is_empty() {
        return Err(not_a_session(name, "it is a zip file with no conversations.json"));
    }
    Ok(Sessions::Foreign(sessions))
}

fn head(name: &Path, bytes: &mut impl Read, length: u64) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(length).read_to_end(&mut head).map_err(Error::at(name))?;
    Ok(head)
}

fn not_a_session(name: &Path, reason: &str) -> Error {
    Error::NotASession { path: name.to_owned(), reason: reason.to_owned() }
}
