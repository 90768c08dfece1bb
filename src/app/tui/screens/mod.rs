//! What opens over the chat. Screens stack: the top one gets the keys, and answers with an [`Effect`] for its tab to
//! carry out. A screen reads the store in the background, and never writes to it.

mod attempts;
mod chooser;
mod compare;
mod heaviest;
pub mod help;
mod panel;
mod picker;
mod preview;
mod search;
mod tree;
mod viewer;

use std::time::Instant;

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;
use shuvarie::SessionInfo;

pub use self::attempts::Attempts;
pub use self::chooser::Chooser;
pub use self::heaviest::Heaviest;
pub use self::panel::{Panel, REPORT_SCOPES};
pub use self::picker::{Picker, in_use, is_elsewhere};
pub use self::search::Search;
pub use self::tree::Tree;
pub use self::viewer::Viewer;
use super::editor::Editor;
use super::keys::{self, Action, Hint, Scope};
use super::notices::Notice;
use crate::host::attempts::Table;
use crate::host::{Command, Host, Move, Query};

pub trait Screen: Send {
    /// Where its keys are looked up, in order.
    fn scopes(&self) -> &'static [Scope];

    fn act(&mut self, action: Action) -> Option<Effect>;

    /// The wheel has turned by so many rows.
    fn scroll(&mut self, rows: isize);

    /// `focused` is false while another screen is over it.
    fn draw(&mut self, frame: &mut Frame, area: Rect, focused: bool);

    /// How many rows it needs at the foot of what is under it. `None` takes the whole window.
    fn height(&mut self, _within: Rect) -> Option<usize> {
        None
    }

    fn hints(&self) -> Vec<Hint> {
        keys::hints(self.scopes())
    }

    /// Where typing goes.
    fn field(&mut self) -> Option<&mut Editor> {
        None
    }

    /// The text of its field has changed.
    fn edited(&mut self) {}

    /// Takes in the results that have come.
    fn poll(&mut self) -> Result<Option<Effect>> {
        Ok(None)
    }

    /// The store has changed.
    fn refresh(&mut self) {}

    /// The attempts have changed. Returns whether it shows them.
    fn follow_attempts(&mut self, _table: &Table) -> bool {
        false
    }

    /// When it wants to be polled even if nothing happens.
    fn deadline(&self) -> Option<Instant> {
        None
    }
}

/// What a screen asks of its tab.
pub enum Effect {
    Close,
    /// Closes this screen first.
    CloseAnd(Box<Effect>),
    Open(Box<dyn Screen>),
    Say(Notice),
    Copy(String),
    /// Returns to the chat with this in the composer.
    Compose(String),
    /// For the host to carry out.
    Run(Command),
    /// As `Run`, and the files stay whatever the settings say.
    RunAsItIs(Command),
    /// Takes up a session, in whichever tab it belongs.
    Resume(Box<SessionInfo>, Resume),
    Ask(Query),
    /// Opens a tab, and has it carry out an effect.
    NewTab(Box<Host>, Option<Box<Effect>>),
}

impl Effect {
    pub fn open(screen: impl Screen + 'static) -> Self {
        Self::Open(Box::new(screen))
    }

    fn run(command: impl Into<Command>) -> Self {
        Self::Run(command.into())
    }

    fn after_closing(self) -> Self {
        Self::CloseAnd(Box::new(self))
    }
}

/// A way to take up another session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    AsItIs,
    TakingOver,
    AsCopy,
    Moving(Move),
}
