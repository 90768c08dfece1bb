//! What each file held when the model last read or wrote it, so that it never writes over a change that it has not seen.
//!
//! Each call keeps its own findings in its result, so they last through a restart and follow the branch.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use serde_json::json;
use shuvarie::{Attachment, BlobHash, Content, Context, ToolResult, disk};

use super::text_file::FILE_BYTES;
use crate::agent::media;
use crate::files;
use crate::workspace::Workspace;

/// The key in a result's details.
const SEEN: &str = "seen";

/// By real path. Clones are the same.
#[derive(Clone, Default)]
pub struct Seen(Arc<Mutex<HashMap<PathBuf, Sighting>>>);

#[derive(Clone, Copy)]
struct Sighting {
    text: BlobHash,
    /// The file's length and time of change when it was last found to have that text, which spares reading it again.
    stat: Option<(u64, i64, i64)>,
}

/// The same for a file and for the attachment that a mention made of it.
pub fn fingerprint(bytes: &[u8], workspace: &Workspace) -> BlobHash {
    let text = files::text_of(bytes, u64::MAX).unwrap_or_default();
    Attachment::new("", "", workspace.secrets().mask(text).into_owned().into_bytes()).hash
}

fn look(path: &Path, workspace: &Workspace) -> Option<Sighting> {
    let stat = stat(path);
    let bytes = disk::read(disk::open(path).ok()?, FILE_BYTES).ok()?;
    Some(Sighting { text: fingerprint(&bytes, workspace), stat })
}

fn stat(path: &Path) -> Option<(u64, i64, i64)> {
    fs::metadata(path).ok().map(|file| (file.len(), file.ctime(), file.ctime_nsec()))
}

impl Seen {
    /// What the model knows from `context`.
    pub fn of(context: &Context, workspace: &Workspace) -> Self {
        let mut by_name = HashMap::new();
        for (order, node) in context.nodes.iter().enumerate() {
            if let Content::Prompt(prompt) = &node.content {
                let texts = prompt.attachments.iter().filter(|attachment| attachment.media_type == media::TEXT);
                by_name.extend(texts.map(|attachment| (attachment.name.clone(), (order, attachment.hash))));
            }
            for details in node.content.calls().filter_map(|call| call.result.details.as_ref()) {
                let seen = HashMap::<String, BlobHash>::deserialize(&details[SEEN]).unwrap_or_default();
                by_name.extend(seen.into_iter().map(|(name, text)| (name, (order, text))));
            }
        }
        // Two names may lead to one file, and the later sighting counts.
        let mut by_name = Vec::from_iter(by_name);
        by_name.sort_by_key(|(_, (order, _))| *order);
        let resolve = |(name, (_, text))| {
            Some((files::real_path(&workspace.resolve_path(name)).ok()?, Sighting { text, stat: None }))
        };
        Self(Arc::new(Mutex::new(by_name.into_iter().filter_map(resolve).collect())))
    }

    /// Whether the model has seen this file, and it has had other text since.
    pub fn is_stale(&self, path: &Path, now: BlobHash) -> bool {
        self.files().get(path).is_some_and(|seen| seen.text != now)
    }

    /// The model is about to learn that the file has this text.
    pub fn note(&self, path: &Path, text: BlobHash, workspace: &Workspace, result: &mut ToolResult) {
        self.files().insert(path.to_owned(), Sighting { text, stat: None });
        let name = path.strip_prefix(workspace.dir()).unwrap_or(path).to_string_lossy();
        result.details.get_or_insert_default()[SEEN][&*name] = json!(text);
    }

    /// A file too large to be written needs no watching.
    pub fn current(path: &Path, workspace: &Workspace) -> Option<BlobHash> {
        fs::metadata(path).ok().filter(|file| file.len() <= FILE_BYTES)?;
        look(path, workspace).map(|sighting| sighting.text)
    }

    /// The files that are as the model saw them.
    pub fn unchanged(&self, workspace: &Workspace) -> Vec<PathBuf> {
        let mut unchanged = Vec::new();
        for (path, seen) in self.files().iter_mut() {
            if seen.stat.is_none() || seen.stat != stat(path) {
                let Some(now) = look(path, workspace).filter(|now| now.text == seen.text) else { continue };
                *seen = now;
            }
            unchanged.push(path.clone());
        }
        unchanged
    }

    /// What the model's own command did to the files that were `unchanged` before it is no change of the user's.
    pub fn follow_own_changes(&self, unchanged: Vec<PathBuf>, workspace: &Workspace, result: &mut ToolResult) {
        for path in unchanged {
            let Some(seen) = self.files().get(&path).copied().filter(|seen| seen.stat != stat(&path)) else { continue };
            if let Some(text) = Self::current(&path, workspace).filter(|text| *text != seen.text) {
                self.note(&path, text, workspace, result);
            }
        }
    }

    fn files(&self) -> MutexGuard<'_, HashMap<PathBuf, Sighting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
