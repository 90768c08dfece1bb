//! A private folder for a copy in the making.
//!
//! A process that is killed leaves its folder behind, with whole conversations in it. Each is locked by its maker, so
//! the next one to be made in the same place can tell those that are abandoned, and removes them.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::{Error, Result};

const PREFIX: &str = ".shuvarie-staging-";

/// Ignored by git, and removed when it is dropped.
pub struct Staging {
    folder: TempDir,
    _in_use: Option<File>,
}

impl Staging {
    pub fn new_in(parent: &Path) -> Result<Self> {
        remove_abandoned(parent);
        loop {
            let mut builder = tempfile::Builder::new();
            let folder = builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(parent);
            let folder = folder.map_err(Error::at(parent))?;
            // Where it cannot be locked, nobody else can take it for abandoned either.
            let in_use = File::open(&folder).ok().filter(|opened| opened.lock().is_ok());
            // Another process may have done so just before the lock.
            if folder.path().try_exists().map_err(Error::at(parent))? {
                fs::write(folder.path().join(".gitignore"), "*\n").map_err(Error::at(parent))?;
                return Ok(Self { folder, _in_use: in_use });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// What cannot be removed is no reason to refuse the work at hand.
pub fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(opened) = File::open(entry.path())
            && opened.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let in_use = Staging::new_in(parent.path()).unwrap();
        let [abandoned, theirs, link] =
            [&format!("{PREFIX}dead"), "theirs", &format!("{PREFIX}link")].map(|name| parent.path().join(name));
        [&abandoned, &theirs].iter().for_each(|folder| fs::create_dir_all(folder.join("inside")).unwrap());
        std::os::unix::fs::symlink(&theirs, &link).unwrap();

        let _next = Staging::new_in(parent.path()).unwrap();
        assert_eq!([&abandoned, in_use.path(), &link.join("inside")].map(Path::exists), [false, true, true]);
    }
}
