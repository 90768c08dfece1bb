//! Where a key goes: to the top screen, else to a question, else to the chat.

use std::path::Path;
use std::time::{Duration, Instant};

use super::{Request, Tab, question};
use crate::host::commands::continue_turn::Continue;
use crate::host::commands::jobs::SendToBackground;
use crate::host::commands::permission::Permission;
use crate::host::commands::plan::{GO_AHEAD, TogglePlanning};
use crate::host::commands::send::SendPrompt;
use crate::host::commands::shell::Shell;
use crate::host::slash::{self, Typed};
use crate::host::{self, Answer, Audience, Mode, Parsed, is_named_as_media};
use crate::tui::editor::Editor;
use crate::tui::input::Input;
use crate::tui::keys::{Action, Key, Scope};
use crate::tui::notices::Notice;
use crate::tui::screens::{REPORT_SCOPES, Screen, help};

pub const CHAT_SCOPES: &[Scope] = &[Scope::Chat, Scope::Editing];
/// What a Mac's terminals send by default for Option with Y, A, P and S. With N they wait for another key.
const TYPED_BY_OPTION: &str = "¥åπß";
const OPTION_IS_NOT_ALT: &str = "If that was Option, your terminal types a character for it. ↓ and Enter answer too, and its \
                                 settings can make Option send Meta or Esc+.";
/// How long the first of two presses counts.
const TWICE_WITHIN: Duration = Duration::from_millis(1500);

impl Tab {
    pub fn input(&mut self, input: Input) {
        if let Some(held) = self.held_input.as_mut().filter(|_| self.screens.is_empty() && is_typing(&input)) {
            return held.push(input);
        }
        if self.passes_report(&input) {
            self.screens.clear();
        }
        match (input, self.screens.last_mut()) {
            (Input::Key(key), _) => self.key(&key),
            (Input::Paste(text), Some(screen)) => edit_field(screen.as_mut(), |field| field.insert(&text)),
            (Input::Paste(text), None) => {
                if let Some(question) = &mut self.question {
                    question.deselect();
                }
                self.composer.paste(&dropped_file(&text).unwrap_or(text));
            }
            (Input::Wheel(rows), Some(screen)) => screen.scroll(rows),
            (Input::Wheel(rows), None) => match &mut self.question {
                Some(question) if question.panel.overflows() => question.panel.scroll(rows),
                _ => self.transcript.scroll(rows),
            },
        }
    }

    /// What was typed during a move goes after the prompt that the move gave back, and never to a question that it raised.
    pub(super) fn release_input(&mut self) {
        let mut held = self.held_input.take().unwrap_or_default().into_iter();
        while self.held_input.is_none()
            && let Some(input) = held.next()
        {
            match input {
                Input::Key(key) if self.screens.is_empty() || key.character.is_some() => self.chat_key(&key, None),
                Input::Paste(text) => self.composer.paste(&text),
                _ => {}
            }
        }
        self.held_input.iter_mut().for_each(|again| again.extend(held.by_ref()));
    }

    /// A report over the chat does not stand in the way of what the user does next.
    fn passes_report(&self, input: &Input) -> bool {
        let is_over_chat = self.screens.len() == 1 && self.question.is_none() && self.scopes() == REPORT_SCOPES;
        is_over_chat
            && match input {
                Input::Key(key) => key.action(REPORT_SCOPES).is_none(),
                Input::Paste(_) => true,
                Input::Wheel(_) => false,
            }
    }

    /// Where keys are looked up now.
    pub(super) fn scopes(&self) -> &'static [Scope] {
        match self.screens.last() {
            Some(screen) => screen.scopes(),
            None if self.question.is_some() => question::SCOPES,
            None => CHAT_SCOPES,
        }
    }

    fn key(&mut self, key: &Key) {
        let armed = self.armed.take().filter(|(_, until)| Instant::now() < *until).map(|(action, _)| action);
        let scopes = self.scopes();
        if key.action(&[Scope::Everywhere]).or(key.action(scopes)) == Some(Action::Help) {
            return self.screens.push(Box::new(help::keys(scopes)));
        }
        if let Some(screen) = self.screens.last_mut() {
            self.notices.dismiss();
            match (key.action(scopes), key.character) {
                (Some(Action::Edit(edit)), _) => edit_field(screen.as_mut(), |field| field.edit(edit)),
                (Some(action), _) => {
                    if let Some(effect) = screen.act(action) {
                        self.apply(effect);
                    }
                }
                (None, Some(typed)) => edit_field(screen.as_mut(), |field| field.insert(&typed.to_string())),
                (None, None) => {}
            }
        } else if !self.question_takes(key) {
            self.chat_key(key, armed);
        }
    }

    /// Returns whether the key was for the question, if there is one. All others go to the chat.
    fn question_takes(&mut self, key: &Key) -> bool {
        let Some(question) = &mut self.question else { return false };
        let choice = match key.action(question::SCOPES) {
            Some(Action::Up | Action::Down) if self.composer.menu_height() > 0 => return false,
            Some(Action::Accept) if !question.has_selection() => return false,
            Some(scroll @ (Action::PageUp | Action::PageDown)) => {
                question.panel.act(scroll);
                return question.panel.overflows();
            }
            Some(action) => question.act(action),
            None => {
                question.deselect();
                if key.character.is_some_and(|typed| TYPED_BY_OPTION.contains(typed)) {
                    self.notices.add(Notice::info(OPTION_IS_NOT_ALT));
                }
                return false;
            }
        };
        let answer = match choice {
            Some(Action::Yes) => Answer::Once,
            Some(Action::Always) => {
                self.notices
                    .add(Notice::info("Allowed for this session. /permission lists what is, and can clear it."));
                Answer::Session
            }
            Some(Action::ForProject) => {
                self.notices
                    .add(Notice::info("Allowed in this project. /permission lists what is, and can forget it."));
                Answer::Project
            }
            Some(Action::Sandbox) => Answer::Sandbox,
            Some(_) => Answer::No(Some(self.composer.take()).filter(|reason| !reason.trim().is_empty())),
            None => return true,
        };
        self.runner.answer(question.turn, answer);
        self.question = None;
        true
    }

    fn chat_key(&mut self, key: &Key, armed: Option<Action>) {
        let action = match key.action(CHAT_SCOPES) {
            Some(Action::Quit | Action::Background) if !self.composer.is_empty() => key.action(&[Scope::Editing]),
            action => action,
        };
        match (action, key.character) {
            (Some(Action::Up), _)
                if self.composer.is_empty()
                    && let Some(prompt) = self.runner.unqueue() =>
            {
                self.composer.set_text(&prompt);
            }
            (Some(Action::Complete), _) if self.composer.is_empty() && self.has_plan() => {
                self.composer.set_text(&format!("/try {GO_AHEAD}"));
                self.notices
                    .add(Notice::info("Put --check COMMAND before the prompt to have your tests rank the attempts."));
            }
            (Some(action), _) if self.composer.act(action) => {}
            (Some(action), _) => self.chat_action(action, armed),
            (None, Some(character)) => {
                if character == '®' && !self.out_of_step.is_empty() {
                    self.notices.add(Notice::info(
                        "Your terminal types a character for Option. /files restore does the same as Alt+R.",
                    ));
                }
                self.composer.type_in(character);
            }
            (None, None) => {}
        }
    }

    fn chat_action(&mut self, action: Action, armed: Option<Action>) {
        let (is_second, is_busy) = (armed == Some(action), self.activity.is_some());
        let arming = Some((action, Instant::now() + TWICE_WITHIN));
        match action {
            Action::Accept | Action::Queue => self.submit(action),
            Action::EditDraft => self.requests.push(Request::Edit(self.composer.text())),
            Action::Back if is_busy && is_second => self.interrupt(),
            Action::Back => {
                self.armed = arming.filter(|_| is_busy);
                self.notices.dismiss();
                self.transcript.fold_the_one();
                self.transcript.go_to_end();
            }
            Action::Cancel if !self.composer.is_empty() => _ = self.composer.take(),
            Action::Cancel if is_busy && !self.runner.is_interrupted() => self.interrupt(),
            Action::Cancel if !is_second => self.armed = arming,
            Action::Cancel => self.requests.push(Request::Quit),
            Action::Quit if is_second => self.requests.push(Request::Quit),
            Action::Quit => {
                self.armed = arming;
                self.requests.push(Request::QuitIfAlone);
            }
            Action::CycleMode => _ = self.runner.submit(Permission::NextMode),
            Action::Background => self.run(SendToBackground.into()),
            Action::RestoreFiles => self.bring_files_along(),
            Action::OpenTree => self.run_parsed(Ok(Parsed::Screen(host::Screen::Tree))),
            Action::OpenSessions => self.pick_session(),
            Action::OpenSearch => self.run_parsed(Ok(Parsed::Screen(host::Screen::Search { query: String::new() }))),
            _ => _ = self.transcript.act(action),
        }
    }

    fn submit(&mut self, how: Action) {
        let text = self.composer.text();
        self.notices.dismiss();
        let text = text.trim_end();
        match slash::recognise_in(&self.sources.workspace, text) {
            Ok(Typed::Shell(command, in_context)) => {
                if !self.runner.is_working() {
                    self.composer.take();
                }
                self.run(Shell { command: command.to_owned(), in_context }.into());
            }
            Err(mistake) => self.report(&mistake),
            Ok(Typed::Slash(slash, arguments)) => {
                self.composer.take();
                self.run_parsed(slash.parse(arguments, Audience::Interface));
            }
            Ok(Typed::Prompt("")) if self.offers_to_continue() => self.run(Continue.into()),
            Ok(Typed::Prompt("")) if self.has_plan() => {
                let _cannot_fail = self.runner.submit(TogglePlanning);
                self.run(SendPrompt::new(GO_AHEAD).into());
            }
            Ok(Typed::Prompt("")) if self.offers_models() => self.run_parsed(Ok(Parsed::Screen(host::Screen::Models))),
            Ok(Typed::Prompt("")) => {}
            Ok(Typed::Prompt(prompt)) => {
                self.composer.take();
                if how == Action::Accept && self.runner.is_working() {
                    let steered = self.runner.steer(prompt.to_owned());
                    return self.take_result(steered.map(|_| None));
                }
                self.run(SendPrompt::new(prompt).into());
            }
        }
    }

    /// Whether a turn has just ended with a plan.
    pub(super) fn has_plan(&self) -> bool {
        self.has_planned && self.runner.is_idle() && self.status().mode() == Mode::Plan
    }

    pub(super) fn offers_to_continue(&self) -> bool {
        self.runner.is_idle() && self.status().session.as_ref().is_some_and(|session| session.turn_is_cut)
    }
}

fn is_typing(input: &Input) -> bool {
    match input {
        Input::Key(key) => {
            key.character.is_some()
                || matches!(key.action(CHAT_SCOPES), Some(Action::Edit(_) | Action::Accept | Action::NewLine))
        }
        Input::Paste(_) => true,
        Input::Wheel(_) => false,
    }
}

/// A terminal pastes the path of a file that is dropped on it. An image or a PDF is meant to be attached.
fn dropped_file(pasted: &str) -> Option<String> {
    let words = shlex::split(pasted.trim()).filter(|_| pasted.len() < 4096)?;
    let [path] = words.as_slice() else { return None };
    let file = Path::new(path);
    (is_named_as_media(file) && file.is_absolute() && file.is_file()).then(|| format!("@{} ", path.replace(' ', "\\ ")))
}

fn edit_field(screen: &mut dyn Screen, edit: impl FnOnce(&mut Editor)) {
    let Some(field) = screen.field() else { return };
    let before = field.text();
    edit(field);
    if field.text() != before {
        screen.edited();
    }
}
