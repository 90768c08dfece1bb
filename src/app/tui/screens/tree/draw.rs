//! A row of the tree. The active path is the heavy line; a filled dot is one of its prompts.
//!
//! ```text
//! ● Add retries to the fetch helper
//! ┃ I'll read it first.
//! ┃   read_file src/fetch.rs
//! ┠─○ Use a fixed delay                1/2
//! ┃ ╰ Done.
//! ● Use exponential backoff            2/2
//! ┗ Done.                           ← leaf
//! ```

use ratatui::text::Span;
use shuvarie::{Exclusion, Kind};

use super::shape::{Line, Shape, View};
use crate::display;
use crate::host::reports::describe;
use crate::tui::text::{self, Row, Spans};
use crate::tui::theme;

pub struct Context<'a> {
    pub shape: &'a Shape,
    pub view: &'a View,
    /// The end of the branch that is marked for comparing.
    pub marked: Option<usize>,
}

impl Context<'_> {
    /// `next` is the line under it.
    pub fn row(&self, line: Line, next: Option<Line>, columns: usize) -> Row {
        let mut left = self.graph(line, next, columns);
        let entry = self.shape.entry(line.place);
        if let Some(label) = entry.label.as_deref().filter(|_| self.shape.is_first(line)) {
            let label = format!("[{label}] ");
            left.extend(text::highlight(&label, theme::NOTABLE, self.view.matches(&label)));
        }
        left.extend(self.words(line));
        text::spread(left, self.marks(line), columns)
    }

    fn graph(&self, line: Line, next: Option<Line>, columns: usize) -> Spans {
        let (shape, entry, row) = (self.shape, self.shape.entry(line.place), self.shape.row(line.place));
        let is_first = shape.is_first(line);
        let mut spans = Vec::new();
        for lane in (0..row.indent).rev().take(columns / 6).rev() {
            let is_active = lane == 0 && shape.leaf.is_some_and(|leaf| line.place < leaf);
            let glyph = match (row.starts_branch && is_first && lane + 1 == row.indent, is_active) {
                (true, true) => "┠─",
                (true, false) => "├─",
                (false, true) => "┃ ",
                (false, false) => "│ ",
            };
            spans.push(Span::styled(glyph, if is_active { theme::ACCENT } else { theme::QUIET }));
        }
        let ends = match self.view.is_filtered() {
            true => shape.subtree(line.place).len() == 1 && line.call == entry.calls().count().checked_sub(1),
            false => next.is_none_or(|next| !shape.subtree(line.place).contains(&next.place)),
        };
        let glyph = match (entry.kind, entry.active) {
            (Kind::Prompt, true) => "● ",
            (Kind::Prompt, false) => "○ ",
            (Kind::Summary, true) => "◆ ",
            (Kind::Summary, false) => "◇ ",
            _ if row.starts_branch && is_first => ["┬ ", "─ "][usize::from(ends)],
            (_, true) => ["┃ ", "┗ "][usize::from(ends)],
            (_, false) => ["│ ", "╰ "][usize::from(ends)],
        };
        spans.push(Span::styled(glyph, if entry.active { theme::ACCENT } else { theme::QUIET }));
        spans
    }

    fn words(&self, line: Line) -> Spans {
        let entry = self.shape.entry(line.place);
        let (lead, words, style) = match (line.call, entry.kind) {
            (Some(call), _) => ("  ↳ ", entry.calls().nth(call).unwrap_or_default(), theme::QUIET),
            (_, Kind::Summary) => ("summary: ", entry.preview(), theme::EMPHASIS),
            (_, Kind::Note) => ("note: ", entry.preview(), theme::QUIET),
            _ if entry.preview().is_empty() => ("(no text)", "", theme::QUIET),
            _ if self.shape.exclusions.of(entry.id) == Some(Exclusion::Whole) => ("", entry.preview(), theme::QUIET),
            (_, Kind::Prompt) => ("", entry.preview(), theme::STRONG),
            (_, Kind::Reply) => ("", entry.preview(), if entry.active { theme::PLAIN } else { theme::QUIET }),
        };
        [vec![Span::styled(lead, theme::QUIET)], text::highlight(words, style, self.view.matches(words))].concat()
    }

    fn marks(&self, line: Line) -> Spans {
        let (shape, place) = (self.shape, line.place);
        if !shape.is_first(line) {
            return Vec::new();
        }
        let below = shape.subtree(place);
        let is_folded =
            !self.view.is_filtered() && self.view.folded.contains(&shape.entry(place).id) && below.len() > 1;
        let stands_for =
            |other: Option<usize>| other.is_some_and(|other| other == place || is_folded && below.contains(&other));
        let count = shape.line_count(place);
        let marks = [
            count.map(|count| (format!("+{}", count.added), theme::GOOD)),
            count.map(|count| (format!("−{}", count.removed), theme::BAD)),
            shape.exclusions.of(shape.entry(place).id).map(|how| (describe::exclusion(how).to_owned(), theme::QUIET)),
            shape.entry(place).cut.then(|| ("cut".to_owned(), theme::BAD)),
            is_folded.then(|| (format!("▸ {} more", display::grouped(below.len() as u64 - 1)), theme::ACCENT)),
            stands_for(self.marked).then(|| ("marked".to_owned(), theme::NOTABLE)),
            shape.branch(place).map(|(rank, of)| (format!("{rank}/{of}"), theme::NOTABLE)),
            stands_for(shape.leaf).then(|| ("← leaf".to_owned(), theme::ACCENT)),
        ];
        marks.into_iter().flatten().map(|(mark, style)| Span::styled(format!(" {mark}"), style)).collect()
    }
}
