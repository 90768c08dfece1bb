//! The files in the interface: the offer to bring them along, and the plan that is shown first.

use anyhow::Result;
use shuvarie::files::{Conflict, ConflictReason, Report};

use super::Tab;
use crate::host::commands::files::RestoreFiles;
use crate::host::reports::files;
use crate::host::words::WithFiles;
use crate::host::{Audience, Command, Moved, Parsed};
use crate::tui::keys::{Action, Scope};
use crate::tui::notices::Notice;
use crate::tui::screens::{Effect, Panel};
use crate::tui::{text, theme};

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
        self.read_for_effect(move |session| {
            let report =
                along.moves_files().map(|moving| moving.preview(session, &workspace, Audience::Interface)).transpose();
            let report = if is_asked_for { report? } else { report.unwrap_or_default() };
            let is_news = |report: &Report| {
                !report.changed.is_empty() || !report.conflicts.is_empty() || is_asked_for && report.refused
            };
            Ok(report.filter(is_news).map_or(Effect::Run(command), |report| question(&report, &along)))
        })
    }

    /// With `follow` set, every move takes the files along. None deletes a file before the user has seen the plan.
    pub(super) fn following(&self, command: Command) -> Command {
        let follows = self.sources.workspace.config().files.follow;
        let careful = command.moves_files().and_then(|moving| {
            let with_files = moving.choice().with_files || follows;
            moving.choosing(WithFiles { with_files, asks_before_deleting: true, ..moving.choice() })
        });
        careful.unwrap_or(command)
    }

    /// At once if the files have just been listed, and otherwise after showing the plan.
    pub(super) fn bring_files_along(&mut self) {
        let restore = RestoreFiles::TO_LEAF.into();
        if self.out_of_step.is_empty() { self.run_parsed(Ok(Parsed::Command(restore))) } else { self.run(restore) }
    }

    pub(super) fn files_after_move(&mut self, moved: Moved) {
        match (&moved.restore, moved.notice) {
            (Some(report), _) => self.files_restored(report, None),
            (None, Some(notice)) if moved.pending.is_empty() => self.notices.add(Notice::warning(notice)),
            _ => {}
        }
        self.out_of_step = moved.pending;
    }

    /// A restore that was not carried out becomes a question about `command`.
    pub(super) fn files_restored(&mut self, report: &Report, command: Option<&Command>) {
        if report.applied {
            let way_back = if report.changed.is_empty() { "" } else { " /files undo takes that back." };
            let notice = if report.changed.iter().any(|file| file.marked) { Notice::warning } else { Notice::info };
            self.notices.add(notice(files::restored(report) + way_back));
            files::what_stays(report, Audience::Interface)
                .into_iter()
                .for_each(|text| self.notices.add(Notice::warning(text)));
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
    moving.choosing(WithFiles { with_files: true, ..moving.choice() })
}

/// The plan of `command`, which takes the files along, and what can be done about it.
fn question(report: &Report, command: &Command) -> Effect {
    let title = if report.refused { "The files cannot be restored as they are" } else { "Restore these files?" };
    let style = |line: &str| {
        if line.starts_with("conflict") || line.starts_with("no record") {
            theme::BAD
        } else if line.starts_with(['+', '-', '@']) {
            text::diff_style(line)
        } else {
            theme::PLAIN
        }
    };
    let choosing = |choice| command.moves_files()?.choosing(choice);
    let can_force =
        report.refused && report.conflicts.iter().all(|conflict| conflict.reason != ConflictReason::Blocked);
    let is_edited = |conflict: &Conflict| conflict.reason == ConflictReason::Edited && !conflict.diff.is_empty();
    let can_mark = report.unrecorded.is_empty() && report.refused && report.conflicts.iter().all(is_edited);
    let answers = [
        (Action::Yes, (!report.refused).then(|| command.clone())),
        (Action::MarkConflicts, choosing(WithFiles { merge: true, ..WithFiles::ALONG }).filter(|_| can_mark)),
        (Action::Force, choosing(WithFiles { force: true, ..WithFiles::ALONG }).filter(|_| can_force)),
        (Action::No, choosing(WithFiles::default())),
    ];
    let plan = [files::what_stays(report, Audience::Interface), vec![files::plan(report)]].concat().join("\n");
    let mut panel = Panel::new(title, &[Scope::Files, Scope::Pager]).text(&plan, style);
    for (action, command) in answers {
        if let Some(command) = command {
            panel = panel.answer(action, Effect::RunAsItIs(command));
        }
    }
    Effect::open(panel)
}
