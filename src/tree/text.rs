//! Previews, titles and names.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

use crate::limits::NAME_CHARS;
use crate::{Error, Result};

pub const PREVIEW_CHARS: usize = 80;

/// The start of `text` with each run of white space as one space, ending in `…` if there is more.
pub fn one_line(text: &str, most_chars: usize) -> String {
    let mut line = String::with_capacity(text.len().min(most_chars + 3));
    let mut after_space = false;
    let mut characters = text.trim().chars().filter_map(|character| {
        let repeated = after_space && character.is_whitespace();
        after_space = character.is_whitespace();
        (!repeated).then_some(if after_space { ' ' } else { character })
    });
    line.extend(characters.by_ref().take(most_chars));
    if characters.next().is_some() {
        line.pop();
        line.truncate(line.trim_end().len());
        line.push('…');
    }
    line
}

/// What two names have in common if they differ only in case or in how their letters are encoded.
pub fn name_key(name: &str) -> String {
    name.trim().nfkd().default_case_fold().nfkc().collect()
}

/// `name` as it is stored, or the rule that it breaks.
pub fn valid_name(name: &str) -> Result<&str> {
    let name = name.trim();
    let broken = if name.is_empty() {
        "be empty".to_owned()
    } else if name.chars().count() > NAME_CHARS {
        format!("be longer than {NAME_CHARS} characters")
    } else if name.chars().any(char::is_control) {
        "hold line breaks or control characters".to_owned()
    } else if uuid::Uuid::try_parse(name).is_ok() {
        "be a UUID, as that would be read as an id".to_owned()
    } else {
        return Ok(name);
    };
    Err(Error::BadName(broken))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_folds_space_and_marks_what_it_drops() {
        assert_eq!(one_line("  a\n\n b\tc ", 10), "a b c");
        assert_eq!(one_line("abcde", 5), "abcde");
        assert_eq!(one_line("abc défg", 5), "abc…");
    }

    #[test]
    fn names_ignore_case_in_any_script() {
        for (one, other) in [("Straße", "STRASSE"), ("ΟΔΟΣ", "οδος"), ("Été", "e\u{301}TE\u{301}"), ("ПЛАН", "план")]
        {
            assert_eq!(name_key(one), name_key(other));
        }
        assert_ne!(name_key("ete"), name_key("été"));
    }
}
