//! Two branches side by side, from where they part.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use shuvarie::files::Changes;
use shuvarie::{NodeId, SessionId, SessionView};

use super::preview::draw_message;
use super::{Effect, Screen};
use crate::host::Move;
use crate::host::reports::compare::compare;
use crate::host::reports::files;
use crate::job_thread::Pending;
use crate::tui::keys::{Action, Scope};
use crate::tui::reader::Sources;
use crate::tui::text::{self, Row};
use crate::tui::theme;
use crate::tui::transcript::{Entry, Focus, Transcript};
use crate::workspace::Workspace;

/// Under this width, one side is shown at a time.
const BESIDE_FROM: u16 = 60;
const PARTING_CHARS: usize = 200;

pub struct Compare {
    loading: Pending<Result<Reading>>,
    parting: String,
    sides: [Side; 2],
    chosen: usize,
    shows_only_code: bool,
}

struct Side {
    end: NodeId,
    heading: Heading,
    transcript: Transcript,
    code: Transcript,
}

#[derive(Default)]
struct Heading {
    name: String,
    figures: String,
}

/// Where they part, and each side with its code.
type Reading = (String, Vec<(Heading, Vec<Entry>, Option<Entry>)>);

impl Side {
    fn shown(&mut self, only_code: bool) -> &mut Transcript {
        if only_code { &mut self.code } else { &mut self.transcript }
    }
}

impl Compare {
    pub fn new(sources: &Sources, session: SessionId, ends: [NodeId; 2]) -> Self {
        let workspace = sources.workspace.clone();
        Self {
            loading: sources.outlines.session(session, move |session| read(session, ends, &workspace)),
            parting: String::new(),
            sides: ends.map(|end| Side {
                end,
                heading: Heading::default(),
                transcript: Transcript::new(sources),
                code: Transcript::new(sources),
            }),
            chosen: 1,
            shows_only_code: false,
        }
    }
}

fn read(session: &SessionView, ends: [NodeId; 2], workspace: &Workspace) -> Result<Reading> {
    let (comparison, leaf) = (compare(session, ends[0], ends[1])?, session.leaf()?);
    let record = workspace.files(session.store())?;
    let code = files::code_of_branches(&record, session, &comparison)?;
    let patch =
        |code: &Changes| if code.files.is_empty() { Ok(String::new()) } else { files::patch_to_show(&record, code) };
    let patches = code.iter().map(patch).collect::<Result<Vec<_>>>()?;
    let parting = comparison.common.map_or("they part at the start".to_owned(), |common| {
        let opening: String = common.content.text().trim().chars().take(PARTING_CHARS).collect();
        format!("they part after the {} “{opening}”", common.content.kind())
    });
    let sides = comparison.sides.into_iter().zip(ends).zip(patches).map(|((side, end), patch)| {
        let label = side.nodes.iter().find_map(|node| node.label.as_ref()).map(|label| format!(" [{label}]"));
        let name = if leaf == Some(end) { "Active branch".to_owned() } else { format!("Branch {}", end.short()) };
        let heading = Heading { name: name + &label.unwrap_or_default(), figures: side.figures() };
        let code =
            side.nodes.last().filter(|_| !patch.is_empty()).map(|last| Entry::of_patch(last.clone(), patch.clone()));
        let mut entries: Vec<Entry> = side.nodes.into_iter().map(|node| Entry::new(node, None)).collect();
        let last = entries.pop().map(|last| last.with_patch(patch));
        entries.extend(last);
        (heading, entries, code)
    });
    Ok((parting, sides.collect()))
}

impl Screen for Compare {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Compare, Scope::Pager]
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        match action {
            Action::Back => return Some(Effect::Close),
            Action::Switch => return Some(Effect::run(Move::EndOn(self.sides[self.chosen].end))),
            Action::OtherSide => self.chosen = 1 - self.chosen,
            Action::Code => self.shows_only_code ^= true,
            _ => self.sides.iter_mut().for_each(|side| _ = side.shown(self.shows_only_code).act(action)),
        }
        None
    }

    fn scroll(&mut self, rows: isize) {
        self.sides.iter_mut().for_each(|side| side.shown(self.shows_only_code).scroll(rows));
    }

    fn poll(&mut self) -> Result<Option<Effect>> {
        if let Some((parting, sides)) = self.loading.take().transpose()? {
            self.parting = parting;
            for (side, (heading, entries, code)) in self.sides.iter_mut().zip(sides) {
                side.heading = heading;
                side.code.show_excerpt(code.into_iter().collect(), Focus::Start);
                side.transcript.show_excerpt(entries, Focus::Start);
            }
        }
        Ok(None)
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, _focused: bool) {
        let buffer = frame.buffer_mut();
        let title =
            vec![Span::styled("Compare", theme::TITLE), text::span(&format!(" · {}", self.parting), theme::QUIET)];
        text::draw(buffer, text::take_top(&mut area, 1), [&text::rule(title, Vec::new(), area.width.into())]);
        if self.parting.is_empty() {
            return draw_message(buffer, area, "Reading…");
        }
        let mut panes = [Rect::default(); 2];
        if area.width >= BESIDE_FROM {
            let half = usize::from(area.width - 3) / 2;
            panes[0] = text::take_left(&mut area, half);
            let border = Row::from(Span::styled(" │", theme::QUIET));
            text::draw(buffer, text::take_left(&mut area, 3), std::iter::repeat(&border));
            panes[1] = area;
        } else {
            panes[self.chosen] = area;
        }
        let figures = |side: &Side, pane: Rect| {
            text::paragraphs(&side.heading.figures, theme::QUIET, &[Span::raw("  ")], pane.width.into())
        };
        let shown = self.sides.iter().zip(panes).filter(|(_, pane)| !pane.is_empty());
        let figures_height = shown.map(|(side, pane)| figures(side, pane).len()).max().unwrap_or(0);
        for (index, (side, mut pane)) in self.sides.iter_mut().zip(panes).enumerate() {
            let (name_area, is_chosen) = (text::take_top(&mut pane, 1), index == self.chosen);
            let name =
                vec![Span::raw(if is_chosen { "› " } else { "  " }), text::span(&side.heading.name, theme::STRONG)];
            text::draw(buffer, name_area, [&text::shorten(name, pane.width.into()).into()]);
            if is_chosen {
                theme::select(buffer, name_area);
            }
            text::draw(buffer, text::take_top(&mut pane, figures_height + 1), &figures(side, pane));
            let transcript = side.shown(self.shows_only_code);
            match transcript.end() {
                Some(_) => transcript.draw(buffer, pane),
                None if self.shows_only_code => {
                    draw_message(buffer, pane, "No change to the files is recorded on this branch.")
                }
                None => draw_message(buffer, pane, "This branch ends where they part."),
            }
        }
    }
}
