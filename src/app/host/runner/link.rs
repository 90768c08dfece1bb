//! The line from a running command back to whoever sent it.

use std::sync::mpsc::{self, Sender};

use anyhow::Result;
use shuvarie::{Cancel, Error};

use crate::agent::{Frontend, Steer};
use crate::host::{Answer, Event, Host, Interrupt, Outcome, Question, Status, TurnId};
use crate::provider::Failure;

/// What a front end is told, in order.
pub enum Report {
    Event(TurnId, Event),
    /// The turn waits for [`Runner::answer`](crate::host::Runner::answer).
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
    pub fn has_failure_to_report(&self) -> bool {
        let is_cut_off =
            |error| Failure::kind_of(error).is_some() || matches!(error.downcast_ref(), Some(Error::Cancelled));
        self.result.as_ref().is_err_and(|error| !(self.was_interrupted && is_cut_off(error)))
    }
}

/// What a command says while it runs.
pub(in crate::host) enum CommandMessage {
    Event(Event),
    /// Dropping the sender answers no.
    Asks(Question, Sender<Answer>),
    Status(Box<Status>),
}

pub(in crate::host) struct Link<'a> {
    pub turn: TurnId,
    pub tell: &'a mut dyn FnMut(CommandMessage),
    pub interrupt: Interrupt,
    pub steering: Option<mpsc::Receiver<Steer>>,
}

impl<'a> Link<'a> {
    /// For a command that nobody interrupts or steers.
    pub fn without_frontend(tell: &'a mut dyn FnMut(CommandMessage)) -> Self {
        Self { turn: TurnId::fresh(), tell, interrupt: Interrupt::default(), steering: None }
    }

    /// For a command that has changed the session in hand, and has more to report.
    pub fn show_status(&mut self, host: &Host) {
        (self.tell)(CommandMessage::Status(Box::new(host.status())));
    }

    /// The interrupt, as the engine takes it.
    pub fn cancel(&self) -> Cancel {
        let interrupt = self.interrupt.clone();
        Cancel::when(move || interrupt.is_fired())
    }

    /// Passes on the engine's reports of how much is done, out of how much.
    pub fn progress(&mut self, doing: &'static str) -> impl FnMut(u64, u64) {
        move |done, all| self.event(Event::Progress { doing, done, all })
    }
}

impl Frontend for Link<'_> {
    fn turn(&self) -> TurnId {
        self.turn
    }

    fn event(&mut self, event: Event) {
        (self.tell)(CommandMessage::Event(event));
    }

    fn ask(&mut self, question: &Question) -> Answer {
        let (sender, answer) = mpsc::channel();
        (self.tell)(CommandMessage::Asks(question.clone(), sender));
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
