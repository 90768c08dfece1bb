//! Three-way merges of text, by lines.

use crate::disk::{changed_lines, lines};

pub fn is_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0)
}

/// How many lines were added, and how many removed.
pub fn count_lines(before: &[u8], after: &[u8]) -> [i64; 2] {
    if !is_text(before) || !is_text(after) {
        return [0, 0];
    }
    let add = |[added, removed]: [i64; 2], (old, new): (std::ops::Range<usize>, std::ops::Range<usize>)| {
        [added + new.len() as i64, removed + old.len() as i64]
    };
    changed_lines(before, after).into_iter().fold([0, 0], add)
}

/// `base` with the changes of both sides. `None` if they overlap or touch, unless they are the same change.
pub fn merge(base: &[u8], one: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    if ![base, one, other].into_iter().all(is_text) {
        return None;
    }
    let mut hunks = Vec::new();
    for side in [one, other] {
        let side_lines: Vec<&[u8]> = lines::split(side).collect();
        hunks.extend(changed_lines(base, side).into_iter().map(|(old, new)| (old, side_lines[new].concat())));
    }
    hunks.sort_by_key(|(old, _)| (old.start, old.end));
    hunks.dedup();
    if hunks.windows(2).any(|pair| pair[1].0.start <= pair[0].0.end) {
        return None;
    }
    let base_lines: Vec<&[u8]> = lines::split(base).collect();
    let mut merged = Vec::with_capacity(one.len().max(other.len()));
    let mut copied = 0;
    for (old, new) in hunks {
        merged.extend(base_lines[copied..old.start].concat());
        merged.extend(new);
        copied = old.end;
    }
    merged.extend(base_lines[copied..].concat());
    Some(merged)
}

#[cfg(test)]
mod tests {
    /// Each letter is a line.
    fn merge(base: &str, one: &str, other: &str) -> Option<String> {
        let [base, one, other] =
            [base, one, other].map(|text| text.bytes().flat_map(|line| [line, b'\n']).collect::<Vec<_>>());
        super::merge(&base, &one, &other).map(|merged| String::from_utf8(merged).unwrap().replace('\n', ""))
    }

    #[test]
    fn changes_apart_unite_and_those_that_touch_do_not() {
        assert_eq!(merge("abcde", "Abcde", "abcd").as_deref(), Some("Abcd"));
        assert_eq!(merge("abcde", "aXcdE", "aXcde").as_deref(), Some("aXcdE"));
        assert_eq!(merge("abcde", "aXcde", "abYde"), None);
        assert_eq!(merge("abc", "abcX", "abcY"), None);
        assert_eq!(merge("abc", "Abc", "ab\0"), None);
    }
}
