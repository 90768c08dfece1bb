//! Splits text into the words that search knows. The index, queries and highlights all use this one rule.
//!
//! Words ignore case and accents. `parseHttpHeader` is itself, its three pieces and `HttpHeader`; `parse_header` and `a::b` split at
//! their punctuation. Scripts that are written without spaces give each character and each pair of neighbours.

use std::ops::Range;

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer runs are hashes or encoded data; their start is enough to find them by.
const LONGEST_WORD_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Gap,
    Spaced,
    Unspaced,
}

/// Whether a query that held a word's text would ask for it. It needs only the most selective ones.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Main,
    /// A part of an identifier, or one character of a pair.
    Piece,
}

/// Calls `found` with each folded word and its place in `text`.
pub fn split(text: &str, mut found: impl FnMut(&str, Range<usize>, Role)) {
    let mut folded = String::new();
    find_words(text, |place, role| {
        fold(&text[place.clone()], &mut folded);
        if !folded.is_empty() {
            found(&folded, place, role);
        }
    });
}

fn find_words(text: &str, mut emit: impl FnMut(Range<usize>, Role)) {
    let (mut start, mut current, mut has_inner_capital) = (0, Class::Gap, false);
    for (at, character) in text.char_indices().chain([(text.len(), ' ')]) {
        let class = classify(character).unwrap_or(current);
        if class == current {
            has_inner_capital |= character.is_uppercase();
            continue;
        }
        match current {
            Class::Gap => {}
            Class::Unspaced => pairs(text, start..at, &mut emit),
            Class::Spaced => {
                emit(start..at, Role::Main);
                if has_inner_capital && at - start <= LONGEST_WORD_BYTES {
                    camel_case_pieces(text, start..at, &mut emit);
                }
            }
        }
        start = at;
        current = class;
        has_inner_capital = false;
    }
}

/// `None` for a mark, which belongs to whatever it follows.
fn classify(character: char) -> Option<Class> {
    Some(match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' => Class::Spaced,
        '\0'..='\x7f' => Class::Gap,
        _ if is_mark(character) => return None,
        // Emoji are searched for like ideographs.
        '\u{2600}'..='\u{27BF}' | '\u{1F300}'..='\u{1FAFF}' => Class::Unspaced,
        _ if !character.is_alphanumeric() => Class::Gap,
        // Thai and Lao, Burmese, decomposed Hangul, Khmer, kana and ideographs, Hangul, half-width kana, rare ideographs.
        '\u{E00}'..='\u{EFF}'
        | '\u{1000}'..='\u{109F}'
        | '\u{1100}'..='\u{115F}'
        | '\u{1780}'..='\u{17FF}'
        | '\u{3005}'..='\u{9FFF}'
        | '\u{AC00}'..='\u{FAFF}'
        | '\u{FF66}'..='\u{FF9F}'
        | '\u{20000}'..='\u{323AF}' => Class::Unspaced,
        _ => Class::Spaced,
    })
}

/// In decomposed Hangul, a syllable's vowel and last consonant are like marks on its first.
fn is_mark(character: char) -> bool {
    is_combining_mark(character) || matches!(character, '\u{1160}'..='\u{11FF}')
}

fn pairs(text: &str, run: Range<usize>, emit: &mut impl FnMut(Range<usize>, Role)) {
    let starts = text[run.clone()].char_indices().filter(|(_, character)| !is_mark(*character));
    let edges: Vec<usize> = starts.map(|(at, _)| run.start + at).chain([run.end]).collect();
    let role = if edges.len() == 2 { Role::Main } else { Role::Piece };
    edges.windows(2).for_each(|edge| emit(edge[0]..edge[1], role));
    edges.windows(3).for_each(|edge| emit(edge[0]..edge[2], Role::Main));
}

/// The pieces of `parseHTTPHeader`, if it has more than one, and what is left of it from each.
fn camel_case_pieces(text: &str, word: Range<usize>, emit: &mut impl FnMut(Range<usize>, Role)) {
    let mut characters = text[word.clone()].char_indices().peekable();
    let (mut start, mut after_capital) = (word.start, true);
    while let Some((offset, character)) = characters.next() {
        let before_small = characters.peek().is_some_and(|(_, next)| next.is_lowercase());
        if offset > 0 && character.is_uppercase() && (!after_capital || before_small) {
            emit(start..word.start + offset, Role::Piece);
            if start > word.start {
                emit(start..word.end, Role::Piece);
            }
            start = word.start + offset;
        }
        after_capital = character.is_uppercase();
    }
    if start > word.start {
        emit(start..word.end, Role::Piece);
    }
}

fn fold(word: &str, folded: &mut String) {
    let word = &word[..word.floor_char_boundary(LONGEST_WORD_BYTES)];
    folded.clear();
    if word.is_ascii() {
        folded.push_str(word);
        folded.make_ascii_lowercase();
        return;
    }
    // Only accents go: in kana and Indic scripts a mark makes another word.
    let is_accent = |character: &char| matches!(character, '\u{300}'..='\u{36F}' | '\u{FE00}'..='\u{FE0F}');
    let is_gap = |character: &char| character.is_ascii() && !character.is_ascii_alphanumeric();
    let letters = word.nfkd().default_case_fold().filter(|character| !is_accent(character) && !is_gap(character));
    folded.extend(letters.nfc().map(|letter| match letter {
        'ø' => 'o',
        'ł' => 'l',
        'đ' => 'd',
        'ı' => 'i',
        other => other,
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str, roles: &[Role]) -> String {
        let mut words = Vec::new();
        split(text, |word, _, role| words.extend(roles.contains(&role).then(|| word.to_owned())));
        words.join(" ")
    }

    const ALL: &[Role] = &[Role::Main, Role::Piece];
    const MAIN: &[Role] = &[Role::Main];

    #[test]
    fn folds_case_and_accents() {
        assert_eq!(words("Écriture, Straße e\u{301}te\u{301} Łódź", ALL), "ecriture strasse ete lodz");
    }

    #[test]
    fn splits_identifiers() {
        assert_eq!(words("foo-bar::baz_qux()", ALL), "foo bar baz qux");
        assert_eq!(words("parseHTTPHeader", ALL), "parsehttpheader parse http httpheader header");
        assert_eq!(words("parseHTTPHeader", MAIN), "parsehttpheader");
    }

    #[test]
    fn pairs_unspaced_scripts() {
        assert_eq!(words("修复parser错误", ALL), "修 复 修复 parser 错 误 错误");
        assert_eq!(words(&String::from_iter("한국어".nfd()), ALL), words("한국어", ALL));
        assert_eq!(words("请修复 错", MAIN), "请修 修复 错");
        assert_eq!(words("か\u{3099}き", MAIN), words("がき", MAIN));
    }
}
