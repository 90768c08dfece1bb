//! Exchanging sessions with other machines, encrypted, through any git remote and the installed git.
//!
//! ```no_run
//! use shuvarie::Store;
//! use shuvarie::sync::{self, Keyring, SyncOptions};
//!
//! let store = Store::open(".shuvarie")?;
//! let mut options = SyncOptions::new("/var/cache/my-agent/sync");
//! options.keyring = Some(Keyring::new("/var/lib/my-agent/keys"));
//! let synced = sync::sync(&store, "git@example.org:me/sessions.git", &options)?;
//! println!("{} nodes came, and {} went", synced.received, synced.sent);
//! # Ok::<(), shuvarie::Error>(())
//! ```
//!
//! Branches unite, and the later change to any other field wins. A deletion takes only what its author had seen, and
//! what [`Store::gc`] erased is erased everywhere. A sync can be killed at any point, and the next finishes its work.

// Git: settings, git, objects, push.
// The remote's format: key, sealed, layout, layout1.
// A sync: keyring, access, round, former.
mod access;
mod former;
mod git;
mod key;
mod keyring;
mod layout;
mod layout1;
mod objects;
mod options;
mod push;
mod report;
mod round;
mod sealed;
mod settings;

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use self::access::Opener;
use self::git::Git;
pub use self::key::Key;
pub use self::keyring::Keyring;
pub use self::options::SyncOptions;
pub use self::report::{Notable, Progress, Synced};
use self::round::{Ending, Round, SyncState};
use crate::disk::own;
pub use crate::store::replica::Change;
use crate::{BlobHash, Error, Result, Store, files};

/// Each round is won by someone, so this allows for a dozen machines at once.
const MOST_ROUNDS: u64 = 14;

/// Fetches, merges and pushes. `remote` is an address or an absolute path, and never the name of a repository's remote.
pub fn sync(store: &Store, remote: &str, options: &SyncOptions) -> Result<Synced> {
    sync_with_progress(store, remote, options, &mut |_| {})
}

/// As [`sync`], and tells `progress` what it is doing.
pub fn sync_with_progress(
    store: &Store,
    remote: &str,
    options: &SyncOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<Synced> {
    if remote.trim().is_empty() || remote.starts_with('-') {
        let refusal = format!("\"{remote}\" is not a remote; give a git address or a bare repository's path");
        return Err(Error::Invalid(refusal));
    }
    let cache = std::path::absolute(&options.cache).map_err(Error::at(&options.cache))?;
    let _alone = lock(&cache, options)?;
    // A run that was killed may have left git's locks behind, and erased text in the cache and in the store's free
    // pages.
    let under_way = cache.join("under-way");
    let was_killed = under_way.exists();
    for entry in fs::read_dir(&cache).map_err(Error::at(&cache))?.flatten() {
        // The second is where layout 1 was cached, as plain text.
        if was_killed && entry.path().extension().is_some_and(|it| it == "git") || entry.file_name() == "objects.git" {
            fs::remove_dir_all(entry.path()).map_err(Error::at(entry.path()))?;
        }
    }
    let mut git = Git::new(remote, options, &cache)?;
    fs::write(&under_way, "").map_err(Error::at(&under_way))?;

    let mut memory = SyncState::default();
    let outcome = run_rounds(store, &mut git, options, progress, &mut memory);
    // As after a kill, the next run clears up.
    options.cancel.check()?;
    if memory.has_erased || was_killed && !options.dry_run {
        store.scrub()?;
    }
    if memory.has_erased {
        store.remove_backups()?;
    }
    if memory.must_prune && outcome.is_ok() {
        git.prune()?;
    } else if memory.synced.sessions > 0 {
        git.tidy()?;
    }
    if (outcome.is_ok() || !memory.must_prune) && !(was_killed && options.dry_run) {
        fs::remove_file(&under_way).map_err(Error::at(&under_way))?;
    }
    outcome.map(|()| memory.synced)
}

/// One sync at a time uses a cache.
fn lock(cache: &Path, options: &SyncOptions) -> Result<File> {
    own::private_folder(cache)?;
    let path = cache.join("lock");
    let lock = own::private_file().create(true).open(&path).map_err(Error::at(&path))?;
    while let Err(refusal) = lock.try_lock() {
        if let TryLockError::Error(cause) = refusal {
            return Err(Error::at(&path)(cause));
        }
        options.cancel.check()?;
        std::thread::sleep(git::POLL_INTERVAL);
    }
    Ok(lock)
}

fn run_rounds(
    store: &Store,
    git: &mut Git,
    options: &SyncOptions,
    progress: &mut dyn FnMut(Progress),
    memory: &mut SyncState,
) -> Result<()> {
    let remote = &BlobHash::of(git.remote.as_bytes()).to_string();
    let mut opener = Opener::new(options, store.has_synced_with(remote)?);
    let mut is_open = false;
    let mut reason = "its key keeps changing".to_owned();
    for tries in 0..MOST_ROUNDS {
        let listing = git.list_remote()?;
        git.create(&listing)?;
        let Some(access) = opener.open(git, &listing)? else { continue };
        if !std::mem::replace(&mut is_open, true) {
            memory.synced.is_private = access.is_private;
            progress(Progress::Opened { is_private: access.is_private, is_key_new: opener.has_made_key });
            match if options.dry_run { Ok(()) } else { files::upgrade(store) } {
                // The conversations can still go.
                Ok(()) | Err(Error::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        match (Round { store, git, access: &access, listing: &listing, remote, options, progress, memory }).run()? {
            Ending::Done => return Ok(()),
            Ending::Again(why) => reason = why,
        }
        std::thread::sleep(Duration::from_millis(fastrand::u64(..20 + 20 * tries)));
    }
    Err(Error::Git(format!("other machines kept getting to the remote first: {reason}")))
}
