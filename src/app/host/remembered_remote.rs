//! The remote that a project last synced with.
//!
//! It is kept in the user's own data folder, like its key and git's objects: a store can come with a cloned
//! repository, and must not be able to name a remote or configure git.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use serde_json::{Map, Value};
use shuvarie::disk;

use crate::files;

/// It is filed twice: by the project's folder, which outlasts a rename, and by its path, which outlasts a new clone.
pub struct RememberedRemote {
    folder_file: Option<PathBuf>,
    by_folder: Option<String>,
    paths_file: PathBuf,
    by_path: Map<String, Value>,
    path: String,
}

impl RememberedRemote {
    /// `cache` is the store's folder for syncing. Without a `project`, the remote is that of all of them together.
    pub fn read(cache: &Path, project: Option<&Path>) -> Result<Self> {
        let folder_file = project.and_then(identity).map(|name| cache.with_file_name(name));
        let paths_file = cache.join("remotes.json");
        Ok(Self {
            by_folder: folder_file.as_deref().map(files::read_settings).transpose()?.flatten(),
            by_path: files::read_settings(&paths_file)?
                .and_then(|text| serde_json::from_str(&text).ok())
                .unwrap_or_default(),
            path: project.map_or("*".into(), Path::to_string_lossy).into_owned(),
            folder_file,
            paths_file,
        })
    }

    /// The folder's own comes first, since another project may have had this path before.
    pub fn get(&self) -> Option<&str> {
        self.by_folder.as_deref().or_else(|| self.by_path.get(&self.path)?.as_str())
    }

    pub fn set(mut self, remote: &str) -> Result<()> {
        let write =
            |file: &Path, text: &str| disk::write(file, text.as_bytes()).context("the remote was not remembered");
        if let Some(file) = self.folder_file.filter(|_| self.by_folder.as_deref() != Some(remote)) {
            write(&file, remote)?;
        }
        if self.by_path.insert(self.path, remote.into()).is_none_or(|former| former != remote) {
            write(&self.paths_file, &Value::from(self.by_path).to_string())?;
        }
        Ok(())
    }
}

/// What a folder keeps when it is renamed, and no clone or copy can bring along.
fn identity(folder: &Path) -> Option<String> {
    let facts = folder.metadata().ok()?;
    let born = facts.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("remote-of-{}-{}", facts.ino(), born.as_nanos()))
}
