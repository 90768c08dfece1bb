//! The files in the interface: the offer to bring them along, and `/files`, `/changes` and `/blame`.

use anyhow::Result;
use shuvarie::Error;
use shuvarie::files::{ConflictReason, Report};

use super::Tab;
use crate::host::reports::files;
use crate::host::words::{self, FilesArgs, FilesCommand, WithFiles};
use crate::host::{Carry, Command, Moved};
use crate::tui::keys::{Action, Scope};
use crate::tui::notices::Notice;
use crate::tui::screens::{Effect, Panel, Viewer};
use crate::tui::transcript::Focus;
use crate::tui::{text, theme};

#[derive(clap::Args)]
struct ReplayWords {
    #[arg(short, long)]
    model: Option<String>,
    #[command(flatten)]
    files: WithFiles,
}

impl Tab {
    pub(super) fn move_as_typed(&mut self, name: &'static str, what: Carry, typed: &str) -> Result<()> {
        let words = if what == Carry::Replay {
            let ReplayWords { model, files } = words::parse(name, typed)?;
            if let Some(model) = &model {
                crate::host::check_model(model, &self.sources.workspace)?;
            }
            self.replay_model = model;
            files
        } else {
            words::parse(name, typed)?
        };
        if words.with_files {
            return self.offer(move |_| Ok(what), words.force);
        }
        // The new turn starts at once, so afterwards would be too late to offer.
        if what == Carry::Replay && !self.sources.workspace.config().files.follow && self.session().is_some() {
            let workspace = self.sources.workspace.clone();
            return self.errand(move |session| match files::preview(session, &workspace, what, false) {
                Ok(report) if !report.changed.is_empty() || !report.conflicts.is_empty() => {
                    Ok(question(&report, what, false))
                }
                _ => Ok(Effect::Run(Command::Replay)),
            });
        }
        self.run(words.command(what));
        Ok(())
    }

    /// With `follow` set, every move takes the files along.
    pub(super) fn following(&self, command: Command) -> Command {
        let follows = self.sources.workspace.config().files.follow;
        match command {
            Command::Move(how) if follows => Command::Carry { what: Carry::Move(how), force: false },
            Command::Replay if follows => Command::Carry { what: Carry::Replay, force: false },
            other => other,
        }
    }

    /// At once if the files have just been listed, and otherwise after showing the plan.
    pub(super) fn bring_files_along(&mut self) {
        if self.out_of_step.is_empty() {
            return self.command(crate::host::slash::Slash::Files, "restore");
        }
        self.run(Command::Carry { what: Carry::PathTo(None), force: false });
    }

    pub(super) fn files_after_move(&mut self, moved: Moved) {
        match (&moved.restore, moved.notice) {
            (Some(done), _) => self.files_restored(done.what, &done.report),
            (None, Some(notice)) if moved.pending.is_empty() => self.notices.add(Notice::warning(notice)),
            _ => {}
        }
        self.out_of_step = moved.pending;
    }

    pub(super) fn files_restored(&mut self, what: Carry, report: &Report) {
        if report.refused {
            return self.apply(question(report, what, false));
        }
        let way_back = if report.changed.is_empty() { "" } else { " /files undo takes that back." };
        self.notices.add(Notice::info(files::restored(report) + way_back));
    }

    pub(super) fn files_offer(&self) -> Option<Notice> {
        let key = Scope::Chat.key(Action::RestoreFiles);
        let offer = || format!("{key} brings the files along. Left as they were: {}", files::named(&self.out_of_step));
        (!self.out_of_step.is_empty()).then(|| Notice::warning(offer()))
    }

    fn offer(
        &mut self,
        what: impl FnOnce(&shuvarie::SessionView) -> Result<Carry> + Send + 'static,
        force: bool,
    ) -> Result<()> {
        let workspace = self.sources.workspace.clone();
        self.errand(move |session| {
            let what = what(session)?;
            let report = files::preview(session, &workspace, what, force)?;
            let is_idle = report.changed.is_empty() && !report.refused;
            Ok(if is_idle { Effect::Run(Command::Carry { what, force }) } else { question(&report, what, force) })
        })
    }

    pub(super) fn files(&mut self, typed: &str) -> Result<()> {
        let workspace = self.sources.workspace.clone();
        let (node, how, is_undo) =
            match words::parse::<FilesArgs>("/files", typed)?.command.unwrap_or(FilesCommand::Status) {
                FilesCommand::Restore { node, how } => (node, how, false),
                FilesCommand::Undo(how) => (None, how, true),
                FilesCommand::Status => {
                    return self.errand(move |session| {
                        Ok(Effect::open(Panel::report("Files", &files::standing(session, &workspace)?.to_string())))
                    });
                }
                FilesCommand::Checkout { node, dir } => {
                    return self.errand(move |session| {
                        Ok(Effect::Say(Notice::info(files::checkout(session, &workspace, &node, &dir)?)))
                    });
                }
            };
        let what = move |session: &shuvarie::SessionView| {
            Ok(if is_undo {
                Carry::Undo
            } else {
                Carry::PathTo(node.map(|node| session.find_node(&node)).transpose()?)
            })
        };
        if !how.dry_run {
            return self.offer(what, how.force);
        }
        self.errand(move |session| {
            let report = files::preview(session, &workspace, what(session)?, how.force)?;
            Ok(Effect::open(Panel::report("A restore would change", &files::plan(&report))))
        })
    }

    pub(super) fn changes(&mut self, typed: &str) -> Result<()> {
        let workspace = self.sources.workspace.clone();
        let words::SpanArgs { nodes } = words::parse("/changes", typed)?;
        self.errand(move |session| {
            let record = workspace.files(session.store())?;
            let patch = files::patch_to_show(&record, &record.changes(session, files::span(session, &nodes)?)?)?;
            if patch.is_empty() {
                return Ok(Effect::Say(Notice::info("No file was changed.")));
            }
            Ok(Effect::open(Panel::new("Changes", crate::tui::screens::REPORT_SCOPES).text(&patch, text::patch_style)))
        })
    }

    pub(super) fn blame(&mut self, place: String) {
        let sources = self.sources.clone();
        self.errands.push(self.sources.outlines.store(move |store| {
            let workspace = &sources.workspace;
            let store = store.ok_or(Error::NoPrompt)?;
            let lines = files::blame(store, None, workspace, place.trim_start_matches('@'), |path| {
                workspace.resolve_path(path)
            })?;
            let [line] = lines.as_slice() else {
                return Ok(Some(Effect::open(Panel::report(&place, &files::blame_table(&lines)))));
            };
            Ok(Some(match line.author.zip(line.prompt.as_ref()) {
                Some((author, (prompt, _))) => {
                    Effect::open(Viewer::at(&sources, &store.view(author.session)?.info()?, *prompt, Focus::Start))
                }
                None => Effect::Say(Notice::info("No recorded step wrote that line.")),
            }))
        }));
    }
}

/// The plan, and what can be done about it.
fn question(report: &Report, what: Carry, force: bool) -> Effect {
    let title = if report.refused { "The files cannot be restored as they are" } else { "Restore these files?" };
    let style = |line: &str| {
        if line.starts_with("conflict") || line.starts_with("no record") { theme::BAD } else { theme::PLAIN }
    };
    let mut panel = Panel::new(title, &[Scope::Files, Scope::Pager]).text(&files::plan(report), style);
    if !report.refused {
        panel = panel.answer(Action::Yes, Effect::Run(Command::Carry { what, force }));
    } else if report.conflicts.iter().all(|conflict| conflict.reason != ConflictReason::Blocked) {
        panel = panel.answer(Action::Force, Effect::Run(Command::Carry { what, force: true }));
    }
    if matches!(what, Carry::Move(_) | Carry::Replay) {
        panel =
            panel.answer(Action::No, Effect::RunAsItIs(WithFiles { with_files: false, force: false }.command(what)));
    }
    Effect::open(panel)
}
