//! A selection in a list of any length, of which only the rows on screen are made.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::keys::Action;
use super::text::{self, Row};
use super::theme;

/// Rows kept in view beyond the selection.
const CONTEXT_ROWS: usize = 2;

#[derive(Default)]
pub struct List {
    pub selected: usize,
    length: usize,
    top: usize,
    height: usize,
    centres: bool,
}

impl List {
    /// For a list that has changed and should be read from its start.
    pub fn restart(&mut self, length: usize) {
        self.length = length;
        self.selected = 0;
        self.top = 0;
    }

    /// For a list that has changed around the row `selected`, which stays where it is on screen if it can.
    pub fn change(&mut self, length: usize, selected: usize) {
        let selected = selected.min(length.saturating_sub(1));
        self.top = selected.saturating_sub(self.selected.saturating_sub(self.top));
        self.length = length;
        self.selected = selected;
    }

    /// Selects a row, in the middle of the screen if it is not in view.
    pub fn jump_to(&mut self, row: usize) {
        self.selected = row.min(self.length.saturating_sub(1));
        self.centres = !(self.top..self.top + self.height).contains(&self.selected);
    }

    pub fn step(&mut self, rows: isize) {
        self.selected = self.selected.saturating_add_signed(rows).min(self.length.saturating_sub(1));
    }

    /// Does what a key that moves the selection asks, and returns whether it was one.
    pub fn act(&mut self, action: Action) -> bool {
        let page = self.height.saturating_sub(1).max(1).cast_signed();
        self.step(match action {
            Action::Up => -1,
            Action::Down => 1,
            Action::PageUp => -page,
            Action::PageDown => page,
            Action::Top => isize::MIN,
            Action::Bottom => isize::MAX,
            _ => return false,
        });
        true
    }

    /// `row` makes the row of an index, for a width. Returns where the selected one was drawn.
    pub fn draw(&mut self, buffer: &mut Buffer, mut area: Rect, mut row: impl FnMut(usize, usize) -> Row) -> Rect {
        self.height = area.height.into();
        if std::mem::take(&mut self.centres) {
            self.top = self.selected.saturating_sub(self.height / 2);
        }
        let context = CONTEXT_ROWS.min(self.height.saturating_sub(1) / 2);
        self.top = self.top.max((self.selected + context + 1).saturating_sub(self.height));
        self.top = self.top.min(self.selected.saturating_sub(context)).min(self.length.saturating_sub(self.height));

        let mut selected = Rect::default();
        for index in self.top..self.length.min(self.top + self.height) {
            let whole = text::take_top(&mut area, 1);
            let mut line = whole;
            let gutter = text::take_left(&mut line, 2);
            text::draw(buffer, line, [&row(index, usize::from(line.width).saturating_sub(1))]);
            if index == self.selected {
                text::draw(buffer, gutter, [&Row::from(Span::raw("›"))]);
                theme::select(buffer, whole);
                selected = line;
            }
        }
        selected
    }
}
