//! Exchanging sessions with other machines, through any git remote and the installed git.
//!
//! ```no_run
//! use shuvarie::Store;
//! use shuvarie::sync::{self, SyncOptions};
//!
//! let store = Store::open(".shuvarie")?;
//! let synced = sync::sync(&store, "git@example.org:me/sessions.git", &SyncOptions::new("/var/cache/my-agent/sync"))?;
//! println!("{} nodes came, and {} went", synced.received, synced.sent);
//! # Ok::<(), shuvarie::Error>(())
//! ```
//!
//! Branches unite, and the later change to any other field wins. A deletion takes only what its author had seen, and
//! what [`Store::gc`] erased is erased everywhere. A sync can be killed at any point, and the next finishes its work.

mod git;
mod layout;
mod round;

use std::ffi::OsString;
use std::fs::{self, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use self::git::Git;
use self::round::Round;
use crate::store::open;
use crate::{BlobHash, Cancel, Error, Result, SessionId, Store};

/// Each round is won by someone, so this allows for as many machines at once.
const MOST_ROUNDS: u32 = 12;

/// How to sync.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SyncOptions {
    /// A private folder for git's objects, one for each store. It can be deleted at any time.
    pub cache: PathBuf,
    /// Only this session. Otherwise the store's current workspace, and whatever the store does not have yet.
    pub session: Option<SessionId>,
    /// The workspace for sessions that are new here, if it is not the store's current one.
    pub home: Option<PathBuf>,
    /// Whether they are filed under the workspace that they had instead, if they had one.
    pub keep_workspaces: bool,
    /// Only count.
    pub dry_run: bool,
    /// Whether git may ask for a password in the terminal.
    pub may_prompt: bool,
    /// Variables for git, besides this process's own.
    pub variables: Vec<(OsString, OsString)>,
    /// Stops it, also while it waits for the remote. The next sync finishes its work.
    pub cancel: Cancel,
}

impl SyncOptions {
    /// For the whole workspace, with no prompts.
    pub fn new(cache: impl Into<PathBuf>) -> Self {
        let cache = cache.into();
        Self {
            cache,
            session: None,
            home: None,
            keep_workspaces: false,
            dry_run: false,
            may_prompt: false,
            variables: Vec::new(),
            cancel: Cancel::default(),
        }
    }
}

/// What a sync did, or would do.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Synced {
    /// How many nodes the store did not have before.
    pub received: u64,
    /// How many the remote did not have.
    pub sent: u64,
    /// How many sessions differed in any way.
    pub sessions: u64,
    /// Whether something was erased here because another machine had erased it.
    pub has_erased: bool,
    /// The sessions that were left alone because they are in use.
    pub skipped: Vec<SessionId>,
    /// The sessions whose copy on the remote cannot be used. The others are synced all the same.
    pub failed: Vec<(SessionId, Error)>,
    /// What the user should hear of.
    pub warnings: Vec<String>,
}

/// Fetches, merges and pushes. `remote` is an address or an absolute path; no repository's settings are read for it.
pub fn sync(store: &Store, remote: &str, options: &SyncOptions) -> Result<Synced> {
    if remote.trim().is_empty() || remote.starts_with('-') {
        return Err(Error::Invalid(format!(
            "\"{remote}\" is not a remote; give a git address or a bare repository's path"
        )));
    }
    let cache = std::path::absolute(&options.cache).map_err(Error::at(&options.cache))?;
    open::private_folder(&cache)?;
    let lock = cache.join("lock");
    let alone = open::private_file().create(true).open(&lock).map_err(Error::at(&lock))?;
    while let Err(refusal) = alone.try_lock() {
        if let TryLockError::Error(cause) = refusal {
            return Err(Error::at(&lock)(cause));
        }
        options.cancel.check()?;
        std::thread::sleep(git::GLANCE);
    }

    let git = Git {
        folder: cache.join("objects.git"),
        remote: remote.to_owned(),
        variables: options.variables.clone(),
        may_prompt: options.may_prompt,
        cancel: options.cancel.clone(),
    };
    // A run that was killed may have left git's locks behind, and erased text in the cache and in the store's free pages.
    let under_way = cache.join("under-way");
    let was_killed = under_way.exists();
    if was_killed {
        open::unless_absent(fs::remove_dir_all(&git.folder)).map_err(Error::at(&git.folder))?;
    }
    fs::write(&under_way, "").map_err(Error::at(&under_way))?;
    git.create()?;
    if !options.dry_run {
        git.create_remote()?;
    }

    let mut synced = Synced::default();
    let name = BlobHash::of(remote.as_bytes()).to_string();
    let mut round = Round {
        store,
        git: &git,
        remote: &name,
        options,
        synced: &mut synced,
        must_prune: false,
        must_repeat: false,
        unquoted: Default::default(),
    };
    let outcome = until_taken(&mut round);
    // As after a kill, the next run clears up.
    options.cancel.check()?;
    let must_prune = round.must_prune;
    if must_prune || synced.sessions > 0 {
        git.tidy(must_prune)?;
    }
    if synced.has_erased || was_killed && !options.dry_run {
        store.scrub()?;
    }
    if synced.has_erased {
        store.remove_backups()?;
    }
    // Something that was erased before a failure has not been reported, and the next run must still clear it away.
    let is_clean = !was_killed || !options.dry_run;
    if is_clean && !(must_prune && (outcome.is_err() || !synced.failed.is_empty())) {
        fs::remove_file(&under_way).map_err(Error::at(&under_way))?;
    }
    outcome.map(|()| synced)
}

fn until_taken(round: &mut Round) -> Result<()> {
    let mut reason = String::new();
    for tries in 0..MOST_ROUNDS {
        let refused = round.run()?;
        match refused.into_values().next() {
            Some(why) if why.contains("hook declined") => {
                return Err(Error::Git(format!("the remote refused the push: {why}")));
            }
            Some(why) => reason = why,
            None if std::mem::take(&mut round.must_repeat) => continue,
            None => return Ok(()),
        }
        std::thread::sleep(Duration::from_millis(fastrand::u64(..20 + 20 * u64::from(tries))));
    }
    Err(Error::Git(format!("the remote refused the push {MOST_ROUNDS} times: {reason}")))
}
