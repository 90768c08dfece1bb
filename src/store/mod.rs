//! Sessions in SQLite. `migrations/` has the schema, with the reason for each table and index.
//!
//! ```text
//! replica  →  upkeep  →  search, write  →  read  →  rows  →  db
//! ```
//!
//! Every action is one short transaction, and none is held between calls. Work follows what is asked for, not what
//! is stored: walks are loops over the skeleton, and bodies are opened only for the nodes that are returned.

mod db;
#[cfg(test)]
mod plans;
mod read;
pub(crate) mod replica;
mod rows;
mod search;
mod upkeep;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use self::db::Db;
pub(crate) use self::db::lock::FORK_TO_EXEC;
pub(crate) use self::db::{BUSY_TIMEOUT, explain, let_others_in, migrations, open, sql, staging, transact};
pub(crate) use self::read::frozen_view::{FrozenView, Scope};
pub use self::read::spending::{ModelSpending, SpendingFilter};
pub use self::read::view::SessionView;
use self::rows::body;
pub use self::search::embeddings::Passage;
pub use self::search::filter::Filter;
pub(crate) use self::search::lines;
pub use self::search::words::Hit;
pub use self::upkeep::check::Problem;
pub use self::upkeep::gc::{Collected, GcOptions};
pub use self::upkeep::salvage::Salvaged;
pub use self::write::branch::Branch;
pub use self::write::create::NewSession;
pub use self::write::edit::Edit;
pub use self::write::place::PlaceWriter;
pub use self::write::session::Session;
pub use self::write::trash::Deletion;
pub(crate) use self::write::{imports, load, revise};
use crate::disk::network;
use crate::{Attachment, Result};

/// A database of sessions. Clones share one connection; open the folder again for one that reads beside a writer.
#[derive(Clone)]
pub struct Store {
    db: Arc<Db>,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// The workspace that lists and searches keep to, and that new sessions record.
    workspace: Option<Arc<str>>,
    filter: Arc<Filter>,
}

impl Store {
    /// The folder of a project's own store.
    pub fn project_folder(work_dir: impl AsRef<Path>) -> PathBuf {
        work_dir.as_ref().join(open::PROJECT_FOLDER)
    }

    /// Opens `data.db` in `folder`. If there is none it is made, private and ignored by git.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        open::create_if_missing(folder.as_ref())?;
        open::connect(folder.as_ref()).map(Self::new)
    }

    /// Opens the store in `folder` if there is one, and creates nothing.
    pub fn open_existing(folder: impl AsRef<Path>) -> Result<Option<Self>> {
        let folder = folder.as_ref();
        open::exists(folder)?.then(|| open::connect(folder).map(Self::new)).transpose()
    }

    /// A store that lasts as long as its handles.
    pub fn in_memory() -> Result<Self> {
        open::in_memory().map(Self::new)
    }

    fn new(db: Db) -> Self {
        Self { db: Arc::new(db), clock: Arc::new(Timestamp::now), workspace: None, filter: Arc::default() }
    }

    /// This store, taking its times from `clock`.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// This store, listing and searching only the sessions of `workspace`, and making new ones there.
    /// `None` is all of them. Ids and names reach any session either way.
    #[must_use]
    pub fn within(&self, workspace: Option<&Path>) -> Self {
        Self { workspace: workspace.map(|path| path.to_string_lossy().into()), ..self.clone() }
    }

    /// This store, listing and searching only what passes `filter`.
    #[must_use]
    pub fn filtered(&self, filter: Filter) -> Self {
        Self { filter: Arc::new(filter), ..self.clone() }
    }

    /// The database file, unless the store is in memory.
    pub fn path(&self) -> Option<&Path> {
        self.db.path()
    }

    /// Makes `git clean -x` and `git stash -a` spare a project's store. Each connection's first write does this, so
    /// call it only when a repository may have been made or changed since.
    pub fn guard_against_git(&self) {
        self.db.guard_against_git();
    }

    /// Whether the database's file is gone for good, so that only this connection has its content. A write puts a
    /// deleted store back. If that is refused, because its place is taken or gone, [`backup`](Self::backup) saves it.
    pub fn is_orphaned(&self) -> bool {
        self.db.is_orphaned()
    }

    /// Whether it is on 9p or FUSE. Such a disk is safe only if no other machine opens the store.
    pub fn may_be_on_network(&self) -> bool {
        self.path().is_some_and(network::may_be_network)
    }

    /// The bytes of an attachment, or `None` if its source had only its name.
    pub fn attachment(&self, attachment: &Attachment) -> Result<Option<Vec<u8>>> {
        match &attachment.bytes {
            Some(bytes) => Ok(Some(bytes.to_vec())),
            None => self.db.read(|sql| body::read_blob(sql, attachment.hash)),
        }
    }

    /// For content that is to be written somewhere else.
    fn load_attachments(&self, content: &mut crate::Content) -> Result<()> {
        for attachment in content.attachments_mut() {
            attachment.bytes = self.attachment(attachment)?.map(Into::into);
        }
        Ok(())
    }

    /// Makes every commit so far outlast a power cut. Without it a commit outlasts its process, however that ends.
    pub fn sync(&self) -> Result<()> {
        self.db.sync()
    }

    /// Writes a consistent copy to the new file `destination`, while others go on writing.
    pub fn backup(&self, destination: impl AsRef<Path>) -> Result<()> {
        self.db.outside_transaction(|connection| open::copy(connection, destination.as_ref()))
    }

    /// Runs `pause` while no store in this process is writing. A process that suspends itself in there cannot keep
    /// others waiting.
    pub fn between_writes<T>(pause: impl FnOnce() -> T) -> T {
        db::between_writes(pause)
    }

    /// For the record of files, whose tables are in the store.
    pub(crate) fn read_rows<T>(&self, work: impl FnOnce(sql::Sql) -> sql::SqlResult<T>) -> Result<T> {
        self.db.read(work)
    }

    pub(crate) fn explain(&self, fault: sql::Fault) -> crate::Error {
        self.db.error(fault)
    }

    pub(crate) fn write_rows<T>(&self, work: impl FnOnce(sql::Sql) -> sql::SqlResult<T>) -> Result<T> {
        self.db.write(work)
    }

    /// The clock's time, as precisely as it is stored.
    pub(crate) fn now(&self) -> Timestamp {
        sql::time((self.clock)().as_millisecond())
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("path", &self.path()).field("workspace", &self.workspace).finish()
    }
}
