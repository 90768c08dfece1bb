//! One writer a session.
//!
//! A row names the holder and its token. Whether the holder lives is the kernel's word: it locks a file named by the
//! token before it writes the row. So a killed holder frees the session at once, and a suspended one keeps it.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rusqlite::{Row, params};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::Pid;
use uuid::Uuid;

use super::Db;
use super::sql::{self, SessionKey, Sql, SqlResult};
use crate::disk::own;
use crate::{Error, Holder, Result, SessionId, disk};

/// How long a child may take to start its program on a busy machine. It has its parent's locks until then.
pub const FORK_TO_EXEC: Duration = Duration::from_secs(1);

pub type Token = [u8; 16];

/// A token, and the locked file that shows its owner to be alive.
pub struct Lock {
    pub token: Token,
    files: LockFiles,
}

/// The locked files of one connection's holders. Clones are the same.
#[derive(Clone, Default)]
pub struct LockFiles(Arc<Mutex<HashMap<Token, (File, PathBuf)>>>);

impl LockFiles {
    fn make(&self, db: &Db, token: Token) -> Result<()> {
        let Some(folder) = db.locks_folder() else { return Ok(()) };
        own::private_folder(&folder)?;
        let path = folder.join(hex::encode(token));
        let file = own::private_file().create_new(true).open(&path).map_err(own::unwritable(&folder))?;
        file.lock().map_err(Error::at(&path))?;
        self.all().insert(token, (file, path));
        Ok(())
    }

    /// For those that were deleted with the store, whose holders would pass for dead.
    pub fn make_again(&self, db: &Db) -> Result<()> {
        let gone: Vec<Token> =
            self.all().iter().filter(|(_, (_, path))| !path.exists()).map(|(token, _)| *token).collect();
        gone.into_iter().try_for_each(|token| self.make(db, token))
    }

    fn all(&self) -> MutexGuard<'_, HashMap<Token, (File, PathBuf)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    IfFree,
    TakeOver,
}

impl Lock {
    pub fn new(db: &Db) -> Result<Self> {
        let token = Uuid::new_v4().into_bytes();
        // Or the folder of a store that was moved would be made again, for the lock alone.
        db.ensure_in_place()?;
        db.lock_files.make(db, token)?;
        Ok(Self { token, files: db.lock_files.clone() })
    }

    pub fn claim(
        &self,
        db: &Db,
        sql: Sql,
        (key, session): (SessionKey, SessionId),
        how: Claim,
        now: Timestamp,
    ) -> SqlResult<()> {
        if let Some(earlier) = LockRow::of(sql, key)? {
            let token = earlier.token;
            match earlier.holder_once_settled(db) {
                Some(holder) if how == Claim::IfFree => return Err(Error::InUse { session, holder }.into()),
                Some(_) => {}
                None => remove_file(db, token),
            }
        }
        let host = rustix::system::uname();
        sql.run(
            "INSERT OR REPLACE INTO lock VALUES (?, ?, ?, ?, ?)",
            params![key, self.token, std::process::id(), host.nodename().to_string_lossy(), now.as_millisecond()],
        )?;
        Ok(())
    }

    /// Only tidies up: once the file is gone, the row counts for nothing.
    pub fn release(&mut self, db: &Db, key: SessionKey) {
        self.unlock();
        let _ = db.write(|sql| sql.run("DELETE FROM lock WHERE session = ? AND token = ?", params![key, self.token]));
    }

    /// Explicit, since a child process between fork and exec shares the open file.
    fn unlock(&mut self) {
        if let Some((file, path)) = self.files.all().remove(&self.token) {
            let _ = file.unlock();
            let _ = fs::remove_file(path);
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.unlock();
    }
}

/// A row of the lock table, whose holder may be dead.
pub struct LockRow {
    token: Token,
    holder: Holder,
}

impl LockRow {
    /// Reads `token, pid, host, since` from column `at` on; they are NULL where an outer join found no lock.
    pub fn read(row: &Row, at: usize) -> rusqlite::Result<Option<Self>> {
        let Some(token) = row.get(at)? else { return Ok(None) };
        let holder = Holder { pid: row.get(at + 1)?, host: row.get(at + 2)?, since: sql::time(row.get(at + 3)?) };
        Ok(Some(Self { token, holder }))
    }

    fn of(sql: Sql, key: SessionKey) -> SqlResult<Option<Self>> {
        let query = "SELECT token, pid, host, since FROM lock WHERE session = ?";
        Ok(sql.first(query, [key], |row| Self::read(row, 0))?.flatten())
    }

    /// A holder that was killed while it started a program shares its lock with that child, until the child's `exec`.
    fn holder_once_settled(self, db: &Db) -> Option<Holder> {
        let pid = i32::try_from(self.holder.pid).ok().and_then(Pid::from_raw);
        let has_gone = pid.is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(Errno::SRCH));
        let started = Instant::now();
        while has_gone && self.is_held(db) && started.elapsed() < FORK_TO_EXEC {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.live_holder(db)
    }

    pub fn live_holder(self, db: &Db) -> Option<Holder> {
        self.is_held(db).then_some(self.holder)
    }

    fn is_held(&self, db: &Db) -> bool {
        // In memory there is no other process, and a dropped handle removes its row.
        db.locks_folder().is_none_or(|folder| is_locked(folder.join(hex::encode(self.token))))
    }
}

/// Asks for a shared lock, so that two who ask at once do not take each other for the holder.
fn is_locked(path: PathBuf) -> bool {
    disk::open_with(&path, OFlags::empty())
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn remove_file(db: &Db, token: Token) {
    if let Some(folder) = db.locks_folder() {
        let _ = fs::remove_file(folder.join(hex::encode(token)));
    }
}

pub fn holder(db: &Db, sql: Sql, key: SessionKey) -> SqlResult<Option<Holder>> {
    Ok(LockRow::of(sql, key)?.and_then(|row| row.live_holder(db)))
}

pub fn other_holders(db: &Db, sql: Sql) -> SqlResult<Vec<Holder>> {
    let query = "SELECT token, pid, host, since FROM lock WHERE pid != ?";
    let rows = sql.all(query, [std::process::id()], |row| LockRow::read(row, 0))?;
    Ok(rows.into_iter().filter_map(|row| row?.live_holder(db)).collect())
}

/// Removes the files of dead holders. A new file is spared, as its owner may be about to lock it.
pub fn remove_dead_files(db: &Db) {
    let files = db.locks_folder().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    for file in files {
        let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|made| made.elapsed().ok());
        let ours =
            hex::decode(file.file_name().as_encoded_bytes()).is_ok_and(|token| token.len() == size_of::<Token>());
        if ours && age.is_some_and(|age| age.as_secs() > 60) && !is_locked(file.path()) {
            let _ = fs::remove_file(file.path());
        }
    }
}
