//! What the next request holds, with the nodes that take most of it, to exclude one.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use shuvarie::Exclusion;

use super::{Effect, Panel, Screen};
use crate::host::commands::exclude::Exclude;
use crate::host::reports::describe;
use crate::host::words::NodeName;
use crate::host::{ContextReport, Weight};
use crate::tui::keys::{Action, Scope};
use crate::tui::list::List;
use crate::tui::{text, theme};

pub struct Heaviest {
    report: Panel,
    weights: Vec<Weight>,
    lines: Vec<String>,
    list: List,
}

impl Heaviest {
    pub fn new(report: &ContextReport) -> Self {
        let mut list = List::default();
        list.restart(report.heaviest.len());
        Self {
            report: Panel::report("Context", &describe::context(report)),
            weights: report.heaviest.clone(),
            lines: describe::heaviest(report),
            list,
        }
    }

    fn list_height(&self) -> usize {
        if self.lines.is_empty() { 0 } else { self.lines.len() + 1 }
    }
}

impl Screen for Heaviest {
    fn scopes(&self) -> &'static [Scope] {
        if self.lines.is_empty() { self.report.scopes() } else { &[Scope::Heaviest] }
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        let exclusion = match action {
            Action::Exclude => Exclusion::Whole,
            Action::ExcludeResults => Exclusion::Results,
            Action::Up | Action::Down if self.list.act(action) => return None,
            _ => return self.report.act(action),
        };
        let node = self.weights.get(self.list.selected)?.node;
        Some(
            Effect::run(Exclude { node: NodeName::Id(node), results: exclusion == Exclusion::Results }).after_closing(),
        )
    }

    fn scroll(&mut self, rows: isize) {
        self.list.step(rows.signum());
    }

    fn height(&mut self, within: Rect) -> Option<usize> {
        Some(self.report.height(within)? + self.list_height())
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, focused: bool) {
        let rows = self.list_height().min(usize::from(area.height) / 2);
        let mut below = text::take_bottom(&mut area, rows);
        self.report.draw(frame, area, focused);
        let title = text::rule(vec![Span::styled("Heaviest, in tokens", theme::TITLE)], Vec::new(), below.width.into());
        text::draw(frame.buffer_mut(), text::take_top(&mut below, 1), [&title]);
        self.list.draw(frame.buffer_mut(), below, |row, columns| {
            text::shorten(vec![text::span(&self.lines[row], theme::PLAIN)], columns).into()
        });
    }
}
