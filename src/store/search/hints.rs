//! Entries in the index that say which of very many matches are worth ranking.
//!
//! The index keeps no positions or counts, which would double its size. These few stand in for them: how short a node
//! is, which words follow one another, and which repeat. Words are hashed into buckets, so a hint can be wrong, and
//! the ranking that follows corrects it.

use super::text::Searchable;
use crate::tree::query::Query;

/// In longer prose even a phrase ranks low, so only this much gives hints.
pub const HINTED_BYTES: usize = 2048;
const TINY_BYTES: usize = 128;
const SHORT_BYTES: usize = 512;
const BUCKETS: usize = 1024;

/// A hash of a word that is the same in every release, since hints are stored by it.
#[derive(Clone, Copy)]
pub struct Bucket(u16);

impl Bucket {
    pub fn of(word: &str) -> Self {
        let hash = super::fnv1a(word);
        Self((hash ^ hash >> 16) as u16)
    }
}

#[derive(Clone, Copy)]
pub enum Hint {
    Tiny,
    Short,
    /// One word follows another.
    Pair(Bucket, Bucket),
    Repeat(Bucket),
}

impl Hint {
    pub const COUNT: usize = 2 + 2 * BUCKETS;

    pub fn number(self) -> usize {
        match self {
            Self::Tiny => 0,
            Self::Short => 1,
            Self::Pair(first, second) => 2 + usize::from(first.0.rotate_left(5) ^ second.0) % BUCKETS,
            Self::Repeat(word) => 2 + BUCKETS + usize::from(word.0) % BUCKETS,
        }
    }

    /// What the index files it under. No real word has an underscore.
    pub fn word_of(number: usize) -> String {
        format!("_{number:x}")
    }
}

pub fn of_length(text: &Searchable) -> impl Iterator<Item = Hint> {
    let bytes = if text.prose.is_empty() { text.tools.len() } else { text.prose.len() };
    let limits = [(TINY_BYTES, Hint::Tiny), (SHORT_BYTES, Hint::Short)];
    limits.into_iter().filter(move |(most, _)| bytes <= *most).map(|(_, hint)| hint)
}

/// A node in which the query's words stand together has all of these.
pub fn of_phrase(query: &Query) -> Vec<Hint> {
    let buckets: Vec<Bucket> = query.words().map(|(word, _)| Bucket::of(word)).collect();
    buckets.windows(2).map(|two| Hint::Pair(two[0], two[1])).collect()
}

/// A node that repeats one of the query's words has one of these.
pub fn of_repeats(query: &Query) -> Vec<Hint> {
    query.words().map(|(word, _)| Hint::Repeat(Bucket::of(word))).collect()
}
