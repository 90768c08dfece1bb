//! Erasing what only erased nodes used, and verifying the rest.

use std::collections::HashSet;
use std::io::Read;

use rusqlite::params;

use super::db::{self, Db};
use super::entry::{Entry, Key, SkipReason, path_of};
use crate::disk::secret;
use crate::store::sql::{Fault, Sql, SqlResult, session_at};
use crate::{BlobHash, Error, NodeId, Result, SessionId, Store};

/// Erases the steps and states of nodes that [`Store::gc`] has erased, with the content that only they used, and any
/// [secret file](crate::disk::is_secret) that an earlier release stored. Returns how many bytes of content went.
pub fn gc(store: &Store) -> Result<u64> {
    let Some(db) = Db::open_existing(store)? else { return Ok(0) };
    let folders: Vec<i64> = db.read(|sql| sql.values("SELECT id FROM folder ORDER BY id", []))?;
    let _looking = folders.iter().map(|folder| db.lock_looking(*folder)).collect::<Result<Vec<_>>>()?;

    let query = "SELECT session, node FROM step UNION SELECT session, node FROM state";
    let nodes: Vec<(SessionId, NodeId)> =
        db.read(|sql| sql.all(query, [], |row| Ok((session_at(row, 0)?, NodeId(row.get(1)?)))))?;
    let erased: Vec<_> = nodes
        .iter()
        .zip(store.keepers(&nodes)?)
        .filter(|(_, keeper)| keeper.is_none())
        .map(|(node, _)| *node)
        .collect();
    let restorers = db.read(|sql| sql.all("SELECT DISTINCT session FROM restore", [], |row| session_at(row, 0)))?;
    let is_gone = |session: &SessionId| matches!(store.view(*session), Err(Error::UnknownSession(_)));
    let gone: Vec<SessionId> = restorers.into_iter().filter(is_gone).collect();

    let private_keys = db.read(private_keys)?;
    let freed = db.write(|sql| {
        forget_secrets(sql, &private_keys)?;
        for (_, node) in &erased {
            sql.run("DELETE FROM step WHERE node = ?", [node.0])?;
            for folder in &folders {
                sql.run("DELETE FROM state WHERE folder = ? AND node = ?", params![folder, node.0])?;
            }
        }
        for session in &gone {
            sql.run("DELETE FROM restore WHERE session = ?", [session.0.as_bytes()])?;
        }
        sweep(sql)
    })?;
    db.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
    Ok(freed)
}

fn private_keys(sql: Sql) -> SqlResult<HashSet<BlobHash>> {
    let mut found = HashSet::new();
    sql.each("SELECT hash, data FROM content", [], |row| {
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

/// Makes each stored version of a secret file one that was never stored, which leaves its content unused.
fn forget_secrets(sql: Sql, private_keys: &HashSet<BlobHash>) -> SqlResult<()> {
    let columns = [
        ("version", "entry"),
        ("change", "before"),
        ("change", "after"),
        ("restored", "before"),
        ("restored", "after"),
    ];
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

fn sweep(sql: Sql) -> SqlResult<u64> {
    let total = || -> SqlResult<i64> { Ok(sql.value("SELECT sum(bytes) FROM folder", [])?.unwrap_or(0)) };
    let before = total()?;
    sql.0.execute_batch(
        "-- Only a session's last restore can be undone, and one that moved an erased step holds that step's content.
        DELETE FROM restore WHERE NOT is_open AND (id NOT IN (SELECT max(id) FROM restore WHERE NOT is_open GROUP BY folder, session)
            OR id IN (SELECT restore FROM mark WHERE step NOT IN (SELECT id FROM step)));
        DELETE FROM restored WHERE restore NOT IN (SELECT id FROM restore);
        DELETE FROM mark WHERE restore NOT IN (SELECT id FROM restore);
        DELETE FROM change WHERE step NOT IN (SELECT id FROM step);

        -- A version stays if some state, or a step that is running, falls between it and the path's next.
        CREATE TEMP TABLE needed (folder, tick, PRIMARY KEY (folder, tick)) WITHOUT ROWID;
        INSERT INTO needed SELECT folder, tick FROM state UNION SELECT folder, open_since FROM step WHERE open_since IS NOT NULL;
        DELETE FROM version WHERE (folder, path, tick) IN (
            SELECT folder, path, tick
            FROM (SELECT folder, path, tick, lead(tick, 1, 1 << 62) OVER (PARTITION BY folder, path ORDER BY tick) AS until FROM version) AS span
            WHERE NOT EXISTS (SELECT 1 FROM needed WHERE folder = span.folder AND tick >= span.tick AND tick < until)
                AND folder NOT IN (SELECT folder FROM step WHERE open_since IS NOT NULL));
        DROP TABLE needed;
        DELETE FROM listing;

        DELETE FROM content WHERE hash NOT IN (
            SELECT substr(entry, 4) FROM version UNION SELECT substr(before, 4) FROM change UNION SELECT substr(after, 4) FROM change
            UNION SELECT substr(before, 4) FROM restored UNION SELECT substr(after, 4) FROM restored);
        UPDATE folder SET bytes = (SELECT coalesce(sum(length(data)), 0) FROM content WHERE content.folder = folder.id);",
    )?;
    Ok((before - total()?).max(0) as u64)
}

/// What is wrong with the record beside `store`: its structure, content that does not match its hash, or is missing.
pub fn check(store: &Store) -> Result<Vec<String>> {
    let checked = Db::open_existing(store).and_then(|db| db.map_or(Ok(Vec::new()), |db| db.read(problems)));
    match checked {
        Err(Error::Damaged { detail, .. }) => Ok(vec![detail]),
        checked => checked,
    }
}

fn problems(sql: Sql) -> SqlResult<Vec<String>> {
    let mut problems: Vec<String> = sql.values("PRAGMA quick_check", [])?;
    problems.retain(|line| line != "ok");
    let query = "SELECT hash FROM content UNION SELECT substr(entry, 4) FROM (
            SELECT entry FROM version UNION SELECT before FROM change UNION SELECT after FROM change
        ) WHERE length(entry) = 35";
    for hash in sql.values(query, [])?.into_iter().map(BlobHash) {
        match db::get(sql, hash) {
            Err(Fault::Damaged(detail)) => problems.push(format!("{detail} ({hash})")),
            read => drop(read?),
        }
    }
    Ok(problems)
}
