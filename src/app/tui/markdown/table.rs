//! Tables, with their cells wrapped where the screen is too narrow for them.

use pulldown_cmark::Alignment;
use ratatui::text::Span;

use crate::tui::text::{self, Spans};
use crate::tui::theme;

const GAP: usize = 3;
const NARROWEST: usize = 4;

pub struct Table {
    pub alignments: Vec<Alignment>,
    /// The first is the header.
    pub rows: Vec<Vec<Spans>>,
}

impl Table {
    pub fn lines(self, columns: usize) -> Vec<Spans> {
        let widths = self.widths(columns);
        let mut lines = Vec::new();
        for (index, row) in self.rows.into_iter().enumerate() {
            let cells: Vec<_> = row.into_iter().zip(&widths).map(|(cell, width)| text::wrap(cell, *width)).collect();
            for depth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let parts = cells.iter().zip(&widths).zip(&self.alignments);
                let parts = parts.map(|((cell, width), side)| align(cell.get(depth).cloned(), *width, *side));
                lines.push(parts.collect::<Vec<_>>().join(&Span::styled(" │ ", theme::QUIET)));
            }
            if index == 0 {
                let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
                lines.push(vec![Span::styled(rules.join("─┼─"), theme::QUIET)]);
            }
        }
        lines
    }

    /// Narrow columns get what they need, and the others share the rest.
    fn widths(&self, columns: usize) -> Vec<usize> {
        let count = self.alignments.len();
        let widest =
            |column| self.rows.iter().filter_map(|row| row.get(column)).map(|cell: &Spans| text::width_of(cell)).max();
        let mut widths: Vec<usize> = (0..count).map(|column| widest(column).unwrap_or(0)).collect();
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|column| widths[*column]);
        let mut room = columns.saturating_sub(GAP * count.saturating_sub(1));
        for (done, column) in order.into_iter().enumerate() {
            widths[column] = widths[column].min((room / (count - done)).max(NARROWEST));
            room = room.saturating_sub(widths[column]);
        }
        widths
    }
}

fn align(cell: Option<Spans>, width: usize, side: Alignment) -> Spans {
    let cell = cell.unwrap_or_default();
    let spare = width.saturating_sub(text::width_of(&cell));
    let before = match side {
        Alignment::Right => spare,
        Alignment::Center => spare / 2,
        Alignment::Left | Alignment::None => 0,
    };
    [vec![Span::raw(" ".repeat(before))], cell, vec![Span::raw(" ".repeat(spare - before))]].concat()
}
