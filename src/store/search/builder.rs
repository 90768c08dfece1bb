//! Turning the texts of a run of bodies into a segment.
//!
//! Postings are only noted in the order that they come, and are sorted once at the end.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::hints::{self, Bucket, HINTED_BYTES, Hint};
use super::segment::{PackedPosting, Part, Run, Segment};
use super::text::Searchable;
use crate::store::rows::body::BodyId;
use crate::tree::words::{self, Role};

/// A word or a hint, as far as the bodies so far have it.
#[derive(Clone, Copy)]
struct Slot {
    /// Its place in [`Builder::words`].
    word: u32,
    /// The number of the last body that has it. They are numbered from 1.
    latest: u16,
    bucket: Bucket,
}

/// Each word that a body has, in the order that they came: twice its place, and one more if only its tool calls have
/// it.
#[derive(Default)]
struct Postings(Vec<u32>);

impl Postings {
    /// Returns whether the body did not have the word yet.
    fn add(&mut self, slot: &mut Slot, body: u16, part: Part) -> bool {
        let is_new = body > slot.latest;
        if is_new {
            self.0.push(2 * slot.word + u32::from(part == Part::ToolsOnly));
        }
        slot.latest = body;
        is_new
    }

    fn read(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Part)> {
        let part = |posting| if posting % 2 == 0 { Part::Prose } else { Part::ToolsOnly };
        self.0[range].iter().map(move |posting| (*posting as usize / 2, part(posting)))
    }
}

pub struct Builder {
    run: Run,
    /// Each one's number, and where its postings are.
    bodies: Vec<(u16, Range<usize>)>,
    words: Vec<String>,
    slots: HashMap<String, Slot, RandomState>,
    /// By [`Hint::number`].
    hints: Vec<Slot>,
    postings: Postings,
    /// The last word of the current body that gave hints.
    previous: Option<Bucket>,
}

impl Builder {
    pub fn new(run: Run) -> Self {
        let mut words = Vec::new();
        let hints = (0..Hint::COUNT).map(|number| new_slot(&mut words, Hint::word_of(number))).collect();
        Self {
            run,
            bodies: Vec::new(),
            words,
            slots: HashMap::default(),
            hints,
            postings: Postings::default(),
            previous: None,
        }
    }

    /// Takes the run's bodies in order.
    pub fn add(&mut self, body: BodyId, text: &Searchable, other_words: impl Iterator<Item = String>) {
        let body = (body - self.run.first + 1) as u16;
        let start = self.postings.0.len();
        self.previous = None;
        self.add_text(&text.prose, body, Part::Prose);
        self.add_text(&text.tools, body, Part::ToolsOnly);
        for word in other_words {
            let slot = self.slots.entry(word).or_insert_with_key(|word| new_slot(&mut self.words, word.clone()));
            self.postings.add(slot, body, Part::ToolsOnly);
        }
        hints::of_length(text).for_each(|hint| self.add_hint(hint, body));
        self.bodies.push((body, start..self.postings.0.len()));
    }

    fn add_text(&mut self, text: &str, body: u16, part: Part) {
        words::split(text, |word, place, role| {
            let gives_hints = part == Part::Prose && role == Role::Main && place.end <= HINTED_BYTES;
            let slot = match self.slots.get_mut(word) {
                Some(slot) => slot,
                None => self.slots.entry(word.to_owned()).or_insert(new_slot(&mut self.words, word.to_owned())),
            };
            let bucket = slot.bucket;
            let is_new = self.postings.add(slot, body, part);
            if gives_hints {
                if let Some(previous) = self.previous.replace(bucket) {
                    self.add_hint(Hint::Pair(previous, bucket), body);
                }
                if !is_new {
                    self.add_hint(Hint::Repeat(bucket), body);
                }
            }
        });
    }

    fn add_hint(&mut self, hint: Hint, body: u16) {
        self.postings.add(&mut self.hints[hint.number()], body, Part::Prose);
    }

    pub fn finish(self) -> Segment {
        // A counting sort by word. When it is done, a word's postings are from its bound to the next.
        let mut bounds = vec![0_u32; self.words.len() + 1];
        for (word, _) in self.postings.read(0..self.postings.0.len()) {
            bounds[word] += 1;
        }
        for word in 1..bounds.len() {
            bounds[word] += bounds[word - 1];
        }
        let mut holders = vec![PackedPosting::default(); self.postings.0.len()];
        for (body, range) in self.bodies.iter().rev() {
            for (word, part) in self.postings.read(range.clone()) {
                bounds[word] -= 1;
                holders[bounds[word] as usize] = PackedPosting::new(*body, part);
            }
        }

        let of_each = bounds.windows(2).map(|bound| &holders[bound[0] as usize..bound[1] as usize]);
        let entries = self.words.iter().zip(of_each).filter(|(_, holders)| !holders.is_empty());
        let mut entries: Vec<_> = entries.map(|(word, holders)| (word.as_str(), holders)).collect();
        entries.sort_unstable_by_key(|(word, _)| *word);
        Segment::new(self.run, self.bodies.len() as i64, entries.into_iter())
    }
}

fn new_slot(words: &mut Vec<String>, word: String) -> Slot {
    let slot = Slot { word: words.len() as u32, latest: 0, bucket: Bucket::of(&word) };
    words.push(word);
    slot
}
