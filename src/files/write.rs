//! Writing a plan to the disk.

use std::collections::BTreeSet;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::{fs, io};

use super::Files;
use super::entry::{Change, Entry, folder_of, path_of};
use super::look::LookupCache;
use super::plan::Plan;
use crate::disk::own;
use crate::{Error, Result, disk};

impl Files {
    /// Removes what goes, deepest first, and then writes the rest.
    pub(super) fn write(&self, plan: &Plan) -> Result<()> {
        let changes: Vec<Change> = plan.changes().collect();
        let is_removed = |Change { before, after, .. }: &Change| {
            let is_kept = before.content().and(after.content()).is_some() || before.is_folder() && after.is_folder();
            *before != Entry::Absent && !is_kept
        };
        let ensure = |key: &[u8], expected: &[Entry]| {
            let path = self.root.join(path_of(key));
            if !expected.contains(&self.read(&path, |_| false).entry) {
                return Err(Error::Invalid(format!(
                    "{} changed while it was being restored; try again",
                    path.display()
                )));
            }
            Ok(path)
        };
        for change in changes.iter().rev().filter(|change| is_removed(change)) {
            let path = ensure(&change.key, &[change.before])?;
            let removed = if change.before.is_folder() { fs::remove_dir(&path) } else { fs::remove_file(&path) };
            removed.map_err(Error::at(path))?;
        }
        for change in changes.iter().filter(|change| change.after != Entry::Absent) {
            let bytes = plan.bytes(change.after)?;
            // It may have been written already, under another of its names.
            let path =
                ensure(&change.key, &[if is_removed(change) { Entry::Absent } else { change.before }, change.after])?;
            let is_in_place = plan.chosen.paths.get(&change.key).is_some_and(|course| course.is_edited_in_place);
            let written: io::Result<()> = match change.after {
                Entry::File { mode, .. } if is_in_place => disk::replace_keeping_links(&path, &bytes, mode.into()),
                Entry::File { mode, .. } => disk::replace(&path, &bytes, mode.into()),
                Entry::Link(_) => disk::replace_with_link(&path, path_of(&bytes)),
                // Never more open than it was, and open enough to fill.
                Entry::Folder(mode @ 1..) => {
                    fs::DirBuilder::new().recursive(true).mode(u32::from(mode) | 0o700).create(&path)
                }
                _ => fs::create_dir_all(&path),
            };
            written.map_err(Error::at(path))?;
        }
        let folders =
            parents(changes.iter().map(|change| &change.key[..])).map(|folder| self.root.join(path_of(folder)));
        folders.filter(|folder| folder.is_dir()).try_for_each(|folder| own::sync(&folder))?;
        for change in changes.iter().rev() {
            if let Entry::Folder(mode @ 1..) = change.after {
                let path = self.root.join(path_of(&change.key));
                fs::set_permissions(&path, fs::Permissions::from_mode(mode.into())).map_err(Error::at(path))?;
            }
        }
        Ok(())
    }

    /// Removes the files in the making that a killed restore of `keys` has left.
    pub(super) fn remove_staged<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let mut lookups = LookupCache::default();
        for folder in
            parents(keys).filter(|folder| folder.is_empty() || self.look(folder, &mut lookups).entry.is_folder())
        {
            for entry in fs::read_dir(self.root.join(path_of(folder))).into_iter().flatten().flatten() {
                if entry.file_name().as_encoded_bytes().starts_with(disk::STAGED_PREFIX.as_bytes()) {
                    fs::remove_file(entry.path()).map_err(Error::at(entry.path()))?;
                }
            }
        }
        Ok(())
    }
}

fn parents<'a>(keys: impl Iterator<Item = &'a [u8]>) -> impl Iterator<Item = &'a [u8]> {
    keys.map(folder_of).collect::<BTreeSet<_>>().into_iter()
}
