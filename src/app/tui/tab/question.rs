//! A tool call that waits for the user's leave.
//!
//! A question can come in the middle of a word, so no key that types, and no Enter by itself, answers it. An answer is
//! a chord, or an arrow and then Enter.

use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::display::exposed;
use crate::host::{Access, Question, TurnId};
use crate::tui::keys::{Action, Scope};
use crate::tui::screens::{Panel, Screen};
use crate::tui::text::{self, Row};
use crate::tui::theme;

pub const SCOPES: &[Scope] = &[Scope::Permission];
/// Sooner than this, a key was meant for what was on screen before.
const READY_AFTER: Duration = Duration::from_millis(300);

pub struct Asking {
    pub turn: TurnId,
    pub panel: Panel,
    /// What allowing it for the session would grant, if it can be.
    grants: Option<String>,
    choices: Vec<Action>,
    /// An index into those.
    selected: Option<usize>,
    /// When it was first drawn.
    shown_at: Option<Instant>,
}

impl Asking {
    pub fn new(question: &Question) -> Self {
        let deed = match question.access {
            Access::Run => "run this command",
            Access::RunSandboxed => "run this command in the sandbox",
            Access::Use => "run with these arguments",
            Access::Read => "read this",
            Access::Write | Access::WriteControl => "write this file",
        };
        let mut panel = Panel::new(format!("Allow {} to {deed}?", question.tool), SCOPES);
        for caution in question.cautions() {
            panel = panel.line(vec![text::span(caution, theme::NOTABLE)], 0);
        }
        let changes = text::hunks(question.diff.as_deref().unwrap_or_default());
        let panel =
            panel.text(&exposed(&question.subject), |_| theme::STRONG).text(&exposed(changes), text::diff_style);
        let offered = [
            (Action::Yes, true),
            (Action::Always, !question.grants.is_empty()),
            (Action::ForProject, question.can_be_kept()),
            (Action::Sandbox, question.offers_sandbox),
            (Action::No, true),
        ];
        let choices = offered.into_iter().filter(|(_, is_offered)| *is_offered).map(|(choice, _)| choice).collect();
        Self { turn: question.turn, panel, grants: question.granted(), choices, selected: None, shown_at: None }
    }

    pub fn is_ready(&self) -> bool {
        self.shown_at.is_some_and(|at| at.elapsed() >= READY_AFTER)
    }

    /// When it starts to take keys, if that is still to come.
    pub fn deadline(&self) -> Option<Instant> {
        self.shown_at.map(|at| at + READY_AFTER).filter(|ready| *ready > Instant::now())
    }

    /// The choice that `action` makes, if it makes one.
    pub fn act(&mut self, action: Action) -> Option<Action> {
        let choices = self.choices.clone();
        let last = choices.len() - 1;
        match action {
            _ if !self.is_ready() => {}
            Action::Down => self.selected = Some(self.selected.map_or(0, |at| last.min(at + 1))),
            Action::Up => self.selected = Some(self.selected.map_or(last, |at| at.saturating_sub(1))),
            Action::Accept => return self.selected.map(|at| choices[at]),
            chord => return choices.into_iter().find(|choice| *choice == chord),
        }
        None
    }

    pub fn has_selection(&self) -> bool {
        self.selected.is_some()
    }

    /// Whoever goes on typing means the next Enter for their text.
    pub fn deselect(&mut self) {
        self.selected = None;
    }

    /// Takes the rows that it needs from the foot of `area`. With `has_draft`, a refusal would carry that text.
    pub fn draw(&mut self, frame: &mut Frame, area: &mut Rect, has_draft: bool) {
        self.shown_at.get_or_insert_with(Instant::now);
        let most = (usize::from(area.height) * 3 / 4).max(2);
        let choices = self.choice_rows(area.width.into(), has_draft);
        text::draw(frame.buffer_mut(), text::take_bottom(area, choices.len()), &choices);
        let rows = self.panel.height(*area).unwrap_or(0).min(most.saturating_sub(choices.len()).max(2));
        self.panel.draw(frame, text::take_bottom(area, rows), true);
    }

    fn choice_rows(&self, columns: usize, has_draft: bool) -> Vec<Row> {
        let mut rows = vec![Row::default()];
        for (index, choice) in self.choices.iter().copied().enumerate() {
            let meaning = match (choice, &self.grants) {
                (Action::Always, Some(grants)) => format!("Allow {grants} for this session"),
                (Action::ForProject, _) => "Allow that in this project from now on".to_owned(),
                (Action::Sandbox, _) => "Run it in a sandbox, where commands and edits need no question".to_owned(),
                (Action::No, _) if has_draft => "Refuse, and tell the model what you have typed".to_owned(),
                (Action::No, _) => "Refuse".to_owned(),
                _ => "Allow it once".to_owned(),
            };
            let is_selected = self.selected == Some(index);
            let key = format!("{} {}  ", if is_selected { "›" } else { " " }, Scope::Permission.key(choice));
            let indent = [Span::raw(" ".repeat(text::width(&key)))];
            let key = [Span::styled(key, if self.is_ready() { theme::ACCENT } else { theme::QUIET })];
            let meaning = text::span(&meaning, if is_selected { theme::SELECTED } else { theme::PLAIN });
            rows.extend(text::hang(&key, &indent, vec![meaning], columns));
        }
        rows
    }
}
