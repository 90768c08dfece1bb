//! What a tab does with the host's reports.

use shuvarie::{Delta, Error, Kind, Place, SessionView};

use super::activity::Activity;
use super::question::Asking;
use super::updates::{Opening, Update};
use super::{CloseState, Tab};
use crate::host::attempts::Table;
use crate::host::reports::describe;
use crate::host::{Audience, Detail, Ended, Event, Interrupt, Mode, Outcome, TodoList, TurnEnd, last_model};
use crate::job_thread::Pending;
use crate::tui::composer::History;
use crate::tui::keys::{Action, Scope};
use crate::tui::notices::Notice;
use crate::tui::screens::{Attempts, Chooser, Effect, Heaviest, Panel, REPORT_SCOPES, Viewer, in_use};
use crate::tui::transcript::Focus;
use crate::tui::{text, theme};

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
            Event::CallFinished(call) => {
                if let Some(todo) = TodoList::set_by(&call) {
                    (self.todo, self.reading_todo) = (todo, Pending::default());
                }
                self.transcript.stream(vec![Delta::CallFinished(call.result)]);
            }
            Event::Attempts(table) => {
                if !self.show_attempts(&table) && self.attempts.is_none() && self.composer.is_empty() {
                    self.apply(Effect::open(Attempts::new(&self.sources, &table)));
                }
                self.attempts = Some(*table);
            }
            Event::InAttempt(_, ref inner) if matches!(**inner, Event::Warning(_)) => {
                self.notices.add(Notice::warning(describe::remark(&event, Audience::Interface).unwrap_or_default()));
            }
            Event::Denied { .. } => {
                self.notices.add(Notice::info(describe::remark(&event, Audience::Interface).unwrap_or_default()))
            }
            Event::FilesRestored(report) => self.files_restored(&report, None),
            Event::Notice(text) => self.notices.add(Notice::info(text)),
            Event::Warning(text) if self.close_state == CloseState::Leaving => self.exit_messages.insert(0, text),
            Event::Warning(text) => self.notices.add(Notice::warning(text)),
            _ => {}
        }
    }

    /// Returns whether any screen shows them.
    fn show_attempts(&mut self, table: &Table) -> bool {
        self.screens.iter_mut().any(|screen| screen.follow_attempts(table))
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
        (self.todo, self.reading_todo, self.has_planned) = Default::default();
        self.fullness = None;
        self.needs_measuring = true;
        self.notices.not_saving = None;
    }

    fn ended(&mut self, ended: Ended) {
        let is_news = ended.has_failure_to_report();
        let was_interrupted = ended.was_interrupted;
        self.attempts = None;
        match ended.result {
            Ok(outcome) => self.outcome(outcome),
            Err(error) => match error.downcast_ref() {
                Some(&Error::InUse { session, .. }) if ended.was_leaving => {
                    let sources = self.sources.clone();
                    let ask = move |view: &SessionView| Ok(Some(Effect::open(in_use(&sources, &view.info()?))));
                    self.pending_effects.push(self.sources.quick.session(session, ask));
                }
                _ if is_news => self.report(&error),
                _ => {}
            },
        }
        if !self.runner.is_working()
            && let Some(activity) = self.activity.take()
        {
            if !was_interrupted {
                self.call_user("Shuvarie has finished", Some(activity.lasted()));
            }
            self.indexing =
                self.sources.slow.store(|store| Ok(store.map_or(Ok(()), |store| store.update_index(|_, _| {}))?));
        }
        // The next prompt of the queue has just been sent.
        if self.runner.is_working() && self.activity.is_none() {
            self.activity = Some(Activity::new(describe::WAITING));
        }
        self.screens.iter_mut().for_each(|screen| screen.refresh());
        self.composer.tools.clone_from(&self.runner.status().tools);
        self.needs_measuring = true;
    }

    pub(super) fn outcome(&mut self, outcome: Outcome) {
        let (data, words) = (outcome.data.clone().unwrap_or_default(), outcome.lines().join("\n"));
        let effect = match outcome.detail {
            Detail::None => None,
            Detail::Turn(end) => {
                self.has_planned = end == TurnEnd::Complete && self.status().mode() == Mode::Plan;
                outcome.said.map(|why| Effect::Say(Notice::warning(why)))
            }
            // A screen that opened by itself now would take the keys of whoever is typing.
            Detail::Tried { table, is_kept } => {
                let is_shown = self.show_attempts(&table);
                let said =
                    [(!is_shown).then(|| "The attempts have ended. /try shows them.".to_owned())].into_iter().flatten();
                let remarks = outcome.remarks.into_iter().filter(|_| !is_shown || is_kept);
                said.chain(remarks).for_each(|said| self.notices.add(Notice::info(said)));
                return outcome.failures.iter().for_each(|error| self.report(error));
            }
            Detail::Attempts(table) => {
                Some(Effect::open(Attempts::new(&self.sources, self.attempts.as_ref().unwrap_or(&table))))
            }
            Detail::Moved(mut moved) => {
                self.recompose(moved.prompt.take());
                if !moved.attachments.is_empty() {
                    let names = moved.attachments.join(", ");
                    self.notices.add(Notice::info(format!("Still attached to your next prompt: {names}")));
                }
                moved.remarks.drain(..).for_each(|remark| self.notices.add(Notice::info(remark)));
                return self.files_after_move(*moved);
            }
            Detail::Restore(restore) => return self.files_restored(&restore.report, restore.command.as_ref()),
            Detail::Forked { prompt } => {
                self.recompose(prompt);
                None
            }
            Detail::Options { chose_model } => {
                self.check_model(chose_model);
                None
            }
            Detail::Labelled { node, label } => return self.transcript.set_label(node, label),
            Detail::Report(title) => return self.apply(Effect::open(Panel::report(&title, &words))),
            Detail::Copyable(title) => {
                outcome.remarks.into_iter().for_each(|remark| self.notices.add(Notice::info(remark)));
                let panel = Panel::new(title, &[Scope::Copyable, Scope::Pager]).text(&data, |_| theme::PLAIN);
                Some(Effect::open(panel.answer(Action::Copy, Effect::Copy(data))))
            }
            Detail::Patch => Some(Effect::open(Panel::new("Changes", REPORT_SCOPES).text(&data, text::patch_style))),
            Detail::Clipboard => Some(Effect::Copy(data)),
            Detail::Context(report) => Some(Effect::open(Heaviest::new(&report))),
            Detail::Author { session, prompt } => {
                outcome.said.into_iter().for_each(|said| self.notices.add(Notice::info(said)));
                let sources = self.sources.clone();
                let open = move |view: &SessionView| {
                    Ok(Some(Effect::open(Viewer::at(&sources, &view.info()?, prompt, Focus::Start))))
                };
                return self.pending_effects.push(self.sources.quick.session(session, open));
            }
            Detail::Authors(credits) => Some(Effect::open(Chooser::prompts(&words, credits))),
            Detail::Confirm { question, then } => {
                Some(Effect::open(Panel::confirm(question, &words, Effect::Ask(then))))
            }
            Detail::Then(query) => {
                self.ask(query);
                None
            }
        };
        // An effect shows the outcome in the place of its words.
        match effect {
            Some(effect) => self.apply(effect),
            None if words.is_empty() => {}
            None => self.notices.add(Notice::info(words)),
        }
        outcome.failures.iter().for_each(|error| self.report(error));
    }

    /// Remembers a model that was just chosen or is new to this tab, and warns if its server does not list it.
    fn check_model(&mut self, was_chosen: bool) {
        let status = self.status().clone();
        if was_chosen || self.checked_model != status.model {
            self.checked_model.clone_from(&status.model);
            last_model::remember(&self.sources.workspace, status.options.model.as_deref());
            let warn = |doubt| Effect::Say(Notice::warning(doubt));
            self.pending_effects.push(
                self.sources.slow.run(move || Ok(status.unlisted_model_warning(&Interrupt::default()).map(warn))),
            );
        }
    }

    /// Puts the prompt that the path now ends before in the composer, to be edited and sent again.
    fn recompose(&mut self, prompt: Option<String>) {
        if let Some(prompt) = prompt {
            self.composer.give_back(&prompt);
            self.recomposed = Some(prompt);
        }
    }
}
