//! The connection: transactions, waiting for other writers, and turning SQLite's failures into ours.

pub mod lock;
pub mod migrations;
pub mod open;
pub mod sql;
pub mod staging;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, ffi};

use self::sql::{Fault, Sql, Step};
use crate::{Error, Result};

/// What messages call a store that has no file.
pub const IN_MEMORY: &str = ":memory:";
/// How long a long job keeps the write lock at a time.
pub const BATCH: Duration = Duration::from_millis(50);
/// How long to wait for other processes.
pub const PATIENCE: Duration = Duration::from_secs(30);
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
    files: Option<Files>,
    /// Whether the schema was an older one when it was last looked at, so that the connection has stand-ins.
    is_outdated: AtomicBool,
}

struct Files {
    database: PathBuf,
    log: PathBuf,
    identity: [Option<(u64, u64)>; 2],
}

impl Files {
    fn identify(database: &Path, log: &Path) -> [Option<(u64, u64)>; 2] {
        [database, log].map(device_and_inode)
    }
}

fn device_and_inode(path: &Path) -> Option<(u64, u64)> {
    // Once a file's times have been asked for, Linux stamps its next write exactly, which slows every commit.
    #[cfg(target_os = "linux")]
    if let Ok(file) =
        rustix::fs::statx(rustix::fs::CWD, path, rustix::fs::AtFlags::empty(), rustix::fs::StatxFlags::INO)
    {
        return Some((rustix::fs::makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino));
    }
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

impl Db {
    pub fn new(connection: Connection, database: Option<PathBuf>, version: u32) -> Self {
        let files = database.map(|database| {
            let log = open::side_file(&database, "wal");
            Files { identity: Files::identify(&database, &log), database, log }
        });
        Self { connection: Mutex::new(connection), files, is_outdated: AtomicBool::new(version < migrations::CURRENT) }
    }

    pub fn path(&self) -> Option<&Path> {
        self.files.as_ref().map(|files| files.database.as_path())
    }

    /// Where holders keep the files that show they are alive.
    pub fn locks_folder(&self) -> Option<PathBuf> {
        self.path().map(|database| database.with_file_name("locks"))
    }

    /// Runs `work` on one consistent state of the store.
    pub fn read<T>(&self, work: impl FnOnce(Sql) -> Step<T>) -> Result<T> {
        let connection = self.connection();
        let read = self.notice_migration(&connection).and_then(|()| transact(&connection, "BEGIN", work));
        read.map_err(|fault| self.explain(&connection, fault))
    }

    /// Whether the next write would migrate the store.
    pub fn is_outdated(&self) -> Result<bool> {
        self.read(|_| Ok(self.is_outdated.load(Relaxed)))
    }

    /// Another connection may have migrated the store since this one opened it.
    fn notice_migration(&self, connection: &Connection) -> Step<()> {
        if self.is_outdated.load(Relaxed) && migrations::version(Sql(connection), self.name())? == migrations::CURRENT {
            migrations::drop_stand_ins(connection)?;
            self.is_outdated.store(false, Relaxed);
        }
        Ok(())
    }

    /// Runs `work` as the only writer, and commits all of it or none.
    pub fn write<T>(&self, work: impl FnOnce(Sql) -> Step<T>) -> Result<T> {
        self.outside_transaction(|connection| {
            // SQLite would go on writing to a deleted file, and report each commit as saved.
            if let Some(files) = &self.files
                && Files::identify(&files.database, &files.log) != files.identity
            {
                return Err(Error::Replaced(files.database.clone()).into());
            }
            if self.is_outdated.load(Relaxed) {
                migrations::upgrade(connection, self.name())?;
                self.is_outdated.store(false, Relaxed);
            }
            transact(connection, "BEGIN IMMEDIATE", |sql| {
                // A later release may have migrated it since, and this one's writes might break that one's rules.
                migrations::version(sql, self.name())?;
                work(sql)
            })
        })
    }

    /// For what SQLite will not do inside a transaction, such as a vacuum.
    pub fn outside_transaction<T>(&self, work: impl FnOnce(&mut Connection) -> Step<T>) -> Result<T> {
        let mut connection = self.connection();
        let _writing = WRITING.read().unwrap_or_else(PoisonError::into_inner);
        work(&mut connection).map_err(|fault| self.explain(&connection, fault))
    }

    /// A commit is in the log until a checkpoint, which syncs by itself. SQLite holds no lock on the log, so
    /// opening and closing it here is safe, as it would not be for the database.
    pub fn sync(&self) -> Result<()> {
        let Some(Files { log, identity: [_, Some(_)], .. }) = &self.files else { return Ok(()) };
        File::open(log).and_then(|log| log.sync_data()).map_err(Error::at(log))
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

pub fn transact<T>(connection: &Connection, begin: &str, work: impl FnOnce(Sql) -> Step<T>) -> Step<T> {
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
