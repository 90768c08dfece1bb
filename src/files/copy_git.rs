//! The repository around a copy, by which scans of it ignore what those of the work folder do.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::copy::copy_tree;
use crate::disk::Repository;
use crate::disk::own;

/// Makes the empty folder for a copy of `root` in `folder`, and returns where that is.
///
/// Unless it `is_shared`, git works in the copy, on a repository of its own. Otherwise there is only enough of one to
/// list the tracked files, and the real one can be mounted over it.
pub fn prepare(root: &Path, folder: &Path, is_shared: bool) -> io::Result<PathBuf> {
    let repository = Repository::around(root);
    let top = repository.as_ref().map_or(root, |repository| &repository.top);
    let inside = root.strip_prefix(top).unwrap_or(Path::new(""));
    let new_top = Path::new("tree").join(top.file_name().unwrap_or("root".as_ref()));
    let below: PathBuf = new_top.components().chain(inside.components()).collect();
    own::private_folder(folder).map_err(io::Error::other)?;
    fs::create_dir_all(folder.join(&below))?;

    let Some(repository) = &repository else {
        // The copy may lie in another repository, as a home folder can be one.
        let stub = folder.join("tree/.git");
        ["objects", "refs"].iter().try_for_each(|name| fs::create_dir_all(stub.join(name)))?;
        return write_unborn_head(&stub).map(|()| below);
    };
    for above in inside.ancestors().skip(1) {
        for name in [".gitignore", ".ignore"] {
            copy_tree(&top.join(above).join(name), &folder.join(&new_top).join(above).join(name), &[])?;
        }
    }
    let git = folder.join(new_top).join(".git");
    if is_shared { make_stub(repository, &git, &folder.join("git")) } else { make_private(repository, &git) }?;
    Ok(below)
}

/// It is a file where the real one is, since only a file can be mounted on a file.
fn make_stub(repository: &Repository, git: &Path, aside: &Path) -> io::Result<()> {
    let is_pointer = repository.top.join(".git").is_file();
    let stub = if is_pointer { aside } else { git };
    fs::create_dir(stub)?;
    if is_pointer {
        fs::write(git, [b"gitdir: ", stub.as_os_str().as_encoded_bytes()].concat())?;
    }
    fs::write(stub.join("commondir"), repository.common_folder.as_os_str().as_encoded_bytes())?;
    copy_tree(&repository.own_folder.join("index"), &stub.join("index"), &[])?;
    write_unborn_head(stub)
}

fn make_private(repository: &Repository, git: &Path) -> io::Result<()> {
    copy_tree(&repository.common_folder, git, &[])?;
    // Those lead to the user's own folders.
    own::unless_absent(fs::remove_dir_all(git.join("worktrees")))?;
    if repository.top.join(".git").is_dir() {
        return Ok(());
    }
    for name in ["HEAD", "index"] {
        own::unless_absent(fs::remove_file(git.join(name)))?;
        copy_tree(&repository.own_folder.join(name), &git.join(name), &[])?;
    }
    // A submodule's settings name its work tree, and a bare repository's say that it has none.
    for setting in ["core.worktree", "core.bare"] {
        repository.git().args(["config", "--file"]).arg(git.join("config")).args(["--unset-all", setting]).output()?;
    }
    Ok(())
}

fn write_unborn_head(git: &Path) -> io::Result<()> {
    fs::write(git.join("HEAD"), "ref: refs/heads/shuvarie/unborn\n")
}
