//! One file's difference in git's format.

use std::io::Read;

use flate2::Compression;
use flate2::read::ZlibEncoder;
use sha1::{Digest, Sha1};

use super::entry::Entry;
use super::merge::is_text;
use crate::disk;

const LINK: &str = "120000";
const BASE85: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BINARY_LINE_BYTES: usize = 52;

pub struct Side {
    mode: &'static str,
    bytes: Vec<u8>,
}

impl Side {
    pub fn new(entry: Entry, bytes: Vec<u8>) -> Self {
        let mode = match entry {
            Entry::File { mode, .. } if mode & 0o100 != 0 => "100755",
            Entry::File { .. } => "100644",
            _ => LINK,
        };
        Self { mode, bytes }
    }

    fn blob_id(&self) -> String {
        hex::encode(Sha1::new_with_prefix(format!("blob {}\0", self.bytes.len())).chain_update(&self.bytes).finalize())
    }
}

/// A side is `None` where the file is absent.
pub fn write(path: &[u8], before: Option<Side>, after: Option<Side>) -> Vec<u8> {
    let [old_name, new_name] = ["a/", "b/"].map(|side| quoted(&[side.as_bytes(), path].concat()));
    let mut header = format!("diff --git {old_name} {new_name}\n");
    let mut same_mode = String::new();
    match (&before, &after) {
        (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
            return [write(path, before, None), write(path, None, after)].concat();
        }
        (Some(old), Some(new)) if old.mode != new.mode => {
            header += &format!("old mode {}\nnew mode {}\n", old.mode, new.mode)
        }
        // Git knows only whether a file is executable.
        (Some(old), Some(new)) if old.bytes == new.bytes => return Vec::new(),
        (Some(old), Some(_)) => same_mode = format!(" {}", old.mode),
        (Some(old), None) => header += &format!("deleted file mode {}\n", old.mode),
        (None, Some(new)) => header += &format!("new file mode {}\n", new.mode),
        (None, None) => return Vec::new(),
    }
    let [old_id, new_id] = [&before, &after].map(|side| side.as_ref().map_or_else(|| "0".repeat(40), Side::blob_id));
    let [old, new] = [&before, &after].map(|side| side.as_ref().map_or(&[][..], |side| &side.bytes));
    if old_id == new_id {
        return header.into_bytes();
    }
    if !is_text(old) || !is_text(new) {
        return format!(
            "{header}index {old_id}..{new_id}{same_mode}\nGIT binary patch\n{}\n{}\n",
            literal(new),
            literal(old)
        )
        .into_bytes();
    }
    header += &format!("index {}..{}{same_mode}\n", &old_id[..7], &new_id[..7]);
    if old != new {
        let name = |side: &Option<Side>, name: &str| match side {
            Some(_) if name.contains(' ') => format!("{name}\t"),
            Some(_) => name.to_owned(),
            None => "/dev/null".to_owned(),
        };
        header += &format!("--- {}\n+++ {}\n", name(&before, &old_name), name(&after, &new_name));
    }
    [header.into_bytes(), disk::unified_diff(old, new)].concat()
}

fn quoted(name: &[u8]) -> String {
    let is_plain = |character: char| !character.is_control() && character != '"' && character != '\\';
    if let Some(plain) = str::from_utf8(name).ok().filter(|name| name.chars().all(is_plain)) {
        return plain.to_owned();
    }
    let escape = |&byte: &u8| {
        if byte.is_ascii() && is_plain(byte.into()) { char::from(byte).to_string() } else { format!("\\{byte:03o}") }
    };
    format!("\"{}\"", name.iter().map(escape).collect::<String>())
}

/// The whole content, deflated, in lines of Base85 that each start with a letter for their length.
fn literal(bytes: &[u8]) -> String {
    let mut text = format!("literal {}\n", bytes.len());
    let mut deflated = Vec::new();
    ZlibEncoder::new(bytes, Compression::default()).read_to_end(&mut deflated).expect("a slice can be read");
    for line in deflated.chunks(BINARY_LINE_BYTES) {
        text.push(BASE85[9 + line.len()].into());
        for group in line.chunks(4) {
            let number = u32::from_be_bytes(std::array::from_fn(|index| group.get(index).copied().unwrap_or(0)));
            text.extend((0..5).rev().map(|place| char::from(BASE85[(number / 85_u32.pow(place) % 85) as usize])));
        }
        text.push('\n');
    }
    text
}
