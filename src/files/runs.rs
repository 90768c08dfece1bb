//! Changes to one path, taken together. A *run* is some that follow each other with no outside edit between them.

use std::borrow::Cow;

use super::Files;
use super::entry::{Change, Entry};
use super::merge::{self, OnOverlap};
use crate::{BlobHash, Result};

/// What a path is or could be, with its content if the record may not have that.
#[derive(Clone, Debug)]
pub struct Draft {
    pub entry: Entry,
    pub bytes: Option<Vec<u8>>,
}

/// What some changes come to, without the outside edits between them.
#[derive(Clone, Debug)]
pub struct Sum {
    pub before: Entry,
    pub after: Draft,
    pub runs: usize,
    /// Whether an outside edit could not be left out, because a later change built on it.
    pub has_overlap: bool,
}

/// How a file stands to a [`Sum`] that it should hold.
pub enum Presence {
    Present,
    /// With the file as it would be with that back in it.
    Gone(Draft),
    /// As `Gone`, and other text has taken its place.
    Overwritten(Draft),
}

impl From<Entry> for Draft {
    fn from(entry: Entry) -> Self {
        Self { entry, bytes: None }
    }
}

impl Draft {
    fn file(bytes: Vec<u8>, mode: u16) -> Self {
        Self { entry: Entry::File { hash: BlobHash::of(&bytes), mode }, bytes: Some(bytes) }
    }
}

/// Each run of `items`, and it as one change.
pub fn runs<T>(items: &[T], change: impl Fn(&T) -> &Change + Copy) -> impl Iterator<Item = (Change, &[T])> {
    let runs = items.chunk_by(move |earlier, later| change(earlier).after == change(later).before);
    runs.map(move |run| (Change { after: change(&run[run.len() - 1]).after, ..change(&run[0]).clone() }, run))
}

impl Files {
    pub(super) fn bytes_of<'a>(&self, draft: &'a Draft) -> Result<Cow<'a, [u8]>> {
        draft
            .bytes
            .as_deref()
            .map_or_else(|| self.content(draft.entry).map(Cow::Owned), |bytes| Ok(Cow::Borrowed(bytes)))
    }

    /// `file` with `change` merged in, and whether they overlapped. `None` if that cannot be done as text.
    pub(super) fn merged(&self, change: &Change, file: &Draft, on_overlap: OnOverlap) -> Result<Option<(Draft, bool)>> {
        let entries = [change.before, file.entry, change.after];
        let mode_of = |entry| if let Entry::File { mode, .. } = entry { Some(mode) } else { None };
        let mode = match entries.map(mode_of) {
            [Some(old), Some(own), Some(new)] => with_changed_bits(own, old, new),
            // Marks can show a file that one side lacks.
            [old, own, new]
                if on_overlap == OnOverlap::Mark
                    && entries.iter().all(|it| mode_of(*it).is_some() || *it == Entry::Absent) =>
            {
                own.or(new).or(old).unwrap_or_default()
            }
            _ => return Ok(None),
        };
        if let [Some(old), Some(own), Some(new)] = entries.map(Entry::content) {
            if own == old {
                return Ok(Some((Entry::File { hash: new, mode }.into(), false)));
            } else if own == new || new == old {
                return Ok(Some((Draft { entry: Entry::File { hash: own, mode }, bytes: file.bytes.clone() }, false)));
            }
        }
        let (base, theirs) = (self.content(change.before)?, self.content(change.after)?);
        let merged = merge::merge(&base, &self.bytes_of(file)?, &theirs, on_overlap);
        Ok(merged.map(|merged| (Draft::file(merged.bytes, mode), merged.has_overlap)))
    }

    /// `changes` are of one path, in order, and there is at least one.
    pub(super) fn sum(&self, changes: &[Change]) -> Result<Sum> {
        let first = changes[0].before;
        let mut sum = Sum { before: first, after: first.into(), runs: 0, has_overlap: false };
        for (run, _) in runs(changes, |change| change) {
            sum.runs += 1;
            let (after, has_overlap) = match sum.after.entry {
                entry if entry == run.before || entry == run.after => (run.after.into(), false),
                _ if run.before == run.after => continue,
                _ => self.merged(&run, &sum.after, OnOverlap::Force)?.unwrap_or((run.after.into(), true)),
            };
            (sum.after, sum.has_overlap) = (after, sum.has_overlap || has_overlap);
        }
        Ok(sum)
    }

    pub(super) fn presence(&self, sum: &Sum, file: &Draft) -> Result<Presence> {
        let [before, after, now] = [sum.before, sum.after.entry, file.entry].map(Entry::without_folder);
        if now == after || before == after {
            return Ok(Presence::Present);
        }
        let lacking = if now == before || now == Entry::Absent { Presence::Gone } else { Presence::Overwritten };
        let whole = || lacking(sum.after.clone());
        let (Entry::File { mode: new, .. }, Entry::File { mode: own, .. }) = (after, now) else { return Ok(whole()) };
        // Git and editors make a new file with permissions of their own.
        let mode = if let Entry::File { mode: old, .. } = before { with_changed_bits(own, old, new) } else { own };
        let bytes = self.bytes_of(file)?;
        let merged = match after.content() == now.content() || after.content() == before.content() {
            true => merge::Merged { bytes: bytes.to_vec(), has_overlap: false },
            false => match merge::bring_back(&self.content(before)?, &self.bytes_of(&sum.after)?, &bytes) {
                Some(merged) => merged,
                None => return Ok(whole()),
            },
        };
        Ok(match merged {
            merge::Merged { bytes: same, .. } if *same == *bytes && mode == own => Presence::Present,
            merge::Merged { bytes, has_overlap: false } => Presence::Gone(Draft::file(bytes, mode)),
            merge::Merged { bytes, has_overlap: true } => Presence::Overwritten(Draft::file(bytes, mode)),
        })
    }
}

/// `own` with the permissions that changed from `old` to `new`.
fn with_changed_bits(own: u16, old: u16, new: u16) -> u16 {
    own & !(old ^ new) | new & (old ^ new)
}
