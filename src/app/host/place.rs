//! Saving the draft and the scroll position as they change.

use std::sync::{Arc, Mutex, PoisonError};

use shuvarie::{Place, PlaceWriter};

use crate::lane::{Lane, Pending, Waker};

pub struct PlaceSaver {
    lane: Lane<()>,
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
    pub fn new(waker: &Waker) -> Self {
        Self { lane: Lane::new((), waker), unsaved: Unsaved::default(), last: None, saving: Pending::default() }
    }

    /// For a session that was just opened, and has `stored` already.
    pub fn start_from(&mut self, stored: Place) {
        self.last = Some(stored);
        self.saving = Pending::default();
    }

    pub fn save(&mut self, writer: &PlaceWriter, place: Place) {
        if self.last.as_ref() != Some(&place) {
            let unsaved = self.hand_over(writer, place);
            self.saving = self.lane.ask(move |()| unsaved.write());
        }
    }

    /// For whoever is about to let the session go, and has to write first.
    pub fn hand_over(&mut self, writer: &PlaceWriter, place: Place) -> Unsaved {
        self.saving = Pending::default();
        *self.unsaved.place.lock().unwrap_or_else(PoisonError::into_inner) = Some((writer.clone(), place.clone()));
        self.last = Some(place);
        self.unsaved.clone()
    }

    /// How the last write went, once.
    pub fn outcome(&mut self) -> Option<shuvarie::Result<()>> {
        self.saving.take()
    }
}
