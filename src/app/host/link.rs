//! The line from a running command back to whoever sent it.

use std::sync::mpsc::{self, Sender};

use anyhow::Result;

use super::{Answer, Event, Interrupt, Outcome, Question, Status};
use crate::agent::{Frontend, Steer};
use crate::provider::Failure;

/// What a front end is told, in order.
pub enum Report {
    Event(Event),
    /// The turn waits for [`Runner::answer`](super::Runner::answer).
    Asks(Question),
    Ended(Ended),
}

/// The end of one command.
pub struct Ended {
    pub result: Result<Outcome>,
    pub was_interrupted: bool,
    /// Whether it meant to let the session go. Even if it failed, the draft went with that session.
    pub was_leaving: bool,
}

impl Ended {
    /// Work that was cut off reports that as a failure, which is no news to whoever cut it off.
    pub fn is_failure_news(&self) -> bool {
        self.result.as_ref().is_err_and(|error| !self.was_interrupted || Failure::trouble_of(error).is_none())
    }
}

/// What a command says while it runs.
pub(super) enum Said {
    Event(Event),
    /// Dropping the sender answers no.
    Asks(Question, Sender<Answer>),
    Status(Box<Status>),
}

pub(super) struct Link<'a> {
    pub tell: &'a mut dyn FnMut(Said),
    pub interrupt: Interrupt,
    pub steering: Option<mpsc::Receiver<Steer>>,
}

impl Frontend for Link<'_> {
    fn event(&mut self, event: Event) {
        (self.tell)(Said::Event(event));
    }

    fn ask(&mut self, question: &Question) -> Answer {
        let (sender, answer) = mpsc::channel();
        (self.tell)(Said::Asks(question.clone(), sender));
        let answer = answer.recv().unwrap_or(Answer::No(None));
        let said = if matches!(answer, Answer::No(_)) { "refused" } else { "allowed" };
        log::info!("asked about call {} of {}: {said}", question.call, question.tool);
        answer
    }

    fn steering(&mut self) -> Option<Steer> {
        self.steering.as_ref()?.try_iter().find(Steer::claim)
    }

    fn interrupt(&self) -> Interrupt {
        self.interrupt.clone()
    }
}
