//! Choosing one of some names by typing part of it: a model or a scene.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{Effect, Screen};
use crate::fuzzy::Fuzzy;
use crate::host::OptionChange;
use crate::job_thread::Pending;
use crate::tui::editor::Editor;
use crate::tui::keys::{Action, Scope};
use crate::tui::list::List;
use crate::tui::{text, theme};
use crate::workspace::Workspace;

const ROWS: usize = 10;

pub struct Chooser {
    title: &'static str,
    /// Each with a word or two about it.
    choices: Vec<(String, String)>,
    loading: Pending<Vec<String>>,
    change: fn(String) -> OptionChange,
    query: Editor,
    fuzzy: Fuzzy,
    matches: Vec<usize>,
    list: List,
    /// Enter came before the choices did.
    chooses_when_loaded: bool,
}

impl Chooser {
    /// The first of `models` is the one in use.
    pub fn models(models: Pending<Vec<String>>) -> Self {
        Self { loading: models, ..Self::new("Model", Vec::new(), OptionChange::model) }
    }

    pub fn scenes(workspace: &Workspace, current: Option<&str>) -> Self {
        let choices = workspace.config().scenes.all.iter().map(|scene| {
            let mark = if Some(scene.name.as_str()) == current { "in use · " } else { "" };
            (scene.name.clone(), format!("{mark}{}", scene.prelude.trim().lines().next().unwrap_or_default()))
        });
        let change = |name: String| OptionChange::scene(if name == NO_SCENE { "" } else { &name });
        Self::new("Scene", choices.chain([(NO_SCENE.to_owned(), String::new())]).collect(), change)
    }

    fn new(title: &'static str, choices: Vec<(String, String)>, change: fn(String) -> OptionChange) -> Self {
        let mut chooser = Self {
            title,
            choices,
            loading: Pending::default(),
            change,
            query: Editor::field(""),
            fuzzy: Fuzzy::new(""),
            matches: Vec::new(),
            list: List::default(),
            chooses_when_loaded: false,
        };
        chooser.edited();
        chooser
    }

    /// What is typed counts if nothing matches it, since no list has every model.
    fn choose(&self) -> Option<Effect> {
        let listed = self.matches.get(self.list.selected).map(|index| self.choices[*index].0.clone());
        let name = listed.or_else(|| Some(self.query.text().trim().to_owned()).filter(|typed| !typed.is_empty()))?;
        Some(Effect::run((self.change)(name)).after_closing())
    }
}

const NO_SCENE: &str = "(the default)";

impl Screen for Chooser {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::List, Scope::Editing]
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        match action {
            Action::Back => return Some(Effect::Close),
            Action::Accept if self.loading.is_waiting() => self.chooses_when_loaded = true,
            Action::Accept => return self.choose(),
            _ => _ = self.list.act(action),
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
        self.fuzzy.set_query(&self.query.text());
        self.matches = self.fuzzy.rank(self.choices.iter().map(|(name, _)| name));
        self.list.restart(self.matches.len());
    }

    fn poll(&mut self) -> Result<Option<Effect>> {
        let Some(models) = self.loading.take() else { return Ok(None) };
        let marks = ["in use"].into_iter().chain(std::iter::repeat("")).map(str::to_owned);
        self.choices = models.into_iter().zip(marks).collect();
        self.edited();
        // Whoever has only the built-in model has come for another.
        if self.query.is_empty() && self.choices.first().is_some_and(|(name, _)| name == "echo") {
            self.list.step(1);
        }
        Ok(self.choose().filter(|_| self.chooses_when_loaded))
    }

    fn height(&mut self, _within: Rect) -> Option<usize> {
        Some(self.choices.len().clamp(1, ROWS) + 2)
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, focused: bool) {
        let count = Span::styled(format!("{}/{}", self.matches.len(), self.choices.len()), theme::QUIET);
        let title = text::rule(vec![Span::styled(self.title, theme::TITLE)], vec![count], area.width.into());
        text::draw(frame.buffer_mut(), text::take_top(&mut area, 1), [&title]);
        self.query.draw_labelled(frame, text::take_top(&mut area, 1), "? ", "type to filter", focused);
        if self.matches.is_empty() {
            let why =
                if self.loading.is_waiting() { "Asking…" } else { "Nothing listed matches. Enter uses it as typed." };
            return super::preview::draw_message(frame.buffer_mut(), area, why);
        }
        self.list.draw(frame.buffer_mut(), area, |row, columns| {
            let (name, detail) = &self.choices[self.matches[row]];
            let mut spans =
                text::highlight(name, theme::PLAIN, text::grapheme_ranges(name, &self.fuzzy.highlights(name)));
            spans.push(text::span(&format!("  {detail}"), theme::QUIET));
            text::shorten(spans, columns).into()
        });
    }
}
