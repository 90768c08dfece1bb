//! `sync`: exchanging sessions through a git remote.
//!
//! The remote and git's objects are kept in the user's own data folder: a store can come with a cloned repository, and
//! must not be able to name a remote or configure git.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use shuvarie::sync::{self, SyncOptions, Synced};
use shuvarie::{Error, SessionId, Store, disk};

use crate::agent::Frontend;
use crate::display::{self, count};
use crate::error::{failure, misuse};
use crate::files;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Audience, Event, Host, Outcome, Parsed, words};
use crate::workspace::Workspace;

const REMOTES: &str = "remotes.json";

#[derive(clap::Args)]
#[command(after_help = "\
No branch of the remote is touched. With -s or -c, only that session is synced.

Examples:
  shuvarie sync git@example.org:me/sessions.git
  shuvarie sync            the same remote again
  shuvarie sync --dry-run")]
pub struct SyncSessions {
    /// A git address, or a folder that is empty or a repository; later syncs remember it
    remote: Option<String>,
    /// In the global store, every project's sessions
    #[arg(long)]
    all: bool,
    /// Only count what would move
    #[arg(long)]
    dry_run: bool,
    #[arg(skip)]
    pub session: Option<SessionId>,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::command(words::parse::<SyncSessions>("/sync", arguments)?)
}

impl Perform for SyncSessions {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let workspace = host.workspace().clone();
        let cache = cache_folder(&workspace)?;
        let remembered = files::read_settings(&cache.join(REMOTES))?.and_then(|text| serde_json::from_str(&text).ok());
        let mut remotes: serde_json::Map<String, Value> = remembered.unwrap_or_default();
        let scope = if self.all && workspace.is_global() { "*".into() } else { workspace.project().to_string_lossy() };
        let known = remotes.get(&*scope).and_then(Value::as_str).map(str::to_owned);
        let remote = self.remote.as_deref().map(|typed| address(typed, &workspace)).transpose()?.or(known.clone());
        let remote = remote.ok_or_else(|| {
            let hint = "give one this once, as in `shuvarie sync git@example.org:me/sessions.git`";
            misuse("no remote has been named here yet", hint)
        })?;

        let store = match workspace.store()? {
            None if self.dry_run => Store::in_memory()?,
            _ => host.chat.store()?,
        };
        let store = if self.all { store.within(None) } else { store };
        let is_new = known.as_ref() != Some(&remote) && !self.dry_run;
        if is_new {
            link.event(Event::Notice(what_goes(&store, self, &shown(&remote))?));
        }
        let mut options = SyncOptions::new(&cache);
        options.session = self.session;
        options.keep_workspaces = self.all && workspace.is_global();
        options.dry_run = self.dry_run;
        options.may_prompt = host.audience == Audience::CommandLine && std::io::stdin().is_terminal();
        options.home = workspace.filed_under().map(Path::to_owned);
        options.cancel = link.cancel();
        let done = host.chat.letting_go(|| sync::sync(&store, &remote, &options))?.map_err(|error| match error {
            Error::Git(said) => Error::Git(said.replace(&remote, &shown(&remote))),
            other => other,
        })?;
        // Sharing one session says nothing of where the others should go.
        if is_new && self.session.is_none() {
            remotes.insert(scope.into_owned(), remote.clone().into());
            disk::write(&cache.join(REMOTES), Value::from(remotes).to_string().as_bytes())
                .context("the remote was not remembered")?;
        }
        Ok(self.outcome(&shown(&remote), done))
    }

    fn leaves(&self, _: Option<SessionId>) -> bool {
        true
    }
}

impl SyncSessions {
    fn outcome(&self, remote: &str, done: Synced) -> Outcome {
        let failed = |(session, error): &(SessionId, Error)| json!({ "session": session, "error": error.to_string() });
        let fields = json!({
            "remote": remote,
            "dry_run": self.dry_run,
            "received": done.received,
            "sent": done.sent,
            "sessions": done.sessions,
            "skipped": done.skipped,
            "failed": done.failed.iter().map(failed).collect::<Value>(),
            "warnings": done.warnings,
        });
        let [received, sent] = [done.received, done.sent].map(|nodes| count(nodes, "node"));
        let mut lines = vec![match self.dry_run {
            true => format!("A sync with {remote} would receive {received} and send {sent}."),
            false if done.sessions == 0 => format!("Nothing new, here or at {remote}."),
            false => {
                format!("Synced {} with {remote}: received {received}, sent {sent}.", count(done.sessions, "session"))
            }
        }];
        lines.extend(done.skipped.iter().map(|session| format!("Skipped {}, which is in use.", session.short())));
        lines.extend(done.warnings.iter().map(|warning| format!("warning: {warning}")));
        Outcome::of(fields).said(lines.join("\n")).failures(done.failed.into_iter().map(|(_, error)| error.into()))
    }
}

fn cache_folder(workspace: &Workspace) -> Result<PathBuf> {
    let store = workspace.store_folder()?;
    let name = hex::encode(Sha256::digest(store.as_os_str().as_encoded_bytes()));
    Ok(workspace.environment().data_dir.join("sync").join(&name[..16]))
}

/// By git's own rule, a colon before the first slash makes an address, and anything else is a path.
fn address(typed: &str, workspace: &Workspace) -> Result<String> {
    if typed.split('/').next().is_some_and(|start| start.contains(':')) {
        return Ok(typed.to_owned());
    }
    let path = workspace.environment().expand_home(Path::new(typed)).canonicalize().map_err(|_| {
        let hint = "give a git address, or a folder that is empty or a repository; the names of a repository's remotes are not looked up";
        failure(format!("there is no remote at \"{typed}\""), hint)
    })?;
    Ok(path.to_string_lossy().into_owned())
}

fn shown(remote: &str) -> String {
    let without_secret = |(scheme, rest): (&str, &str)| {
        let (_, host_on) =
            rest.split_once('@').filter(|(user, _)| !user.contains('/') && scheme.starts_with("http"))?;
        Some(format!("{scheme}://{host_on}"))
    };
    display::clean_line(&remote.split_once("://").and_then(without_secret).unwrap_or_else(|| remote.to_owned()))
}

fn what_goes(store: &Store, request: &SyncSessions, remote: &str) -> Result<String> {
    let sessions = match request.session {
        Some(only) => Vec::from_iter(store.view(only).and_then(|session| session.info())),
        None => store.sessions_with_workers()?,
    };
    let size = display::size(sessions.iter().map(|session| session.bytes).sum());
    Ok(format!(
        "Uploading {} ({size}) to {remote}: every branch, with tool output, attachments and any deleted turns that gc has \
         not erased. Nothing is masked or encrypted. Drafts and recorded files stay here.",
        count(sessions.len() as u64, "session")
    ))
}
