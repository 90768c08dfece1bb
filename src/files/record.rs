//! Recording: the state at a prompt, and a step around each call.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::entry::{Change, Entry, Key, SkipReason, folders_of, is_inside};
use super::look::LookupCache;
use super::steps::{self, ContentSource, Step};
use super::timeline::{LATEST, Tick};
use super::{Files, git, merge};
use crate::store::sql::{Sql, SqlResult, session_at};
use crate::{NodeId, Result, SessionId, SessionView};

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

/// What is noted before a command, besides the files.
#[derive(Default, Serialize, Deserialize)]
struct BeforeCommand {
    git: git::Before,
    sources: Vec<PathBuf>,
    unscanned: Vec<(Key, Option<SystemTime>)>,
}

/// A row of `open_step`.
struct Running {
    step: Step,
    reach: Option<Key>,
    since: Tick,
    noted: Option<BeforeCommand>,
}

impl Files {
    /// Scans the folder, and makes what it finds the state of `prompt`. Do this when a turn begins, and before its
    /// first step. It takes as long as reading whatever has changed.
    pub fn checkpoint(&self, session: &SessionView, prompt: Option<NodeId>) -> Result<()> {
        let _locks = (self.lock_for_adding()?, self.lock_looking()?);
        if let Some((tick, prompt)) = self.scan()?.zip(prompt) {
            self.cache.write(|sql| self.set_state(sql, session.id(), prompt, tick))?;
        }
        Ok(())
    }

    /// Begins the step of a call that is about to run. `call` is its place among the calls of `reply`, from 0. Past a
    /// [`ScanLimit`](super::ScanLimit), a call that can write anything is left unrecorded.
    pub fn begin(&self, session: &SessionView, reply: NodeId, call: usize, reach: Reach) -> Result<OpenStep> {
        const OVERLAP: &str = "UPDATE open_step SET is_uncertain = 1 WHERE folder = ? AND reach IS NULL";
        let turn = session.prompt_of(reply)?.map(|prompt| prompt.id);
        if matches!(reach, Reach::Anything) {
            self.touch_differing()?;
        }
        let _locks = (self.lock_for_adding()?, self.lock_looking()?);
        let step = Step::new(session.id(), reply, call as u32, Timestamp::now().as_microsecond(), turn);
        let (key, since) = match reach {
            Reach::Nothing => return step.save(&self.store, &[], None).map(|_| OpenStep(None)),
            Reach::File(path) => {
                let key = self.as_spelled(self.key_of(path), &mut LookupCache::default());
                let since = self.scan_paths([&key], false)?;
                (Some(key), since)
            }
            // A checkpoint tries again, so that each command need not.
            Reach::Anything if self.scan_limit()?.is_some() => return Ok(OpenStep(None)),
            Reach::Anything => match self.scan()? {
                Some(since) => (None, since),
                None => return Ok(OpenStep(None)),
            },
        };
        let mut noted = None;
        // Nothing in a copy is the only one of its kind, and its commits go with it.
        if key.is_none() && self.origin.is_none() {
            let content = session.node(reply)?.content;
            let named = content.calls().nth(call).map(|call| self.named_in(&call.arguments)).unwrap_or_default();
            let (sources, unscanned) = (self.unrecorded_among(&named), self.unscanned_among(&named));
            let before = BeforeCommand { git: git::Before::note(&self.root), sources, unscanned };
            noted = serde_json::to_string(&before).ok();
        }
        self.cache.write(|sql| {
            let overlaps = key.is_none() && sql.run(OVERLAP, [self.folder])? > 0;
            let (session, turn) = (step.session.0.as_bytes(), turn.map(|turn| turn.0));
            let row = params![self.folder, session, reply.0, step.call, step.began, turn, key, since, overlaps, noted];
            Ok(OpenStep(Some(sql.insert("INSERT INTO open_step VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?)))
        })
    }

    /// Ends the step of a call that has run, however that went.
    pub fn finish(&self, step: OpenStep) -> Result<()> {
        let _adding = self.lock_for_adding()?;
        step.0.map_or(Ok(()), |id| self.close(id, false))
    }

    /// Ends the step of a call that did not run after all.
    pub fn cancel(&self, step: OpenStep) -> Result<()> {
        let Some((id, running)) = step.0.zip(step.0.map(|id| self.running(id)).transpose()?.flatten()) else {
            return Ok(());
        };
        running.step.save(&self.store, &[], None)?;
        self.cache.write(|sql| forget(sql, id))
    }

    /// The open steps that nobody will finish: those of `own`, and of sessions that nobody holds.
    pub(super) fn abandoned(&self, own: SessionId) -> Result<Vec<i64>> {
        let read = |row: &rusqlite::Row| Ok((row.get::<_, i64>(0)?, session_at(row, 1)?));
        let open = self
            .cache
            .read(|sql| sql.all("SELECT id, session FROM open_step WHERE folder = ?", [self.folder], read))?;
        let mut abandoned = Vec::new();
        for (id, session) in open {
            let is_held = self
                .store
                .view_if_known(session)?
                .map(|view| view.info())
                .transpose()?
                .is_some_and(|info| info.holder.is_some());
            abandoned.extend((session == own || !is_held).then_some(id));
        }
        Ok(abandoned)
    }

    fn running(&self, id: i64) -> Result<Option<Running>> {
        const QUERY: &str =
            "SELECT session, node, call, began, turn, is_uncertain, reach, since, noted FROM open_step WHERE id = ?";
        let read = |row: &rusqlite::Row| {
            let turn = row.get::<_, Option<_>>(4)?.map(NodeId);
            let step = Step::new(session_at(row, 0)?, NodeId(row.get(1)?), row.get(2)?, row.get(3)?, turn);
            let step = Step { is_uncertain: row.get(5)?, ..step };
            Ok(Running { step, reach: row.get(6)?, since: row.get(7)?, noted: steps::from_json(row.get(8)?) })
        };
        self.cache.read(|sql| sql.first(QUERY, [id], read))
    }

    /// The caller holds the lock for adding.
    pub(super) fn close(&self, id: i64, was_abandoned: bool) -> Result<()> {
        let _looking = self.lock_looking()?;
        let Some(Running { mut step, reach, since, noted }) = self.running(id)? else { return Ok(()) };
        let tick = match &reach {
            Some(key) => Some(self.scan_paths([key], true)?),
            None => self.scan()?,
        };
        // With only half a scan, no record is better than a wrong one.
        let Some(tick) = tick else { return self.cache.write(|sql| forget(sql, id)) };

        let found = self.cache.read(|sql| self.changed_since(sql, since, reach.as_ref()))?;
        let mut changes;
        if let Some(BeforeCommand { git, sources, unscanned }) = noted {
            (changes, step.head_moves) = self.without_commits(found, &git, step.began / 1_000_000)?;
            self.mark_moved_in(&mut changes, SystemTime::UNIX_EPOCH + Duration::from_micros(step.began.unsigned_abs()));
            if changes.iter().any(|(change, _)| change.before == Entry::Absent && change.has_content()) {
                step.sources = sources;
            }
            changes.extend(self.written_unscanned(unscanned));
        } else {
            let origin = if reach.is_some() { ContentSource::Edit } else { ContentSource::Command };
            changes = found.into_iter().map(|change| (change, origin)).collect();
        }
        step.is_uncertain |= was_abandoned;
        for (change, origin) in &changes {
            let [added, removed] = self.lines_added_to_turn(step.turn, change, *origin)?;
            (step.added, step.removed) = (step.added + added, step.removed + removed);
        }
        steps::save_content(&self.store, changes.iter().map(|(change, _)| change), |entry| self.content(entry))?;
        let folder = self.origin.as_ref().map_or((&*self.name, true), |origin| (&origin.files.name, false));
        step.save(&self.store, &changes, Some(folder))?;
        self.cache.write(|sql| forget(sql, id).and_then(|()| self.set_state(sql, step.session, step.node, tick)))
    }

    fn changed_since(&self, sql: Sql, since: Tick, reach: Option<&Key>) -> SqlResult<Vec<Change>> {
        let timeline = self.timeline(sql);
        let between = |key: &[u8], from, to| -> SqlResult<Change> {
            Ok(Change {
                key: key.to_owned(),
                before: timeline.entry_at(key, from)?,
                after: timeline.entry_at(key, to)?,
            })
        };
        let mut changes = Vec::new();
        match reach {
            Some(key) if !is_inside(key) => {
                let outside = Entry::Unknown(SkipReason::Outside);
                changes.push(Change { key: key.clone(), before: outside, after: outside });
            }
            Some(key) => {
                for part in folders_of(key).chain([key.as_slice()]) {
                    let change = between(part, since, LATEST)?;
                    if change.before != change.after || part == key && change.unknown().is_some() {
                        changes.push(change);
                    }
                }
            }
            None => {
                for key in timeline.changed(since, LATEST)? {
                    // What an edit tool or a restore wrote meanwhile parts the command's own changes.
                    let ticks = timeline.ticks_since(&key, since)?;
                    for own in ticks.split(|(_, is_claimed)| *is_claimed) {
                        let Some(((first, _), (last, _))) = own.first().zip(own.last()) else { continue };
                        let change = between(&key, first - 1, *last)?;
                        if change.before != change.after || change.unknown().is_some() {
                            changes.push(change);
                        }
                    }
                }
            }
        }
        Ok(changes)
    }

    /// How the turn's counts of added and removed lines change, so that their sum is that of the turn's patch.
    fn lines_added_to_turn(&self, turn: Option<NodeId>, change: &Change, origin: ContentSource) -> Result<[i64; 2]> {
        const EARLIER: &str = "SELECT path, before, after, turn FROM file_change CROSS JOIN file_step ON id = step
                               WHERE path = ? AND is_whole ORDER BY step DESC, place DESC";
        // The file before the turn's changes that lead straight to this one.
        let mut first = change.before;
        self.store.read_rows(|sql| {
            sql.each(EARLIER, [&change.key], |row| {
                let earlier = Change::read(row)?;
                let leads_here = earlier.after == first && row.get::<_, Option<_>>(3)?.map(NodeId) == turn;
                first = if leads_here { earlier.before } else { first };
                Ok(leads_here)
            })
        })?;
        if change.unknown().or(first.unknown()).is_some() || origin == ContentSource::Stash && first == change.before {
            return Ok([0, 0]);
        }
        let start = self.content(first)?;
        let count =
            |last: Entry| Ok(if last == first { [0, 0] } else { merge::count_lines(&start, &self.content(last)?) });
        let (so_far, now): ([i64; 2], [i64; 2]) = (count(change.before)?, count(change.after)?);
        Ok([now[0] - so_far[0], now[1] - so_far[1]])
    }

    pub(super) fn set_state(&self, sql: Sql, session: SessionId, node: NodeId, tick: Tick) -> SqlResult<()> {
        let query = "INSERT OR REPLACE INTO state SELECT id, ?, ?, ? FROM folder WHERE id = ? AND is_whole";
        sql.run(query, params![node.0, session.0.as_bytes(), tick, self.folder]).map(drop)
    }
}

fn forget(sql: Sql, open_step: i64) -> SqlResult<()> {
    sql.run("DELETE FROM open_step WHERE id = ?", [open_step]).map(drop)
}
