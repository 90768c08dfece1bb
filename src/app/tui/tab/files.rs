//! The files in the interface: the offer to bring them along, and the plan that is shown first.

use anyhow::Result;
use shuvarie::files::{ConflictReason, Report};

use super::Tab;
use crate::host::commands::files::RestoreFiles;
use crate::host::reports::files;
use crate::host::words::WithFiles;
use crate::host::{Command, Moved, Parsed};
use crate::tui::keys::{Action, Scope};
use crate::tui::notices::Notice;
use crate::tui::screens::{Effect, Panel};
use crate::tui::theme;

const ALONG: WithFiles = WithFiles { with_files: true, force: false };

impl Tab {
    /// A command that would change files shows its plan first.
    pub(super) fn run_as_typed(&mut self, command: Command) -> Result<()> {
        let workspace = self.sources.workspace.clone();
        let is_asked_for = command.moves_files().is_some_and(|moving| moving.choice().with_files);
        // A new turn starts at once, so afterwards would be too late to offer.
        let is_last_chance =
            command.activity().is_some() && !workspace.config().files.follow && self.session().is_some();
        let Some(along) = taking_files(&command).filter(|_| is_asked_for || is_last_chance) else {
            self.run(command);
            return Ok(());
        };
        self.errand(move |session| {
            let report = along.moves_files().map(|moving| moving.preview(session, &workspace)).transpose();
            let report = if is_asked_for { report? } else { report.unwrap_or_default() };
            let is_news = |report: &Report| {
                !report.changed.is_empty() || !report.conflicts.is_empty() || is_asked_for && report.refused
            };
            Ok(report.filter(is_news).map_or(Effect::Run(command), |report| question(&report, &along)))
        })
    }

    /// With `follow` set, every move takes the files along.
    pub(super) fn following(&self, command: Command) -> Command {
        taking_files(&command).filter(|_| self.sources.workspace.config().files.follow).unwrap_or(command)
    }

    /// At once if the files have just been listed, and otherwise after showing the plan.
    pub(super) fn bring_files_along(&mut self) {
        let restore = RestoreFiles::TO_LEAF.into();
        if self.out_of_step.is_empty() { self.obey(Ok(Parsed::Command(restore))) } else { self.run(restore) }
    }

    pub(super) fn files_after_move(&mut self, moved: Moved) {
        match (&moved.restore, moved.notice) {
            (Some(report), _) => self.files_restored(report, None),
            (None, Some(notice)) if moved.pending.is_empty() => self.notices.add(Notice::warning(notice)),
            _ => {}
        }
        self.out_of_step = moved.pending;
    }

    /// A restore that was refused becomes a question about `command`.
    pub(super) fn files_restored(&mut self, report: &Report, command: Option<&Command>) {
        if !report.refused {
            let way_back = if report.changed.is_empty() { "" } else { " /files undo takes that back." };
            self.notices.add(Notice::info(files::restored(report) + way_back));
        } else if let Some(command) = command {
            self.apply(question(report, command));
        }
    }

    pub(super) fn files_offer(&self) -> Option<Notice> {
        let key = Scope::Chat.key(Action::RestoreFiles);
        let offer = || format!("{key} brings the files along. Left as they were: {}", files::named(&self.out_of_step));
        (!self.out_of_step.is_empty()).then(|| Notice::warning(offer()))
    }
}

/// `command` with the files coming along, if they can.
fn taking_files(command: &Command) -> Option<Command> {
    let moving = command.moves_files()?;
    moving.choosing(WithFiles { force: moving.choice().force, ..ALONG })
}

/// The plan of `command`, which takes the files along, and what can be done about it.
fn question(report: &Report, command: &Command) -> Effect {
    let title = if report.refused { "The files cannot be restored as they are" } else { "Restore these files?" };
    let style = |line: &str| {
        if line.starts_with("conflict") || line.starts_with("no record") { theme::BAD } else { theme::PLAIN }
    };
    let choosing = |choice| command.moves_files()?.choosing(choice);
    let can_force =
        report.refused && report.conflicts.iter().all(|conflict| conflict.reason != ConflictReason::Blocked);
    let answers = [
        (Action::Yes, (!report.refused).then(|| command.clone())),
        (Action::Force, choosing(WithFiles { force: true, ..ALONG }).filter(|_| can_force)),
        (Action::No, choosing(WithFiles::default())),
    ];
    let mut panel = Panel::new(title, &[Scope::Files, Scope::Pager]).text(&files::plan(report), style);
    for (action, command) in answers {
        if let Some(command) = command {
            panel = panel.answer(action, Effect::RunAsItIs(command));
        }
    }
    Effect::open(panel)
}
