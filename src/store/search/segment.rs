//! One segment of the search index: for a run of bodies, which of them have each word.
//!
//! A segment is made whole from its bodies and never changed. So any thread can build one, and merging or erasing is
//! only building one again.
//!
//! It is stored as compressed pages of `WORD \0 POSTINGS \0`, in the order of the words. Each posting is one character,
//! so that UTF-8 spells small numbers briefly: twice the step from the last body, and one more if the body has the
//! word only in its tool calls.

use rusqlite::params;
use zstd::bulk::Compressor;

use crate::store::db::sql::{Fault, Sql, SqlResult, damaged};
use crate::store::rows::body::{self, BodyId};

/// The most ids that a segment spans. Twice this is still a character.
pub const WIDEST: BodyId = 1 << 14;
/// Looking a word up decompresses one page of each segment.
const PAGE_BYTES: usize = 3 << 10;
/// Pages come out as small at this level as with the level and the dictionary of bodies, in half the time.
const LEVEL: i32 = 2;

/// The bodies that a segment is made from.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub first: BodyId,
    pub last: BodyId,
    /// How much text they hold.
    pub bytes: i64,
}

impl Run {
    /// Reads `first, last, bytes`.
    pub fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self { first: row.get(0)?, last: row.get(1)?, bytes: row.get(2)? })
    }
}

/// Where a body has a word.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Prose,
    ToolsOnly,
}

/// A body by its number in its run, from 1, with the part that has a word.
#[derive(Clone, Copy, Default)]
pub struct PackedPosting(u16);

impl PackedPosting {
    pub fn new(number: u16, part: Part) -> Self {
        Self(2 * number + u16::from(part == Part::ToolsOnly))
    }

    fn step_from(self, previous: Self) -> char {
        char::from_u32(u32::from(self.0 - (previous.0 & !1))).expect("a segment is no wider than `WIDEST`")
    }
}

struct Page {
    last_word: String,
    frame: Vec<u8>,
}

/// Ready to be saved.
pub struct Segment {
    pub run: Run,
    /// How many its run had. If it has fewer now, this holds words that were erased.
    pub bodies: i64,
    pages: Vec<Page>,
}

impl Segment {
    /// `entries` are the words in order, each with its bodies in order.
    pub fn new<'a>(run: Run, bodies: i64, entries: impl Iterator<Item = (&'a str, &'a [PackedPosting])>) -> Self {
        let mut compressor = Compressor::new(LEVEL).expect("the level is valid");
        compressor.include_checksum(true).expect("zstd has this parameter");
        let mut pages = Vec::new();
        let mut page = String::new();
        let mut entries = entries.peekable();
        while let Some((word, holders)) = entries.next() {
            page.extend([word, "\0"]);
            let mut previous = PackedPosting::default();
            for holder in holders {
                page.push(holder.step_from(previous));
                previous = *holder;
            }
            page.push('\0');
            if page.len() >= PAGE_BYTES || entries.peek().is_none() {
                let mut frame = compressor.compress(page.as_bytes()).expect("the buffer fits the worst case");
                frame.shrink_to_fit();
                pages.push(Page { last_word: word.to_owned(), frame });
                page.clear();
            }
        }
        Self { run, bodies, pages }
    }

    /// Takes the place of the segments that end within its run.
    pub fn save(&self, sql: Sql) -> SqlResult<()> {
        let Run { first, last, bytes } = self.run;
        sql.run("DELETE FROM word_page WHERE segment BETWEEN ? AND ?", [first, last])?;
        sql.run("DELETE FROM segment WHERE last BETWEEN ? AND ?", [first, last])?;
        if self.bodies > 0 {
            let row = [last, first, bytes, self.bodies, self.pages.len() as i64];
            sql.run("INSERT INTO segment VALUES (?, ?, ?, ?, ?)", row)?;
        }
        for Page { last_word, frame } in &self.pages {
            sql.run("INSERT INTO word_page VALUES (?, ?, ?)", params![last, last_word, frame])?;
        }
        Ok(())
    }
}

/// Oldest first.
pub fn all(sql: Sql) -> SqlResult<Vec<Run>> {
    sql.all("SELECT first, last, bytes FROM segment ORDER BY last", [], Run::read)
}

/// That a body has a word.
pub struct Posting {
    pub body: BodyId,
    pub part: Part,
    /// Whether that is the word which was asked for, and not a longer one.
    pub is_whole: bool,
}

/// Calls `found` with each posting of `run`'s segment for `word`, or as a prefix for any word that starts so.
pub fn look_up(sql: Sql, run: Run, word: &str, is_prefix: bool, mut found: impl FnMut(Posting)) -> SqlResult<()> {
    let query = "SELECT data FROM word_page WHERE segment = ? AND last_word >= ? ORDER BY last_word";
    sql.each(query, params![run.last, word], |row| {
        let page = body::decompress(&row.get::<_, Vec<u8>>(0)?).map_err(|_| unreadable())?;
        for (other, steps) in entries(&page).skip_while(|(other, _)| *other < word.as_bytes()) {
            let is_whole = other == word.as_bytes();
            let is_wanted = is_whole || is_prefix && other.starts_with(word.as_bytes());
            if !is_wanted {
                return Ok(false);
            }
            each_posting(run, steps, |body, part| found(Posting { body, part, is_whole }))?;
        }
        Ok(is_prefix)
    })
}

/// Calls `found` with the place of each of `words`, which are in order, and each body that has it. No page is read twice.
pub fn look_up_all(sql: Sql, run: Run, words: &[String], mut found: impl FnMut(usize, BodyId)) -> SqlResult<()> {
    let query = "SELECT data, last_word FROM word_page WHERE segment = ? AND last_word >= ? ORDER BY last_word LIMIT 1";
    let read = |row: &rusqlite::Row| Ok((row.get::<_, Vec<u8>>(0)?, row.get::<_, String>(1)?));
    let mut next = 0;
    while let Some(word) = words.get(next)
        && let Some((frame, last_word)) = sql.first(query, params![run.last, word], read)?
    {
        let end = words.partition_point(|word| *word <= last_word);
        for (other, steps) in entries(&body::decompress(&frame).map_err(|_| unreadable())?) {
            if let Ok(place) = words[next..end].binary_search_by(|word| word.as_bytes().cmp(other)) {
                each_posting(run, steps, |body, _| found(next + place, body))?;
            }
        }
        next = end;
    }
    Ok(())
}

fn each_posting(run: Run, steps: &[u8], mut found: impl FnMut(BodyId, Part)) -> SqlResult<()> {
    let mut body = run.first.saturating_sub(1);
    for step in str::from_utf8(steps).map_err(|_| unreadable())?.chars().map(u32::from) {
        body = body.saturating_add(BodyId::from(step / 2));
        found(body, if step % 2 == 0 { Part::Prose } else { Part::ToolsOnly });
    }
    Ok(())
}

/// Each word with its postings.
fn entries(page: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut ends = memchr::memchr_iter(0, page);
    let mut start = 0;
    std::iter::from_fn(move || {
        let (middle, end) = ends.next().zip(ends.next())?;
        let entry = (&page[start..middle], &page[middle + 1..end]);
        start = end + 1;
        Some(entry)
    })
}

/// Whether every segment has all its pages, each as it was written, and no page is without a segment.
pub fn are_sound(sql: Sql) -> SqlResult<bool> {
    let miscounted =
        "SELECT EXISTS (SELECT 1 FROM segment WHERE pages != (SELECT count(*) FROM word_page WHERE segment = last))
                      OR EXISTS (SELECT 1 FROM word_page WHERE segment NOT IN (SELECT last FROM segment))";
    let mut is_sound = sql.value(miscounted, [])? == Some(false);
    sql.each("SELECT last_word, data FROM word_page", [], |row| {
        let last_word: String = row.get(0)?;
        let page = body::decompress(&row.get::<_, Vec<u8>>(1)?).unwrap_or_default();
        is_sound &= entries(&page).last().is_some_and(|(word, _)| word == last_word.as_bytes());
        Ok(is_sound)
    })?;
    Ok(is_sound)
}

pub fn unreadable() -> Fault {
    damaged("the search index cannot be read")
}
