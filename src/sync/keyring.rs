//! What a machine remembers of each remote: its keys, or that it needs none.

use std::fs;
use std::io::{self};
use std::path::{Path, PathBuf};

use super::Key;
use crate::disk::own;
use crate::{BlobHash, Error, Result, disk};

const PLAIN: &str = "plain";
const MOST_BYTES: u64 = 1 << 20;

/// A private folder with a file of keys for each remote. Without its key, a remote is no backup.
#[derive(Clone, Debug)]
pub struct Keyring(PathBuf);

#[derive(Clone, Default, PartialEq)]
pub(super) struct Remembered {
    pub is_plain: bool,
    /// Newest first. The older ones open a remote that has been put back to an old copy.
    pub keys: Vec<Key>,
}

impl Keyring {
    /// The folder is made with its first key.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// The key of `remote`, which another machine needs to join it.
    pub fn key(&self, remote: &str) -> Result<Option<Key>> {
        Ok(self.read(remote)?.keys.into_iter().next())
    }

    /// Every key that can be read, so that they can be kept out of other places.
    pub fn all(&self) -> Vec<Key> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        files.filter_map(|file| read(&file.path()).ok()).flat_map(|remembered| remembered.keys).collect()
    }

    pub(super) fn read(&self, remote: &str) -> Result<Remembered> {
        read(&self.path(remote))
    }

    /// It is on the disk when this returns.
    pub(super) fn write(&self, remote: &str, remembered: &Remembered) -> Result<()> {
        let lines = remembered.keys.iter().map(Key::to_hex).chain(remembered.is_plain.then(|| PLAIN.to_owned()));
        let (text, path) = (String::from_iter(lines.map(|line| line + "\n")), self.path(remote));
        own::private_folder(&self.0)?;
        disk::replace(&path, text.as_bytes(), 0o600).map_err(Error::at(&path))?;
        own::sync(&self.0)
    }

    /// An address can hold a password. The ending makes it a [secret file](crate::disk::is_secret).
    fn path(&self, remote: &str) -> PathBuf {
        self.0.join(format!("{:.32}.key", BlobHash::of(remote.as_bytes())))
    }
}

impl Remembered {
    pub fn with_newest(&self, key: &Key) -> Self {
        let older = self.keys.iter().filter(|older| *older != key);
        Self { is_plain: false, keys: [key].into_iter().chain(older).cloned().collect() }
    }
}

fn read(path: &Path) -> Result<Remembered> {
    let decoded = disk::open(path).map(encoding_rs_io::DecodeReaderBytes::new);
    let bytes = match decoded.and_then(|file| disk::read(file, MOST_BYTES)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(Error::at(path))?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let words = || text.split_whitespace().map(|word| word.trim_start_matches('\u{feff}'));
    let keys = words().filter(|word| *word != PLAIN).map(str::parse).collect::<Result<_>>();
    let unreadable =
        |_| Error::Invalid(format!("{} has a line that is no sync key; mend or remove it", path.display()));
    Ok(Remembered { is_plain: words().any(|word| word == PLAIN), keys: keys.map_err(unreadable)? })
}
