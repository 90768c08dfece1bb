//! Keeps the providers' keys out of what is stored, shown and sent.

use std::borrow::Cow;

pub const MASK: &str = "[key]";
/// A shorter key is a placeholder, and masking it would mangle ordinary text.
const SHORTEST_SECRET: usize = 8;

/// Longest first.
#[derive(Clone)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(keys: impl IntoIterator<Item = String>) -> Self {
        let mut keys: Vec<String> = keys.into_iter().filter(|key| key.len() >= SHORTEST_SECRET).collect();
        keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        Self(keys)
    }

    pub fn keys(&self) -> &[String] {
        &self.0
    }

    pub fn longest(&self) -> usize {
        self.0.first().map_or(0, String::len)
    }

    /// How much of `text` can be masked now, whatever follows it.
    pub fn safe_end(&self, text: &[u8]) -> usize {
        let near_the_end = text.len().saturating_sub(self.longest())..text.len();
        let is_key = |rest: &[u8]| self.0.iter().any(|key| key.as_bytes() == rest);
        let starts_key = |rest: &[u8]| self.0.iter().any(|key| key.as_bytes().starts_with(rest));
        let open = near_the_end.into_iter().find(|at| starts_key(&text[*at..]));
        let mut end = open.filter(|at| !is_key(&text[*at..])).unwrap_or(text.len());
        // Holding that back must not halve a whole key that ends in the same letters.
        for key in &self.0 {
            let straddles = |at: &usize| text[*at..].starts_with(key.as_bytes());
            end = (end.saturating_sub(key.len() - 1)..end).find(straddles).unwrap_or(end);
        }
        end
    }

    pub fn mask<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        self.0
            .iter()
            .fold(text.into(), |text, key| if text.contains(key) { text.replace(key, MASK).into() } else { text })
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|key| text.contains(key))
    }

    pub fn is_key(&self, text: &str) -> bool {
        self.0.iter().any(|key| key == text.trim())
    }
}
