//! What a job says, on its way from the host's thread to the runner.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};

use shuvarie::{Kind, SessionView};

use super::link::CommandMessage;
use crate::host::{Answer, Detail, Ended, Event, Outcome, Report, Status, TurnEnd, TurnId};
use crate::job_thread::Waker;

/// Turns a report into what a front end shows. It runs on the host's thread, so it may read and lay out at length.
pub type Present<Shown> = Arc<Mutex<dyn FnMut(Report, Option<&SessionView>) -> Shown + Send>>;

pub enum News<Shown> {
    Shown(Shown),
    PromptStored(Shown),
    Asks(TurnId, Shown, Sender<Answer>),
    Status(Box<Status>),
    /// A draft that could not be kept with its session.
    Unkept(String),
    Ended {
        shown: Shown,
        went_well: bool,
    },
}

/// Sends one job's news, from the host's thread.
pub struct Reporter<Shown> {
    pub turn: TurnId,
    pub present: Present<Shown>,
    pub sender: Sender<News<Shown>>,
    pub waker: Waker,
    /// For reading while the host is borrowed.
    pub session: Option<SessionView>,
}

impl<Shown> Reporter<Shown> {
    pub fn tell(&mut self, said: CommandMessage) {
        let news = match said {
            CommandMessage::Event(Event::Appended(node)) if node.content.kind() == Kind::Prompt => {
                News::PromptStored(self.show(Report::Event(self.turn, Event::Appended(node))))
            }
            CommandMessage::Event(event) => News::Shown(self.show(Report::Event(self.turn, event))),
            CommandMessage::Asks(question, answer) => {
                News::Asks(question.turn, self.show(Report::Asks(question)), answer)
            }
            CommandMessage::Status(status) => {
                self.session = status.session.as_ref().map(|held| held.view.clone());
                News::Status(status)
            }
        };
        self.send(news);
    }

    pub fn end(&self, ended: Ended) {
        let went_well = match &ended.result {
            Ok(Outcome { detail: Detail::Turn(end), .. }) => *end == TurnEnd::Complete,
            // What was typed meanwhile was for the attempt that will be kept.
            Ok(Outcome { detail: Detail::Tried { .. }, .. }) => false,
            other => other.as_ref().is_ok_and(|outcome| outcome.failures.is_empty()),
        };
        let went_well = went_well && !ended.was_interrupted;
        self.send(News::Ended { shown: self.show(Report::Ended(ended)), went_well });
    }

    fn show(&self, report: Report) -> Shown {
        self.present.lock().unwrap_or_else(PoisonError::into_inner)(report, self.session.as_ref())
    }

    pub fn send(&self, news: News<Shown>) {
        // A runner that has closed needs no news.
        let _ = self.sender.send(news);
        self.waker.wake();
    }
}
