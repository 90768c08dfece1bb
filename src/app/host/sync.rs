//! Syncing a workspace. Its remote and git's objects are kept in the user's own data folder: a store can come with a
//! cloned repository, and must not be able to name a remote or configure git.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};
use shuvarie::sync::{self, SyncOptions};
use shuvarie::{Error, SessionId, Store, disk};

use super::link::Link;
use super::{Event, Host};
use crate::agent::Frontend;
use crate::display::{self, count};
use crate::error::{failure, misuse};
use crate::files;
use crate::workspace::Workspace;

const REMOTES: &str = "remotes.json";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SyncRequest {
    /// Without one, the remote of the last sync.
    pub remote: Option<String>,
    pub session: Option<SessionId>,
    pub all: bool,
    pub dry_run: bool,
    /// Whether the terminal is free for git to ask in.
    pub may_prompt: bool,
}

#[derive(Debug)]
pub struct Synced {
    /// Without a password.
    pub remote: String,
    pub dry_run: bool,
    pub done: sync::Synced,
}

impl std::fmt::Display for Synced {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { remote, done, .. } = self;
        let [received, sent] = [done.received, done.sent].map(|nodes| count(nodes, "node"));
        match self.dry_run {
            true => write!(f, "A sync with {remote} would receive {received} and send {sent}."),
            false if done.sessions == 0 => write!(f, "Nothing new, here or at {remote}."),
            false => {
                write!(f, "Synced {} with {remote}: received {received}, sent {sent}.", count(done.sessions, "session"))
            }
        }?;
        for session in &done.skipped {
            write!(f, "\nSkipped {}, which is in use.", session.short())?;
        }
        done.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
    }
}

impl Host {
    pub(super) fn sync(&mut self, request: SyncRequest, link: &mut Link) -> Result<Synced> {
        let workspace = self.workspace().clone();
        let cache = cache_folder(&workspace)?;
        let remembered = files::read_settings(&cache.join(REMOTES))?.and_then(|text| serde_json::from_str(&text).ok());
        let mut remotes: serde_json::Map<String, Value> = remembered.unwrap_or_default();
        let scope =
            if request.all && workspace.is_global() { "*".into() } else { workspace.project().to_string_lossy() };
        let known = remotes.get(&*scope).and_then(Value::as_str).map(str::to_owned);
        let remote = request.remote.as_deref().map(|typed| address(typed, &workspace)).transpose()?.or(known.clone());
        let remote = remote.ok_or_else(|| {
            misuse(
                "no remote has been named here yet",
                "give one this once, as in `shuvarie sync git@example.org:me/sessions.git`",
            )
        })?;
        let store = match workspace.store()? {
            None if request.dry_run => Store::in_memory()?,
            _ => self.chat.store()?,
        };
        let store = if request.all { store.within(None) } else { store };
        let is_new = known.as_ref() != Some(&remote) && !request.dry_run;
        if is_new {
            link.event(Event::Notice(what_goes(&store, &request, &shown(&remote))?));
        }

        let mut options = SyncOptions::new(&cache);
        options.session = request.session;
        options.keep_workspaces = request.all && workspace.is_global();
        options.dry_run = request.dry_run;
        options.may_prompt = request.may_prompt && std::io::stdin().is_terminal();
        options.home = workspace.filed_under().map(Path::to_owned);
        let done = self.chat.letting_go(|| sync::sync(&store, &remote, &options))?;
        let done = done.map_err(|error| match error {
            Error::Git(said) => Error::Git(said.replace(&remote, &shown(&remote))),
            other => other,
        })?;
        if done.has_erased {
            shuvarie::files::gc(&store)?;
        }
        // Sharing one session says nothing of where the others should go.
        if is_new && request.session.is_none() {
            remotes.insert(scope.into_owned(), remote.clone().into());
            disk::write(&cache.join(REMOTES), Value::from(remotes).to_string().as_bytes())
                .context("the remote was not remembered")?;
        }
        Ok(Synced { remote: shown(&remote), dry_run: request.dry_run, done })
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

fn what_goes(store: &Store, request: &SyncRequest, remote: &str) -> Result<String> {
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
