//! What each slash command does.

use std::path::Path;

use anyhow::Result;
use shuvarie::formats::{self, ExportOptions, Format};
use shuvarie::{Error, SessionId, SessionView, SpendingFilter, TitleSource};

use super::activity::Activity;
use super::worker::{Link, Work};
use super::{Request, Tab};
use crate::actions::spending::{self, Cost};
use crate::actions::{describe, export};
use crate::agent::options::OptionChange;
use crate::agent::{Chat, Frontend};
use crate::display;
use crate::explain::{failure, misuse};
use crate::tui::commands::Command;
use crate::tui::keys::{Action, Scope};
use crate::tui::notices::Notice;
use crate::tui::screens::{Chooser, Effect, Panel, Picker, Search, Tree, help};
use crate::tui::theme;

/// A panel holds all its lines, and a file is the better place for more than this.
const MOST_REPORT_BYTES: usize = 1 << 20;

impl Tab {
    pub(super) fn command(&mut self, command: Command, arguments: &str) {
        if let Err(error) = self.try_command(command, arguments.to_owned()) {
            self.report(&error);
        }
    }

    fn try_command(&mut self, command: Command, arguments: String) -> Result<()> {
        let (workspace, given) =
            (self.sources.workspace.clone(), Some(arguments.clone()).filter(|given| !given.is_empty()));
        match command {
            Command::Tree => self.tree(&arguments)?,
            Command::Sessions => self.apply(Effect::open(Picker::new(&self.sources, self.session(), &arguments))),
            Command::Search => self.apply(Effect::open(Search::new(&self.sources, &arguments))),
            Command::Help => self.apply(Effect::open(help::everything())),
            Command::New => self.switch_session(move |chat, _| chat.start_new(given.as_deref())),
            Command::Undo => self.move_leaf(|chat, _| chat.undo()),
            Command::Redo => self.move_leaf(|chat, _| chat.redo()),
            Command::Replay => {
                self.interrupt();
                self.turn(|chat, link| chat.replay(link));
            }
            Command::Continue => {
                self.refuse_during_turn()?;
                self.transcript.go_to_end();
                self.turn(|chat, link| chat.continue_turn(link));
            }
            Command::Compact => {
                self.refuse_during_turn()?;
                self.transcript.go_to_end();
                self.request("Compacting session history…", move |chat, link| {
                    chat.compact(given.as_deref(), link).map(|compacted| link.say(compacted.to_string()))
                });
            }
            Command::GenTitle => {
                self.refuse_during_turn()?;
                self.request("Drafting a title", |chat, link| {
                    chat.generate_title(link).map(|title| link.say(titled(&title)))
                });
            }
            Command::Restore => self.restore(None),
            Command::Title => self.after_turn(move |chat, link| {
                chat.session_mut()?.set_title(&arguments, TitleSource::User)?;
                link.say(titled(&arguments));
                Ok(())
            }),
            Command::Rename => self.after_turn(move |chat, link| {
                chat.rename(&arguments)?;
                link.say(format!("Named. `shuvarie -s {}` resumes it.", shlex::try_quote(&arguments)?));
                Ok(())
            }),
            Command::Model | Command::Scene => self.choose(command, given)?,
            Command::Option => match OptionChange::parse(&arguments)? {
                Some(change) => self.apply(Effect::ChangeOptions(change)),
                None => self.apply(report("Options", &describe::options(&self.stand_in()))),
            },
            Command::Permission => {
                self.permissions.command(&arguments)?;
                self.notices.add(Notice::info(self.permissions.to_string()));
            }
            Command::Info => {
                self.errand(move |session| Ok(report("Session", &describe::info(session, &workspace)?)))?
            }
            Command::Cost => self.cost(&arguments)?,
            Command::ContextWindow => self.context_window(),
            Command::AssistedBy => self.errand(move |session| {
                let trailer = spending::assisted_by(session, workspace.config())?;
                let panel =
                    Panel::new("Commit trailer", &[Scope::Copyable, Scope::Pager]).text(&trailer, |_| theme::PLAIN);
                Ok(Effect::open(panel.answer(Action::Copy, Effect::Copy(trailer))))
            })?,
            Command::Copy => self.errand(|session| {
                let recent = session.last(50)?;
                let mut replies = recent.iter().rev().filter_map(|node| Some(node.content.as_reply()?.text()));
                let text = replies.find(|text| !text.trim().is_empty());
                Ok(Effect::Copy(
                    text.ok_or_else(|| failure("there is no reply to copy", "send a prompt first"))?.into_owned(),
                ))
            })?,
            Command::Export => self.export(&arguments, None)?,
            Command::Clear => self.transcript.clear(),
            Command::NewTab => self.new_tab(workspace.resolve_path(unquoted(&arguments)), None),
            Command::CloseTab => self.requests.push(Request::CloseTab),
            Command::Quit => self.requests.push(Request::Quit),
        }
        Ok(())
    }

    fn started(&self) -> Result<SessionId> {
        self.session()
            .ok_or_else(|| failure("there is no session yet", "the first prompt starts one, and /sessions resumes one"))
    }

    pub(super) fn refuse_during_turn(&self) -> Result<()> {
        match self.worker.is_requesting() {
            true => Err(failure("a turn is running", "wait for it to end, or interrupt it with Esc Esc in the chat")),
            false => Ok(()),
        }
    }

    /// Work that asks the model for something other than a turn.
    pub(super) fn request(
        &mut self,
        doing: &'static str,
        job: impl FnOnce(&mut Chat, &mut Link) -> Result<()> + Send + 'static,
    ) {
        self.activity = Some(Activity::new(doing));
        self.worker.start(Work::Request, job);
    }

    /// A small write, which waits for the turn if one is running.
    pub(super) fn after_turn(&mut self, job: impl FnOnce(&mut Chat, &mut Link) -> Result<()> + Send + 'static) {
        if self.worker.is_requesting() {
            self.notices.add(Notice::info("That will be done when this turn ends."));
        }
        self.worker.start(Work::Brief, job);
    }

    /// Reads the session in the background, during a turn too.
    fn errand(&mut self, read: impl FnOnce(&SessionView) -> Result<Effect> + Send + 'static) -> Result<()> {
        self.errands.push(self.sources.outlines.session(self.started()?, |session| read(session).map(Some)));
        Ok(())
    }

    /// A chat with the same options and no session, for questions that should not wait for the turn to end.
    pub(super) fn stand_in(&self) -> Chat {
        Chat::new(self.sources.workspace.clone()).falling_back_to_echo().with_options(self.status.options.clone())
    }

    fn choose(&mut self, command: Command, given: Option<String>) -> Result<()> {
        let effect = match (command, given) {
            (Command::Model, Some(model)) => Effect::ChangeOptions(OptionChange::model(model)),
            (Command::Model, None) => {
                let chat = self.stand_in();
                Effect::open(Chooser::models(self.sources.slow.aside(move || chat.model_choices(&Default::default()))))
            }
            (_, Some(scene)) => Effect::ChangeOptions(OptionChange::scene(scene)),
            (_, None) if self.sources.workspace.config().scenes.all.is_empty() => {
                let example = r#"scenes { scene name="Plan" { system-prompts { prelude "Plan before you edit." } } }"#;
                return Err(failure("no scene is configured", format!("add one to config.kdl: {example}")));
            }
            (_, None) => Effect::open(Chooser::scenes(&self.sources.workspace, self.status.scene.as_deref())),
        };
        self.apply(effect);
        Ok(())
    }

    fn context_window(&mut self) {
        if self.worker.is_requesting() {
            let (mut chat, session) = (self.stand_in(), self.session());
            return self.errands.push(self.sources.slow.store(move |store| {
                let view = store.zip(session).map(|(store, id)| store.view(id)).transpose()?;
                let context = chat.context_report_of(view.as_ref(), &Default::default())?;
                Ok(Some(report("Context", &describe::context(&context))))
            }));
        }
        self.worker.start(Work::Brief, |chat, link| {
            link.effect(report("Context", &describe::context(&chat.context_report(&link.interrupt())?)));
            Ok(())
        });
    }

    fn cost(&mut self, arguments: &str) -> Result<()> {
        match arguments {
            "" => {
                self.errand(|session| Ok(report("Cost of this session", &Cost::of(&session.spending()?).to_string())))
            }
            "total" => {
                self.errands.push(self.sources.outlines.store(|store| {
                    let rows = store
                        .map(|store| store.within(None).spending(&SpendingFilter::default()))
                        .transpose()?
                        .unwrap_or_default();
                    Ok(Some(report("Cost of all sessions", &Cost::of(&rows).to_string())))
                }));
                Ok(())
            }
            _ => Err(misuse("/cost takes only `total`", "`shuvarie cost total --help` has the filters")),
        }
    }

    fn tree(&mut self, format: &str) -> Result<()> {
        match format.to_lowercase().as_str() {
            "" => {
                self.apply(Effect::open(Tree::new(&self.sources, self.started()?)));
                Ok(())
            }
            "html" => self.export("", Some(Format::Html)),
            "markdown" | "md" => self.errand(|session| {
                let markdown = formats::tree_markdown(session)?;
                if markdown.len() > MOST_REPORT_BYTES {
                    return Err(failure(
                        "the tree is too large to show as text",
                        "use `shuvarie tree --format markdown > tree.md`",
                    ));
                }
                let panel = Panel::new("Tree", &[Scope::Copyable, Scope::Pager]).text(&markdown, |_| theme::PLAIN);
                Ok(Effect::open(panel.answer(Action::Copy, Effect::Copy(markdown))))
            }),
            _ => Err(misuse("/tree has no such format", "use /tree, /tree markdown or /tree html")),
        }
    }

    fn export(&mut self, mut arguments: &str, format: Option<Format>) -> Result<()> {
        let mut options = ExportOptions::default();
        // At either end, since a path may have spaces in it.
        for word in arguments.split_whitespace().filter(|word| word.starts_with("--")) {
            let rest = arguments.strip_prefix(word).or(arguments.strip_suffix(word)).filter(|_| word == "--redact");
            let usage = "use /export [--redact] [PATH]; the path's extension chooses the format";
            arguments = rest.ok_or_else(|| misuse(format!("/export does not take {word} there"), usage))?.trim();
            options.redact = true;
        }
        let (id, workspace) = (self.started()?, self.sources.workspace.clone());
        let destination = workspace.resolve_path(unquoted(arguments));
        self.errands.push(self.sources.slow.session(id, move |session| {
            let path;
            (path, options.format) = export::target(&destination, id, format);
            write_export(session, workspace.dir(), &path, options).map(Some)
        }));
        Ok(())
    }
}

/// A file that may not be overwritten becomes a question. A path inside `folder` is named from there.
pub fn write_export(session: &SessionView, folder: &Path, path: &Path, options: ExportOptions) -> Result<Effect> {
    let exported = match formats::export_to_file(session, path, &options) {
        Err(Error::Exists(_)) => {
            let text = format!("{} exists. An export takes its place for good.", path.display());
            return Ok(Effect::open(Panel::confirm(
                "Overwrite this file?",
                &text,
                Effect::Overwrite(path.to_owned(), options),
            )));
        }
        exported => exported?,
    };
    let shown = path.strip_prefix(folder).unwrap_or(path);
    let wrote = format!("Exported {} to {}", display::count(exported.nodes, "node"), shown.display());
    Ok(Effect::Say(Notice::info([vec![wrote], export::remarks(&exported, &options)].concat().join("\n"))))
}

fn report(title: &str, text: &str) -> Effect {
    Effect::open(Panel::report(title, text))
}

fn titled(title: &str) -> String {
    format!("Titled “{title}”.")
}

/// A path needs no quotes here, but habit and dragging a file both bring them.
fn unquoted(path: &str) -> &str {
    ['"', '\''].iter().find_map(|quote| path.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(path)
}
