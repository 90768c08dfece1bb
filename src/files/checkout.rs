//! Writing the files of one point of a session into a new folder.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use super::Files;
use super::entry::{Entry, Key, SkipReason, Skipped, folders_of, is_inside, path_of};
use super::runs::Draft;
use crate::disk::own;
use crate::{Error, NodeId, Result, SessionView};

/// What [`Files::checkout`] wrote.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckedOut {
    /// How many files and links.
    pub files: u64,
    /// The paths that were there, but whose content is not in the record.
    pub skipped: Vec<Skipped>,
}

impl Files {
    /// Writes every known file of `node`'s state into `folder`, which has to be new or empty.
    pub fn checkout(&self, session: &SessionView, node: NodeId, folder: &Path) -> Result<CheckedOut> {
        let (tick, later) = self.state(session, node)?;
        fs::create_dir_all(folder).map_err(Error::at(folder))?;
        if fs::read_dir(folder).map_err(Error::at(folder))?.next().is_some() {
            return Err(Error::Invalid(format!("{} is not empty; name a new folder", folder.display())));
        }
        let scanned = self.cache.read(|sql| self.timeline(sql).all_at(tick))?;
        let mut all: BTreeMap<Key, Draft> = scanned.into_iter().map(|(key, it)| (key, it.entry.into())).collect();
        all.extend(later);
        let mut done = CheckedOut::default();
        for (key, draft) in all.iter().filter(|(_, draft)| draft.entry != Entry::Absent) {
            // So that nothing is written through a link.
            let has_folder =
                folders_of(key).all(|folder| all.get(folder).is_some_and(|folder| folder.entry.is_folder()));
            if let Some(reason) =
                draft.entry.unknown().or((!is_inside(key) || !has_folder).then_some(SkipReason::Outside))
            {
                done.skipped.push(Skipped::new(key, reason));
                continue;
            }
            let path = folder.join(path_of(key));
            done.files += u64::from(draft.entry.content().is_some());
            create(&path, draft.entry, &self.bytes_of(draft)?).map_err(Error::at(path))?;
        }
        Ok(done)
    }
}

pub(super) fn create(path: &Path, entry: Entry, bytes: &[u8]) -> std::io::Result<()> {
    match entry {
        Entry::File { mode, .. } => {
            let mut file = own::private_file().create_new(true).open(path)?;
            file.write_all(bytes)?;
            file.set_permissions(fs::Permissions::from_mode(mode.into()))
        }
        Entry::Link(_) => std::os::unix::fs::symlink(path_of(bytes), path),
        Entry::Folder(mode @ 1..) => fs::DirBuilder::new().mode(u32::from(mode) | 0o700).create(path),
        _ => fs::create_dir(path),
    }
}
