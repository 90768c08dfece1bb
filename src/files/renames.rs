//! Following a file's changes through the steps that renamed it.

use std::collections::{HashMap, HashSet};

use super::entry::{Change, Entry, Key};
use super::steps::{ContentSource, Recorded};
use crate::BlobHash;

/// For each file that `changes` rename, those that it had under its earlier names and since. They are in the order in
/// which they were made. A rename takes the file as it finds it, so it alone would hide that one of them has gone.
pub fn carried(changes: &[&Recorded]) -> HashMap<Key, Vec<Change>> {
    let mut held: HashMap<&Key, Vec<&Change>> = HashMap::new();
    let mut renamed: HashSet<&Key> = HashSet::new();
    for step in changes.chunk_by(|one, next| one.id.0 == next.id.0) {
        let mut deleted: HashMap<BlobHash, Vec<&Change>> = HashMap::new();
        for Recorded { change, .. } in step.iter().filter(|it| it.change.after == Entry::Absent) {
            renamed.remove(&change.key);
            let former = held.remove(&change.key).unwrap_or_default();
            deleted.extend(change.before.content().map(|hash| (hash, former)));
        }
        for Recorded { change, origin, .. } in step.iter().filter(|it| it.change.after != Entry::Absent) {
            let from_source = change.after.content().and_then(|hash| deleted.remove(&hash));
            match from_source {
                Some(former) => {
                    held.insert(&change.key, former);
                    renamed.insert(&change.key);
                }
                None if *origin == ContentSource::Commit => _ = held.remove(&change.key),
                None => held.entry(&change.key).or_default().push(change),
            }
        }
    }
    held.retain(|key, _| renamed.contains(key));
    held.into_iter().map(|(key, changes)| (key.clone(), changes.into_iter().cloned().collect())).collect()
}
