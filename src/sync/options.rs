//! What a caller chooses about a sync.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Key, Keyring};
use crate::{Cancel, SessionId};

/// How to sync. A new remote needs a `key` or a `keyring`, unless it is to be `plain`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SyncOptions {
    /// A private folder for git's objects, one for each store. It can be deleted at any time.
    pub cache: PathBuf,
    /// The key for a new remote, or the one to join with.
    pub key: Option<Key>,
    /// Where keys are remembered. With it, a new remote gets a new key if none is given.
    pub keyring: Option<Keyring>,
    /// Start a remote that anyone who can fetch it can read, or agree to use one. It gets no steps.
    pub plain: bool,
    /// Move the remote to a new key, which is saved in the `keyring`.
    pub new_key: bool,
    /// Read all that the remote has, and replace what cannot be read. With `new_key`, do without the old key.
    pub force: bool,
    /// Whether to send the [steps](crate::files), with the versions of files that they name.
    pub files: bool,
    /// The work folder. Git takes its identity from there, and the remote belongs to its repository.
    pub project: Option<PathBuf>,
    /// Use a remote that belongs to another repository.
    pub any_project: bool,
    /// Only this session. Otherwise the store's current workspace, and whatever the store does not have yet.
    pub session: Option<SessionId>,
    /// The workspace for sessions that are new here, if it is not the store's current one.
    pub home: Option<PathBuf>,
    /// Whether they are filed under the workspace that they had instead, if they had one.
    pub keep_workspaces: bool,
    /// Only report.
    pub dry_run: bool,
    /// Whether git may ask for a password in the terminal.
    pub may_prompt: bool,
    /// Variables for git, besides this process's own.
    pub variables: Vec<(OsString, OsString)>,
    /// Stops it, also while it waits for the remote. The next sync finishes its work.
    pub cancel: Cancel,
}

impl SyncOptions {
    /// For the whole workspace with its steps, and with no prompts.
    pub fn new(cache: impl Into<PathBuf>) -> Self {
        Self {
            cache: cache.into(),
            key: None,
            keyring: None,
            plain: false,
            new_key: false,
            force: false,
            files: true,
            project: None,
            any_project: false,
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
