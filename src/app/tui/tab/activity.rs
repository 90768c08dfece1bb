//! What a busy tab is doing, in a few words.

use std::time::{Duration, Instant};

use ratatui::text::Span;
use shuvarie::Delta;

use crate::host::Event;
use crate::host::reports::describe;
use crate::tui::text::Spans;
use crate::tui::theme;

/// How often the spinner turns.
pub const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

pub struct Activity {
    since: Instant,
    stage: Stage,
}

enum Stage {
    Doing(&'static str),
    Retrying { at: Instant, attempt: u32, most: u32, reason: String },
}

impl Activity {
    pub fn new(doing: &'static str) -> Self {
        Self { since: Instant::now(), stage: Stage::Doing(doing) }
    }

    pub fn follow(&mut self, event: &Event) {
        self.stage = match event {
            Event::Requesting => Stage::Doing(describe::WAITING),
            Event::Compacting => Stage::Doing(describe::COMPACTING),
            Event::Retrying { reason, attempt, most, wait } => {
                Stage::Retrying { at: Instant::now() + *wait, attempt: *attempt, most: *most, reason: reason.clone() }
            }
            Event::Progress { doing, .. } => Stage::Doing(doing),
            Event::CallStarted(_) => Stage::Doing("Running a tool"),
            Event::Streamed(deltas) => match deltas.last() {
                Some(Delta::Text(_)) => Stage::Doing("Writing"),
                Some(Delta::Reasoning(_)) => Stage::Doing("Thinking"),
                _ => return,
            },
            _ => return,
        };
    }

    pub fn lasted(&self) -> Duration {
        self.since.elapsed()
    }

    /// Why the last request is being made again.
    pub fn retry_reason(&self) -> Option<&str> {
        if let Stage::Retrying { reason, .. } = &self.stage { Some(reason) } else { None }
    }

    pub fn spinner(&self) -> &'static str {
        SPINNER[(self.since.elapsed().as_millis() / TICK.as_millis()) as usize % SPINNER.len()]
    }

    pub fn spans(&self) -> Spans {
        let (what, detail) = match &self.stage {
            Stage::Doing(doing) => ((*doing).to_owned(), clock(self.since.elapsed().as_secs())),
            Stage::Retrying { at, attempt, most, .. } => {
                let left = at.saturating_duration_since(Instant::now()).as_secs_f32().ceil() as u64;
                let what = if left == 0 { "Retrying".to_owned() } else { format!("Retrying in {}", clock(left)) };
                (what, format!("({attempt} of {most})"))
            }
        };
        vec![Span::styled(format!("{} {what} ", self.spinner()), theme::ACCENT), Span::styled(detail, theme::QUIET)]
    }
}

fn clock(seconds: u64) -> String {
    if seconds < 60 { format!("{seconds}s") } else { crate::display::duration(seconds * 1000) }
}
