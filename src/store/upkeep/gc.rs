//! Erasing the trash, so that its bytes are really gone.
//!
//! Each session's deletions first become unrestorable in one commit, and are then erased in batches. A run that is
//! killed leaves nothing half visible, and the next one finishes its work.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use jiff::Timestamp;

use super::quotes::Unquoted;
use crate::disk::own;
use crate::store::Store;
use crate::store::db::lock::{self, Claim};
use crate::store::db::sql::{self, Sql, SqlResult};
use crate::store::db::{self, migrations, open, staging};
use crate::store::rows::sessions::{self, State};
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::tombstones;
use crate::{Error, Result, SessionId, SessionInfo};

/// What [`Store::gc`] should do besides emptying the trash.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GcOptions {
    /// Afterwards, move the sessions last updated before this to the trash, where they stay until the next run.
    pub trash_before: Option<Timestamp>,
    /// Only report.
    pub dry_run: bool,
}

/// What [`Store::gc`] did, or would do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Collected {
    /// The sessions erased whole.
    pub erased: Vec<SessionInfo>,
    /// All nodes erased: those sessions', and those of deleted subtrees.
    pub erased_nodes: u64,
    /// The sessions moved to the trash for their age.
    pub trashed: Vec<SessionInfo>,
    /// The sessions left alone because they are in use.
    pub skipped: Vec<SessionInfo>,
    /// The sessions whose title or draft quoted what was erased, and does so no more.
    pub unquoted: Vec<SessionInfo>,
    /// The copies of the store that migrations had left beside it. They are removed, as they hold what is erased.
    pub removed_backups: Vec<PathBuf>,
    /// The size of the store before, with its log and its record of files.
    pub bytes_before: u64,
    /// Their size after.
    pub bytes_after: u64,
}

impl Store {
    /// Erases what is in this workspace's trash, with the files that only it had recorded, and shrinks the store.
    /// The ledger keeps every row.
    pub fn gc(&self, options: &GcOptions) -> Result<Collected> {
        let mut collected = Collected { bytes_before: self.bytes_on_disk(), ..Collected::default() };
        let query = "SELECT key, count(node.seq) FROM session
                     LEFT JOIN node ON node.session = key AND (state != 'live' OR trash IS NOT NULL OR seq >= next_seq)
                     WHERE ?1 IS NULL OR workspace = ?1 GROUP BY key HAVING state = 'trashed' OR count(node.seq) > 0";
        let with_rubbish = self.db.read(|sql| {
            let rows = sql.all(query, [&self.workspace], |row| Ok((row.get(0)?, sql::count(row, 1)?)))?;
            rows.into_iter()
                .map(|(key, nodes)| Ok((sessions::info(&self.db, sql, key)?, nodes)))
                .collect::<SqlResult<Vec<_>>>()
        })?;
        for (info, nodes) in with_rubbish {
            let mut erase = || {
                if self.erase_trash_of(info.id)? {
                    collected.unquoted.push(self.view(info.id)?.info()?);
                }
                Ok(())
            };
            if info.holder.is_some() || !options.dry_run && !unless_in_use(erase())? {
                collected.skipped.push(info);
                continue;
            }
            collected.erased_nodes += nodes;
            collected.erased.extend(Some(info).filter(|info| info.trashed));
        }
        if !options.dry_run {
            self.scrub()?;
        }
        // Only now, as the writes above may have made one.
        collected.removed_backups = self.path().map(migrations::backups).unwrap_or_default();
        if !options.dry_run {
            self.remove_backups()?;
        }

        let is_old = |info: &SessionInfo| options.trash_before.is_some_and(|limit| info.updated_at < limit);
        for info in self.sessions()?.into_iter().filter(is_old) {
            let trash = || self.resume(info.id)?.delete().map(drop);
            if info.holder.is_none() && (options.dry_run || unless_in_use(trash())?) {
                collected.trashed.push(info);
            } else if !collected.skipped.iter().any(|skipped| skipped.id == info.id) {
                collected.skipped.push(info);
            }
        }
        collected.bytes_after = self.bytes_on_disk();
        Ok(collected)
    }

    /// Returns whether the title or the draft had to change too.
    pub(in crate::store) fn erase_trash_of(&self, id: SessionId) -> Result<bool> {
        let locate = |sql: Sql| Ok(sessions::locate(sql, id)?.ok_or_else(|| Error::UnknownSession(id.to_string()))?);
        let session = self.hold(id, Claim::IfFree, |sql| locate(sql).map(|(key, _)| key))?;
        let is_live = self.db.read(locate)?.1 == State::Live;
        let unquoted = if is_live { Unquoted::of(&session, |_, is_trashed| is_trashed)? } else { Unquoted::default() };
        session.write(|sql| {
            let (key, state) = locate(sql)?;
            // These have only what a killed import or gc left. Nobody deleted anything, so there is nothing to sync.
            if matches!(state, State::Importing | State::Erased) {
                return Ok(());
            }
            sql.run("DELETE FROM trash WHERE session = ?", [key])?;
            tombstones::add_for(sql, key, state != State::Live)?;
            if state == State::Live {
                return unquoted.save(&session, sql);
            }
            for field in [Field::Title, Field::Name, Field::Options, Field::Trash(None)] {
                stamps::touch(sql, key, field, self.now())?;
            }
            empty_row(sql, key)
        })?;
        session.sweep()?;
        Ok(!unquoted.is_empty())
    }

    /// Removes every copy of what was erased: half-made backups, unused blobs, steps, words in the index, free pages
    /// and the log.
    pub(crate) fn scrub(&self) -> Result<()> {
        lock::remove_dead_files(&self.db);
        if let Some(folder) = self.path().and_then(Path::parent) {
            staging::remove_abandoned(folder);
        }
        self.db.write(|sql| {
            sql.run("DELETE FROM blob WHERE hash NOT IN (SELECT hash FROM blob_use)", [])?;
            sql.run("DELETE FROM path WHERE depth >= (SELECT path_length FROM session WHERE key = path.session)", [])
        })?;
        self.purge_index()?;
        // A damaged files.db must not leave the conversation's bytes in the store.
        let swept = crate::files::sweep(self);
        self.vacuum().and(swept.map(drop))
    }

    pub(crate) fn vacuum(&self) -> Result<()> {
        self.db.outside_transaction(|connection| {
            connection.execute_batch("VACUUM")?;
            // So long a log sets off any other writer's checkpoint, and SQLite does not wait for one of those.
            let started = Instant::now();
            while connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
                if started.elapsed() > db::BUSY_TIMEOUT {
                    return Err(Error::Busy { holders: Vec::new() }.into());
                }
                db::let_others_in();
            }
            Ok(())
        })
    }

    pub(crate) fn remove_backups(&self) -> Result<()> {
        for backup in self.path().map(migrations::backups).unwrap_or_default() {
            own::unless_absent(fs::remove_file(&backup)).map_err(Error::at(backup))?;
        }
        Ok(())
    }

    fn bytes_on_disk(&self) -> u64 {
        let databases =
            self.path().into_iter().flat_map(|path| [path.to_owned(), path.with_file_name(open::FILES_DATABASE)]);
        let files = databases.flat_map(|path| [open::side_file(&path, "wal"), path]);
        files.filter_map(|file| fs::metadata(file).ok()).map(|file| file.len()).sum()
    }
}

/// `false` if someone took the session since it was listed.
fn unless_in_use(result: Result<()>) -> Result<bool> {
    match result {
        Err(Error::InUse { .. } | Error::TakenOver(_) | Error::Trashed(_)) => Ok(false),
        other => other.map(|()| true),
    }
}

/// With `next_seq` at zero, all its nodes are left-overs to sweep.
pub fn empty_row(sql: Sql, key: i64) -> SqlResult<()> {
    for query in [
        "UPDATE session SET state = 'erased', leaf = NULL, next_seq = 0, path_length = 0, nodes = 0, bytes = 0,
                            model = NULL, title = '', title_source = 'prompt', name = NULL, name_key = NULL,
                            options = NULL, meta = NULL WHERE key = ?",
        "DELETE FROM redo WHERE session = ?",
        "DELETE FROM place WHERE session = ?",
        "DELETE FROM trash WHERE session = ?",
    ] {
        sql.run(query, [key])?;
    }
    Ok(())
}
