//! Files on the tree: what each tool call changed in a folder, and the way back to any step.
//!
//! A *step* is what one call changed. Whatever changes between steps is the user's, and a restore keeps it: it reverses
//! or applies only the chosen steps, by a three-way merge, and writes all of them or none. Git is neither needed nor
//! touched. The record is `files.db`, beside the store.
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

// Each file uses only those before it: entry, db, look, timeline, listing, survey, steps, scan, merge, record, choose,
// plan, restore. The rest only read, or tidy up.
mod blame;
mod changes;
mod choose;
mod db;
mod entry;
mod listing;
mod look;
mod merge;
mod patch;
mod plan;
mod record;
mod restore;
mod scan;
mod steps;
mod survey;
mod timeline;
mod upkeep;

use std::path::{Path, PathBuf};

pub use self::blame::{Author, BlamedLine};
pub use self::changes::{ChangedFile, Changes, CheckedOut, LineCount, Span, Status};
pub use self::choose::Goal;
use self::db::Db;
pub use self::entry::{SkipReason, Skipped};
pub use self::plan::{Action, Conflict, ConflictReason, Report, Restored};
pub use self::record::{OpenStep, Reach};
pub use self::scan::ScanLimit;
pub use self::steps::only_reads;
pub use self::upkeep::{check, gc};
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
    db: Db,
    /// Canonical.
    root: PathBuf,
    /// Its row.
    folder: i64,
    options: FilesOptions,
}

impl Files {
    /// Opens the record of `work_dir` that lies beside `store`, and makes it if there is none. For a store in memory
    /// it lasts as long as this handle.
    pub fn open(store: &Store, work_dir: impl AsRef<Path>, options: FilesOptions) -> Result<Self> {
        Self::new(store, work_dir.as_ref(), options, Db::open(store)?)
    }

    /// As [`open`](Self::open), but creates nothing. If there is no record, this is an empty one that is not kept.
    pub fn open_existing(store: &Store, work_dir: impl AsRef<Path>, options: FilesOptions) -> Result<Self> {
        let db = Db::open_existing(store)?.map_or_else(Db::in_memory, Ok)?;
        Self::new(store, work_dir.as_ref(), options, db)
    }

    /// Whether `store` has a record beside it, of any folder.
    pub fn exists(store: &Store) -> bool {
        db::path_beside(store).is_some_and(|path| path.exists())
    }

    fn new(store: &Store, work_dir: &Path, options: FilesOptions, db: Db) -> Result<Self> {
        let root = work_dir.canonicalize().map_err(Error::at(work_dir))?;
        let folder = store.path().and_then(Path::parent);
        let project = folder.and_then(Path::parent).filter(|project| Some(&*Store::project_folder(project)) == folder);
        let name = project.and_then(|project| root.strip_prefix(project).ok()).unwrap_or(&root);
        Ok(Self { folder: db.folder(name)?, store: store.clone(), db, root, options })
    }

    /// How many bytes of content this folder has added to the record.
    pub fn bytes(&self) -> Result<u64> {
        self.db.read(|sql| db::stored_bytes(sql, self.folder))
    }
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Files").field(&self.root).finish()
    }
}
