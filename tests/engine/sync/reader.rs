//! Opens a repository's sealed objects as `docs/sync.md` says, with none of the engine's code.

use std::collections::HashMap;
use std::path::Path;

use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use sha2::{Digest, Sha256};

type Objects = HashMap<String, (String, Vec<u8>)>;

fn objects(repository: &Path) -> Objects {
    let dump = super::git_bytes(repository, &["cat-file", "--batch-all-objects", "--batch"], b"");
    let (mut rest, mut objects) = (dump.as_slice(), Objects::new());
    while let Some(end) = rest.iter().position(|byte| *byte == b'\n') {
        let [id, kind, size] = Vec::from_iter(str::from_utf8(&rest[..end]).unwrap().split(' '))[..] else { panic!() };
        let (content, after) = rest[end + 1..].split_at(size.parse().unwrap());
        objects.insert(id.to_owned(), (kind.to_owned(), content.to_vec()));
        rest = &after[1..];
    }
    objects
}

fn file<'a>(objects: &'a Objects, commit: &[u8], path: &str) -> Option<&'a [u8]> {
    let mut content = objects[str::from_utf8(&commit[5..45]).unwrap()].1.as_slice();
    for name in path.split('/') {
        let entry = format!(" {name}\0");
        let at = memchr::memmem::find(content, entry.as_bytes())? + entry.len();
        content = &objects.get(&hex::encode(&content[at..at + 20]))?.1;
    }
    Some(content)
}

/// The text of every commit that opens with one of `keys` as one of the refs `names`: all, or those in `only`.
pub fn text(repository: &Path, only: Option<&str>, keys: &[String], names: &[&str]) -> String {
    let objects = objects(repository);
    let commits =
        objects.iter().filter(|(id, (kind, _))| kind == "commit" && only.is_none_or(|only| only.contains(*id)));
    let ciphers = Vec::from_iter(keys.iter().map(|key| {
        let mut sealing = [0; 32];
        let key = hkdf::Hkdf::<Sha256>::new(None, &hex::decode(key).unwrap());
        key.expand(b"shuvarie sync 2 sealing", &mut sealing).unwrap();
        XChaCha20Poly1305::new(&sealing.into())
    }));
    let mut text = String::new();
    for (_, (_, commit)) in commits {
        for (cipher, name) in ciphers.iter().flat_map(|cipher| names.iter().map(move |name| (cipher, name))) {
            let open = |path: &str, hash: &mut Vec<u8>| {
                let sealed = file(&objects, commit, path)?;
                let place = format!("2 {name} {path} {}", hex::encode(&hash));
                let opened =
                    cipher.decrypt(sealed.get(..24)?.into(), Payload { msg: &sealed[24..], aad: place.as_bytes() });
                *hash = Sha256::new().chain_update(&hash).chain_update(Sha256::digest(sealed)).finalize().to_vec();
                String::from_utf8(zstd::decode_all(&opened.ok()?[1..]).unwrap()).ok()
            };
            let Some(manifest) = open("session", &mut vec![0; 32]) else { continue };
            let fields: serde_json::Value = serde_json::from_str(&manifest).unwrap();
            for log in ["log", "steps"] {
                let mut hash = hex::decode(fields["seed"].as_str().unwrap()).unwrap();
                text.extend((0..).map_while(|number| open(&format!("{log}/0/{number}"), &mut hash)));
            }
            text += &manifest;
        }
    }
    text
}
