//! How text and figures are shown to people, on the command line and in the interface alike.

mod table;

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub use self::table::Table;

/// Stored text made safe for a terminal: no escape sequence, and no control character but line feed and tab.
pub fn clean(text: &str) -> Cow<'_, str> {
    if text.contains(is_unsafe) { Cow::Owned(Cleaner::default().next(text)) } else { Cow::Borrowed(text) }
}

/// Direction overrides count, since they could make a command read as another.
fn is_unsafe(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
        || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// [`clean`] for text that comes in pieces, where a sequence may start in one and end in the next.
///
/// `StripStr` would not do, as it forgets an open sequence at the end of a piece.
#[derive(Default)]
pub struct Cleaner(anstream::adapter::StripBytes);

impl Cleaner {
    pub fn next(&mut self, piece: &str) -> String {
        let mut cleaned = String::with_capacity(piece.len());
        for line in piece.split_inclusive('\n') {
            let content = line.trim_end_matches('\n');
            for printable in self.0.strip_next(content.as_bytes()) {
                cleaned.extend(String::from_utf8_lossy(printable).chars().filter(|character| !is_unsafe(*character)));
            }
            if content.len() < line.len() {
                // A sequence that is never closed hides no more than the rest of its line.
                *self = Self::default();
                cleaned.push('\n');
            }
        }
        cleaned
    }
}

/// As [`clean`], on one line.
pub fn clean_line(text: &str) -> String {
    // Without an early exit this is vector code, and most lines pass it, titles that were cut short among them.
    let is_plain =
        text.trim_end_matches('…').bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    if !is_plain && text.contains(|character| is_unsafe(character) || character.is_ascii_control()) {
        return clean(text).replace(['\n', '\t'], " ");
    }
    text.to_owned()
}

/// At most `columns` wide, ending in `…` if anything is left off.
pub fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return Cow::Borrowed(text);
    }
    let mut used = 0;
    let fitting = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.width();
        used < columns
    });
    Cow::Owned(fitting.chain((columns > 0).then_some("…")).collect())
}

/// Measuring a thousand titles letter by letter would take longer than reading them from the store.
fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// Whether a line of a diff is a file's header, and not a removed `-- comment`.
pub fn names_a_file(line: &str) -> bool {
    let name = line.strip_prefix("--- ").or(line.strip_prefix("+++ ")).unwrap_or_default().trim_start_matches('"');
    name.starts_with("a/") || name.starts_with("b/") || name == "/dev/null"
}

/// `1 node`, `2,048 nodes`.
pub fn count(count: u64, noun: &str) -> String {
    let plural = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    [&grouped(count), " ", noun, plural].concat()
}

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { indicatif::HumanCount(number).to_string() }
}

/// `now`, `5m`, `3h`, `12d`, `4mo`, `2y`.
pub fn age(then: Timestamp, now: Timestamp) -> String {
    const UNITS: [(i64, &str); 5] = [(365 * 86_400, "y"), (30 * 86_400, "mo"), (86_400, "d"), (3600, "h"), (60, "m")];
    let seconds = now.as_second() - then.as_second();
    let unit = UNITS.iter().find(|(length, _)| seconds >= *length);
    unit.map_or_else(|| "now".to_owned(), |(length, name)| format!("{}{name}", seconds / length))
}

/// `2026-03-01 14:05`, in the local time zone.
pub fn time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// `812 B`, `1.2 kB`, `34 MB`.
pub fn size(bytes: u64) -> String {
    let (number, prefix) = scaled(bytes);
    format!("{number} {prefix}B")
}

/// `812`, `1.2k`, `34M`.
pub fn tokens(tokens: u64) -> String {
    let (number, prefix) = scaled(tokens);
    format!("{number}{prefix}")
}

fn scaled(number: u64) -> (String, &'static str) {
    let prefixes = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    match prefixes.into_iter().find(|(unit, _)| number as f64 >= unit * 0.9995) {
        Some((unit, prefix)) => {
            let value = number as f64 / unit;
            (format!("{value:.*}", usize::from(value < 9.95)), prefix)
        }
        None => (number.to_string(), ""),
    }
}

/// `$1.35`, or `$0.0042`.
pub fn money(dollars: f64) -> String {
    match dollars {
        _ if dollars > 0.0 && dollars < 0.0001 => "<$0.0001".to_owned(),
        _ if dollars > 0.0 && dollars < 0.1 => format!("${dollars:.4}"),
        _ => format!("${dollars:.2}"),
    }
}

/// `40ms`, `2.5s`, `3m 05s`.
pub fn duration(milliseconds: u64) -> String {
    match milliseconds {
        0..1000 => format!("{milliseconds}ms"),
        1000..60_000 => format!("{:.1}s", milliseconds as f64 / 1000.0),
        _ => format!("{}m {:02}s", milliseconds / 60_000, milliseconds / 1000 % 60),
    }
}

/// For a question. [`clean`] drops an escape sequence with all that it encloses, which would hide part of what is
/// allowed.
pub fn exposed(text: &str) -> String {
    let visible = |character: char| match clean(character.encode_utf8(&mut [0; 4])).is_empty() {
        true => character.escape_debug().to_string(),
        false => character.to_string(),
    };
    let is_plain = |line: &str| clean(line) == line;
    text.lines()
        .map(
            |line| {
                if is_plain(line) { format!("{line}\n") } else { line.chars().map(visible).collect::<String>() + "\n" }
            },
        )
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clean_drops_sequences_and_controls_and_keeps_text() {
        assert_eq!(clean("a\x1b[?1049hb\x1b]52;c;aGk=\x07c\r\n\td\u{9b}\0é"), "abc\n\tdé");
        assert_eq!(clean("open \x1b]0;title\nnext line"), "open \nnext line");
    }

    #[test]
    fn where_text_is_split_makes_no_difference_to_cleaning() {
        let text = "a\x1b[2Jé\x1b]0;título\x07日\x1bP1$r\x1b\\本\x1b]open\nz";
        let cuts: Vec<usize> = text.char_indices().map(|(at, _)| at).collect();
        for (index, &first) in cuts.iter().enumerate() {
            for &second in &cuts[index..] {
                let (mut cleaner, pieces) =
                    (Cleaner::default(), [&text[..first], &text[first..second], &text[second..]]);
                assert_eq!(pieces.map(|piece| cleaner.next(piece)).concat(), "aé日本\nz", "{pieces:?}");
            }
        }
    }

    #[test]
    fn a_removed_comment_is_no_header() {
        assert!(["--- a/x.sql", "+++ \"b/x y\"", "+++ /dev/null"].into_iter().all(names_a_file));
        assert!(!names_a_file("--- a comment"));
    }

    #[test]
    fn shorten_counts_columns() {
        assert_eq!(shorten("日本語です", 7), "日本語…");
        assert_eq!(shorten("abc", 3), "abc");
        assert_eq!(shorten("abc", 0), "");
    }

    #[test]
    fn figures_round_into_the_next_unit() {
        assert_eq!([999, 1234, 9960, 999_999].map(tokens), ["999", "1.2k", "10k", "1.0M"]);
        assert_eq!([0.0, 0.00004, 1.35].map(money), ["$0.00", "<$0.0001", "$1.35"]);
    }

    #[test]
    fn no_part_of_a_command_is_hidden() {
        assert_eq!(super::exposed("ls \x1b]0;; rm -r src\x07\nok"), "ls \\u{1b}]0;; rm -r src\\u{7}\nok\n");
    }
}
