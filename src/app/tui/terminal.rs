//! Taking over the terminal, and giving it back however the interface ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange, KeyboardEnhancementFlags,
    PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::Print;
use crossterm::terminal::{
    BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen, SetTitle,
};
use crossterm::{cursor, execute, queue};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use shuvarie::Store;
use signal_hook::consts::SIGTSTP;
use signal_hook::low_level::emulate_default_handler;

use super::theme;

/// Buttons and the wheel only. crossterm's command asks for movement too, which would wake an idle program.
const REPORT_WHEEL: &str = "\x1b[?1000h\x1b[?1006h";
const STOP_REPORTING_WHEEL: &str = "\x1b[?1006l\x1b[?1000l";

const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b[23;2t";

/// Dropping it restores the terminal.
pub struct Terminal {
    /// Its own drop prints to a terminal that may be gone, and panics if it is.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    colour: bool,
    title: String,
}

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        // A frame leaves in one write.
        let backend = CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout()));
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut terminal =
            Self { screen: ManuallyDrop::new(ratatui::Terminal::new(backend)?), colour, title: String::new() };
        terminal.take()?;
        Ok(terminal)
    }

    fn take(&mut self) -> io::Result<()> {
        crossterm::terminal::enable_raw_mode()?;
        // Asking whether the terminal can tell Shift+Enter from Enter would mean waiting; one that cannot ignores this.
        let tell_keys_apart = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
        let out = self.screen.backend_mut();
        queue!(out, EnterAlternateScreen, EnableBracketedPaste, Print(REPORT_WHEEL), tell_keys_apart)?;
        queue!(out, EnableFocusChange, Print(SAVE_TITLE))?;
        self.title.clear();
        self.forget_screen()
    }

    fn give_back(&mut self) -> io::Result<()> {
        let left = execute!(
            self.screen.backend_mut(),
            EndSynchronizedUpdate,
            PopKeyboardEnhancementFlags,
            Print(STOP_REPORTING_WHEEL),
            DisableBracketedPaste,
            DisableFocusChange,
            Print(RESTORE_TITLE),
            LeaveAlternateScreen,
            cursor::Show
        );
        crossterm::terminal::disable_raw_mode().and(left)
    }

    /// Has the next frame drawn whole.
    pub fn forget_screen(&mut self) -> io::Result<()> {
        let size = self.screen.size()?;
        self.screen.resize(size.into())
    }

    /// Stops the process until it is continued. No write is under way meanwhile, so others can use the store.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.give_back()?;
        Store::between_writes(|| emulate_default_handler(SIGTSTP))?;
        self.take()
    }

    /// Leaves the screen and the keyboard to another program.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        let _keyboard = super::input::KEYBOARD.lock();
        self.give_back()?;
        let outcome = borrower();
        self.take().map(|()| outcome)
    }

    pub fn set_title(&mut self, title: String) -> io::Result<()> {
        if title != self.title {
            execute!(self.screen.backend_mut(), SetTitle(&title))?;
            self.title = title;
        }
        Ok(())
    }

    /// A desktop notification where the terminal has them, and the bell.
    pub fn notify(&mut self, why: &'static str) -> io::Result<()> {
        execute!(self.screen.backend_mut(), Print(format_args!("\x1b]9;{why}\x1b\\\x07")))
    }

    /// After a stop that gave no warning, the shell may have changed the terminal's modes.
    pub fn retake(&mut self) -> io::Result<()> {
        self.give_back()?;
        self.take()
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        queue!(self.screen.backend_mut(), BeginSynchronizedUpdate)?;
        self.screen.draw(|frame| {
            draw(frame);
            if !self.colour {
                theme::remove_colour(frame.buffer_mut());
            }
        })?;
        execute!(self.screen.backend_mut(), EndSynchronizedUpdate)
    }

    /// Asks the terminal to put `text` on the clipboard. It does not say whether it did.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(self.screen.backend_mut(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // If this fails there is no terminal left to restore.
        let _ = self.give_back();
    }
}
