//! Cutting long text into pieces that can be laid out apart, so that a frame's cost does not follow a message's size.
//!
//! Where a piece ends depends only on the text up to there. So a text that grows is cut as it would be if it came
//! whole, and only its last piece needs cutting again.

use std::ops::Range;

/// From this size a piece ends at the next paragraph.
const ENOUGH_BYTES: usize = 1024;
/// From this size it ends at the next line. A line that is longer is cut too.
const MOST_BYTES: usize = 3072;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    pub bytes: Range<usize>,
    /// The line that opened the code block in which this starts.
    pub fence: Option<Range<usize>>,
    /// Whether it starts a paragraph after another.
    pub spaced: bool,
}

impl Piece {
    /// The piece as Markdown that stands alone.
    pub fn markdown(&self, text: &str) -> String {
        [self.fence.clone().map_or("", |fence| text[fence].trim_start()), &text[self.bytes.clone()]].concat()
    }
}

/// The pieces of `text` from the start of `piece` on. There is always one.
pub fn split(text: &str, mut piece: Piece) -> Vec<Piece> {
    let (mut pieces, mut fence, mut after_blank) = (Vec::new(), piece.fence.clone(), false);
    let mut at = piece.bytes.start;
    while at < text.len() {
        let line = next_line(&text[at..]);
        let size = at - piece.bytes.start;
        let spaced = after_blank && fence.is_none();
        if size >= MOST_BYTES || size >= ENOUGH_BYTES && spaced && !line.starts_with(char::is_whitespace) {
            pieces.push(Piece { bytes: piece.bytes.start..at, ..piece });
            piece = Piece { bytes: at..at, fence: fence.clone(), spaced };
        }
        fence = match (fence, marker(line)) {
            (None, Some(_)) => Some(at..at + line.len()),
            (Some(open), Some(closing))
                if line.trim() == closing
                    && marker(&text[open.clone()]).is_some_and(|run| closing.starts_with(run)) =>
            {
                None
            }
            (fence, _) => fence,
        };
        after_blank = line.trim().is_empty();
        at += line.len();
    }
    pieces.push(Piece { bytes: piece.bytes.start..text.len(), ..piece });
    pieces
}

/// With its line feed. Of a very long line, as many words as fit in a piece.
fn next_line(text: &str) -> &str {
    let most = &text[..text.ceil_char_boundary(MOST_BYTES)];
    match most.find('\n') {
        Some(end) => &most[..=end],
        None => {
            let further = &text[most.len()..text.ceil_char_boundary(MOST_BYTES + 80)];
            &text[..most.len() + further.find([' ', '\n']).map_or(further.len(), |space| space + 1)]
        }
    }
}

/// The run of backticks or tildes that makes `line` a fence.
fn marker(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let rest = line.trim_start_matches(mark);
    Some(&line[..line.len() - rest.len()]).filter(|run| run.len() >= 3 && !rest.contains('`'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_streams_is_cut_as_if_it_came_whole() {
        let long = "語".repeat(1500);
        let parts = ["word ", "\n", "\n\n", "```rust\n", "```\n", "  indented\n", &long, "a line of some length\n"];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..40 {
            let text: String = (0..200).map(|_| parts[random.usize(..parts.len())]).collect();
            let (mut streamed, mut end) = (vec![Piece::default()], 0);
            while end < text.len() {
                end = text.ceil_char_boundary(end + random.usize(1..400));
                let last = streamed.pop().unwrap();
                streamed.extend(split(&text[..end], last));
            }
            assert_eq!(streamed, split(&text, Piece::default()));
            assert_eq!(streamed.iter().map(|piece| &text[piece.bytes.clone()]).collect::<String>(), text);
            assert!(streamed.iter().all(|piece| piece.bytes.len() < 3 * MOST_BYTES));
        }
    }

    #[test]
    fn a_piece_inside_a_code_block_opens_it_again() {
        let text = format!("```rust\n{}```\n", "let a = 1;\n".repeat(400));
        assert!(split(&text, Piece::default())[1].markdown(&text).starts_with("```rust\nlet a"));
    }
}
