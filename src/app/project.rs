//! Which project a folder belongs to, and where that project's own store is.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use shuvarie::Store;

use crate::files;

pub fn has_store(folder: &Path) -> bool {
    Store::project_folder(folder).join("data.db").symlink_metadata().is_ok()
}

/// The nearest folder at or above `dir` that has a store or a repository, else `dir`.
pub fn root(dir: &Path, home: Option<&Path>) -> PathBuf {
    let home = home.and_then(|home| home.canonicalize().ok());
    if Some(dir) == home.as_deref() {
        return dir.to_owned();
    }
    // Dotfiles make a home folder a repository, and anyone can leave one in a folder that all share.
    let is_ours = |folder: &&Path| {
        let is_owned = folder
            .metadata()
            .is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o1000 == 0);
        *folder == dir || is_owned && Some(*folder) != home.as_deref()
    };
    let mut folders = dir.ancestors().take_while(is_ours);
    folders.find(|folder| has_store(folder) || folder.join(".git").symlink_metadata().is_ok()).unwrap_or(dir).to_owned()
}

/// If `root` is a linked worktree, the folder that outlives it: the main worktree, or the bare repository.
pub fn main_worktree(root: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let text = files::read_settings(file).ok()??;
        file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let link = root.join(".git");
    let own = follow(&link, "gitdir:")?;
    // Git writes the way back too. Without it, an archive could name any repository and write into its store.
    follow(&own.join("gitdir"), "").filter(|back| *back == link)?;
    let common = follow(&own.join("commondir"), "")?;
    Some(if common.ends_with(".git") { common.parent()?.to_owned() } else { common })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn no_project_is_found_at_or_above_the_home_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let above = scratch.path().canonicalize().unwrap();
        let home = above.join("home");
        let notes = home.join("notes");
        for folder in [above.join(".git"), notes.clone()] {
            fs::create_dir_all(folder).unwrap();
        }
        assert_eq!(root(&notes, None), above);
        assert_eq!(root(&notes, Some(&home)), notes);
        assert_eq!(root(&home, Some(&home)), home);
    }
}
