//! Reading the user's files, and finding where a path really leads.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::display;

/// The most that a configuration, instruction, template or workspace file may hold.
pub const SETTINGS_BYTES: u64 = 1 << 20;

/// Opens a regular file. A pipe or a device could block for ever.
pub fn open(path: &Path) -> io::Result<File> {
    let kind = fs::metadata(path)?.file_type();
    if !kind.is_file() {
        return Err(io::Error::other(if kind.is_dir() { "it is a folder" } else { "it is not a regular file" }));
    }
    if is_store_file(&fs::canonicalize(path)?) {
        return Err(io::Error::other("it is a session store"));
    }
    File::open(path)
}

/// Closing any handle on a database drops all of this process's locks on it, so only SQLite may open one of ours.
pub fn is_store_file(path: &Path) -> bool {
    (path.ends_with("data.db") || path.ends_with("data.db-shm")) && path.with_file_name("locks").is_dir()
}

/// All of `source`, which may not be longer than `limit`.
pub fn read_limited(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        let message = format!("it is larger than the limit of {}", indicatif::BinaryBytes(limit));
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message.replace(".00", "")));
    }
    Ok(bytes)
}

/// `source` as UTF-8, whichever encoding its byte order mark names.
pub fn decoded(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Text as people save it, with line feeds for line ends.
pub fn text_of(source: impl Read, limit: u64) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&read_limited(decoded(source), limit)?).replace("\r\n", "\n"))
}

/// A settings file, or `None` if there is none.
pub fn read_settings(path: &Path) -> anyhow::Result<Option<String>> {
    match open(path).and_then(|file| text_of(file, SETTINGS_BYTES)) {
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(crate::error::failure(
            format!("cannot read {}: {error}", display::clean_line(&path.to_string_lossy())),
            "mend the file, or move it away",
        )),
    }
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
