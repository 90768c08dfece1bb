//! Keeping `git clean -x` and `git stash -a` away from a project's store.
//!
//! Both spare a repository inside the work tree, so the store's folder is made to look like one:
//!
//! ```text
//! .shuvarie/.git      a file that points to the stub
//! .git/shuvarie/      the stub: a bare repository that stays empty
//! .git/info/exclude   names .shuvarie/, or `git add -A` would fail on a repository with no commit
//! ```
//!
//! That cannot work where git tracks a file in the folder, or a `.gitignore` takes the folder back in. There the stub
//! keeps a second name for each database, from which a cleaned store is put back.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::open::{self, DATABASE, PROJECT_FOLDER};
use crate::BlobHash;
use crate::disk::own;
use crate::disk::{self, Repository};

const STUB: &str = "shuvarie";
const EXCLUSION: &str = ".shuvarie/";
const ANCHOR_PREFIX: &str = "guard-";
const DATABASES: [&str; 2] = [open::FILES_DATABASE, DATABASE];
const TEXT_BYTES: u64 = 1 << 20;

struct Guard<'a> {
    folder: &'a Path,
    repository: Repository,
}

/// Does nothing unless `folder` is a project's store, in a repository of this user's.
pub fn install(folder: &Path) -> io::Result<()> {
    let Some(guard) = Guard::of(folder) else { return Ok(()) };
    // The pointer comes last, so that git works wherever this is cut short.
    let is_excluded = guard.exclude().is_ok();
    guard.make_stub()?;
    if guard.repository.ignores(folder).unwrap_or(is_excluded) {
        own::unless_absent(fs::remove_dir_all(guard.spares()))?;
        guard.point_to_stub()
    } else {
        guard.remove_pointer()?;
        guard.keep_spares()
    }
}

/// Puts back the databases that have lost their name in `folder`, and have a spare one. Returns whether it did.
pub fn bring_back(folder: &Path) -> bool {
    let real = folder.parent().and_then(|project| project.canonicalize().ok()).zip(folder.file_name());
    let Some(folder) = real.map(|(project, name)| project.join(name)) else { return false };
    let Some(spares) = Guard::of(&folder).map(|guard| guard.spares()) else { return false };
    // With another name, it was moved on purpose.
    let is_only_name = |name: &&str| spares.join(name).symlink_metadata().is_ok_and(|file| file.nlink() == 1);
    is_only_name(&DATABASE)
        && open::prepare_folder(&folder).is_ok()
        && DATABASES
            .into_iter()
            .filter(is_only_name)
            .all(|name| fs::hard_link(spares.join(name), folder.join(name)).is_ok() || folder.join(name).exists())
}

impl<'a> Guard<'a> {
    fn of(folder: &'a Path) -> Option<Self> {
        let repository = Repository::around(folder.parent().filter(|_| folder.ends_with(PROJECT_FOLDER))?)?;
        let is_ours = repository.common_folder.metadata().ok()?.uid() == rustix::process::geteuid().as_raw();
        is_ours.then_some(Self { folder, repository })
    }

    fn stub(&self) -> PathBuf {
        self.repository.own_folder.join(STUB)
    }

    fn spares(&self) -> PathBuf {
        let inside = self.folder.strip_prefix(&self.repository.top).unwrap_or(self.folder);
        let name = BlobHash::of(inside.as_os_str().as_encoded_bytes()).to_string();
        self.stub().join(format!("spare-{}", &name[..16]))
    }

    fn exclude(&self) -> io::Result<()> {
        let path = self.repository.exclude_file();
        let text = read(&path).unwrap_or_default();
        if text.split(|byte| *byte == b'\n').any(|line| line.trim_ascii() == EXCLUSION.as_bytes()) {
            return Ok(());
        }
        fs::create_dir_all(self.repository.common_folder.join("info"))?;
        // An unpacked archive can make it a link to any file.
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
        let mut file = File::options().append(true).create(true).custom_flags(flags).open(path)?;
        let gap = if text.is_empty() || text.ends_with(b"\n") { "" } else { "\n" };
        file.write_all(format!("{gap}{EXCLUSION}\n").as_bytes())
    }

    /// Bare, so that git finds no work tree in the store's folder.
    fn make_stub(&self) -> io::Result<()> {
        let stub = self.stub();
        if stub.join("HEAD").exists() {
            return Ok(());
        }
        ["objects", "refs"].iter().try_for_each(|name| fs::create_dir_all(stub.join(name)))?;
        disk::replace(&stub.join("config"), b"[core]\n\tbare = true\n", 0o644)?;
        disk::replace(&stub.join("HEAD"), b"ref: refs/heads/main\n", 0o644)
    }

    /// The pointer leads through a subfolder that only this store has. So after `mv .shuvarie damaged` it leads
    /// nowhere, and git does not meet a repository that is not excluded.
    fn point_to_stub(&self) -> io::Result<()> {
        let anchor = format!("{ANCHOR_PREFIX}{}", self.folder.metadata()?.ino());
        let way = Path::new("..").join(PROJECT_FOLDER).join(&anchor).join("..").join(way(self.folder, &self.stub()));
        let text = [b"gitdir: ", way.as_os_str().as_encoded_bytes(), b"\n"].concat();
        let pointer = self.folder.join(".git");
        if read(&pointer).is_ok_and(|found| found == text) && self.folder.join(&anchor).is_dir() {
            return Ok(());
        }
        self.remove_pointer()?;
        if pointer.symlink_metadata().is_ok() {
            return Ok(());
        }
        fs::create_dir_all(self.folder.join(anchor))?;
        disk::replace(&pointer, &text, 0o600)
    }

    /// A repository that the user has made of the folder stays.
    fn remove_pointer(&self) -> io::Result<()> {
        let pointer = self.folder.join(".git");
        if read(&pointer).is_ok_and(|text| text.ends_with(format!("/{STUB}\n").as_bytes())) {
            own::unless_absent(fs::remove_file(pointer))?;
        }
        for entry in fs::read_dir(self.folder)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(ANCHOR_PREFIX) {
                let _not_an_anchor = fs::remove_dir(entry.path());
            }
        }
        Ok(())
    }

    fn keep_spares(&self) -> io::Result<()> {
        let spares = self.spares();
        fs::create_dir_all(&spares)?;
        for (database, spare) in DATABASES.map(|name| (self.folder.join(name), spares.join(name))) {
            if database.exists() && own::identity(&database) != own::identity(&spare) {
                own::unless_absent(fs::remove_file(&spare))?;
                fs::hard_link(database, spare)?;
            }
        }
        Ok(())
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    disk::read(disk::open(path)?, TEXT_BYTES)
}

/// From one canonical folder to another. It is relative, so that a project can be moved or copied.
fn way(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
    from.iter().skip(shared).map(|_| std::ffi::OsStr::new("..")).chain(to.iter().skip(shared)).collect::<PathBuf>()
}
