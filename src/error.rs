//! What can go wrong. Each message names the cause; a front end adds the next step in its own terms.

use std::io;
use std::path::PathBuf;

use crate::limits::VALUE_DEPTH;
use crate::{Holder, NodeId, SessionId};

/// The result of anything the engine does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the engine refused or failed. A failed action has changed nothing stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No session has this id or name.
    #[error("no session matches \"{0}\"")]
    UnknownSession(String),
    /// Several sessions have an id that starts or ends this way.
    #[error("\"{query}\" matches more than one session")]
    AmbiguousSession {
        /// What was asked for.
        query: String,
        /// Some of the sessions it matches.
        candidates: Vec<SessionId>,
    },
    /// The session has no such node outside the trash.
    #[error("no node of this session matches \"{0}\"")]
    UnknownNode(String),
    /// Several nodes have an id that starts this way.
    #[error("\"{query}\" matches more than one node")]
    AmbiguousNode {
        /// What was asked for.
        query: String,
        /// Some of the nodes it matches.
        candidates: Vec<NodeId>,
    },
    /// Another session has this name, whatever its case.
    #[error("the name \"{name}\" is taken by session {by}")]
    NameTaken {
        /// The name that was asked for.
        name: String,
        /// The session that has it.
        by: SessionId,
    },
    /// The session is in the trash, and can only be read or restored.
    #[error("session {0} is in the trash")]
    Trashed(SessionId),
    /// Another live handle holds the session.
    #[error("session {session} is in use by {holder}")]
    InUse {
        /// The session that was asked for.
        session: SessionId,
        /// Who has it.
        holder: Holder,
    },
    /// This handle's session was taken over, so it can write no more.
    #[error("session {0} was taken over by another process, so this one can no longer write to it")]
    TakenOver(SessionId),
    /// Nodes were erased or altered while the session was being read, so what was read is not all of one state.
    #[error("session {0} changed while it was being read")]
    Changed(SessionId),
    /// Another process is restoring this folder's files.
    #[error("the files in {} are being restored by another process", .0.display())]
    Restoring(PathBuf),
    /// No scan of the files was recorded at or above this node.
    #[error("the files were not recorded at node {0}")]
    NotRecorded(NodeId),
    /// No restore of the session has been undone.
    #[error("there is no restore to redo")]
    NoUndoneRestore,
    /// The session has no restore left to take back.
    #[error("there is no restore to undo")]
    NoRestore,
    /// The active path has no prompt.
    #[error("there is no prompt on the active path")]
    NoPrompt,
    /// The leaf has no earlier place to return to.
    #[error("there is nothing to redo")]
    NothingToRedo,
    /// The trash is empty.
    #[error("there is nothing to restore")]
    NothingToRestore,
    /// The handle has no reply open: none was opened, it has ended, or a move of the leaf has cut it.
    #[error("no reply is open")]
    NoOpenReply,
    /// A [`Branch`](crate::Branch) is writing at or below this node.
    #[error("a branch is still being written at or below node {0}")]
    BranchInUse(NodeId),
    /// A [`Cancel`](crate::Cancel) stopped the work. Each session is as it was before, or as it would have been after.
    #[error("it was interrupted")]
    Cancelled,
    /// A session's name breaks the rule that the text gives.
    #[error("a session's name cannot {0}; choose another")]
    BadName(String),
    /// A JSON value is past [`VALUE_DEPTH`].
    #[error("a JSON value nests deeper than the limit of {VALUE_DEPTH} levels")]
    TooDeep,
    /// A node to be stored names a parent that has not come before it.
    #[error("node {0} comes before its parent, or has none")]
    Orphan(NodeId),
    /// An argument breaks a rule, which the text names.
    #[error("{0}")]
    Invalid(String),
    /// Something is past one of the [`limits`](crate::limits).
    #[error("{what} is larger than the limit of {} MiB", limit >> 20)]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// The limit, in bytes.
        limit: u64,
    },
    /// Another connection kept the write lock for too long.
    #[error("the store stayed busy{}", holders.iter().map(|holder| format!("; it is open in {holder}")).collect::<String>())]
    Busy {
        /// The other processes that hold sessions in it.
        holders: Vec<Holder>,
    },
    /// The disk has no room.
    #[error("the disk that holds {} is full", .0.display())]
    DiskFull(PathBuf),
    /// The store or its folder cannot be written.
    #[error("{} cannot be written", .0.display())]
    ReadOnly(PathBuf),
    /// The database was moved or replaced after it was opened, or deleted with its project. See
    /// [`Store::is_orphaned`](crate::Store::is_orphaned).
    #[error("{} was moved, deleted or replaced while it was open", .0.display())]
    Replaced(PathBuf),
    /// The folder is on a file system where SQLite's write-ahead log is not safe.
    #[error("{} is on a network file system, where a store would not be safe", .0.display())]
    NetworkDisk(PathBuf),
    /// The file is not a sound store. It is left as it is.
    #[error("{} is damaged: {detail}", path.display())]
    Damaged {
        /// The database.
        path: PathBuf,
        /// What is wrong with it.
        detail: String,
    },
    /// A later release wrote this file. It is left as it is.
    #[error("{} was written by a newer version of Shuvarie (format {found})", path.display())]
    Newer {
        /// The store or snapshot.
        path: PathBuf,
        /// Its format's version.
        found: u64,
    },
    /// Shuvarie 0.5 wrote this store, and it has to be adopted first. It is left as it is.
    #[error("{} was written by Shuvarie 0.5", .0.display())]
    NeedsAdoption(PathBuf),
    /// The file would be replaced, and that was not asked for.
    #[error("{} already exists", .0.display())]
    Exists(PathBuf),
    /// The file is in none of the formats that can be imported, or holds no conversation.
    #[error("{} is not a session: {reason}", path.display())]
    NotASession {
        /// The file.
        path: PathBuf,
        /// What it is instead, or what it lacks.
        reason: String,
    },
    /// The file is a snapshot, and breaks that format's rules.
    #[error("{} is a broken snapshot: {detail}", path.display())]
    BrokenSnapshot {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        detail: String,
    },
    /// Git could not be run, or could not reach the remote.
    #[error("git failed: {0}")]
    Git(String),
    /// What a remote has of a session breaks the rules of its layout.
    #[error("the remote's copy of session {session} is broken: {detail}")]
    BrokenRemote {
        /// The session.
        session: SessionId,
        /// What is wrong.
        detail: String,
    },
    /// A ref on the remote breaks the rules of its layout, and its session is unknown.
    #[error("the remote's {name} is broken: {detail}")]
    BrokenRef {
        /// The ref.
        name: String,
        /// What is wrong.
        detail: String,
    },
    /// The remote's host does not take a push.
    #[error("the remote refused {}: {reason}", session.map_or("the push".to_owned(), |id| format!("session {id}")))]
    Refused {
        /// The session, unless it refused before any was sent.
        session: Option<SessionId>,
        /// In the host's own words.
        reason: String,
    },
    /// A sync was given no key, and has none remembered.
    #[error("the remote needs a key")]
    NeedsKey,
    /// No key that a sync has opens the remote.
    #[error("the key does not open the remote")]
    WrongKey,
    /// The remote is plain, and a sync expected one with a key.
    #[error("the remote is not encrypted, and this machine has a key for it")]
    NotPrivate,
    /// The remote was started in a repository that shares no history with this one.
    #[error("the remote belongs to another project, whose git history this one does not share")]
    OtherProject,
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// SQLite failed in some other way.
    #[error("{}: {detail}", path.display())]
    Database {
        /// The database.
        path: PathBuf,
        /// What SQLite said.
        detail: String,
    },
}

impl Error {
    /// Whether a session's content is what was refused, so that work on other sessions can go on.
    pub fn is_about_content(&self) -> bool {
        matches!(self, Self::BadName(_) | Self::TooDeep | Self::Orphan(_) | Self::TooLarge { .. })
    }

    /// For `map_err`: names the file that an I/O error is about.
    pub(crate) fn at<E: Into<io::Error>>(path: impl Into<PathBuf>) -> impl FnOnce(E) -> Self {
        move |cause| {
            let (path, cause) = (path.into(), cause.into());
            match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull(path),
                io::ErrorKind::ReadOnlyFilesystem => Self::ReadOnly(path),
                _ => Self::Io { path, cause },
            }
        }
    }
}
