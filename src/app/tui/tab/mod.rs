//! One conversation on screen: its workspace, session, transcript, composer and screens.
//!
//! | file | job |
//! |---|---|
//! | `input` | keys, pastes and the wheel |
//! | `slash`, `effects` | what commands and screens ask for, as jobs for `worker` |
//! | this one | what comes back from those jobs |
//! | `draw` | the frame |

mod activity;
mod draw;
mod effects;
mod input;
mod place;
mod question;
mod slash;
mod worker;

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::Result;
use shuvarie::{Error, Kind, Place, SessionId};

use self::activity::Activity;
use self::place::PlaceSaver;
use self::question::Asking;
use self::worker::{Flow, Link, Status, Update, Work, Worker};
use super::composer::{Composer, History};
use super::keys::Action;
use super::lane::{Pending, Waker};
use super::notices::{Notice, Notices};
use super::reader::Sources;
use super::screens::{Effect, Screen};
use super::transcript::{Page, Transcript};
use crate::actions::describe;
use crate::agent::permissions::Permissions;
use crate::agent::{Chat, Event, Fullness, TurnEnd};
use crate::display;

/// What a tab cannot do by itself.
pub enum Request {
    Copy(String),
    NewTab(Box<Chat>, Option<Box<Effect>>),
    /// For the tab that has this session.
    Forward(SessionId, Effect),
    CloseTab,
    Quit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Open,
    /// Waiting for its jobs to end.
    Closing,
    /// Waiting for its place to be saved and its session let go.
    Leaving,
}

pub struct Tab {
    sources: Sources,
    worker: Worker,
    status: Status,
    permissions: Permissions,
    how_to_connect: String,
    fullness: Option<Fullness>,
    measuring: Pending<Result<Fullness>>,
    /// Whether the context has changed since `fullness` was asked for.
    needs_measuring: bool,
    transcript: Transcript,
    composer: Composer,
    screens: Vec<Box<dyn Screen>>,
    notices: Notices,
    /// Whether it was saving the place that failed, so that saving it is enough to end the warning.
    place_failed: bool,
    activity: Option<Activity>,
    question: Option<Asking>,
    /// The prompt that is on its way to the store, and those that wait for the turn to end.
    sending: Option<String>,
    queue: VecDeque<String>,
    /// The prompt that a move put in the composer. Another move replaces it, unless it has been edited.
    recomposed: Option<String>,
    place: PlaceSaver,
    /// How many changes of session are under way. Meanwhile what is typed is not the old session's to keep.
    switches: usize,
    /// Reads whose results are effects.
    errands: Vec<Pending<Result<Option<Effect>>>>,
    indexing: Pending<Result<()>>,
    /// A key that acts when it is pressed twice, and was pressed once.
    armed: Option<(Action, Instant)>,
    last_typed: Option<Instant>,
    requests: Vec<Request>,
    life: Life,
    farewell: Vec<String>,
}

impl Tab {
    /// Reads the one page that the first frame needs.
    pub fn new(chat: Chat, waker: &Waker) -> Result<Self> {
        let (sources, opening, warnings) =
            (Sources::new(chat.workspace(), waker), worker::opening(&chat)?, chat.warnings());
        let mut tab = Self {
            status: Status::of(&chat),
            permissions: chat.permissions().clone(),
            how_to_connect: chat.how_to_connect(),
            worker: Worker::new(chat, waker),
            fullness: None,
            measuring: Pending::default(),
            needs_measuring: false,
            transcript: Transcript::new(&sources),
            composer: Composer::new(&sources, waker),
            screens: Vec::new(),
            notices: Notices::default(),
            place_failed: false,
            activity: None,
            question: None,
            sending: None,
            queue: VecDeque::new(),
            recomposed: None,
            place: PlaceSaver::new(waker),
            switches: 0,
            errands: Vec::new(),
            indexing: Pending::default(),
            armed: None,
            last_typed: None,
            requests: Vec::new(),
            life: Life::Open,
            farewell: Vec::new(),
            sources,
        };
        tab.open(opening);
        warnings.into_iter().for_each(|warning| tab.notices.add(Notice::warning(warning)));
        if tab.lacks_model() && tab.session().is_some() {
            tab.notices.add(Notice::warning(tab.about_echo()));
        }
        Ok(tab)
    }

    pub fn session(&self) -> Option<SessionId> {
        self.status.session.as_ref().map(|session| session.id)
    }

    /// Whether it has the built-in model for want of another.
    fn lacks_model(&self) -> bool {
        self.status.is_echo && self.status.options.model.is_none()
    }

    fn about_echo(&self) -> String {
        format!(
            "No model is configured, so this is echo: built in, offline, and only repeating you. For a real one, {}.",
            self.how_to_connect
        )
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.requests)
    }

    /// When it needs another frame even if nothing happens.
    pub fn deadline(&self) -> Option<Instant> {
        let spins = self.activity.as_ref().filter(|_| self.question.is_none()).map(|_| Instant::now() + activity::TICK);
        let screens = self.screens.iter().filter_map(|screen| screen.deadline());
        screens.chain(spins).chain(self.armed.map(|(_, until)| until)).min()
    }

    /// Takes in all that has come from other threads.
    pub fn poll(&mut self) {
        while let Some(update) = self.worker.next_update() {
            self.update(update);
        }
        let results: Vec<_> = self.errands.iter_mut().filter_map(Pending::take).collect();
        self.errands.retain(Pending::is_waiting);
        results.into_iter().for_each(|result| self.take_result(result));
        let mut layer = 0;
        while let Some(screen) = self.screens.get_mut(layer) {
            let result = screen.poll();
            self.take_result(result);
            layer += 1;
        }
        let paged = self.transcript.poll();
        self.take_result(paged.map(|()| None));
        self.composer.poll();
        self.fullness = self.measuring.take().map_or(self.fullness, Result::ok);
        self.armed.take_if(|(_, until)| *until <= Instant::now());
        match self.place.outcome() {
            Some(Err(error)) => {
                self.place_failed |= self.notices.not_saving.is_none();
                self.report(&error.into());
            }
            Some(Ok(())) if std::mem::take(&mut self.place_failed) => self.notices.not_saving = None,
            _ => {}
        }
        if self.life == Life::Closing && self.worker.is_idle() && self.errands.is_empty() {
            self.leave_for_good();
        }
    }

    /// What can wait until the frame is out. Scrolling is worked out while drawing, so the place is known only now.
    pub fn after_frame(&mut self) {
        let place = self.current_place();
        if let Some(session) = self.status.session.as_ref().filter(|_| self.switches == 0) {
            self.place.save(&session.place, place);
        }
        if self.worker.is_idle() && std::mem::take(&mut self.needs_measuring) {
            self.measuring = self.worker.fullness();
        }
    }

    /// Prompts that are on screen and not yet stored count as draft, so that a crash loses none.
    fn current_place(&self) -> Place {
        let unsent = self.sending.iter().chain(&self.queue).cloned().chain([self.composer.draft()]);
        let mut place = Place::default();
        place.draft = unsent.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
        place.anchor = self.transcript.anchor();
        place
    }

    fn take_result(&mut self, result: Result<Option<Effect>>) {
        match result {
            Ok(effect) => effect.into_iter().for_each(|effect| self.apply(effect)),
            Err(error) => self.report(&error),
        }
    }

    fn report(&mut self, error: &anyhow::Error) {
        let notice = Notice::error(error);
        let is_the_store =
            |path: &std::path::Path| self.sources.workspace.store_folder().is_ok_and(|folder| path.starts_with(folder));
        let stops_saving = match error.downcast_ref() {
            Some(Error::DiskFull(path) | Error::ReadOnly(path) | Error::Database { path, .. }) => is_the_store(path),
            Some(Error::Replaced(_) | Error::TakenOver(_)) => true,
            _ => false,
        };
        if stops_saving {
            self.notices.not_saving = Some(notice.headed("Not saving"));
        } else {
            self.notices.add(notice);
        }
    }

    fn update(&mut self, update: Update) {
        match update {
            Update::Event(event) => self.event(*event),
            Update::Node(session, entry) => {
                if entry.node.content.kind() == Kind::Prompt {
                    (self.sending, self.notices.not_saving) = (None, None);
                }
                // A turn can be long, and the provider's own count is at hand.
                if let (Some(fullness), Some(usage)) =
                    (&mut self.fullness, entry.node.content.as_reply().and_then(|reply| reply.usage))
                {
                    fullness.tokens = usage.input.saturating_add(usage.output).min(u32::MAX.into());
                }
                self.transcript.put(session, *entry);
                self.screens.iter_mut().for_each(|screen| screen.refresh());
            }
            Update::Asks(question, answer) if !self.worker.is_interrupted() => {
                self.question = Some(Asking::new(&question, answer));
            }
            Update::Asks(..) => {}
            Update::Opened(opening) => {
                self.switches -= 1;
                self.open(opening);
            }
            Update::Path(page) => {
                if self.recomposed.take().is_some_and(|prompt| prompt == self.composer.text()) {
                    self.composer.set_text("");
                }
                self.transcript.show(Some(page), None);
            }
            Update::Recompose(prompt) => {
                self.composer.give_back(&prompt);
                self.recomposed = Some(prompt);
            }
            Update::Effect(effect) => self.apply(effect),
            Update::Status(status) => self.status = *status,
            Update::Done(outcome) => self.finish_job(outcome),
        }
    }

    fn event(&mut self, event: Event) {
        self.activity.iter_mut().for_each(|activity| activity.follow(&event));
        match event {
            Event::Streamed(deltas) => self.transcript.stream(deltas),
            Event::Notice(text) => self.notices.add(Notice::info(text)),
            Event::Warning(text) => self.notices.add(Notice::warning(text)),
            _ => {}
        }
    }

    fn open(&mut self, opening: Option<(Page, Place)>) {
        let (page, place) = opening.map_or((None, Place::default()), |(page, place)| (Some(page), place));
        if let Some(page) = &page {
            self.composer.history = History::of(page.session, page.entries.iter().map(|entry| &entry.node));
        }
        if !place.draft.is_empty() {
            self.composer.give_back(&place.draft);
        }
        self.transcript.show(page, place.anchor);
        self.place.start_from(place);
        (self.fullness, self.needs_measuring, self.notices.not_saving) = (None, true, None);
    }

    fn finish_job(&mut self, outcome: Result<Flow>) {
        if let Err(error) = &outcome {
            self.report(error);
            if self.life == Life::Leaving {
                self.farewell.insert(
                    0,
                    format!("The draft was not saved ({error}):\n{}", display::clean(&self.current_place().draft)),
                );
            }
        }
        if !self.worker.is_requesting() && self.activity.take().is_some() {
            self.indexing =
                self.sources.slow.store(|store| Ok(store.map_or(Ok(()), |store| store.update_index(|_, _| {}))?));
            self.sending.take().into_iter().for_each(|unstored| self.queue.push_front(unstored));
        }
        self.screens.iter_mut().for_each(|screen| screen.refresh());
        self.needs_measuring = true;
        if !self.worker.is_idle() || self.life != Life::Open {
            return;
        }
        // What was queued was written for a turn that would end well.
        if !matches!(outcome, Ok(Flow::GoOn)) {
            self.unqueue();
        }
        if let Some(prompt) = self.queue.pop_front() {
            self.send(prompt);
        }
    }

    fn unqueue(&mut self) {
        while let Some(prompt) = self.queue.pop_back() {
            self.composer.give_back(&prompt);
        }
    }

    fn send(&mut self, prompt: String) {
        self.sending = Some(prompt.clone());
        self.turn(move |chat, link| link.send_prompt(chat, &prompt));
    }

    fn turn(&mut self, run: impl FnOnce(&mut Chat, &mut Link) -> Result<TurnEnd> + Send + 'static) {
        self.activity = Some(Activity::new("Waiting for the model"));
        self.worker.start(Work::Request, |chat, link| {
            if let TurnEnd::Stopped(why) = run(chat, link)? {
                link.effect(Effect::Say(Notice::warning(format!("The turn stopped early: {why}."))));
            }
            Ok(())
        });
    }

    fn interrupt(&mut self) {
        self.worker.interrupt();
        self.question = None;
    }

    /// Interrupts its turn and, as it goes on being polled, saves its place and lets its session go.
    pub fn close(&mut self) {
        self.interrupt();
        self.screens.clear();
        self.life = Life::Closing;
    }

    fn leave_for_good(&mut self) {
        let place = self.current_place();
        self.life = Life::Leaving;
        match &self.status.session {
            Some(session) => {
                self.farewell
                    .push(format!("Resume with: {}", describe::resume_command(session.id, &self.sources.workspace)));
                let (unsaved, has_draft) =
                    (self.place.hand_over(&session.place, place.clone()), !place.draft.is_empty());
                self.worker.start(Work::Brief, move |chat, _| {
                    let saved = unsaved.write();
                    chat.start_new(None)?;
                    Ok(saved.or_else(|error| if has_draft { Err(error) } else { Ok(()) })?)
                });
            }
            None if place.draft.trim().is_empty() => {}
            None => self.farewell.push(format!(
                "This was not sent, and has no session to be kept in:\n{}",
                display::clean(&place.draft)
            )),
        }
    }

    pub fn has_closed(&self) -> bool {
        self.life == Life::Leaving && self.worker.is_idle()
    }

    /// What to print once the terminal is restored.
    pub fn farewell(mut self) -> Vec<String> {
        if self.life != Life::Leaving {
            self.leave_for_good();
        }
        self.farewell
    }
}
