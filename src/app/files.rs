//! The user's files as text, and finding where a path really leads.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use shuvarie::disk::{self, IgnoreOptions, Walk};
use unicode_normalization::UnicodeNormalization;

use crate::display;

/// The most that a configuration, instruction, template or workspace file may hold.
pub const SETTINGS_BYTES: u64 = 1 << 20;

/// `source` as UTF-8, whichever encoding its byte order mark names.
pub fn decoded(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Text as people save it, with line feeds for line ends.
pub fn text_of(source: impl Read, limit: u64) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&disk::read(decoded(source), limit)?).replace("\r\n", "\n"))
}

/// A settings file, or `None` if there is none.
pub fn read_settings(path: &Path) -> anyhow::Result<Option<String>> {
    match disk::open(path).and_then(|file| text_of(file, SETTINGS_BYTES)) {
        Ok(text) => Ok(Some(text.replace('\r', "\n"))),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(crate::error::failure(
            format!("cannot read {}: {error}", display::clean_line(&path.to_string_lossy())),
            "mend the file, or move it away",
        )),
    }
}

/// Makes `path`, and any folders above it, so that only the user can enter them.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The user's ignore file for all repositories, where git looks for it unless it is told otherwise.
pub fn own_ignore_file() -> Option<PathBuf> {
    ignore::gitignore::gitconfig_excludes_path()
}

/// What is in `folder`, at any depth, without what is ignored. Outside a repository, `project` stands for one.
pub fn walk(folder: &Path, project: &Path) -> io::Result<impl Iterator<Item = disk::Entry> + use<>> {
    Ok(walk_all(folder, project)?.filter(|entry| !entry.is_ignored))
}

/// The same, with what is ignored listed and not entered.
pub fn walk_all(folder: &Path, project: &Path) -> io::Result<Walk> {
    let mut options = IgnoreOptions::default();
    options.project = Some(project.to_owned());
    options.own_file = own_ignore_file();
    Walk::new(folder, &options)
}

/// Whether `path` is a secret file, under the name that it is given by or at the end of its links.
pub fn leads_to_secret(path: &Path) -> bool {
    disk::is_secret(path) || real_path(path).is_ok_and(|real| disk::has_secret_name(&real) && !real.is_dir())
}

/// `path` as a disk that ignores case and the composition of accents sees it.
pub fn folded(path: &Path) -> PathBuf {
    caseless::default_case_fold_str(&path.to_string_lossy()).nfc().collect::<String>().into()
}

/// Where the absolute `path` leads, through `..` and every link, even if its end does not exist yet.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let steps = |path: &Path| path.components().map(|step| step.as_os_str().to_owned()).collect::<Vec<OsString>>();
    let (mut real, mut ahead, mut links) = (PathBuf::new(), VecDeque::from(steps(path)), 0);
    while let Some(step) = ahead.pop_front() {
        match Path::new(&step).components().next() {
            Some(Component::ParentDir) => drop(real.pop()),
            Some(Component::CurDir) | None => {}
            Some(_) => real.push(&step),
        }
        if let Ok(target) = fs::read_link(&real) {
            links += 1;
            if links > MOST_LINKS {
                return Err(io::Error::other("its links go round in a circle"));
            }
            real.pop();
            steps(&target).into_iter().rev().for_each(|step| ahead.push_front(step));
        }
    }
    Ok(real)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_path_follows_links_that_dangle_and_parents_that_do_not_exist() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir(root.join("inside")).unwrap();
        std::os::unix::fs::symlink("../outside/new", root.join("inside/link")).unwrap();
        std::os::unix::fs::symlink("circle", root.join("circle")).unwrap();
        assert_eq!(real_path(&root.join("inside/link")).unwrap(), root.join("outside/new"));
        assert_eq!(real_path(&root.join("inside/absent/../link/../x")).unwrap(), root.join("outside/x"));
        assert!(real_path(&root.join("circle")).is_err());
    }
}
