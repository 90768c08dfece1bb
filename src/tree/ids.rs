//! One type for each kind of id, so that mixing them up fails to compile.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::Error;

/// Names a session in every store it is exported to. Written as a UUID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SessionId(pub(crate) Uuid);

impl SessionId {
    /// A new id, for [`NewSession::id`](crate::NewSession::id).
    pub fn random() -> Self {
        Self(Uuid::now_v7())
    }

    /// The same id for the same fields, for sessions whose source has no UUID.
    pub(crate) fn derived(fields: &[&[u8]]) -> Self {
        Self(uuid::Builder::from_custom_bytes(digest(fields)).into_uuid())
    }

    /// The last eight digits. The first ones are a time, which sessions made together share.
    pub fn short(self) -> String {
        self.0.simple().encode_lower(&mut Uuid::encode_buffer())[24..].to_owned()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Uuid::try_parse(text).map(Self).map_err(|_| Error::UnknownSession(text.to_owned()))
    }
}

/// Names a node within its session, through export, import and copying. Written as 16 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeId(#[serde(with = "hex")] pub(crate) [u8; 8]);

impl NodeId {
    pub(crate) fn random() -> Self {
        Self(random_bytes())
    }

    /// The same id for the same fields, so that importing a file twice finds the same nodes.
    pub(crate) fn derived(fields: &[&[u8]]) -> Self {
        Self(digest(fields))
    }

    /// The first eight digits, which are what people type.
    pub fn short(self) -> String {
        hex::encode(&self.0[..4])
    }
}

impl FromStr for NodeId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| Error::UnknownNode(text.to_owned()))
    }
}

/// Names a row of the ledger in every store, so that no import counts it twice.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RequestId(#[serde(with = "hex")] pub(crate) [u8; 8]);

impl RequestId {
    pub(crate) fn random() -> Self {
        Self(random_bytes())
    }

    pub(crate) fn derived(fields: &[&[u8]]) -> Self {
        Self(digest(fields))
    }
}

/// The SHA-256 of an attachment's bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobHash(#[serde(with = "hex")] pub(crate) [u8; 32]);

impl BlobHash {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

macro_rules! written_in_hex {
    ($($name:ty),+) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )+};
}
written_in_hex!(NodeId, RequestId, BlobHash);

/// From the system's generator: a seeded one could repeat in two processes that start together.
fn random_bytes() -> [u8; 8] {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    (high ^ low).to_be_bytes()
}

/// Lengths go into the hash so that `["ab", "c"]` and `["a", "bc"]` differ.
fn digest<const N: usize>(fields: &[&[u8]]) -> [u8; N] {
    let mut hasher = Sha256::new();
    for field in fields {
        hasher.update((field.len() as u64).to_le_bytes());
        hasher.update(field);
    }
    let hash = hasher.finalize();
    std::array::from_fn(|index| hash[index])
}
