//! The files that a connection has open, and what to do when their names no longer lead to them.
//!
//! SQLite would go on writing to a deleted file, and report each commit as saved. But it can still read all of it, so a
//! store that was deleted is written back.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rusqlite::Connection;
use rustix::fs::AtFlags;

use super::open;
use super::sql::SqlResult;
use crate::Error;
use crate::disk::own::{self, Identity};

/// Whatever deletes a folder takes a moment, and would fail or take the new files too.
const DELETION_ENDS_WITHIN: Duration = Duration::from_millis(100);

/// How many stores this process has written back. A reader looks at its files only when this has changed.
static WRITTEN_BACK: AtomicU64 = AtomicU64::new(0);

pub struct OpenFiles {
    database: PathBuf,
    /// Of the database and of its log.
    identity: [Option<Identity>; 2],
    /// Tells a folder that was moved from one that was deleted.
    folder: Option<File>,
    written_back: u64,
}

impl OpenFiles {
    pub fn note(database: &Path) -> Self {
        Self {
            written_back: WRITTEN_BACK.load(Relaxed),
            database: database.to_owned(),
            identity: identify(database),
            folder: database.parent().and_then(|folder| File::open(folder).ok()),
        }
    }

    pub fn are_in_place(&self) -> bool {
        identify(&self.database) == self.identity
    }

    pub fn has_log(&self) -> bool {
        self.identity[1].is_some()
    }

    /// Whether they are still on the disk, here or in the same folder under another name.
    pub fn are_on_disk(&self) -> bool {
        let inode_of = |name: &Path| {
            Some(rustix::fs::statat(self.folder.as_ref()?, name.file_name()?, AtFlags::empty()).ok()?.st_ino)
        };
        let inodes = [&self.database, &open::side_file(&self.database, "wal")].map(|name| inode_of(name));
        inodes == self.identity.map(|file| file.map(|(_, inode)| inode))
    }

    /// Whether another connection of this process has written them back since this was last asked.
    pub fn were_just_written_back(&mut self) -> bool {
        let count = WRITTEN_BACK.load(Relaxed);
        std::mem::replace(&mut self.written_back, count) != count && self.have_successor()
    }

    /// For files that are not in place. Returns once their name leads to a database with all that they hold.
    pub fn write_back(&self, connection: &Connection) -> SqlResult<()> {
        let refusal = || Err(Error::Replaced(self.database.clone()).into());
        let Some(folder) = self.database.parent().filter(|_| !self.are_on_disk()) else { return refusal() };
        if !self.database.exists() {
            std::thread::sleep(DELETION_ENDS_WITHIN);
        }
        // A project that has gone is not made again.
        if !self.database.exists() && folder.parent().is_some_and(Path::exists) {
            open::prepare_folder(folder)?;
            let _alone = open::exclude_other_openers(folder)?;
            if !self.database.exists() {
                open::copy(connection, &self.database)?;
                own::private_folder(&folder.join("locks"))?;
                let note = self.successor_note();
                fs::write(&note, format!("{:?}", own::identity(&self.database))).map_err(Error::at(note))?;
                WRITTEN_BACK.fetch_add(1, Relaxed);
            }
        }
        // Whoever is writing it back holds this until the note is there too.
        let _alone = open::exclude_other_openers(folder);
        if self.have_successor() { Ok(()) } else { refusal() }
    }

    /// Tells the other connections to these files, in any process, that the new database is their own.
    fn successor_note(&self) -> PathBuf {
        let (device, inode) = self.identity[0].unwrap_or_default();
        self.database.with_file_name(format!("locks/successor-of-{device}-{inode}"))
    }

    fn have_successor(&self) -> bool {
        let expected = format!("{:?}", own::identity(&self.database));
        fs::read_to_string(self.successor_note()).is_ok_and(|noted| noted == expected)
    }
}

fn identify(database: &Path) -> [Option<Identity>; 2] {
    [database, &open::side_file(database, "wal")].map(own::identity)
}
