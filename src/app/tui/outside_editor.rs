//! Editing the draft in the user's own editor.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use shuvarie::{disk, limits};

use crate::error::failure;
use crate::files;

static IS_OPEN: AtomicBool = AtomicBool::new(false);

/// Ctrl+C is then meant for the editor alone.
pub fn is_open() -> bool {
    IS_OPEN.load(Ordering::SeqCst)
}

pub fn edit(draft: &str) -> Result<String> {
    let named = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|editor| !editor.trim().is_empty());
    let editor = named.unwrap_or_else(|| "vi".to_owned());
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("prompt.md");
    std::fs::write(&file, draft)?;
    IS_OPEN.store(true, Ordering::SeqCst);
    // Through a shell, as git does, since the variable may hold flags.
    let status =
        Command::new("/bin/sh").arg("-c").arg(format!("trap : INT; {editor} \"$1\"")).arg(&editor).arg(&file).status();
    // The signal that ended the editor may not have been seen here yet.
    std::thread::sleep(Duration::from_millis(if status.as_ref().is_ok_and(|it| it.success()) { 0 } else { 200 }));
    IS_OPEN.store(false, Ordering::SeqCst);
    if !status?.success() {
        return Err(failure(
            format!("{editor} failed, so the draft is as it was"),
            "set VISUAL or EDITOR to your editor",
        ));
    }
    Ok(files::text_of(disk::open(&file)?, limits::NODE_BYTES)?.trim_end().to_owned())
}
