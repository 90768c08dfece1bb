//! Reading layout 1, in which release 0.7.0 kept sessions as plain text. It is never written.

use serde::Deserialize;

use super::layout;
use super::objects::Objects;
use crate::store::replica::{Entry, State};
use crate::{Error, Result, SessionId};

const REFS: &str = "refs/shuvarie/sessions/";
const MANIFEST: &str = "session.json";
const SEGMENTS_A_FOLDER: u64 = 128;

#[derive(Deserialize)]
pub struct Manifest {
    segments: u64,
    pub state: State,
}

pub fn ref_of(session: SessionId) -> String {
    format!("{REFS}{session}")
}

pub fn session_of(name: &str) -> Option<SessionId> {
    name.strip_prefix(REFS)?.parse().ok().filter(|session| ref_of(*session) == name)
}

fn broken(session: SessionId, path: &str, detail: impl std::fmt::Display) -> Error {
    Error::BrokenRemote { session, detail: format!("{path}: {detail}") }
}

fn file(objects: &mut Objects, session: SessionId, commit: &str, path: &str) -> Result<Vec<u8>> {
    objects.file(commit, path)?.ok_or_else(|| broken(session, path, "it is missing"))
}

impl Manifest {
    pub fn read(objects: &mut Objects, session: SessionId, commit: &str) -> Result<Self> {
        let text = file(objects, session, commit, MANIFEST)?;
        serde_json::from_slice(&text).map_err(|error| broken(session, MANIFEST, error))
    }

    pub fn entries<'a>(
        &self,
        objects: &'a mut Objects,
        session: SessionId,
        commit: &'a str,
    ) -> impl Iterator<Item = Result<Entry>> + Send + use<'a> {
        (0..self.segments).flat_map(move |number| {
            let path = format!("log/{}/{number}.jsonl", number / SEGMENTS_A_FOLDER);
            let text = file(objects, session, commit, &path);
            layout::each(text.and_then(|text| layout::entries(&text).map_err(|detail| broken(session, &path, detail))))
        })
    }
}
