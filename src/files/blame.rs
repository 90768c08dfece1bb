//! Which reply wrote each line of a file.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use rusqlite::params;

use super::entry::{Entry, Key, path_of};
use super::matching::Credits;
use super::steps::{ContentSource, Recorded, Step, StepId, select_changes, select_steps};
use super::{Files, content, merge, project_of};
use crate::disk::{self, changed_lines, lines};
use crate::tree::spelled;
use crate::{BlobHash, Error, NodeId, Result, SessionId, SessionView, Timestamp};

/// How many of the files that a step deleted are compared with one that it made.
const MOST_RENAME_CANDIDATES: usize = 30;
/// How far from a short line one is looked for that says who wrote it.
const NEIGHBOURS: usize = 16;

/// A line of a file as it is now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlamedLine {
    /// With its line end.
    pub text: Vec<u8>,
    /// `None` if no recorded step wrote it, and no logged edit matches it.
    pub author: Option<Author>,
}

/// The reply whose call wrote a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Author {
    /// A session that has the reply.
    pub session: SessionId,
    /// The reply.
    pub node: NodeId,
    /// How that is known.
    pub evidence: Evidence,
}

/// What says that a reply wrote a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Evidence {
    /// The file was seen before and after its call.
    Recorded,
    /// Its call, as an agent logged it, added the same line to a file of that path.
    Log,
}
spelled!(Evidence { Recorded => "recorded", Log => "log" });

/// A version of a file whose lines are to be credited.
pub(super) struct Subject<'a> {
    pub key: &'a [u8],
    pub text: &'a [u8],
    /// When it was committed, unless it is the file as it is now.
    pub until: Option<Timestamp>,
}

/// Lines of some version of a file, in order, each with its index among the lines that are being blamed.
type Traced = Vec<(usize, usize)>;
/// With when its step began.
pub(super) type Dated = (Author, Timestamp);

impl Files {
    /// Each line of the file at `path`, with the reply that last wrote it: in `session`, or in any.
    ///
    /// A rename, a stash and whatever came from a commit give no line a new author.
    pub fn blame(&self, path: &Path, session: Option<&SessionView>) -> Result<Vec<BlamedLine>> {
        self.blame_lines(path, 0..usize::MAX, session)
    }

    /// As [`blame`](Self::blame), for those of these lines, from 0, that the file has.
    pub fn blame_lines(
        &self,
        path: &Path,
        wanted: Range<usize>,
        session: Option<&SessionView>,
    ) -> Result<Vec<BlamedLine>> {
        let real = self.root.join(path).canonicalize().map_err(Error::at(path))?;
        let now = disk::open(&real).and_then(|file| disk::read(file, content::FILE_BYTES)).map_err(Error::at(path))?;
        if !merge::is_text(&now) {
            return Err(Error::Invalid(format!("{} is not text, so it has no lines to blame", path.display())));
        }
        let key = real.strip_prefix(&self.root).unwrap_or(&real).as_os_str().as_encoded_bytes();
        self.blamed(&Subject { key, text: &now, until: None }, wanted, session)
    }

    pub(super) fn blamed(
        &self,
        subject: &Subject,
        wanted: Range<usize>,
        session: Option<&SessionView>,
    ) -> Result<Vec<BlamedLine>> {
        let length = lines::split(subject.text).count();
        let wanted = wanted.start..wanted.end.min(length);
        // A short line is credited with its neighbours, which may not have been asked for.
        let start = wanted.start.saturating_sub(NEIGHBOURS);
        let around = Vec::from_iter(start..(wanted.end + NEIGHBOURS).min(length));
        let traced = self.traced(subject, &Vec::from_iter(wanted.clone()), session)?;
        let traced = around.iter().map(|line| *traced.get(line.checked_sub(wanted.start)?)?).collect();
        let authors = self.matched(subject, &around, traced, session)?.into_iter().skip(wanted.start - start);
        let texts = lines::split(subject.text).skip(wanted.start).take(wanted.len());
        Ok(texts.zip(authors).map(|(text, author)| BlamedLine { text: text.to_vec(), author }).collect())
    }

    /// For each of these lines, which are in order.
    pub(super) fn authors(
        &self,
        subject: &Subject,
        wanted: &[usize],
        session: Option<&SessionView>,
    ) -> Result<Vec<Option<Author>>> {
        self.matched(subject, wanted, self.traced(subject, wanted, session)?, session)
    }

    fn traced(&self, subject: &Subject, wanted: &[usize], session: Option<&SessionView>) -> Result<Vec<Option<Dated>>> {
        let until = subject.until.map_or(i64::MAX, Timestamp::as_microsecond);
        let writers =
            self.trace(subject.key.to_owned(), subject.text, wanted.iter().copied().zip(0..).collect(), until)?;
        let mut authors = HashMap::new();
        for step in writers.values().collect::<HashSet<_>>() {
            authors.insert(step, self.author(*step, session)?);
        }
        Ok((0..wanted.len()).map(|index| writers.get(&index).and_then(|step| authors[step])).collect())
    }

    fn matched(
        &self,
        subject: &Subject,
        wanted: &[usize],
        traced: Vec<Option<Dated>>,
        session: Option<&SessionView>,
    ) -> Result<Vec<Option<Author>>> {
        let texts = Vec::from_iter(lines::split(subject.text));
        let mut credits = Credits::new(wanted.iter().map(|line| (*line, texts[*line])), traced);
        self.match_steps(subject.key, &mut credits, subject.until, session)?;
        self.match_logs(subject.key, &mut credits, subject.until.unwrap_or(Timestamp::MAX), session)?;
        Ok(credits.into_authors())
    }

    /// Follows `open`, which are lines of `now`, back through the steps. Returns the step that wrote each.
    fn trace(&self, mut key: Key, now: &[u8], mut open: Traced, until: i64) -> Result<HashMap<usize, StepId>> {
        let mut writers = HashMap::new();
        let (mut hash, mut text, mut traced) = (Some(BlobHash::of(now)), now.to_vec(), open.clone());
        let mut before_step = StepId::MAX;
        let mut history = self.authored(&key, before_step, until)?;
        let mut names = HashSet::from([key.clone()]);
        while !open.is_empty() {
            let Some(Recorded { id: (step, _), change, .. }) = history.pop() else {
                // The user may have renamed it.
                let Some(former) = self.former_name(&key, hash, before_step)?.filter(|name| names.insert(name.clone()))
                else {
                    break;
                };
                (history, key) = (self.authored(&former, before_step, until)?, former);
                continue;
            };
            // An outside edit lies between, or this step is from another line of work.
            if change.after.content() != hash {
                text = self.content(change.after)?;
                traced = trace_back(&text, now, &open).0;
            }
            let mut before = change.before;
            if let Some((former, entry)) = self.renamed_from(step, &change.key, (change.before, change.after), &text)? {
                (history, before, key) = (self.authored(&former, step, until)?, entry, former);
            }
            let earlier = self.content(before)?;
            let written;
            (traced, written) = trace_back(&earlier, &text, &traced);
            if !written.is_empty() {
                writers.extend(written.into_iter().map(|index| (index, step)));
                open.retain(|(_, index)| !writers.contains_key(index));
            }
            (hash, text, before_step) = (before.content(), earlier, step);
        }
        Ok(writers)
    }

    /// The changes to `key` before a step and a time that may have written lines of the file here, oldest first.
    /// They go by time, since a sync brings steps in late.
    fn authored(&self, key: &[u8], before: StepId, until: i64) -> Result<Vec<Recorded>> {
        const ELSEWHERE: &str = "SELECT max(is_on_disk) FROM file_applied WHERE step = ? AND place = ?";
        let query = select_changes!(
            "path = ?2 AND ((SELECT began FROM file_step WHERE id = step), step)
                           < (coalesce((SELECT began FROM file_step WHERE id = ?3), ?4), ?3)
             ORDER BY (SELECT began FROM file_step WHERE id = step), step, place"
        );
        let all = self.read_record(|sql| sql.all(query, params![self.name, key, before, until], Recorded::read))?;
        let mut seen = HashSet::new();
        let mut authored = Vec::new();
        for recorded in all {
            let Recorded { id: (step, place), change, origin, is_on_disk } = &recorded;
            let counts = match is_on_disk {
                Some(is_on_disk) => *is_on_disk,
                // It may have come here by a merge, unless it was taken back where it was made.
                None => {
                    self.read_record(|sql| sql.value(ELSEWHERE, params![step, place]))? != Some(false)
                        && self.is_of_project(*step)?
                }
            };
            if !counts || change.unknown().is_some() {
                continue;
            }
            // Bringing an earlier version back writes nothing.
            let is_new = change.after.content().is_some_and(|hash| !seen.contains(&hash));
            seen.extend(change.before.content());
            if is_new && !matches!(origin, ContentSource::Commit | ContentSource::Stash) {
                authored.push(recorded);
            }
        }
        Ok(authored)
    }

    /// A store that is not a project's own has the steps of other projects too, with the same paths.
    pub(super) fn is_of_project(&self, step: StepId) -> Result<bool> {
        if self.store.path().and_then(project_of).is_some() {
            return Ok(true);
        }
        let Some((author, _)) = self.author(step, None)? else { return Ok(false) };
        let shared = |folder: &Path| Some(disk::Repository::around(folder)?.common_folder);
        let workspace = self.store.view(author.session)?.info()?.workspace;
        Ok(workspace.is_none_or(|it| it == self.root || shared(&it).is_some_and(|git| shared(&self.root) == Some(git))))
    }

    /// The file that `step` deleted to make the one at `key`, whose content is `text`, and what that file was.
    pub(super) fn renamed_from(
        &self,
        step: StepId,
        key: &[u8],
        (before, after): (Entry, Entry),
        text: &[u8],
    ) -> Result<Option<(Key, Entry)>> {
        let mut deleted = self.changes_of(step)?;
        deleted.retain(|it| it.change.after.content().is_none() && it.change.before.content().is_some());
        if let Some(same) = deleted.iter().find(|it| it.change.before.content() == after.content()) {
            return Ok(Some((same.change.key.clone(), same.change.before)));
        }
        deleted.sort_by_key(|it| path_of(&it.change.key).file_name() != path_of(key).file_name());
        // As git has it, at least half of the lines stay.
        let mut best = (lines::split(text).count() as i64 / 2 + 1, None);
        for Recorded { change, .. } in
            deleted.into_iter().take(MOST_RENAME_CANDIDATES).filter(|_| before == Entry::Absent)
        {
            let former = self.content(change.before)?;
            let [added, _] = merge::count_lines(&former, text);
            if added < best.0 && merge::is_text(&former) {
                best = (added, Some((change.key, change.before)));
            }
        }
        Ok(best.1)
    }

    /// A path that has gone, at which a step left the content `hash`, or what a scan first found at `key`.
    fn former_name(&self, key: &[u8], hash: Option<BlobHash>, before: StepId) -> Result<Option<Key>> {
        const FIRST: &str = "SELECT entry FROM version WHERE folder = ? AND path = ? ORDER BY tick LIMIT 1";
        const PATHS: &str =
            "SELECT path FROM file_change WHERE substr(after, 4) IN (?, ?) AND step < ? ORDER BY step DESC";
        let Some(hash) = hash else { return Ok(None) };
        let first: Option<Entry> = self.cache.read(|sql| sql.value(FIRST, params![self.folder, key]))?;
        let first = first.and_then(Entry::content).unwrap_or(hash);
        let paths: Vec<Key> = self.read_record(|sql| sql.values(PATHS, params![hash.0, first.0, before]))?;
        Ok(paths.into_iter().find(|path| self.has_gone(path_of(path))))
    }

    pub(super) fn author(&self, step: StepId, session: Option<&SessionView>) -> Result<Option<Dated>> {
        let Some(Step { node, session: maker, began, .. }) =
            self.read_record(|sql| sql.first(select_steps!("AND id = ?"), [step], Step::read))?
        else {
            return Ok(None);
        };
        let keeper = match session {
            Some(session) => session.depths(&[node], None)?.contains_key(&node).then_some(session.id()),
            None => self.store.keepers(&[(maker, node)])?[0],
        };
        let began = Timestamp::from_microsecond(began).unwrap_or_default();
        Ok(keeper.map(|session| (Author { session, node, evidence: Evidence::Recorded }, began)))
    }
}

/// Carries `traced` from `newer` over to `older`. Also returns the indexes of the lines that `older` lacks.
fn trace_back(older: &[u8], newer: &[u8], traced: &Traced) -> (Traced, Vec<usize>) {
    let changes = if traced.is_empty() { Vec::new() } else { changed_lines(older, newer) };
    let (mut carried, mut lacking) = (Vec::new(), Vec::new());
    for &(line, index) in traced {
        match changes[..changes.partition_point(|(_, new)| new.start <= line)].last() {
            Some((_, new)) if new.contains(&line) => lacking.push(index),
            Some((old, new)) => carried.push((line - new.end + old.end, index)),
            None => carried.push((line, index)),
        }
    }
    (carried, lacking)
}
