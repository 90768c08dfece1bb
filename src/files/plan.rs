//! Working a restore out in memory, one path at a time, from what is on the disk now.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::choose::{Chosen, DirectedChange, PathChanges};
use super::entry::{Change, Entry, Key, SkipReason, Skipped, folders_of, path_of};
use super::look::LookupCache;
use super::merge::{self, OnOverlap};
use super::report::{Conflict, ConflictReason, Report, Restored};
use super::runs::{Draft, Presence, runs};
use super::steps::ChangeId;
use super::{Files, content};
use crate::tree::spelled;
use crate::{BlobHash, Result, disk};

const MOST_CONFLICTS_SHOWN: usize = 50;
const LONGEST_DIFF_BYTES: usize = 16 << 10;

/// What becomes of a file's outside edits, from the least to the most that a user has to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Treatment {
    /// It has none.
    Exact,
    Merged,
    Marked,
    Forced,
}

spelled!(Treatment { Exact => "exact", Merged => "merged", Marked => "marked", Forced => "forced" });

#[derive(Clone, Copy)]
struct Planned {
    now: Entry,
    wanted: Entry,
    treatment: Treatment,
}

/// What a path should become, or why it cannot.
type Verdict = Result<(Draft, Treatment), ConflictReason>;

pub struct Plan<'a> {
    files: &'a Files,
    pub chosen: &'a Chosen,
    on_overlap: OnOverlap,
    lookups: LookupCache,
    paths: BTreeMap<Key, Planned>,
    /// Content that is not in the record: outside edits, and merges with them.
    unstored: HashMap<BlobHash, Vec<u8>>,
    /// Versions, with outside edits in them, that a path was to pass through and will not.
    passed_over: HashSet<BlobHash>,
    pub skipped: BTreeMap<Key, SkipReason>,
    pub conflicts: BTreeMap<Key, ConflictReason>,
    /// The files that will lack a change which they should hold, each with whether other text is in its place.
    pub gone: BTreeMap<Key, bool>,
}

impl<'a> Plan<'a> {
    /// A path with a conflict is planned to stay as it is.
    pub fn new(files: &'a Files, chosen: &'a Chosen, on_overlap: OnOverlap) -> Result<Self> {
        let (lookups, paths, unstored, passed_over, skipped, conflicts, gone) = Default::default();
        let mut plan =
            Self { files, chosen, on_overlap, lookups, paths, unstored, passed_over, skipped, conflicts, gone };
        for (key, course) in &chosen.paths {
            if let Some(reason) = course.shifts.iter().find_map(|shift| shift.change.unknown()) {
                plan.skipped.insert(key.clone(), reason);
                continue;
            }
            if !course.shifts.is_empty() {
                plan.shift(key, course)?;
            }
            if !plan.skipped.contains_key(key) && !plan.conflicts.contains_key(key) {
                plan.expect(key, &course.expected)?;
                plan.expect(key, &course.carried)?;
            }
        }
        plan.keep_moved_edits();
        plan.fit_folders()?;
        for key in plan.conflicts.keys() {
            plan.paths.remove(key);
        }
        Ok(plan)
    }

    fn planned(&mut self, key: &[u8]) -> Result<Planned> {
        if let Some(planned) = self.paths.get(key) {
            return Ok(*planned);
        }
        let sight = self.files.look(key, &mut self.lookups);
        if let Some(hash) = sight.entry.content()
            && !self.files.read_record(|sql| content::has(sql, hash))?
        {
            self.unstored.insert(hash, sight.bytes);
        }
        let planned = Planned { now: sight.entry, wanted: sight.entry, treatment: Treatment::Exact };
        self.paths.insert(key.to_owned(), planned);
        Ok(planned)
    }

    fn draft(&self, entry: Entry) -> Draft {
        Draft { entry, bytes: entry.content().and_then(|hash| self.unstored.get(&hash)).cloned() }
    }

    pub fn bytes(&self, entry: Entry) -> Result<Vec<u8>> {
        self.draft(entry).bytes.map_or_else(|| self.files.content(entry), Ok)
    }

    fn decide(&mut self, key: &[u8], Draft { entry, bytes }: Draft, treatment: Treatment) {
        self.unstored.extend(entry.content().zip(bytes));
        if let Some(planned) = self.paths.get_mut(key) {
            (planned.wanted, planned.treatment) = (entry, treatment.max(planned.treatment));
        }
    }

    fn shift(&mut self, key: &Key, course: &PathChanges) -> Result<()> {
        let now = self.planned(key)?.now;
        if let Some(reason) = now.unknown() {
            self.skipped.insert(key.clone(), reason);
            return Ok(());
        }
        let mut verdict = self.follow(key, course, OnOverlap::Refuse)?;
        if let Err(reason) = verdict {
            // However it came to be so.
            if course.shifts.last().is_some_and(|last| last.change.after == now) {
                let versions = course.shifts.iter().filter_map(|shift| shift.change.after.content());
                self.passed_over
                    .extend(versions.filter(|hash| Some(*hash) != now.content() && *hash != BlobHash::of(b"")));
                return Ok(());
            }
            if self.on_overlap != OnOverlap::Refuse {
                verdict = self.follow(key, course, self.on_overlap)?;
            }
            if reason == ConflictReason::OnlyCopy
                && verdict.as_ref().is_ok_and(|(draft, _)| draft.entry.content().is_none())
            {
                self.skipped.insert(key.clone(), SkipReason::OnlyCopy);
                return Ok(());
            }
        }
        match verdict {
            Ok((draft, treatment)) => self.decide(key, draft, treatment),
            Err(reason) => drop(self.conflicts.insert(key.clone(), reason)),
        }
        Ok(())
    }

    /// Taking back a move deletes its destination, which loses the edits in it unless the source gets them again.
    fn keep_moved_edits(&mut self) {
        let drops_edits = |DirectedChange { change, .. }: &DirectedChange| {
            change.after == Entry::Absent
                && change.before.content().is_some_and(|hash| self.passed_over.contains(&hash))
        };
        for (key, _) in self.chosen.paths.iter().filter(|(_, course)| course.shifts.iter().any(drops_edits)) {
            let is_losing = |it: &&mut Planned| it.now != it.wanted && it.now.content().is_some();
            match self.paths.get_mut(key).filter(is_losing) {
                Some(planned) if self.on_overlap == OnOverlap::Force => planned.treatment = Treatment::Forced,
                Some(_) => _ = self.conflicts.insert(key.clone(), ConflictReason::Edited),
                None => {}
            }
        }
    }

    /// Makes the shifts a run at a time, so that a thousand edits of one file are one merge.
    fn follow(&mut self, key: &[u8], course: &PathChanges, on_overlap: OnOverlap) -> Result<Verdict> {
        let now = self.planned(key)?.now;
        let (mut file, mut treatment) = (self.draft(now), Treatment::Exact);
        let is_forced = on_overlap == OnOverlap::Force;
        // Whatever the other runs say, the only copy is at stake.
        let is_only_copy = |(run, shifts): (Change, &[_])| {
            run.before != run.after
                && shifts.iter().any(|shift: &DirectedChange| shift.doubt == Some(ConflictReason::OnlyCopy))
        };
        if now.content().is_some() && runs(&course.shifts, |shift| &shift.change).any(is_only_copy) {
            if !is_forced {
                return Ok(Err(ConflictReason::OnlyCopy));
            }
            treatment = Treatment::Forced;
        }
        for (run, shifts) in runs(&course.shifts, |shift| &shift.change) {
            if run.before == run.after || file.entry == run.after {
                continue;
            }
            if !run.has_content() {
                file.entry = folder_after(&run, file.entry);
                continue;
            }
            if shifts.iter().any(|shift| shift.doubt == Some(ConflictReason::Uncertain)) {
                if !is_forced {
                    return Ok(Err(ConflictReason::Uncertain));
                }
                treatment = Treatment::Forced;
            }
            if file.entry == run.before || file.entry.is_folder() && run.before.is_folder() {
                file = run.after.into();
                continue;
            }
            if file.entry.is_folder() || self.is_below_a_file(key)? {
                return Ok(Err(ConflictReason::Blocked));
            }
            // A file that differs only in its permissions holds no edit to lose.
            let is_unedited = file.entry.content().is_some() && file.entry.content() == run.before.content();
            let (merged, how) = match self
                .files
                .merged(&run, &file, on_overlap)
                .map(|merged| merged.filter(|_| !is_unedited || run.after.content().is_some()))?
            {
                Some((merged, false)) => (merged, Treatment::Merged),
                Some((merged, true)) => (merged, if is_forced { Treatment::Forced } else { Treatment::Marked }),
                None if is_unedited => (run.after.into(), Treatment::Exact),
                None if is_forced => (run.after.into(), Treatment::Forced),
                None => return Ok(Err(ConflictReason::Edited)),
            };
            (file, treatment) = (merged, treatment.max(how));
        }
        Ok(Ok((file, treatment)))
    }

    /// Checks that the file will hold `expected`, and if it is forced brings back what it lacks.
    fn expect(&mut self, key: &Key, expected: &[Change]) -> Result<()> {
        if !expected.iter().any(Change::has_content) || expected.iter().any(|change| change.unknown().is_some()) {
            return Ok(());
        }
        let is_one_run = runs(expected, |change| change).nth(1).is_none();
        let last = expected[expected.len() - 1].after;
        if is_one_run && !self.paths.contains_key(key) && self.files.unchanged(key)? == Some(last) {
            return Ok(());
        }
        let planned = self.planned(key)?;
        if let Some(reason) = planned.wanted.unknown() {
            self.skipped.insert(key.clone(), reason);
            return Ok(());
        }
        let (draft, is_overwritten) =
            match self.files.presence(&self.files.sum(expected)?, &self.draft(planned.wanted))? {
                Presence::Present => return Ok(()),
                Presence::Gone(draft) => (draft, false),
                Presence::Overwritten(draft) => (draft, true),
            };
        if self.on_overlap == OnOverlap::Force && !planned.wanted.is_folder() {
            self.decide(key, draft, if is_overwritten { Treatment::Forced } else { Treatment::Exact });
        } else if planned.treatment != Treatment::Marked {
            self.gone.insert(key.clone(), is_overwritten);
        }
        Ok(())
    }

    fn is_below_a_file(&mut self, key: &[u8]) -> Result<bool> {
        for folder in folders_of(key) {
            if !matches!(self.planned(folder)?.wanted, Entry::Folder(_) | Entry::Absent) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes the folders that are needed, and keeps those that will not be empty.
    fn fit_folders(&mut self) -> Result<()> {
        let changing: Vec<Change> = self.changes().collect();
        // Deepest first, so that a folder is judged after all that is in it.
        for Change { key, before, after } in changing.into_iter().rev() {
            if before.is_folder() && !after.is_folder() && !self.will_be_empty(&key) {
                if self.paths[&key].wanted.content().is_some() {
                    self.conflicts.insert(key.clone(), ConflictReason::Blocked);
                }
                self.decide(&key, before.into(), Treatment::Exact);
            }
            let wanted = self.paths[&key].wanted;
            if wanted == Entry::Absent || wanted == before {
                continue;
            }
            if !self.is_below_a_file(&key)? {
                for folder in folders_of(&key) {
                    let Planned { now, wanted, .. } = self.planned(folder)?;
                    if !wanted.is_folder() {
                        self.decide(
                            folder,
                            if now.is_folder() { now } else { Entry::Folder(0) }.into(),
                            Treatment::Exact,
                        );
                    }
                }
            } else if wanted.is_folder() {
                self.decide(&key, before.into(), Treatment::Exact);
            } else {
                self.conflicts.insert(key, ConflictReason::Blocked);
            }
        }
        // On a disk that ignores case, another spelling has to go before this one can come.
        for Change { key, .. } in Vec::from_iter(self.changes().filter(|change| change.before == Entry::Absent)) {
            let other = self.files.as_spelled(&key, &mut self.lookups);
            let is_there = other != key && self.files.root.join(path_of(&other)).symlink_metadata().is_ok();
            if is_there && self.paths.get(&other).is_none_or(|planned| planned.wanted != Entry::Absent) {
                self.conflicts.insert(key, ConflictReason::Blocked);
            }
        }
        Ok(())
    }

    fn will_be_empty(&self, folder: &[u8]) -> bool {
        let will_go = |entry: std::fs::DirEntry| {
            let key = [folder, b"/", entry.file_name().as_encoded_bytes()].concat();
            self.paths.get(&key).is_some_and(|planned| planned.wanted == Entry::Absent)
                && !self.conflicts.contains_key(&key)
        };
        std::fs::read_dir(self.files.root.join(path_of(folder)))
            .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(will_go)))
    }

    /// What has to be written, a folder before what is in it.
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        let changing = self.paths.iter().filter(|(_, planned)| planned.now != planned.wanted);
        changing.map(|(key, planned)| Change { key: key.clone(), before: planned.now, after: planned.wanted })
    }

    pub fn treatment(&self, key: &[u8]) -> Treatment {
        self.paths.get(key).map_or(Treatment::Exact, |planned| planned.treatment)
    }

    /// The changes that this makes or takes back. An only copy stays on disk, and so stays out of step.
    pub fn marks(&self) -> impl Iterator<Item = (ChangeId, bool)> {
        let courses = self.chosen.paths.iter().filter(|(key, _)| self.skipped.get(*key) != Some(&SkipReason::OnlyCopy));
        courses.flat_map(|(_, course)| course.marks.iter().copied())
    }

    pub fn report(&mut self) -> Result<Report> {
        let mut conflicts = Vec::new();
        for (key, reason) in self.conflicts.clone() {
            let is_shown = conflicts.len() < MOST_CONFLICTS_SHOWN
                && matches!(reason, ConflictReason::Edited | ConflictReason::Uncertain);
            let diff = if is_shown { self.forcing(&key)? } else { String::new() };
            conflicts.push(Conflict { path: path_of(&key).to_owned(), reason, diff });
        }
        let unrecorded = self.chosen.unrecorded.clone();
        Ok(Report {
            applied: false,
            refused: !conflicts.is_empty() || !unrecorded.is_empty() && self.on_overlap != OnOverlap::Force,
            changed: self.changes().filter_map(|change| Restored::new(&change, self.treatment(&change.key))).collect(),
            skipped: self.skipped.iter().map(|(key, reason)| Skipped::new(key, *reason)).collect(),
            gone: self.gone.keys().map(|key| path_of(key).to_owned()).collect(),
            git: self.chosen.git.clone(),
            conflicts,
            unrecorded,
        })
    }

    /// What forcing would do to a file that conflicts.
    fn forcing(&mut self, key: &Key) -> Result<String> {
        let Some(course) = self.chosen.paths.get(key) else { return Ok(String::new()) };
        let Ok((forced, _)) = self.follow(key, course, OnOverlap::Force)? else { return Ok(String::new()) };
        let now = self.planned(key)?.now;
        let (now, forced) = (self.bytes(now)?, self.files.bytes_of(&forced)?);
        if !merge::is_text(&now) || !merge::is_text(&forced) {
            return Ok(String::new());
        }
        let diff = disk::unified_diff(&now, &forced);
        let end = memchr::memrchr(b'\n', &diff[..diff.len().min(LONGEST_DIFF_BYTES)]).map_or(0, |end| end + 1);
        Ok(String::from_utf8_lossy(&diff[..end]).into_owned() + if end < diff.len() { "…\n" } else { "" })
    }
}

/// What is at a path after `change`, which is about a folder alone. Whatever else has come there stays.
fn folder_after(change: &Change, now: Entry) -> Entry {
    match (change.before, change.after, now) {
        (Entry::Folder(_), Entry::Absent, Entry::Folder(_)) | (Entry::Absent, Entry::Folder(_), Entry::Absent) => {
            change.after
        }
        (Entry::Folder(old), Entry::Folder(1..), Entry::Folder(own)) if old == own => change.after,
        _ => now,
    }
}
