//! Recording: the state at a prompt, and a step around each call.

use std::path::Path;

use rusqlite::params;

use super::entry::{Change, Entry, Key, SkipReason, folders_of};
use super::timeline::{LATEST, Tick};
use super::{Files, db, merge};
use crate::store::sql::{Sql, SqlResult, session_at};
use crate::{Error, NodeId, Result, SessionId, SessionView};

/// What a call can write.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Reach<'a> {
    /// Nothing. This only notes that the call needs no restoring.
    Nothing,
    /// One file, given with every link followed, and the folders that lead to it.
    File(&'a Path),
    /// Anything, as a command can. The folder is scanned before and after.
    Anything,
}

/// A call that is being recorded. One that is never finished is closed by [`Files::recover`], as uncertain.
#[derive(Debug)]
#[must_use]
pub struct OpenStep(Option<i64>);

impl Files {
    /// Scans the folder, and makes what it finds the state of `prompt`. Do this when a turn begins, and before its
    /// first step. It takes as long as reading whatever has changed.
    pub fn checkpoint(&self, session: &SessionView, prompt: Option<NodeId>) -> Result<()> {
        let _looking = self.db.lock_looking(self.folder)?;
        if let Some((tick, prompt)) = self.scan()?.zip(prompt) {
            self.db.write(|sql| self.set_state(sql, session.id(), prompt, tick))?;
        }
        Ok(())
    }

    /// Begins the step of a call that is about to run. `call` is its place among the calls of `reply`, from 0. Past a
    /// [`ScanLimit`](super::ScanLimit), a call that can write anything is left unrecorded.
    pub fn begin(&self, session: &SessionView, reply: NodeId, call: usize, reach: Reach) -> Result<OpenStep> {
        let turn = session.prompt_of(reply)?.map(|prompt| prompt.id.0);
        let _looking = self.db.lock_looking(self.folder)?;
        let (key, tick) = match reach {
            Reach::Nothing => (None, None),
            Reach::File(path) => {
                let key = path.strip_prefix(&self.root).unwrap_or(path).as_os_str().as_encoded_bytes().to_owned();
                let tick = self.scan_paths([&key], false)?;
                (Some(key), Some(tick))
            }
            // A checkpoint tries again, so that each command need not.
            Reach::Anything if self.scan_limit()?.is_some() => return Ok(OpenStep(None)),
            Reach::Anything => match self.scan()? {
                Some(tick) => (None, Some(tick)),
                None => return Ok(OpenStep(None)),
            },
        };
        self.db.write(|sql| {
            let overlapping = "UPDATE step INDEXED BY step_open SET is_uncertain = 1 WHERE folder = ? AND open_since IS NOT NULL AND reach IS NULL";
            let overlaps = matches!(reach, Reach::Anything) && sql.run(overlapping, [self.folder])? > 0;
            let id = sql.insert(
                "INSERT INTO step (folder, session, node, call, turn, reach, open_since, is_uncertain) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                params![self.folder, session.id().0.as_bytes(), reply.0, call as i64, turn, key, tick, overlaps],
            )?;
            Ok(OpenStep(tick.map(|_| id)))
        })
    }

    /// Ends the step of a call that has run, however that went.
    pub fn finish(&self, step: OpenStep) -> Result<()> {
        step.0.map_or(Ok(()), |id| self.close(id, false))
    }

    /// Ends the step of a call that did not run after all.
    pub fn cancel(&self, step: OpenStep) -> Result<()> {
        self.db.write(|sql| sql.run("UPDATE step SET open_since = NULL WHERE id = ?", [step.0]).map(drop))
    }

    /// Closes the steps that nobody will finish: those of `own`, and of sessions that nobody holds.
    pub(super) fn close_abandoned(&self, own: SessionId) -> Result<()> {
        let query = "SELECT id, session FROM step INDEXED BY step_open WHERE folder = ? AND open_since IS NOT NULL";
        let open: Vec<(i64, SessionId)> =
            self.db.read(|sql| sql.all(query, [self.folder], |row| Ok((row.get(0)?, session_at(row, 1)?))))?;
        for (id, session) in open {
            let is_held = match self.store.view(session) {
                Err(Error::UnknownSession(_)) => false,
                view => view?.info()?.holder.is_some(),
            };
            if session == own || !is_held {
                self.close(id, true)?;
            }
        }
        Ok(())
    }

    fn close(&self, id: i64, was_abandoned: bool) -> Result<()> {
        let _looking = self.db.lock_looking(self.folder)?;
        let query = "SELECT session, node, reach, open_since FROM step WHERE id = ? AND open_since IS NOT NULL";
        let read = |row: &rusqlite::Row| {
            Ok((session_at(row, 0)?, NodeId(row.get(1)?), row.get::<_, Option<Key>>(2)?, row.get(3)?))
        };
        let Some((session, node, reach, since)) = self.db.read(|sql| sql.first(query, [id], read))? else {
            return Ok(());
        };
        let tick = match &reach {
            Some(key) => Some(self.scan_paths([key], true)?),
            None => self.scan()?,
        };
        self.db.write(|sql| {
            // With only half a scan, no record is better than a wrong one.
            let Some(tick) = tick else { return sql.run("DELETE FROM step WHERE id = ?", [id]).map(drop) };
            let mut added = 0;
            let mut removed = 0;
            for change in self.changed_since(sql, since, reach.as_ref())? {
                let [more, fewer] = self.lines_added_to_turn(sql, id, &change)?;
                added += more;
                removed += fewer;
                sql.run("INSERT INTO change VALUES (?, ?, ?, ?)", params![id, change.key, change.before, change.after])?;
            }
            let query = "UPDATE step SET open_since = NULL, is_uncertain = is_uncertain OR ?, added = ?, removed = ? WHERE id = ?";
            sql.run(query, params![was_abandoned, added, removed, id])?;
            self.set_state(sql, session, node, tick)
        })
    }

    fn changed_since(&self, sql: Sql, since: Tick, reach: Option<&Key>) -> SqlResult<Vec<Change>> {
        let timeline = self.timeline(sql);
        let mut changes = Vec::new();
        let change = |key: &[u8], since| -> SqlResult<Change> {
            Ok(Change {
                key: key.to_owned(),
                before: timeline.entry_at(key, since)?,
                after: timeline.entry_at(key, LATEST)?,
            })
        };
        match reach {
            Some(key) if !super::entry::is_inside(key) => {
                let outside = Entry::Unknown(SkipReason::Outside);
                changes.push(Change { key: key.clone(), before: outside, after: outside });
            }
            Some(key) => {
                for part in folders_of(key).chain([key.as_slice()]) {
                    let change = change(part, since)?;
                    if change.before != change.after || part == key && change.unknown().is_some() {
                        changes.push(change);
                    }
                }
            }
            None => {
                for (key, claimed_at) in timeline.changed(since, LATEST)? {
                    let is_all_claimed = timeline.version_at(&key, LATEST)?.map(|last| last.tick) == claimed_at;
                    let change = change(&key, claimed_at.unwrap_or(since))?;
                    if !is_all_claimed && (change.before != change.after || change.unknown().is_some()) {
                        changes.push(change);
                    }
                }
            }
        }
        Ok(changes)
    }

    /// How the turn's counts of added and removed lines change, so that their sum is that of the turn's patch.
    fn lines_added_to_turn(&self, sql: Sql, step: i64, change: &Change) -> SqlResult<[i64; 2]> {
        let query = "SELECT path, before, after FROM change INDEXED BY change_path CROSS JOIN step ON id = step
            WHERE path = ? AND is_on_disk AND turn = (SELECT turn FROM step WHERE id = ?) ORDER BY step";
        let earlier = sql.all(query, params![change.key, step], Change::read)?;
        let first = earlier.first().unwrap_or(change).before;
        let count = |last: Entry| -> SqlResult<[i64; 2]> {
            if first == last || first.unknown().or(last.unknown()).is_some() {
                return Ok([0, 0]);
            }
            let [before, after] =
                [first, last].map(|entry| entry.content().map_or(Ok(Vec::new()), |hash| db::get(sql, hash)));
            Ok(merge::count_lines(&before?, &after?))
        };
        let so_far = count(earlier.last().map_or(first, |last| last.after))?;
        let now = count(change.after)?;
        Ok([now[0] - so_far[0], now[1] - so_far[1]])
    }

    fn set_state(&self, sql: Sql, session: SessionId, node: NodeId, tick: Tick) -> SqlResult<()> {
        let query = "INSERT OR REPLACE INTO state SELECT id, ?, ?, ? FROM folder WHERE id = ? AND is_whole";
        sql.run(query, params![node.0, session.0.as_bytes(), tick, self.folder]).map(drop)
    }
}
