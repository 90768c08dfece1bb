//! The terminal interface.
//!
//! ```text
//! input ──► App ──► Tab ──► screens, composer, transcript        one thread reads keys and draws, and never waits
//!                    ├────► the host's runner: every write and request
//!                    └────► readers, highlighter                 each a `JobThread`, whose results wake the loop
//! ```
//!
//! The loop sleeps until a message comes, takes all that have, and draws once. Only a running turn, a new question, a
//! watched session and the first of two key presses set a timer.

mod app;
mod composer;
mod editor;
mod input;
mod key_table;
mod keys;
mod list;
mod markdown;
mod notices;
mod outside_editor;
mod reader;
mod screens;
mod split_sequence;
mod tab;
mod terminal;
#[cfg(test)]
#[allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "fixtures write sessions")]
mod tests;
mod text;
mod theme;
mod transcript;

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;

use self::app::{App, TerminalRequest};
use self::input::Message;
use self::notices::Notice;
use self::screens::Effect;
use self::terminal::Terminal;
use crate::error::failure;
use crate::host::{Command, Host};

/// A stream is drawn no more often than this. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(10);
/// How long quitting waits for turns to stop. All that was shown is stored already.
const CLOSING: Duration = Duration::from_secs(10);

/// The last panic's message, held back until there is a screen that would keep it.
static PANIC: Mutex<Option<String>> = Mutex::new(None);

/// What the interface does first.
pub enum Start {
    Run(Command),
    PickSession,
}

pub fn run(host: Host, start: Vec<Start>) -> Result<()> {
    let (sender, messages) = mpsc::channel();
    let waker = input::waker(sender.clone());
    let mut app = App::new(host, &waker)?;

    if let Some(tab) = app.shown() {
        for step in start {
            match step {
                Start::Run(command) => tab.apply(Effect::Run(command)),
                Start::PickSession => tab.pick_session(),
            }
        }
    }
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|panic| {
        if let Ok(mut last) = PANIC.lock() {
            *last = Some(panic.to_string());
        }
    }));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| interact(&mut app, &sender, &messages)));
    panic::set_hook(usual_hook);

    app.quit();
    let deadline = Instant::now() + CLOSING;
    app.poll();
    while !app.has_closed() && messages.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok() {
        app.poll();
    }
    for line in app.exit_messages() {
        // After a hang-up there is nowhere to write.
        let _ = writeln!(std::io::stderr(), "{line}");
    }
    waker.outlast_threads();
    outcome.unwrap_or_else(|_| Err(crashed()))
}

fn interact(app: &mut App, sender: &Sender<Message>, messages: &Receiver<Message>) -> Result<()> {
    input::listen_for_signals(sender.clone())?;
    let mut terminal = Terminal::enter()?;
    input::listen_for_keys(sender.clone());
    while !app.has_quit() {
        let drawn_at = Instant::now();
        terminal.draw(|frame| app.draw(frame))?;
        app.after_frame();
        if let Some(tab) = app.shown() {
            terminal.set_title(tab.title())?;
        }

        let mut next = match app.deadline() {
            Some(deadline) => messages.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
            None => Some(messages.recv()?),
        };
        let (woken_at, mut due) = (Instant::now(), drawn_at + FRAME);
        while let Some(message) = next {
            match message {
                Message::Input(input) => {
                    app.input(input);
                    due = Instant::now();
                }
                Message::Wake => {}
                Message::Focus(has_focus) => app.has_focus = Some(has_focus),
                Message::Stop => terminal.suspend()?,
                Message::Continued => terminal.retake()?,
                Message::Terminate => app.quit(),
                Message::Panicked => return Err(crashed()),
            }
            // A flood of messages must not keep the frame from ever being drawn.
            let wait = due.saturating_duration_since(Instant::now());
            next = if woken_at.elapsed() > FRAME { None } else { messages.recv_timeout(wait).ok() };
        }
        app.poll();
        for order in app.take_orders() {
            match order {
                TerminalRequest::Copy(text) => terminal.copy(&text)?,
                TerminalRequest::Notify(why) => terminal.notify(why)?,
                TerminalRequest::Edit(draft) => match terminal.lend(|| outside_editor::edit(&draft))? {
                    Ok(edited) => {
                        if let Some(tab) = app.shown() {
                            tab.set_draft(&edited);
                        }
                    }
                    Err(error) => app.say(Notice::error(&error)),
                },
                TerminalRequest::Redraw => terminal.forget_screen()?,
                // To the whole job, as Ctrl+Z does outside raw mode. Our own share comes back as `Stop`.
                TerminalRequest::Suspend => rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?,
            }
        }
    }
    Ok(())
}

fn crashed() -> anyhow::Error {
    let message = PANIC.lock().ok().and_then(|mut last| last.take()).unwrap_or_default();
    failure(
        format!("the interface {message}"),
        "this is a bug; all that was shown is saved, and `shuvarie -c` resumes it",
    )
}
