//! Sealed files in a commit, and logs of them.
//!
//! A file is cut into parts, each compressed and sealed. A part opens only in its own ref and path, and after the
//! *running hash* of the parts before it. So nothing can be altered, swapped or left out unnoticed.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::key::Cipher;
use super::objects::{Objects, Script};
use crate::store::replica::Position;
use crate::{BlobHash, Error, Result, limits};

/// Hosts refuse files of 100 MiB, and warn of those of 50.
const PART_BYTES: usize = 32 << 20;
const SEGMENT_BYTES: usize = 4 << 20;
/// A new segment rewrites its folder's listing, so folders are kept small.
const SEGMENTS_A_FOLDER: u64 = 128;
/// The running hash before a file that stands alone.
const NO_HASH: BlobHash = BlobHash([0; 32]);

/// One ref's commit, to be read.
#[derive(Clone, Copy)]
pub struct Commit<'a> {
    pub cipher: &'a Cipher,
    pub name: &'a str,
    pub id: &'a str,
}

/// One ref's next commit. It is begun only once there is something to put in it.
pub struct NewCommit<'a> {
    script: &'a mut Script,
    cipher: &'a Cipher,
    name: &'a str,
    parent: Option<&'a str>,
    pub has_begun: bool,
}

/// Lines of JSON that are being added to the log in `folder`.
pub struct LogWriter {
    folder: &'static str,
    end: Position,
    segment: Vec<u8>,
}

fn segment_path(folder: &str, number: u64) -> String {
    format!("{folder}/{}/{number}", number / SEGMENTS_A_FOLDER)
}

fn part_path(path: &str, number: usize) -> String {
    if number == 0 { path.to_owned() } else { format!("{path}.{number}") }
}

fn place(name: &str, part: &str, hash: BlobHash) -> String {
    format!("2 {name} {part} {hash}")
}

fn after(hash: BlobHash, sealed: &[u8]) -> BlobHash {
    BlobHash::of(&[hash.0, BlobHash::of(sealed).0].concat())
}

impl<'a> Commit<'a> {
    pub fn broken(&self, path: &str, detail: impl std::fmt::Display) -> Error {
        Error::BrokenRef { name: self.name.to_owned(), detail: format!("{path}: {detail}") }
    }

    /// A file of JSON that stands alone.
    pub fn json<T: DeserializeOwned>(&self, objects: &mut Objects, path: &str) -> Result<T> {
        let (text, _) = self.file(objects, path, NO_HASH)?;
        serde_json::from_slice(&text).map_err(|error| self.broken(path, error))
    }

    /// With the running hash after it.
    fn file(&self, objects: &mut Objects, path: &str, mut hash: BlobHash) -> Result<(Vec<u8>, BlobHash)> {
        let mut bytes = Vec::new();
        for part in (0..).map(|number| part_path(path, number)) {
            let sealed = objects.file(self.id, &part)?.ok_or_else(|| self.broken(&part, "it is missing"))?;
            let opened = self.cipher.open(&place(self.name, &part, hash), &sealed);
            let opened = opened.ok_or_else(|| self.broken(&part, "it has been altered or moved"))?;
            let (is_last, frame) = opened.split_first().ok_or_else(|| self.broken(&part, "it is empty"))?;
            let size = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten().unwrap_or(0);
            let room = size.min(PART_BYTES as u64) as usize;
            bytes.extend(zstd::bulk::decompress(frame, room).map_err(|error| self.broken(&part, error))?);
            limits::ensure_within("a file on the remote", bytes.len() as u64, limits::RECORD_BYTES * 2)?;
            hash = after(hash, &sealed);
            if *is_last != 0 {
                break;
            }
        }
        Ok((bytes, hash))
    }

    /// Whether the log in `folder`, which ends at `end`, passes through `known`.
    pub fn continues(&self, objects: &mut Objects, folder: &str, known: Position, end: Position) -> bool {
        let next = segment_path(folder, known.segments);
        known == end || known.segments < end.segments && self.file(objects, &next, known.hash).is_ok()
    }

    /// The segments of the log in `folder` between two positions, one in memory at a time.
    pub fn log<'b>(
        self,
        objects: &'b mut Objects,
        folder: &'static str,
        (mut next, end): (Position, Position),
    ) -> impl Iterator<Item = Result<Vec<u8>>> + Send + use<'a, 'b> {
        (next.segments..end.segments).map(move |number| {
            let path = segment_path(folder, number);
            let (text, hash) = self.file(objects, &path, next.hash)?;
            next = Position { segments: number + 1, hash };
            let is_foreign = next.segments == end.segments && next != end;
            if is_foreign { Err(self.broken(&path, "it is from another history")) } else { Ok(text) }
        })
    }
}

impl<'a> NewCommit<'a> {
    pub fn new(script: &'a mut Script, cipher: &'a Cipher, name: &'a str, parent: Option<&'a str>) -> Self {
        Self { script, cipher, name, parent, has_begun: false }
    }

    pub fn json(&mut self, path: &str, value: &impl Serialize) -> Result<()> {
        self.file(path, &serde_json::to_vec(value).expect("it has only string keys"), NO_HASH).map(drop)
    }

    fn file(&mut self, path: &str, bytes: &[u8], mut hash: BlobHash) -> Result<BlobHash> {
        let parts = bytes.len().div_ceil(PART_BYTES);
        for (number, piece) in bytes.chunks(PART_BYTES).enumerate() {
            let part = part_path(path, number);
            let frame = zstd::bulk::compress(piece, 1).expect("the buffer fits the worst case");
            let marked = [&[u8::from(number + 1 == parts)], frame.as_slice()].concat();
            let sealed = self.cipher.seal(&place(self.name, &part, hash), &marked);
            self.unsealed(&part, &sealed)?;
            hash = after(hash, &sealed);
        }
        Ok(hash)
    }

    pub fn unsealed(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.script.commit(self.name, self.parent)?;
        }
        self.script.file(path, bytes)
    }
}

impl LogWriter {
    pub fn new(folder: &'static str, end: Position) -> Self {
        Self { folder, end, segment: Vec::new() }
    }

    /// The `lines` stay together in one segment.
    pub fn add(&mut self, commit: &mut NewCommit, lines: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        for line in lines {
            serde_json::to_writer(&mut self.segment, &line).expect("it has only string keys");
            self.segment.push(b'\n');
        }
        if self.segment.len() >= SEGMENT_BYTES { self.flush(commit).map(drop) } else { Ok(()) }
    }

    /// Ends the segment, and returns where the log then ends.
    pub fn flush(&mut self, commit: &mut NewCommit) -> Result<Position> {
        if !self.segment.is_empty() {
            let hash = commit.file(&segment_path(self.folder, self.end.segments), &self.segment, self.end.hash)?;
            self.end = Position { segments: self.end.segments + 1, hash };
            self.segment.clear();
        }
        Ok(self.end)
    }
}
