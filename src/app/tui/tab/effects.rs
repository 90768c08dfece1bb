//! Carrying out what a screen or a command asks for.
//!
//! Whatever moves the leaf or changes the session first interrupts a running turn, which can be continued later.

use std::path::PathBuf;

use anyhow::Result;
use shuvarie::{Error, NodeId, Session, SessionId, SessionInfo};

use super::slash::write_export;
use super::worker::{self, Link, Update, Work};
use super::{Request, Tab};
use crate::actions::{describe, trash};
use crate::agent::{Chat, Moved};
use crate::display;
use crate::tui::notices::Notice;
use crate::tui::screens::{Effect, Move, Resume, in_use, is_elsewhere};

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
            Effect::Move(how, node) => self.go(how, node),
            Effect::Label(node, label) => {
                self.transcript.set_label(node, Some(label.trim().to_owned()).filter(|label| !label.is_empty()));
                self.after_turn(move |chat, _| Ok(chat.session_mut()?.set_label(node, Some(&label))?));
            }
            Effect::DeleteNode(node) => match self.refuse_during_turn() {
                Err(error) => self.report(&error),
                Ok(()) => self.worker.start(Work::Brief, move |chat, link| {
                    let session = chat.session_mut()?;
                    let deletion = session.delete_node(node)?;
                    session.store().sync()?;
                    link.say(format!(
                        "{} /restore brings it back, and so does u in the tree.",
                        trash::deleted(&deletion)
                    ));
                    link.show_path(chat)
                }),
            },
            Effect::RestoreNode => self.restore(self.session()),
            Effect::Resume(session, how) => self.resume(*session, how),
            Effect::NewSession => self.switch_session(|chat, _| chat.start_new(None)),
            Effect::RenameSession(id, name) => self.after_turn(move |chat, _| {
                with_session(chat, id, |session| Ok(session.rename(Some(name.trim()).filter(|name| !name.is_empty()))?))
            }),
            Effect::DeleteSession(id) => self.delete_session(id),
            Effect::ChangeOptions(change) => self.after_turn(move |chat, link| {
                chat.change_options(change)?;
                link.say(describe::options(chat));
                Ok(())
            }),
            Effect::Overwrite(path, mut options) => {
                options.overwrite = true;
                let workspace = self.sources.workspace.clone();
                let export = move |session: &_| write_export(session, workspace.dir(), &path, options).map(Some);
                self.errands.extend(self.session().map(|id| self.sources.slow.session(id, export)));
            }
            Effect::NewTab(chat, first) => self.requests.push(Request::NewTab(chat, first)),
        }
    }

    pub(super) fn move_leaf(&mut self, step: impl FnOnce(&mut Chat, &mut Link) -> Result<Moved> + Send + 'static) {
        self.interrupt();
        self.unqueue();
        self.worker.start(Work::Brief, |chat, link| step(chat, link).and_then(|moved| link.show_move(chat, moved)));
    }

    fn go(&mut self, how: Move, node: NodeId) {
        self.screens.clear();
        match how {
            Move::Fork => self.move_leaf(move |chat, _| chat.fork(node)),
            Move::Switch => self.move_leaf(move |chat, _| chat.switch_to(node)),
            Move::EndOn => self.move_leaf(move |chat, _| chat.end_on(node)),
            Move::ForkSummarized => {
                self.interrupt();
                self.unqueue();
                self.request("Compacting session history…", move |chat, link| {
                    chat.fork_summarized(node, link).and_then(|moved| link.show_move(chat, moved))
                });
            }
            Move::ForkSession => self.switch_session(move |chat, link| {
                let session = chat.session_mut()?;
                let (at, fork) = (session.node(node)?, session.fork_session(Some(node))?);
                hold_fork(chat, link, fork)?;
                if let shuvarie::Content::Prompt(prompt) = at.content {
                    link.send(Update::Recompose(prompt.text));
                }
                Ok(())
            }),
        }
    }

    /// The session in hand keeps the draft and the queue. What is typed from now on is for the one that follows.
    pub(super) fn switch_session(&mut self, switch: impl FnOnce(&mut Chat, &mut Link) -> Result<()> + Send + 'static) {
        self.screens.clear();
        self.leave_session(switch);
    }

    fn leave_session(&mut self, switch: impl FnOnce(&mut Chat, &mut Link) -> Result<()> + Send + 'static) {
        self.interrupt();
        // The prompt in flight is stored by its own job, which runs first.
        self.sending = None;
        let place = self.current_place();
        let can_keep = self.switches == 0 && self.notices.not_saving.is_none();
        let unsaved = self
            .status
            .session
            .as_ref()
            .filter(|_| can_keep)
            .map(|held| self.place.hand_over(&held.place, place.clone()));
        if unsaved.is_some() {
            self.queue.clear();
            self.composer.set_text("");
        }
        self.unqueue();
        self.switches += 1;
        self.worker.start(Work::Brief, move |chat, link| {
            if unsaved.is_some_and(|unsaved| unsaved.write().is_err()) && !place.draft.is_empty() {
                link.send(Update::Recompose(place.draft));
            }
            let (switched, opening) = (switch(chat, link), worker::opening(chat));
            let (opening, read) = opening.map_or_else(|error| (None, Err(error)), |opening| (opening, Ok(())));
            link.status(chat);
            link.send(Update::Opened(opening));
            switched.and(read)
        });
    }

    fn resume(&mut self, session: SessionInfo, how: Resume) {
        let (id, sources) = (session.id, self.sources.clone());
        let is_own = self.session() == Some(id);
        if is_elsewhere(&session) && matches!(how, Resume::AsItIs | Resume::Moving(..)) {
            return self.apply(Effect::open(in_use(&sources, &session)));
        }
        let is_held_here = session.holder.is_some() && !is_elsewhere(&session);
        let folder = session.workspace.clone().filter(|folder| folder != sources.workspace.dir() && folder.is_dir());
        self.screens.clear();
        if is_held_here && !is_own {
            return self.requests.push(Request::Forward(id, Effect::Resume(Box::new(session), how)));
        }
        if let Some(folder) = folder.filter(|_| sources.workspace.is_global() && !is_own) {
            return self.new_tab(folder, Some(Effect::Resume(Box::new(session), how)));
        }
        let still_has_it = is_own && is_held_here && self.notices.not_saving.is_none();
        match how {
            Resume::AsItIs if still_has_it => return,
            Resume::Moving(how, node) if still_has_it => return self.go(how, node),
            _ => {}
        }
        self.switch_session(move |chat, link| {
            let store = chat.workspace().store_for_writing()?;
            let held = match how {
                Resume::AsCopy => return hold_fork(chat, link, store.view(id)?.fork_session(None)?),
                Resume::TakingOver => store.take_over(id),
                Resume::AsItIs | Resume::Moving(..) => store.resume(id),
            };
            if let Err(Error::InUse { .. }) = held {
                link.effect(Effect::open(in_use(&sources, &store.view(id)?.info()?)));
                return Ok(());
            }
            chat.hold(held?)?;
            if let Resume::Moving(how, node) = how {
                link.effect(Effect::Move(how, node));
            }
            Ok(())
        });
    }

    fn delete_session(&mut self, id: SessionId) {
        let delete = move |chat: &mut Chat, link: &mut Link| {
            let deletion = with_session(chat, id, |session| Ok(session.delete()?))?;
            link.say(format!("{} /restore brings it back.", trash::deleted(&deletion)));
            if chat.session().is_some_and(|held| held.id() == id) { chat.start_new(None) } else { Ok(()) }
        };
        if self.session() == Some(id) { self.leave_session(delete) } else { self.after_turn(delete) }
    }

    /// From `session`, or from anywhere in the workspace.
    pub(super) fn restore(&mut self, session: Option<SessionId>) {
        self.after_turn(move |chat, link| {
            let store = chat.workspace().store()?.ok_or(Error::NothingToRestore)?;
            let held = if chat.session().is_some() { Some(chat.session_mut()?) } else { None };
            let restored = trash::restore(&store, session, held, false)?;
            let is_own = chat.session().is_some_and(|held| held.id() == restored.session);
            link.say(trash::restored(&restored) + if is_own { "" } else { " /sessions has it." });
            if is_own { link.show_path(chat) } else { Ok(()) }
        });
    }

    pub(super) fn new_tab(&mut self, folder: PathBuf, first: Option<Effect>) {
        let (workspace, options) = (self.sources.workspace.clone(), self.status.options.clone());
        self.errands.push(self.sources.quick.aside(move || {
            let workspace = if folder == workspace.dir() { workspace } else { workspace.elsewhere(&folder)? };
            let chat = Chat::new(workspace).falling_back_to_echo().with_options(options);
            Ok(Some(Effect::NewTab(Box::new(chat), first.map(Box::new))))
        }));
    }
}

fn hold_fork(chat: &mut Chat, link: &Link, fork: Session) -> Result<()> {
    fork.store().sync()?;
    link.say(format!("Forked into the new session {}.", fork.id().short()));
    chat.hold(fork)
}

/// Writes to the session in hand, or takes another for as long as the write lasts.
fn with_session<T>(chat: &mut Chat, id: SessionId, write: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    let mut other;
    let session = if chat.session().is_some_and(|held| held.id() == id) {
        chat.session_mut()?
    } else {
        other = chat.workspace().store_for_writing()?.resume(id)?;
        &mut other
    };
    let written = write(session)?;
    session.store().sync()?;
    Ok(written)
}
