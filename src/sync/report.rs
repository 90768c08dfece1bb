//! What a sync tells its caller.

use super::Change;
use crate::{Error, SessionId};

/// What a sync did, or would do.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Synced {
    /// Whether the remote needs a key.
    pub is_private: bool,
    /// How many nodes the store did not have before.
    pub received: u64,
    /// How many the remote did not have.
    pub sent: u64,
    /// How many sessions differed in any way.
    pub sessions: u64,
    /// How many of them were moved out of layout 1, or from a former key.
    pub migrated: u64,
    /// What happened here besides additions.
    pub notable: Vec<Notable>,
    /// The sessions that were left alone because they are in use.
    pub skipped: Vec<SessionId>,
    /// The sessions that the remote refused, or whose copy there cannot be used. The others are synced all the same.
    pub failed: Vec<(SessionId, Error)>,
    /// The refs of which not even the session can be told.
    pub unreadable: Vec<Error>,
    /// What else the user should hear of.
    pub warnings: Vec<String>,
}

/// A change to a session that its user would not expect without being told.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Notable {
    /// The session.
    pub session: SessionId,
    /// Its title until then.
    pub title: String,
    /// What happened to it.
    pub change: Change,
}

/// What a sync is doing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// The remote is open, and no session has been sent yet.
    Opened {
        /// Whether it needs a key.
        is_private: bool,
        /// Whether this sync made that key.
        is_key_new: bool,
    },
    /// Git is downloading.
    Fetching,
    /// The sessions that differ are being merged and packed.
    Merging {
        /// How many of them have been.
        done: u64,
        /// How many there are.
        all: u64,
    },
    /// This has happened, and stands even if the sync fails later.
    Notable(&'a Notable),
    /// Git is uploading.
    Pushing,
}
