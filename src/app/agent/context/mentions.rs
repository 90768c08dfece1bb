//! The files that a text names with `@`.

use std::collections::HashSet;

const LONGEST_PATH_BYTES: usize = 4096;

/// The paths after each `@` that starts a word, once each. One with spaces is written `@"a b"` or `@a\ b`.
pub fn mentions(text: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut paths = Vec::new();
    let mut free_from = 0;
    for (at, _) in text.match_indices('@') {
        let before = text[..at].chars().next_back();
        if at < free_from
            || !before.is_none_or(|before| before.is_whitespace() || "([".contains(before) || is_unspaced(before))
        {
            continue;
        }
        let rest = &text[at + 1..];
        let rest = &rest[..rest.floor_char_boundary(LONGEST_PATH_BYTES)];
        let quoted = ['"', '\''].iter().find_map(|quote| rest.strip_prefix(*quote)?.split_once(*quote));
        let ends = |(at, character): &(usize, char)| {
            character.is_whitespace() && !rest[..*at].ends_with('\\')
                || *character == '@' && rest[..*at].ends_with(is_unspaced)
        };
        let word = &rest[..rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)];
        free_from = at + 1 + word.len();
        let path = match quoted {
            Some((path, _)) => path.to_owned(),
            None => word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', ']']).replace("\\ ", " "),
        };
        if !path.is_empty() && seen.insert(path.clone()) {
            paths.push(path);
        }
    }
    paths
}

/// Whether it is of a script that is written without spaces, or is such a script's punctuation.
pub fn is_unspaced(character: char) -> bool {
    unicode_width::UnicodeWidthChar::width(character) == Some(2)
}

#[cfg(test)]
mod tests {
    #[test]
    fn mentions_start_words_and_shed_punctuation() {
        let text = r#"@a.png, mail me@example.org (@b/c.pdf) or @"d e.jpg" and @f\ g.gif? @"#;
        assert_eq!(super::mentions(text), ["a.png", "b/c.pdf", "d e.jpg", "f g.gif"]);
    }
}
