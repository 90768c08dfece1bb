//! What is known about a session apart from its nodes.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Agent, NodeId, SessionId, spelled};

/// A session's row in the list.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SessionInfo {
    /// Its lasting id.
    pub id: SessionId,
    /// A name to resume it by.
    pub name: Option<String>,
    /// One line; empty until the first prompt.
    pub title: String,
    /// Who chose the title.
    pub title_source: TitleSource,
    /// The folder that it belongs to, in a store that serves several.
    pub workspace: Option<PathBuf>,
    /// When it was made.
    pub created_at: Timestamp,
    /// When its tree, leaf, title or name last changed.
    pub updated_at: Timestamp,
    /// Its nodes on all branches, outside the trash.
    pub nodes: u64,
    /// The bytes of text in those nodes.
    pub bytes: u64,
    /// The model of its newest reply.
    pub model: Option<String>,
    /// The session that it was made from.
    pub origin: Option<Origin>,
    /// The program that it began in.
    pub source: Agent,
    /// What that program calls it.
    pub source_id: Option<String>,
    /// Whether it is in the trash.
    pub trashed: bool,
    /// The live process that holds it.
    pub holder: Option<Holder>,
}

/// Who chose a title. A source never overwrites a title from a later one in this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TitleSource {
    /// It is the start of the first prompt.
    #[default]
    Prompt,
    /// A model drafted it unasked.
    Model,
    /// The user set it, or asked for it.
    User,
}
spelled!(TitleSource { Prompt => "prompt", Model => "model", User => "user" });

/// Where a session came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The session that it was made from.
    pub session: SessionId,
    /// The place in that session.
    pub node: Option<NodeId>,
    /// Why.
    pub reason: OriginReason,
}

/// Why one session was made from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OriginReason {
    /// It began as a copy.
    Fork,
    /// It is a helper agent's run. Lists leave it out; search finds it.
    Worker,
}
spelled!(OriginReason { Fork => "fork", Worker => "worker" });

/// The process that holds a session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// Its process id, for people to read. Whether it lives is never judged by this.
    pub pid: u32,
    /// Its machine.
    pub host: String,
    /// When it took the session.
    pub since: Timestamp,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} on {} (since {:.0})", self.pid, self.host, self.since)
    }
}

/// Where the user left off.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Place {
    /// Text that was typed and not sent.
    pub draft: String,
    /// The top of the screen; `None` follows the end of the path.
    pub anchor: Option<Anchor>,
}

/// A scroll position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// The node at the top of the screen.
    pub node: NodeId,
    /// How far into that node the screen starts, in whatever measure the front end lays it out by.
    pub row: u32,
}
