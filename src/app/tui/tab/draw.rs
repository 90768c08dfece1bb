//! A tab's frame. From the bottom: the hints, the composer or a panel in its place, notices, and the transcript.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Clear;

use super::Tab;
use crate::host::Mode;
use crate::tui::keys::{self, Action, Hint, Scope};
use crate::tui::notices::Notice;
use crate::tui::screens::REPORT_SCOPES;
use crate::tui::text::{self, Row, Spans};
use crate::tui::theme;

const MOST_QUEUED_ROWS: usize = 3;
const OFFERS_BACKGROUND_AFTER: std::time::Duration = std::time::Duration::from_secs(2);
const LEAST_HINT_COLUMNS: usize = 21;
/// From this fullness on, the figure stands out: compaction is near.
const NEARLY_FULL_PERCENT: u64 = 60;

impl Tab {
    pub fn draw(&mut self, frame: &mut Frame, mut area: Rect) {
        let footer_rows = usize::from(area.height > 2);
        let footer = text::take_bottom(&mut area, footer_rows);
        text::draw(frame.buffer_mut(), footer, [&self.footer(footer.width.into())]);

        // Only the top screen shows, and if it is a panel, the nearest whole screen or the chat behind it.
        let panel_rows = self.screens.last_mut().and_then(|top| top.height(area));
        if let (Some(rows), Some(panel)) = (panel_rows, self.screens.last_mut()) {
            panel.draw(frame, text::take_bottom(&mut area, rows), true);
        }
        let has_panel = panel_rows.is_some();
        match self.screens.iter_mut().rposition(|screen| screen.height(area).is_none()) {
            Some(whole) => {
                self.draw_notices(frame, &mut area, Vec::new());
                self.screens[whole].draw(frame, area, !has_panel);
            }
            None => self.draw_chat(frame, area, has_panel),
        }
    }

    fn draw_chat(&mut self, frame: &mut Frame, mut area: Rect, has_panel: bool) {
        let columns = usize::from(area.width);
        let mut line_area = Rect::default();
        if !has_panel {
            let rows = self.composer.height(area.width, (area.height / 3).max(1));
            self.composer.draw(frame, text::take_bottom(&mut area, rows.into()), self.placeholder());
            line_area = text::take_bottom(&mut area, 1);
        }
        if let Some(question) = self.question.as_mut().filter(|_| !has_panel) {
            question.draw(frame, &mut area, !self.composer.is_empty());
        }
        let mut over = area;
        let standing = if has_panel { Vec::new() } else { self.standing_rows(columns) };
        self.draw_notices(frame, &mut area, standing);
        let gap = usize::from(area.height > 4);
        text::take_bottom(&mut area, gap);
        if self.transcript.end().is_some() {
            self.transcript.draw(frame.buffer_mut(), area);
        } else {
            text::draw(frame.buffer_mut(), area, &self.welcome(columns));
        }
        // After the transcript, which has only now worked out whether it is at its end.
        text::draw(frame.buffer_mut(), line_area, [&self.status_line(columns)]);
        if !line_area.is_empty() && self.composer.menu_height() > 0 {
            let mut menu = text::take_bottom(&mut over, self.composer.menu_height() + 1);
            frame.render_widget(Clear, menu);
            text::draw(
                frame.buffer_mut(),
                text::take_top(&mut menu, 1),
                [&text::rule(Vec::new(), Vec::new(), columns)],
            );
            self.composer.draw_menu(frame, menu);
        }
    }

    fn draw_notices(&self, frame: &mut Frame, area: &mut Rect, standing: Vec<Row>) {
        let rows = [self.notices.rows(area.width.into(), usize::from(area.height) / 2 + 1), standing].concat();
        text::draw(frame.buffer_mut(), text::take_bottom(area, rows.len()), &rows);
    }

    /// What is said for as long as it is so.
    fn standing_rows(&self, columns: usize) -> Vec<Row> {
        let retry_reason = self.activity.as_ref().and_then(|activity| activity.retry_reason()).map(Notice::warning);
        let is_recomposed =
            self.activity.is_none() && self.recomposed.as_ref().is_some_and(|prompt| *prompt == self.composer.text());
        let recomposed = is_recomposed.then(|| {
            Notice::info(format!(
                "Sending this starts a branch. {}, then /redo, goes back instead.",
                Scope::Chat.key(Action::Cancel)
            ))
        });
        let offer = (self.offers_to_continue() && !is_recomposed).then(|| {
            let when = if self.composer.is_empty() { "" } else { " on an empty prompt" };
            Notice::info(format!("The last turn was cut. {}{when} continues it.", Scope::Chat.key(Action::Accept)))
        });
        let plan = (self.has_plan() && self.composer.is_empty()).then(|| {
            let [accept, complete] = [Action::Accept, Action::Complete].map(|action| Scope::Chat.key(action));
            let mode = self.status().working_mode().name();
            Notice::info(format!("{accept} accepts the plan, and goes on in {mode}. {complete} hands it to /try."))
        });
        let attempts = self.attempts.as_ref().map(|table| {
            let running = table.attempts.iter().filter(|row| row.live.is_some()).count();
            Notice::info(format!("{running} of {} attempts are at work. /try shows them.", table.attempts.len()))
        });
        let mut rows: Vec<Row> = retry_reason
            .iter()
            .chain(&self.files_offer())
            .chain(&recomposed)
            .chain(&offer)
            .chain(&plan)
            .chain(&attempts)
            .flat_map(|notice| notice.rows(columns).into_iter().take(3))
            .collect();
        rows.extend(self.todo.current().map(|item| {
            let progress =
                Span::styled(format!("▌ {}/{} done · ", self.todo.done(), self.todo.items.len()), theme::QUIET);
            Row::from(text::shorten(vec![progress, text::span(&item.text, theme::PLAIN)], columns))
        }));
        let steering = self.runner.steering().map(|prompt| ("▌ next step: ", prompt));
        let waiting: Vec<(&str, &str)> =
            steering.chain(self.runner.queue().iter().map(|prompt| ("▌ queued: ", prompt.as_str()))).collect();
        for &(lead, prompt) in waiting.iter().take(MOST_QUEUED_ROWS) {
            let opening = text::span(&prompt[..prompt.floor_char_boundary(columns * 4)], theme::PLAIN);
            rows.push(text::shorten(vec![text::span(lead, theme::QUIET), opening], columns).into());
        }
        let more = waiting.len().saturating_sub(MOST_QUEUED_ROWS);
        rows.extend((more > 0).then(|| Row::from(Span::styled(format!("▌ and {more} more"), theme::QUIET))));
        rows
    }

    fn placeholder(&self) -> &'static str {
        match (&self.question, &self.activity) {
            (Some(_), _) => "Type a reason for refusing, or a prompt",
            (None, Some(_)) if self.attempts.is_some() => "What you type now waits for you to keep an attempt",
            (None, Some(_)) => "Type to steer it; Ctrl+Q queues for afterwards",
            (None, None) => "Type a prompt, / for commands, @ for files, ! for the shell",
        }
    }

    fn welcome(&self, columns: usize) -> Vec<Row> {
        let margin = [Span::raw("  ")];
        let line = |spans: Spans| text::hang(&margin, &margin, spans, columns);
        let version = Span::styled(concat!(" ", env!("CARGO_PKG_VERSION")), theme::QUIET);
        let folder = text::span(&self.sources.workspace.dir().to_string_lossy(), theme::QUIET);
        let advice = match self.status().session.as_ref().is_some_and(|session| session.has_nodes) {
            true => {
                "The path is empty, and the next prompt starts a branch. /redo goes back, and /tree shows the others."
            }
            false => {
                "Every word is saved as it appears. /undo takes a turn back, /tree shows every branch, and /help has the rest."
            }
        };
        let mut rows =
            [line(Vec::new()), line(vec![Span::styled("Shuvarie", theme::TITLE), version]), line(vec![folder])]
                .concat();
        rows.extend([line(Vec::new()), line(vec![Span::raw(advice)]), line(Vec::new())].concat());
        if self.lacks_model() {
            rows.extend(Notice::warning(self.about_echo()).rows(columns));
        }
        rows
    }

    /// The line above the composer.
    fn status_line(&self, columns: usize) -> Row {
        let left = match (&self.activity, &self.status().session) {
            (Some(_), _) if self.runner.is_interrupted() => vec![Span::styled("Interrupting…", theme::NOTABLE)],
            (Some(_), _) if self.question.is_some() => Vec::new(),
            (Some(activity), _) => activity.spans(),
            (None, Some(session)) => {
                let name = session.name.as_ref().map(|name| text::span(&format!("{name} · "), theme::NOTABLE));
                name.into_iter().chain([text::span(&session.title, theme::QUIET)]).collect()
            }
            (None, None) => Vec::new(),
        };
        let below = self.transcript.anchor().map(|_| format!("↓ more below · {}", Scope::Chat.key(Action::Back)));
        text::rule(left, below.map(|below| Span::styled(below, theme::NOTABLE)).into_iter().collect(), columns)
    }

    fn footer(&self, columns: usize) -> Row {
        let mut right = Vec::new();
        let mut hints = match (self.screens.last(), &self.question) {
            (Some(screen), question) => {
                right.extend(
                    question.as_ref().map(|_| Span::styled("a tool is waiting for your answer", theme::NOTABLE)),
                );
                screen.hints()
            }
            (None, Some(question)) => {
                right = self.settings(0);
                if question.is_ready() { keys::hints(&[Scope::Permission]) } else { Vec::new() }
            }
            (None, None) => {
                right = self.settings(
                    columns.saturating_sub(LEAST_HINT_COLUMNS * (1 + usize::from(self.status().runs_command()))),
                );
                if self.activity.is_some() { Vec::new() } else { keys::hints(&[Scope::Chat]) }
            }
        };
        if self.screens.is_empty() && self.activity.is_some() {
            hints.push(("Esc Esc", "interrupt"));
            let is_long = self.activity.as_ref().is_some_and(|activity| activity.lasted() > OFFERS_BACKGROUND_AFTER);
            hints.extend(
                (is_long && self.status().runs_command()).then(|| (Scope::Chat.key(Action::Background), "background")),
            );
        } else if self.scopes().len() > 1 && self.scopes() != REPORT_SCOPES {
            hints.insert(
                hints.len().saturating_sub(usize::from(!self.screens.is_empty())),
                (Scope::Everywhere.key(Action::Help), "keys"),
            );
        }
        let left = match self.armed {
            Some((Action::Back, _)) if self.activity.is_some() => {
                vec![Span::styled(" Esc again interrupts", theme::NOTABLE)]
            }
            Some((Action::Cancel, _)) => vec![Span::styled(" Ctrl+C again quits", theme::NOTABLE)],
            _ => fit_hints(hints, columns.saturating_sub(text::width_of(&right) + 1)),
        };
        text::spread(left, right, columns.saturating_sub(1))
    }

    /// As many as fit, the weightiest first.
    fn settings(&self, columns: usize) -> Spans {
        let status = self.status();
        let (mode, jobs) = (status.mode(), status.running_jobs());
        let model = if status.is_echo { "echo (offline)" } else { status.model.as_deref().unwrap_or("no model") };
        let fullness = self.fullness.filter(|_| status.session.is_some()).map(|fullness| {
            let style = if fullness.percent() >= NEARLY_FULL_PERCENT { theme::NOTABLE } else { theme::QUIET };
            Span::styled(
                format!("{}% of {}", fullness.percent(), crate::display::tokens(fullness.window.into())),
                style,
            )
        });
        let mode_style = match mode {
            Mode::Ask => theme::QUIET,
            Mode::Plan => theme::ACCENT,
            Mode::AutoEdit | Mode::Sandbox => theme::NOTABLE,
            Mode::Yolo => theme::BAD,
        };
        let settings = [
            Some(Span::styled(mode.name(), mode_style)),
            (jobs > 0).then(|| Span::styled(crate::display::count(jobs as u64, "job"), theme::NOTABLE)),
            Some(text::span(model, theme::QUIET)),
            status.scene.as_ref().map(|scene| text::span(scene, theme::QUIET)),
            fullness,
        ];
        let mut settings: Vec<Spans> = settings.into_iter().flatten().map(|setting| vec![setting]).collect();
        loop {
            let joined = settings.join(&Span::styled(" · ", theme::QUIET));
            if text::width_of(&joined) <= columns || settings.len() == 1 {
                return joined;
            }
            settings.pop();
        }
    }

    /// For the terminal's window.
    pub fn title(&self) -> String {
        let mark = if self.question.is_some() {
            "? "
        } else if self.activity.is_some() {
            "… "
        } else {
            ""
        };
        format!("{mark}{}", crate::display::clean_line(&self.name()))
    }

    fn name(&self) -> String {
        let folder = self.sources.workspace.dir().file_name().unwrap_or_default().to_string_lossy();
        let session = self.status().session.as_ref().map(|session| session.name.as_ref().unwrap_or(&session.title));
        session.map_or_else(|| folder.to_string(), |session| format!("{folder}: {session}"))
    }

    /// Its name in the strip of tabs, after a mark if it is busy or waits for an answer.
    pub fn label(&self, columns: usize) -> Spans {
        let mark = match (&self.question, &self.activity) {
            (Some(_), _) => Span::styled("? ", theme::NOTABLE.patch(theme::STRONG)),
            (_, Some(activity)) => Span::styled(format!("{} ", activity.spinner()), theme::ACCENT),
            _ if self.notices.has_error() => Span::styled("✗ ", theme::BAD),
            _ => Span::raw(""),
        };
        let name = self.name();
        text::shorten(vec![mark, text::span(&name, theme::PLAIN)], columns)
    }
}

/// Drops hints from the middle until they fit: the first ones matter most, and the last two are the ways out.
fn fit_hints(mut hints: Vec<Hint>, columns: usize) -> Spans {
    loop {
        let spans = hints
            .iter()
            .flat_map(|(key, word)| [Span::raw(format!(" {key}")), Span::styled(format!(" {word} "), theme::QUIET)]);
        let spans: Spans = spans.collect();
        if text::width_of(&spans) <= columns || hints.len() <= 1 {
            return spans;
        }
        hints.remove(hints.len().saturating_sub(3));
    }
}
