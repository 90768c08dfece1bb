//! Files on the tree: what each tool call changed in a folder, and the way back to any step.
//!
//! A *step* is what one call changed. Whatever changes between steps is the user's, and a restore keeps it: it reverses
//! or applies only the chosen steps, by a three-way merge, and writes all of them or none. What a command brought in
//! from git's commits is no part of its step. Git is not needed, and is only ever read.
//!
//! The steps are in the store, and belong to their nodes. What scans have seen of a folder is in `files.db`, beside it.
//!
//! ```
//! use shuvarie::files::{Files, FilesOptions, Goal, Reach};
//! use shuvarie::{Prompt, Reply, Store};
//!
//! let folder = tempfile::tempdir()?;
//! let notes = folder.path().join("notes.txt");
//! std::fs::write(&notes, "one\ntwo\nthree\n")?;
//! let store = Store::open(Store::project_folder(&folder))?;
//! let files = Files::open(&store, &folder, FilesOptions::default())?;
//!
//! let mut session = store.create_session()?;
//! let prompt = session.append(Prompt::new("Shout the first line"))?;
//! files.checkpoint(&session, Some(prompt))?;
//! let reply = session.append(Reply::from_text("Done"))?;
//! let step = files.begin(&session, reply, 0, Reach::Anything)?;
//! std::fs::write(&notes, "ONE\ntwo\nthree\n")?;
//! files.finish(step)?;
//!
//! // The user edits too. Going back takes the call's change away, and keeps theirs.
//! std::fs::write(&notes, "ONE\ntwo\nthree\nmine\n")?;
//! let report = files.restore(&mut session, Goal::Move(None), false, |session| session.undo().map(drop))?;
//! assert!(report.applied);
//! assert_eq!(std::fs::read_to_string(&notes)?, "one\ntwo\nthree\nmine\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Seeing a folder: entry, content, cache, look, timeline, listing, survey, scan.
// Recording a call: steps, git, sources, record.
// Copies to work in: copy, copy_git, origin.
// Restoring: merge, runs, inference, renames, choose, plan, report, write, restore, restore_log.
// Who wrote a line: blame, matching, why.
// The rest only read, copy or tidy up.
mod blame;
mod cache;
mod changes;
mod checkout;
mod choose;
mod content;
mod copy;
mod copy_git;
mod entry;
mod git;
mod inference;
mod listing;
mod locks;
mod look;
mod matching;
mod merge;
mod origin;
mod patch;
mod plan;
mod record;
mod renames;
mod report;
mod restore;
mod restore_log;
mod runs;
mod scan;
mod sources;
mod standing;
mod steps;
mod survey;
pub(crate) mod syncing;
mod timeline;
mod transfer;
mod upkeep;
mod why;
mod write;

use std::path::{Path, PathBuf};

pub use self::blame::{Author, BlamedLine, Evidence};
use self::cache::Cache;
pub use self::changes::{ChangedFile, Changes, LineCount, Span, Status};
pub use self::checkout::CheckedOut;
pub use self::choose::Goal;
pub use self::copy::{Baseline, CopyOptions};
use self::entry::{Entry, Key};
pub use self::entry::{SkipReason, Skipped};
pub use self::git::GitRemark;
pub use self::merge::OnOverlap;
pub use self::origin::EditsSince;
pub use self::record::{OpenStep, Reach};
pub use self::report::{Action, Conflict, ConflictReason, Report, Restored};
pub use self::restore::RestoreOptions;
pub use self::restore_log::{LoggedRestore, RestoreKind};
pub use self::scan::ScanLimit;
pub use self::standing::Standing;
pub use self::steps::{RecordSize, only_reads};
pub(crate) use self::transfer::copy_record;
pub use self::transfer::upgrade;
pub(crate) use self::upkeep::sweep;
pub use self::upkeep::{check, gc};
pub use self::why::Why;
use crate::store::sql::{Sql, SqlResult};
use crate::{Error, Result, Store};

/// What the record needs to know of its user.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct FilesOptions {
    /// A file that holds one of these is never stored.
    pub secrets: Vec<String>,
    /// The user's ignore file for all repositories, unless git's configuration names another.
    pub ignore_file: Option<PathBuf>,
    /// The user's home folder, which is never scanned as a whole.
    pub home: Option<PathBuf>,
}

/// The record of one work folder. Open it once for each thread.
pub struct Files {
    store: Store,
    cache: Cache,
    /// Canonical.
    root: PathBuf,
    /// What both databases call the folder.
    name: Key,
    /// Its row in the cache.
    folder: i64,
    options: FilesOptions,
    /// For a copy.
    origin: Option<Box<origin::CopySource>>,
}

impl Files {
    /// Opens the record of `work_dir` in `store`, and makes `files.db` if there is none. For a store in memory, what
    /// scans have seen lasts as long as this handle.
    pub fn open(store: &Store, work_dir: impl AsRef<Path>, options: FilesOptions) -> Result<Self> {
        Self::new(store, work_dir.as_ref(), options, Cache::open(store)?)
    }

    /// As [`open`](Self::open), but creates nothing, and does without a `files.db` that is missing or damaged.
    pub fn open_existing(store: &Store, work_dir: impl AsRef<Path>, options: FilesOptions) -> Result<Self> {
        let cache = match Cache::open_existing(store) {
            Ok(None) | Err(Error::Damaged { .. }) => Cache::in_memory()?,
            Ok(Some(cache)) => cache,
            Err(error) => return Err(error),
        };
        Self::new(store, work_dir.as_ref(), options, cache)
    }

    /// Whether anything has been recorded for `store`, in any folder.
    pub fn exists(store: &Store) -> bool {
        let has_step = || store.read_rows(|sql| sql.value::<i64>("SELECT max(id) FROM file_step", []));
        cache::path_beside(store).is_some_and(|path| path.exists()) || has_step().is_ok_and(|step| step.is_some())
    }

    fn new(store: &Store, work_dir: &Path, options: FilesOptions, cache: Cache) -> Result<Self> {
        let root = work_dir.canonicalize().map_err(Error::at(work_dir))?;
        let name = folder_name(store, &root);
        Ok(Self { folder: cache.folder(&name)?, store: store.clone(), cache, root, name, options, origin: None })
    }

    /// How many bytes of content the steps take, with what scans have kept of this folder.
    pub fn bytes(&self) -> Result<u64> {
        Ok(self.store.read_rows(content::bytes)? + self.cache.read(|sql| cache::stored_bytes(sql, self.folder))?)
    }

    /// Reads the tables of steps and restores, which an earlier release kept in `files.db`.
    fn read_record<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        if self.cache.is_version_1() { self.cache.read(work) } else { self.store.read_rows(work) }
    }

    /// Whatever writes begins with this.
    fn lock_for_adding(&self) -> Result<locks::Lock> {
        if self.cache.is_version_1() {
            upgrade(&self.store)?;
            self.cache.forget_steps()?;
        }
        locks::adding(&self.store)
    }

    /// Nobody else looks at a copy.
    fn lock_looking(&self) -> Result<Option<locks::Lock>> {
        self.origin.is_none().then(|| locks::looking(&self.store, self.folder)).transpose()
    }

    /// A file's bytes or a link's target, and for any other entry nothing.
    fn content(&self, entry: Entry) -> Result<Vec<u8>> {
        let Some(hash) = entry.content() else { return Ok(Vec::new()) };
        match self.store.read_rows(|sql| content::chain(sql, hash))? {
            Some(chain) => chain.unpack().map_err(|fault| self.store.explain(fault)),
            None => match &self.origin {
                Some(origin) if !self.cache.read(|sql| content::has(sql, hash))? => origin.files.content(entry),
                _ => self.cache.read(|sql| content::get(sql, hash)),
            },
        }
    }
}

/// The project whose own store has this database.
fn project_of(database: &Path) -> Option<&Path> {
    let folder = database.parent()?;
    folder.parent().filter(|project| Store::project_folder(project) == folder)
}

/// Relative to the project if the store is the project's own, so that the two can move together.
fn folder_name(store: &Store, root: &Path) -> Key {
    let inside = store.path().and_then(project_of).and_then(|project| root.strip_prefix(project).ok());
    inside.unwrap_or(root).as_os_str().as_encoded_bytes().to_owned()
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Files").field(&self.root).finish()
    }
}
