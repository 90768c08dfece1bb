//! Searching every session and branch while the user types.

use anyhow::Result;
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use shuvarie::{Hit, Kind, NodeId, SessionId};

use super::preview::{Preview, draw_message};
use super::viewer::Viewer;
use super::{Effect, Screen};
use crate::display;
use crate::host::Interrupt;
use crate::host::filters::Filters;
use crate::host::reports::describe;
use crate::host::reports::semantic::Embedder;
use crate::job_thread::Pending;
use crate::tui::editor::Editor;
use crate::tui::keys::{self, Action, Hint, Scope};
use crate::tui::list::List;
use crate::tui::reader::Sources;
use crate::tui::text::{self, Row};
use crate::tui::theme;
use crate::tui::transcript::Focus;

const MOST_HITS: usize = 100;
const PREVIEW_BESIDE_FROM: u16 = 170;

pub struct Search {
    sources: Sources,
    query: Editor,
    all_workspaces: bool,
    by_meaning: bool,
    hits: Vec<Hit>,
    searching: Pending<Result<Vec<Hit>>>,
    /// Stops a search by meaning, which may have much to embed first.
    interrupt: Interrupt,
    /// Enter came before the hits did.
    opens_when_found: bool,
    list: List,
    preview: Preview<(SessionId, NodeId)>,
}

impl Search {
    pub fn new(sources: &Sources, query: &str) -> Self {
        let mut search = Self {
            sources: sources.clone(),
            query: Editor::field(query),
            all_workspaces: false,
            by_meaning: false,
            hits: Vec::new(),
            searching: Pending::default(),
            interrupt: Interrupt::default(),
            opens_when_found: false,
            list: List::default(),
            preview: Preview::new(sources),
        };
        search.edited();
        search
    }

    fn open(&self) -> Option<Effect> {
        let hit = self.hits.get(self.list.selected)?;
        Some(Effect::open(Viewer::at(&self.sources, &hit.session, hit.node, focus(hit))))
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        self.interrupt.fire();
    }
}

/// The longest first, as it is the likeliest to be in one place only.
fn focus(hit: &Hit) -> Focus {
    let mut words: Vec<String> =
        hit.highlights.iter().filter_map(|bytes| hit.snippet.get(bytes.clone())).map(str::to_owned).collect();
    words.sort_by_key(|word| std::cmp::Reverse(word.len()));
    words.dedup();
    Focus::Words(words)
}

/// Only the first hit of a session names it.
fn row(hit: &Hit, is_first: bool, columns: usize, now: Timestamp) -> Row {
    let style = if hit.kind == Kind::Prompt { theme::ACCENT } else { theme::QUIET };
    let kind = Span::styled(format!("{:8}", describe::found_in(hit)), style);
    let room = columns.saturating_sub(columns / 4 + 16);
    // On a narrow screen, the match matters more than what leads up to it.
    let first = hit.highlights.first().map_or(0, |bytes| bytes.start);
    let from = if text::width(&hit.snippet[..first]) > room / 2 {
        hit.snippet.ceil_char_boundary(first - room / 3)
    } else {
        0
    };
    let matches = hit.highlights.iter().map(|bytes| bytes.start - from..bytes.end - from);
    let lead = vec![kind, Span::raw(if from > 0 { "…" } else { "" })];
    let left = [lead, text::highlight(&hit.snippet[from..], theme::PLAIN, matches)].concat();

    let session = if is_first { hit.session.name.as_deref().unwrap_or(&hit.session.title) } else { "  ┊" };
    let session = text::span(session, theme::QUIET);
    let age = Span::styled(format!(" {:>4}", display::age(hit.created_at, now)), theme::QUIET);
    text::spread(left, [vec![Span::raw(" ")], text::pad(vec![session], columns / 4), vec![age]].concat(), columns)
}

impl Screen for Search {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Search, Scope::List, Scope::Editing]
    }

    fn hints(&self) -> Vec<Hint> {
        let (mut hints, workspace) = (keys::hints(self.scopes()), &self.sources.workspace);
        hints.retain(|(key, _)| workspace.is_global() || *key != Scope::Search.key(Action::Widen));
        hints.retain(|(key, _)| workspace.config().embedding.is_some() || *key != Scope::Search.key(Action::ByMeaning));
        hints
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        match action {
            Action::Back => return Some(Effect::Close),
            Action::Accept if self.searching.is_waiting() => self.opens_when_found = true,
            Action::Accept => return self.open(),
            Action::Widen | Action::ByMeaning => {
                self.all_workspaces ^= action == Action::Widen && self.sources.workspace.is_global();
                self.by_meaning ^= action == Action::ByMeaning;
                self.edited();
            }
            _ if self.list.act(action) => {}
            _ => self.preview.act(action),
        }
        None
    }

    fn scroll(&mut self, rows: isize) {
        self.list.step(rows.signum());
    }

    fn field(&mut self) -> Option<&mut Editor> {
        Some(&mut self.query)
    }

    fn edited(&mut self) {
        std::mem::take(&mut self.interrupt).fire();
        self.opens_when_found = false;
        let (query, all_workspaces, interrupt) = (self.query.text(), self.all_workspaces, self.interrupt.clone());
        let embedder = self.by_meaning.then(|| Embedder::of(&self.sources.workspace));
        let workspace = self.sources.workspace.clone();
        self.searching = self.sources.slow.store(move |store| {
            let (embedder, Some(store)) = (embedder.transpose()?, store) else { return Ok(Vec::new()) };
            let store = if all_workspaces { store.within(None) } else { store.clone() };
            // A filter that is still being typed matches nothing yet.
            let Ok((filters, query)) = Filters::split(&query) else { return Ok(Vec::new()) };
            let store = store.filtered(filters.to_filter(&workspace));
            let Some(embedder) = embedder else { return Ok(describe::by_session(store.search(&query, MOST_HITS)?)) };
            embedder.catch_up(&store, &interrupt, |_| {})?;
            embedder.search(&store, &query, MOST_HITS, &interrupt).map(describe::by_session)
        });
    }

    fn poll(&mut self) -> Result<Option<Effect>> {
        if let Some(hits) = self.searching.take() {
            self.hits.clear();
            self.list.restart(hits.as_ref().map_or(0, Vec::len));
            self.hits = hits?;
            self.preview.outdate();
            if std::mem::take(&mut self.opens_when_found) {
                return Ok(self.open());
            }
        }
        match self.hits.get(self.list.selected).map(|hit| (hit.session.id, hit.node, focus(hit))) {
            Some((id, node, focus)) => {
                self.preview.show((id, node), id, focus, move |session| Ok(vec![session.node(node)?]))
            }
            None => self.preview.empty(),
        }
        self.preview.poll().map(|()| None)
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, focused: bool) {
        let (how, reach) = (
            ["", " by meaning"][usize::from(self.by_meaning)],
            ["", " in all projects"][usize::from(self.all_workspaces)],
        );
        let count = match self.hits.len() {
            0 => String::new(),
            MOST_HITS => format!("the best {MOST_HITS}"),
            hits => display::count(hits as u64, "match"),
        };
        let title = vec![Span::styled(format!("Search{how}{reach}"), theme::TITLE)];
        let title = text::rule(title, vec![Span::styled(count, theme::QUIET)], area.width.into());
        text::draw(frame.buffer_mut(), text::take_top(&mut area, 1), [&title]);
        self.query.draw_labelled(frame, text::take_top(&mut area, 1), "? ", "type words to find", focused);
        let Some(hit) = self.hits.get(self.list.selected) else {
            let message = match self.query.is_empty() {
                true => {
                    "Every branch of every session is searched. To narrow it: source:codex since:7d model:gpt file:a.rs"
                }
                false if self.searching.is_waiting() => "Searching…",
                false if Filters::split(&self.query.text()).is_err() => {
                    "A filter is not complete. Try source:codex, since:7d or until:2026-03-01."
                }
                false => "Nothing has all of those words.",
            };
            return draw_message(frame.buffer_mut(), area, message);
        };
        let heading = vec![text::span(&hit.session.title, theme::PLAIN)];
        self.preview.draw(frame.buffer_mut(), &mut area, PREVIEW_BESIDE_FROM, heading);
        let now = Timestamp::now();
        self.list.draw(frame.buffer_mut(), area, |index, columns| {
            let hit = &self.hits[index];
            let is_first = index == 0 || self.hits[index - 1].session.id != hit.session.id;
            row(hit, is_first, columns, now)
        });
    }
}
