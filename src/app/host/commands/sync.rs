//! `sync`: exchanging sessions through a git remote.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use sha2::{Digest, Sha256};
use shuvarie::sync::{self, Key, Progress, SyncOptions, Synced};
use shuvarie::{Error, SessionId, Store};

use crate::agent::Frontend;
use crate::config::sync_keys;
use crate::error::{failure, misuse};
use crate::host::command::Perform;
use crate::host::remembered_remote::RememberedRemote;
use crate::host::reports::sync as report;
use crate::host::runner::link::Link;
use crate::host::{Audience, Detail, Event, Host, Outcome, Parsed, words};
use crate::workspace::Workspace;
use crate::{display, files};

const KEY_FILE_BYTES: u64 = 4096;

#[derive(clap::Args)]
#[command(after_help = "\
All is encrypted, and no branch of the remote is touched. With -s or -c, only that session is synced.

Examples:
  shuvarie sync git@example.org:me/sessions.git  the first machine makes the key
  shuvarie sync --show-key
  shuvarie sync git@example.org:me/sessions.git  another machine asks for it
  shuvarie sync                                  the same remote again")]
pub struct SyncSessions {
    /// A git address, or a folder that is empty or a repository; later syncs remember it
    remote: Option<String>,
    /// In the global store, every project's sessions
    #[arg(long)]
    all: bool,
    /// Only say what would happen
    #[arg(long)]
    dry_run: bool,
    /// Print the remote's key, and do not sync
    #[arg(long, conflicts_with_all = ["key_file", "plain", "new_key", "force"])]
    show_key: bool,
    /// Read the remote's key from here; - is stdin. SHUVARIE_SYNC_KEY works too
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Start a remote that is not encrypted, and gets no recorded files
    #[arg(long, conflicts_with_all = ["key_file", "new_key"])]
    plain: bool,
    /// Upload everything again under a new key
    #[arg(long)]
    new_key: bool,
    /// Send no recorded files this time
    #[arg(long)]
    no_files: bool,
    /// Use a remote that belongs to another project
    #[arg(long)]
    any_project: bool,
    /// Replace what cannot be read on the remote; with --new-key, do without the old key
    #[arg(long)]
    force: bool,
    #[arg(skip)]
    pub session: Option<SessionId>,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::command(words::parse::<SyncSessions>("/sync", arguments)?)
}

impl Perform for SyncSessions {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let (workspace, audience) = (host.workspace().clone(), host.audience);
        let cache = cache_folder(&workspace)?;
        let project = Some(workspace.project()).filter(|_| !(self.all && workspace.is_global()));
        let remembered = RememberedRemote::read(&cache, project)?;
        let known = remembered.get().map(str::to_owned);
        let remote =
            self.remote.as_deref().map(|typed| address(typed, audience, &workspace)).transpose()?.or(known.clone());
        let remote = remote.ok_or_else(|| {
            let hint = "give one this once, as in `shuvarie sync git@example.org:me/sessions.git`";
            misuse("no remote has been named here yet", hint)
        })?;
        if self.show_key {
            return show_key(&workspace, &remote);
        }

        let mut options = self.options(&workspace, audience, &cache)?;
        options.cancel = link.cancel();
        let store = match workspace.store()? {
            None if self.dry_run => Store::in_memory()?,
            _ => host.chat.store()?,
        };
        let store = if self.all { store.within(None) } else { store };
        let is_new = known.as_ref() != Some(&remote) && !self.dry_run;
        let mut happened = Vec::new();
        let mut follow = |progress: Progress| match progress {
            Progress::Opened { is_private, is_key_new } => {
                if is_new {
                    let notice = report::what_goes(&store, self.session, &shown(&remote), is_private, !self.no_files);
                    link.event(Event::Notice(notice));
                }
                if is_key_new {
                    link.event(Event::Notice(report::about_new_key(audience)));
                }
            }
            Progress::Fetching => link.progress("Downloading sessions")(0, 1),
            Progress::Merging { done, all } => link.progress("Merging sessions")(done, all),
            Progress::Pushing => link.progress("Uploading sessions")(1, 1),
            Progress::Notable(notable) => happened.push(report::notable(notable, self.dry_run, audience)),
            _ => {}
        };
        let done = host.chat.letting_go(|| -> Result<Synced> {
            match sync::sync_with_progress(&store, &remote, &options, &mut follow) {
                Err(Error::NeedsKey | Error::WrongKey) if options.may_prompt && self.key_file.is_none() => {
                    options.key = Some(ask_for_key(&remote)?);
                    Ok(sync::sync_with_progress(&store, &remote, &options, &mut follow)?)
                }
                Err(Error::Git(said)) => Err(Error::Git(without_credentials(&said, &remote)).into()),
                done => Ok(done?),
            }
        })?;
        let done = done.inspect_err(|_| happened.into_iter().for_each(|line| link.event(Event::Notice(line))))?;
        // Sharing one session says nothing of where the others should go.
        if self.session.is_none() && !self.dry_run {
            remembered.set(&remote)?;
        }

        let remote = shown(&remote);
        let outcome = Outcome::of(report::json(&done, &remote, self.dry_run));
        let outcome = outcome.said(report::words(&done, &remote, self.dry_run, audience));
        Ok(outcome.failures(done.failed.into_iter().map(|(_, error)| error).chain(done.unreadable).map(Into::into)))
    }

    fn leaves(&self, _: Option<SessionId>) -> bool {
        true
    }
}

impl SyncSessions {
    fn options(&self, workspace: &Workspace, audience: Audience, cache: &Path) -> Result<SyncOptions> {
        let mut options = SyncOptions::new(cache);
        options.key = self.given_key(workspace, audience)?;
        options.keyring = Some(sync_keys::keyring(workspace.environment()));
        (options.plain, options.new_key, options.force) = (self.plain, self.new_key, self.force);
        options.files = !self.no_files;
        (options.project, options.any_project) = (Some(workspace.project().to_owned()), self.any_project);
        options.session = self.session;
        options.home = workspace.filed_under().map(Path::to_owned);
        options.keep_workspaces = self.all && workspace.is_global();
        options.dry_run = self.dry_run;
        options.may_prompt = audience == Audience::CommandLine && std::io::stdin().is_terminal();
        Ok(options)
    }

    fn given_key(&self, workspace: &Workspace, audience: Audience) -> Result<Option<Key>> {
        let (source, text) = match self.key_file.as_deref() {
            Some(path) if path == Path::new("-") && audience == Audience::CommandLine => {
                ("stdin".to_owned(), files::text_of(std::io::stdin(), KEY_FILE_BYTES))
            }
            Some(path) => {
                // Not only a regular file: a password manager gives a pipe.
                let file = std::fs::File::open(audience.path(path, workspace));
                (path.display().to_string(), file.and_then(|file| files::text_of(file, KEY_FILE_BYTES)))
            }
            None => match workspace.environment().get(sync_keys::VARIABLE) {
                Some(key) => (sync_keys::VARIABLE.to_owned(), Ok(key.to_owned())),
                None => return Ok(None),
            },
        };
        let hint = "`shuvarie sync --show-key` prints its 64 hex digits, on a machine that syncs";
        let text =
            text.map_err(|error| failure(format!("the sync key cannot be read from {source}: {error}"), hint))?;
        text.parse().map(Some).map_err(|_| failure(format!("{source} does not hold a sync key"), hint))
    }
}

fn show_key(workspace: &Workspace, remote: &str) -> Result<Outcome> {
    let key = sync_keys::keyring(workspace.environment()).key(remote)?.map(|key| key.to_hex()).ok_or_else(|| {
        let hint = "a plain remote needs none; for any other, run this on a machine that has synced with it";
        failure(format!("this machine has no key for {}", shown(remote)), hint)
    })?;
    Ok(Outcome::of(json!({ "key": key })).data(key).detail(Detail::Copyable("Sync key")))
}

fn ask_for_key(remote: &str) -> Result<Key> {
    let terminal = console::Term::stderr();
    terminal.write_str(&format!("The key of {} (`shuvarie sync --show-key` prints it): ", shown(remote)))?;
    let typed = terminal.read_secure_line()?;
    Ok(if typed.trim().is_empty() { Err(Error::NeedsKey) } else { typed.parse() }?)
}

fn cache_folder(workspace: &Workspace) -> Result<PathBuf> {
    let store = workspace.store_folder()?;
    let name = hex::encode(Sha256::digest(store.as_os_str().as_encoded_bytes()));
    Ok(workspace.environment().data_dir.join("sync").join(&name[..16]))
}

/// By git's own rule, a colon before the first slash makes an address, and anything else is a path.
fn address(typed: &str, audience: Audience, workspace: &Workspace) -> Result<String> {
    if typed.split('/').next().is_some_and(|start| start.contains(':')) {
        return Ok(typed.to_owned());
    }
    let path = audience.path(Path::new(typed), workspace).canonicalize().map_err(|_| {
        let hint = "give a git address, or a folder that is empty or a repository; the names of a repository's remotes are not looked up";
        failure(format!("there is no remote at \"{typed}\""), hint)
    })?;
    Ok(path.to_string_lossy().into_owned())
}

fn shown(remote: &str) -> String {
    display::clean_line(&without_credentials(remote, remote))
}

/// `text` without the user name and password that `remote` may have in it.
fn without_credentials(text: &str, remote: &str) -> String {
    let authority = remote.strip_prefix("http").and_then(|rest| rest.split_once("://")?.1.split('/').next());
    let Some(credentials) = authority.and_then(|authority| authority.get(..=authority.rfind('@')?)) else {
        return text.to_owned();
    };
    // Git itself hides them only up to the first `@`, and a user name may hold one.
    let left_by_git = credentials.split_once('@').map_or("", |(_, rest)| rest);
    text.replace(credentials, "").replace(left_by_git, "")
}
