//! What a path is, as far as the record knows.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::BlobHash;
use crate::disk::NEVER_ENTERED;
use crate::tree::spelled;

/// A path below the work folder. As bytes, so that it sorts as git does and a folder comes before what is in it.
pub type Key = Vec<u8>;

pub fn path_of(key: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(key))
}

/// The folders above `key`, outermost first.
pub fn folders_of(key: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    (1..key.len()).filter(move |at| key[*at] == b'/').map(move |at| &key[..at])
}

/// The folder that `key` is in. The work folder's own key is empty.
pub fn folder_of(key: &[u8]) -> &[u8] {
    folders_of(key).next_back().unwrap_or_default()
}

/// Whether writing to `key` stays in the work folder and out of any repository's own. A record can come with a clone.
pub fn is_inside(key: &[u8]) -> bool {
    let is_plain = |name: &[u8]| {
        !matches!(name, b"" | b"." | b"..")
            && !NEVER_ENTERED.iter().any(|never| name.eq_ignore_ascii_case(never.as_bytes()))
    };
    key.split(|byte| *byte == b'/').all(is_plain)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// We looked, and it was not there.
    Absent,
    /// With its permissions, or 0 where record 1 kept none.
    Folder(u16),
    File {
        hash: BlobHash,
        mode: u16,
    },
    Link(BlobHash),
    /// Never taken for absent, and never written or deleted.
    Unknown(SkipReason),
}

/// Why a path's content is not in the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SkipReason {
    /// An ignore file names it, or a folder that it is in.
    Ignored,
    /// It is a [secret file](crate::disk::is_secret), or holds a provider's key.
    Secret,
    /// It is larger than 16 MiB.
    TooLarge,
    /// It could not be read.
    Unreadable,
    /// It is a pipe, a socket or a device.
    Special,
    /// It is not in the work folder.
    Outside,
    /// A restore would delete it, and what it was made from has gone unrecorded.
    OnlyCopy,
}

spelled!(SkipReason {
    Ignored => "ignored",
    Secret => "secret",
    TooLarge => "too-large",
    Unreadable => "unreadable",
    Special => "special",
    Outside => "outside",
    OnlyCopy => "only-copy"
});

/// A path that is left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Relative to the work folder, if it is inside.
    pub path: PathBuf,
    /// Why.
    pub reason: SkipReason,
}

impl Skipped {
    pub(super) fn new(key: &[u8], reason: SkipReason) -> Self {
        Self { path: path_of(key).to_owned(), reason }
    }
}

impl Entry {
    pub fn content(self) -> Option<BlobHash> {
        match self {
            Self::File { hash, .. } | Self::Link(hash) => Some(hash),
            _ => None,
        }
    }

    pub fn unknown(self) -> Option<SkipReason> {
        if let Self::Unknown(reason) = self { Some(reason) } else { None }
    }

    /// As git sees it, to which a folder is nothing.
    pub fn without_folder(self) -> Self {
        if self.is_folder() { Self::Absent } else { self }
    }

    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder(_))
    }

    /// Whether what is below it cannot be known either.
    pub fn hides(self) -> bool {
        matches!(self, Self::Unknown(SkipReason::Ignored | SkipReason::Unreadable))
    }
}

/// One path, before and after.
#[derive(Clone, Debug)]
pub struct Change {
    pub key: Key,
    pub before: Entry,
    pub after: Entry,
}

impl Change {
    /// Reads `path, before, after`.
    pub fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self { key: row.get(0)?, before: row.get(1)?, after: row.get(2)? })
    }

    /// Whether it is about a file or a link, whose content is recorded.
    pub fn has_content(&self) -> bool {
        self.before.content().or(self.after.content()).is_some()
    }

    pub fn reversed(&self) -> Self {
        Self { key: self.key.clone(), before: self.after, after: self.before }
    }

    pub fn unknown(&self) -> Option<SkipReason> {
        let outside = (!is_inside(&self.key)).then_some(SkipReason::Outside);
        outside.or(self.after.unknown()).or(self.before.unknown())
    }
}

impl Entry {
    fn to_bytes(self) -> Vec<u8> {
        match self {
            Self::Absent => b"-".to_vec(),
            Self::Folder(mode) => [b"d", &mode.to_be_bytes()[..]].concat(),
            Self::File { hash, mode } => [b"f", &mode.to_be_bytes()[..], &hash.0].concat(),
            Self::Link(hash) => [b"l\0\0", &hash.0[..]].concat(),
            Self::Unknown(reason) => [b"?", reason.as_str().as_bytes()].concat(),
        }
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let hash = |bytes: &[u8]| bytes.try_into().ok().map(BlobHash);
        match bytes {
            b"-" => Some(Self::Absent),
            b"d" => Some(Self::Folder(0)),
            [b'd', high, low] => Some(Self::Folder(u16::from_be_bytes([*high, *low]) & 0o777)),
            [b'f', high, low, rest @ ..] => {
                hash(rest).map(|hash| Self::File { hash, mode: u16::from_be_bytes([*high, *low]) & 0o777 })
            }
            [b'l', _, _, rest @ ..] => hash(rest).map(Self::Link),
            [b'?', reason @ ..] => str::from_utf8(reason).ok().and_then(SkipReason::from_word).map(Self::Unknown),
            _ => None,
        }
    }
}

impl ToSql for Entry {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_bytes().into())
    }
}

impl FromSql for Entry {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::from_bytes(value.as_blob()?).ok_or(FromSqlError::InvalidType)
    }
}

impl serde::Serialize for Entry {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        hex::serde::serialize(self.to_bytes(), serializer)
    }
}

impl<'de> serde::Deserialize<'de> for Entry {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: Vec<u8> = hex::serde::deserialize(deserializer)?;
        Self::from_bytes(&bytes).ok_or_else(|| serde::de::Error::custom("no file is described so"))
    }
}
