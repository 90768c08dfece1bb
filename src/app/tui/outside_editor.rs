//! Editing the draft in the user's own editor.

use std::process::Command;

use anyhow::Result;
use shuvarie::{disk, limits};

use crate::error::failure;
use crate::files;

pub fn edit(draft: &str) -> Result<String> {
    let named = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|editor| !editor.trim().is_empty());
    let editor = named.unwrap_or_else(|| "vi".to_owned());
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("prompt.md");
    std::fs::write(&file, draft)?;
    // Through a shell, as git does, since the variable may hold flags.
    if !Command::new("/bin/sh").arg("-c").arg(format!("{editor} \"$1\"")).arg(&editor).arg(&file).status()?.success() {
        return Err(failure(
            format!("{editor} failed, so the draft is as it was"),
            "set VISUAL or EDITOR to your editor",
        ));
    }
    Ok(files::text_of(disk::open(&file)?, limits::NODE_BYTES)?.trim_end().to_owned())
}
