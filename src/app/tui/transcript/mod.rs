//! A path of any length on screen.
//!
//! Only a window of nodes is in memory (`window`), each cut into blocks of a few kilobytes (`entry`), of which only
//! those on screen are laid out (`rows`, `layout`). A position is therefore a node, a block and a row, and never a
//! count from the top. The chat, the previews and the read-only screens are all this one type.

mod calls;
mod entry;
mod layout;
mod rows;
mod window;

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use shuvarie::{Anchor, Delta, Node, NodeId, SessionId, SessionView};

use self::entry::Block;
pub use self::entry::{Entry, Focus};
use self::rows::{Layouts, Spot};
pub use self::window::Page;
use self::window::{PAGE_NODES, Window};
use super::keys::Action;
use super::reader::{Reader, Sources};
use super::text;
use crate::job_thread::Pending;

/// A saved position counts this many rows to a block, so that finding it needs no layout of the blocks above.
const ROWS_A_BLOCK: usize = 1 << 13;

pub struct Transcript {
    /// The session that further pages come from; an excerpt has none.
    session: Option<SessionId>,
    reader: Reader,
    window: Window,
    layouts: Layouts,
    /// `None` follows the end.
    top: Option<Anchor>,
    /// Rows of scrolling that are yet to be done, at the next frame or when their page has come.
    pending_scroll: isize,
    /// While it follows the end, nothing down to this node is shown.
    cleared: Option<NodeId>,
    fetching: Pending<Result<(Fetch, Vec<Entry>)>>,
    /// A read failed, and is not tried again until the reader scrolls.
    stalled: bool,
    height: usize,
    /// Picked out wherever they are on screen.
    words: Vec<String>,
}

#[derive(Clone, Copy)]
enum Fetch {
    Older(NodeId),
    Newer(NodeId),
    Start,
    End(NodeId),
}

impl Transcript {
    pub fn new(sources: &Sources) -> Self {
        Self {
            session: None,
            reader: sources.quick.clone(),
            window: Window::default(),
            layouts: Layouts::new(sources.highlighter.clone()),
            top: None,
            pending_scroll: 0,
            cleared: None,
            fetching: Pending::default(),
            stalled: false,
            height: 0,
            words: Vec::new(),
        }
    }

    /// Shows a path from `top`, or its end.
    pub fn show(&mut self, page: Option<Page>, top: Option<Anchor>) {
        self.session = page.as_ref().map(|page| page.session);
        self.window = page.map_or_else(Window::default, |page| Window::new(page.entries, page.end));
        self.top = top;
        self.pending_scroll = 0;
        self.cleared = None;
        self.fetching = Pending::default();
        self.layouts.forget();
    }

    /// Shows these nodes and no others, from the first.
    pub fn show_excerpt(&mut self, entries: Vec<Entry>, focus: Focus) {
        let (first, last) = (entries.first().map(Entry::id), entries.last().map(Entry::id));
        self.show(None, None);
        self.window = Window::new(entries, last);
        if let Some(first) = first {
            self.focus(first, focus.clone());
        }
    }

    pub fn focus(&mut self, node: NodeId, focus: Focus) {
        let found = self.window.position(node).and_then(|index| self.window.entries[index].find(&focus));
        let (block, unfolds) = found.unwrap_or_default();
        // Past the blank row that a node starts with.
        self.top = Some(anchor(node, Spot { entry: 0, block, row: usize::from(block == 0) }));
        self.layouts.look.unfolded = unfolds;
        self.words = if let Focus::Words(words) = focus { words } else { Vec::new() };
    }

    /// Takes a new last node, or a newer state of one.
    pub fn put(&mut self, session: SessionId, entry: Entry) {
        self.session = Some(session);
        self.layouts.renew(entry.id());
        self.window.put(entry);
    }

    pub fn stream(&mut self, deltas: Vec<Delta>) {
        self.window.stream(deltas);
    }

    /// Takes the end of a path that another process writes, without moving a reader who has scrolled.
    pub fn follow(&mut self, page: Page) {
        let joins = |entry: &Entry| Some(entry.id()) == self.window.end;
        match page.entries.iter().position(joins) {
            Some(known) => page.entries.into_iter().skip(known).for_each(|entry| self.put(page.session, entry)),
            None => self.show(Some(page), None),
        }
    }

    pub fn set_label(&mut self, node: NodeId, label: Option<String>) {
        if let Some(index) = self.window.position(node) {
            self.window.entries[index].node.label = label;
            self.layouts.renew(node);
        }
    }

    /// The nodes in memory, oldest first.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = &Node> {
        self.window.entries.iter().map(|entry| &entry.node)
    }

    pub fn end(&self) -> Option<NodeId> {
        self.window.end
    }

    /// Where the screen starts, unless it follows the end.
    pub fn anchor(&self) -> Option<Anchor> {
        self.top
    }

    /// Empties the screen. Scrolling up brings everything back.
    pub fn clear(&mut self) {
        self.go_to_end();
        self.cleared = self.window.end;
    }

    pub fn scroll(&mut self, rows: isize) {
        self.stalled = false;
        if rows >= 0 || self.cleared.take().is_none() {
            self.pending_scroll += rows;
        }
    }

    pub fn go_to_end(&mut self) {
        self.top = None;
        self.pending_scroll = 0;
        self.stalled = false;
        if let Some(end) = self.window.end.filter(|_| !self.window.has_end()) {
            self.fetch(Fetch::End(end));
        }
    }

    /// Does what a scrolling or folding key asks, and returns whether it was one.
    pub fn act(&mut self, action: Action) -> bool {
        let page = self.height.saturating_sub(2).max(1).cast_signed();
        match action {
            Action::Up => self.scroll(-1),
            Action::Down => self.scroll(1),
            Action::PageUp => self.scroll(-page),
            Action::PageDown => self.scroll(page),
            Action::Top if self.session.is_some() && !self.window.has_start() => self.fetch(Fetch::Start),
            Action::Top => self.go_to_first(),
            Action::Bottom => self.go_to_end(),
            Action::UnfoldOne => self.unfold_one(),
            Action::Unfold => self.layouts.look.unfolded ^= true,
            _ => return false,
        }
        true
    }

    /// The call before the one that is unfolded, or else the last that is not below the screen.
    fn unfold_one(&mut self) {
        if self.window.entries.is_empty() {
            return;
        }
        let top = self.find_top();
        let bottom = self.layouts.down(&self.window, top, self.height).0;
        let mut calls = Vec::new();
        for (index, entry) in self.window.entries.iter().enumerate() {
            for (block, found) in entry.blocks.iter().enumerate() {
                if let Block::Call { part, .. } = found {
                    calls.push(((entry.id(), *part), Spot { entry: index, block, row: 0 }));
                }
            }
        }
        let opened = calls.iter().position(|(call, _)| Some(*call) == self.layouts.opened);
        let next = calls[..opened.unwrap_or_else(|| calls.partition_point(|(_, spot)| *spot < bottom))].last();
        self.layouts.opened = next.map(|(call, _)| *call);
        if let Some(&((node, _), spot)) = next {
            self.top = Some(anchor(node, spot));
        }
    }

    pub fn fold_the_one(&mut self) {
        self.layouts.opened = None;
    }

    fn go_to_first(&mut self) {
        self.top = self.window.entries.front().map(|first| anchor(first.id(), Spot::default()));
        self.pending_scroll = 0;
        self.cleared = None;
    }

    fn fetch(&mut self, fetch: Fetch) {
        let Some(session) = self.session.filter(|_| !self.stalled) else { return };
        let first = self.window.entries.front().map(Entry::id);
        self.fetching = self
            .reader
            .session(session, move |session| Ok((fetch, window::entries(session, read(session, fetch, first)?)?)));
    }

    /// Takes in a page that has come.
    pub fn poll(&mut self) -> Result<()> {
        let Some(fetched) = self.fetching.take() else { return Ok(()) };
        self.stalled =
            fetched.as_ref().is_ok_and(|(fetch, entries)| matches!(fetch, Fetch::Older(_)) && entries.is_empty());
        match fetched.inspect_err(|_| (self.stalled, self.pending_scroll) = (true, 0))? {
            (Fetch::Older(_), entries) => self.window.prepend(entries),
            (Fetch::Newer(_), entries) => self.window.append(entries),
            (Fetch::End(_), entries) => self.window.jump(entries),
            (Fetch::Start, entries) => {
                self.window.jump(entries);
                self.go_to_first();
            }
        }
        Ok(())
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect) {
        if area.is_empty() || self.window.entries.is_empty() {
            self.pending_scroll = 0;
            return;
        }
        self.height = area.height.into();
        self.layouts.start_frame(area.width.into());
        let top = self.find_top();
        let mut rows = self.layouts.rows(&self.window, top, self.height);
        rows.iter_mut().for_each(|row| text::pick_out(row, &self.words));
        text::draw(buffer, area, &rows);
        self.read_ahead(top);
        if self.session.is_some() && !self.fetching.is_waiting() {
            self.window.trim(top.entry);
        }
    }

    /// Does the scrolling that is owed, as far as the window allows.
    fn find_top(&mut self) -> Spot {
        let (window, layouts) = (&self.window, &mut self.layouts);
        let end = Spot { entry: window.entries.len(), ..Spot::default() };
        let last_screen = layouts.up(window, end, self.height).0;
        let anchored = self.top.and_then(|top| {
            let (block, row) = (top.row as usize / ROWS_A_BLOCK, top.row as usize % ROWS_A_BLOCK);
            Some(layouts.settle(window, Spot { entry: window.position(top.node)?, block, row }))
        });
        let from = anchored.unwrap_or(last_screen);
        let (top, short) = match self.pending_scroll {
            ..0 => layouts.up(window, from, self.pending_scroll.unsigned_abs()),
            _ => layouts.down(window, from, self.pending_scroll.unsigned_abs()),
        };
        let can_page = self.session.is_some() && !self.stalled;
        let more_that_way = can_page && if self.pending_scroll < 0 { !window.has_start() } else { !window.has_end() };
        let scrolled_down = self.pending_scroll > 0;
        self.pending_scroll = if more_that_way { self.pending_scroll.signum() * short.cast_signed() } else { 0 };

        // An excerpt stays where it was opened, even if that leaves room below.
        let stays = self.session.is_none() && !scrolled_down && anchored.is_some();
        if top < last_screen || stays {
            self.top = Some(anchor(window.entries[top.entry].id(), top));
            return top;
        }
        if self.session.is_none() && from >= last_screen && anchored.is_some() {
            return from;
        }
        if !window.has_end() && anchored.is_some() {
            let top = if top == end { last_screen } else { top };
            self.top = Some(anchor(window.entries[top.entry].id(), top));
            return top;
        }
        self.top = None;
        let cleared = self.cleared.and_then(|node| window.position(node));
        cleared.map_or(last_screen, |entry| last_screen.max(Spot { entry: entry + 1, ..Spot::default() }))
    }

    fn read_ahead(&mut self, top: Spot) {
        let (Some(first), Some(last)) = (self.window.entries.front(), self.window.entries.back()) else { return };
        if self.fetching.is_waiting() {
            return;
        }
        let nears_start = top == Spot::default() || self.top.is_some() && top.entry < PAGE_NODES / 3;
        let nears_end =
            self.pending_scroll > 0 || self.window.entries.len() - top.entry < PAGE_NODES.max(self.height / 2);
        if nears_start && !self.window.has_start() {
            self.fetch(Fetch::Older(first.id()));
        } else if nears_end && !self.window.has_end() {
            self.fetch(Fetch::Newer(last.id()));
        }
    }
}

fn anchor(node: NodeId, spot: Spot) -> Anchor {
    let row = spot.block * ROWS_A_BLOCK + spot.row.min(ROWS_A_BLOCK - 1);
    Anchor { node, row: row.try_into().unwrap_or(u32::MAX) }
}

/// `above` is the window's first node.
fn read(session: &SessionView, fetch: Fetch, mut above: Option<NodeId>) -> Result<Vec<Node>> {
    Ok(match fetch {
        Fetch::Older(node) => session.before(node, PAGE_NODES)?,
        Fetch::Newer(node) => session.after(node, PAGE_NODES)?,
        Fetch::End(end) => [session.before(end, PAGE_NODES - 1)?, vec![session.node(end)?]].concat(),
        Fetch::Start => {
            // Only the active path is indexed by depth. From a side branch, climb until it is met.
            let mut nodes = Vec::new();
            while let Some(node) = above {
                if session.is_active(node)? {
                    return Ok(session.first(PAGE_NODES.min(session.node(node)?.depth as usize + 1))?);
                }
                nodes = session.before(node, PAGE_NODES)?;
                above = nodes.first().filter(|node| node.parent.is_some()).map(|node| node.id);
            }
            nodes
        }
    })
}
