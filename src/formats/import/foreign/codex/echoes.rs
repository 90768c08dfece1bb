//! A rollout's records, without the events that only repeat an item.

use std::collections::{HashMap, HashSet};

use super::record::{Record, Says, is_injected};
use crate::Prompt;
use crate::formats::import::foreign::Gaps;
use crate::formats::import::foreign::blocks::Fingerprint;
use crate::formats::import::foreign::spill_vec::{Item, SpillVec};

/// How many records may lie between an item and the event that repeats it.
const ECHO_REACH: usize = 64;

#[derive(Default)]
pub struct Records {
    records: SpillVec<Record>,
    /// For each record, what pairs it with another.
    speeches: Vec<Option<Speech>>,
}

#[derive(Clone, Copy)]
struct Speech {
    is_event: bool,
    is_by_user: bool,
    is_injected: bool,
    text: Fingerprint,
}

impl Records {
    pub fn push(&mut self, record: Record) {
        let speech = |is_event, is_by_user, text: &str| {
            Some(Speech { is_event, is_by_user, is_injected: is_injected(text), text: Fingerprint::of(text) })
        };
        self.speeches.push(match &record.says {
            Says::Typed(typed) => speech(true, true, &typed.text),
            Says::User(sent) => speech(false, true, &sent.text),
            Says::ProseEvent(shown) => speech(true, false, shown),
            Says::Prose(said) => speech(false, false, said),
            _ => None,
        });
        self.records.push(record);
    }

    /// Whether the file has events for what was typed.
    pub fn has_events(&self) -> bool {
        self.speeches.iter().flatten().any(|speech| speech.is_event && speech.is_by_user)
    }

    /// Gives `take` each record, and whether it is the last, with each event folded into the item that it repeats. An
    /// event that has no item stays: a fork's copy of its parent's history can have nothing else.
    pub fn fold_echoes(mut self, gaps: &Gaps, mut take: impl FnMut(Record, bool)) {
        let event_of = self.pairs();
        let echoes: HashSet<usize> = event_of.values().copied().collect();
        let count = self.records.len();
        for index in 0..count {
            let mut record = if echoes.contains(&index) { Record::blank() } else { self.records.take(index) };
            if let Some(&event) = event_of.get(&index)
                && let (Says::Typed(typed), Says::User(sent)) = (self.records.take(event).says, &mut record.says)
            {
                let attachments = std::mem::take(&mut sent.attachments);
                let expanded = Some(std::mem::take(&mut sent.text)).filter(|sent| *sent != typed.text);
                record.says = Says::Typed(Prompt { text: typed.text, expanded, remark: None, attachments });
            }
            take(record, index + 1 == count);
        }
        if let Err(error) = self.records.ensure_whole() {
            gaps.refuse(error);
        }
    }

    /// The event that repeats each item.
    fn pairs(&mut self) -> HashMap<usize, usize> {
        let mut unpaired = std::mem::take(&mut self.speeches);
        let mut event_of = HashMap::new();
        // The same text close by is surest. Last comes a neighbour with other text, as around an image.
        for (reach, needs_same_text) in [(1, true), (ECHO_REACH, true), (1, false)] {
            for event in 0..unpaired.len() {
                let Some(shown) = unpaired[event].filter(|speech| speech.is_event) else { continue };
                let is_repeated = |said: Speech| {
                    let is_alike = said.text == shown.text || !needs_same_text && !said.is_injected;
                    !said.is_event && said.is_by_user == shown.is_by_user && is_alike
                };
                let mut near = (1..=reach).flat_map(|step| [event.wrapping_sub(step), event + step]);
                if let Some(item) =
                    near.find(|&item| unpaired.get(item).is_some_and(|said| said.is_some_and(is_repeated)))
                {
                    unpaired[event] = None;
                    unpaired[item] = None;
                    event_of.insert(item, event);
                }
            }
        }
        event_of
    }
}
