//! Comparing texts by lines. Texts are bytes here, so that nothing is lost to an encoding.

use std::io::Write;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

const CONTEXT_LINES: usize = 3;
/// A block that two texts share at each end is still compared by lines, so that a change can settle at its best place.
const BLOCK_BYTES: usize = 4096;
/// Finding the shortest difference of more would take too long, and hardly serve a reader.
const MOST_LINES_COMPARED: usize = 1_000_000;

/// Each line with its end. The last may have none.
pub(crate) fn split(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// Where two texts differ, in order: each pair is some lines of `before`, from 0, and those of `after` in their place.
pub fn changed_lines(before: &[u8], after: &[u8]) -> Vec<(Range<usize>, Range<usize>)> {
    // Most edits of a large file leave nearly all of it, and comparing bytes is far quicker than hashing lines.
    let same = |(one, other): &(&[u8], &[u8])| one == other;
    let start = before.chunks_exact(BLOCK_BYTES).zip(after.chunks_exact(BLOCK_BYTES)).take_while(same).count();
    let start = memchr::memrchr(b'\n', &before[..start.saturating_sub(1) * BLOCK_BYTES]).map_or(0, |end| end + 1);
    let [old, new] = [before, after].map(|text| &text[start..]);
    let end = old.rchunks_exact(BLOCK_BYTES).zip(new.rchunks_exact(BLOCK_BYTES)).take_while(same).count();
    let tail = &old[old.len() - end.saturating_sub(1) * BLOCK_BYTES..];
    let end = memchr::memchr(b'\n', tail).map_or(0, |line_end| tail.len() - line_end - 1);

    let skipped = memchr::memchr_iter(b'\n', &before[..start]).count();
    let shift = |lines: Range<usize>| lines.start + skipped..lines.end + skipped;
    let changes = compare(&old[..old.len() - end], &new[..new.len() - end]);
    changes.into_iter().map(|(old, new)| (shift(old), shift(new))).collect()
}

fn compare(before: &[u8], after: &[u8]) -> Vec<(Range<usize>, Range<usize>)> {
    let counts = [before, after].map(|text| split(text).count());
    if counts[0] + counts[1] > MOST_LINES_COMPARED {
        let same = |(one, other): &(&[u8], &[u8])| one == other;
        let start = split(before).zip(split(after)).take_while(same).count();
        let most = counts[0].min(counts[1]) - start;
        let end = split(before).rev().zip(split(after).rev()).take(most).take_while(same).count();
        let change = (start..counts[0] - end, start..counts[1] - end);
        return if before == after { Vec::new() } else { vec![change] };
    }
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let widen = |lines: Range<u32>| lines.start as usize..lines.end as usize;
    diff.hunks().map(|hunk| (widen(hunk.before), widen(hunk.after))).collect()
}

/// The lines of `after` that `before` lacks, each with its number from 0.
pub(crate) fn added<'a>(before: &[u8], after: &'a [u8]) -> Vec<(usize, &'a [u8])> {
    let texts = Vec::from_iter(split(after));
    changed_lines(before, after).into_iter().flat_map(|(_, added)| added).map(|line| (line, texts[line])).collect()
}

/// The hunks of a unified diff from `before` to `after`, without the header that names the file.
pub fn unified_diff(before: &[u8], after: &[u8]) -> Vec<u8> {
    let changes = changed_lines(before, after);
    let old_count = split(before).count();
    let mut old = Lines { rest: before, at: 0 };
    let mut new = Lines { rest: after, at: 0 };
    let mut diff = Vec::new();
    for hunk in changes.chunk_by(|(earlier, _), (later, _)| later.start - earlier.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let lead = first.0.start.min(CONTEXT_LINES);
        let trail = (old_count - last.0.end).min(CONTEXT_LINES);
        let old_span = span(first.0.start - lead..last.0.end + trail);
        let new_span = span(first.1.start - lead..last.1.end + trail);
        writeln!(diff, "@@ -{old_span} +{new_span} @@").expect("a vector takes any bytes");

        let mut from = first.0.start - lead;
        for (removed, added) in hunk {
            old.write(from..removed.start, b' ', &mut diff);
            old.write(removed.clone(), b'-', &mut diff);
            new.write(added.clone(), b'+', &mut diff);
            from = removed.end;
        }
        old.write(from..from + trail, b' ', &mut diff);
    }
    diff
}

fn span(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

/// A text that is read once, from its start to its end.
pub(crate) struct Lines<'a> {
    pub rest: &'a [u8],
    pub at: usize,
}

impl<'a> Lines<'a> {
    /// The bytes of these lines, which may not come before any that were taken earlier.
    pub fn take(&mut self, lines: Range<usize>) -> &'a [u8] {
        let bytes_of = |text: &[u8], count| split(text).take(count).map(<[u8]>::len).sum::<usize>();
        let from = &self.rest[bytes_of(self.rest, lines.start - self.at)..];
        let (taken, rest) = from.split_at(bytes_of(from, lines.len()));
        self.rest = rest;
        self.at = lines.end;
        taken
    }

    fn write(&mut self, lines: Range<usize>, sign: u8, diff: &mut Vec<u8>) {
        for line in split(self.take(lines)) {
            diff.push(sign);
            diff.extend(line);
            if !line.ends_with(b"\n") {
                diff.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(before: &str, after: &str) -> String {
        String::from_utf8(unified_diff(before.as_bytes(), after.as_bytes())).unwrap()
    }

    #[test]
    fn near_changes_share_a_hunk_and_far_ones_do_not() {
        let before: String = (1..=20).map(|line| format!("{line}\n")).collect();
        let after = before.replace("\n2\n", "\ntwo\n").replace("\n5\n", "\n").replace("20\n", "20");
        let first = "@@ -1,8 +1,7 @@\n 1\n-2\n+two\n 3\n 4\n-5\n 6\n 7\n 8\n";
        let second = "@@ -17,4 +16,4 @@\n 17\n 18\n 19\n-20\n+20\n\\ No newline at end of file\n";
        assert_eq!(diff(&before, &after), format!("{first}{second}"));
        assert_eq!(diff("", "new\n"), "@@ -0,0 +1 @@\n+new\n");
        assert_eq!(diff("same", "same"), "");
    }

    #[test]
    fn past_the_limit_one_change_spans_all_that_differs() {
        let before = "x\n".repeat(MOST_LINES_COMPARED);
        let after = format!("x\ny\n{}z\nx\n", "x\n".repeat(MOST_LINES_COMPARED - 3));
        let expected = (1..MOST_LINES_COMPARED - 1, 1..MOST_LINES_COMPARED);
        assert_eq!(changed_lines(before.as_bytes(), after.as_bytes()), [expected]);
    }
}
