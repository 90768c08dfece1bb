//! A session as files in a commit: a manifest, a log of its nodes, and a log of its steps. `docs/sync.md` has the
//! details.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::objects::Objects;
use super::sealed::{Commit, LogWriter, NewCommit};
use crate::files::syncing::SyncRecord;
use crate::store::replica::{Common, Copied, Entry, Position, State, SyncedNode};
use crate::{BlobHash, Result, SessionId, Spend};

const MANIFEST: &str = "session";
const NODES: &str = "log";
const STEPS: &str = "steps";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub session: SessionId,
    /// The running hash with which both logs start. It is random, and new whenever they are begun again.
    seed: BlobHash,
    pub nodes: Position,
    pub steps: Position,
    /// How many commits the logs have had.
    pub commits: u64,
    pub state: State,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    /// In base64, before the node that holds it.
    Attachment(String),
    Node(Box<SyncedNode>),
    Copy(Copied),
    Spend(Spend),
}

impl Manifest {
    /// With logs that are empty, and that nobody has read.
    pub fn new(session: SessionId, state: State) -> Self {
        let seed = BlobHash::of(uuid::Uuid::new_v4().as_bytes());
        let start = Position { segments: 0, hash: seed };
        Self { session, seed, nodes: start, steps: start, commits: 0, state }
    }

    pub fn read(objects: &mut Objects, commit: Commit) -> Result<Self> {
        let manifest: Self = commit.json(objects, MANIFEST)?;
        let is_its_own = commit.cipher.ref_of(manifest.session) == commit.name;
        if is_its_own { Ok(manifest) } else { Err(commit.broken(MANIFEST, "it is another session's")) }
    }

    pub fn write(&mut self, commit: &mut NewCommit) -> Result<()> {
        self.commits += 1;
        commit.json(MANIFEST, self)
    }

    /// Whether the remote has only added to what it had in `common` with this store. Otherwise its logs have been
    /// begun again, or it has been put back to an old copy.
    pub fn continues(&self, objects: &mut Objects, commit: Commit, common: &Common) -> bool {
        let mut continues =
            |folder, known: Option<Position>, end| known.is_some_and(|it| commit.continues(objects, folder, it, end));
        (commit.id == common.commit || self.commits > common.commits)
            && continues(NODES, common.nodes, self.nodes)
            && continues(STEPS, common.steps, self.steps)
    }

    fn span(&self, known: Option<Position>, end: Position) -> (Position, Position) {
        (known.unwrap_or(Position { segments: 0, hash: self.seed }), end)
    }

    /// The nodes and requests after those that are `known`.
    pub fn entries<'a>(
        &self,
        objects: &'a mut Objects,
        commit: Commit<'a>,
        known: Option<&Common>,
    ) -> impl Iterator<Item = Result<Entry>> + Send + use<'a> {
        let segments = commit.log(objects, NODES, self.span(known.and_then(|known| known.nodes), self.nodes));
        segments.flat_map(move |text| each(text.and_then(|text| entries(&text).map_err(|it| commit.broken(NODES, it)))))
    }

    /// The steps after those that are `known`, with their content.
    pub fn records<'a>(
        &self,
        objects: &'a mut Objects,
        commit: Commit<'a>,
        known: Option<&Common>,
    ) -> impl Iterator<Item = Result<SyncRecord>> + use<'a> {
        let read = move |text: Vec<u8>| {
            let lines = serde_json::Deserializer::from_slice(&text).into_iter();
            lines.map(|line| line.map_err(|error| commit.broken(STEPS, error))).collect()
        };
        let segments = commit.log(objects, STEPS, self.span(known.and_then(|known| known.steps), self.steps));
        segments.flat_map(move |text| each(text.and_then(read)))
    }

    pub fn node_writer(&self) -> LogWriter {
        LogWriter::new(NODES, self.nodes)
    }

    pub fn step_writer(&self) -> LogWriter {
        LogWriter::new(STEPS, self.steps)
    }
}

pub fn each<T>(read: Result<Vec<T>>) -> Vec<Result<T>> {
    read.map_or_else(|error| vec![Err(error)], |items| items.into_iter().map(Ok).collect())
}

/// What a segment of the log of nodes holds, or what is wrong with it.
pub fn entries(segment: &[u8]) -> Result<Vec<Entry>, String> {
    let mut entries = Vec::new();
    let mut attachments: HashMap<BlobHash, Arc<[u8]>> = HashMap::new();
    for line in serde_json::Deserializer::from_slice(segment).into_iter() {
        match line.map_err(|error| error.to_string())? {
            Line::Attachment(encoded) => {
                let bytes = BASE64_STANDARD.decode(encoded).map_err(|error| error.to_string())?;
                attachments.insert(BlobHash::of(&bytes), bytes.into());
            }
            Line::Node(mut node) => {
                for attachment in node.content.attachments_mut() {
                    attachment.bytes = attachments.remove(&attachment.hash);
                }
                if !attachments.is_empty() {
                    return Err(format!("an attachment of node {} does not match its hash", node.id));
                }
                entries.push(Entry::Node(node));
            }
            Line::Copy(copied) => entries.push(Entry::Copy(copied)),
            Line::Spend(spend) => entries.push(Entry::Spend(spend)),
        }
    }
    Ok(entries)
}

pub fn lines(entry: Entry) -> Vec<impl Serialize> {
    match entry {
        Entry::Copy(copied) => vec![Line::Copy(copied)],
        Entry::Spend(spend) => vec![Line::Spend(spend)],
        Entry::Node(node) => {
            let attached = node.content.attachments().into_iter().filter_map(|file| file.bytes.as_ref());
            let mut lines = Vec::from_iter(attached.map(|bytes| Line::Attachment(BASE64_STANDARD.encode(bytes))));
            lines.push(Line::Node(node));
            lines
        }
    }
}
