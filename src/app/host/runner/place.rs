//! Saving the draft and the scroll position as they change.

use std::sync::{Arc, Mutex, PoisonError};

use shuvarie::{Place, PlaceWriter};

use super::first_draft::FirstDraft;
use crate::job_thread::{JobThread, Pending, Waker};

pub struct PlaceSaver {
    worker: JobThread<FirstDraft>,
    /// What the first draft was last given.
    first_draft: String,
    unsaved: Unsaved,
    last: Option<Place>,
    saving: Pending<shuvarie::Result<()>>,
}

/// The newest place, if it is not yet written. A burst of keys is one write.
#[derive(Clone, Default)]
pub struct Unsaved {
    place: Arc<Mutex<Option<(PlaceWriter, Place)>>>,
    /// Held across a write, so that an older place cannot land after a newer one. `place` is not, so no key waits.
    writing: Arc<Mutex<()>>,
}

impl Unsaved {
    pub fn write(&self) -> shuvarie::Result<()> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let unsaved = self.place.lock().unwrap_or_else(PoisonError::into_inner).take();
        unsaved.map_or(Ok(()), |(writer, place)| writer.write(&place))
    }
}

impl PlaceSaver {
    pub fn new(first_draft: FirstDraft, waker: &Waker) -> Self {
        Self {
            worker: JobThread::new(first_draft, waker),
            first_draft: String::new(),
            unsaved: Unsaved::default(),
            last: None,
            saving: Pending::default(),
        }
    }

    /// For a session that was just opened, and has `stored` already.
    pub fn start_from(&mut self, stored: Place) {
        self.last = Some(stored);
        self.saving = Pending::default();
    }

    pub fn save(&mut self, writer: &PlaceWriter, place: Place) {
        if self.last.as_ref() != Some(&place) {
            let unsaved = self.hand_over(writer, place);
            self.saving = self.worker.ask(move |_| unsaved.write());
        }
        self.save_without_session(String::new());
    }

    /// The draft is on screen, and is printed at the end, so a failure is only logged.
    pub fn save_without_session(&mut self, draft: String) {
        if draft != self.first_draft {
            self.first_draft.clone_from(&draft);
            self.worker.run(move |file| {
                file.write(&draft).unwrap_or_else(|error| log::warn!("a draft was not saved: {error}"))
            });
        }
    }

    /// What crashes left of chats that had no session yet.
    pub fn recover(&self) -> Pending<std::io::Result<String>> {
        self.worker.ask(FirstDraft::recover)
    }

    /// As [`unsaved`](Self::unsaved), with a last place to write.
    pub fn hand_over(&mut self, writer: &PlaceWriter, place: Place) -> Unsaved {
        *self.unsaved.place.lock().unwrap_or_else(PoisonError::into_inner) = Some((writer.clone(), place.clone()));
        self.last = Some(place);
        self.unsaved()
    }

    /// For whoever is about to let the session go, and has to write first.
    pub fn unsaved(&mut self) -> Unsaved {
        self.saving = Pending::default();
        self.unsaved.clone()
    }

    /// How the last write went, once.
    pub fn outcome(&mut self) -> Option<shuvarie::Result<()>> {
        self.saving.take()
    }
}
