//! The tree: every branch of the session, to look through, compare, fork from and prune.

mod draw;
mod shape;

use std::collections::HashSet;

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use shuvarie::{Exclusion, Kind, NodeId, SessionId};

use self::shape::{Line, Shape, View};
use super::compare::Compare;
use super::preview::{Preview, draw_message};
use super::{Effect, Panel, Screen};
use crate::display;
use crate::host::Move;
use crate::host::commands::delete::DeleteNode;
use crate::host::commands::exclude::{Exclude, Include};
use crate::host::commands::fork::ForkSession;
use crate::host::commands::label::Label;
use crate::host::commands::pick::Pick;
use crate::host::commands::undelete::Undelete;
use crate::host::reports::files;
use crate::host::words::NodeName;
use crate::job_thread::Pending;
use crate::tui::editor::Editor;
use crate::tui::keys::{self, Action, Hint, Scope};
use crate::tui::list::List;
use crate::tui::notices::Notice;
use crate::tui::reader::Sources;
use crate::tui::text::{self, Spans};
use crate::tui::theme;
use crate::tui::transcript::{Entry, Focus};

const PREVIEW_BESIDE_FROM: u16 = 100;
/// A larger tree takes long enough to read that the part near its leaf is drawn first.
const GLANCE_FROM_NODES: u64 = 5000;
const GLANCE_REACH: u32 = 500;

pub struct Tree {
    sources: Sources,
    session: SessionId,
    shape: Shape,
    loading: Pending<Result<Shape>>,
    glance: Pending<Result<Shape>>,
    /// Whether the shape is the session's, and no longer nothing or a glance.
    is_whole: bool,
    /// Keys that came before the whole outline did.
    typed_ahead: Vec<Action>,
    view: View,
    lines: Vec<Line>,
    list: List,
    filter: Editor,
    typing: Typing,
    /// The end of the branch to compare others with.
    marked: Option<NodeId>,
    preview: Preview<(NodeId, Option<usize>)>,
    shows_preview: bool,
    /// A read of one node, and what is to be done with it.
    reading: Pending<Result<Effect>>,
}

enum Typing {
    Nothing,
    Filter,
    Label(Box<Editor>),
}

impl Tree {
    pub fn new(sources: &Sources, session: SessionId) -> Self {
        let mut tree = Self {
            sources: sources.clone(),
            session,
            shape: Shape::default(),
            loading: Pending::default(),
            glance: sources.outlines.session(session, glance),
            is_whole: false,
            typed_ahead: Vec::new(),
            view: View::default(),
            lines: Vec::new(),
            list: List::default(),
            filter: Editor::field(""),
            typing: Typing::Nothing,
            marked: None,
            preview: Preview::new(sources),
            shows_preview: true,
            reading: Pending::default(),
        };
        tree.refresh();
        tree
    }

    fn selected(&self) -> Option<Line> {
        self.lines.get(self.list.selected).copied()
    }

    /// The row of `line`, else the nearest above it.
    fn row_of(&self, line: Line) -> usize {
        let row = self.lines.partition_point(|other| (other.place, other.call) < (line.place, line.call));
        if self.lines.get(row).is_some_and(|found| found.place == line.place) { row } else { row.saturating_sub(1) }
    }

    /// Works out the rows again, with the selection on or near `line`.
    fn lay_out(&mut self, line: Option<Line>) {
        self.lines = self.shape.lines(&self.view);
        let line = line.or(self.shape.leaf.map(first_line));
        self.list.change(self.lines.len(), line.map_or(0, |line| self.row_of(line)));
    }

    /// The selection stays on its node, or goes to the nearest one above it that is left.
    fn take_shape(&mut self, shape: Shape) {
        let (selected, old) = (self.selected(), std::mem::replace(&mut self.shape, shape));
        let kept = selected.and_then(|line| {
            let same = self.shape.place_of(old.entry(line.place).id).map(|place| Line { place, ..line });
            same.or_else(|| {
                let left: HashSet<_> = (0..self.shape.nodes()).map(|place| self.shape.entry(place).id).collect();
                let mut above = std::iter::successors(old.parent(line.place), |place| old.parent(*place));
                let parent = above.find(|place| left.contains(&old.entry(*place).id));
                Some(first_line(parent.and_then(|place| self.shape.place_of(old.entry(place).id)).unwrap_or(0)))
            })
        });
        self.lay_out(kept);
        if selected.is_none() {
            self.list.jump_to(self.list.selected);
        }
        self.preview.outdate();
    }

    fn act_while_typing(&mut self, action: Action) -> Option<Effect> {
        match (std::mem::replace(&mut self.typing, Typing::Nothing), action) {
            (Typing::Label(label), Action::Accept) => {
                let line = self.selected()?;
                return Some(Effect::run(Label {
                    node: NodeName::Id(self.shape.entry(line.place).id),
                    text: vec![label.text()],
                }));
            }
            (Typing::Filter, Action::Back) => self.drop_filter(),
            (_, Action::Accept | Action::Back) => {}
            (typing, _) => {
                if matches!(typing, Typing::Filter) {
                    self.list.act(action);
                }
                self.typing = typing;
            }
        }
        None
    }

    fn drop_filter(&mut self) {
        self.filter.set_text("");
        self.view.set_filter("");
        if let Some(line) = self.selected() {
            self.reveal(line.place);
        }
        self.lay_out(self.selected());
    }

    /// Unfolds all that hides `place`.
    fn reveal(&mut self, place: usize) {
        for above in std::iter::successors(Some(place), |place| self.shape.parent(*place)) {
            self.view.folded.remove(&self.shape.entry(above).id);
        }
    }

    fn act_on_view(&mut self, action: Action) {
        let mut line = self.selected();
        let node = |tree: &Self, line: Line| tree.shape.entry(line.place).id;
        match (action, line) {
            (Action::PromptsOnly, _) => self.view.prompts_only ^= true,
            (Action::FoldAll, _) if self.view.folded.is_empty() => self.view.folded.extend(self.shape.side_branches()),
            (Action::FoldAll, _) => self.view.folded.clear(),
            (Action::Fold | Action::Expand, Some(line)) => {
                if !self.view.folded.remove(&node(self, line)) && action == Action::Fold {
                    self.view.folded.insert(node(self, line));
                }
            }
            (Action::Collapse, Some(selected)) => {
                let is_folded = self.view.folded.contains(&node(self, selected));
                let from = if is_folded { self.shape.parent(selected.place) } else { Some(selected.place) };
                let Some(start) = from.and_then(|from| self.shape.branch_start(from)).map(first_line) else { return };
                self.view.folded.insert(node(self, start));
                line = Some(start);
            }
            (Action::GoToLeaf, _) => {
                if let Some(leaf) = self.shape.leaf {
                    self.reveal(leaf);
                }
                line = None;
            }
            _ => return self.preview.act(action),
        }
        self.lay_out(line);
    }

    fn go_to_branch_point(&mut self, forward: bool) {
        let is_stop = |row: &usize| {
            let line = self.lines[*row];
            let is_notable = self.shape.branch(line.place).is_some() || self.shape.entry(line.place).label.is_some();
            is_notable && self.shape.is_first(line)
        };
        let from = self.list.selected;
        let stop = if forward { (from + 1..self.lines.len()).find(is_stop) } else { (0..from).rev().find(is_stop) };
        if let Some(row) = stop {
            self.list.jump_to(row);
        }
    }

    fn act_on_node(&mut self, action: Action, line: Line) -> Option<Effect> {
        let (entry, tip) = (self.shape.entry(line.place), self.shape.entry(self.shape.tip(line.place)).id);
        let node = entry.id;
        match action {
            Action::Accept => return Some(Effect::run(Move::Fork(node))),
            Action::Summarize => return Some(Effect::run(Move::ForkSummarized(node))),
            Action::Fork => {
                return Some(Effect::run(ForkSession { of: self.session, at: Some(node), summarize: false }));
            }
            Action::ForkSummarized => {
                return Some(Effect::run(ForkSession { of: self.session, at: Some(node), summarize: true }));
            }
            Action::Switch if entry.active => {
                return Some(Effect::Say(Notice::info("This is the active branch already.")));
            }
            Action::Switch => return Some(Effect::run(Move::EndOn(tip))),
            Action::Delete => return Some(Effect::open(self.confirm_deleting(line.place))),
            Action::Label => {
                self.typing = Typing::Label(Box::new(Editor::field(entry.label.as_deref().unwrap_or_default())))
            }
            Action::Mark => self.marked = Some(tip).filter(|tip| self.marked != Some(*tip)),
            Action::Exclude | Action::ExcludeResults => {
                let wanted = if action == Action::Exclude { Exclusion::Whole } else { Exclusion::Results };
                let is_so_already = self.shape.exclusions.of(node) == Some(wanted);
                let (node, results) = (NodeName::Id(node), wanted == Exclusion::Results);
                return Some(if is_so_already {
                    Effect::run(Include { node })
                } else {
                    Effect::run(Exclude { node, results })
                });
            }
            Action::Pick | Action::PickSummary => {
                let pick = Pick { from: None, node: NodeName::Id(node), summarize: action == Action::PickSummary };
                return Some(Effect::run(pick).after_closing());
            }
            Action::Amend => {
                self.reading = self.sources.quick.session(self.session, move |session| {
                    Ok(Effect::Compose(format!("/amend {} {}", node.short(), session.node(node)?.content.text())))
                });
            }
            Action::Compare => return Some(self.compare(tip)),
            Action::Copy => {
                self.reading = self.sources.quick.session(self.session, move |session| {
                    let content = session.node(node)?.content;
                    let call = line.call.and_then(|call| content.calls().nth(call));
                    Ok(Effect::Copy(
                        call.map_or_else(|| content.text().into_owned(), |call| call.result.output.clone()),
                    ))
                });
            }
            _ => self.act_on_view(action),
        }
        None
    }

    fn compare(&mut self, tip: NodeId) -> Effect {
        let marked = self.marked.filter(|marked| self.shape.place_of(*marked).is_some());
        match marked.or(self.shape.leaf.map(|leaf| self.shape.entry(leaf).id)).filter(|other| *other != tip) {
            Some(other) => Effect::open(Compare::new(&self.sources, self.session, [other, tip])),
            None if self.shape.branches < 2 => {
                Effect::Say(Notice::info("There is only one branch. /replay or a fork makes another."))
            }
            None => {
                self.marked = Some(tip);
                let key = Scope::Tree.key(Action::Compare);
                Effect::Say(Notice::info(format!("Marked. Select another branch, and press {key} to compare the two.")))
            }
        }
    }

    fn confirm_deleting(&self, place: usize) -> Panel {
        let (entry, below) = (self.shape.entry(place), self.shape.subtree(place));
        let prompts = below.clone().filter(|place| self.shape.entry(*place).kind == Kind::Prompt).count();
        let branches = below.clone().filter(|place| self.shape.subtree(*place).len() == 1).count();
        let [nodes, prompts, branches] = [(below.len(), "node"), (prompts, "prompt"), (branches, "branch")]
            .map(|(count, noun)| display::count(count as u64, noun));
        let rewinds = if entry.active { " The active path will end just above it." } else { "" };
        let text = format!(
            "This node and all below it go to the trash: {prompts} on {branches}.{rewinds} /undelete brings it back."
        );
        Panel::confirm(format!("Delete {nodes}?"), &text, Effect::run(DeleteNode(entry.id)))
    }

    fn preview_title(&self) -> Spans {
        let Some(node) = self.preview.first_node() else { return Vec::new() };
        let reply = node.content.as_reply();
        let usage = reply.and_then(|reply| reply.usage);
        let facts = [
            reply.is_none().then(|| node.content.kind().to_string()),
            usage.and_then(|usage| usage.cost).filter(|cost| *cost > 0.0).map(display::money),
            usage.map(|usage| format!("{} in, {} out", display::tokens(usage.input), display::tokens(usage.output))),
            reply.is_none().then(|| display::time(node.created_at)),
        ];
        let facts: String = facts.into_iter().flatten().map(|fact| format!(" · {fact}")).collect();
        vec![Span::raw(node.id.short()), Span::styled(facts, theme::QUIET)]
    }
}

impl Drop for Tree {
    /// Freeing a large outline takes longer than a frame.
    fn drop(&mut self) {
        let shape = std::mem::take(&mut self.shape);
        std::thread::spawn(move || drop(shape));
    }
}

fn glance(session: &shuvarie::SessionView) -> Result<Shape> {
    if session.info()?.nodes < GLANCE_FROM_NODES {
        return Ok(Shape::default());
    }
    let mut shape = Shape::new(session.outline_near_leaf(GLANCE_REACH)?);
    shape.exclusions = session.exclusions()?;
    Ok(shape)
}

fn first_line(place: usize) -> Line {
    Line { place, call: None }
}

impl Screen for Tree {
    fn scopes(&self) -> &'static [Scope] {
        match self.typing {
            Typing::Nothing => &[Scope::Tree, Scope::List],
            _ => &[Scope::List, Scope::Editing],
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let (accept, back) = (Scope::List.key(Action::Accept), Scope::List.key(Action::Back));
        match self.typing {
            Typing::Nothing => keys::hints(self.scopes()),
            Typing::Filter => vec![(accept, "keep the filter"), (back, "drop it")],
            Typing::Label(_) => vec![(accept, "set the label"), (back, "cancel")],
        }
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        if !matches!(self.typing, Typing::Nothing) {
            return self.act_while_typing(action);
        }
        match action {
            Action::Back if self.view.is_filtered() => self.drop_filter(),
            Action::Back => return self.marked.take().is_none().then_some(Effect::Close),
            Action::Filter => self.typing = Typing::Filter,
            Action::Up | Action::Down if self.typed_ahead.is_empty() && !self.lines.is_empty() => {
                _ = self.list.act(action)
            }
            _ if self.loading.is_waiting() && !self.is_whole => self.typed_ahead.push(action),
            Action::Restore => {
                return Some(Effect::run(Undelete { session: Some(self.session), take_over: false }));
            }
            Action::Preview => self.shows_preview ^= true,
            Action::PreviousBranch | Action::NextBranch => self.go_to_branch_point(action == Action::NextBranch),
            _ if self.list.act(action) => {}
            _ => match self.selected() {
                Some(line) => return self.act_on_node(action, line),
                None => self.act_on_view(action),
            },
        }
        None
    }

    fn scroll(&mut self, rows: isize) {
        if !matches!(self.typing, Typing::Label(_)) {
            self.list.step(rows.signum());
        }
    }

    fn field(&mut self) -> Option<&mut Editor> {
        match &mut self.typing {
            Typing::Nothing => None,
            Typing::Filter => Some(&mut self.filter),
            Typing::Label(label) => Some(label),
        }
    }

    fn edited(&mut self) {
        if matches!(self.typing, Typing::Filter) {
            self.view.set_filter(&self.filter.text());
            self.lay_out(self.selected());
        }
    }

    fn refresh(&mut self) {
        let workspace = self.sources.workspace.clone();
        self.loading = self.sources.outlines.session(self.session, move |session| {
            let outline = session.outline()?;
            // The tree is worth drawing even if the record of the files is damaged.
            let counts = workspace.files(session.store()).and_then(|files| files.line_counts(session, &outline));
            let mut shape = Shape::new(outline);
            shape.line_counts = counts.unwrap_or_default();
            shape.exclusions = session.exclusions()?;
            Ok(shape)
        });
    }

    fn poll(&mut self) -> Result<Option<Effect>> {
        if let Some(shape) = self.glance.take().transpose()?.filter(|_| !self.is_whole) {
            self.take_shape(shape);
        }
        if let Some(shape) = self.loading.take().transpose()? {
            self.is_whole = true;
            self.take_shape(shape);
            if let Some(effect) = std::mem::take(&mut self.typed_ahead).into_iter().find_map(|action| self.act(action))
            {
                return Ok(Some(effect));
            }
        }
        match self.selected().map(|line| (self.shape.entry(line.place).id, line.call)) {
            Some((node, call)) => {
                let focus = call.map_or(Focus::Start, Focus::Call);
                let has_changes = self.selected().and_then(|line| self.shape.line_count(line.place)).is_some();
                let workspace = self.sources.workspace.clone();
                self.preview.show_entries((node, call), self.session, focus, move |session| {
                    let mut entry = Entry::new(session.node(node)?, None);
                    if has_changes {
                        let record = workspace.files(session.store())?;
                        entry = entry.with_patch(files::patch_to_show(
                            &record,
                            &record.changes(session, shuvarie::files::Span::Turn(node))?,
                        )?);
                    }
                    Ok(vec![entry])
                });
            }
            None => self.preview.empty(),
        }
        self.preview.poll()?;
        self.reading.take().transpose()
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, focused: bool) {
        let facts = [
            self.view.prompts_only.then(|| "prompts only".to_owned()),
            self.view.is_filtered().then(|| display::count(self.lines.len() as u64, "match")),
            (!self.is_whole).then(|| "reading the rest…".to_owned()),
            self.is_whole.then(|| display::count(self.shape.nodes() as u64, "node")),
            self.is_whole.then(|| display::count(self.shape.branches as u64, "branch")),
        ];
        let facts = facts.into_iter().flatten().filter(|_| self.shape.nodes() > 0).collect::<Vec<_>>().join(" · ");
        let title = text::rule(
            vec![Span::styled("Tree", theme::TITLE)],
            vec![Span::styled(facts, theme::QUIET)],
            area.width.into(),
        );
        text::draw(frame.buffer_mut(), text::take_top(&mut area, 1), [&title]);
        let is_filtering = matches!(self.typing, Typing::Filter);
        if let Typing::Label(label) = &self.typing {
            label.draw_labelled(
                frame,
                text::take_bottom(&mut area, 1),
                "Label: ",
                "empty takes the label away",
                focused,
            );
        } else if is_filtering || self.view.is_filtered() {
            self.filter.draw_labelled(
                frame,
                text::take_bottom(&mut area, 1),
                "/ ",
                "type to filter",
                focused && is_filtering,
            );
        }
        if self.lines.is_empty() {
            let message = match self.shape.nodes() {
                0 if self.loading.is_waiting() => "Reading…",
                0 => "This session has no nodes.",
                _ => "No row matches. /search looks at whole messages.",
            };
            return draw_message(frame.buffer_mut(), area, message);
        }
        if self.shows_preview {
            let title = self.preview_title();
            self.preview.draw(frame.buffer_mut(), &mut area, PREVIEW_BESIDE_FROM, title);
        }
        let marked = self.marked.and_then(|node| self.shape.place_of(node));
        let context = draw::Context { shape: &self.shape, view: &self.view, marked };
        self.list.draw(frame.buffer_mut(), area, |row, columns| {
            context.row(self.lines[row], self.lines.get(row + 1).copied(), columns)
        });
    }
}
