//! Noticing that a command made files out of something that the record does not have.
//!
//! If that source has gone, taking the files back would destroy its only copy.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::Files;
use super::entry::{Change, Entry, Key, SkipReason, folders_of, is_inside, path_of};
use super::look::LookupCache;
use super::steps::ContentSource;

const MOST_WORDS: usize = 200;
/// A file system's clock lags behind the system's.
const CLOCK_SLACK: Duration = Duration::from_millis(50);

impl Files {
    /// The words of a call's `arguments`, as paths.
    pub(super) fn named_in(&self, arguments: &str) -> Vec<PathBuf> {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        let texts = arguments.as_object().into_iter().flat_map(|fields| fields.values()).filter_map(Value::as_str);
        let words = texts.flat_map(|text| {
            let quoted = text.split(['"', '\'']).skip(1).step_by(2);
            text.split(|character: char| character.is_whitespace() || "\"';|&()<>=".contains(character)).chain(quoted)
        });
        let words: BTreeSet<&str> = words.filter(|word| !word.is_empty()).take(MOST_WORDS).collect();
        let path = |word: &str| match (word.strip_prefix("~/"), &self.options.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(word),
        };
        words.into_iter().map(path).collect()
    }

    /// Those of `paths` that exist and are not recorded.
    pub(super) fn unrecorded_among(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut lookups = LookupCache::default();
        let mut is_unrecorded = |path: &&PathBuf| {
            let Ok(real) = self.root.join(path).canonicalize() else { return false };
            match real.strip_prefix(&self.root) {
                Ok(inside) if inside == Path::new("") => false,
                Ok(inside) => self.look(inside.as_os_str().as_encoded_bytes(), &mut lookups).entry.unknown().is_some(),
                Err(_) => true,
            }
        };
        paths.iter().filter(&mut is_unrecorded).cloned().collect()
    }

    /// Those of `paths` that are in a folder which scans do not enter, each with when it was last written.
    pub(super) fn unscanned_among(&self, paths: &[PathBuf]) -> Vec<(Key, Option<SystemTime>)> {
        let mut lookups = LookupCache::default();
        let unscanned = |path: &PathBuf| {
            let whole: PathBuf = self.root.join(path).components().collect();
            let key = whole.strip_prefix(&self.root).ok()?.as_os_str().as_encoded_bytes();
            let folder = folders_of(key).next_back().filter(|_| is_inside(key))?;
            self.look(folder, &mut lookups).entry.hides().then(|| (key.to_owned(), self.written_at(key)))
        };
        paths.iter().filter_map(unscanned).collect()
    }

    /// A change for each of the `unscanned` that has been written since, so that a restore can name it.
    pub(super) fn written_unscanned(&self, unscanned: Vec<(Key, Option<SystemTime>)>) -> Vec<(Change, ContentSource)> {
        let ignored = Entry::Unknown(SkipReason::Ignored);
        let written = unscanned.into_iter().filter(|(key, then)| self.written_at(key) != *then);
        written.map(|(key, _)| (Change { key, before: ignored, after: ignored }, ContentSource::Command)).collect()
    }

    fn written_at(&self, key: &[u8]) -> Option<SystemTime> {
        self.root.join(path_of(key)).symlink_metadata().and_then(|file| file.modified()).ok()
    }

    /// Marks the files that are older than their command, unless it took a recorded file away that they could be.
    pub(super) fn mark_moved_in(&self, changes: &mut [(Change, ContentSource)], began: SystemTime) {
        let afters: HashSet<_> = changes.iter().filter_map(|(change, _)| change.after.content()).collect();
        let befores: HashSet<_> = changes.iter().filter_map(|(change, _)| change.before.content()).collect();
        let is_lost = |change: &Change| {
            change.after == Entry::Absent && change.before.content().is_some_and(|hash| !afters.contains(&hash))
        };
        if changes.iter().any(|(change, _)| is_lost(change)) {
            return;
        }
        for (change, origin) in changes.iter_mut().filter(|(_, origin)| *origin == ContentSource::Command) {
            let is_new =
                change.before == Entry::Absent && change.after.content().is_some_and(|hash| !befores.contains(&hash));
            let born = || self.root.join(path_of(&change.key)).symlink_metadata().and_then(|file| file.created());
            if is_new && born().is_ok_and(|born| born + CLOCK_SLACK < began) {
                *origin = ContentSource::MovedIn;
            }
        }
    }

    pub(super) fn has_gone(&self, path: &Path) -> bool {
        self.root.join(path).symlink_metadata().is_err()
    }
}
