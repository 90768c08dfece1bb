//! One run of the program: its workspace, and the session and model that its flags mean.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::CommandFactory;
use serde::Serialize;
use shuvarie::{Error, SessionId, SessionView, Store};

use super::args::{Cli, Flags};
use super::printer::Printer;
use super::{driver, output};
use crate::config::Environment;
use crate::error::{failure, misuse};
use crate::host::commands::resume::Resume;
use crate::host::{self, Audience, Command, Host, OptionChange, Options, Outcome, Query};
use crate::workspace::{Launch, Workspace};
use crate::{display, logging};

pub struct Invocation {
    pub workspace: Workspace,
    pub flags: Flags,
    pub audience: Audience,
    /// Kept, as a command often reads a session and then takes it, and closing a store waits for the disk.
    found: OnceCell<(Store, SessionId)>,
}

impl Invocation {
    pub fn new(Cli { work_dir, flags, .. }: Cli) -> Result<Self> {
        if flags.current && flags.session.is_some() {
            return Err(misuse("-c and -s both choose a session", "give one of them"));
        }
        if let Some(word) = work_dir
            .as_deref()
            .filter(|dir| !dir.exists())
            .and_then(Path::to_str)
            .filter(|word| !word.contains('/') || word.contains(' '))
        {
            return Err(neither_command_nor_folder(word));
        }
        let launch = Launch {
            work_dir,
            started_in: None,
            config_file: flags.config.clone(),
            workspace_file: flags.workspace.clone(),
        };
        let workspace = Workspace::open(&launch, Environment::of_process()?)?;
        let environment = workspace.environment();
        if let Some(log) =
            flags.log.as_deref().map(|log| environment.expand_home(log)).or(environment.path("SHUVARIE_LOG"))
        {
            logging::start(&log, workspace.secrets().clone())?;
        }
        Ok(Self { workspace, flags, audience: Audience::CommandLine, found: OnceCell::new() })
    }

    /// Goes on as if it had been started in `folder`.
    pub fn move_to(&mut self, folder: &Path) -> Result<()> {
        self.workspace = self.workspace.elsewhere(folder)?;
        self.found.take();
        Ok(())
    }

    /// A path from the command line. It starts where the command was typed, as it does for any other program.
    pub fn path(&self, typed: &Path) -> PathBuf {
        self.workspace.environment().expand_home(typed)
    }

    /// Whether `-c` or `-s` was given.
    pub fn names_session(&self) -> bool {
        self.flags.current || self.flags.session.is_some()
    }

    /// The session of `-s`, else the most recent one. Nothing is created.
    pub fn find(&self) -> Result<(Store, SessionId)> {
        if let Some(found) = self.found.get() {
            return Ok(found.clone());
        }
        let store = self.workspace.store()?;
        let found = match (&store, &self.flags.session) {
            (Some(store), Some(query)) => Some(store.find(query)?),
            (None, Some(query)) => return Err(Error::UnknownSession(query.clone()).into()),
            (Some(store), None) => self.workspace.most_recent(store)?.map(|session| session.id),
            (None, None) => None,
        };
        match (store, found) {
            (Some(store), Some(id)) => Ok(self.found.get_or_init(|| (store, id)).clone()),
            (store, _) => Err(self.no_session(store.as_ref())?),
        }
    }

    /// That session, if `-c` or `-s` was given.
    pub fn named(&self) -> Result<Option<SessionId>> {
        self.names_session().then(|| Ok(self.find()?.1)).transpose()
    }

    /// That session, to read.
    pub fn view(&self) -> Result<SessionView> {
        let (store, id) = self.find()?;
        Ok(store.view(id)?)
    }

    /// As [`view`](Self::view), for what also makes sense before there is any session.
    pub fn view_if_any(&self) -> Result<Option<SessionView>> {
        if self.names_session() {
            return self.view().map(Some);
        }
        let Some(store) = self.workspace.store()? else { return Ok(None) };
        Ok(self.workspace.most_recent(&store)?.map(|session| store.view(session.id)).transpose()?)
    }

    /// A host that holds no session.
    pub fn host(&self) -> Host {
        Host::new(self.workspace.clone(), self.audience).in_mode(self.flags.permission_mode)
    }

    /// That session, held. Unless it `is_visit`, the session moves to this folder.
    pub fn resumed(&self, is_visit: bool) -> Result<Host> {
        let (store, session) = self.find()?;
        let mut host = self.host().with_store(store);
        let resumed = host.prepare(Resume { is_visit, ..Resume::new(session, self.flags.take_over) })?;
        resumed.said.iter().for_each(output::notice);
        Ok(host)
    }

    /// A host that holds no session, with the options of this one.
    pub fn host_like(&self, session: Option<&SessionView>) -> Result<Host> {
        let stored = session.map(SessionView::options).transpose()?.flatten();
        self.with_model(self.host().with_options(Options::from_stored(stored)))
    }

    /// For the interface and `run`: a new session unless one is named. `-m` becomes the session's model.
    pub fn conversation(&self) -> Result<Host> {
        // Before the session is taken, so that a mistyped model takes nothing from anyone.
        if let Some(model) = &self.flags.model {
            host::check_model(model, &self.workspace)?;
        }
        if self.names_session() {
            return self.with_model(self.resumed(false)?);
        }
        // A store that cannot be used is better refused now than after a prompt has been typed.
        let host = self.host();
        self.with_model(match self.workspace.store()? {
            Some(store) => host.with_store(store),
            None => host,
        })
    }

    pub fn with_model(&self, mut host: Host) -> Result<Host> {
        if let Some(model) = &self.flags.model {
            host.prepare(OptionChange::model(model))?;
        }
        Ok(host)
    }

    /// Carries out a command that is no turn, and prints what came of it.
    pub fn carry_out(&self, host: Host, command: impl Into<Command>) -> Result<()> {
        driver::drive(host, command.into(), Printer::default(), |outcome, _, _| self.show(outcome?))
    }

    /// Carries out a command on that session. If it asks a model, `-m` serves this command only.
    pub fn change(&self, command: impl Into<Command>) -> Result<()> {
        let command = command.into();
        let host = self.resumed(true)?;
        match self.flags.model.as_deref().filter(|_| command.activity().is_some()) {
            Some(model) => self.carry_out(host.passing_to(model)?, command),
            None => self.carry_out(host, command),
        }
    }

    /// Prints the answer to a query about that session.
    pub fn ask(&self, query: impl Into<Query>) -> Result<()> {
        let (store, session) = self.find()?;
        self.show(query.into().answer(&self.host().status(), Some(store), Some(session))?)
    }

    /// The same for a query that is about no one session.
    pub fn ask_store(&self, query: impl Into<Query>) -> Result<()> {
        self.show(query.into().answer(&self.host().status(), self.workspace.store()?, None)?)
    }

    /// The same under the options that `session`'s next turn would have.
    pub fn ask_as_next_turn(&self, query: impl Into<Query>, session: Option<SessionView>) -> Result<()> {
        let status = self.host_like(session.as_ref())?.status();
        let (store, id) = session.map(|session| (session.store().clone(), session.id())).unzip();
        self.show(query.into().answer(&status, store, id)?)
    }

    /// Data goes to stdout, and what was done to stderr.
    pub fn show(&self, Outcome { json, data, said, remarks, mut failures, .. }: Outcome) -> Result<()> {
        if !self.flags.json {
            data.iter().try_for_each(|data| output::line(display::clean(data)))?;
            said.iter().for_each(output::notice);
        } else if !json.is_null() {
            output::json(&json)?;
        }
        remarks.iter().for_each(output::notice);
        let last = failures.pop();
        failures.iter().for_each(|error| output::notice(format!("error: {error:#}")));
        last.map_or(Ok(()), Err)
    }

    /// The store, for upkeep that makes no sense without one.
    pub fn existing_store(&self) -> Result<Store> {
        let missing = || {
            failure(
                format!("there is no store in {}", self.workspace.dir().display()),
                "the first prompt or import makes one",
            )
        };
        self.workspace.store()?.ok_or_else(missing)
    }

    /// Prints `json` under `--json`, and otherwise the data `text`.
    pub fn print(&self, json: &impl Serialize, text: impl FnOnce() -> Result<String>) -> Result<()> {
        if self.flags.json { output::json(json) } else { output::line(text()?) }
    }

    /// Prints `json` under `--json`, and otherwise says what was done.
    pub fn report(&self, json: &impl Serialize, done: impl AsRef<str>) -> Result<()> {
        if self.flags.json {
            return output::json(json);
        }
        output::notice(done);
        Ok(())
    }

    fn no_session(&self, store: Option<&Store>) -> Result<anyhow::Error> {
        let message = format!("there is no session in {}", self.workspace.project().display());
        if let Some(offer) = self.workspace.left_behind() {
            return Ok(failure(message, offer));
        }
        let all = store.map(|store| store.within(None).sessions()).transpose()?;
        let folders: BTreeSet<PathBuf> = all.into_iter().flatten().filter_map(|session| session.workspace).collect();
        // A folder that is gone may be this one under its old name.
        let (gone, there): (Vec<_>, Vec<_>) = folders.into_iter().partition(|folder| !folder.exists());
        let folders: Vec<String> =
            gone.iter().chain(&there).take(5).map(|folder| folder.display().to_string()).collect();
        Ok(failure(
            message,
            match folders.join(", ") {
                folders if folders.is_empty() => "start one with `shuvarie` or `shuvarie run PROMPT`".to_owned(),
                folders => format!(
                    "there are sessions in {folders}; `shuvarie list --all` shows them, and `shuvarie -s ID` goes on in one"
                ),
            },
        ))
    }
}

fn neither_command_nor_folder(word: &str) -> anyhow::Error {
    let command = Cli::command();
    let distances = command
        .get_subcommands()
        .map(|command| (strsim::damerau_levenshtein(word, command.get_name()), command.get_name()));
    let hint = match distances.min().filter(|(distance, _)| *distance <= 2) {
        _ if matches!(word, "resume" | "continue") => {
            "`shuvarie -c` resumes the last session, and `shuvarie --resume` lets you pick one".to_owned()
        }
        Some((_, meant)) => format!("did you mean `shuvarie {meant}`?"),
        None => "`shuvarie --help` lists the commands, and `shuvarie run PROMPT` sends a prompt".to_owned(),
    };
    misuse(format!("\"{word}\" is neither a command nor a folder"), hint)
}
