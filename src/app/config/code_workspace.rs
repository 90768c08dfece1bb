//! A VS Code `.code-workspace` file: JSON with comments that lists folders.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::error::failure;
use crate::files;

#[derive(Deserialize)]
struct CodeWorkspace {
    folders: Vec<Folder>,
}

#[derive(Deserialize)]
struct Folder {
    path: Option<String>,
    uri: Option<String>,
}

/// The local folders that `file` lists, canonical. Relative ones start beside the file.
///
/// A team's file may list a repository that this person has not cloned, so a missing folder is only a warning.
pub fn folders(file: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let name = file.display();
    let hint = r#"--workspace takes a file like { "folders": [{ "path": "../api" }] }"#;
    let text = files::read_settings(file)?.ok_or_else(|| failure(format!("{name} does not exist"), hint))?;
    let workspace: CodeWorkspace = jsonc_parser::parse_to_serde_value(&text, &Default::default())
        .map_err(|error| failure(format!("{name}: {error}"), hint))?;

    let mut folders = Vec::new();
    for Folder { path, uri } in workspace.folders {
        let from_uri = uri.and_then(|uri| reqwest::Url::parse(&uri).ok()?.to_file_path().ok());
        // A remote folder has no files here.
        let Some(listed) = path.map(|path| PathBuf::from(path.replace('\\', "/"))).or(from_uri) else { continue };
        let folder = file.parent().unwrap_or(file).join(&listed).canonicalize().ok().filter(|folder| folder.is_dir());
        match folder {
            Some(folder) if folders.contains(&folder) => {}
            Some(folder) => folders.push(folder),
            None => warnings.push(format!(
                "{name} lists {}, which is not a folder and is left out. A relative path starts beside that file.",
                listed.display()
            )),
        }
    }
    Ok(folders)
}
