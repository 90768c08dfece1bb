//! What a restore did, or would do.

use std::path::PathBuf;

use super::entry::{Change, Skipped, path_of};
use super::git::GitRemark;
use super::plan::Treatment;
use crate::NodeId;
use crate::tree::spelled;

/// What a restore did, or would do. Its lists are sorted by path.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Whether it was carried out.
    pub applied: bool,
    /// Whether it cannot be, because of `conflicts` or `unrecorded`. Then nothing at all is changed.
    pub refused: bool,
    /// The files that it writes.
    pub changed: Vec<Restored>,
    /// The paths that it leaves, since their content is not in the record.
    pub skipped: Vec<Skipped>,
    /// The paths that stand in its way.
    pub conflicts: Vec<Conflict>,
    /// The replies with a call that may have written, and was not recorded.
    pub unrecorded: Vec<NodeId>,
    /// The files that lack a change of the path, because something outside took it away. Forcing brings it back.
    pub gone: Vec<PathBuf>,
    /// What came from commits stays, and so does `HEAD`.
    pub git: Vec<GitRemark>,
}

/// A file that a restore writes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Restored {
    /// Relative to the work folder.
    pub path: PathBuf,
    /// What happens to it.
    pub action: Action,
    /// Whether it had outside edits, which are kept.
    pub merged: bool,
    /// Whether outside edits were replaced. Undoing the restore brings them back.
    pub forced: bool,
    /// Whether it has conflict marks.
    pub marked: bool,
}

/// What a restore does to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It was not there.
    Created,
    /// Its content or its permissions change.
    Modified,
    /// It goes.
    Deleted,
}

spelled!(Action { Created => "created", Modified => "modified", Deleted => "deleted" });

/// A path that a restore cannot write without harm.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Conflict {
    /// Relative to the work folder.
    pub path: PathBuf,
    /// Why not.
    pub reason: ConflictReason,
    /// What forcing would do to it, as the hunks of a unified diff. Empty if it is not text, or there are many.
    pub diff: String,
}

/// Why a path stands in a restore's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConflictReason {
    /// An outside edit overlaps or touches the step's, or the file is not text.
    Edited,
    /// Something that the restore does not remove is in its place, or in that of its folder.
    Blocked,
    /// The step may hold changes that were not its own.
    Uncertain,
    /// The step made it out of something that was never recorded, and that has gone.
    OnlyCopy,
}

spelled!(ConflictReason { Edited => "edited", Blocked => "blocked", Uncertain => "uncertain", OnlyCopy => "only-copy" });

impl Restored {
    /// `None` for a folder.
    pub(super) fn new(change: &Change, treatment: Treatment) -> Option<Self> {
        let action = match (change.before.content(), change.after.content()) {
            (None, None) => return None,
            (None, Some(_)) => Action::Created,
            (Some(_), None) => Action::Deleted,
            (Some(_), Some(_)) => Action::Modified,
        };
        Some(Self {
            path: path_of(&change.key).to_owned(),
            action,
            merged: treatment == Treatment::Merged,
            forced: treatment == Treatment::Forced,
            marked: treatment == Treatment::Marked,
        })
    }
}
