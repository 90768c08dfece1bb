//! Choosing one of some names by typing part of it: a model, a scene or a prompt.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{Effect, Screen};
use crate::fuzzy::Fuzzy;
use crate::host::OptionChange;
use crate::host::commands::why::Visit;
use crate::host::reports::authors::Credit;
use crate::job_thread::Pending;
use crate::tui::editor::Editor;
use crate::tui::keys::{Action, Scope};
use crate::tui::list::List;
use crate::tui::{text, theme};
use crate::workspace::Workspace;

const ROWS: usize = 10;

pub struct Chooser {
    title: String,
    /// Each with a word or two about it.
    choices: Vec<(String, String)>,
    loading: Pending<Vec<String>>,
    /// What a name leads to.
    effect: Box<dyn Fn(String) -> Option<Effect> + Send>,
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
        Self { loading: models, ..Self::new("Model", Vec::new(), |name| Some(Effect::run(OptionChange::model(name)))) }
    }

    pub fn scenes(workspace: &Workspace, current: Option<&str>) -> Self {
        let choices = workspace.config().scenes.all.iter().map(|scene| {
            let mark = if Some(scene.name.as_str()) == current { "in use · " } else { "" };
            (scene.name.clone(), format!("{mark}{}", scene.prelude.trim().lines().next().unwrap_or_default()))
        });
        let change = |name: String| Some(Effect::run(OptionChange::scene(if name == NO_SCENE { "" } else { &name })));
        Self::new("Scene", choices.chain([(NO_SCENE.to_owned(), String::new())]).collect(), change)
    }

    pub fn prompts(title: &str, credits: Vec<Credit>) -> Self {
        let name = |credit: &Credit| format!("{} {}", credit.asked.node.short(), credit.asked.brief(56));
        let about =
            |credit: &Credit| format!("{} · {}", crate::display::count(credit.lines, "line"), credit.asked.agent);
        Self::new(title, credits.iter().map(|credit| (name(credit), about(credit))).collect(), move |chosen| {
            let asked = &credits.iter().find(|credit| name(credit) == chosen)?.asked;
            Some(Effect::Ask(Visit(asked.session, asked.node).into()))
        })
    }

    fn new(
        title: &str,
        choices: Vec<(String, String)>,
        effect: impl Fn(String) -> Option<Effect> + Send + 'static,
    ) -> Self {
        let mut chooser = Self {
            title: title.to_owned(),
            choices,
            loading: Pending::default(),
            effect: Box::new(effect),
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
        (self.effect)(name).map(Effect::after_closing)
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
        let title = text::rule(vec![Span::styled(self.title.clone(), theme::TITLE)], vec![count], area.width.into());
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
