//! Keeps the providers' keys out of what is stored, shown and sent.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use regex::Regex;

pub const MASK: &str = "[key]";
const SHORTEST_SECRET: usize = 8;
/// From this length on, even plain words are a passphrase.
const SHORTEST_PASSPHRASE: usize = 20;

/// A few words, perhaps numbered, as in `lm-studio`, `sk-no-key-required` and `token-abc123`.
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    let word = "(?:[A-Z]?[a-z]{1,11}|[A-Z]{1,11})?[0-9]{0,4}";
    Regex::new(&format!("^{word}(?:[-_. ]{word})*$")).expect("the pattern is valid")
});

/// Clones are the same.
#[derive(Clone)]
pub struct Secrets {
    /// Longest first.
    keys: Vec<String>,
    has_masked: Arc<AtomicBool>,
}

impl Secrets {
    /// A server that needs no key is given some word for one. That is no secret, and masking it would mangle text.
    pub fn of(keys: impl IntoIterator<Item = String>) -> Self {
        let could_be_secret =
            |key: &String| key.len() >= SHORTEST_PASSPHRASE || key.len() >= SHORTEST_SECRET && !STAND_IN.is_match(key);
        let mut keys: Vec<String> = keys.into_iter().filter(could_be_secret).collect();
        keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        Self { keys, has_masked: Arc::default() }
    }

    /// Whether a key has been found in any text so far.
    pub fn has_masked(&self) -> bool {
        self.has_masked.load(Ordering::Relaxed)
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    pub fn longest(&self) -> usize {
        self.keys.first().map_or(0, String::len)
    }

    /// How much of `text` can be masked now, whatever follows it.
    pub fn safe_end(&self, text: &[u8]) -> usize {
        let near_the_end = text.len().saturating_sub(self.longest())..text.len();
        let is_key = |rest: &[u8]| self.keys.iter().any(|key| key.as_bytes() == rest);
        let starts_key = |rest: &[u8]| self.keys.iter().any(|key| key.as_bytes().starts_with(rest));
        let open = near_the_end.into_iter().find(|at| starts_key(&text[*at..]));
        let mut end = open.filter(|at| !is_key(&text[*at..])).unwrap_or(text.len());
        // Holding that back must not halve a whole key that ends in the same letters.
        for key in &self.keys {
            let straddles = |at: &usize| text[*at..].starts_with(key.as_bytes());
            end = (end.saturating_sub(key.len() - 1)..end).find(straddles).unwrap_or(end);
        }
        end
    }

    pub fn mask<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        self.keys.iter().fold(text.into(), |text, key| {
            if !text.contains(key) {
                return text;
            }
            self.has_masked.store(true, Ordering::Relaxed);
            text.replace(key, MASK).into()
        })
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.keys.iter().any(|key| text.contains(key))
    }

    pub fn is_key(&self, text: &str) -> bool {
        self.keys.iter().any(|key| key == text.trim())
    }
}

/// How often `text` has the mask where a key could stand. `map[key]`, `{[key]: 1}` and `let [key] = pair` are code.
pub fn masks_in(text: &str) -> usize {
    let stands_for_key = |(at, _): &(usize, &str)| {
        let (before, after) = (&text[..*at], &text[at + MASK.len()..]);
        let is_index = before.ends_with(|last: char| last.is_alphanumeric() || "_$])?.!".contains(last));
        !is_index && ![": ", " =", "("].iter().any(|code| after.starts_with(code))
    };
    text.match_indices(MASK).filter(stands_for_key).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_be_a_secret_is_masked() {
        let is_masked = |key: &str| Secrets::of([key.to_owned()]).mask(key) == MASK;
        for word in ["ollama", "lm-studio", "not-needed", "sk-no-key-required", "token-abc123", "password", "DUMMY_KEY"]
        {
            assert!(!is_masked(word), "{word}");
        }
        for key in ["4f9c2b7d1e8a", "sk-xKqPwzTbLm", "correct-horse-battery", "qwzxkvbnmplrtg", "key-0123456789"] {
            assert!(is_masked(key), "{key}");
        }
    }

    #[test]
    fn a_mask_is_told_from_code() {
        assert_eq!(masks_in("token=[key]\n\"Bearer [key]\" https://me:[key]@host"), 3);
        assert_eq!(masks_in("map[key] rows[0][key] get()[key] a?.[key] {[key]: 1} const [key] = pair"), 0);
    }
}
