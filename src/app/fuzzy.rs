//! Fuzzy matching for lists that are filtered by typing.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use shuvarie::SessionInfo;

/// Holds the matcher's buffers, so keep one for as long as the list is on screen.
pub struct Fuzzy {
    matcher: Matcher,
    pattern: Pattern,
    characters: Vec<char>,
}

impl Fuzzy {
    pub fn new(query: &str) -> Self {
        let mut fuzzy =
            Self { matcher: Matcher::new(Config::DEFAULT), pattern: Pattern::default(), characters: Vec::new() };
        fuzzy.set_query(query);
        fuzzy
    }

    /// Every word has to match, and no character is syntax.
    pub fn set_query(&mut self, query: &str) {
        self.pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    }

    /// The indices of the texts that match, best first. Equals keep their order.
    pub fn rank(&mut self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<usize> {
        let score = |(index, text): (usize, _)| {
            // A long title ends in `…`, which alone would keep it from the matcher's fast path.
            let text = AsRef::<str>::as_ref(&text).trim_end_matches('…');
            // A score needs no graphemes, and finding them costs several times the match.
            let text = if text.is_ascii() {
                Utf32Str::Ascii(text.as_bytes())
            } else {
                self.characters.clear();
                self.characters.extend(text.chars());
                Utf32Str::Unicode(&self.characters)
            };
            Some((index, self.pattern.score(text, &mut self.matcher)?))
        };
        let mut scored: Vec<(usize, u32)> = texts.into_iter().enumerate().filter_map(score).collect();
        scored.sort_by_key(|(_, score)| std::cmp::Reverse(*score));
        scored.into_iter().map(|(index, _)| index).collect()
    }

    /// Which graphemes of `text` match, in order.
    pub fn highlights(&mut self, text: &str) -> Vec<u32> {
        let mut indices = Vec::new();
        self.pattern.indices(Utf32Str::new(text, &mut self.characters), &mut self.matcher, &mut indices);
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

/// What a session is matched by: its name, a space and its title.
pub fn session_text(session: &SessionInfo) -> String {
    let title = crate::display::clean_line(&session.title);
    session.name.as_ref().map_or_else(|| title.clone(), |name| format!("{name} {title}"))
}
