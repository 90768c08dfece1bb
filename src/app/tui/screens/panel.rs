//! Text at the foot of the screen that waits for a key: a report, help, a confirmation or a question.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Effect, Screen};
use crate::tui::keys::{self, Action, Hint, Scope};
use crate::tui::text::{self, Row, Spans};
use crate::tui::theme;

/// Those of a panel that is only read.
pub const REPORT_SCOPES: &[Scope] = &[Scope::Report, Scope::Pager];
const MARGIN: usize = 2;

pub struct Panel {
    title: String,
    /// Each with how far its further rows are set in.
    lines: Vec<(Spans, usize)>,
    scopes: &'static [Scope],
    answers: Vec<(Action, Effect)>,
    /// The first so many lines, wrapped to `columns`. The others are wrapped when they are scrolled to.
    rows: Vec<Row>,
    wrapped: usize,
    columns: u16,
    top: usize,
    height: usize,
}

impl Panel {
    pub fn new(title: impl Into<String>, scopes: &'static [Scope]) -> Self {
        let (lines, answers, rows) = Default::default();
        Self { title: title.into(), lines, scopes, answers, rows, wrapped: 0, columns: 0, top: 0, height: 0 }
    }

    pub fn report(title: &str, text: &str) -> Self {
        Self::new(title, REPORT_SCOPES).text(text, |_| theme::PLAIN)
    }

    pub fn confirm(question: impl Into<String>, text: &str, effect: Effect) -> Self {
        Self::new(question, &[Scope::Confirm]).text(text, |_| theme::PLAIN).answer(Action::Yes, effect)
    }

    /// Adds stored text, each line in the style that `style` gives it.
    pub fn text(mut self, text: &str, style: impl Fn(&str) -> Style) -> Self {
        let line = |line: &str| (vec![Span::styled(line.to_owned(), style(line))], 0);
        self.lines.extend(text::printable(text).lines().map(line));
        self
    }

    pub fn line(mut self, spans: Spans, hang: usize) -> Self {
        self.lines.push((spans, hang));
        self
    }

    pub fn answer(mut self, action: Action, effect: Effect) -> Self {
        self.answers.push((action, effect));
        self
    }

    /// Whether it had more than fitted, when it was last drawn.
    pub fn overflows(&self) -> bool {
        self.wrapped < self.lines.len() || self.rows.len() > self.height
    }

    fn wrap(&mut self, columns: u16, rows: usize) {
        if std::mem::replace(&mut self.columns, columns) != columns {
            self.rows = Vec::new();
            self.wrapped = 0;
        }
        while self.rows.len() < rows
            && let Some((spans, hang)) = self.lines.get(self.wrapped)
        {
            let (margin, columns) = (Span::raw(" ".repeat(MARGIN)), usize::from(columns));
            self.rows.extend(match spans.split_first() {
                Some((term, rest)) if *hang > 0 && *hang < columns / 2 => {
                    let first = [vec![margin], text::pad(vec![term.clone()], *hang)].concat();
                    text::hang(&first, &[Span::raw(" ".repeat(MARGIN + hang))], rest.to_vec(), columns)
                }
                _ => text::hang(std::slice::from_ref(&margin), std::slice::from_ref(&margin), spans.clone(), columns),
            });
            self.wrapped += 1;
        }
    }
}

impl Screen for Panel {
    fn scopes(&self) -> &'static [Scope] {
        self.scopes
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        let page = self.height.saturating_sub(1).max(1).cast_signed();
        match action {
            Action::Back => return Some(Effect::Close),
            Action::Up => self.scroll(-1),
            Action::Down => self.scroll(1),
            Action::PageUp => self.scroll(-page),
            Action::PageDown => self.scroll(page),
            Action::Top => self.top = 0,
            Action::Bottom => self.top = usize::MAX,
            _ => {
                let answer = self.answers.iter().position(|(answer, _)| *answer == action)?;
                return Some(self.answers.swap_remove(answer).1.after_closing());
            }
        }
        None
    }

    fn hints(&self) -> Vec<Hint> {
        let has_answer = |action| self.answers.iter().any(|(answer, _)| *answer == action);
        let unanswered: Vec<&str> = Scope::Files
            .bindings()
            .iter()
            .filter(|binding| !has_answer(binding.action))
            .map(|binding| binding.hint)
            .collect();
        keys::hints(self.scopes).into_iter().filter(|(_, hint)| !unanswered.contains(hint)).collect()
    }

    fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    fn height(&mut self, within: Rect) -> Option<usize> {
        self.wrap(within.width, within.height.into());
        Some(self.rows.len() + 1)
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, _focused: bool) {
        let heading = text::take_top(&mut area, 1);
        let height = usize::from(area.height);
        self.wrap(area.width, self.top.saturating_add(height + 1));
        self.top = self.top.min(self.rows.len().saturating_sub(height));
        self.height = height;
        let below = self.rows.len().saturating_sub(self.top + height) + self.lines.len() - self.wrapped;
        let more = (below > 0).then(|| Span::styled(format!("↓ {below} more · PageDown"), theme::NOTABLE));
        let title =
            text::rule(vec![text::span(&self.title, theme::TITLE)], more.into_iter().collect(), area.width.into());
        text::draw(frame.buffer_mut(), heading, [&title]);
        text::draw(frame.buffer_mut(), area, &self.rows[self.top..]);
    }
}
