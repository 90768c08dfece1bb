//! A session as files in a commit. `docs/sync.md` describes them.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::git::{Objects, REFS, Script};
use crate::store::replica::{Entry, State, Travelling};
use crate::{BlobHash, Error, Result, SessionId, Spend};

const VERSION: u64 = 1;
const MANIFEST: &str = "session.json";
const SEGMENT_BYTES: usize = 4 << 20;
/// A new segment rewrites its folder's listing, so folders are kept small.
const SEGMENTS_A_FOLDER: u64 = 128;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    version: u64,
    pub log: String,
    pub segments: u64,
    pub state: State,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    /// In base64, before the node that holds it.
    Attachment(String),
    Node(Box<Travelling>),
    Spend(Spend),
}

fn segment_path(number: u64) -> String {
    format!("log/{}/{number}.jsonl", number / SEGMENTS_A_FOLDER)
}

fn broken(session: SessionId, file: &str, detail: impl std::fmt::Display) -> Error {
    Error::BrokenRemote { session, detail: format!("{file}: {detail}") }
}

impl Manifest {
    /// With a log that is empty, and that nobody has read.
    pub fn new(state: State) -> Self {
        Self { version: VERSION, log: uuid::Uuid::new_v4().simple().to_string(), segments: 0, state }
    }

    pub fn read(objects: &mut Objects, session: SessionId, commit: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let text = objects.file(commit, MANIFEST)?.ok_or_else(|| broken(session, MANIFEST, "it is missing"))?;
        let Versioned { version } = serde_json::from_slice(&text).map_err(|error| broken(session, MANIFEST, error))?;
        if version > VERSION {
            return Err(Error::Newer { path: format!("the remote's {REFS}{session}").into(), found: version });
        }
        serde_json::from_slice(&text).map_err(|error| broken(session, MANIFEST, error))
    }

    /// The log from the segment `first` on, one segment in memory at a time.
    pub fn entries<'a>(
        &self,
        objects: &'a mut Objects,
        (session, commit): (SessionId, &'a str),
        first: u64,
    ) -> impl Iterator<Item = Result<Entry>> + Send + use<'a> {
        (first..self.segments).flat_map(move |number| match read_segment(objects, session, commit, number) {
            Ok(entries) => entries.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }
}

fn read_segment(objects: &mut Objects, session: SessionId, commit: &str, number: u64) -> Result<Vec<Entry>> {
    let path = segment_path(number);
    let text = objects.file(commit, &path)?.ok_or_else(|| broken(session, &path, "it is missing"))?;
    let mut entries = Vec::new();
    let mut attachments: HashMap<BlobHash, Arc<[u8]>> = HashMap::new();
    for line in serde_json::Deserializer::from_slice(&text).into_iter() {
        match line.map_err(|error| broken(session, &path, error))? {
            Line::Attachment(encoded) => {
                let bytes = BASE64_STANDARD.decode(encoded).map_err(|error| broken(session, &path, error))?;
                attachments.insert(BlobHash::of(&bytes), bytes.into());
            }
            Line::Node(mut node) => {
                for attachment in node.content.attachments_mut() {
                    attachment.bytes = attachments.remove(&attachment.hash);
                }
                if !attachments.is_empty() {
                    return Err(broken(
                        session,
                        &path,
                        format!("an attachment of node {} does not match its hash", node.id),
                    ));
                }
                entries.push(Entry::Node(node));
            }
            Line::Spend(spend) => entries.push(Entry::Spend(spend)),
        }
    }
    Ok(entries)
}

/// Adds to a session's log. The commit is begun only once there is something to put in it.
pub struct Writer<'a> {
    pub script: &'a mut Script,
    pub session: SessionId,
    pub parent: Option<&'a str>,
    pub seconds: i64,
    pub manifest: Manifest,
    pub segment: Vec<u8>,
    pub has_begun: bool,
}

impl Writer<'_> {
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Spend(spend) => self.line(&Line::Spend(spend)),
            Entry::Node(node) => {
                for bytes in node.content.attachments().into_iter().filter_map(|file| file.bytes.as_ref()) {
                    self.line(&Line::Attachment(BASE64_STANDARD.encode(bytes)));
                }
                self.line(&Line::Node(node));
            }
        }
        if self.segment.len() >= SEGMENT_BYTES { self.end_segment() } else { Ok(()) }
    }

    /// Returns whether a commit was made, which it is for any entry, or if `state_is_news`.
    pub fn finish(&mut self, state_is_news: bool) -> Result<bool> {
        if !self.segment.is_empty() {
            self.end_segment()?;
        }
        if self.has_begun || state_is_news {
            let manifest = serde_json::to_vec(&self.manifest).expect("it has only string keys");
            self.file(MANIFEST, &manifest)?;
        }
        Ok(self.has_begun)
    }

    fn line(&mut self, line: &Line) {
        serde_json::to_writer(&mut self.segment, line).expect("it has only string keys");
        self.segment.push(b'\n');
    }

    fn end_segment(&mut self) -> Result<()> {
        let segment = std::mem::take(&mut self.segment);
        self.file(&segment_path(self.manifest.segments), &segment)?;
        self.manifest.segments += 1;
        Ok(())
    }

    fn file(&mut self, path: &str, content: &[u8]) -> Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.script.commit(self.session, self.parent, self.seconds)?;
        }
        self.script.file(path, content)
    }
}
