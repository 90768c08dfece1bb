//! What the interface has to say that is no part of the session.

use ratatui::text::Span;

use super::text::{self, Row};
use super::theme;
use crate::explain::explain;

const MOST_NOTICES: usize = 4;
/// A provider's error can be a whole web page.
const MOST_BYTES: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    tone: Tone,
    text: String,
    next_step: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tone {
    Info,
    Warning,
    Error,
}

impl Notice {
    pub fn info(text: impl Into<String>) -> Self {
        Self { tone: Tone::Info, text: text.into(), next_step: None }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self { tone: Tone::Warning, ..Self::info(text) }
    }

    pub fn error(error: &anyhow::Error) -> Self {
        let explained = explain(error);
        Self { tone: Tone::Error, text: explained.message, next_step: explained.hint }
    }

    /// This, after some words on what it means.
    pub fn headed(self, heading: &str) -> Self {
        Self { text: format!("{heading}: {}", self.text), ..self }
    }

    pub fn rows(&self, columns: usize) -> Vec<Row> {
        let (glyph, style) = match self.tone {
            Tone::Info => (Span::styled("• ", theme::ACCENT), theme::PLAIN),
            Tone::Warning => (Span::styled("! ", theme::NOTABLE), theme::NOTABLE),
            Tone::Error => (Span::styled("✗ ", theme::BAD), theme::BAD),
        };
        let (indent, said) = ([Span::raw("  ")], &self.text[..self.text.floor_char_boundary(MOST_BYTES)]);
        let mut rows = text::paragraphs(said, style, &indent, columns);
        rows.iter_mut().take(1).for_each(|first| first.spans[0] = glyph.clone());
        rows.extend(self.next_step.iter().flat_map(|step| text::paragraphs(step, theme::PLAIN, &indent, columns)));
        rows
    }
}

#[derive(Default)]
pub struct Notices {
    passing: Vec<Notice>,
    /// Why nothing can be saved. It stays until something has been.
    pub not_saving: Option<Notice>,
}

impl Notices {
    pub fn add(&mut self, notice: Notice) {
        self.passing.retain(|earlier| *earlier != notice);
        self.passing.push(notice);
        self.passing.drain(..self.passing.len().saturating_sub(MOST_NOTICES));
    }

    pub fn has_error(&self) -> bool {
        self.passing.iter().chain(&self.not_saving).any(|notice| notice.tone == Tone::Error)
    }

    pub fn dismiss(&mut self) {
        self.passing.clear();
    }

    /// The newest that fit in `most` rows.
    pub fn rows(&self, columns: usize, most: usize) -> Vec<Row> {
        let mut rows: Vec<Row> = Vec::new();
        for notice in self.passing.iter().chain(&self.not_saving).rev() {
            let own = notice.rows(columns);
            if rows.is_empty() || rows.len() + own.len() <= most {
                rows.splice(..0, own);
            }
        }
        rows.truncate(most);
        rows
    }
}
