//! Each screen under key scripts, on a real store and with no terminal. `tests/tui/` has the journeys that need one.

mod chat;
mod fixtures;
mod manual;
mod picker;
mod search;
mod sizes;
mod tabs;
mod tree;

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use regex::Regex;
use shuvarie::{SessionId, SessionView, Store};
use tempfile::TempDir;

use super::app::{App, TerminalRequest};
use super::input::{self, Input, Message};
use super::keys::Key;
use super::text;
use crate::config::Environment;
use crate::host::commands::resume::Resume;
use crate::host::{Audience, Host, OptionChange};
use crate::job_thread::Waker;
use crate::workspace::{Launch, Workspace};

/// A work folder named `project`, beside a configuration folder.
#[derive(Clone)]
struct Folders(Arc<TempDir>);

impl Folders {
    fn new() -> Self {
        let folders = Self(Arc::new(tempfile::tempdir().unwrap()));
        folders.write("project/src/fetch.rs", "pub fn fetch() {}\n");
        folders
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative)
    }

    fn write(&self, relative: &str, text: &str) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), text).unwrap();
    }

    fn workspace(&self, name: &str) -> Workspace {
        let mut environment = Environment::default();
        environment.config_dir = self.path("config");
        environment.data_dir = self.path("data");
        Workspace::open(&Launch { work_dir: Some(self.path(name)), ..Launch::default() }, environment).unwrap()
    }

    fn store(&self) -> Store {
        self.workspace("project").store_for_writing().unwrap()
    }

    /// The interface at 80 by 20, on the built-in model.
    fn open(&self, session: Option<SessionId>) -> Driver {
        let mut host = Host::new(self.workspace("project"), Audience::Interface);
        if let Some(session) = session {
            host.prepare(Resume::new(session, false)).unwrap();
            host.prepare(OptionChange::model("echo")).unwrap();
        }
        let (sender, messages) = mpsc::channel();
        let waker = input::waker(sender);
        let app = App::new(host, &waker).unwrap();
        let terminal = Terminal::new(TestBackend::new(80, 20)).unwrap();
        let mut driver = Driver { app, waker, messages, terminal, folders: self.clone() };
        driver.settle();
        driver
    }
}

struct Driver {
    app: App,
    waker: Waker,
    messages: Receiver<Message>,
    terminal: Terminal<TestBackend>,
    folders: Folders,
}

impl Driver {
    /// Goes round as the event loop does, until no thread has anything left to do.
    fn settle(&mut self) -> &mut Self {
        let started = Instant::now();
        loop {
            assert!(started.elapsed() < Duration::from_secs(90), "it never came to rest");
            let was_idle = self.waker.is_idle();
            self.app.poll();
            self.draw();
            self.app.after_frame();
            let is_idle = self.waker.is_idle();
            let news =
                self.messages.try_iter().inspect(|message| assert!(!matches!(message, Message::Panicked))).count();
            if was_idle && is_idle && news == 0 {
                return self;
            }
            while !self.waker.is_idle() {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }

    fn draw(&mut self) {
        self.terminal.draw(|frame| self.app.draw(frame)).unwrap();
    }

    fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.terminal.backend_mut().resize(columns, rows);
        self.settle()
    }

    /// Presses keys by name, apart by spaces, and waits after each.
    fn press(&mut self, keys: &str) -> &mut Self {
        for name in keys.split(' ') {
            self.app.input(Input::Key(Key::named(name)));
            self.settle();
        }
        self
    }

    /// Types without waiting for anything; a line feed is Enter.
    fn type_ahead(&mut self, text: &str) -> &mut Self {
        for character in text.chars() {
            let name = if character == '\n' { "Enter".to_owned() } else { character.to_string() };
            self.app.input(Input::Key(Key::named(&name)));
        }
        self.settle()
    }

    fn enter(&mut self, line: &str) -> &mut Self {
        self.type_ahead(line).press("Enter")
    }

    fn paste(&mut self, text: &str) -> &mut Self {
        self.app.input(Input::Paste(text.to_owned()));
        self.settle()
    }

    fn buffer(&self) -> &Buffer {
        self.terminal.backend().buffer()
    }

    fn lines(&self) -> Vec<String> {
        let line = |cells: &[ratatui::buffer::Cell]| {
            let (mut line, mut column) = (String::new(), 0);
            while let Some(cell) = cells.get(column) {
                line.push_str(cell.symbol());
                column += text::width(cell.symbol()).max(1);
            }
            line.trim_end().to_owned()
        };
        self.buffer().content.chunks(self.buffer().area.width.into()).map(line).collect()
    }

    /// The screen, without what differs from run to run.
    fn screen(&self) -> String {
        static IDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[0-9a-f]{8}\b").unwrap());
        IDS.replace_all(&without_times(&self.lines().join("\n")), "xxxxxxxx").into_owned()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        assert!(self.screen().contains(text), "{text:?} is not on screen:\n{}", self.screen());
        self
    }

    #[track_caller]
    fn hides(&mut self, text: &str) -> &mut Self {
        assert!(!self.screen().contains(text), "{text:?} is on screen:\n{}", self.screen());
        self
    }

    /// The first row that starts with the mark of a selection or of the composer.
    #[track_caller]
    fn points_at(&mut self, text: &str) -> &mut Self {
        let row = self.lines().into_iter().find(|row| row.starts_with('›')).unwrap_or_default();
        assert!(row.contains(text), "{text:?} is not pointed at:\n{}", self.screen());
        self
    }

    /// The text of the cells that have `style`.
    fn styled(&self, style: ratatui::style::Style) -> String {
        let has_style = |cell: &&ratatui::buffer::Cell| {
            cell.modifier.contains(style.add_modifier) && style.fg.is_none_or(|colour| cell.fg == colour)
        };
        self.buffer().content.iter().filter(has_style).map(|cell| cell.symbol()).collect()
    }

    fn copied(&mut self) -> Option<String> {
        self.app
            .take_orders()
            .into_iter()
            .find_map(|order| if let TerminalRequest::Copy(text) = order { Some(text) } else { None })
    }

    fn quit(mut self) -> Vec<String> {
        self.app.quit();
        assert!(self.settle().app.has_closed());
        self.app.exit_messages()
    }

    fn newest_session(&self) -> SessionView {
        let store = self.folders.store();
        store.view(store.most_recent().unwrap().unwrap().id).unwrap()
    }
}

/// The texts on the active path.
fn path_of(session: &SessionView) -> Vec<String> {
    session.path().map(|node| node.unwrap().content.text().into_owned()).collect()
}

/// The window's edge may cut a time short. No match is longer than the mask, and none lies in a session's id.
fn without_times(screen: &str) -> String {
    static TIMES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b20\d\d-[01][-\d]{0,4}( [:\d]{1,5})?").unwrap());
    TIMES.replace_all(screen, |time: &regex::Captures| "YYYY-MM-DD hh:mm"[..time[0].len()].to_owned()).into_owned()
}

#[test]
fn an_id_that_is_all_digits_is_not_taken_for_a_time() {
    let id = "01920304-2026-7123-8456-202612300635 1234";
    assert_eq!(without_times(id), id);
    assert_eq!(without_times("2026-12-30 06:35 and 2026-1…"), "YYYY-MM-DD hh:mm and YYYY-M…");
}
