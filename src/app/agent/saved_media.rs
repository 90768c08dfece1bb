//! Saving the images that a model makes, and the folders that the user has allowed for them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use image::ImageFormat;
use shuvarie::{Attachment, Store, disk};

use crate::files;
use crate::workspace::Workspace;

const ALLOWED_FOLDERS: &str = "media-folders";

/// Notes that the user chose `folder` for media. Options travel in snapshots, so naming it there is not enough.
pub fn allow_folder(folder: &Path, workspace: &Workspace) -> Result<()> {
    let folder = files::real_path(folder)?;
    if !is_allowed(&folder, workspace) {
        let data_dir = &workspace.environment().data_dir;
        files::create_private_folder(data_dir)?;
        writeln!(
            fs::File::options().create(true).append(true).open(data_dir.join(ALLOWED_FOLDERS))?,
            "{}",
            folder.display()
        )?;
    }
    Ok(())
}

fn is_allowed(folder: &Path, workspace: &Workspace) -> bool {
    let chosen = || {
        files::read_settings(&workspace.environment().data_dir.join(ALLOWED_FOLDERS)).ok().flatten().unwrap_or_default()
    };
    folder.starts_with(workspace.dir()) || chosen().lines().any(|line| folder == Path::new(line))
}

/// Writes an image under a name made from its hash, so that no name from outside reaches the file system.
pub fn save(image: &Attachment, folder: Option<&Path>, store: &Store, workspace: &Workspace) -> Result<PathBuf> {
    let folder = files::real_path(&workspace.resolve_path(folder.unwrap_or(Path::new("."))))?;
    if !is_allowed(&folder, workspace) {
        bail!(
            "{} is outside the work folder and was not chosen here; set --media-dir again to allow it",
            folder.display()
        );
    }
    let extension = ImageFormat::from_mime_type(&image.media_type).map_or("bin", |format| format.extensions_str()[0]);
    let path = folder.join(format!("image-{:.12}.{extension}", image.hash));
    if path.symlink_metadata().is_err() {
        disk::write(&path, &store.attachment(image)?.context("only its name was kept")?)?;
    }
    Ok(path)
}
