//! Attempts side by side, as they work and once they are ranked.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::compare::Compare;
use super::{Effect, Screen, Viewer};
use crate::display;
use crate::host::attempts::{Attempt, Table, Verdict};
use crate::host::commands::keep::Keep;
use crate::host::reports::attempts;
use crate::job_thread::Pending;
use crate::tui::keys::{self, Action, Hint, Scope};
use crate::tui::notices::Notice;
use crate::tui::reader::Sources;
use crate::tui::text::{self, Row};
use crate::tui::theme;

const NARROWEST_CARD: usize = 24;
const BORDER: usize = 3;

pub struct Attempts {
    sources: Sources,
    table: Table,
    selected: usize,
    /// Until the user has chosen, the selection goes to the best once all have ended.
    has_chosen: bool,
    marked: Option<usize>,
    opening: Pending<Result<Effect>>,
}

impl Attempts {
    pub fn new(sources: &Sources, table: &Table) -> Self {
        let (sources, opening) = (sources.clone(), Pending::default());
        let mut screen = Self { sources, table: table.clone(), selected: 0, has_chosen: false, marked: None, opening };
        screen.follow_attempts(table);
        screen
    }

    fn rival(&self) -> Option<&Attempt> {
        let others = self.table.attempts.iter().enumerate().filter(|(index, _)| *index != self.selected);
        others
            .min_by_key(|(index, row)| (Some(*index) != self.marked, row.rank.is_none(), row.rank))
            .map(|(_, row)| row)
    }

    fn card(&self, index: usize, columns: usize, height: usize) -> Vec<Row> {
        let row = &self.table.attempts[index];
        let line =
            |said: &str, style| Row::from(text::shorten(vec![Span::raw("  "), text::span(said, style)], columns));
        let wrapped = |said: &str, style| text::paragraphs(said, style, &[Span::raw("  ")], columns);
        let mark = if index == self.selected {
            "› "
        } else if self.marked == Some(index) {
            "• "
        } else {
            "  "
        };
        let name = vec![Span::raw(mark), text::span(&format!("{} {}", row.attempt, row.model), theme::STRONG)];
        let rank = row.rank.filter(|_| !self.table.is_running()).map(|rank| format!("#{rank} ")).unwrap_or_default();
        let time = row.findings.duration_ms.map(display::duration);
        let cost = row.findings.cost.map(|_| attempts::cost(row));
        let figures = Vec::from_iter([attempts::size(row)].into_iter().chain(cost).chain(time)).join(" · ");

        let mut rows = vec![text::shorten(name, columns).into(), line(&figures, theme::QUIET)];
        rows.extend(wrapped(&(rank + &attempts::standing(row)), style_of(row)));
        rows.push(Row::default());
        let room = height.saturating_sub(rows.len());
        match &row.live {
            Some(live) => rows.extend(
                live.calls[live.calls.len().saturating_sub(room)..].iter().map(|call| line(call, theme::PLAIN)),
            ),
            None => rows.extend(row.findings.files.iter().map(|file| line(file, theme::PLAIN))),
        }
        rows
    }
}

fn style_of(row: &Attempt) -> Style {
    match row.findings.verdict {
        _ if row.live.is_some() => theme::ACCENT,
        Verdict::Passed if row.findings.flags.is_empty() => theme::GOOD,
        Verdict::Passed | Verdict::PassedOwnTests | Verdict::Unchecked => theme::NOTABLE,
        Verdict::Failed | Verdict::Cut | Verdict::Unchanged => theme::BAD,
    }
}

impl Screen for Attempts {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Attempts]
    }

    fn hints(&self) -> Vec<Hint> {
        let mut hints = keys::hints(self.scopes());
        hints.retain(|(key, _)| {
            self.table.attempts[self.selected].live.is_some() || *key != Scope::Attempts.key(Action::Stop)
        });
        hints
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        let (row, count) = (&self.table.attempts[self.selected], self.table.attempts.len());
        self.has_chosen = true;
        match action {
            Action::Back => return Some(Effect::Close),
            Action::Keep => return Some(Effect::run(Keep::attempt(row.attempt))),
            Action::Compare => {
                let compare = |rival: &Attempt| {
                    Effect::open(Compare::new(&self.sources, self.table.session, [rival.end, row.end]))
                };
                return Some(self.rival().map_or(Effect::Say(Notice::info("There is no other attempt.")), compare));
            }
            Action::Open => {
                let (sources, prompt) = (self.sources.clone(), row.prompt);
                let open = move |view: &shuvarie::SessionView| {
                    Ok(Effect::open(Viewer::watching_branch(&sources, &view.info()?, prompt)))
                };
                self.opening = self.sources.quick.session(self.table.session, open);
            }
            Action::Stop => row.live.iter().for_each(|live| live.stop.fire()),
            Action::Mark => self.marked = Some(self.selected).filter(|selected| Some(*selected) != self.marked),
            Action::Down => self.selected = (self.selected + 1) % count,
            Action::Up => self.selected = (self.selected + count - 1) % count,
            _ => {}
        }
        None
    }

    fn scroll(&mut self, _rows: isize) {}

    fn poll(&mut self) -> Result<Option<Effect>> {
        self.opening.take().transpose()
    }

    fn follow_attempts(&mut self, table: &Table) -> bool {
        self.table = table.clone();
        let best = table
            .attempts
            .iter()
            .position(|row| row.rank == Some(1))
            .filter(|_| !self.has_chosen && !table.is_running());
        self.selected = best.unwrap_or(self.selected).min(table.attempts.len() - 1);
        true
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, _focused: bool) {
        let (buffer, count, width) = (frame.buffer_mut(), self.table.attempts.len(), usize::from(area.width));
        let fitting = ((width + BORDER) / (NARROWEST_CARD + BORDER)).clamp(1, count);
        let first = (self.selected + 1).saturating_sub(fitting);
        let about = attempts::untouched(&self.table).or_else(|| {
            Some(format!("Checking `{}`…", self.table.check.as_ref()?)).filter(|_| self.table.is_running())
        });
        let title = [Span::styled("Attempts", theme::TITLE)]
            .into_iter()
            .chain(about.map(|about| text::span(&format!(" · {about}"), theme::QUIET)));
        let shown = (fitting < count)
            .then(|| Span::styled(format!("{}–{} of {count}", first + 1, first + fitting), theme::NOTABLE));
        text::draw(buffer, text::take_top(&mut area, 1), [&text::rule(title.collect(), Vec::from_iter(shown), width)]);

        let columns = ((width + BORDER) / fitting).saturating_sub(BORDER);
        for index in first..first + fitting {
            if index > first {
                let border = Row::from(Span::styled(" │", theme::QUIET));
                text::draw(buffer, text::take_left(&mut area, BORDER), std::iter::repeat(&border));
            }
            let mut pane = text::take_left(&mut area, columns);
            text::draw(buffer, pane, &self.card(index, columns, pane.height.into()));
            if index == self.selected {
                theme::select(buffer, text::take_top(&mut pane, 1));
            }
        }
    }
}
