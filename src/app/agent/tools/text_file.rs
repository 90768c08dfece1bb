//! Changing a text file in the model's terms, which are UTF-8 and line feeds, while all else about it stays.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use memchr::memmem;
use shuvarie::disk;

/// The most that a tool writes or edits.
pub const FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
    /// Some encoding that agrees with ASCII, and of which no more is known.
    Other,
}

pub struct TextFile {
    encoding: Encoding,
    /// Without its byte order mark, and as UTF-8 if its encoding is known.
    body: Vec<u8>,
}

impl TextFile {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
            let (units, []) = bytes.as_chunks() else { return None };
            String::from_utf16(&units.iter().copied().map(unit).collect::<Vec<u16>>()).ok().map(String::into_bytes)
        };
        let (encoding, body) = match bytes {
            [0xFF, 0xFE, rest @ ..] => (Encoding::Utf16Le, utf16(rest, u16::from_le_bytes)),
            [0xFE, 0xFF, rest @ ..] => (Encoding::Utf16Be, utf16(rest, u16::from_be_bytes)),
            _ if str::from_utf8(bytes).is_err() => (Encoding::Other, Some(bytes.to_vec())),
            [0xEF, 0xBB, 0xBF, rest @ ..] => (Encoding::Utf8WithMark, Some(rest.to_vec())),
            _ => (Encoding::Utf8, Some(bytes.to_vec())),
        };
        let body = body.filter(|body| !body.contains(&0)).context("it is not a text file; use a command")?;
        Ok(Self { encoding, body })
    }

    /// The file with `old` replaced by `new`. Either kind of line end in `old` matches either in the file.
    pub fn edit(&self, old: &str, new: &str, replace_all: bool) -> Result<Vec<u8>> {
        if old.is_empty() || old == new {
            bail!("old_string has to be some text, and differ from new_string");
        }
        self.ensure_writable(new)?;
        let old = old.replace("\r\n", "\n");
        let new = new.replace("\r\n", "\n");
        let plain = without_returns(&self.body);
        let count = memmem::find_iter(&plain, &old).count();
        if count == 0 {
            let clue = super::near_miss::like_text(&String::from_utf8_lossy(&plain), &old);
            bail!(
                "old_string does not occur in it; {}",
                clue.as_deref().unwrap_or("read the file, and copy the text exactly")
            );
        }
        if count > 1 && !replace_all {
            bail!("old_string occurs {count} times; include more of the text around it, or set replace_all");
        }
        let is_found_again = |first: usize| memmem::find(&plain[first + 1..], old.as_bytes()).is_some();
        if !replace_all && memmem::find(&plain, old.as_bytes()).is_some_and(is_found_again) {
            bail!("old_string fits in places that overlap; include more of the text around it");
        }
        ensure_fits((self.body.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())))?;

        let with_returns = new.replace('\n', "\r\n");
        let usual = self.usual_line_end();
        let mut cursor = Cursor { body: &self.body, at: 0, plain_at: 0 };
        let mut edited = Vec::new();
        for start in memmem::find_iter(&plain, &old) {
            edited.extend(cursor.take_to(start));
            let replaced = cursor.take_to(start + old.len());
            let line_end = if replaced.contains(&b'\n') { usual_line_end(replaced) } else { usual };
            edited.extend(if line_end == "\n" { &new } else { &with_returns }.as_bytes());
        }
        edited.extend(&self.body[cursor.at..]);
        self.encode(edited)
    }

    /// The file with all its text replaced by `content`. The lines that stay keep their very bytes.
    pub fn rewrite(&self, content: &str) -> Result<Vec<u8>> {
        let content = content.strip_prefix('\u{feff}').filter(|_| self.has_mark()).unwrap_or(content);
        // The model is never shown a carriage return, so one that it writes is meant.
        let is_verbatim = content.contains("\r\n");
        let shown = String::from_utf8_lossy(&self.body);
        let shown = if is_verbatim { shown } else { shown.replace("\r\n", "\n").into() };
        let line_end = if is_verbatim { "\n" } else { self.usual_line_end() };

        let mut old_lines = self.body.split_inclusive(|byte| *byte == b'\n');
        let mut new_lines = content.split_inclusive('\n');
        let mut done: (Range<usize>, Range<usize>) = Default::default();
        let mut written = Vec::new();
        for (removed, added) in disk::changed_lines(shown.as_bytes(), content.as_bytes()) {
            written.extend(old_lines.by_ref().take(removed.start - done.0.end).flatten());
            old_lines.by_ref().take(removed.len()).for_each(drop);
            new_lines.by_ref().take(added.start - done.1.end).for_each(drop);
            for line in new_lines.by_ref().take(added.len()) {
                self.ensure_writable(line)?;
                written.extend(line.replace('\n', line_end).as_bytes());
            }
            done = (removed, added);
        }
        written.extend(old_lines.flatten());
        self.encode(written)
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The lines that `content` drops or rewords, counted from 0.
    pub fn lines_missing_from(&self, content: &str) -> Vec<Range<usize>> {
        let [before, after] =
            [&*self.text(), content].map(|text| text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
        disk::changed_lines(before.as_bytes(), after.as_bytes()).into_iter().map(|(removed, _)| removed).collect()
    }

    /// The change to `after` as a model would read both.
    pub fn diff(&self, after: &Self) -> String {
        let hunks = disk::unified_diff(&without_returns(&self.body), &without_returns(&after.body));
        String::from_utf8_lossy(&hunks).into_owned()
    }

    /// What that diff cannot show.
    pub fn hidden_change(&self, after: &Self) -> Option<String> {
        let name = |file: &Self| if file.usual_line_end() == "\n" { "LF" } else { "CRLF" };
        let has_lines = self.body.contains(&b'\n') && after.body.contains(&b'\n');
        (has_lines && name(self) != name(after))
            .then(|| format!("Line ends change from {} to {}.", name(self), name(after)))
    }

    fn has_mark(&self) -> bool {
        !matches!(self.encoding, Encoding::Utf8 | Encoding::Other)
    }

    fn usual_line_end(&self) -> &'static str {
        usual_line_end(&self.body)
    }

    fn ensure_writable(&self, text: &str) -> Result<()> {
        if self.encoding == Encoding::Other && !text.is_ascii() {
            bail!(
                "it is not in UTF-8 or UTF-16, so only ASCII can be put in it; change just the ASCII parts of a line with \
                 edit_file, or convert the file with a command first"
            );
        }
        Ok(())
    }

    fn encode(&self, body: Vec<u8>) -> Result<Vec<u8>> {
        let utf16 = |unit: fn(u16) -> [u8; 2]| {
            let text = format!("\u{feff}{}", String::from_utf8_lossy(&body));
            text.encode_utf16().flat_map(unit).collect()
        };
        let bytes: Vec<u8> = match self.encoding {
            Encoding::Utf8 | Encoding::Other => body,
            Encoding::Utf8WithMark => [b"\xEF\xBB\xBF", &body[..]].concat(),
            Encoding::Utf16Le => utf16(u16::to_le_bytes),
            Encoding::Utf16Be => utf16(u16::to_be_bytes),
        };
        ensure_fits(bytes.len()).map(|()| bytes)
    }
}

fn ensure_fits(bytes: usize) -> Result<()> {
    if bytes as u64 > FILE_BYTES {
        bail!("it would be larger than the limit of {} MiB", FILE_BYTES >> 20);
    }
    Ok(())
}

fn usual_line_end(text: &[u8]) -> &'static str {
    let with_return = memmem::find_iter(text, b"\r\n").count();
    if with_return * 2 > memchr::memchr_iter(b'\n', text).count() { "\r\n" } else { "\n" }
}

fn without_returns(text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    let mut from = 0;
    for at in memmem::find_iter(text, b"\r\n") {
        plain.extend(&text[from..at]);
        from = at + 1;
    }
    plain.extend(&text[from..]);
    plain
}

/// Goes through a body by offsets into its text [`without_returns`].
struct Cursor<'a> {
    body: &'a [u8],
    at: usize,
    plain_at: usize,
}

impl<'a> Cursor<'a> {
    fn take_to(&mut self, plain_end: usize) -> &'a [u8] {
        let from = self.at;
        for _ in self.plain_at..plain_end {
            self.at += if self.body[self.at..].starts_with(b"\r\n") { 2 } else { 1 };
        }
        self.plain_at = plain_end;
        &self.body[from..self.at]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(before: &[u8], old: &str, new: &str, replace_all: bool) -> Result<Vec<u8>> {
        TextFile::new(before)?.edit(old, new, replace_all)
    }

    fn rewrite(before: &[u8], content: &str) -> Result<Vec<u8>> {
        TextFile::new(before)?.rewrite(content)
    }

    #[track_caller]
    fn assert_refused(result: Result<Vec<u8>>, cause: &str) {
        assert!(result.unwrap_err().to_string().contains(cause));
    }

    #[test]
    fn an_edit_keeps_how_the_file_was_saved() {
        assert_eq!(edit(b"\xEF\xBB\xBFa\r\nb\r\n", "a\nb", "a\nx\nb", false).unwrap(), b"\xEF\xBB\xBFa\r\nx\r\nb\r\n");
        assert_eq!(edit(b"a\r\nb\r\n", "b", "x\ny", false).unwrap(), b"a\r\nx\r\ny\r\n");
        assert_eq!(edit(b"\xFF\xFEa\0b\0", "b", "é", false).unwrap(), b"\xFF\xFEa\0\xE9\0");
        assert_eq!(edit(b"caf\xE9 one", "one", "two", false).unwrap(), b"caf\xE9 two");
        assert_eq!(edit(b"x\r\ny\r\nq\r\nx\ny\n", "x\ny", "1\n2", true).unwrap(), b"1\r\n2\r\nq\r\n1\n2\n");
        assert_refused(edit(b"caf\xE9 one", "one", "thé", false), "only ASCII");
    }

    #[test]
    fn an_edit_has_to_say_which_place_it_means() {
        assert_refused(edit(b"x x", "x", "y", false), "2 times");
        assert_refused(edit(b"x\r\ny x\ny", "x\ny", "z", false), "2 times");
        assert_refused(edit(b"a\na\na\n", "a\na\n", "b\n", false), "overlap");
        assert_eq!(edit(b"aaaaa", "aa", "b", true).unwrap(), b"bba");
        assert_refused(edit(b"x", "z", "y", false), "does not occur");
    }

    #[test]
    fn a_rewrite_keeps_the_bytes_of_every_line_that_it_keeps() {
        assert_eq!(rewrite(b"a\r\nb\nc\r\nd\r\n", "a\nb\nnew\nd\n").unwrap(), b"a\r\nb\nnew\r\nd\r\n");
        assert_eq!(rewrite(b"a\nb\nc\nd\ne\n", "a\nc\nnew\nd\n").unwrap(), b"a\nc\nnew\nd\n");
        assert_eq!(rewrite(b"caf\xE9\nold\n", "caf\u{fffd}\nnew\n").unwrap(), b"caf\xE9\nnew\n");
        assert_eq!(rewrite(b"\xFE\xFF\0a", "b").unwrap(), b"\xFE\xFF\0b");
        assert_eq!(rewrite(b"a\nb\n", "a\r\nb\r\n").unwrap(), b"a\r\nb\r\n");
        assert_refused(rewrite(b"caf\xE9 old\n", "caf\u{fffd} new\n"), "only ASCII");
    }

    #[test]
    fn a_rewrite_of_plain_text_is_exactly_its_content() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut text =
            || (0..random.usize(..12)).map(|_| ["a\n", "b\n", "c\n", "\n", "d"][random.usize(..5)]).collect::<String>();
        for _ in 0..3000 {
            let (before, content) = (text(), text());
            assert_eq!(rewrite(before.as_bytes(), &content).unwrap(), content.as_bytes(), "{before:?}");
        }
    }

    #[test]
    fn binary_files_and_results_past_the_limit_are_refused() {
        assert_refused(edit(b"abc\0", "a", "b", false), "not a text file");
        assert_refused(rewrite(b"\xFF\xFE\x00\xD8", "b"), "not a text file");
        assert_refused(edit(&[b','; 1 << 20], ",", &"x".repeat(1 << 20), true), "limit of 16 MiB");
    }
}
