//! Where prompts and commands are typed.

mod completion;
mod history;

use ratatui::Frame;
use ratatui::layout::Rect;

use self::completion::{Candidate, Kind, Paths, Word};
pub use self::history::History;
use super::editor::Editor;
use super::keys::Action;
use super::list::List;
use super::reader::{Reader, Sources};
use super::text::{self, Row};
use super::theme;
use crate::host::custom_commands;
use crate::job_thread::{JobThread, Pending, Waker};
use crate::workspace::Workspace;

const PROMPT: &str = "› ";
const MOST_MENU_ROWS: usize = 8;

pub struct Composer {
    editor: Editor,
    pub history: History,
    /// The names that `/permission` completes.
    pub tools: Vec<String>,
    reader: Reader,
    workspace: Workspace,
    /// The names and descriptions of the commands that are files, as of the last `/`.
    custom_commands: Vec<(String, String)>,
    paths: JobThread<Paths>,
    /// The word that the menu is for.
    word: Option<Word>,
    candidates: Vec<Candidate>,
    finding: Pending<Vec<Candidate>>,
    /// Tab came before the candidates did.
    completes_when_found: bool,
    menu: List,
}

impl Composer {
    pub fn new(sources: &Sources, waker: &Waker) -> Self {
        Self {
            editor: Editor::multi_line(),
            history: History::default(),
            tools: Vec::new(),
            reader: sources.quick.clone(),
            workspace: sources.workspace.clone(),
            custom_commands: Vec::new(),
            paths: JobThread::new(Paths::new(sources.workspace.clone()), waker),
            word: None,
            candidates: Vec::new(),
            finding: Pending::default(),
            completes_when_found: false,
            menu: List::default(),
        }
    }

    pub fn text(&self) -> String {
        self.editor.text()
    }

    pub fn is_empty(&self) -> bool {
        self.editor.is_empty()
    }

    /// What would be lost if the program ended now.
    pub fn draft(&self) -> String {
        self.history.unsent(self.text())
    }

    pub fn set_text(&mut self, text: &str) {
        self.editor.set_text(text);
        self.close_menu();
    }

    /// Puts `text` above what is there.
    pub fn give_back(&mut self, text: &str) {
        let typed = self.text();
        self.set_text(&if typed.trim().is_empty() { text.to_owned() } else { format!("{text}\n\n{typed}") });
    }

    /// Empties it into the history.
    pub fn take(&mut self) -> String {
        let text = self.text();
        self.history.add(text.trim_end());
        self.set_text("");
        text
    }

    pub fn type_in(&mut self, character: char) {
        self.editor.insert(character.encode_utf8(&mut [0; 4]));
        self.offer();
    }

    pub fn paste(&mut self, text: &str) {
        self.editor.insert(text);
        self.close_menu();
    }

    /// Does what is the composer's to do for `action`, and returns whether that was all.
    pub fn act(&mut self, action: Action) -> bool {
        let has_menu = !self.candidates.is_empty();
        match action {
            Action::Edit(edit) => {
                self.editor.edit(edit);
                self.offer();
            }
            Action::NewLine => self.paste("\n"),
            Action::Up | Action::Down if has_menu => _ = self.menu.act(action),
            Action::Back if has_menu => self.close_menu(),
            Action::Complete => {
                if self.word.is_none() {
                    self.offer();
                }
                self.completes_when_found = self.finding.is_waiting();
                if !self.completes_when_found {
                    self.complete();
                }
            }
            Action::Accept if has_menu => return self.accept_candidate(),
            Action::Up | Action::Down => self.step(action == Action::Up),
            _ => return false,
        }
        true
    }

    /// Enter completes only where the line cannot be meant as it stands, or a candidate was moved to.
    fn accept_candidate(&mut self) -> bool {
        let (Some(word), Some(candidate)) = (&self.word, self.candidates.get(self.menu.selected)) else { return false };
        let is_whole = candidate.text.trim_end() == word.text;
        let runs = candidate.runs && (word.text != "/" || self.menu.selected > 0);
        let named = word.text.strip_prefix('@').filter(|name| word.kind == Kind::Mention && !name.is_empty());
        let is_half_a_name = named.is_some_and(|name| {
            !self.workspace.resolve_path(name.trim_end_matches(['.', ',', '?', '!', ')'])).exists()
        });
        if !is_whole && (word.kind == Kind::Command || is_half_a_name || self.menu.selected > 0) {
            self.complete();
            return !runs;
        }
        false
    }

    fn step(&mut self, up: bool) {
        if !self.editor.step(up) {
            let recalled = if up { self.history.older(self.text(), &self.reader) } else { self.history.newer() };
            if let Some(text) = recalled {
                self.set_text(&text);
            }
        }
    }

    fn complete(&mut self) {
        if let (Some(word), Some(candidate)) = (&self.word, self.candidates.get(self.menu.selected)) {
            self.editor.replace_before(word.text.chars().count(), &candidate.text);
            self.offer();
        }
    }

    fn offer(&mut self) {
        let word = Word::at(self.editor.around_cursor().0, self.editor.is_on_first_line(), &self.tools);
        let Some(word) = word else { return self.close_menu() };
        if self.word.as_ref().is_none_or(|earlier| earlier.kind != word.kind) {
            self.close_menu();
            self.paths.run(Paths::forget);
            if word.kind == Kind::Command {
                self.custom_commands = custom_commands::all(&self.workspace)
                    .iter()
                    .map(|custom| (custom.name.clone(), custom.description()))
                    .collect();
            }
        }
        self.word = Some(word.clone());
        self.completes_when_found = false;
        match word.known_candidates(&self.custom_commands) {
            Some(candidates) => self.show(candidates),
            None => self.finding = self.paths.ask(move |paths| paths.candidates(&word)),
        }
    }

    fn show(&mut self, candidates: Vec<Candidate>) {
        self.menu.restart(candidates.len());
        self.candidates = candidates;
    }

    fn close_menu(&mut self) {
        self.word = None;
        self.finding = Pending::default();
        self.completes_when_found = false;
        self.show(Vec::new());
    }

    pub fn poll(&mut self) {
        if self.history.has_caught_up() && self.is_empty() {
            self.step(true);
        }
        if let Some(candidates) = self.finding.take() {
            self.show(candidates);
            if std::mem::take(&mut self.completes_when_found) {
                self.complete();
            }
        }
    }

    pub fn height(&mut self, columns: u16, most: u16) -> u16 {
        self.editor.height(columns.saturating_sub(text::width(PROMPT) as u16), most)
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect, placeholder: &str) {
        self.editor.draw_labelled(frame, area, PROMPT, placeholder, true);
    }

    pub fn menu_height(&self) -> usize {
        self.candidates.len().min(MOST_MENU_ROWS)
    }

    pub fn draw_menu(&mut self, frame: &mut Frame, area: Rect) {
        let widest = self.candidates.iter().map(|candidate| text::width(&candidate.shown)).max().unwrap_or(0);
        self.menu.draw(frame.buffer_mut(), area, |index, columns| {
            let candidate = &self.candidates[index];
            let mut spans = text::pad(vec![text::span(&candidate.shown, theme::PLAIN)], (widest + 2).min(columns));
            spans.push(text::span(&candidate.detail, theme::QUIET));
            Row::from(text::shorten(spans, columns))
        });
    }
}
