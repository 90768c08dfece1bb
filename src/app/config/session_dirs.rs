//! `session-dir.kdl`, in which Shuvarie 0.5 keeps the workspace of each session of its global store.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::SessionId;

use super::document::{Document, Unknown};

/// Reads the file in the store's `folder`. Without one the map is empty.
pub fn read(folder: &Path) -> Result<HashMap<SessionId, PathBuf>> {
    let (mut dirs, document) = (HashMap::new(), Document::read(&folder.join("session-dir.kdl"))?);
    for maps in document.iter().flat_map(Document::sections).filter(|section| section.name() == "maps") {
        for (_, dir) in maps.keys(&["dir"], Unknown::Ignore)? {
            let path = PathBuf::from(dir.identity(&["path"])?);
            // Workspaces are compared in their canonical form. A folder that is gone keeps its name.
            let path = path.canonicalize().unwrap_or(path);
            for (_, session) in dir.keys(&["session"], Unknown::Ignore)? {
                let id = session.text()?.parse().map_err(|_| session.mistake("`session` takes a UUID"))?;
                dirs.insert(id, path.clone());
            }
        }
    }
    Ok(dirs)
}
