//! Keeping what is typed before there is a session to keep it in, for the case of a crash.
//!
//! Each chat has a file of its own in the user's data folder, and locks it. So one that is not locked was left by a
//! crash.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use shuvarie::limits::NODE_BYTES;
use tempfile::NamedTempFile;

use crate::files;
use crate::workspace::Workspace;

/// Its file goes with it.
pub struct FirstDraft {
    folder: PathBuf,
    /// What the names of this work folder's drafts start with.
    prefix: String,
    file: Option<NamedTempFile>,
}

impl FirstDraft {
    pub fn new(workspace: &Workspace) -> Self {
        let prefix = hex::encode(&Sha256::digest(workspace.dir().as_os_str().as_encoded_bytes())[..8]);
        Self { folder: workspace.environment().data_dir.join("drafts"), prefix, file: None }
    }

    pub fn write(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            self.file = None;
            return Ok(());
        }
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                files::create_private_folder(&self.folder)?;
                let file = NamedTempFile::with_prefix_in(&self.prefix, &self.folder)?;
                file.as_file().lock()?;
                file
            }
        };
        let file = self.file.insert(file).as_file();
        file.write_all_at(text.as_bytes(), 0)?;
        file.set_len(text.len() as u64)
    }

    /// Takes over the drafts that crashes left in this work folder.
    pub fn recover(&mut self) -> io::Result<String> {
        let mut left = Vec::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&self.prefix)
                && let Some(file) = File::open(entry.path()).ok().filter(|file| file.try_lock().is_ok())
            {
                left.push((files::text_of(&file, NODE_BYTES)?, entry.path(), file));
            }
        }
        // An empty one may be about to be locked by its maker.
        left.retain(|(text, ..)| !text.is_empty());
        let draft = left.iter().map(|(text, ..)| text.as_str()).collect::<Vec<_>>().join("\n\n");
        self.write(&draft)?;
        left.iter().try_for_each(|(_, path, _)| fs::remove_file(path))?;
        Ok(draft)
    }
}
