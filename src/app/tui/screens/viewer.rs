//! Reading a session without holding it: at a node that a search found, or as another process writes it.

use std::time::{Duration, Instant};

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use shuvarie::{Node, NodeId, SessionInfo};

use super::{Effect, Resume, Screen};
use crate::host::Move;
use crate::job_thread::Pending;
use crate::tui::keys::{self, Action, Hint, Scope};
use crate::tui::reader::{Reader, Sources};
use crate::tui::transcript::{Focus, Page, Transcript};
use crate::tui::{text, theme};

/// Nothing tells one process of another's commit, so a watcher looks.
const LOOKS_EVERY: Duration = Duration::from_millis(100);

pub struct Viewer {
    reader: Reader,
    session: SessionInfo,
    /// The node that a search found. Without one, it watches an end.
    found: Option<NodeId>,
    /// A node of the branch whose end it watches, if that is not the active one.
    branch: Option<NodeId>,
    focus: Focus,
    is_off_path: bool,
    transcript: Transcript,
    loading: Pending<Result<Look>>,
    /// The last node as it was last seen, and when to look again.
    last: Option<Node>,
    next_look: Option<Instant>,
}

struct Look {
    session: SessionInfo,
    /// `None` if nothing has changed.
    page: Option<Page>,
    last: Option<Node>,
    is_off_path: bool,
}

impl Viewer {
    pub fn watching(sources: &Sources, session: &SessionInfo) -> Self {
        Self {
            reader: sources.quick.clone(),
            session: session.clone(),
            found: None,
            branch: None,
            focus: Focus::Start,
            is_off_path: false,
            transcript: Transcript::new(sources),
            loading: Pending::default(),
            last: None,
            next_look: Some(Instant::now()),
        }
    }

    pub fn watching_branch(sources: &Sources, session: &SessionInfo, node: NodeId) -> Self {
        Self { branch: Some(node), ..Self::watching(sources, session) }
    }

    pub fn at(sources: &Sources, session: &SessionInfo, node: NodeId, focus: Focus) -> Self {
        let loading = sources.quick.session(session.id, move |session| {
            let (page, is_off_path) = (Some(Page::around(session, node)?), !session.is_active(node)?);
            Ok(Look { session: session.info()?, page, last: None, is_off_path })
        });
        Self { found: Some(node), focus, loading, next_look: None, ..Self::watching(sources, session) }
    }

    fn look(&mut self) {
        let (known, changed_at, branch) = (self.last.take(), self.session.updated_at, self.branch);
        self.next_look = None;
        self.loading = self.reader.session(self.session.id, move |session| {
            let end = branch.map(|node| session.tip(node)).transpose()?;
            let (info, last) = (session.info()?, end.or(session.leaf()?).map(|end| session.node(end)).transpose()?);
            let read = || end.map_or_else(|| Page::last(session), |end| Page::around(session, end));
            let page = (last != known || info.updated_at != changed_at).then(read).transpose()?;
            Ok(Look { session: info, page, last, is_off_path: false })
        });
    }
}

impl Screen for Viewer {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Viewer, Scope::Pager]
    }

    fn hints(&self) -> Vec<Hint> {
        let mut hints = keys::hints(self.scopes());
        hints.retain(|(key, _)| self.found.is_some() || *key != Scope::Viewer.key(Action::Fork));
        hints.retain(|(key, _)| self.is_off_path || *key != Scope::Viewer.key(Action::Switch));
        hints.retain(|(key, _)| self.branch.is_none() || *key != Scope::Viewer.key(Action::Open));
        hints
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        let how = match action {
            Action::Back => return Some(Effect::Close),
            Action::Open if self.branch.is_none() => Resume::AsItIs,
            Action::Fork => Resume::Moving(Move::Fork(self.found?)),
            Action::Switch if self.is_off_path => Resume::Moving(Move::Switch(self.found?)),
            _ => {
                self.transcript.act(action);
                return None;
            }
        };
        Some(Effect::Resume(Box::new(self.session.clone()), how))
    }

    fn scroll(&mut self, rows: isize) {
        self.transcript.scroll(rows);
    }

    fn poll(&mut self) -> Result<Option<Effect>> {
        if let Some(look) = self.loading.take().transpose()? {
            self.session = look.session;
            self.last = look.last;
            self.is_off_path = look.is_off_path;
            match (self.found, look.page) {
                (Some(node), page) => {
                    self.transcript.show(page, None);
                    self.transcript.focus(node, self.focus.clone());
                }
                (None, page) => {
                    if let Some(page) = page {
                        self.transcript.follow(page);
                    }
                    self.next_look = Some(Instant::now() + LOOKS_EVERY);
                }
            }
        }
        if self.next_look.is_some_and(|due| due <= Instant::now()) {
            self.look();
        }
        self.transcript.poll().map(|()| None)
    }

    fn deadline(&self) -> Option<Instant> {
        self.next_look
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, _focused: bool) {
        let state = match (self.found, &self.session.holder) {
            _ if self.branch.is_some() => "an attempt · read-only".to_owned(),
            (None, Some(holder)) => format!("watching process {} · read-only", holder.pid),
            (None, None) => "no longer in use · read-only".to_owned(),
            _ if self.is_off_path => "on a side branch · read-only".to_owned(),
            _ => "read-only".to_owned(),
        };
        let title = vec![text::span(&self.session.title, theme::TITLE)];
        let heading = text::rule(title, vec![Span::styled(state, theme::NOTABLE)], area.width.into());
        text::draw(frame.buffer_mut(), text::take_top(&mut area, 1), [&heading]);
        self.transcript.draw(frame.buffer_mut(), area);
    }
}
