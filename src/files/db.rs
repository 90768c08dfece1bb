//! The connection to `files.db`, its content, and the locks that keep processes out of each other's way.

use std::cell::RefCell;
use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, params};
use rustix::fs::OFlags;
use zstd::bulk::Compressor;

use crate::store::sql::{self, Sql, SqlResult, damaged};
use crate::store::{self, open};
use crate::{BlobHash, Error, Result, Store};

/// The largest file that is stored.
pub const FILE_BYTES: u64 = 16 << 20;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Shuf");
const VERSION: u32 = 1;
/// The first scan compresses a whole project.
const LEVEL: i32 = 1;

pub fn path_beside(store: &Store) -> Option<PathBuf> {
    store.path().map(|database| database.with_file_name("files.db"))
}

pub struct Db {
    connection: Connection,
    path: Option<PathBuf>,
}

/// Held until it is dropped, or its process ends.
pub struct Lock(Option<File>);

impl Drop for Lock {
    fn drop(&mut self) {
        // Explicit, since a child process between fork and exec shares the open file.
        if let Some(file) = &self.0 {
            let _ = file.unlock();
        }
    }
}

impl Db {
    pub fn open(store: &Store) -> Result<Self> {
        let Some(path) = path_beside(store) else { return Self::in_memory() };
        if path.symlink_metadata().is_err() {
            let _alone = open::exclude_other_openers(path.parent().unwrap_or(&path))?;
            if path.symlink_metadata().is_err() {
                create(&path)?;
            }
        }
        Self::connect(path)
    }

    pub fn open_existing(store: &Store) -> Result<Option<Self>> {
        path_beside(store).filter(|path| path.exists()).map(Self::connect).transpose()
    }

    pub fn in_memory() -> Result<Self> {
        let connection = Connection::open_in_memory().and_then(|connection| {
            connection.execute_batch(include_str!("schema.sql"))?;
            Ok(connection)
        });
        Ok(Self {
            connection: connection.map_err(|error| store::explain(Path::new("files.db"), error.into()))?,
            path: None,
        })
    }

    fn connect(path: PathBuf) -> Result<Self> {
        if path.is_symlink() {
            return Err(Error::Invalid(format!("{} is a link; remove it", path.display())));
        }
        open::ensure_regular(&path)?;
        let connect = || -> SqlResult<Connection> {
            let is_live = open::is_writable(&path) || open::side_file(&path, "wal").exists();
            let connection = if is_live { open::open_shared(&path)? } else { open::open_frozen(&path)? };
            if Sql(&connection).value("PRAGMA application_id", [])? != Some(APPLICATION_ID) {
                return Err(damaged("it is not a record of files"));
            }
            if let Some(found) =
                Sql(&connection).value::<u32>("PRAGMA user_version", [])?.filter(|found| *found > VERSION)
            {
                return Err(Error::Newer { path: path.clone(), found: found.into() }.into());
            }
            open::configure(&connection)?;
            Ok(connection)
        };
        Ok(Self { connection: connect().map_err(|fault| store::explain(&path, fault))?, path: Some(path) })
    }

    pub fn read<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        self.explained(store::transact(&self.connection, "BEGIN", work))
    }

    pub fn write<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        self.explained(store::transact(&self.connection, "BEGIN IMMEDIATE", work))
    }

    /// As `write`, and outlasts a power cut.
    pub fn write_durably<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        self.execute("PRAGMA synchronous = FULL")?;
        let written = self.write(work);
        self.execute("PRAGMA synchronous = NORMAL")?;
        written
    }

    /// For what cannot be done in a transaction.
    pub fn execute(&self, statements: &str) -> Result<()> {
        self.explained(self.connection.execute_batch(statements).map_err(Into::into))
    }

    fn explained<T>(&self, result: SqlResult<T>) -> Result<T> {
        result.map_err(|fault| store::explain(self.path.as_deref().unwrap_or(Path::new("files.db")), fault))
    }

    /// The row of the folder with this name. If it has none and cannot be given one, a number that matches nothing.
    pub fn folder(&self, name: &Path) -> Result<i64> {
        let name = name.as_os_str().as_encoded_bytes();
        let find = |sql: Sql| sql.value("SELECT id FROM folder WHERE path = ?", [name]);
        let mut id = self.read(find)?;
        if id.is_none() && self.path.as_deref().is_none_or(open::is_writable) {
            id = self.write(|sql| {
                sql.run("INSERT OR IGNORE INTO folder (path) VALUES (?)", [name]).and_then(|_| find(sql))
            })?;
        }
        Ok(id.unwrap_or(0))
    }

    /// Only one process at a time looks at a folder, so that ticks are in the order of what was seen.
    pub fn lock_looking(&self, folder: i64) -> Result<Lock> {
        let started = Instant::now();
        loop {
            if let Some(lock) = self.try_lock(&format!("look-{folder}"))? {
                return Ok(lock);
            }
            if started.elapsed() > store::PATIENCE {
                return Err(Error::Busy { holders: Vec::new() });
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// `None` if another process is restoring the folder.
    pub fn lock_restoring(&self, folder: i64) -> Result<Option<Lock>> {
        self.try_lock(&format!("restore-{folder}"))
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let Some(database) = &self.path else { return Ok(Some(Lock(None))) };
        if !database.exists() {
            return Err(Error::Replaced(database.clone()));
        }
        let folder = database.with_file_name("locks");
        open::private_folder(&folder)?;
        let path = folder.join(name);
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
        let file =
            open::private_file().create(true).custom_flags(flags).open(&path).map_err(open::unwritable(&folder))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(Some(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::at(path)(error)),
        }
    }
}

/// Under another name first, so that the file is whole or absent.
fn create(path: &Path) -> Result<()> {
    let staged = open::side_file(path, "new");
    for leftover in
        [open::side_file(path, "wal"), open::side_file(path, "shm"), open::side_file(&staged, "wal"), staged.clone()]
    {
        open::unless_absent(std::fs::remove_file(&leftover)).map_err(Error::at(leftover))?;
    }
    open::private_file().create_new(true).open(&staged).map_err(open::unwritable(&staged))?;
    let build = || -> SqlResult<()> {
        let connection = Connection::open(&staged)?;
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")?;
        connection.execute_batch(include_str!("schema.sql"))?;
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        Ok(connection.close().map_err(|(_, error)| error)?)
    };
    build().map_err(|fault| store::explain(path, fault))?;
    open::sync(&staged)?;
    std::fs::rename(&staged, path).map_err(Error::at(path))
}

pub fn has(sql: Sql, hash: BlobHash) -> SqlResult<bool> {
    Ok(sql.value::<i64>("SELECT 1 FROM content WHERE hash = ?", [hash.0])?.is_some())
}

/// Stores `bytes` unless they are there. Returns how much that took, for [`add_bytes`].
pub fn put(sql: Sql, folder: i64, hash: BlobHash, bytes: &[u8]) -> SqlResult<u64> {
    thread_local! {
        static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(LEVEL).expect("the level is valid"));
    }
    if has(sql, hash)? {
        return Ok(0);
    }
    let frame = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(bytes)).expect("the buffer fits the worst case");
    sql.run("INSERT INTO content VALUES (?, ?, ?)", params![hash.0, folder, frame])?;
    Ok(frame.len() as u64)
}

pub fn get(sql: Sql, hash: BlobHash) -> SqlResult<Vec<u8>> {
    let frame: Option<Vec<u8>> = sql.value("SELECT data FROM content WHERE hash = ?", [hash.0])?;
    let frame = frame.ok_or_else(|| damaged("a file's content is missing"))?;
    let size = zstd::zstd_safe::get_frame_content_size(&frame).ok().flatten().filter(|size| *size <= 4 * FILE_BYTES);
    let bytes = size.and_then(|size| zstd::bulk::decompress(&frame, size as usize).ok());
    bytes.filter(|bytes| BlobHash::of(bytes) == hash).ok_or_else(|| damaged("a file's content does not match its hash"))
}

pub fn add_bytes(sql: Sql, folder: i64, bytes: u64) -> SqlResult<()> {
    sql.run("UPDATE folder SET bytes = bytes + ? WHERE id = ?", [sql::signed(bytes), folder]).map(drop)
}

pub fn stored_bytes(sql: Sql, folder: i64) -> SqlResult<u64> {
    Ok(sql.first("SELECT bytes FROM folder WHERE id = ?", [folder], |row| sql::count(row, 0))?.unwrap_or(0))
}
