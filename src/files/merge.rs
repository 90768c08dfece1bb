//! Three-way merges of text, by lines.

use std::collections::HashSet;
use std::ops::Range;

use crate::disk::{changed_lines, lines};

const MARK_OURS: &[u8] = b"<<<<<<< yours\n";
const MARK_BETWEEN: &[u8] = b"=======\n";
const MARK_THEIRS: &[u8] = b">>>>>>> recorded\n";

/// What a restore does where an outside edit overlaps a step's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnOverlap {
    /// It changes nothing at all. Edits that only touch count too.
    #[default]
    Refuse,
    /// It takes the recorded side there, and keeps the file's other edits.
    Force,
    /// It writes both sides between conflict marks, as git does.
    Mark,
}

pub struct Merged {
    pub bytes: Vec<u8>,
    pub has_overlap: bool,
}

/// Some lines of the base, and what one side has in their place.
struct Hunk {
    old: Range<usize>,
    new: Vec<u8>,
    is_ours: bool,
}

pub fn is_text(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_none()
}

pub fn has_marks(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, MARK_THEIRS.trim_ascii_end()).is_some()
}

/// How many lines were added, and how many removed.
pub fn count_lines(before: &[u8], after: &[u8]) -> [i64; 2] {
    if !is_text(before) || !is_text(after) {
        return [0, 0];
    }
    let add = |[added, removed]: [i64; 2], (old, new): (Range<usize>, Range<usize>)| {
        [added + new.len() as i64, removed + old.len() as i64]
    };
    changed_lines(before, after).into_iter().fold([0, 0], add)
}

/// `base` with the changes of both sides. `None` if one is not text, or they overlap and that is refused.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8], on_overlap: OnOverlap) -> Option<Merged> {
    if ![base, ours, theirs].into_iter().all(is_text) {
        return None;
    }
    let mut hunks = Vec::new();
    for (side, is_ours) in [(ours, true), (theirs, false)] {
        let side_lines: Vec<&[u8]> = lines::split(side).collect();
        let changes = changed_lines(base, side).into_iter();
        hunks.extend(changes.map(|(old, new)| Hunk { old, new: side_lines[new].concat(), is_ours }));
    }
    hunks.sort_by_key(|hunk| (hunk.old.start, hunk.old.end));

    let base: Vec<&[u8]> = lines::split(base).collect();
    let mut merged = Merged { bytes: Vec::with_capacity(ours.len().max(theirs.len())), has_overlap: false };
    let mut copied = 0;
    let mut rest = hunks.as_slice();
    while let Some(first) = rest.first() {
        let mut region = first.old.clone();
        let joins = |next: &&Hunk| {
            let joins = match on_overlap {
                OnOverlap::Force => next.old.start < region.end || next.old == region,
                OnOverlap::Refuse | OnOverlap::Mark => next.old.start <= region.end,
            };
            if joins {
                region.end = region.end.max(next.old.end);
            }
            joins
        };
        let (group, later) = rest.split_at(rest.iter().take_while(joins).count());
        rest = later;
        let [our_text, their_text] = [true, false].map(|is_ours| side_of(&base, region.clone(), group, is_ours));

        add_lines(&mut merged.bytes, &base[copied..region.start].concat());
        copied = region.end;
        let pieces: &[&[u8]] = match (&our_text, &their_text) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                merged.has_overlap = true;
                match on_overlap {
                    OnOverlap::Refuse => return None,
                    OnOverlap::Force => &[theirs],
                    OnOverlap::Mark => &[MARK_OURS, ours, MARK_BETWEEN, theirs, MARK_THEIRS],
                }
            }
            (Some(text), _) | (_, Some(text)) => &[text],
            (None, None) => &[],
        };
        pieces.iter().for_each(|piece| add_lines(&mut merged.bytes, piece));
    }
    add_lines(&mut merged.bytes, &base[copied..].concat());
    Some(merged)
}

/// What one side has in the place of `region`, if it has changed anything there.
fn side_of(base: &[&[u8]], region: Range<usize>, group: &[Hunk], is_ours: bool) -> Option<Vec<u8>> {
    let mut own = group.iter().filter(|hunk| hunk.is_ours == is_ours).peekable();
    own.peek()?;
    let (mut text, mut copied) = (Vec::new(), region.start);
    for hunk in own {
        text.extend(base[copied..hunk.old.start].concat());
        text.extend(&hunk.new);
        copied = hunk.old.end;
    }
    text.extend(base[copied..region.end].concat());
    Some(text)
}

/// A last line without its end may no longer be the last.
fn add_lines(text: &mut Vec<u8>, lines: &[u8]) {
    if !lines.is_empty() && text.last().is_some_and(|last| *last != b'\n') {
        text.push(b'\n');
    }
    text.extend(lines);
}

/// `file` with all of the change from `before` to `after` in it again, and its edits elsewhere kept. There is an overlap
/// if that replaces lines which `before` did not have.
pub fn bring_back(before: &[u8], after: &[u8], file: &[u8]) -> Option<Merged> {
    if ![before, after, file].into_iter().all(is_text) {
        return None;
    }
    let own = changed_lines(before, after);
    let [old_lines, new_lines, file_lines] = [before, after, file].map(|text| lines::split(text).collect::<Vec<_>>());
    let known: HashSet<&[u8]> = old_lines.iter().copied().collect();
    let mut merged = Merged { bytes: Vec::with_capacity(after.len()), has_overlap: false };
    let mut copied = 0;
    for (edited, now) in changed_lines(after, file) {
        let near = &own[own.partition_point(|(_, new)| new.end < edited.start)..];
        let has_undone = |(old, new): &(Range<usize>, Range<usize>)| match new.is_empty() {
            true => file_lines[now.clone()].windows(old.len()).any(|lines| lines == &old_lines[old.clone()]),
            // Adding to a file gives its last line an end, which takes nothing away.
            false => (new.start.max(edited.start)..new.end.min(edited.end)).any(|line| {
                let line = new_lines[line];
                line.ends_with(b"\n") || !file_lines[now.clone()].iter().any(|kept| kept.trim_ascii_end() == line)
            }),
        };
        if near.iter().take_while(|(_, new)| new.start <= edited.end).any(has_undone) {
            merged.has_overlap |= !file_lines[now.clone()].iter().all(|line| known.contains(line));
            add_lines(&mut merged.bytes, &file_lines[copied..now.start].concat());
            add_lines(&mut merged.bytes, &new_lines[edited].concat());
            copied = now.end;
        }
    }
    add_lines(&mut merged.bytes, &file_lines[copied..].concat());
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::OnOverlap::{self, Force, Mark, Refuse};

    /// Each letter is a line.
    fn lines(text: &str) -> Vec<u8> {
        text.bytes().flat_map(|line| [line, b'\n']).collect()
    }

    fn letters(merged: super::Merged) -> String {
        String::from_utf8(merged.bytes).unwrap().replace('\n', "")
    }

    fn merge(base: &str, ours: &str, theirs: &str, on_overlap: OnOverlap) -> Option<String> {
        super::merge(&lines(base), &lines(ours), &lines(theirs), on_overlap).map(letters)
    }

    #[test]
    fn changes_apart_unite_and_those_that_touch_do_not() {
        assert_eq!(merge("abcde", "Abcde", "abcd", Refuse).as_deref(), Some("Abcd"));
        assert_eq!(merge("abcde", "aXcdE", "aXcde", Refuse).as_deref(), Some("aXcdE"));
        assert_eq!(merge("abcde", "aXcde", "abYde", Refuse), None);
        assert_eq!(merge("abc", "abcX", "abcY", Refuse), None);
        assert_eq!(merge("abc", "Abc", "ab\0", Force), None);
    }

    #[test]
    fn forcing_takes_their_side_only_where_both_changed_the_same_lines() {
        assert_eq!(merge("abcde", "aXcdE", "aYcde", Force).unwrap(), "aYcdE");
        assert_eq!(merge("abcde", "aXcde", "abYde", Force).unwrap(), "aXYde");
        assert_eq!(merge("abc", "abcX", "ab", Force).unwrap(), "abX");
        assert_eq!(merge("abcde", "aXcdE", "aYcde", Mark).unwrap(), "a<<<<<<< yoursX=======Y>>>>>>> recordedcdE");
    }

    #[test]
    fn a_change_is_brought_back_only_where_it_has_gone() {
        let bring_back = |file| {
            let merged = super::bring_back(&lines("abcdefg"), &lines("aXcdfg"), &lines(file)).unwrap();
            (merged.has_overlap, letters(merged))
        };
        assert_eq!(bring_back("aXMcdfgM"), (false, "aXMcdfgM".to_owned()));
        assert_eq!(bring_back("abcdefgM"), (false, "aXcdfgM".to_owned()));
        assert_eq!(bring_back("aXcdefg"), (false, "aXcdfg".to_owned()));
        assert_eq!(bring_back("aMcdfg"), (true, "aXcdfg".to_owned()));
    }
}
