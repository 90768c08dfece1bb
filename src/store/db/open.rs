//! Making, recognising and copying the database file.
//!
//! A new store is built under another name and renamed into place, so `data.db` is either whole or absent, and its
//! header always says whose it is. Anything else by that name is refused before SQLite may write to it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use rustix::fs::Access;

use super::sql::{Sql, SqlResult, damaged};
use super::staging::Staging;
use super::{git_guard, migrations};
use crate::disk::{network, own};
use crate::store::db::{self, Db};
use crate::{Error, Result, disk};

pub const DATABASE: &str = "data.db";
/// What scans have seen of each work folder.
pub const FILES_DATABASE: &str = "files.db";
/// The name of the folder of a project's own store.
pub const PROJECT_FOLDER: &str = ".shuvarie";
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Shur");
/// What a backup's header says until it is first opened. See [`put_to_use`].
const BACKUP_ID: i32 = i32::from_be_bytes(*b"Shub");

pub fn exists(folder: &Path) -> Result<bool> {
    let path = folder.join(DATABASE);
    Ok(path.try_exists().map_err(Error::at(path))? || git_guard::bring_back(folder))
}

/// Makes a folder for a store: private, and ignored by git.
pub fn prepare_folder(folder: &Path) -> Result<()> {
    own::private_folder(folder)?;
    network::refuse_network_disk(folder)?;
    let ignore = folder.join(".gitignore");
    if ignore.symlink_metadata().is_err() {
        let staged = tempfile::NamedTempFile::new_in(folder).map_err(Error::at(folder))?;
        fs::write(&staged, "*\n").map_err(Error::at(&ignore))?;
        staged.persist(&ignore).map_err(Error::at(&ignore))?;
    }
    Ok(())
}

pub fn create_if_missing(folder: &Path) -> Result<()> {
    if exists(folder)? {
        return Ok(());
    }
    prepare_folder(folder)?;
    let _alone = exclude_other_openers(folder)?;
    if exists(folder)? {
        return Ok(());
    }

    let (path, staged) = (folder.join(DATABASE), folder.join("data.db.new"));
    set_log_aside(&path)?;
    for leftover in ["data.db.new", "data.db.new-journal", "data.db.new-wal", "data.db.new-shm"] {
        own::unless_absent(fs::remove_file(folder.join(leftover))).map_err(Error::at(folder))?;
    }
    own::private_file().create_new(true).open(&staged).map_err(Error::at(&staged))?;
    let build = || -> SqlResult<()> {
        let mut connection = Connection::open(&staged)?;
        connection.execute_batch("PRAGMA synchronous = OFF")?;
        lay_out(&mut connection)?;
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        Ok(connection.close().map_err(|(_, error)| error)?)
    };
    build().map_err(|fault| db::explain(&path, fault))?;
    own::sync(&staged)?;
    fs::rename(&staged, &path).map_err(Error::at(&path))?;
    own::sync(folder)
}

pub fn connect(folder: &Path) -> Result<Db> {
    // SQLite keeps the log beside the real file, and the locks have to be there too.
    let path = folder.join(DATABASE);
    let path = path.canonicalize().map_err(Error::at(path))?;
    let folder = path.parent().unwrap_or(folder);
    ensure_regular(&path)?;
    network::refuse_network_disk(folder)?;
    let (connection, version) = connection(&path).map_err(|fault| db::explain(&path, fault))?;
    Ok(Db::new(connection, Some(path), version))
}

/// A connection to the database at the canonical `path`, and its schema.
pub fn connection(path: &Path) -> SqlResult<(Connection, u32)> {
    let folder = path.parent().unwrap_or(path);
    let writable = is_writable(path);
    let is_backup = recognise(path)? == BACKUP_ID;
    if is_backup && writable {
        put_to_use(folder, path)?;
    }
    let connection = if writable || !is_backup && side_file(path, "wal").exists() {
        open_shared(path)?
    } else {
        // A reader has to make the log's index, which it cannot do here. With no log, nobody is writing.
        open_frozen(path)?
    };
    // Until the store proves to be one that we can read, closing it must not touch it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version = migrations::version(Sql(&connection), path)?;
    let is_logged = connection.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))? == "wal";
    if writable && !is_logged {
        let _alone = exclude_other_openers(folder)?;
        // The read makes the log, whose identity `Db` notes.
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA user_version")?;
    }
    configure(&connection)?;
    migrations::add_stand_ins(&connection, version)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok((connection, version))
}

/// A store can arrive with a cloned repository, and SQLite would wait for ever on a pipe.
pub fn ensure_regular(database: &Path) -> Result<()> {
    let sides = ["wal", "shm", "journal"].map(|ending| side_file(database, ending));
    for file in [database.to_owned()].into_iter().chain(sides) {
        own::unless_absent(fs::metadata(&file).and_then(|found| disk::ensure_regular(&found)))
            .map_err(Error::at(file))?;
    }
    Ok(())
}

/// Whether both the database and its folder can be written.
pub fn is_writable(database: &Path) -> bool {
    database.ancestors().take(2).all(|path| rustix::fs::access(path, Access::WRITE_OK).is_ok())
}

/// Turns a backup into a store. People copy one into place after a crash, when the log of the store that it replaces
/// is still there, and SQLite would replay that log into it.
fn put_to_use(folder: &Path, path: &Path) -> SqlResult<()> {
    let _alone = exclude_other_openers(folder)?;
    if recognise(path)? == BACKUP_ID {
        set_log_aside(path)?;
        open_shared(path)?.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    Ok(())
}

/// For a log that outlived its database. It may hold someone's work, so it is kept.
fn set_log_aside(database: &Path) -> Result<()> {
    let orphan = side_file(database, &format!("wal.orphan-{}", jiff::Timestamp::now().as_second()));
    own::unless_absent(fs::rename(side_file(database, "wal"), &orphan)).map_err(Error::at(orphan))?;
    own::unless_absent(fs::remove_file(side_file(database, "shm"))).map_err(Error::at(database))
}

/// `data.db-wal` and the like.
pub fn side_file(database: &Path, ending: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(format!("-{ending}"));
    name.into()
}

/// Opens a scratch copy of the damaged database `original`, overlooking what SQLite can be made to overlook.
pub fn connect_damaged(copy: &Path, original: &Path) -> Result<Db> {
    let open = || -> SqlResult<Connection> {
        let connection = open_shared(copy)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
        let version = migrations::version(Sql(&connection), original)?;
        configure(&connection)?;
        migrations::add_stand_ins(&connection, version)?;
        // Nobody holds a session of the copy, so this hides the real table and any damage to it.
        connection.execute_batch("CREATE TEMP TABLE lock (session, token, pid, host, since)")?;
        Ok(connection)
    };
    let connection = open().map_err(|fault| db::explain(original, fault))?;
    Ok(Db::new(connection, Some(copy.to_owned()), migrations::CURRENT))
}

pub fn in_memory() -> Result<Db> {
    let open = || -> SqlResult<Connection> {
        let mut connection = Connection::open_in_memory()?;
        lay_out(&mut connection)?;
        configure(&connection)?;
        Ok(connection)
    };
    let connection = open().map_err(|fault| db::explain(Path::new(db::IN_MEMORY), fault))?;
    Ok(Db::new(connection, None, migrations::CURRENT))
}

/// Makes an empty database a store.
fn lay_out(connection: &mut Connection) -> SqlResult<()> {
    // A commit logs each page that it touches whole, and every table takes one, so smaller pages cost less.
    connection.execute_batch("PRAGMA page_size = 2048")?;
    migrations::run(connection, 0)
}

pub fn configure(connection: &Connection) -> SqlResult<()> {
    connection.set_prepared_statement_cache_capacity(96);
    // A store can arrive with a cloned repository, so nothing in its schema gets to run.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    // Or a statement whose plan could depend on its values would be compiled again each time it runs.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // NORMAL keeps the file sound through a power cut; `Store::sync` keeps the newest commits too.
    Ok(connection.execute_batch(
        "PRAGMA foreign_keys = ON;
         PRAGMA synchronous = NORMAL;
         PRAGMA checkpoint_fullfsync = ON;
         PRAGMA cache_size = -8192;
         PRAGMA wal_autocheckpoint = 4000;
         PRAGMA journal_size_limit = 16777216;",
    )?)
}

/// The header's application id, read through SQLite, because closing a file of our own would drop this process's locks
/// on it.
fn recognise(path: &Path) -> SqlResult<i32> {
    let connection = open_frozen(path)?;
    // A checkpoint under way leaves the header ahead of the file's length, which is no damage.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    match connection.pragma_query_value(None, "application_id", |row| row.get(0)) {
        Ok(id @ (APPLICATION_ID | BACKUP_ID)) => Ok(id),
        _ if written_by_original(path) => Err(Error::NeedsAdoption(path.to_owned()).into()),
        Ok(_) => Err(damaged("it is not a Shuvarie store")),
        Err(error) => Err(error.into()),
    }
}

/// The table that only the stores of Shuvarie 0.5 have.
pub const ORIGINAL_TABLE: &str = "__toasty_migrations";

/// Its migrations table is named in the first pages, which may still be in the log.
pub fn written_by_original(path: &Path) -> bool {
    use std::io::Read;
    [path.to_owned(), side_file(path, "wal")].iter().any(|path| {
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(16 << 20).read_to_end(&mut start));
        read.is_ok() && memchr::memmem::find(&start, ORIGINAL_TABLE.as_bytes()).is_some()
    })
}

pub fn open_shared(path: &Path) -> SqlResult<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(db::wait_for_writer))?;
    Ok(connection)
}

/// Opens without locks or side files.
pub fn open_frozen(path: &Path) -> SqlResult<Connection> {
    let escaped: String = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Ok(Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)?)
}

pub(in crate::store) fn copy(connection: &Connection, destination: &Path) -> SqlResult<()> {
    let folder = destination.parent().filter(|folder| *folder != OsStr::new("")).unwrap_or(Path::new("."));
    // In a folder of its own, so that a failure leaves none of SQLite's side files either.
    let staging = Staging::new_in(folder)?;
    let staged = tempfile::NamedTempFile::new_in(staging.path()).map_err(Error::at(folder))?;
    let fill = || -> SqlResult<()> {
        let mut copy = Connection::open(staged.path())?;
        // All pages in one step: that is one read transaction, which writers do not wait for.
        match rusqlite::backup::Backup::new(connection, &mut copy)?.step(-1)? {
            rusqlite::backup::StepResult::Done => {}
            _ => return Err(Error::Busy { holders: Vec::new() }.into()),
        }
        copy.execute_batch(&format!("PRAGMA journal_mode = OFF; PRAGMA application_id = {BACKUP_ID}"))?;
        if copy.table_exists(None, "remote")? {
            // So that a sync knows a store that has been put back, and does not erase again what the user came for.
            copy.execute_batch(
                "UPDATE remote SET common = json_set(common, '$.revision', 'backup') WHERE json_valid(common)",
            )?;
        }
        Ok(copy.close().map_err(|(_, error)| error)?)
    };
    fill().map_err(|fault| db::explain(destination, fault))?;
    own::sync(staged.path())?;
    staged.persist_noclobber(destination).map_err(Error::at(destination))?;
    Ok(own::sync(folder)?)
}

/// Held while a store is made, migrated or adopted. The lock is on the folder, so it needs no file.
pub fn exclude_other_openers(folder: &Path) -> Result<File> {
    File::open(folder).and_then(|folder| folder.lock().map(|()| folder)).map_err(Error::at(folder))
}
