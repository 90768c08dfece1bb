//! Tokens in the index that say which of very many matches are worth ranking.
//!
//! The index keeps no positions or counts, which would double its size. These few stand in for them: how short a node
//! is, which words follow one another, and which repeat. Words are hashed into buckets, so a hint can be wrong, and
//! the ranking that follows corrects it.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use crate::tree::query::Query;
use crate::tree::words::{self, Side};

/// In longer prose even a phrase ranks low, so only this much gives hints.
const HINTED_BYTES: usize = 2048;
const BUCKETS: u32 = 1024;
/// No word starts with two underscores.
const TINY: &str = "__t";
const SHORT: &str = "__s";
const PAIR: &str = "__p";
const REPEAT: &str = "__r";

fn hash(word: &str) -> u32 {
    word.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn pair(first: u32, second: u32) -> u32 {
    (first.rotate_left(5) ^ second) % BUCKETS
}

/// Adds a node's hints to its `tokens`.
pub fn push(prose: &str, tool_bytes: usize, tokens: &mut String) {
    let bytes = if prose.is_empty() { tool_bytes } else { prose.len() };
    for (most, token) in [(128, TINY), (512, SHORT)] {
        if bytes <= most {
            tokens.extend([token, " "]);
        }
    }
    let prose = &prose[..prose.floor_char_boundary(HINTED_BYTES)];
    let mut counts = HashMap::with_capacity_and_hasher(prose.len() / 4, FixedState::default());
    let mut last = None;
    words::split(prose, Side::Query, |word, _| {
        let word = hash(word);
        if let Some(last) = last.replace(word) {
            push_token(PAIR, pair(last, word), tokens);
        }
        let count: &mut u32 = counts.entry(word).or_default();
        *count += 1;
        if *count == 2 {
            push_token(REPEAT, word % BUCKETS, tokens);
        }
    });
}

/// As `{kind}{bucket:x} `, without the cost of `write!`.
fn push_token(kind: &str, bucket: u32, tokens: &mut String) {
    tokens.push_str(kind);
    for leading in [bucket >> 8, bucket >> 4].into_iter().filter(|leading| *leading > 0) {
        tokens.extend(char::from_digit(leading % 16, 16));
    }
    tokens.extend(char::from_digit(bucket % 16, 16));
    tokens.push(' ');
}

/// What to ask of a match in prose besides its words, likeliest to rank high first.
pub fn conditions(query: &Query) -> Vec<String> {
    let hashes: Vec<u32> = query.words().map(|(word, _)| hash(word)).collect();
    let pairs: Vec<String> = hashes.windows(2).map(|two| format!("{PAIR}{:x}", pair(two[0], two[1]))).collect();
    let repeats: Vec<String> = hashes.iter().map(|word| format!("{REPEAT}{:x}", word % BUCKETS)).collect();
    let mut conditions = Vec::new();
    for signs in [pairs.join(" AND "), repeats.join(" OR ")].into_iter().filter(|signs| !signs.is_empty()) {
        conditions.extend([format!("({signs}) AND {TINY}"), format!("({signs}) AND {SHORT}"), format!("({signs})")]);
    }
    conditions.extend([TINY.to_owned(), SHORT.to_owned()]);
    conditions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_spelled_as_a_query_spells_it() {
        for bucket in 0..BUCKETS {
            let mut token = String::new();
            push_token(PAIR, bucket, &mut token);
            assert_eq!(token, format!("{PAIR}{bucket:x} "));
        }
    }
}
