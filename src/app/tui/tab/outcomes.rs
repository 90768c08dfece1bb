//! What a tab does with the host's reports.

use shuvarie::{Delta, Error, Kind, Place};

use super::activity::Activity;
use super::question::Asking;
use super::updates::{Opening, Update};
use super::{Life, Tab};
use crate::host::reports::describe;
use crate::host::{Carry, Ended, Event, Outcome, TurnEnd};
use crate::tui::composer::History;
use crate::tui::last_model;
use crate::tui::notices::Notice;
use crate::tui::screens::{Effect, Heaviest, in_use};

impl Tab {
    pub(super) fn update(&mut self, update: Update) {
        match update {
            Update::Event(event) => self.event(*event),
            Update::Node(session, entry) => {
                if entry.node.content.kind() == Kind::Prompt {
                    self.notices.not_saving = None;
                }
                // A turn can be long, and the provider's own count is at hand.
                if let Some(fullness) = &mut self.fullness
                    && let Some(usage) = entry.node.content.as_reply().and_then(|reply| reply.usage)
                {
                    fullness.tokens = usage.input.saturating_add(usage.output).min(u32::MAX.into());
                }
                self.transcript.put(session, *entry);
                self.screens.iter_mut().for_each(|screen| screen.refresh());
            }
            Update::Path(Ok(page)) => {
                if self.recomposed.take().is_some_and(|prompt| prompt == self.composer.text()) {
                    self.composer.set_text("");
                }
                self.transcript.show(Some(page), None);
            }
            Update::Path(Err(error)) => self.report(&error),
            Update::Asks(question) => {
                self.question = Some(Asking::new(&question));
                self.call_user("Shuvarie is waiting for your answer", None);
            }
            Update::Ended(ended, opened) => {
                match opened {
                    Some(Ok(opening)) => self.open(opening),
                    Some(Err(error)) => {
                        self.open(None);
                        self.report(&error);
                    }
                    None => {}
                }
                self.ended(ended);
            }
        }
    }

    fn event(&mut self, event: Event) {
        if let Some(activity) = &mut self.activity {
            activity.follow(&event);
        }
        match event {
            Event::Streamed(deltas) => self.transcript.stream(deltas),
            Event::CallStarted(_) => self.transcript.stream(vec![Delta::CallStarted]),
            Event::CallOutput(_, text) => self.transcript.stream(vec![Delta::CallOutput(text)]),
            Event::CallFinished(call) => self.transcript.stream(vec![Delta::CallFinished(call.result)]),
            Event::Denied { .. } => self.notices.add(Notice::info(describe::remark(&event).unwrap_or_default())),
            Event::FilesRestored(report) => self.files_restored(Carry::Replay, &report),
            Event::Notice(text) => self.notices.add(Notice::info(text)),
            Event::Warning(text) if self.life == Life::Leaving => self.farewell.insert(0, text),
            Event::Warning(text) => self.notices.add(Notice::warning(text)),
            _ => {}
        }
    }

    pub(super) fn open(&mut self, opening: Option<Opening>) {
        let (page, place) = opening.map_or((None, Place::default()), |(page, place)| (Some(page), place));
        self.out_of_step.clear();
        if let Some(page) = &page {
            self.composer.history = History::of(page.session, page.entries.iter().map(|entry| &entry.node));
        }
        if !place.draft.is_empty() {
            self.composer.give_back(&place.draft);
        }
        self.transcript.show(page, place.anchor);
        self.runner.start_from(place);
        self.fullness = None;
        self.needs_measuring = true;
        self.notices.not_saving = None;
    }

    fn ended(&mut self, ended: Ended) {
        let is_news = ended.is_failure_news();
        let was_interrupted = ended.was_interrupted;
        match ended.result {
            Ok(outcome) => self.outcome(outcome),
            Err(error) => match error.downcast_ref() {
                Some(&Error::InUse { session, .. }) if ended.was_leaving => {
                    let sources = self.sources.clone();
                    let ask =
                        move |view: &shuvarie::SessionView| Ok(Some(Effect::open(in_use(&sources, &view.info()?))));
                    self.errands.push(self.sources.quick.session(session, ask));
                }
                _ if is_news => self.report(&error),
                _ => {}
            },
        }
        if !self.runner.is_asking_model()
            && let Some(activity) = self.activity.take()
        {
            if !was_interrupted {
                self.call_user("Shuvarie has finished", Some(activity.lasted()));
            }
            self.indexing =
                self.sources.slow.store(|store| Ok(store.map_or(Ok(()), |store| store.update_index(|_, _| {}))?));
        }
        // The next prompt of the queue has just been sent.
        if self.runner.is_asking_model() && self.activity.is_none() {
            self.activity = Some(Activity::new("Waiting for the model"));
        }
        self.screens.iter_mut().for_each(|screen| screen.refresh());
        self.composer.tools.clone_from(&self.runner.status().tools);
        self.needs_measuring = true;
    }

    fn outcome(&mut self, outcome: Outcome) {
        let said = match outcome {
            Outcome::Turn(TurnEnd::Stopped(why)) => {
                return self.notices.add(Notice::warning(format!("The turn stopped early: {why}.")));
            }
            Outcome::Turn(TurnEnd::Paused(why)) => {
                return self.notices.add(Notice::warning(format!("The turn was paused: {why}.")));
            }
            Outcome::Context(report) => {
                return self.apply(Effect::open(Heaviest::new(&report)));
            }
            Outcome::Moved(mut moved) => {
                self.recompose(moved.prompt.take());
                if !moved.attachments.is_empty() {
                    let names = moved.attachments.join(", ");
                    self.notices.add(Notice::info(format!("Still attached to your next prompt: {names}")));
                }
                return self.files_after_move(moved);
            }
            Outcome::FilesRestored(done) => return self.files_restored(done.what, &done.report),
            Outcome::Forked(fork) => {
                self.recompose(fork.prompt);
                format!("Forked into the new session {}.", fork.session.short())
            }
            Outcome::Compacted(_, compacted) => compacted.to_string(),
            Outcome::Marked(marked) => marked.to_string(),
            Outcome::Synced(synced) => {
                let said = synced.to_string();
                synced.done.failed.into_iter().for_each(|(_, error)| self.report(&error.into()));
                said
            }
            Outcome::Titled { title, .. } => format!("Titled “{title}”."),
            // The picker shows a new name in its place.
            Outcome::Renamed { name: Some(name), .. } if self.screens.is_empty() => {
                format!("Named. `shuvarie -s {}` resumes it.", shlex::try_quote(&name).unwrap_or_default())
            }
            Outcome::Options => {
                let host = self.stand_in();
                let warn = |doubt| Effect::Say(Notice::warning(doubt));
                if self.checked_model != self.status().model {
                    self.checked_model = self.status().model.clone();
                    last_model::remember(&self.sources.workspace, self.status().options.model.as_deref());
                    self.errands.push(
                        self.sources.slow.aside(move || Ok(host.doubt_about_model(&Default::default()).map(warn))),
                    );
                }
                describe::options(self.runner.status())
            }
            Outcome::Deleted(deletion) => {
                let in_tree = if deletion.node.is_some() { ", and so does u in the tree" } else { "" };
                format!("{} /restore brings it back{in_tree}.", describe::deleted(&deletion))
            }
            Outcome::Restored(deletion) => {
                let is_own = self.session() == Some(deletion.session);
                describe::restored(&deletion) + if is_own { "" } else { " /sessions has it." }
            }
            Outcome::Resumed { moved_from: Some(home) } => {
                format!("The session has moved here from {}.", home.display())
            }
            _ => return,
        };
        self.notices.add(Notice::info(said));
    }

    /// Puts the prompt that the path now ends before in the composer, to be edited and sent again.
    fn recompose(&mut self, prompt: Option<String>) {
        if let Some(prompt) = prompt {
            self.composer.give_back(&prompt);
            self.recomposed = Some(prompt);
        }
    }
}
