//! The answers that are kept for a project. They are in the user's own data folder, where no clone can put any.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use shuvarie::disk;

use super::Grant;
use crate::files;
use crate::workspace::Workspace;

#[derive(Serialize, Deserialize)]
struct Kept {
    /// For whoever reads the file.
    project: String,
    grants: Vec<Grant>,
}

fn file(workspace: &Workspace) -> PathBuf {
    let name = hex::encode(&Sha256::digest(workspace.original().project().as_os_str().as_encoded_bytes())[..12]);
    workspace.environment().data_dir.join(format!("grants/{name}.json"))
}

/// Read each time, so that what one window keeps or forgets holds in all. A file that cannot be read grants nothing.
pub fn read(workspace: &Workspace) -> Vec<Grant> {
    let text = files::read_settings(&file(workspace)).ok().flatten().unwrap_or_default();
    serde_json::from_str(&text).map(|kept: Kept| kept.grants).unwrap_or_default()
}

pub fn change(workspace: &Workspace, change: impl FnOnce(&mut Vec<Grant>)) -> Result<()> {
    let path = file(workspace);
    let write = || -> Result<()> {
        let folder = path.parent().unwrap_or(&path);
        files::create_private_folder(folder)?;
        let alone = std::fs::File::open(folder)?;
        alone.lock()?;
        let mut kept = Kept { project: workspace.original().project().display().to_string(), grants: read(workspace) };
        change(&mut kept.grants);
        Ok(disk::write(&path, &serde_json::to_vec_pretty(&kept)?)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
