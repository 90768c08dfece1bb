//! Keeps the providers' keys out of what is stored, shown and sent.

use std::borrow::Cow;

pub const MASK: &str = "[key]";

/// Longest first.
#[derive(Clone)]
pub struct Secrets(pub(super) Vec<String>);

impl Secrets {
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
