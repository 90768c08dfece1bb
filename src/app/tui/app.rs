//! The tabs, and the keys that work on all of them. Nothing here touches the terminal, so tests can drive it.

use std::time::Instant;

use anyhow::Result;
use ratatui::Frame;
use ratatui::text::Span;

use super::input::Input;
use super::keys::{Action, Scope};
use super::notices::Notice;
use super::screens::Effect;
use super::tab::{Request, Tab};
use super::text::{self, Row};
use super::theme;
use crate::host::Host;
use crate::job_thread::Waker;

const LOOKS_AWAY_AFTER: std::time::Duration = std::time::Duration::from_secs(3);
const WIDEST_LABEL: usize = 32;
const NARROWEST_LABEL: usize = 8;

/// What only the terminal can do.
#[derive(Debug, PartialEq, Eq)]
pub enum TerminalRequest {
    Copy(String),
    Redraw,
    Edit(String),
    Notify(&'static str),
    Suspend,
}

pub struct App {
    waker: Waker,
    /// Empty once the user has quit.
    tabs: Vec<Tab>,
    shown: usize,
    /// Tabs that are off the screen, and still have something to finish.
    closing: Vec<Tab>,
    exit_messages: Vec<String>,
    terminal_requests: Vec<TerminalRequest>,
    /// Whether the window is in front, if the terminal has said.
    pub has_focus: Option<bool>,
}

impl App {
    pub fn new(host: Host, waker: &Waker) -> Result<Self> {
        let (closing, exit_messages, terminal_requests) = Default::default();
        Ok(Self {
            waker: waker.clone(),
            tabs: vec![Tab::new(host, waker)?],
            shown: 0,
            closing,
            exit_messages,
            terminal_requests,
            has_focus: None,
        })
    }

    pub fn input(&mut self, input: Input) {
        let count = self.tabs.len();
        let Some(tab) = self.tabs.get_mut(self.shown) else { return };
        let key = if let Input::Key(key) = &input { Some(key) } else { None };
        match key.and_then(|key| key.action(&[Scope::Everywhere])) {
            Some(Action::Suspend) => self.terminal_requests.push(TerminalRequest::Suspend),
            Some(Action::Redraw) => self.terminal_requests.push(TerminalRequest::Redraw),
            Some(Action::NextTab) => self.shown = (self.shown + 1) % count,
            Some(Action::PreviousTab) => self.shown = (self.shown + count - 1) % count,
            Some(Action::GoToTab) => {
                let wanted = key.and_then(|key| key.digit()?.checked_sub(1));
                self.shown = wanted.filter(|index| *index < count).unwrap_or(self.shown);
            }
            _ => tab.input(input),
        }
        self.serve_requests();
    }

    /// Takes in all that has come from other threads.
    pub fn poll(&mut self) {
        self.tabs.iter_mut().chain(&mut self.closing).for_each(Tab::poll);
        self.exit_messages.extend(self.closing.extract_if(.., |tab| tab.has_closed()).flat_map(Tab::exit_messages));
        self.serve_requests();
    }

    fn serve_requests(&mut self) {
        for request in self.tabs.iter_mut().flat_map(Tab::take_requests).collect::<Vec<_>>() {
            match request {
                _ if self.has_quit() => {}
                Request::Copy(text) => self.terminal_requests.push(TerminalRequest::Copy(text)),
                Request::NewTab(host, first) => match Tab::new(*host, &self.waker) {
                    Ok(mut tab) => {
                        if let Some(effect) = first {
                            tab.apply(*effect);
                        }
                        self.shown = self.tabs.len();
                        self.tabs.push(tab);
                    }
                    Err(error) => self.say(Notice::error(&error)),
                },
                Request::Forward(session, effect) => {
                    match self.tabs.iter().position(|tab| tab.session() == Some(session)) {
                        Some(index) => {
                            self.shown = index;
                            self.tabs[index].apply(effect);
                        }
                        None => self.say(Notice::info("The tab that had that session is letting it go. Try again.")),
                    }
                }
                Request::CloseTab if self.tabs.len() == 1 => {
                    self.say(Notice::info("This is the only tab. /quit quits."))
                }
                Request::CloseTab => {
                    let mut tab = self.tabs.remove(self.shown);
                    tab.close();
                    self.closing.push(tab);
                    self.shown = self.shown.min(self.tabs.len() - 1);
                }
                Request::Edit(draft) => self.terminal_requests.push(TerminalRequest::Edit(draft)),
                Request::Attention(why, waited) => {
                    let may_be_away = self
                        .has_focus
                        .map_or(waited.is_none_or(|waited| waited >= LOOKS_AWAY_AFTER), |has_focus| !has_focus);
                    self.terminal_requests.extend(may_be_away.then_some(TerminalRequest::Notify(why)));
                }
                Request::QuitIfAlone
                    if self.tabs.iter().enumerate().any(|(index, tab)| index != self.shown && tab.is_busy()) =>
                {
                    self.say(Notice::warning("Another tab is at work. Ctrl+D again quits all the same."));
                }
                Request::Quit | Request::QuitIfAlone => self.quit(),
            }
        }
    }

    pub fn shown(&mut self) -> Option<&mut Tab> {
        self.tabs.get_mut(self.shown)
    }

    pub fn say(&mut self, notice: Notice) {
        self.tabs[self.shown].apply(Effect::Say(notice));
    }

    pub fn take_orders(&mut self) -> Vec<TerminalRequest> {
        std::mem::take(&mut self.terminal_requests)
    }

    /// When it needs another frame even if nothing happens.
    pub fn deadline(&self) -> Option<Instant> {
        self.tabs.iter().filter_map(Tab::deadline).min()
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let mut area = frame.area();
        if self.tabs.len() > 1 {
            text::draw(frame.buffer_mut(), text::take_top(&mut area, 1), [&self.strip(area.width.into())]);
        }
        if let Some(tab) = self.tabs.get_mut(self.shown) {
            tab.draw(frame, area);
        }
    }

    pub fn after_frame(&mut self) {
        self.tabs.iter_mut().for_each(Tab::after_frame);
    }

    /// If not all tabs fit, those before the one on screen give way.
    fn strip(&self, columns: usize) -> Row {
        let each = (columns / self.tabs.len()).clamp(NARROWEST_LABEL, WIDEST_LABEL);
        let first = (self.shown + 1).saturating_sub((columns / each).max(1));
        let tabs = self.tabs.iter().enumerate().skip(first).flat_map(|(index, tab)| {
            let [open, close] = if index == self.shown { ["[", "]"] } else { [" ", " "] };
            let number = Span::raw(format!("{open}{} ", index + 1));
            let label = tab.label(each.saturating_sub(number.width() + 1));
            let spans = [vec![number], label, vec![Span::raw(close)]].concat();
            spans.into_iter().map(move |span| if index == self.shown { span.style(theme::SELECTED) } else { span })
        });
        tabs.collect()
    }

    /// Interrupts every turn. The tabs finish closing as they go on being polled.
    pub fn quit(&mut self) {
        self.tabs.iter_mut().for_each(Tab::close);
        self.closing.append(&mut self.tabs);
    }

    pub fn has_quit(&self) -> bool {
        self.tabs.is_empty()
    }

    pub fn has_closed(&self) -> bool {
        self.tabs.is_empty() && self.closing.is_empty()
    }

    /// What to print once the terminal is restored.
    pub fn exit_messages(mut self) -> Vec<String> {
        self.exit_messages.extend(self.closing.into_iter().flat_map(Tab::exit_messages));
        self.exit_messages
    }
}
