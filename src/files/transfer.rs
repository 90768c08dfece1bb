//! Copying steps and restores into a store: from another store, or from a `files.db` of version 1, which held them.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::params;

use super::cache::Cache;
use super::entry::{Change, Entry, Key, path_of};
use super::steps::{self, Step, StepId, select_steps};
use super::{content, folder_name, locks, project_of, restore_log, upkeep};
use crate::store::open;
use crate::store::sql::{Sql, SqlResult, session_at};
use crate::{Cancel, Result, Store};

/// A database with the tables of the record.
enum Source<'a> {
    Store(&'a Store),
    Version1(&'a Cache),
}

/// Moves the steps that release 0.7.0 kept in `files.db` into the store. Whatever records or restores does this first,
/// so call it only before a [`Store::backup`].
pub fn upgrade(store: &Store) -> Result<()> {
    if !Cache::open_existing(store)?.is_some_and(|cache| cache.is_version_1()) {
        return Ok(());
    }
    let _alone = locks::alone(store)?;
    // Another process may have done it meanwhile.
    let Some(cache) = Cache::open_existing(store)?.filter(Cache::is_version_1) else { return Ok(()) };
    copy_version_1(&cache, store, &|name| name, &Cancel::default())?;
    store.sync()?;
    cache.drop_steps()
}

/// Gives `store` the record of the nodes that it has got from `source`, which is a copy of the database at `origin`.
pub fn copy_record(source: &Store, origin: &Path, store: &Store, cancel: &Cancel) -> Result<()> {
    cancel.check()?;
    upgrade(store)?;
    let _adding = locks::adding(store)?;
    // A store that was moved away from its project, as one to be salvaged is, no longer says where that was.
    let rename = |name: Key| match project_of(origin) {
        Some(project) => {
            folder_name(store, &project.components().chain(path_of(&name).components()).collect::<std::path::PathBuf>())
        }
        None => name,
    };
    let beside = origin.with_file_name(open::FILES_DATABASE);
    match beside.is_file().then(|| Cache::connect(beside).ok()).flatten().filter(Cache::is_version_1) {
        Some(cache) => copy_version_1(&cache, store, &rename, cancel),
        None => copy(&Source::Store(source), store, &rename, cancel),
    }
}

fn copy_version_1(cache: &Cache, store: &Store, rename: &dyn Fn(Key) -> Key, cancel: &Cancel) -> Result<()> {
    // These are the connection's temporary tables, so the file stays as it is.
    let columns =
        [("file_change", "before"), ("file_change", "after"), ("file_restored", "before"), ("file_restored", "after")];
    cache.read(|sql| upkeep::forget_secrets(sql, &columns))?;
    copy(&Source::Version1(cache), store, rename, cancel)
}

impl Source<'_> {
    fn read<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        match self {
            Self::Store(store) => store.read_rows(work),
            Self::Version1(cache) => cache.read(work),
        }
    }

    /// Returns whether all the content of `changes` could be read.
    fn copy_content<'a>(&self, changes: impl Iterator<Item = &'a Change> + Clone, store: &Store) -> Result<bool> {
        let is_damaged = std::cell::Cell::new(false);
        let fetch = |entry: Entry| {
            let read = self.read(|sql| entry.content().map_or(Ok(Vec::new()), |hash| content::get(sql, hash)));
            read.inspect_err(|_| is_damaged.set(true))
        };
        steps::save_content(store, changes, fetch)
            .map(|()| true)
            .or_else(|error| if is_damaged.get() { Ok(false) } else { Err(error) })
    }

    /// As many rows as come before any damage.
    fn rows<T>(&self, query: &str, read: impl Fn(&rusqlite::Row) -> rusqlite::Result<T>) -> Vec<T> {
        let mut rows = Vec::new();
        let _damaged = self.read(|sql| sql.each(query, [], |row| Ok(read(row).map(|row| rows.push(row)).is_ok())));
        rows
    }
}

/// A step that cannot be read whole is left out, so that its call counts as one with no record.
fn copy(source: &Source, store: &Store, rename: &dyn Fn(Key) -> Key, cancel: &Cancel) -> Result<()> {
    const APPLIED: &str = "SELECT place, folder, is_on_disk FROM file_applied WHERE step = ?";
    let named = source.rows("SELECT id, path FROM work_folder", |row| Ok((row.get::<_, i64>(0)?, row.get(1)?)));
    let mut folders = HashMap::new();
    for (id, name) in named {
        folders.insert(id, store.write_rows(|sql| steps::folder_row(sql, &rename(name)))?);
    }

    let all = source.rows(select_steps!("ORDER BY id"), Step::read);
    let keepers = store.keepers(&Vec::from_iter(all.iter().map(|step| (step.session, step.node))))?;
    let mut copies: HashMap<StepId, StepId> = HashMap::new();
    for (step, _) in all.iter().zip(keepers).filter(|(_, keeper)| keeper.is_some()) {
        cancel.check()?;
        let read = |row: &rusqlite::Row| Ok((row.get::<_, u32>(0)?, row.get::<_, i64>(1)?, row.get::<_, bool>(2)?));
        let rows = source.read(|sql| Ok((steps::changes_of(sql, b"", step.id)?, sql.all(APPLIED, [step.id], read)?)));
        let Ok((changes, applied)) = rows else { continue };
        let changes = Vec::from_iter(changes.into_iter().map(|recorded| (recorded.change, recorded.origin)));
        if !source.copy_content(changes.iter().map(|(change, _)| change), store)? {
            continue;
        }
        let copy = step.save(store, &changes, None)?;
        copies.insert(step.id, copy);
        store.write_rows(|sql| {
            for (place, folder, is_on_disk) in applied {
                let row = params![copy, place, folders.get(&folder), is_on_disk];
                sql.run("INSERT OR IGNORE INTO file_applied VALUES (?, ?, ?, ?)", row)?;
            }
            Ok(())
        })?;
    }
    copy_restores(source, store, &folders, &copies)
}

fn copy_restores(
    source: &Source,
    store: &Store,
    folders: &HashMap<i64, i64>,
    steps: &HashMap<StepId, StepId>,
) -> Result<()> {
    const RESTORES: &str =
        "SELECT id, session, folder, began, kind, is_open, is_reversed FROM file_restore ORDER BY id";
    const MARKS: &str = "SELECT step, place, is_on_disk FROM file_mark WHERE restore = ?";
    let restores = source.rows(RESTORES, |row| {
        let facts: (i64, String, bool, bool) = (row.get(3)?, row.get(4)?, row.get(5)?, row.get(6)?);
        Ok((row.get::<_, i64>(0)?, session_at(row, 1)?, row.get::<_, i64>(2)?, facts))
    });
    for (id, session, folder, (began, kind, is_open, is_reversed)) in restores {
        let read = |row: &rusqlite::Row| Ok((row.get::<_, StepId>(0)?, row.get::<_, u32>(1)?, row.get::<_, bool>(2)?));
        let rows = source.read(|sql| Ok((restore_log::written_by(sql, id)?, sql.all(MARKS, [id], read)?)));
        let Ok((written, marks)) = rows else { continue };
        let is_here = store.view_if_known(session)?.is_some();
        if !is_here || !source.copy_content(written.iter().map(|(change, _)| change), store)? {
            continue;
        }
        store.write_rows(|sql| {
            let row = params![session.0.as_bytes(), folders.get(&folder), began, kind, is_open, is_reversed];
            if sql.run("INSERT OR IGNORE INTO file_restore VALUES (NULL, ?, ?, ?, ?, NULL, ?, ?)", row)? == 0 {
                return Ok(());
            }
            let copy = sql.0.last_insert_rowid();
            for (Change { key, before, after }, treatment) in &written {
                sql.run(
                    "INSERT INTO file_restored VALUES (?, ?, ?, ?, ?)",
                    params![copy, key, before, after, treatment.as_str()],
                )?;
            }
            for (step, place, is_on_disk) in marks {
                sql.run(
                    "INSERT OR IGNORE INTO file_mark VALUES (?, ?, ?, ?)",
                    params![copy, steps.get(&step), place, is_on_disk],
                )?;
            }
            Ok(())
        })?;
    }
    Ok(())
}
