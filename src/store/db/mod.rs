//! The connection: transactions, waiting for other writers, and turning SQLite's failures into ours.

mod files;
mod git_guard;
pub mod lock;
pub mod migrations;
pub mod open;
pub mod sql;
pub mod staging;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, ffi};

use self::files::OpenFiles;
use self::lock::LockFiles;
use self::sql::{Fault, Sql, SqlResult};
use crate::{Error, Result};

/// What messages call a store that has no file.
pub const IN_MEMORY: &str = ":memory:";
/// How long a long job keeps the write lock at a time.
pub const BATCH: Duration = Duration::from_millis(50);
/// How long to wait for other processes.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// With [`wait_for_writer`]'s pauses, about as long.
const BUSY_TRIES: i32 = 40_000;

/// Shared by every write in the process, so that [`between_writes`] can wait them out.
static WRITING: RwLock<()> = RwLock::new(());

pub fn between_writes<T>(pause: impl FnOnce() -> T) -> T {
    let _quiet = WRITING.write().unwrap_or_else(PoisonError::into_inner);
    pause()
}

/// SQLite's own handler backs off to 100 ms, and so never hits the gap between a long job's batches.
pub fn wait_for_writer(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(fastrand::u64(200..1200)));
    tries < BUSY_TRIES
}

/// Leaves a gap after a batch that is longer than any pause of [`wait_for_writer`].
pub fn let_others_in() {
    std::thread::sleep(Duration::from_micros(1500));
}

pub struct Db {
    connection: Mutex<Connection>,
    /// Locked only by whoever has the connection, or needs no connection.
    files: Option<(PathBuf, Mutex<OpenFiles>)>,
    lock_files: LockFiles,
    /// The schema when it was last looked at. For an older one, the connection has stand-ins.
    version: AtomicU32,
    first_write: Once,
}

impl Db {
    pub fn new(connection: Connection, database: Option<PathBuf>, version: u32) -> Self {
        Self {
            connection: Mutex::new(connection),
            files: database.map(|database| (database.clone(), Mutex::new(OpenFiles::note(&database)))),
            lock_files: LockFiles::default(),
            version: AtomicU32::new(version),
            first_write: Once::new(),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        self.files.as_ref().map(|(database, _)| database.as_path())
    }

    /// A repository that cannot be written to is no reason to refuse a session.
    pub fn guard_against_git(&self) {
        let _unguarded = self.path().and_then(Path::parent).map(git_guard::install);
    }

    /// Whether only this connection still has the store's content.
    pub fn is_orphaned(&self) -> bool {
        self.open_files().is_some_and(|files| !files.are_on_disk())
    }

    /// Writes the store back if it was deleted, and fails if it was moved or replaced.
    pub fn ensure_in_place(&self) -> Result<()> {
        self.outside_transaction(|connection| self.keep_in_place(connection))
    }

    fn keep_in_place(&self, connection: &mut Connection) -> SqlResult<()> {
        let Some(mut files) = self.open_files().filter(|files| !files.are_in_place()) else { return Ok(()) };
        // Closing would otherwise put this log into a database that has gone on without it.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        files.write_back(connection)?;
        self.reconnect(connection, &mut files)?;
        self.guard_against_git();
        Ok(())
    }

    fn reconnect(&self, connection: &mut Connection, files: &mut OpenFiles) -> SqlResult<()> {
        let (new, version) = open::connection(self.name())?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        *connection = new;
        *files = OpenFiles::note(self.name());
        self.version.store(version, Relaxed);
        Ok(self.lock_files.make_again(self)?)
    }

    fn open_files(&self) -> Option<MutexGuard<'_, OpenFiles>> {
        self.files.as_ref().map(|(_, files)| files.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Where holders keep the files that show they are alive.
    pub fn locks_folder(&self) -> Option<PathBuf> {
        self.path().map(|database| database.with_file_name("locks"))
    }

    /// Runs `work` on one consistent state of the store.
    pub fn read<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        let mut connection = self.connection();
        let read = || {
            if let Some(mut files) = self.open_files()
                && files.were_just_written_back()
            {
                self.reconnect(&mut connection, &mut files)?;
            }
            self.notice_migration(&connection)?;
            transact(&connection, "BEGIN", work)
        };
        read().map_err(|fault| self.explain(&connection, fault))
    }

    /// The store's schema. The next write brings it up to date.
    pub fn version(&self) -> Result<u32> {
        self.read(|_| Ok(self.version.load(Relaxed)))
    }

    /// Another connection may have migrated the store since this one opened it.
    fn notice_migration(&self, connection: &Connection) -> SqlResult<()> {
        let known = self.version.load(Relaxed);
        if known < migrations::CURRENT
            && let found = migrations::version(Sql(connection), self.name())?
            && found != known
        {
            migrations::drop_stand_ins(connection)?;
            migrations::add_stand_ins(connection, found)?;
            self.version.store(found, Relaxed);
        }
        Ok(())
    }

    /// Runs `work` as the only writer, and commits all of it or none.
    pub fn write<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        self.first_write.call_once(|| self.guard_against_git());
        self.outside_transaction(|connection| {
            self.keep_in_place(connection)?;
            if self.version.load(Relaxed) < migrations::CURRENT {
                migrations::upgrade(connection, self.name())?;
                self.version.store(migrations::CURRENT, Relaxed);
            }
            transact(connection, "BEGIN IMMEDIATE", |sql| {
                // A later release may have migrated it since, and this one's writes might break that one's rules.
                migrations::version(sql, self.name())?;
                work(sql)
            })
        })
    }

    /// For what SQLite will not do inside a transaction, such as a vacuum.
    pub fn outside_transaction<T>(&self, work: impl FnOnce(&mut Connection) -> SqlResult<T>) -> Result<T> {
        let mut connection = self.connection();
        let _writing = WRITING.read().unwrap_or_else(PoisonError::into_inner);
        work(&mut connection).map_err(|fault| self.explain(&connection, fault))
    }

    /// A commit is in the log until a checkpoint, which syncs by itself. SQLite holds no lock on the log, so
    /// opening and closing it here is safe, as it would not be for the database.
    pub fn sync(&self) -> Result<()> {
        if self.open_files().is_some_and(|files| !files.are_in_place()) {
            self.ensure_in_place()?;
        }
        if !self.open_files().is_some_and(|files| files.has_log()) {
            return Ok(());
        }
        let log = open::side_file(self.name(), "wal");
        File::open(&log).and_then(|log| log.sync_data()).map_err(Error::at(log))
    }

    /// For a fault met outside any transaction, as in decoding a body.
    pub fn error(&self, fault: Fault) -> Error {
        explain(self.name(), fault)
    }

    fn name(&self) -> &Path {
        self.path().unwrap_or(Path::new(IN_MEMORY))
    }

    fn explain(&self, connection: &Connection, fault: Fault) -> Error {
        match self.error(fault) {
            Error::Busy { .. } => {
                Error::Busy { holders: lock::other_holders(self, Sql(connection)).unwrap_or_default() }
            }
            other => other,
        }
    }

    /// A panic rolls its transaction back, so a poisoned connection is still sound.
    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn transact<T>(connection: &Connection, begin: &str, work: impl FnOnce(Sql) -> SqlResult<T>) -> SqlResult<T> {
    struct RollBack<'a>(&'a Connection);
    impl Drop for RollBack<'_> {
        fn drop(&mut self) {
            if !self.0.is_autocommit() {
                // The failure that led here is the one to report.
                let _ = self.0.execute_batch("ROLLBACK");
            }
        }
    }

    let sql = Sql(connection);
    sql.run(begin, [])?;
    let _unless_committed = RollBack(connection);
    let value = work(sql)?;
    sql.run("COMMIT", [])?;
    Ok(value)
}

pub fn explain(path: &Path, fault: Fault) -> Error {
    let path = path.to_owned();
    let error = match fault {
        Fault::Refused(error) => return error,
        Fault::Damaged(detail) => return Error::Damaged { path, detail },
        Fault::Sqlite(error) => error,
    };
    let detail = error.to_string();
    let Some(failure) = error.sqlite_error() else {
        // Not SQLite's own failure, so a column held what it cannot hold.
        return Error::Damaged { path, detail };
    };
    match (failure.code, failure.extended_code) {
        (ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE) => Error::DiskFull(path),
        (ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase, _) | (_, ffi::SQLITE_IOERR_SHORT_READ) => {
            Error::Damaged { path, detail }
        }
        (ErrorCode::ReadOnly | ErrorCode::PermissionDenied, _) => Error::ReadOnly(path),
        (ErrorCode::DatabaseBusy, _) => Error::Busy { holders: Vec::new() },
        _ => Error::Database { path, detail },
    }
}
