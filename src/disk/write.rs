//! Writing a file so that only its content changes.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{OFlags, XattrFlags};
use tempfile::NamedTempFile;

/// What the name of a file in the making starts with.
pub(crate) const STAGED_PREFIX: &str = ".shuvarie-write-";
/// The most that Linux allows a list of extended attributes, or one value.
const ATTRIBUTE_BYTES: usize = 64 << 10;

/// Gives the file at `path`, which is no link, this content. It is on the disk when this returns, as are any folders
/// that had to be made.
///
/// A file that exists keeps its permissions, owner, extended attributes and hard links. It is replaced in one step,
/// unless that would lose one of those: then it is written over in place.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// shuvarie::disk::write("notes.txt".as_ref(), b"saved")?;
/// assert_eq!(std::fs::read("notes.txt")?, b"saved");
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = &std::path::absolute(path)?;
    let folder = path.parent().ok_or_else(|| io::Error::other("it is not a file"))?;
    if fs::symlink_metadata(path).is_ok_and(|existing| existing.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let missing_folders = folder.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(folder)?;
    let staged = match existing(path)? {
        Some(existing) if existing.nlink() > 1 => None,
        Some(existing) => stage_like(path, &existing).ok().map(|staged| (staged, Some(existing.permissions()))),
        // Created as any new file is, so that the umask applies.
        None => Some((stage(path, 0o666)?, None)),
    };
    match staged {
        Some((staged, permissions)) => put_in_place(staged, path, bytes, permissions)?,
        None => write_over(path, bytes)?,
    }
    for changed in folder.ancestors().take(missing_folders + 1) {
        File::open(changed)?.sync_all()?;
    }
    Ok(())
}

/// Puts a file with these permission bits at `path` in one step, in the place of any file or link.
pub(crate) fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let like = existing(path).ok().flatten().and_then(|existing| stage_like(path, &existing).ok());
    let staged = like.map_or_else(|| stage(path, 0o600), Ok)?;
    put_in_place(staged, path, bytes, Some(Permissions::from_mode(mode)))
}

/// As [`replace`], but a file that has other names is written over in place, so that all of them get the content.
pub(crate) fn replace_keeping_links(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    match existing(path) {
        Ok(Some(existing)) if existing.nlink() > 1 && !existing.permissions().readonly() => {
            write_over(path, bytes).and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
        }
        _ => replace(path, bytes, mode),
    }
}

/// As [`replace`], with a link.
pub(crate) fn replace_with_link(path: &Path, target: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let staged = tempfile::Builder::new()
        .prefix(STAGED_PREFIX)
        .make_in(folder, |name| std::os::unix::fs::symlink(target, name))?;
    Ok(staged.persist(path)?)
}

fn existing(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.and_then(|found| super::ensure_regular(&found).map(|()| Some(found))),
    }
}

fn put_in_place(
    mut staged: NamedTempFile,
    path: &Path,
    bytes: &[u8],
    permissions: Option<Permissions>,
) -> io::Result<()> {
    staged.write_all(bytes)?;
    // Last, since a write or a change of owner clears the set-id bits.
    if let Some(permissions) = permissions {
        staged.as_file().set_permissions(permissions)?;
    }
    staged.as_file().sync_all()?;
    Ok(staged.persist(path).map(drop)?)
}

fn write_over(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = File::options().write(true).custom_flags(flags.bits().cast_signed()).open(path)?;
    // What makes it longer goes first, so that a full disk leaves the old content whole.
    let old_length = file.metadata()?.len();
    let (over, beyond) = bytes.split_at(bytes.len().min(old_length as usize));
    if let Err(error) = file.write_all_at(beyond, old_length) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.write_all_at(over, 0)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

fn stage(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(STAGED_PREFIX).permissions(Permissions::from_mode(mode)).tempfile_in(path.parent().unwrap_or(path))
}

/// An empty private file with the owner and the extended attributes of the one at `path`.
fn stage_like(path: &Path, existing: &Metadata) -> io::Result<NamedTempFile> {
    let staged = stage(path, 0o600)?;
    let made = staged.as_file().metadata()?;
    if (made.uid(), made.gid()) != (existing.uid(), existing.gid()) {
        fchown(staged.as_file(), Some(existing.uid()), Some(existing.gid()))?;
    }
    // A file system that has none says so with an error.
    if rustix::fs::listxattr(path, &mut [0_u8; 0]).unwrap_or(0) > 0 {
        let mut names = vec![0_u8; ATTRIBUTE_BYTES];
        let mut value = vec![0_u8; ATTRIBUTE_BYTES];
        let listed = rustix::fs::listxattr(path, &mut names[..])?;
        for name in names[..listed].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
            let length = rustix::fs::getxattr(path, name, &mut value[..])?;
            rustix::fs::fsetxattr(staged.as_file(), name, &value[..length], XattrFlags::empty())?;
        }
    }
    Ok(staged)
}
