//! One conversation on screen: its workspace, session, transcript, composer and screens.
//!
//! | file | job |
//! |---|---|
//! | `input` | keys, pastes and the wheel |
//! | `slash`, `effects` | what commands and screens ask for |
//! | `updates`, `outcomes` | what comes back from the host |
//! | `draw` | the frame |

mod activity;
mod draw;
mod effects;
mod files;
mod input;
mod outcomes;
mod question;
mod slash;
mod updates;

use std::time::Instant;

use anyhow::Result;
use shuvarie::{Error, SessionId};

use self::activity::Activity;
use self::question::Asking;
use self::updates::Update;
use super::composer::Composer;
use super::input::Input;
use super::keys::{Action, Scope};
use super::notices::{Notice, Notices};
use super::reader::Sources;
use super::screens::{Effect, Screen};
use super::transcript::Transcript;
use crate::display;
use crate::host::attempts::Table;
use crate::host::commands::new::Leave;
use crate::host::reports::describe;
use crate::host::{self, Fullness, Host, Outcome, Parsed, Runner, Status, TodoList};
use crate::job_thread::{Pending, Waker};

/// What a tab cannot do by itself.
pub enum Request {
    Copy(String),
    NewTab(Box<Host>, Option<Box<Effect>>),
    /// For the tab that has this session.
    Forward(SessionId, Effect),
    CloseTab,
    Edit(String),
    /// It wants the user, who has waited this long, or is sure to be needed.
    Attention(&'static str, Option<std::time::Duration>),
    /// Quits, unless another tab is at work.
    QuitIfAlone,
    Quit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CloseState {
    Open,
    /// Waiting for its jobs to end.
    Closing,
    /// Waiting for its place to be saved and its session let go.
    Leaving,
}

pub struct Tab {
    sources: Sources,
    runner: Runner<Update>,
    how_to_connect: String,
    /// The last model that was looked for in its server's list.
    checked_model: Option<String>,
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
    /// The prompt that a move put in the composer. Another move replaces it, unless it has been edited.
    recomposed: Option<String>,
    /// The files that the last move left behind, for as long as they are on offer.
    out_of_step: Vec<std::path::PathBuf>,
    /// What has been typed since a move began, while that is under way.
    held_input: Option<Vec<Input>>,
    /// Whether the last turn was one of planning, and came to its end.
    has_planned: bool,
    todo: TodoList,
    reading_todo: Pending<Result<TodoList>>,
    /// The attempts, while they run.
    attempts: Option<Table>,
    /// Reads whose results are effects.
    pending_effects: Vec<Pending<Result<Option<Effect>>>>,
    queries: Vec<Pending<Result<Outcome>>>,
    indexing: Pending<Result<()>>,
    recovering_draft: Pending<std::io::Result<String>>,
    /// A key that acts when it is pressed twice, and was pressed once.
    armed: Option<(Action, Instant)>,
    requests: Vec<Request>,
    close_state: CloseState,
    exit_messages: Vec<String>,
}

impl Tab {
    /// Reads the one page that the first frame needs.
    pub fn new(host: Host, waker: &Waker) -> Result<Self> {
        let sources = Sources::new(host.workspace(), waker);
        let opening = host.session().map(updates::opening).transpose()?;
        let warnings = host.warnings();
        host.start_servers();
        let mut tab = Self {
            how_to_connect: host.how_to_connect(),
            checked_model: None,
            runner: Runner::new(host, waker, updates::prepare),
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
            recomposed: None,
            out_of_step: Vec::new(),

            held_input: None,
            has_planned: false,
            todo: TodoList::default(),
            reading_todo: Pending::default(),
            attempts: None,
            pending_effects: Vec::new(),
            queries: Vec::new(),
            indexing: Pending::default(),
            recovering_draft: Pending::default(),
            armed: None,
            requests: Vec::new(),
            close_state: CloseState::Open,
            exit_messages: Vec::new(),
            sources,
        };
        tab.checked_model = tab.status().model.clone();
        tab.open(opening);
        if tab.session().is_none() {
            tab.recovering_draft = tab.runner.recover_draft();
        }
        tab.composer.tools = tab.status().tools.clone();
        warnings.into_iter().for_each(|warning| tab.notices.add(Notice::warning(warning)));
        if tab.lacks_model() && tab.session().is_some() {
            tab.notices.add(Notice::warning(tab.about_echo()));
        }
        Ok(tab)
    }

    fn status(&self) -> &Status {
        self.runner.status()
    }

    pub fn session(&self) -> Option<SessionId> {
        self.status().session_id()
    }

    /// Whether it has the built-in model for want of another.
    fn lacks_model(&self) -> bool {
        self.status().is_echo && self.status().options.model.is_none()
    }

    /// Whether it has no model yet, and a provider to ask for some.
    fn offers_models(&self) -> bool {
        self.lacks_model() && !self.status().providers_at_hand().is_empty()
    }

    fn about_echo(&self) -> String {
        if self.offers_models() {
            let (key, providers) = (Scope::Chat.key(Action::Accept), self.status().providers_at_hand().join(" and "));
            return format!(
                "No model is chosen yet, so this is echo, which only repeats you. {key} lists those of {providers}."
            );
        }
        format!(
            "No model is configured, so this is echo: built in, offline, and only repeating you. For a real one, {}.",
            self.how_to_connect
        )
    }

    pub fn is_busy(&self) -> bool {
        self.activity.is_some()
    }

    pub fn set_draft(&mut self, text: &str) {
        self.composer.set_text(text);
    }

    pub fn pick_session(&mut self) {
        self.run_parsed(Ok(Parsed::Screen(host::Screen::Sessions { query: String::new() })));
    }

    fn call_user(&mut self, why: &'static str, waited: Option<std::time::Duration>) {
        if !self.sources.workspace.config().is_silent {
            self.requests.push(Request::Attention(why, waited));
        }
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.requests)
    }

    /// When it needs another frame even if nothing happens.
    pub fn deadline(&self) -> Option<Instant> {
        let spins = self.activity.as_ref().filter(|_| self.question.is_none()).map(|_| Instant::now() + activity::TICK);
        let screens = self.screens.iter().filter_map(|screen| screen.deadline());
        screens
            .chain(spins)
            .chain(self.question.as_ref().and_then(Asking::deadline))
            .chain(self.armed.map(|(_, until)| until))
            .min()
    }

    /// Takes in all that has come from other threads.
    pub fn poll(&mut self) {
        while let Some(update) = self.runner.next_report() {
            self.take_back_prompts();
            self.update(update);
        }
        if self.runner.is_idle() {
            self.release_input();
            // During a turn, the note to the model says so.
            self.status().take_ended_jobs().into_iter().for_each(|news| self.notices.add(Notice::info(news)));
        }
        if let Some(Ok(todo)) = self.reading_todo.take() {
            self.todo = todo;
        }
        let results: Vec<_> = self.pending_effects.iter_mut().filter_map(Pending::take).collect();
        self.pending_effects.retain(Pending::is_waiting);
        results.into_iter().for_each(|result| self.take_result(result));
        let answers: Vec<_> = self.queries.iter_mut().filter_map(Pending::take).collect();
        self.queries.retain(Pending::is_waiting);
        for answer in answers {
            match answer {
                Ok(outcome) => self.outcome(outcome),
                Err(error) => self.report(&error),
            }
        }
        let mut layer = 0;
        while let Some(screen) = self.screens.get_mut(layer) {
            let result = screen.poll();
            self.take_result(result);
            layer += 1;
        }
        let paged = self.transcript.poll();
        self.take_result(paged.map(|()| None));
        self.composer.poll();
        if let Some(Ok(draft)) =
            self.recovering_draft.take().filter(|draft| draft.as_ref().is_ok_and(|it| !it.is_empty()))
        {
            self.composer.give_back(&draft);
        }
        self.fullness = self.measuring.take().map_or(self.fullness, Result::ok);
        self.armed.take_if(|(_, until)| *until <= Instant::now());
        match self.runner.place_outcome() {
            Some(Err(error)) => {
                self.place_failed |= self.notices.not_saving.is_none();
                self.report(&error.into());
            }
            Some(Ok(())) if std::mem::take(&mut self.place_failed) => self.notices.not_saving = None,
            _ => {}
        }
        if self.close_state == CloseState::Closing
            && self.runner.is_idle()
            && self.pending_effects.is_empty()
            && self.queries.is_empty()
        {
            self.leave_for_good();
        }
    }

    /// What can wait until the frame is out. Scrolling is worked out while drawing, so the place is known only now.
    pub fn after_frame(&mut self) {
        self.keep_place();
        if self.runner.is_idle() && std::mem::take(&mut self.needs_measuring) {
            self.measuring = self.runner.measure();
            if let Some(session) = self.session() {
                self.reading_todo = self.sources.quick.session(session, |view| TodoList::at(view, view.leaf()?));
            }
        }
    }

    fn keep_place(&mut self) {
        self.runner.keep_place(self.composer.draft(), self.transcript.anchor());
    }

    /// Puts the prompts that will not be sent back in the composer, and drops a question that no longer waits.
    fn take_back_prompts(&mut self) {
        for prompt in self.runner.take_returned().iter().rev() {
            self.composer.give_back(prompt);
        }
        if !self.runner.is_waiting() {
            self.question = None;
        }
    }

    fn take_result(&mut self, result: Result<Option<Effect>>) {
        match result {
            Ok(Some(effect)) => self.apply(effect),
            Ok(None) => {}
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

    fn interrupt(&mut self) {
        self.runner.interrupt();
        self.take_back_prompts();
    }

    /// Interrupts its turn and, as it goes on being polled, saves its place and lets its session go.
    pub fn close(&mut self) {
        self.interrupt();
        self.screens.clear();
        self.close_state = CloseState::Closing;
    }

    fn leave_for_good(&mut self) {
        self.close_state = CloseState::Leaving;
        if let Some(session) = self.session() {
            self.exit_messages
                .push(format!("Resume with: {}", describe::resume_command(session, &self.sources.workspace)));
            self.run(Leave.into());
        }
    }

    pub fn has_closed(&self) -> bool {
        self.close_state == CloseState::Leaving && self.runner.is_idle()
    }

    /// What to print once the terminal is restored.
    pub fn exit_messages(mut self) -> Vec<String> {
        if self.close_state != CloseState::Leaving {
            self.leave_for_good();
        }
        let draft = self.composer.draft();
        if !draft.trim().is_empty() {
            let lead = "This was not sent, and has no session to be kept in:";
            self.exit_messages.push(format!("{lead}\n{}", display::clean(&draft)));
        }
        self.exit_messages
    }
}
