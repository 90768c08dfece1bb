//! What each slash command does.

use std::path::Path;

use anyhow::Result;
use shuvarie::formats::{self, ExportOptions, Format};
use shuvarie::{Error, SessionId, SessionView, SpendingFilter};

use super::{Request, Tab};
use crate::display;
use crate::error::{failure, misuse};
use crate::host::reports::spending::{self, Cost};
use crate::host::reports::{archive, describe, export};
use crate::host::slash::Slash;
use crate::host::{Carry, Command, Host, Move};
use crate::tui::keys::{Action, Scope};
use crate::tui::notices::Notice;
use crate::tui::screens::{Chooser, Effect, Heaviest, Panel, Picker, Search, Tree, help};
use crate::tui::theme;

/// A panel holds all its lines, and a file is the better place for more than this.
const MOST_REPORT_BYTES: usize = 1 << 20;

impl Tab {
    pub(super) fn command(&mut self, command: Slash, arguments: &str) {
        if let Err(error) = self.try_command(command, arguments.to_owned()) {
            self.report(&error);
        }
    }

    fn try_command(&mut self, command: Slash, arguments: String) -> Result<()> {
        let (workspace, given) =
            (self.sources.workspace.clone(), Some(arguments.clone()).filter(|given| !given.is_empty()));
        match command {
            Slash::Tree => self.tree(&arguments)?,
            Slash::Sessions => self.apply(Effect::open(Picker::new(&self.sources, self.session(), &arguments))),
            Slash::Search => self.apply(Effect::open(Search::new(&self.sources, &arguments))),
            Slash::Help => self.apply(Effect::open(help::everything())),
            Slash::New if given.is_none() => self.run(Command::Leave),
            Slash::New => self.run(Command::New { name: given }),
            Slash::Undo => self.move_as_typed("/undo", Carry::Move(Move::Undo), &arguments)?,
            Slash::Redo => self.move_as_typed("/redo", Carry::Move(Move::Redo), &arguments)?,
            Slash::Replay => self.move_as_typed("/replay", Carry::Replay, &arguments)?,
            Slash::Files => self.files(&arguments)?,
            Slash::Changes => self.changes(&arguments)?,
            Slash::Blame => self.blame(unquoted(&arguments).to_owned()),
            Slash::Exclude | Slash::Include | Slash::Amend => self.shape(command, arguments)?,
            Slash::Pick => self.pick(&arguments)?,
            Slash::Sync => self.sync(&arguments)?,
            Slash::Continue
            | Slash::Compact
            | Slash::GenTitle
            | Slash::Restore
            | Slash::Title
            | Slash::Rename
            | Slash::Model
            | Slash::Scene
            | Slash::Option => match command.command(&arguments)? {
                Some(plain) => self.run(plain),
                None if command == Slash::Option => self.apply(report("Options", &describe::options(self.status()))),
                None => self.choose(command)?,
            },
            Slash::Mcp => self.mcp(&arguments)?,
            Slash::Permission => {
                let status = self.runner.status();
                status.permissions.command(&arguments, &status.tools)?;
                self.notices.add(Notice::info(status.permissions.to_string()));
            }
            Slash::Info => self.errand(move |session| Ok(report("Session", &describe::info(session, &workspace)?)))?,
            Slash::Cost => self.cost(&arguments)?,
            Slash::ContextWindow => self.context_window(),
            Slash::AssistedBy => self.errand(move |session| {
                let trailer = spending::assisted_by(session, workspace.config())?;
                Ok(copyable("Commit trailer", trailer))
            })?,
            Slash::Copy => self.errand(|session| Ok(Effect::Copy(last_answer(session)?)))?,
            Slash::Export => self.export(&arguments, None)?,
            Slash::HandOver => {
                let agent = arguments.parse()?;
                self.errand(move |session| {
                    let (_, resume) = archive::hand_over(session, &workspace, agent, None, false)?;
                    Ok(copyable("Resume it there with", resume))
                })?;
            }
            Slash::Discover => {
                self.notices.add(Notice::info("Looking in other agents' folders…"));
                self.errands.push(self.sources.slow.aside(move || {
                    let found = archive::discover(&workspace, false, &mut |_, _| {})?;
                    Ok(Some(Effect::Say(Notice::info(archive::in_brief(&found)))))
                }));
            }
            Slash::Clear => {
                self.transcript.clear();
                self.notices.add(Notice::info("The model still has the conversation. /new starts afresh."));
            }
            Slash::NewTab => self.new_tab(workspace.resolve_path(unquoted(&arguments)), None),
            Slash::CloseTab => self.requests.push(Request::CloseTab),
            Slash::Quit => self.requests.push(Request::Quit),
        }
        Ok(())
    }

    fn started(&self) -> Result<SessionId> {
        self.session()
            .ok_or_else(|| failure("there is no session yet", "the first prompt starts one, and /sessions resumes one"))
    }

    /// Reads the session in the background, during a turn too.
    pub(super) fn errand(&mut self, read: impl FnOnce(&SessionView) -> Result<Effect> + Send + 'static) -> Result<()> {
        self.errands.push(self.sources.outlines.session(self.started()?, |session| read(session).map(Some)));
        Ok(())
    }

    /// A host with the same options and no session, for questions that should not wait for the turn to end.
    pub(super) fn stand_in(&self) -> Host {
        Host::new(self.sources.workspace.clone()).falling_back_to_echo().with_options(self.status().options.clone())
    }

    fn mcp(&mut self, arguments: &str) -> Result<()> {
        let servers = self.status().servers.clone();
        servers.command(arguments)?;
        if arguments.is_empty() {
            self.apply(report("MCP servers", &servers.to_string()));
            return Ok(());
        }
        self.notices.add(Notice::info("Reconnecting…"));
        self.errands.push(self.sources.slow.aside(move || {
            servers.wait(&Default::default());
            Ok(Some(Effect::Say(Notice::info(servers.to_string()))))
        }));
        Ok(())
    }

    fn choose(&mut self, command: Slash) -> Result<()> {
        let effect = match command {
            Slash::Model => {
                let host = self.stand_in();
                Effect::open(Chooser::models(self.sources.slow.aside(move || host.model_choices(&Default::default()))))
            }
            _ if self.sources.workspace.config().scenes.all.is_empty() => {
                let example = r#"scenes { scene name="Plan" { system-prompts { prelude "Plan before you edit." } } }"#;
                return Err(failure("no scene is configured", format!("add one to config.kdl: {example}")));
            }
            _ => Effect::open(Chooser::scenes(&self.sources.workspace, self.status().scene.as_deref())),
        };
        self.apply(effect);
        Ok(())
    }

    fn context_window(&mut self) {
        if !self.runner.is_asking_model() {
            return self.run(Command::Context);
        }
        let mut host = self.stand_in();
        let session = self.session();
        self.errands.push(self.sources.slow.store(move |store| {
            let view = store.zip(session).map(|(store, id)| store.view(id)).transpose()?;
            let context = host.context_of(view.as_ref(), &Default::default())?;
            Ok(Some(Effect::open(Heaviest::new(&context))))
        }));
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
            "html" => self.export(&format!("tree-{}.html", self.started()?.short()), Some(Format::Html)),
            "markdown" | "md" => self.errand(|session| {
                let markdown = formats::tree_markdown(session)?;
                if markdown.len() > MOST_REPORT_BYTES {
                    return Err(failure(
                        "the tree is too large to show as text",
                        "use `shuvarie tree --format markdown > tree.md`",
                    ));
                }
                Ok(copyable("Tree", markdown))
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

/// All that the model said in the last turn in which it said anything.
fn last_answer(session: &SessionView) -> Result<String> {
    let recent = session.last(500)?;
    let mut turns = recent.rsplit(|node| node.content.kind() == shuvarie::Kind::Prompt).map(describe::answer);
    turns.find(|answer| !answer.is_empty()).ok_or_else(|| failure("there is no reply to copy", "send a prompt first"))
}

fn report(title: &str, text: &str) -> Effect {
    Effect::open(Panel::report(title, text))
}

fn copyable(title: &str, text: String) -> Effect {
    let panel = Panel::new(title, &[Scope::Copyable, Scope::Pager]).text(&text, |_| theme::PLAIN);
    Effect::open(panel.answer(Action::Copy, Effect::Copy(text)))
}

/// A path needs no quotes here, but habit and dragging a file both bring them.
fn unquoted(path: &str) -> &str {
    ['"', '\''].iter().find_map(|quote| path.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(path)
}
