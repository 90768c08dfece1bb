//! A snapshot's values as JSON text.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

/// Writes values, through a buffer that it keeps.
#[derive(Default)]
pub struct Json {
    text: Vec<u8>,
    escaped: Vec<u8>,
}

impl Json {
    pub fn member(&mut self, out: &mut impl Write, key: &str, value: &impl Serialize) -> io::Result<()> {
        write!(out, ",\n\"{key}\":")?;
        self.value(out, value)
    }

    /// One to a line, so that `grep` and `diff` work on a snapshot.
    pub fn item(&mut self, out: &mut impl Write, is_first: bool, value: &impl Serialize) -> io::Result<()> {
        out.write_all(if is_first { b"\n" } else { b",\n" })?;
        self.value(out, value)
    }

    /// Also escapes the C1 controls, which JSON allows raw and a terminal would obey.
    fn value(&mut self, out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
        self.text.clear();
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut self.text, LongTexts(&mut self.escaped)))?;
        let mut written = 0;
        // Each of them is this byte and then its own number, and can stand only inside a string.
        for at in memchr::memchr_iter(0xC2, &self.text) {
            if let Some(control @ 0x80..=0x9F) = self.text.get(at + 1) {
                out.write_all(&self.text[written..at])?;
                write!(out, "\\u{control:04x}")?;
                written = at + 2;
            }
        }
        out.write_all(&self.text[written..])
    }
}

/// For the fields that hold most of a snapshot's bytes, which only [`Json`] may write. serde_json escapes a string byte
/// by byte and has no hook for that. It has one for bytes, so these pass as bytes to [`LongTexts`].
pub fn long_text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(text.as_bytes())
}

struct LongTexts<'a>(&'a mut Vec<u8>);

impl Formatter for LongTexts<'_> {
    fn write_byte_array<W: Write + ?Sized>(&mut self, out: &mut W, text: &[u8]) -> io::Result<()> {
        self.0.clear();
        json_escape_simd::escape_into(simdutf8::basic::from_utf8(text).map_err(io::Error::other)?, self.0);
        out.write_all(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Serialize)]
    struct Long<'a>(#[serde(serialize_with = "long_text")] &'a str);

    fn written(value: &impl Serialize) -> String {
        let mut out = Vec::new();
        Json::default().value(&mut out, value).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_long_text_is_written_as_any_other_string_is() {
        let letters: Vec<char> = ('\0'..='\u{a0}').chain("é请\u{2028}🌳".chars()).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..400 {
            let text: String = (0..length).map(|_| letters[random.usize(..letters.len())]).collect();
            assert_eq!(written(&Long(&text)), written(&text));
        }
    }
}
