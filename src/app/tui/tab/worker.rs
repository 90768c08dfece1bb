//! The thread that owns a tab's [`Chat`], and so makes all its writes and requests, one job at a time.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::Result;
use shuvarie::{Node, Place, PlaceWriter, SessionId, SessionView};

use crate::agent::options::Options;
use crate::agent::{Answer, Chat, Event, Frontend, Fullness, Interrupt, Moved, Question, TurnEnd};
use crate::provider::Failure;
use crate::tui::lane::{Lane, Pending, Waker};
use crate::tui::notices::Notice;
use crate::tui::screens::Effect;
use crate::tui::transcript::{Entry, Page};

/// What a job tells its tab, in order.
pub enum Update {
    /// Any event but those that bring a node, which come as `Node`, cut into blocks off the thread that draws.
    Event(Box<Event>),
    Node(SessionId, Box<Entry>),
    /// Dropping the sender answers no.
    Asks(Question, Sender<Answer>),
    /// The tab now has this session, or none.
    Opened(Option<(Page, Place)>),
    /// The leaf has moved, and this is the end of the active path.
    Path(Page),
    /// A prompt to edit and send again.
    Recompose(String),
    Effect(Effect),
    Status(Box<Status>),
    Done(Result<Flow>),
}

/// How a job that did not fail ended.
pub enum Flow {
    GoOn,
    Interrupted,
}

/// What the tab knows of its chat while that is busy elsewhere.
#[derive(Default)]
pub struct Status {
    pub session: Option<Held>,
    pub model: String,
    pub is_echo: bool,
    pub scene: Option<String>,
    pub options: Options,
}

pub struct Held {
    pub id: SessionId,
    pub name: Option<String>,
    pub title: String,
    pub has_nodes: bool,
    pub turn_is_cut: bool,
    pub place: PlaceWriter,
}

impl Status {
    /// What cannot be read is left out: the job that met the same fault has reported it.
    pub fn of(chat: &Chat) -> Self {
        let held = chat.session().map(|session| {
            let (name, title, has_nodes) =
                session.info().map(|info| (info.name, info.title, info.nodes > 0)).unwrap_or_default();
            let turn_is_cut = session.turn_is_cut().unwrap_or_default();
            Held { id: session.id(), name, title, has_nodes, turn_is_cut, place: session.place_writer() }
        });
        let model = chat.model().ok();
        Self {
            session: held,
            model: model.as_ref().map_or("no model".to_owned(), ToString::to_string),
            is_echo: model.is_some_and(|model| model.is_echo()),
            scene: chat.scene().map(|scene| scene.name.clone()),
            options: chat.options().clone(),
        }
    }
}

/// The chat's session where the user left it.
pub fn opening(chat: &Chat) -> Result<Option<(Page, Place)>> {
    let Some(session) = chat.session() else { return Ok(None) };
    let place = session.place()?;
    let page = place.anchor.map_or_else(|| Page::last(session), |anchor| Page::around(session, anchor.node))?;
    Ok(Some((page, place)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// It talks to a model, so it shows as activity and can be interrupted.
    Request,
    Brief,
}

pub struct Worker {
    lane: Lane<Chat>,
    waker: Waker,
    sender: Sender<Update>,
    updates: Receiver<Update>,
    /// The jobs whose `Done` has not been taken, oldest first.
    jobs: VecDeque<(Work, Interrupt)>,
    /// Stops a look-up, which may be waiting on a server, when there is real work to do.
    look_up: Interrupt,
}

impl Worker {
    pub fn new(chat: Chat, waker: &Waker) -> Self {
        let (sender, updates) = mpsc::channel();
        let (jobs, look_up) = Default::default();
        Self { lane: Lane::new(chat, waker), waker: waker.clone(), sender, updates, jobs, look_up }
    }

    pub fn start(&mut self, work: Work, job: impl FnOnce(&mut Chat, &mut Link) -> Result<()> + Send + 'static) {
        std::mem::take(&mut self.look_up).fire();
        let interrupt = Interrupt::default();
        self.jobs.push_back((work, interrupt.clone()));
        let mut link = Link { updates: self.sender.clone(), waker: self.waker.clone(), interrupt, session: None };
        self.lane.run(move |chat| {
            link.session = chat.session().map(|session| SessionView::clone(session));
            let outcome = job(chat, &mut link);
            link.status(chat);
            link.send(Update::Done(match outcome {
                // Work that was cut off reports that as a failure, which is no news to whoever cut it off.
                Err(error) if error.downcast_ref::<Failure>().is_none() || !link.interrupt.is_fired() => Err(error),
                _ if link.interrupt.is_fired() => Ok(Flow::Interrupted),
                _ => Ok(Flow::GoOn),
            }));
        });
    }

    pub fn fullness(&self) -> Pending<Result<Fullness>> {
        let interrupt = self.look_up.clone();
        self.lane.ask(move |chat| chat.fullness(&interrupt))
    }

    pub fn next_update(&mut self) -> Option<Update> {
        let update = self.updates.try_recv().ok()?;
        if matches!(update, Update::Done(_)) {
            self.jobs.pop_front();
        }
        Some(update)
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn is_requesting(&self) -> bool {
        self.jobs.iter().any(|(work, _)| *work == Work::Request)
    }

    pub fn is_interrupted(&self) -> bool {
        self.jobs.front().is_some_and(|(_, interrupt)| interrupt.is_fired())
    }

    pub fn interrupt(&self) {
        self.jobs.iter().filter(|(work, _)| *work == Work::Request).for_each(|(_, interrupt)| interrupt.fire());
    }
}

/// A job's line to its tab.
pub struct Link {
    updates: Sender<Update>,
    waker: Waker,
    interrupt: Interrupt,
    /// For reading while the chat is borrowed. Until the first prompt is stored there is nothing to read.
    session: Option<SessionView>,
}

impl Link {
    pub fn send(&self, update: Update) {
        // A tab that has closed needs no news.
        let _ = self.updates.send(update);
        self.waker.wake();
    }

    pub fn say(&self, text: impl Into<String>) {
        self.effect(Effect::Say(Notice::info(text)));
    }

    pub fn effect(&self, effect: Effect) {
        self.send(Update::Effect(effect));
    }

    pub fn status(&self, chat: &Chat) {
        self.send(Update::Status(Box::new(Status::of(chat))));
    }

    /// Shows the end of the active path.
    pub fn show_path(&self, chat: &Chat) -> Result<()> {
        chat.session()
            .map(|session| Page::last(session))
            .transpose()?
            .into_iter()
            .for_each(|page| self.send(Update::Path(page)));
        Ok(())
    }

    pub fn show_move(&self, chat: &Chat, moved: Moved) -> Result<()> {
        self.show_path(chat)?;
        moved.prompt.into_iter().for_each(|prompt| self.send(Update::Recompose(prompt)));
        moved.notice.into_iter().for_each(|notice| self.effect(Effect::Say(Notice::warning(notice))));
        Ok(())
    }

    /// Stores a prompt and runs its turn.
    pub fn send_prompt(&mut self, chat: &mut Chat, text: &str) -> Result<TurnEnd> {
        let prompt = chat.compose(text, text)?;
        chat.store_prompt(prompt)?;
        // The first prompt has just made the session, in which the draft can be kept from now on.
        self.session = chat.session().map(|session| SessionView::clone(session));
        self.status(chat);
        chat.answer_prompt(self)
    }

    fn show_node(&self, node: Node) {
        let Some(session) = &self.session else { return };
        // A node that is stored is shown, even if its siblings cannot be counted.
        let branch = Entry::rank(session, &node).unwrap_or_default();
        self.send(Update::Node(session.id(), Box::new(Entry::new(node, branch))));
    }
}

impl Frontend for Link {
    fn event(&mut self, event: Event) {
        match event {
            Event::Appended(node) | Event::Opened(node) | Event::Sealed(node) => self.show_node(node),
            Event::Moved => match self.session.as_ref().map(Page::last) {
                Some(Ok(page)) => self.send(Update::Path(page)),
                Some(Err(error)) => self.effect(Effect::Say(Notice::error(&error))),
                None => {}
            },
            other => self.send(Update::Event(Box::new(other))),
        }
    }

    fn ask(&mut self, question: &Question) -> Answer {
        let (sender, answer) = mpsc::channel();
        self.send(Update::Asks(question.clone(), sender));
        answer.recv().unwrap_or(Answer::No)
    }

    fn interrupt(&self) -> Interrupt {
        self.interrupt.clone()
    }
}
