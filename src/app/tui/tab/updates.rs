//! The host's reports, made ready to draw. This runs on the host's thread, where reading and cutting into blocks hold
//! up no key.

use anyhow::Result;
use shuvarie::{Place, SessionId, SessionView};

use crate::host::{Ended, Event, Question, Report};
use crate::tui::transcript::{Entry, Page};

/// A session where the user left it.
pub type Opening = (Page, Place);

pub enum Update {
    /// Any event but those that come as `Node` or `Path`.
    Event(Box<Event>),
    Node(SessionId, Box<Entry>),
    /// The active path has changed, and this is its end.
    Path(Result<Page>),
    Asks(Question),
    /// After a command that meant to leave the session, with the one that the tab has now.
    Ended(Ended, Option<Result<Option<Opening>>>),
}

pub fn prepare(report: Report, session: Option<&SessionView>) -> Update {
    match (report, session) {
        (Report::Event(_, Event::Appended(node) | Event::Opened(node) | Event::Sealed(node)), Some(session)) => {
            // A node that is stored is shown, even if its siblings cannot be counted.
            let branch = Entry::rank(session, &node).unwrap_or_default();
            Update::Node(session.id(), Box::new(Entry::new(*node, branch)))
        }
        (Report::Event(_, Event::Moved), Some(session)) => Update::Path(Page::last(session)),
        (Report::Event(_, event), _) => Update::Event(Box::new(event)),
        (Report::Asks(question), _) => Update::Asks(question),
        (Report::Ended(ended), session) => {
            let opened = ended.was_leaving.then(|| session.map(opening).transpose());
            Update::Ended(ended, opened)
        }
    }
}

pub fn opening(session: &SessionView) -> Result<Opening> {
    let place = session.place()?;
    let page = match place.anchor {
        Some(anchor) => Page::around(session, anchor.node)?,
        None => Page::last(session)?,
    };
    Ok((page, place))
}
