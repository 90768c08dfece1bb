//! A remote's key, and the sealing and naming that are derived from it.

use std::fmt;
use std::str::FromStr;

use chacha20poly1305::aead::{Aead, AeadCore, KeyInit, OsRng, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use hkdf::Hkdf;
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::{Error, SessionId};

/// Where layout 2 keeps its refs. No branch or tag is touched.
pub const REFS: &str = "refs/shuvarie/v2/";
const NONCE_BYTES: usize = 24;

/// What opens a remote: 32 random bytes, written as 64 hex digits.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key(#[serde(with = "hex")] [u8; 32]);

impl Key {
    /// A new one, from the system's random numbers.
    pub fn random() -> Self {
        Self(XChaCha20Poly1305::generate_key(OsRng).into())
    }

    /// The 64 digits. `Display` is left out, so that no key is logged by mistake.
    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refusal = |_| Error::Invalid("that is not a sync key, which has 64 hex digits".to_owned());
        hex::FromHex::from_hex(text.trim()).map(Self).map_err(refusal)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}

pub struct Cipher {
    sealing: XChaCha20Poly1305,
    naming: Hmac<Sha256>,
    /// How its sessions' refs start, which tells them from those of another key.
    prefix: String,
}

impl Cipher {
    pub fn new(key: &Key) -> Self {
        let derive = |purpose: &str| {
            let mut derived = [0; 32];
            Hkdf::<Sha256>::new(None, &key.0).expand(purpose.as_bytes(), &mut derived).expect("32 bytes are few");
            derived
        };
        Self {
            sealing: XChaCha20Poly1305::new(&derive("shuvarie sync 2 sealing").into()),
            naming: Mac::new_from_slice(&derive("shuvarie sync 2 naming")).expect("HMAC takes a key of any length"),
            prefix: format!("{REFS}{}", hex::encode(&derive("shuvarie sync 2 prefix")[..4])),
        }
    }

    pub fn ref_of(&self, session: SessionId) -> String {
        let digest = self.naming.clone().chain_update(session.0.as_bytes()).finalize().into_bytes();
        format!("{}{}", self.prefix, hex::encode(&digest[..16]))
    }

    pub fn owns(&self, name: &str) -> bool {
        name.strip_prefix(&self.prefix).is_some_and(|rest| rest.len() == 32)
    }

    /// The nonce, then the sealed bytes. They open only with the same `place`.
    pub fn seal(&self, place: &str, bytes: &[u8]) -> Vec<u8> {
        let nonce = XChaCha20Poly1305::generate_nonce(OsRng);
        let sealed = self.sealing.encrypt(&nonce, Payload { msg: bytes, aad: place.as_bytes() });
        [nonce.as_slice(), &sealed.expect("it is far below the cipher's limit")].concat()
    }

    pub fn open(&self, place: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_at_checked(NONCE_BYTES)?;
        self.sealing.decrypt(XNonce::from_slice(nonce), Payload { msg, aad: place.as_bytes() }).ok()
    }
}
