//! The locks that keep processes out of each other's way. Whoever needs several takes them in this file's order.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

use rustix::fs::OFlags;

use crate::disk::own;
use crate::store::{self};
use crate::{BlobHash, Error, Result, Store};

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

/// For adding to the record. Content is stored before the rows that name it, and must not be erased in between.
pub fn adding(store: &Store) -> Result<Lock> {
    wait_for(store, "record", File::try_lock_shared)
}

/// For erasing from the record, or upgrading it.
pub fn alone(store: &Store) -> Result<Lock> {
    wait_for(store, "record", File::try_lock)
}

/// `None` if another process is restoring the folder with this name.
pub fn restoring(store: &Store, folder: &[u8]) -> Result<Option<Lock>> {
    lock_within(store::FORK_TO_EXEC, store, &format!("restore-{:.16}", BlobHash::of(folder)), File::try_lock)
}

/// Only one process at a time looks at a folder, so that ticks are in the order of what was seen.
pub fn looking(store: &Store, folder: i64) -> Result<Lock> {
    wait_for(store, &format!("look-{folder}"), File::try_lock)
}

type Take = fn(&File) -> Result<(), TryLockError>;

fn wait_for(store: &Store, name: &str, take: Take) -> Result<Lock> {
    lock_within(store::BUSY_TIMEOUT, store, name, take)?.ok_or(Error::Busy { holders: Vec::new() })
}

fn lock_within(timeout: Duration, store: &Store, name: &str, take: Take) -> Result<Option<Lock>> {
    let started = Instant::now();
    loop {
        match try_lock(store, name, take)? {
            None if started.elapsed() < timeout => std::thread::sleep(Duration::from_millis(2)),
            lock => return Ok(lock),
        }
    }
}

fn try_lock(store: &Store, name: &str, take: Take) -> Result<Option<Lock>> {
    let Some(database) = store.path() else { return Ok(Some(Lock(None))) };
    if !database.exists() {
        // That writes a deleted store back, if it can be.
        store.sync()?;
    }
    let folder = database.with_file_name("locks");
    own::private_folder(&folder)?;
    let path = folder.join(name);
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let file = own::private_file().create(true).custom_flags(flags).open(&path).map_err(own::unwritable(&folder))?;
    match take(&file) {
        Ok(()) => Ok(Some(Lock(Some(file)))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(Error::at(path)(error)),
    }
}
