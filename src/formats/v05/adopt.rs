//! Converting a store of Shuvarie 0.5 where it lies.
//!
//! ```text
//! 1. build the new store in adopting/, from a copy      data.db is untouched
//! 2. link the old files into shuvarie-0.5/              data.db is untouched
//! 3. replace data.db with a note that names that folder
//! 4. remove the old log, and move the new store in
//! ```
//!
//! There is a `data.db` at every moment, and until the last it is refused as one to adopt. So a crash never lets
//! another command start an empty store there, the old log never meets the new database, and a second run finishes.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::original;
use crate::disk::own;
use crate::formats::import::database::Database;
use crate::formats::{ImportOptions, Imported, Importer};
use crate::store::open::{self, DATABASE, ORIGINAL_TABLE};
use crate::{Error, Result, SessionId, Store};

const KEPT: &str = "shuvarie-0.5";
const STAGING: &str = "adopting";
const SIDE_FILES: [&str; 3] = ["wal", "tshm", "shm"];

/// What adopting a store did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Adopted {
    /// The folder that now has the old files, unchanged.
    pub kept: PathBuf,
    /// Each session, main ones first.
    pub sessions: Vec<Imported>,
    /// How many messages were left out because their session had been deleted.
    pub orphaned_messages: u64,
}

/// Converts the store in `folder` if Shuvarie 0.5 wrote it, and otherwise returns `None`.
///
/// In a store that serves several workspaces, `workspace_of` gives each session's. `progress` gets the sessions done
/// and how many there are. If this fails or is killed, nothing is lost and it can be run again.
pub fn adopt(
    folder: impl AsRef<Path>,
    workspace_of: impl Fn(SessionId) -> Option<PathBuf>,
    progress: impl FnMut(u64, u64),
) -> Result<Option<Adopted>> {
    let folder = folder.as_ref();
    if !needs_adoption(folder)? {
        return Ok(None);
    }
    let _alone = open::exclude_other_openers(folder)?;
    let (database, staging) = (folder.join(DATABASE), folder.join(STAGING));
    let interrupted = kept_by_interrupted_run(&database)?;
    // Another adoption may have finished while this one waited.
    if interrupted.is_none() && !open::written_by_original(&database) {
        return Ok(None);
    }
    let source = interrupted.as_deref().unwrap_or(folder).join(DATABASE);

    remove_folder(&staging)?;
    let before = fingerprint(&source);
    let built = build(&source, &staging, workspace_of, progress).and_then(|built| {
        let detail = "changed while it was being read; quit Shuvarie 0.5, then adopt it again";
        if fingerprint(&source) == before {
            Ok(built)
        } else {
            Err(Error::Invalid(format!("{} {detail}", source.display())))
        }
    });
    let (mut sessions, orphaned_messages) = built.inspect_err(|_| drop(remove_folder(&staging)))?;

    let kept = interrupted.map_or_else(|| keep(folder, &staging), Ok)?;
    for side_file in SIDE_FILES.map(|ending| open::side_file(&database, ending)) {
        own::unless_absent(fs::remove_file(&side_file)).map_err(Error::at(side_file))?;
    }
    if folder.join(".gitignore").symlink_metadata().is_err() {
        fs::rename(staging.join(".gitignore"), folder.join(".gitignore")).map_err(Error::at(folder))?;
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).map_err(Error::at(folder))?;
    own::sync(folder)?;
    fs::rename(staging.join(DATABASE), &database).map_err(Error::at(&database))?;
    own::sync(folder)?;
    remove_folder(&staging)?;

    sessions.sort_by_key(Imported::is_worker);
    sessions.iter_mut().for_each(|session| session.source = kept.join(DATABASE));
    Ok(Some(Adopted { kept, sessions, orphaned_messages }))
}

fn needs_adoption(folder: &Path) -> Result<bool> {
    match Store::open_existing(folder) {
        Err(Error::NeedsAdoption(_)) => Ok(true),
        other => other.map(|_| false),
    }
}

fn build(
    source: &Path,
    staging: &Path,
    workspace_of: impl Fn(SessionId) -> Option<PathBuf>,
    mut progress: impl FnMut(u64, u64),
) -> Result<(Vec<Imported>, u64)> {
    let store = Store::open(staging)?;
    let old = Database::copy(source, File::open(source).map_err(Error::at(source))?, Some(source), staging, u64::MAX)?;
    let rows = original::sessions(&old)?;
    let mut sessions = Vec::with_capacity(rows.len());
    for row in &rows {
        progress(sessions.len() as u64, rows.len() as u64);
        let (snapshot, faults) = original::read(source, &old, row)?;
        let parent = snapshot.header.origin.map(|origin| origin.session);
        let workspace = workspace_of(parent.unwrap_or(snapshot.header.id));
        let mut importer = Importer::new(&store.within(workspace.as_deref()), &ImportOptions::default());
        let mut imported = importer.snapshot(source, snapshot, &mut |_, _| {})?;
        imported.warnings.extend(faults);
        sessions.push(imported);
    }
    store.update_index(|_, _| {})?;
    progress(rows.len() as u64, rows.len() as u64);
    // Closing folds the log into the file, which then moves alone.
    drop(store);
    let built = staging.join(DATABASE);
    if open::side_file(&built, "wal").metadata().is_ok_and(|log| log.len() > 0) {
        return Err(Error::Database {
            path: built,
            detail: "its log could not be folded in; is the disk full?".into(),
        });
    }
    own::sync(&built)?;
    Ok((sessions, original::orphaned_messages(&old)?))
}

/// Steps 2 and 3.
fn keep(folder: &Path, staging: &Path) -> Result<PathBuf> {
    let database = folder.join(DATABASE);
    let inode = |path: &Path| path.symlink_metadata().ok().map(|metadata| metadata.ino());
    let names = std::iter::once(KEPT.to_owned()).chain((2..).map(|number| format!("{KEPT}-{number}")));
    // A folder that is there already is reused only as an interrupted run leaves it: empty, or with this very file.
    let is_free = |name: &String| {
        let kept = folder.join(name);
        let is_empty = kept.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        let has_this_file = inode(&kept.join(DATABASE)) == inode(&database);
        inode(&kept).is_none() || !kept.is_symlink() && (is_empty || has_this_file)
    };
    let name = names.into_iter().find(is_free).unwrap_or_default();
    let kept = folder.join(&name);
    own::private_folder(&kept)?;
    for (from, to) in with_side_files(&database).zip(with_side_files(&kept.join(DATABASE))) {
        // A link that is right stays, as the next run knows the folder by it.
        if inode(&from) != inode(&to) {
            own::unless_absent(fs::remove_file(&to)).map_err(Error::at(&to))?;
        }
        if from.exists() {
            let from = from.canonicalize().map_err(Error::at(&from))?;
            if !to.exists() {
                fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop)).map_err(Error::at(&to))?;
            }
            own::sync(&to)?;
        }
    }
    own::sync(&kept)?;
    let note = staging.join("note");
    fs::write(&note, format!("{}{name}", note_start())).map_err(Error::at(&note))?;
    own::sync(&note)?;
    own::sync(folder)?;
    fs::rename(&note, &database).map_err(Error::at(&database))?;
    own::sync(folder).map(|()| kept)
}

/// It has the mark of the old store, so that it is refused in the same words.
fn note_start() -> String {
    format!("{ORIGINAL_TABLE}\nAn adoption was interrupted. Run `shuvarie adopt` to finish it. The old files are in ")
}

fn kept_by_interrupted_run(database: &Path) -> Result<Option<PathBuf>> {
    let mut start = Vec::new();
    File::open(database).and_then(|file| file.take(512).read_to_end(&mut start)).map_err(Error::at(database))?;
    let name = str::from_utf8(&start).ok().and_then(|note| note.strip_prefix(&note_start()));
    Ok(name.filter(|name| name.starts_with(KEPT) && !name.contains('/')).map(|name| database.with_file_name(name)))
}

/// Enough to tell that a running Shuvarie 0.5 has written.
fn fingerprint(database: &Path) -> [Option<(u64, Option<SystemTime>)>; 2] {
    [database, &open::side_file(database, "wal")]
        .map(|file| file.metadata().ok().map(|file| (file.len(), file.modified().ok())))
}

fn remove_folder(folder: &Path) -> Result<()> {
    own::unless_absent(fs::remove_dir_all(folder)).map_err(own::unwritable(folder))
}

fn with_side_files(database: &Path) -> impl Iterator<Item = PathBuf> {
    std::iter::once(database.to_owned()).chain(SIDE_FILES.map(|ending| open::side_file(database, ending)))
}
