//! A node's content as stored bytes: JSON, compressed when that pays, with attachments and large output set apart.

use std::cell::RefCell;
use std::io;

use rusqlite::params;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, get_frame_content_size};

use super::head::Seq;
use crate::limits::{self, ATTACHMENT_BYTES, NODE_BYTES};
use crate::store::db::sql::{SessionKey, Sql, SqlResult, damaged};
use crate::{Attachment, BlobHash, Content, Kind, OutlineEntry, Result};

/// A body's row. Ids only grow, and none is used twice.
pub type BodyId = i64;

/// Below this, a frame's header and checksum cost more than compression saves.
const COMPRESS_FROM_BYTES: usize = 256;
/// Tool output this long is kept once by hash, as agents read the same large files again and again.
const SET_APART_FROM_BYTES: usize = 32 << 10;
/// JSON spells a control character in six bytes.
const LARGEST_BODY_BYTES: u64 = 8 * NODE_BYTES;

/// The keys and common words that every frame may refer back to, which spares a typical body a sixth of its size.
/// Stored frames depend on each byte of it, so it never changes.
const CONTENT: &[u8] = include_bytes!("body.dict");
/// The head of a zstd dictionary, with codes that suit English and source code. Most bodies use them in place of their
/// own, which is smaller and a third quicker. `ZDICT_finalizeDictionary` made it from pieces of this project's manual
/// and source. It never changes either, and frames that were made without it read the same with it.
const TABLES: &[u8] = include_bytes!("body.tables");
const LEVEL: i32 = 3;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new({
        let mut compressor = Compressor::with_dictionary(LEVEL, &[TABLES, CONTENT].concat()).expect("it is a dictionary");
        for parameter in [CParameter::ChecksumFlag(true), CParameter::DictIdFlag(false)] {
            compressor.set_parameter(parameter).expect("zstd has this parameter");
        }
        compressor
    });
    static DECOMPRESSOR: RefCell<Decompressor<'static>> =
        RefCell::new(Decompressor::with_dictionary(&[TABLES, CONTENT].concat()).expect("it is a dictionary"));
}

/// Content made ready to insert. Packing needs no connection, so it can run beside the writer.
pub struct Packed {
    pub kind: Kind,
    pub cut: bool,
    pub is_mark: bool,
    pub bytes: i64,
    pub preview: String,
    pub data: Vec<u8>,
    pub blobs: Vec<Blob>,
}

/// A blob that a node uses, with its frame unless the store is expected to have it.
pub struct Blob {
    hash: BlobHash,
    frame: Option<Vec<u8>>,
}

impl Blob {
    pub fn of(attachment: &Attachment) -> Result<Self> {
        let bytes = attachment.bytes.as_deref();
        limits::ensure_within("an attachment", bytes.map_or(0, <[u8]>::len) as u64, ATTACHMENT_BYTES)?;
        Ok(Self { hash: attachment.hash, frame: bytes.map(compress) })
    }

    pub fn store(&self, sql: Sql, session: SessionKey, seq: Seq) -> SqlResult<()> {
        if let Some(frame) = &self.frame {
            sql.run("INSERT OR IGNORE INTO blob VALUES (?, ?)", params![self.hash.0, frame])?;
        }
        use_blob(sql, session, seq, self.hash)
    }
}

/// Keeps gc from erasing a blob. An attachment that came as a name alone has none to hold on to.
pub fn use_blob(sql: Sql, session: SessionKey, seq: Seq, hash: BlobHash) -> SqlResult<()> {
    let query = "INSERT OR IGNORE INTO blob_use SELECT ?, ?, hash FROM blob WHERE hash = ?";
    sql.run(query, params![session, seq, hash.0]).map(drop)
}

impl Packed {
    pub fn new(mut content: Content) -> Result<Self> {
        if let Content::Reply(reply) = &mut content {
            reply.settle();
        }
        if let Content::Note(note) = &content {
            limits::ensure_shallow(note.details.as_ref())?;
        }
        let bytes = content.text_bytes();
        limits::ensure_within("a message", bytes.max(content.sent_bytes()), NODE_BYTES)?;
        limits::add_attachments(0, content.attachments())?;
        let preview = OutlineEntry::lines_of(&content);
        let mut blobs = content.attachments().into_iter().map(Blob::of).collect::<Result<Vec<_>>>()?;
        if let Content::Reply(reply) = &mut content {
            for result in reply.calls_mut().map(|call| &mut call.result) {
                limits::ensure_shallow(result.details.as_ref())?;
                result.output_blob = (result.output.len() >= SET_APART_FROM_BYTES).then(|| {
                    let output = std::mem::take(&mut result.output);
                    let hash = BlobHash::of(output.as_bytes());
                    blobs.push(Blob { hash, frame: Some(compress(output.as_bytes())) });
                    hash
                });
            }
        }
        let mut json = Vec::with_capacity(bytes.min(SET_APART_FROM_BYTES as u64) as usize + 512);
        serde_json::to_writer(&mut json, &content).expect("content has only string keys");
        limits::ensure_within("a message with its details", json.len() as u64, LARGEST_BODY_BYTES)?;
        let data = if json.len() < COMPRESS_FROM_BYTES { json } else { compress(&json) };
        let is_mark = content.marks().is_some();
        Ok(Self { kind: content.kind(), cut: content.is_cut(), is_mark, bytes: bytes as i64, preview, data, blobs })
    }

    pub fn store(&self, sql: Sql, session: SessionKey, seq: Seq) -> SqlResult<BodyId> {
        self.blobs.iter().try_for_each(|blob| blob.store(sql, session, seq))?;
        if self.is_mark {
            sql.run("INSERT OR IGNORE INTO mark VALUES (?, ?)", [session, seq])?;
        }
        sql.insert("INSERT INTO body (session, seq, data) VALUES (?, ?, ?)", params![session, seq, self.data])
    }
}

fn is_plain(data: &[u8]) -> bool {
    data.starts_with(b"{")
}

/// Reads a body, fetching the output that was set apart.
pub fn unpack(data: &[u8], mut blob: impl FnMut(BlobHash) -> SqlResult<Option<Vec<u8>>>) -> SqlResult<Content> {
    let json = if is_plain(data) { data } else { &decompress(data)? };
    let mut content =
        serde_json::from_slice(json).map_err(|error| damaged(format!("a node cannot be read: {error}")))?;
    if let Content::Reply(reply) = &mut content {
        for result in reply.calls_mut().map(|call| &mut call.result) {
            if let Some(hash) = result.output_blob.take() {
                let output = blob(hash)?.ok_or_else(|| damaged("a tool's output is missing"))?;
                result.output = String::from_utf8(output).map_err(damaged)?;
            }
        }
    }
    Ok(content)
}

pub fn read_blob(sql: Sql, hash: BlobHash) -> SqlResult<Option<Vec<u8>>> {
    let frame: Option<Vec<u8>> = sql.value("SELECT data FROM blob WHERE hash = ?", [hash.0])?;
    frame.map(|frame| decompress(&frame)).transpose()
}

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    let mut frame = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(bytes)).expect("the buffer fits the worst case");
    frame.shrink_to_fit();
    frame
}

pub fn decompress(frame: &[u8]) -> SqlResult<Vec<u8>> {
    let bytes = match get_frame_content_size(frame) {
        Ok(Some(size)) if size <= LARGEST_BODY_BYTES => {
            DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(frame, size as usize))
        }
        _ => Err(io::Error::other("its header is wrong")),
    };
    bytes.map_err(|error| damaged(format!("a compressed body cannot be read: {error}")))
}
