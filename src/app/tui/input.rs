//! What the event loop wakes for: the terminal, signals, and results from other threads.

use std::io::{self, IsTerminal};
use std::sync::mpsc::Sender;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEventKind, MouseEventKind};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;

use super::keys::Key;
use crate::job_thread::{Wake, Waker};

const ROWS_A_NOTCH: isize = 3;
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Whoever holds this reads the terminal.
pub static KEYBOARD: std::sync::Mutex<()> = std::sync::Mutex::new(());

pub enum Message {
    Input(Input),
    /// Something has changed, or a result is ready.
    Wake,
    /// The window has come to the front, or left it.
    Focus(bool),
    /// A signal asked the program to pause.
    Stop,
    /// The process runs again after a stop, and the terminal may have been used meanwhile.
    Continued,
    /// A signal asked the program to end, or the terminal is gone.
    Terminate,
    Panicked,
}

pub enum Input {
    Key(Key),
    Paste(String),
    /// Rows, downwards.
    Wheel(isize),
}

/// Has the job threads wake the event loop.
pub fn waker(messages: Sender<Message>) -> Waker {
    Waker::new(move |wake| {
        // Nobody listens once the interface has closed.
        let _ = messages.send(if wake == Wake::Panicked { Message::Panicked } else { Message::Wake });
    })
}

pub fn listen_for_signals(messages: Sender<Message>) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGTSTP, SIGCONT, SIGWINCH])?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            let _ = messages.send(match signal {
                SIGWINCH => Message::Wake,
                SIGTSTP => Message::Stop,
                SIGCONT => Message::Continued,
                SIGINT if super::outside_editor::is_open() => continue,
                _ => Message::Terminate,
            });
        }
    });
    Ok(())
}

pub fn listen_for_keys(messages: Sender<Message>) {
    std::thread::spawn(move || {
        while forward_input(&|message| _ = messages.send(message)).is_ok() {}
        let _ = messages.send(Message::Terminate);
    });
}

/// Waits here and not in crossterm, which spins when the terminal is gone, and reads two Escs that arrive together as
/// one. Over ssh or tmux they often do.
fn forward_input(send: &dyn Fn(Message)) -> io::Result<()> {
    let stdin = io::stdin();
    match poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None) {
        Err(Errno::INTR) => return Ok(()),
        waited => waited?,
    };
    let _reading = KEYBOARD.lock();
    let mut bytes = rustix::io::ioctl_fionread(&stdin)?;
    if bytes == 0 && !stdin.is_terminal() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    // A poll that runs out of time, or meets a signal, says no without looking at what it has parsed.
    while event::poll(POLL_INTERVAL)? || event::poll(POLL_INTERVAL)? {
        let is_two_bytes = std::mem::take(&mut bytes) == 2;
        let event = event::read()?;
        let events = match event.as_key_press_event().is_some_and(|key| key.code == KeyCode::Esc) {
            true if is_two_bytes => vec![event.clone(), event],
            true => super::split_sequence::after_escape(event)?,
            false => vec![event],
        };
        events.into_iter().filter_map(message).for_each(send);
    }
    Ok(())
}

fn message(event: Event) -> Option<Message> {
    Some(Message::Input(match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => Input::Key(Key::from_event(key)),
        Event::Paste(text) => Input::Paste(text),
        Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => Input::Wheel(-ROWS_A_NOTCH),
        Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => Input::Wheel(ROWS_A_NOTCH),
        Event::FocusGained | Event::FocusLost => return Some(Message::Focus(event == Event::FocusGained)),
        _ => return None,
    }))
}
