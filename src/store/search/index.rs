//! Keeping the search index up to date, off the streaming path.
//!
//! Bodies never change and their ids only grow, so the index is a row of [segments](super::segment) that is complete up
//! to one number. Building them takes no lock, and runs on several threads.

use std::collections::VecDeque;

use super::builder::Builder;
use super::segment::{self, Run, Segment, WIDEST};
use super::text::Searchable;
use crate::store::db::sql::{Fault, Sql, SqlResult};
use crate::store::rows::body::{self, BodyId};
use crate::store::{Store, db};
use crate::{Result, threads};

/// The most text in a segment of several bodies. It bounds a thread's memory, and the time for which one is written.
const SEGMENT_BYTES: i64 = 8 << 20;

impl Store {
    /// Indexes what has been committed since the last time, in batches that let other writers in, and calls
    /// `progress` with the nodes done and to do. A search does this itself; calling it earlier spares the wait.
    pub fn update_index(&self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let (from, through) = self.db.read(|sql| Ok((indexed_through(sql)?, last_body(sql)?)))?;
        let mut done = from;
        let mut may_merge = true;
        while done < through {
            let next = || {
                let run = self.db.read(|sql| match next_run(sql, done, through)? {
                    Some(run) if may_merge && indexed_through(sql)? == done => with_small_segments(sql, run).map(Some),
                    run => Ok(run),
                })?;
                done = run.map_or(through, |run| run.last);
                Ok(run)
            };
            let report = |run: Run| {
                if run.last < through {
                    progress(run.last.abs_diff(from), through.abs_diff(from));
                }
            };
            if !self.build_segments(next, report)? {
                done = self.db.read(indexed_through)?;
                // The old segments may be what did not fit.
                may_merge = false;
            }
        }
        Ok(())
    }

    /// Builds again the segments that still hold the words of erased nodes.
    pub(in crate::store) fn purge_index(&self) -> Result<()> {
        let query = "SELECT first, last, bytes FROM segment
                     WHERE bodies != (SELECT count(*) FROM body WHERE id BETWEEN first AND last) ORDER BY last";
        let mut stale = self.db.read(|sql| sql.all(query, [], Run::read))?.into_iter();
        if !self.build_segments(|| Ok(stale.next()), |_| {})? {
            // Others are at work on it. None of them can add an erased word, and the next search rebuilds the rest.
            self.db.write(clear)?;
        }
        Ok(())
    }

    /// Builds and saves each run that `next` gives. Returns false if it stopped at one that no longer [`fits`].
    fn build_segments(
        &self,
        mut next: impl FnMut() -> Result<Option<Run>>,
        mut saved: impl FnMut(Run),
    ) -> Result<bool> {
        let cores = threads::cores();
        std::thread::scope(|scope| {
            let mut building = VecDeque::new();
            let mut ready: Option<Segment> = None;
            loop {
                // One more than there are cores, which are then busy while this thread waits for the disk.
                while building.len() <= cores
                    && let Some(run) = next()?
                {
                    let bodies = self.db.read(|sql| bodies_of(sql, run))?;
                    building.push_back(scope.spawn(move || self.build_segment(run, bodies)));
                }
                if let Some(segment) = ready {
                    if !self.db.write(|sql| save_if_it_fits(sql, &segment))? {
                        return Ok(false);
                    }
                    saved(segment.run);
                }
                let Some(oldest) = building.pop_front() else { return Ok(true) };
                ready = Some(threads::join(oldest)?);
                if !building.is_empty() {
                    db::let_others_in();
                }
            }
        })
    }

    fn build_segment(&self, run: Run, bodies: Vec<(BodyId, Vec<u8>)>) -> Result<Segment> {
        let mut builder = Builder::new(run);
        for (body, data) in bodies {
            match body::unpack(&data, |hash| Ok(self.db.read(|sql| body::read_blob(sql, hash))?)) {
                Ok(content) => builder.add(body, &Searchable::of(&content), super::lines::words_of(&content)),
                // One damaged node must not stop all searching; `check` reports it.
                Err(Fault::Damaged(_)) => builder.add(body, &Searchable::default(), std::iter::empty()),
                Err(fault) => return Err(self.db.error(fault)),
            }
        }
        Ok(builder.finish())
    }
}

fn bodies_of(sql: Sql, run: Run) -> SqlResult<Vec<(BodyId, Vec<u8>)>> {
    if !is_narrow(run) {
        return Err(segment::unreadable());
    }
    let query = "SELECT id, data FROM body WHERE id BETWEEN ? AND ? ORDER BY id";
    sql.all(query, [run.first, run.last], |row| Ok((row.get(0)?, row.get(1)?)))
}

pub fn indexed_through(sql: Sql) -> SqlResult<BodyId> {
    Ok(sql.value("SELECT max(last) FROM segment", [])?.unwrap_or_default())
}

fn last_body(sql: Sql) -> SqlResult<BodyId> {
    Ok(sql.value("SELECT max(id) FROM body", [])?.unwrap_or_default())
}

pub fn clear(sql: Sql) -> SqlResult<()> {
    sql.run("DELETE FROM word_page", [])?;
    sql.run("DELETE FROM segment", []).map(drop)
}

fn is_narrow(run: Run) -> bool {
    run.last.saturating_sub(run.first) < WIDEST
}

/// `earlier` and `later` as one run, if that is within a segment's limits.
fn joined(earlier: Run, later: Run) -> Option<Run> {
    let run = Run { first: earlier.first, last: later.last, bytes: earlier.bytes.saturating_add(later.bytes) };
    (run.bytes <= SEGMENT_BYTES && is_narrow(run)).then_some(run)
}

/// As many of the bodies past `after` as one segment holds.
fn next_run(sql: Sql, after: BodyId, through: BodyId) -> SqlResult<Option<Run>> {
    let query = "SELECT body.id, body.id, coalesce(bytes, 0) FROM body LEFT JOIN node USING (session, seq)
                 WHERE body.id > ? AND body.id <= ? ORDER BY body.id";
    let mut run = None;
    sql.each(query, [after, through], |row| {
        let body = Run::read(row)?;
        let longer = run.map_or(Some(body), |run| joined(run, body));
        run = longer.or(run);
        Ok(longer.is_some())
    })?;
    Ok(run)
}

/// Each turn would add a segment. Taking in those of like size keeps them few, and reads each body only a few times.
fn with_small_segments(sql: Sql, mut run: Run) -> SqlResult<Run> {
    for earlier in segment::all(sql)?.into_iter().rev() {
        match joined(earlier, run) {
            Some(longer) if earlier.bytes <= run.bytes.saturating_mul(2) => run = longer,
            _ => break,
        }
    }
    Ok(run)
}

fn save_if_it_fits(sql: Sql, segment: &Segment) -> SqlResult<bool> {
    let fits = fits(sql, segment)?;
    if fits {
        segment.save(sql)?;
    }
    Ok(fits)
}

/// Since its bodies were read, gc may have erased some, a repair may have emptied the index before them, and another
/// process may have indexed past them.
fn fits(sql: Sql, segment: &Segment) -> SqlResult<bool> {
    let query = "SELECT ?3 = (SELECT count(*) FROM body WHERE id BETWEEN ?1 AND ?2)
        AND NOT EXISTS (SELECT 1 FROM body WHERE id < ?1 AND id > (SELECT coalesce(max(last), 0) FROM segment WHERE last < ?1))
        AND NOT EXISTS (SELECT 1 FROM segment WHERE last > ?2 AND first <= ?2)";
    Ok(sql.value(query, [segment.run.first, segment.run.last, segment.bodies])? == Some(true))
}

/// Whether the index has every body that it claims to have reached, and can be read.
pub fn is_sound(sql: Sql) -> SqlResult<bool> {
    let mut covered = 0;
    for run in segment::all(sql)? {
        let query = "SELECT NOT EXISTS (SELECT 1 FROM body WHERE id > ?1 AND id < ?2)
            AND (SELECT count(*) FROM body WHERE id BETWEEN ?2 AND ?3) <= (SELECT bodies FROM segment WHERE last = ?3)
            AND ?3 <= (SELECT seq FROM sqlite_sequence WHERE name = 'body')";
        if run.first <= covered || !is_narrow(run) || sql.value(query, [covered, run.first, run.last])? != Some(true) {
            return Ok(false);
        }
        covered = run.last;
    }
    segment::are_sound(sql)
}
