//! A snapshot's values as JSON text.

use std::io::{self, Write};

use serde::Serialize;

pub fn member(out: &mut impl Write, key: &str, value: &impl Serialize) -> io::Result<()> {
    write!(out, ",\n\"{key}\":")?;
    write_value(out, value)
}

/// One to a line, so that `grep` and `diff` work on a snapshot.
pub fn item(out: &mut impl Write, is_first: bool, value: &impl Serialize) -> io::Result<()> {
    out.write_all(if is_first { b"\n" } else { b",\n" })?;
    write_value(out, value)
}

/// Also escapes the C1 controls, which JSON allows raw and a terminal would obey.
fn write_value(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let text = serde_json::to_vec(value)?;
    let mut written = 0;
    // Each of them is this byte and then its own number, and can stand only inside a string.
    for at in memchr::memchr_iter(0xC2, &text) {
        if let Some(control @ 0x80..=0x9F) = text.get(at + 1) {
            out.write_all(&text[written..at])?;
            write!(out, "\\u{control:04x}")?;
            written = at + 2;
        }
    }
    out.write_all(&text[written..])
}
