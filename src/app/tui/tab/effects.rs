//! Carrying out what a screen or a slash command asks for.

use std::path::PathBuf;

use shuvarie::SessionInfo;

use super::activity::Activity;
use super::slash::write_export;
use super::{Request, Tab};
use crate::display;
use crate::host::{Accepted, Carry, Command, Host};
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
            Effect::Overwrite(path, mut options) => {
                options.overwrite = true;
                let workspace = self.sources.workspace.clone();
                let export = move |session: &_| write_export(session, workspace.dir(), &path, options).map(Some);
                self.errands.extend(self.session().map(|id| self.sources.slow.session(id, export)));
            }
            Effect::NewTab(host, first) => self.requests.push(Request::NewTab(host, first)),
        }
    }

    /// Sends the host a command.
    pub(super) fn run(&mut self, command: Command) {
        let command = self.following(command);
        self.submit_command(command);
    }

    fn submit_command(&mut self, command: Command) {
        self.out_of_step.clear();
        if matches!(command, Command::Replay | Command::Carry { what: Carry::Replay, .. })
            && let Some(model) = self.replay_model.take()
        {
            self.submit_command(Command::BorrowModel(model));
        }
        let doing = match &command {
            Command::DraftTitle => "Drafting a title",
            Command::Shell { .. } => "Running your command",
            Command::Send { .. } | Command::Continue | Command::Replay | Command::Carry { what: Carry::Replay, .. } => {
                "Waiting for the model"
            }
            _ => "Compacting session history…",
        };
        match &command {
            Command::Label(node, label) => {
                self.transcript.set_label(*node, Some(label.trim().to_owned()).filter(|label| !label.is_empty()));
            }
            Command::Send { .. } | Command::Shell { .. } | Command::Continue | Command::Compact(_) => {
                self.transcript.go_to_end()
            }
            Command::Move(_)
            | Command::Pick { .. }
            | Command::Amend(..)
            | Command::Carry { .. }
            | Command::ForkSession { .. }
            | Command::Leave
            | Command::Resume { .. } => {
                self.screens.clear();
            }
            _ => {}
        }
        let asks_model = command.asks_model();
        self.keep_place();
        match self.runner.submit(command) {
            Err(refusal) => return self.report(&refusal),
            Ok(Accepted::Queued) => return,
            Ok(Accepted::AfterTurn) => self.notices.add(Notice::info("That will be done when this turn ends.")),
            // What is typed from now on is for the session that follows.
            Ok(Accepted::KeepingDraft) => self.composer.set_text(""),
            Ok(Accepted::Now) => {}
        }
        if asks_model {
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
        let resume = |take_over, then| Command::Resume { session: id, take_over, then };
        self.run(match how {
            Resume::AsItIs if still_has_it => return,
            Resume::Moving(how) if still_has_it => Command::Move(how),
            Resume::AsItIs => resume(false, None),
            Resume::Moving(how) => resume(false, Some(how)),
            Resume::TakingOver => resume(true, None),
            Resume::AsCopy => Command::ForkSession { of: id, at: None, summarize: false },
        });
    }

    pub(super) fn new_tab(&mut self, folder: PathBuf, first: Option<Effect>) {
        let workspace = self.sources.workspace.clone();
        let options = self.status().options.clone();
        self.errands.push(self.sources.quick.aside(move || {
            let workspace = if folder == workspace.dir() { workspace } else { workspace.elsewhere(&folder)? };
            let host = Host::new(workspace).falling_back_to_echo().with_options(options);
            Ok(Some(Effect::NewTab(Box::new(host), first.map(Box::new))))
        }));
    }
}
