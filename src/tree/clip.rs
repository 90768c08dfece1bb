//! Clipping long text for a model. It keeps the start and the end, since commands explain themselves first and fail
//! last.

use std::borrow::Cow;

/// What is known of a text that has been clipped, so that clipping it further gives what clipping the whole would.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clipped {
    kept_chars: usize,
    whole_chars: usize,
    whole_line_breaks: usize,
}

/// `text` with all but `most_chars` of it replaced by a remark. `earlier` says how it has been clipped already.
pub fn middle(text: &str, earlier: Option<Clipped>, most_chars: usize) -> (Cow<'_, str>, Option<Clipped>) {
    let line_breaks = |text: &str| text.bytes().filter(|byte| *byte == b'\n').count();
    let whole = earlier.or_else(|| {
        let chars = (text.len() > most_chars).then(|| text.chars().count())?;
        Some(Clipped { kept_chars: chars, whole_chars: chars, whole_line_breaks: line_breaks(text) })
    });
    let Some(whole) = whole.filter(|whole| whole.kept_chars > most_chars) else {
        return (Cow::Borrowed(text), earlier);
    };

    let head_end = text.char_indices().nth(most_chars / 2).map_or(text.len(), |(at, _)| at);
    let tail_start = text.char_indices().rev().take(most_chars.div_ceil(2)).last().map_or(text.len(), |(at, _)| at);
    let head = &text[..head_end];
    let tail = &text[tail_start..];
    let left_out = whole.whole_chars - most_chars;
    let first = 1 + line_breaks(head);
    let last = 1 + whole.whole_line_breaks.saturating_sub(line_breaks(tail));
    let clipped = format!(
        "{head}\n[{left_out} characters are clipped here, from line {first} to line {last} of this output. \
         To see them ask for less, with offset and limit, a narrower search, or head, tail and grep.]\n{tail}"
    );
    (Cow::Owned(clipped), Some(Clipped { kept_chars: most_chars, ..whole }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remark_counts_characters_and_lines() {
        let (clipped, _) = middle("é1\né2\né3\né4", None, 5);
        assert!(clipped.starts_with("é1\n[6 characters are clipped here, from line 1 to line 3 "), "{clipped}");
        assert!(clipped.ends_with("]\n\né4"), "{clipped}");
        assert_eq!(middle("ééé", None, 3).0, "ééé");
    }

    #[test]
    fn clipping_twice_gives_what_clipping_once_would() {
        let text = "one línea\n".repeat(40);
        for first in 0..60 {
            let (once, clipped) = middle(&text, None, first);
            for second in 0..60 {
                assert_eq!(middle(&once, clipped, second).0, middle(&text, None, first.min(second)).0);
            }
        }
    }
}
