//! What the model has seen of each file, so that it never writes over text that it has not.
//!
//! Each call keeps its own findings in its result, so they last through a restart and follow the branch.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::json;
use shuvarie::{Attachment, BlobHash, Content, Context, ToolResult, disk};

use super::text_file::FILE_BYTES;
use crate::agent::context::media;
use crate::config::secrets::{self, MASK};
use crate::file_access::Facts;
use crate::files;
use crate::workspace::Workspace;

// The keys in a result's details.
const SEEN: &str = "seen";
const EXTENT: &str = "seen_extent";
const MASKED: &str = "masked";

/// Clones are the same.
#[derive(Clone, Default)]
pub struct Seen(Arc<Mutex<Sightings>>);

#[derive(Default)]
struct Sightings {
    /// By real path.
    files: HashMap<PathBuf, Sighting>,
    has_mask: bool,
}

#[derive(Clone)]
struct Sighting {
    text: BlobHash,
    extent: Extent,
    is_attached: bool,
    /// The file's length and time of change when it was last found to have that text, which spares reading it again.
    stat: Option<Facts>,
}

/// How much of a file's text the model was shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    #[default]
    Whole,
    /// These lines, counted from 0. Once the file has changed, which ones they were is no longer known.
    Lines(Vec<Range<usize>>),
    /// It has at most edited the file.
    Unread,
}

impl Extent {
    /// The first of `lines` that it lacks.
    pub fn first_unseen(&self, mut lines: Range<usize>) -> Option<usize> {
        match self {
            Self::Whole => None,
            Self::Lines(seen) => lines.find(|line| !seen.iter().any(|seen| seen.contains(line))),
            Self::Unread => lines.next(),
        }
    }

    /// With these lines too, of a file that has `count`.
    pub fn with(self, more: impl IntoIterator<Item = Range<usize>>, count: usize) -> Self {
        let mut all = match self {
            Self::Whole => return self,
            Self::Lines(seen) => seen,
            Self::Unread => Vec::new(),
        };
        all.extend(more.into_iter().filter(|lines| !lines.is_empty()));
        all.sort_by_key(|lines| lines.start);
        all.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        let covered = all.first().filter(|first| first.start == 0).map_or(0, |first| first.end);
        if covered >= count { Self::Whole } else { Self::Lines(all) }
    }

    pub fn after_change(self) -> Self {
        if let Self::Lines(_) = self { Self::Lines(Vec::new()) } else { self }
    }
}

/// The same for a file and for the attachment that a mention made of it.
pub fn fingerprint(bytes: &[u8], workspace: &Workspace) -> BlobHash {
    let text = files::text_of(bytes, u64::MAX).unwrap_or_default();
    Attachment::new("", "", workspace.secrets().mask(text).into_owned().into_bytes()).hash
}

/// `None` for a file too large to be written, which needs no watching.
pub fn content(path: &Path, workspace: &Workspace) -> Option<Vec<u8>> {
    stat(path, workspace).filter(|file| file.bytes <= FILE_BYTES)?;
    disk::read(workspace.access().open(path).ok()?, FILE_BYTES).ok()
}

fn current(path: &Path, workspace: &Workspace) -> Option<BlobHash> {
    content(path, workspace).map(|bytes| fingerprint(&bytes, workspace))
}

fn stat(path: &Path, workspace: &Workspace) -> Option<Facts> {
    workspace.access().facts(path).ok()
}

impl Seen {
    /// What the model knows from `context`.
    pub fn of(context: &Context, workspace: &Workspace) -> Self {
        let mut by_name = HashMap::new();
        let mut has_mask = false;
        for (order, node) in context.summary.iter().chain(&context.nodes).enumerate() {
            let mut note = |name, text, extent, is_attached| {
                by_name.insert(name, (order, Sighting { text, extent, is_attached, stat: None }));
            };
            if let Content::Prompt(prompt) = &node.content {
                for file in prompt.attachments.iter().filter(|attachment| attachment.media_type == media::TEXT) {
                    note(file.name.clone(), file.hash, Extent::Whole, true);
                }
            }
            for details in node.content.calls().filter_map(|call| call.result.details.as_ref()) {
                for (name, text) in HashMap::<String, BlobHash>::deserialize(&details[SEEN]).unwrap_or_default() {
                    let extent = Extent::deserialize(&details[EXTENT][&name]).unwrap_or_default();
                    note(name, text, extent, false);
                }
                has_mask |= details[MASKED] == true;
            }
            has_mask |= node.content.as_reply().is_none() && secrets::masks_in(&node.content.text()) > 0;
        }
        // Two names may lead to one file, and the later sighting counts.
        let mut by_name = Vec::from_iter(by_name);
        by_name.sort_by_key(|(_, (order, _))| *order);
        let resolve =
            |(name, (_, sighting))| Some((workspace.access().real_path(&workspace.resolve_path(name)).ok()?, sighting));
        Self(Arc::new(Mutex::new(Sightings { files: by_name.into_iter().filter_map(resolve).collect(), has_mask })))
    }

    /// How much the model has seen of a file that has the text `now`. `None` if it saw other text.
    pub fn extent(&self, path: &Path, now: BlobHash) -> Option<Extent> {
        match self.sightings().files.get(path) {
            Some(seen) => (seen.text == now).then(|| seen.extent.clone()),
            None => Some(Extent::Unread),
        }
    }

    /// Whether the user attached the file, as it is now.
    pub fn is_attached(&self, path: &Path, workspace: &Workspace) -> bool {
        let attached = self.sightings().files.get(path).filter(|seen| seen.is_attached).map(|seen| seen.text);
        attached.is_some() && attached == current(path, workspace)
    }

    /// Whether the model may have been shown the mask in the place of a key.
    pub fn has_mask(&self, workspace: &Workspace) -> bool {
        let sightings = self.sightings();
        let holds_key = |path: &PathBuf| {
            content(path, workspace).is_some_and(|bytes| workspace.secrets().are_in(&String::from_utf8_lossy(&bytes)))
        };
        sightings.has_mask || workspace.secrets().has_masked() || sightings.files.keys().any(holds_key)
    }

    /// Keeps with a finished result that it has the mask in the place of a key.
    pub fn note_mask(result: &mut ToolResult, workspace: &Workspace) {
        if workspace.secrets().has_masked() && result.output.contains(MASK) {
            result.details.get_or_insert_default()[MASKED] = true.into();
        }
    }

    /// The model is about to learn this much of a file that has this text.
    pub fn note(
        &self,
        path: &Path,
        (text, extent): (BlobHash, Extent),
        workspace: &Workspace,
        result: &mut ToolResult,
    ) {
        let name = path.strip_prefix(workspace.dir()).unwrap_or(path).to_string_lossy();
        let details = result.details.get_or_insert_default();
        details[SEEN][&*name] = json!(text);
        if extent != Extent::Whole {
            details[EXTENT][&*name] = json!(extent);
        }
        let files = &mut self.sightings().files;
        let is_attached = files.get(path).is_some_and(|seen| seen.is_attached && seen.text == text);
        files.insert(path.to_owned(), Sighting { text, extent, is_attached, stat: None });
    }

    /// The files that are as the model saw them.
    pub fn unchanged(&self, workspace: &Workspace) -> Vec<PathBuf> {
        let mut unchanged = Vec::new();
        for (path, seen) in &mut self.sightings().files {
            let now = stat(path, workspace);
            if seen.stat.is_some() && seen.stat == now || current(path, workspace) == Some(seen.text) {
                seen.stat = now;
                unchanged.push(path.clone());
            }
        }
        unchanged
    }

    /// What the model's own command did to the files that were `unchanged` before it is no change of the user's.
    pub fn follow_own_changes(&self, unchanged: Vec<PathBuf>, workspace: &Workspace, result: &mut ToolResult) {
        for path in unchanged {
            let touched = self.sightings().files.get(&path).filter(|seen| seen.stat != stat(&path, workspace)).cloned();
            if let Some(seen) = touched
                && let Some(text) = current(&path, workspace).filter(|text| *text != seen.text)
            {
                // What a command puts in a secret file is not shown, and no undo brings it back.
                let extent = if disk::has_secret_name(&path) { Extent::Unread } else { seen.extent.after_change() };
                self.note(&path, (text, extent), workspace, result);
            }
        }
    }

    fn sightings(&self) -> MutexGuard<'_, Sightings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
