//! A turn's life: the thread that owns a [`Host`], the prompts that wait for it, its interrupt and its questions.
//!
//! A runner's state changes only as its owner calls it, so what the owner has been told and what the runner answers
//! always agree.

mod first_draft;
pub mod link;
mod place;
mod reporter;
pub mod status;
mod unsent;

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use anyhow::Result;
use shuvarie::{Anchor, Place, SessionView};

use self::first_draft::FirstDraft;
use self::link::{CommandMessage, Link};
use self::place::{PlaceSaver, Unsaved};
use self::reporter::{News, Present, Reporter};
use self::unsent::Unsent;
use super::commands::send::SendPrompt;
use super::{
    Answer, Command, DuringTurn, Ended, Event, Fullness, Host, Interrupt, Outcome, Query, Report, Status, TurnId,
};
use crate::agent::Steer;
use crate::error::failure;
use crate::job_thread::{JobThread, Pending, Waker};

/// What became of a command that was not refused.
pub enum Accepted {
    /// It waited for nothing, and is not reported as ended.
    Done(Box<Outcome>),
    /// It runs now, or as soon as what was interrupted or is brief has ended.
    Now,
    AfterTurn,
    /// It is a prompt, and is sent if all that is before it ends well.
    Queued,
    /// As `Now`, and the draft stays with the session that it leaves.
    KeepingDraft,
}

/// A command that has not been reported as ended.
struct Job {
    can_be_interrupted: bool,
    is_leaving: bool,
    steering: Sender<Steer>,
    interrupt: Interrupt,
}

pub struct Runner<Shown> {
    worker: JobThread<Host>,
    thread: JoinHandle<()>,
    waker: Waker,
    present: Present<Shown>,
    sender: Sender<News<Shown>>,
    news: Receiver<News<Shown>>,
    status: Status,
    /// Oldest first.
    jobs: VecDeque<Job>,
    /// Every job's interrupt fires with this one.
    shutdown: Interrupt,
    /// Stops a look-up, which may be waiting on a server, when there is real work to do.
    look_up: Interrupt,
    /// Each turn can wait for one answer.
    questions: HashMap<TurnId, Sender<Answer>>,
    unsent: Unsent,
    /// What the user is typing, and where they are reading.
    place: Place,
    saver: PlaceSaver,
}

impl<Shown: Send + 'static> Runner<Shown> {
    pub fn new(
        host: Host,
        waker: &Waker,
        present: impl FnMut(Report, Option<&SessionView>) -> Shown + Send + 'static,
    ) -> Self {
        let status = host.status();
        status.setup.jobs.wake_through(waker);
        let saver = PlaceSaver::new(FirstDraft::new(host.workspace()), waker);
        let (worker, thread) = JobThread::with_thread(host, waker);
        let (sender, news) = mpsc::channel();
        Self {
            worker,
            thread,
            waker: waker.clone(),
            present: Arc::new(Mutex::new(present)),
            sender,
            news,
            status,
            jobs: VecDeque::new(),
            shutdown: Interrupt::default(),
            look_up: Interrupt::default(),
            questions: HashMap::new(),
            unsent: Unsent::default(),
            place: Place::default(),
            saver,
        }
    }

    /// As of the last report that was taken.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Interrupts, from any thread, all that the runner does now or later.
    pub fn shutdown(&self) -> Interrupt {
        self.shutdown.clone()
    }

    pub fn submit(&mut self, command: impl Into<Command>) -> Result<Accepted> {
        let command = command.into();
        let held = self.status.session_id();
        let mut accepted = Accepted::Now;
        let mut unsaved = None;
        match command.during_turn(held) {
            DuringTurn::AtOnce => {
                return Ok(Accepted::Done(Box::new(self.status.host_without_session().prepare(command)?)));
            }
            DuringTurn::Queue => {
                let prompt = command.handler.prompt().map(str::to_owned);
                if !self.is_idle() {
                    self.unsent.queue.extend(prompt);
                    return Ok(Accepted::Queued);
                }
                self.unsent.sending = prompt;
            }
            DuringTurn::Refuse if self.is_working() => {
                let what = if self.is_leaving() { "a sync or an import" } else { "a turn" };
                return Err(failure(format!("{what} is running"), "wait for it to end, or interrupt it"));
            }
            DuringTurn::Wait if self.is_working() => accepted = Accepted::AfterTurn,
            // It comes back to the same session, and the draft stays on screen meanwhile.
            DuringTurn::Refuse if command.handler.leaves(held) => unsaved = Some((self.saver.unsaved(), String::new())),
            DuringTurn::Refuse | DuringTurn::Wait => {}
            DuringTurn::Interrupt => {
                if command.handler.leaves(held) {
                    unsaved = self.hand_over_draft();
                }
                if unsaved.is_some() {
                    accepted = Accepted::KeepingDraft;
                }
                self.interrupt();
            }
        }
        self.start(command, unsaved);
        Ok(accepted)
    }

    /// Answers on a thread and a connection of its own, which nothing else holds up.
    pub fn ask(&self, query: Query) -> Pending<Result<Outcome>> {
        let status = self.status.clone();
        JobThread::new((), &self.waker)
            .ask(move |()| query.answer(&status, status.setup.workspace.store()?, status.session_id()))
    }

    /// Runs it after all that came before, however that ends. Each such command is reported as ended.
    pub fn submit_in_order(&mut self, command: impl Into<Command>) {
        self.start(command.into(), None);
    }

    /// Sends a prompt. If a turn is running, its model gets it before the next request.
    pub fn steer(&mut self, text: String) -> Result<Accepted> {
        let Some(job) =
            self.jobs.front().filter(|job| self.jobs.len() == 1 && job.can_be_interrupted && !job.interrupt.is_fired())
        else {
            return self.submit(SendPrompt::new(text));
        };
        // If the turn has just ended, this is sent after it.
        let _ = job.steering.send(self.unsent.steer(text));
        Ok(Accepted::Queued)
    }

    pub fn steering(&self) -> impl Iterator<Item = &str> {
        self.unsent.steering()
    }

    fn start(&mut self, command: Command, unsaved: Option<(Unsaved, String)>) {
        std::mem::take(&mut self.look_up).fire();
        let interrupt = self.shutdown.child();
        let was_leaving = command.handler.leaves(self.status.session_id());
        let (steer, steering) = mpsc::channel();
        self.jobs.push_back(Job {
            can_be_interrupted: command.activity().is_some(),
            is_leaving: was_leaving,
            steering: steer,
            interrupt: interrupt.clone(),
        });

        let turn = TurnId::fresh();
        let mut reporter = Reporter {
            turn,
            present: Arc::clone(&self.present),
            sender: self.sender.clone(),
            waker: self.waker.clone(),
            session: None,
        };
        self.worker.run(move |host| {
            reporter.session = host.session().cloned();
            if let Some((unsaved, draft)) = unsaved
                && let Err(error) = unsaved.write()
                && !draft.is_empty()
            {
                reporter.tell(CommandMessage::Event(Event::Warning(format!("The draft was not saved ({error})."))));
                reporter.send(News::Unkept(draft));
            }
            let mut link = Link {
                turn,
                tell: &mut |said| reporter.tell(said),
                interrupt: interrupt.clone(),
                steering: Some(steering),
            };
            let result = host.run(&command, &mut link);
            reporter.tell(CommandMessage::Status(Box::new(host.status())));
            reporter.end(Ended { result, was_interrupted: interrupt.is_fired(), was_leaving });
        });
    }

    /// The next report, if one has come. The waker says when to look again.
    pub fn next_report(&mut self) -> Option<Shown> {
        loop {
            match self.news.try_recv().ok()? {
                News::Shown(shown) => return Some(shown),
                News::PromptStored(shown) => {
                    self.unsent.sending = None;
                    return Some(shown);
                }
                News::Asks(..) if self.is_interrupted() => {}
                News::Asks(turn, shown, answer) => {
                    self.questions.insert(turn, answer);
                    return Some(shown);
                }
                News::Status(status) => self.status = *status,
                News::Unkept(draft) => self.unsent.returned.push(draft),
                News::Ended { shown, went_well } => {
                    self.end_job(went_well);
                    return Some(shown);
                }
            }
        }
    }

    fn end_job(&mut self, went_well: bool) {
        let job = self.jobs.pop_front();
        self.questions.clear();
        let turn = job.filter(|job| job.can_be_interrupted);
        if turn.is_some() {
            self.unsent.end_turn();
        }
        // An interrupt gave the queue back already, so what is in it now was written for the command that follows.
        let was_turn = turn.is_some_and(|turn| !turn.interrupt.is_fired());
        // What was queued was written for a turn that would end well.
        if !went_well && (was_turn || self.is_idle()) {
            self.unsent.give_back();
        }
        if self.is_idle()
            && let Some(prompt) = self.unsent.queue.pop_front()
        {
            self.unsent.sending = Some(prompt.clone());
            self.start(SendPrompt::new(prompt).into(), None);
        }
    }

    pub fn answer(&mut self, turn: TurnId, answer: Answer) {
        if let Some(question) = self.questions.remove(&turn) {
            // The turn may have been interrupted meanwhile.
            let _ = question.send(answer);
        }
    }

    /// Stops all that can be interrupted, and returns the queue to the user.
    pub fn interrupt(&mut self) {
        for job in self.jobs.iter().filter(|job| job.can_be_interrupted) {
            job.interrupt.fire();
        }
        self.questions.clear();
        self.unsent.give_back();
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Whether it has work that waits on a model, a program or a remote.
    pub fn is_working(&self) -> bool {
        self.jobs.iter().any(|job| job.can_be_interrupted)
    }

    pub fn is_interrupted(&self) -> bool {
        self.jobs.front().is_some_and(|job| job.interrupt.is_fired())
    }

    /// Whether a question waits for its answer.
    pub fn is_waiting(&self) -> bool {
        !self.questions.is_empty()
    }

    pub fn queue(&self) -> &VecDeque<String> {
        &self.unsent.queue
    }

    /// Takes back the prompt that was queued last.
    pub fn unqueue(&mut self) -> Option<String> {
        self.unsent.take_back()
    }

    /// The prompts that will not be sent after all, oldest first.
    pub fn take_returned(&mut self) -> Vec<String> {
        std::mem::take(&mut self.unsent.returned)
    }

    /// How full the window is, once the host has nothing else to do.
    pub fn measure(&self) -> Pending<Result<Fullness>> {
        let interrupt = self.look_up.clone();
        self.worker.ask(move |host| host.chat.setup.fullness(host.session(), &interrupt))
    }

    /// For a session that was just opened, and has this place stored already.
    pub fn start_from(&mut self, stored: Place) {
        self.saver.start_from(stored);
    }

    /// Saves the draft and the scroll position in the background, if they have changed.
    pub fn keep_place(&mut self, draft: String, anchor: Option<Anchor>) {
        self.place.draft = draft;
        self.place.anchor = anchor;
        // While a change of session is under way, what is typed is not the old session's to keep.
        if let Some(held) = self.status.session.as_ref().filter(|_| !self.is_leaving()) {
            let place = self.whole_place();
            self.saver.save(&held.place, place);
        } else {
            let draft = if self.is_leaving() { self.place.draft.clone() } else { self.whole_place().draft };
            self.saver.save_without_session(draft);
        }
    }

    /// What was typed in this folder, before a first prompt, when the program last crashed.
    pub fn recover_draft(&self) -> Pending<std::io::Result<String>> {
        self.saver.recover()
    }

    /// How the last saving of the place went, once.
    pub fn place_outcome(&mut self) -> Option<shuvarie::Result<()>> {
        self.saver.outcome()
    }

    fn is_leaving(&self) -> bool {
        self.jobs.iter().any(|job| job.is_leaving)
    }

    /// Prompts that are on screen and not yet stored count as draft, so that a crash loses none.
    fn whole_place(&self) -> Place {
        let texts: Vec<&str> =
            self.unsent.all().chain([self.place.draft.as_str()]).filter(|text| !text.is_empty()).collect();
        let mut place = self.place.clone();
        place.draft = texts.join("\n\n");
        place
    }

    /// Leaves the draft and the queue with the session in hand. Returns what is to be written, and the draft's text.
    fn hand_over_draft(&mut self) -> Option<(Unsaved, String)> {
        // The prompt in flight is stored by its own job, which runs first.
        self.unsent.sending = None;
        let held = self.status.session.as_ref().filter(|_| !self.is_leaving())?;
        let place = self.whole_place();
        let draft = place.draft.clone();
        let unsaved = self.saver.hand_over(&held.place, place);
        self.unsent.give_back();
        self.unsent.returned.clear();
        self.place.draft.clear();
        Some((unsaved, draft))
    }

    /// Interrupts what is under way, and waits until the session and the store have been let go.
    /// Returns a sentence that names the jobs which that ended.
    pub fn close(self) -> Option<String> {
        self.shutdown.fire();
        let Self { worker, thread, news, questions, status, .. } = self;
        drop((worker, news, questions));
        // A job that panicked has been reported through the waker.
        let _ = thread.join();
        status.setup.jobs.end_all()
    }
}
