//! Erasing what only erased nodes used, and verifying the rest.

use std::collections::HashSet;
use std::io::Read;

use rusqlite::params;

use super::cache::Cache;
use super::entry::{Entry, Key, SkipReason, path_of};
use super::steps::{self, StepId};
use super::{content, locks, restore, transfer};
use crate::disk::secret;
use crate::store::sql::{Fault, Sql, SqlResult, session_at};
use crate::{BlobHash, Error, NodeId, Result, SessionId, Store};

/// The entries whose content each database has to have.
const NAMED_IN_STORE: &str = "SELECT before FROM file_change UNION SELECT after FROM file_change
                              UNION SELECT before FROM file_restored UNION SELECT after FROM file_restored";
const NAMED_IN_CACHE: &str = "SELECT DISTINCT entry FROM version";

/// A restore holds the text of the steps that it moved. What it replaced by force is the user's, and stays.
const FORGET_RESTORED: &str = "
    DELETE FROM file_restored
    WHERE treatment != 'forced' AND path IN (SELECT path FROM file_change WHERE step = ?1)
    AND restore IN (SELECT id FROM file_restore WHERE NOT is_open
                    AND (session = ?2 OR EXISTS (SELECT 1 FROM file_mark WHERE restore = id AND step = ?1)))";

const SWEEP_RESTORES: &str = "
    DELETE FROM file_restore WHERE NOT is_open AND id NOT IN (SELECT restore FROM file_restored);
    DELETE FROM file_mark WHERE restore NOT IN (SELECT id FROM file_restore)
                             OR step NOT IN (SELECT id FROM file_step);";

/// A version stays if some state, or a step that is running, falls between it and the path's next.
const SWEEP_VERSIONS: &str = "
    CREATE TEMP TABLE needed (folder, tick, PRIMARY KEY (folder, tick)) WITHOUT ROWID;
    INSERT INTO needed SELECT folder, tick FROM state UNION SELECT folder, since FROM open_step;
    DELETE FROM version WHERE (folder, path, tick) IN (
        SELECT folder, path, tick
        FROM (SELECT folder, path, tick, lead(tick, 1, 1 << 62) OVER (PARTITION BY folder, path ORDER BY tick) AS until
              FROM version) AS span
        WHERE NOT EXISTS (SELECT 1 FROM needed WHERE folder = span.folder AND tick >= span.tick AND tick < until)
        AND folder NOT IN (SELECT folder FROM open_step));
    DROP TABLE needed;
    DELETE FROM listing;";

const COUNT_BYTES: &str = "
    UPDATE folder SET bytes = (SELECT coalesce(sum(length(data)), 0) FROM file_content
                               WHERE hash IN (SELECT substr(entry, 4) FROM version WHERE version.folder = folder.id))";

/// The part of [`Store::gc`] that is about files. It erases the steps and states of erased nodes, with the content that
/// only they used, and any [secret file](crate::disk::is_secret) that an earlier release stored. Returns how many bytes
/// of content went.
pub fn gc(store: &Store) -> Result<u64> {
    sweep(store).and_then(|freed| store.vacuum().map(|()| freed))
}

/// As [`gc`], but the store's free pages still hold what was erased.
pub fn sweep(store: &Store) -> Result<u64> {
    let upgraded = transfer::upgrade(store);
    let _alone = locks::alone(store)?;
    let freed = sweep_store(store)?;
    upgraded?;
    Ok(freed + Cache::open_existing(store)?.map_or(Ok(0), |cache| sweep_cache(&cache, store))?)
}

fn sweep_store(store: &Store) -> Result<u64> {
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?, (session_at(row, 2)?, NodeId(row.get(3)?))));
    let all: Vec<(StepId, bool, _)> =
        store.read_rows(|sql| sql.all("SELECT id, is_whole, session, node FROM file_step", [], read))?;
    let keepers = store.keepers(&Vec::from_iter(all.iter().map(|(.., node)| *node)))?;
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, session_at(row, 1)?));
    let mut restores: Vec<(i64, SessionId)> =
        store.read_rows(|sql| sql.all("SELECT id, session FROM file_restore", [], read))?;
    restores.retain(|(_, session)| matches!(store.view(*session), Err(Error::UnknownSession(_))));
    store.write_rows(|sql| {
        restores.iter().try_for_each(|(restore, _)| restore::forget(sql, *restore))?;
        for ((step, is_whole, (session, _)), keeper) in all.iter().zip(keepers) {
            if keeper.is_none() {
                sql.run(FORGET_RESTORED, params![step, session.0.as_bytes()])?;
            }
            if keeper.is_none() || !is_whole {
                steps::delete(sql, *step)?;
            }
        }
        sql.0.execute_batch(SWEEP_RESTORES)?;
        content::keep_only(sql, &named(sql, NAMED_IN_STORE)?)
    })
}

fn sweep_cache(cache: &Cache, store: &Store) -> Result<u64> {
    let read = |row: &rusqlite::Row| Ok((session_at(row, 0)?, NodeId(row.get(1)?)));
    let nodes = cache.read(|sql| sql.all("SELECT DISTINCT session, node FROM state", [], read))?;
    let keepers = store.keepers(&nodes)?;
    let freed = cache.write(|sql| {
        forget_secrets(sql, &[("version", "entry")])?;
        for ((_, node), _) in nodes.iter().zip(keepers).filter(|(_, keeper)| keeper.is_none()) {
            sql.run("DELETE FROM state WHERE folder IN (SELECT id FROM folder) AND node = ?", [node.0])?;
        }
        sql.0.execute_batch(SWEEP_VERSIONS)?;
        let freed = content::keep_only(sql, &named(sql, NAMED_IN_CACHE)?)?;
        sql.run(COUNT_BYTES, []).map(|_| freed)
    })?;
    cache.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").map(|()| freed)
}

fn named(sql: Sql, query: &str) -> SqlResult<HashSet<BlobHash>> {
    Ok(sql.values::<Entry>(query, [])?.into_iter().filter_map(Entry::content).collect())
}

/// In these columns of these tables, makes each secret file that an earlier release stored one that was never stored.
pub fn forget_secrets(sql: Sql, columns: &[(&str, &str)]) -> SqlResult<()> {
    let private_keys = private_keys(sql)?;
    for (table, column) in columns {
        let query = format!("SELECT DISTINCT path, {column} FROM {table}");
        for (key, entry) in sql.all(&query, [], |row| Ok((row.get::<_, Key>(0)?, row.get(1)?)))? {
            if let Entry::File { hash, .. } = entry
                && (private_keys.contains(&hash) || secret::has_secret_name(path_of(&key)))
            {
                let query = format!("UPDATE {table} SET {column} = ? WHERE path = ? AND {column} = ?");
                sql.run(&query, params![Entry::Unknown(SkipReason::Secret), key, entry])?;
            }
        }
    }
    Ok(())
}

/// The release that stored those had no bases.
fn private_keys(sql: Sql) -> SqlResult<HashSet<BlobHash>> {
    let mut found = HashSet::new();
    sql.each("SELECT hash, data FROM file_content WHERE base IS NULL", [], |row| {
        let frame: Vec<u8> = row.get(1)?;
        let mut start = Vec::new();
        // Damage is for `check` to report.
        let _damaged = zstd::Decoder::with_buffer(frame.as_slice())
            .and_then(|content| content.take(secret::SNIFFED_BYTES as u64).read_to_end(&mut start));
        if secret::holds_private_key(&start) {
            found.insert(BlobHash(row.get(0)?));
        }
        Ok(true)
    })?;
    Ok(found)
}

/// What is wrong with the record: content that is missing or does not match its hash, and the structure of `files.db`.
/// A line about that file starts with its name.
pub fn check(store: &Store) -> Result<Vec<String>> {
    let or_damage = |checked| match checked {
        Err(Error::Damaged { detail, .. }) => Ok(vec![detail]),
        checked => checked,
    };
    let of_cache = |sql: Sql| {
        let mut problems: Vec<String> = sql.values("PRAGMA quick_check", [])?;
        problems.retain(|line| line != "ok");
        Ok([problems, unreadable(sql, NAMED_IN_CACHE)?].concat())
    };
    let cache =
        Cache::open_existing(store).and_then(|cache| cache.map_or(Ok(Vec::new()), |cache| cache.read(of_cache)));
    let mut problems = or_damage(store.read_rows(|sql| unreadable(sql, NAMED_IN_STORE)))?;
    problems.extend(or_damage(cache)?.into_iter().map(|problem| format!("files.db: {problem}")));
    Ok(problems)
}

fn unreadable(sql: Sql, query: &str) -> SqlResult<Vec<String>> {
    let mut problems = Vec::new();
    for hash in named(sql, query)? {
        match content::get(sql, hash) {
            Err(Fault::Damaged(detail)) => problems.push(format!("{detail} ({hash})")),
            read => drop(read?),
        }
    }
    problems.sort();
    Ok(problems)
}
