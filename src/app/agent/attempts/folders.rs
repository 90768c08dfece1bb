//! The folders of attempts, under `try` in the user's data folder. Each is locked for as long as its process lives, so
//! that the lock alone tells which are left over. Their age never does.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use shuvarie::Store;
use shuvarie::files::Files;

use crate::workspace::Workspace;

const OWNER: &str = "owner.json";

/// The folder of one `try`, which has one for each copy in it. It goes when this is dropped.
pub struct Folder {
    pub id: String,
    pub path: PathBuf,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Owner {
    project: PathBuf,
    store: PathBuf,
}

/// Held while a folder is made or judged, so that none is seen between its making and its locking.
fn lock_all(workspace: &Workspace) -> io::Result<(PathBuf, File)> {
    let all = workspace.environment().data_dir.join("try");
    let lock = File::open(&all)?;
    lock.lock()?;
    Ok((all.canonicalize()?, lock))
}

impl Folder {
    pub fn new(workspace: &Workspace) -> Result<Self> {
        let data = &workspace.environment().data_dir;
        let make = || -> Result<Self> {
            crate::files::create_private_folder(&data.join("try"))?;
            let (all, _alone) = lock_all(workspace)?;
            let id = format!("{:012x}", fastrand::u64(..1 << 48));
            let path = all.join(&id);
            fs::create_dir(&path)?;
            let lock = File::open(&path)?;
            lock.lock()?;
            let owner = Owner { project: workspace.project().to_owned(), store: workspace.store_folder()? };
            fs::write(path.join(OWNER), serde_json::to_vec(&owner)?)?;
            Ok(Self { id, path, _lock: lock })
        };
        make().with_context(|| format!("cannot make a folder for attempts in {}", data.display()))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// Clears away what killed processes left, after recording the steps that they had open. Returns how many folders went.
pub fn sweep(workspace: &Workspace) -> usize {
    let Ok((all, alone)) = lock_all(workspace) else { return 0 };
    let is_left =
        |path: PathBuf| File::open(&path).ok().filter(|lock| lock.try_lock().is_ok()).map(|lock| (path, lock));
    let left =
        Vec::from_iter(fs::read_dir(all).into_iter().flatten().flatten().filter_map(|entry| is_left(entry.path())));
    drop(alone);
    for (folder, _lock) in &left {
        if let Err(error) = close_steps(folder, workspace) {
            log::warn!("the last steps of killed attempts were not recorded: {error:#}");
        }
        remove(folder);
    }
    left.len()
}

fn close_steps(folder: &Path, workspace: &Workspace) -> Result<()> {
    let Owner { project, store } = serde_json::from_slice(&fs::read(folder.join(OWNER))?)?;
    let Some(store) = Store::open_existing(store)? else { return Ok(()) };
    for copy in fs::read_dir(folder)?.flatten() {
        // One that was still being made, or was already being removed, has nothing open.
        if let Ok(files) = Files::open_copy(&store, &project, &copy.path(), workspace.files_options()) {
            files.close_copy()?;
        }
    }
    Ok(())
}

/// What cannot be removed now is left for the next sweep.
pub fn remove(folder: &Path) {
    Files::abandon_copy(folder);
    // The folder of a whole `try` has copies in it, which the sweep opens only if it has an owner.
    let _ = fs::remove_file(folder.join(OWNER));
    // A sandbox whose owner has just been killed may still write for a moment.
    for wait in [0, 20, 200].map(Duration::from_millis) {
        if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
            return;
        }
        open_up(folder);
        std::thread::sleep(wait);
    }
    log::warn!("{} was not removed", folder.display());
}

/// An overlay's work folder has no permissions at all, and some tools make their folders read-only.
fn open_up(top: &Path) {
    let mut ahead = vec![top.to_owned()];
    while let Some(folder) = ahead.pop() {
        let _not_ours = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        ahead.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
}
