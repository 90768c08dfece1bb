//! A search query: which words it needs, how well a text answers it, and the snippet that shows why.

use std::ops::Range;

use super::Kind;
use super::words::{self, Role};

/// More words than this say nothing more, and each costs a pass over the index.
const MOST_WORDS: usize = 32;
/// A shorter prefix matches so much that it finds nothing.
const SHORTEST_PREFIX_CHARS: usize = 3;
/// Of one word in one text. More change no rank, and take memory.
const MOST_OCCURRENCES: usize = 10_000;
const SNIPPET_BYTES_BEFORE: usize = 40;
const SNIPPET_BYTES: usize = 200;

pub struct Query {
    /// Folded and distinct, in the order typed.
    words: Vec<String>,
    last_is_prefix: bool,
}

#[derive(Default)]
pub struct Snippet {
    pub text: String,
    pub highlights: Vec<Range<usize>>,
}

struct Occurrence {
    word: usize,
    place: Range<usize>,
    whole: bool,
}

impl Query {
    /// `None` if there is no word in `text`.
    pub fn new(text: &str) -> Option<Self> {
        let (mut words, mut last_end) = (Vec::<String>::new(), 0);
        words::split(text, |word, place, role| {
            if role == Role::Main && words.len() < MOST_WORDS && !words.iter().any(|known| known == word) {
                words.push(word.to_owned());
                last_end = place.end;
            }
        });
        // Anything typed after the last word says that it is complete.
        let last_is_prefix = last_end == text.len() && words.last()?.chars().count() >= SHORTEST_PREFIX_CHARS;
        (!words.is_empty()).then_some(Self { words, last_is_prefix })
    }

    /// Each word, and whether it may be a prefix.
    pub fn words(&self) -> impl Iterator<Item = (&str, bool)> {
        let prefix = self.last_is_prefix.then_some(self.words.len() - 1);
        self.words.iter().enumerate().map(move |(index, word)| (word.as_str(), Some(index) == prefix))
    }

    /// How well a node answers the query, or `None` if it lacks a word.
    pub fn rank(&self, kind: Kind, prose: &str, tools: &str) -> Option<(f32, Snippet)> {
        let (in_prose, in_tools) = (self.occurrences(prose), self.occurrences(tools));
        if !(0..self.words.len()).all(|word| in_prose.iter().chain(&in_tools).any(|found| found.word == word)) {
            return None;
        }
        // People remember what they asked best, and injected text and tool output least.
        let prose_weight = match kind {
            Kind::Prompt => 1.2,
            Kind::Reply | Kind::Summary => 1.0,
            Kind::Note => 0.5,
        };
        let prose_score = prose_weight * self.score(&in_prose, prose.len());
        let tools_score = 0.5 * self.score(&in_tools, tools.len());
        let (text, occurrences) = if prose_score >= tools_score { (prose, in_prose) } else { (tools, in_tools) };
        Some((prose_score.max(tools_score) + 0.2 * prose_score.min(tools_score), snippet(text, &occurrences)))
    }

    fn occurrences(&self, text: &str) -> Vec<Occurrence> {
        let (mut occurrences, mut counts) = (Vec::new(), [0; MOST_WORDS]);
        words::split(text, |found, place, _| {
            for (word, (wanted, is_prefix)) in self.words().enumerate() {
                if (found == wanted || is_prefix && found.starts_with(wanted)) && counts[word] < MOST_OCCURRENCES {
                    counts[word] += 1;
                    occurrences.push(Occurrence { word, place: place.clone(), whole: found == wanted });
                }
            }
        });
        occurrences.sort_by_key(|found| found.place.start);
        occurrences
    }

    /// BM25's saturation and length penalty, raised by words that stand together as they were typed.
    fn score(&self, occurrences: &[Occurrence], text_bytes: usize) -> f32 {
        let damping = 1.2 * (0.25 + 0.75 * text_bytes as f32 / 1000.0);
        let word_score = |word| {
            let of_word = occurrences.iter().filter(|found| found.word == word);
            let count: f32 = of_word.map(|found| if found.whole { 1.0 } else { 0.4 }).sum();
            count / (count + damping)
        };
        let phrase = longest_phrase(occurrences).len().saturating_sub(1) as f32 / self.words.len() as f32;
        (0..self.words.len()).map(word_score).sum::<f32>() * (1.0 + 3.0 * phrase)
    }
}

/// The first longest run of occurrences that follow one another as the query's words do.
fn longest_phrase(occurrences: &[Occurrence]) -> &[Occurrence] {
    let follows =
        |one: &Occurrence, next: &Occurrence| next.word == one.word + 1 && next.place.start <= one.place.end + 3;
    occurrences.chunk_by(follows).rev().max_by_key(|run| run.len()).unwrap_or_default()
}

fn snippet(text: &str, occurrences: &[Occurrence]) -> Snippet {
    let focus = longest_phrase(occurrences).first().map_or(0, |found| found.place.start);
    let mut start = text.floor_char_boundary(focus.saturating_sub(SNIPPET_BYTES_BEFORE));
    if start > 0 {
        start += text[start..focus].find(char::is_whitespace).unwrap_or(0);
    }
    let end = text.floor_char_boundary(start + SNIPPET_BYTES);
    let shown: Vec<_> = occurrences.iter().filter(|found| found.place.end > start && found.place.start < end).collect();

    let mut snippet = Snippet { text: if start > 0 { "…" } else { "" }.to_owned(), highlights: Vec::new() };
    let mut after_space = true;
    for (offset, character) in text[start..end].char_indices() {
        if std::mem::replace(&mut after_space, character.is_whitespace()) && after_space {
            continue;
        }
        let at = snippet.text.len();
        snippet.text.push(if after_space { ' ' } else { character });
        if shown.iter().any(|found| found.place.contains(&(start + offset))) {
            match snippet.highlights.last_mut() {
                Some(last) if last.end == at => last.end = snippet.text.len(),
                _ => snippet.highlights.push(at..snippet.text.len()),
            }
        }
    }
    snippet.text.truncate(snippet.text.trim_end().len());
    if !text[end..].trim().is_empty() {
        snippet.text.push('…');
    }
    snippet
}

impl Snippet {
    /// The start of `text`, for a match that no word explains.
    pub fn opening(text: &str) -> Self {
        snippet(text, &[])
    }
}
