//! The session picker.

use anyhow::Result;
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Clear;
use shuvarie::{Agent, Kind, Node, SessionId, SessionInfo, SessionView};

use super::preview::{Preview, draw_message};
use super::viewer::Viewer;
use super::{Effect, Panel, Resume, Screen};
use crate::display;
use crate::error::failure;
use crate::fuzzy::{self, Fuzzy};
use crate::host::commands::delete::DeleteSession;
use crate::host::commands::new::Leave;
use crate::host::commands::rename::Rename;
use crate::host::filters::Filters;
use crate::job_thread::Pending;
use crate::tui::editor::Editor;
use crate::tui::keys::{self, Action, Hint, Scope};
use crate::tui::list::List;
use crate::tui::notices::Notice;
use crate::tui::reader::Sources;
use crate::tui::text::{self, Row, Spans};
use crate::tui::theme;
use crate::tui::transcript::Focus;

const PREVIEW_BESIDE_FROM: u16 = 150;
const TURN_NODES: usize = 24;

pub struct Picker {
    sources: Sources,
    /// The tab's own session.
    current: Option<SessionId>,
    all_workspaces: bool,
    /// Each with the text that it is matched by.
    sessions: Vec<(SessionInfo, String)>,
    loading: Pending<Result<Vec<(SessionInfo, String)>>>,
    has_loaded: bool,
    query: Editor,
    fuzzy: Fuzzy,
    /// Those in the query, which the list was loaded with.
    filters: Filters,
    matches: Vec<usize>,
    list: List,
    preview: Preview<SessionId>,
    mode: Mode,
}

enum Mode {
    Choosing,
    /// Enter came before the list did.
    ChoosingWhenLoaded,
    Renaming(Box<Editor>),
    Deleting,
}

impl Picker {
    pub fn new(sources: &Sources, current: Option<SessionId>, query: &str) -> Self {
        let mut picker = Self {
            sources: sources.clone(),
            current,
            all_workspaces: false,
            sessions: Vec::new(),
            loading: Pending::default(),
            has_loaded: false,
            query: Editor::field(query),
            fuzzy: Fuzzy::new(""),
            filters: Default::default(),
            matches: Vec::new(),
            list: List::default(),
            preview: Preview::new(sources),
            mode: Mode::Choosing,
        };
        picker.read_query();
        picker.refresh();
        picker
    }

    fn selected(&self) -> Option<&SessionInfo> {
        self.matches.get(self.list.selected).map(|index| &self.sessions[*index].0)
    }

    /// Returns whether the filters have changed. One that is still being typed changes nothing.
    fn read_query(&mut self) -> bool {
        let Ok((filters, words)) = Filters::split(&self.query.text()) else { return false };
        self.fuzzy.set_query(&words);
        std::mem::replace(&mut self.filters, filters) != self.filters
    }

    fn rank(&mut self) {
        self.matches = self.fuzzy.rank(self.sessions.iter().map(|(_, text)| text));
    }

    fn refuse_if_held(&self, deed: &str) -> Option<Effect> {
        let session = self.selected().filter(|session| Some(session.id) != self.current)?;
        let message = format!("cannot {deed} a session that process {} has open", session.holder.as_ref()?.pid);
        Some(Effect::Say(Notice::error(&failure(message, "close it there first, or take it over with Enter"))))
    }

    fn row(&mut self, index: usize, columns: usize, now: Timestamp) -> Row {
        let (session, matched) = &self.sessions[index];
        let found = text::grapheme_ranges(matched, &self.fuzzy.highlights(matched));
        let (name, title) = matched.split_at(session.name.as_ref().map_or(0, |name| name.len() + 1));
        let in_title =
            found.iter().filter_map(|bytes| Some(bytes.start.checked_sub(name.len())?..bytes.end - name.len()));
        let mut left = text::highlight(name, theme::NOTABLE, found.iter().cloned());
        left.extend((!name.is_empty()).then(|| Span::styled("· ", theme::QUIET)));
        left.extend(text::highlight(title, theme::PLAIN, in_title));
        if title.is_empty() {
            left.push(Span::styled("(no prompt yet)", theme::QUIET));
        }

        let mut right: Spans = match &session.holder {
            Some(_) if is_elsewhere(session) => vec![Span::styled("in use", theme::BAD)],
            _ if Some(session.id) == self.current => vec![Span::styled("current", theme::ACCENT)],
            Some(_) => vec![Span::styled("in a tab", theme::ACCENT)],
            None => Vec::new(),
        };
        let mut column = |least_columns: usize, width: usize, cell: &str| {
            if columns >= least_columns {
                right.push(Span::raw("  "));
                right.extend(text::pad(vec![text::span(cell, theme::QUIET)], width));
            }
        };
        if self.all_workspaces {
            let folder = session.workspace.as_deref().and_then(|folder| folder.file_name()).unwrap_or_default();
            column(40, 14, &folder.to_string_lossy());
        }
        if session.source != Agent::Shuvarie {
            column(60, session.source.as_str().len(), session.source.as_str());
        }
        let model = session.model.as_deref().and_then(|model| model.rsplit('/').next());
        column(if self.all_workspaces { 90 } else { 70 }, 17, model.unwrap_or_default());
        column(
            50,
            11,
            &format!("{:>5} node{}", display::tokens(session.nodes), if session.nodes == 1 { "" } else { "s" }),
        );
        column(20, 4, &format!("{:>4}", display::age(session.updated_at, now)));
        text::spread(left, right, columns)
    }
}

/// Whether another process holds it.
pub fn is_elsewhere(session: &SessionInfo) -> bool {
    // Containers that share a folder can give their processes the same id.
    let is_this_host = |host: &str| host == rustix::system::uname().nodename().to_string_lossy();
    session.holder.as_ref().is_some_and(|holder| holder.pid != std::process::id() || !is_this_host(&holder.host))
}

/// What can be done with a session that another process holds.
pub fn in_use(sources: &Sources, session: &SessionInfo) -> Panel {
    let holder = session.holder.as_ref().map_or("another process".to_owned(), |holder| {
        format!("process {} on {} since {}", holder.pid, holder.host, display::time(holder.since))
    });
    let resume = |how| Effect::Resume(Box::new(session.clone()), how);
    let panel = Panel::new("This session is in use", &[Scope::InUse])
        .text(&format!("“{}” is open in {holder}.", session.title), |_| theme::PLAIN)
        .answer(Action::Watch, Effect::open(Viewer::watching(sources, session)))
        .answer(Action::Fork, resume(Resume::AsCopy))
        .answer(Action::TakeOver, resume(Resume::TakingOver));
    Scope::InUse.bindings().iter().filter(|binding| binding.action != Action::Back).fold(panel, |panel, binding| {
        panel.line(vec![Span::styled(format!("{}  ", binding.keys[0]), theme::ACCENT), Span::raw(binding.help)], 3)
    })
}

fn last_turn(session: &SessionView) -> Result<Vec<Node>> {
    let mut nodes = session.last(2)?;
    if nodes.iter().all(|node| node.content.kind() != Kind::Prompt) {
        nodes = session.last(TURN_NODES)?;
    }
    Ok(nodes.split_off(nodes.iter().rposition(|node| node.content.kind() == Kind::Prompt).unwrap_or(0)))
}

impl Screen for Picker {
    fn scopes(&self) -> &'static [Scope] {
        match self.mode {
            Mode::Renaming(_) => &[Scope::List, Scope::Editing],
            _ => &[Scope::Picker, Scope::List, Scope::Editing],
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let back = (Scope::List.key(Action::Back), "cancel");
        match self.mode {
            Mode::Renaming(_) => vec![(Scope::List.key(Action::Accept), "set the name"), back],
            Mode::Deleting => vec![(Scope::Picker.key(Action::Delete), "delete"), back],
            _ => {
                let mut hints = keys::hints(self.scopes());
                hints.retain(|(key, _)| self.sources.workspace.is_global() || *key != Scope::Picker.key(Action::Widen));
                hints
            }
        }
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        match (std::mem::replace(&mut self.mode, Mode::Choosing), action) {
            (Mode::Renaming(name), Action::Accept) => {
                let name = Some(name.text()).filter(|name| !name.trim().is_empty());
                return Some(Effect::run(Rename { session: Some(self.selected()?.id), name: Vec::from_iter(name) }));
            }
            (Mode::Deleting, Action::Delete) => return Some(Effect::run(DeleteSession(self.selected()?.id))),
            (Mode::Renaming(_) | Mode::Deleting, Action::Back) => {}
            (renaming @ Mode::Renaming(_), _) => self.mode = renaming,
            (_, Action::Back) => return Some(Effect::Close),
            (_, Action::Accept) if self.loading.is_waiting() => self.mode = Mode::ChoosingWhenLoaded,
            (_, Action::Accept) => return Some(Effect::Resume(Box::new(self.selected()?.clone()), Resume::AsItIs)),
            (_, Action::New) => return Some(Effect::run(Leave)),
            (_, Action::Rename | Action::Delete) => {
                let refusal = self.refuse_if_held(if action == Action::Rename { "rename" } else { "delete" });
                if refusal.is_some() {
                    return refusal;
                }
                let name = Editor::field(self.selected()?.name.as_deref().unwrap_or_default());
                self.mode = if action == Action::Rename { Mode::Renaming(Box::new(name)) } else { Mode::Deleting };
            }
            (_, Action::Widen) if self.sources.workspace.is_global() => {
                self.all_workspaces ^= true;
                self.refresh();
            }
            _ if self.list.act(action) => {}
            _ => self.preview.act(action),
        }
        None
    }

    fn scroll(&mut self, rows: isize) {
        self.mode = Mode::Choosing;
        self.list.step(rows.signum());
    }

    fn field(&mut self) -> Option<&mut Editor> {
        Some(if let Mode::Renaming(name) = &mut self.mode { name } else { &mut self.query })
    }

    fn edited(&mut self) {
        if !matches!(self.mode, Mode::Renaming(_)) {
            self.mode = Mode::Choosing;
            if self.read_query() {
                self.refresh();
            }
            self.rank();
            self.list.restart(self.matches.len());
        }
    }

    fn refresh(&mut self) {
        let all_workspaces = self.all_workspaces;
        let filter = self.filters.to_filter(&self.sources.workspace);
        // Finding who touched a file may have to index first.
        let reader = if filter.file.is_some() { &self.sources.slow } else { &self.sources.quick };
        self.loading = reader.store(move |store| {
            let store = store.map(|store| store.filtered(filter));
            let sessions =
                store.map(|store| if all_workspaces { store.within(None).sessions() } else { store.sessions() });
            let with_text = |session| (fuzzy::session_text(&session), session);
            Ok(sessions
                .transpose()?
                .into_iter()
                .flatten()
                .map(with_text)
                .map(|(text, session)| (session, text))
                .collect())
        });
    }

    fn poll(&mut self) -> Result<Option<Effect>> {
        if let Some(sessions) = self.loading.take().transpose()? {
            let selected = self.selected().map(|session| session.id);
            self.sessions = sessions;
            self.has_loaded = true;
            self.rank();
            let row = self.matches.iter().position(|index| Some(self.sessions[*index].0.id) == selected);
            self.list.change(self.matches.len(), row.unwrap_or(self.list.selected));
            self.preview.outdate();
            match self.mode {
                Mode::ChoosingWhenLoaded => return Ok(self.act(Action::Accept)),
                // What was about to be renamed or deleted is gone, and its neighbour must not be.
                _ if row.is_none() => self.mode = Mode::Choosing,
                _ => {}
            }
        }
        match self.selected().map(|session| session.id) {
            Some(id) => self.preview.show(id, id, Focus::Start, last_turn),
            None => self.preview.empty(),
        }
        self.preview.poll().map(|()| None)
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, focused: bool) {
        let scope = if self.all_workspaces { "Sessions of all projects" } else { "Sessions" };
        let [matching, all] = [self.matches.len(), self.sessions.len()].map(|count| display::grouped(count as u64));
        let count = Span::styled(format!("{matching}/{all}"), theme::QUIET);
        let title = text::rule(vec![Span::styled(scope, theme::TITLE)], vec![count], area.width.into());
        text::draw(frame.buffer_mut(), text::take_top(&mut area, 1), [&title]);
        let is_renaming = matches!(self.mode, Mode::Renaming(_));
        let query_area = text::take_top(&mut area, 1);
        self.query.draw_labelled(
            frame,
            query_area,
            "? ",
            "a name or title, source:codex, since:7d, model:gpt, file:a.rs",
            focused && !is_renaming,
        );

        let Some(session) = self.selected().cloned() else {
            let message = match self.sessions.is_empty() && self.filters == Filters::default() {
                _ if !self.has_loaded => "",
                true => {
                    "There are no sessions here yet. The first prompt starts one, and /discover imports other agents'."
                }
                false => "No name or title matches. /search looks inside sessions.",
            };
            return draw_message(frame.buffer_mut(), area, message);
        };
        let facts = format!(
            "{} · {} · {}",
            session.id.short(),
            display::size(session.bytes),
            display::time(session.updated_at)
        );
        let heading = vec![Span::raw("Last turn"), Span::styled(format!(" · {facts}"), theme::QUIET)];
        self.preview.draw(frame.buffer_mut(), &mut area, PREVIEW_BESIDE_FROM, heading);
        let (now, mut list) = (Timestamp::now(), std::mem::take(&mut self.list));
        let selected = list.draw(frame.buffer_mut(), area, |row, columns| self.row(self.matches[row], columns, now));
        self.list = list;
        match &self.mode {
            Mode::Renaming(name) => {
                frame.render_widget(Clear, selected);
                name.draw_labelled(frame, selected, "Name: ", "empty takes the name away", focused);
            }
            Mode::Deleting => {
                let (key, size) = (Scope::Picker.key(Action::Delete), display::count(session.nodes, "node"));
                let warning = format!("{key} again deletes {size}; /undelete brings it back: {}", session.title);
                let row = text::pad(vec![text::span(&warning, theme::BAD)], selected.width.into());
                text::draw(frame.buffer_mut(), selected, [&row.into()]);
            }
            Mode::Choosing | Mode::ChoosingWhenLoaded => {}
        }
    }
}
