//! The pane that shows what is selected in a list, and where it goes.

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use shuvarie::{Node, SessionId, SessionView};

use crate::job_thread::Pending;
use crate::tui::keys::Action;
use crate::tui::reader::{Reader, Sources};
use crate::tui::text::{self, Row, Spans};
use crate::tui::theme;
use crate::tui::transcript::{Entry, Focus, Transcript};

/// Under this height, a list has no rows to spare.
const LEAST_ROWS: u16 = 12;

/// `K` is what a preview can be of.
pub struct Preview<K> {
    reader: Reader,
    of: Option<K>,
    loading: Pending<Result<(Vec<Entry>, Focus)>>,
    transcript: Transcript,
}

impl<K: PartialEq> Preview<K> {
    pub fn new(sources: &Sources) -> Self {
        Self {
            reader: sources.quick.clone(),
            of: None,
            loading: Pending::default(),
            transcript: Transcript::new(sources),
        }
    }

    /// Shows the nodes that `read` gives, unless it is of `key` already.
    /// What was there stays until they come, so moving through a list does not flicker.
    pub fn show(
        &mut self,
        key: K,
        session: SessionId,
        focus: Focus,
        read: impl FnOnce(&SessionView) -> Result<Vec<Node>> + Send + 'static,
    ) {
        self.show_entries(key, session, focus, |session| {
            Ok(read(session)?.into_iter().map(|node| Entry::new(node, None)).collect())
        });
    }

    pub fn show_entries(
        &mut self,
        key: K,
        session: SessionId,
        focus: Focus,
        read: impl FnOnce(&SessionView) -> Result<Vec<Entry>> + Send + 'static,
    ) {
        if self.of.as_ref() != Some(&key) {
            self.of = Some(key);
            self.loading = self.reader.session(session, move |session| Ok((read(session)?, focus)));
        }
    }

    pub fn empty(&mut self) {
        self.outdate();
        self.transcript.show(None, None);
    }

    /// Has the next `show` read again.
    pub fn outdate(&mut self) {
        self.of = None;
        self.loading = Pending::default();
    }

    pub fn first_node(&self) -> Option<&Node> {
        self.transcript.nodes().next()
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::PreviewUp => self.transcript.scroll(-3),
            Action::PreviewDown => self.transcript.scroll(3),
            _ => {}
        }
    }

    pub fn poll(&mut self) -> Result<()> {
        if let Some((entries, focus)) = self.loading.take().transpose()? {
            self.transcript.show_excerpt(entries, focus);
        }
        Ok(())
    }

    /// Takes its share of `area`: the right side from `beside_from` columns on, else the bottom if there is room.
    pub fn draw(&mut self, buffer: &mut Buffer, area: &mut Rect, beside_from: u16, title: Spans) {
        let pane = if area.width >= beside_from {
            let mut pane = *area;
            *area = text::take_left(&mut pane, usize::from(area.width) * 3 / 5);
            let border = Row::from(Span::styled("│", theme::QUIET));
            text::draw(buffer, text::take_left(&mut pane, 2), std::iter::repeat(&border));
            let title = Row::from(text::shorten(title, pane.width.into()));
            text::draw(buffer, text::take_top(&mut pane, 1), [&title]);
            pane
        } else if area.height >= LEAST_ROWS {
            let mut pane = text::take_bottom(area, usize::from(area.height) * 2 / 5 + 1);
            text::draw(buffer, text::take_top(&mut pane, 1), [&text::rule(title, Vec::new(), area.width.into())]);
            pane
        } else {
            return;
        };
        self.transcript.draw(buffer, pane);
    }
}

/// What stands in the place of a list that has no rows.
pub fn draw_message(buffer: &mut Buffer, area: Rect, message: &str) {
    text::draw(buffer, area, &text::paragraphs(message, theme::QUIET, &[Span::raw("  ")], area.width.into()));
}
