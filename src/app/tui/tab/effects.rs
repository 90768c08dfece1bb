//! Carrying out what a screen or a slash command asks for.

use std::path::PathBuf;

use shuvarie::SessionInfo;

use super::activity::Activity;
use super::{Request, Tab};
use crate::display;
use crate::host::commands::fork::ForkSession;
use crate::host::commands::resume;
use crate::host::{Accepted, Audience, Command, DuringTurn, Host};
use crate::tui::notices::Notice;
use crate::tui::screens::{Effect, Resume, in_use, is_elsewhere};

impl Tab {
    pub fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Close => _ = self.screens.pop(),
            Effect::CloseAnd(next) => {
                self.screens.pop();
                self.apply(*next);
            }
            Effect::Open(screen) => self.screens.push(screen),
            Effect::Say(notice) => self.notices.add(notice),
            Effect::Copy(text) => {
                self.notices
                    .add(Notice::info(format!("Copied {} through the terminal.", display::size(text.len() as u64))));
                self.requests.push(Request::Copy(display::clean(&text).into_owned()));
            }
            Effect::Compose(text) => {
                self.screens.clear();
                self.composer.give_back(&text);
            }
            Effect::Run(command) => self.run(command),
            Effect::RunAsItIs(command) => self.submit_command(command),
            Effect::Resume(session, how) => self.resume(*session, how),
            Effect::Ask(query) => self.ask(query),
            Effect::NewTab(host, first) => self.requests.push(Request::NewTab(host, first)),
        }
    }

    /// Sends the host a command.
    pub(super) fn run(&mut self, command: Command) {
        let command = self.following(command);
        self.submit_command(command);
    }

    fn submit_command(&mut self, command: Command) {
        let activity = command.activity();
        let is_move = activity.is_none() && command.moves_files().is_some();
        if command.during_turn(None) != DuringTurn::AtOnce {
            self.out_of_step.clear();
            self.has_planned &= activity.is_none() && !command.goes_elsewhere();
        }
        if command.goes_elsewhere() {
            self.screens.clear();
        } else if activity.is_some() {
            self.transcript.go_to_end();
        }
        self.keep_place();
        match self.runner.submit(command) {
            Err(refusal) => return self.report(&refusal),
            Ok(Accepted::Done(outcome)) => return self.outcome(*outcome),
            Ok(Accepted::Queued) => return,
            Ok(Accepted::AfterTurn) => self.notices.add(Notice::info("That will be done when this turn ends.")),
            // What is typed from now on is for the session that follows.
            Ok(Accepted::KeepingDraft) => self.composer.set_text(""),
            Ok(Accepted::Now) if is_move => _ = self.held_input.get_or_insert_default(),
            Ok(Accepted::Now) => {}
        }
        if let Some(doing) = activity {
            self.activity = Some(Activity::new(doing));
        }
        self.take_back_prompts();
    }

    fn resume(&mut self, session: SessionInfo, how: Resume) {
        let id = session.id;
        let sources = self.sources.clone();
        let is_own = self.session() == Some(id);
        if is_elsewhere(&session) && matches!(how, Resume::AsItIs | Resume::Moving(..)) {
            return self.apply(Effect::open(in_use(&sources, &session)));
        }
        let is_held_here = session.holder.is_some() && !is_elsewhere(&session);
        let folder =
            session.workspace.clone().filter(|folder| folder != sources.workspace.project() && folder.is_dir());
        self.screens.clear();
        if is_held_here && !is_own {
            return self.requests.push(Request::Forward(id, Effect::Resume(Box::new(session), how)));
        }
        if let Some(folder) = folder.filter(|_| !is_own) {
            return self.new_tab(folder, Some(Effect::Resume(Box::new(session), how)));
        }
        let still_has_it = is_own && is_held_here && self.notices.not_saving.is_none();
        let resume = |take_over, then| resume::Resume { then, ..resume::Resume::new(id, take_over) }.into();
        self.run(match how {
            Resume::AsItIs if still_has_it => return,
            Resume::Moving(how) if still_has_it => how.into(),
            Resume::AsItIs => resume(false, None),
            Resume::Moving(how) => resume(false, Some(how)),
            Resume::TakingOver => resume(true, None),
            Resume::AsCopy => ForkSession { of: id, at: None, summarize: false }.into(),
        });
    }

    pub(super) fn new_tab(&mut self, folder: PathBuf, first: Option<Effect>) {
        let workspace = self.sources.workspace.clone();
        let options = self.status().options.clone();
        self.pending_effects.push(self.sources.quick.run(move || {
            let workspace = if folder == workspace.dir() { workspace } else { workspace.elsewhere(&folder)? };
            let host = Host::new(workspace, Audience::Interface).with_options(options);
            Ok(Some(Effect::NewTab(Box::new(host), first.map(Box::new))))
        }));
    }
}
