//! Telling what a command wrote from what it brought in from commits.
//!
//! `HEAD`'s reflog says how the command moved it. A commit leaves the work tree as it is. Any other move (a checkout,
//! pull, merge, rebase or reset) changes files to what other commits have, and that part of a change is not the step's.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::content::FILE_BYTES;
use super::entry::{Change, Entry, Key, folders_of, path_of};
use super::merge::{self, OnOverlap};
use super::steps::ContentSource;
use super::{Files, content};
use crate::disk::Repository;
use crate::disk::commits::{Blob, Blobs, Moved};
use crate::{BlobHash, Error, Result};

/// Enough of the reflog's end to find that place again.
const MOVES_NOTED: usize = 8;
/// More than a long rebase makes.
const MOST_MOVES: usize = 2000;
const LARGE_FILE_POINTER: &[u8] = b"version https://git-lfs";

type OwnChange = (Change, ContentSource);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Head {
    commit: Option<String>,
    branch: Option<String>,
}

/// A repository before a command.
#[derive(Default, Serialize, Deserialize)]
pub struct Before {
    head: Head,
    last_moves: Vec<Moved>,
    is_merging: bool,
    stash_size: u64,
}

/// How a step moved a repository's `HEAD`.
#[derive(Clone, Serialize, Deserialize)]
pub struct HeadMove {
    /// Of a repository inside the work folder. Empty for the work folder's own.
    pub folder: PathBuf,
    from: Head,
    to: Head,
    only_commits: bool,
}

/// A repository whose `HEAD` is not where the conversation has it. A restore never moves that.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GitRemark {
    /// Of a repository inside the work folder. Empty for the work folder's own.
    pub folder: PathBuf,
    /// The words of the command that would move it. There are none if it had no commit then.
    pub command: Vec<String>,
    /// Whether the steps only made commits, and so brought no file in.
    pub only_commits: bool,
}

/// A run of moves that changed the work tree.
struct Transition {
    from: Option<String>,
    to: String,
    /// A reset may leave the files as they are.
    is_reset: bool,
}

/// What a command did to one repository.
struct RepositoryEffects {
    repository: Repository,
    transitions: Vec<Transition>,
    /// The last commit that the work tree was given, before the command made any.
    checked_out: Option<String>,
    head_move: Option<HeadMove>,
    /// The paths of a merge that it began and did not commit.
    merged: HashSet<Key>,
    has_aborted_merge: bool,
    has_popped_stash: bool,
    blobs: Option<Blobs>,
}

impl Before {
    pub fn note(root: &Path) -> Self {
        let Some(repository) = Repository::around(root) else { return Self::default() };
        let last_moves = repository.moves_of_head(MOVES_NOTED);
        let (is_merging, stash_size) = (repository.is_merging(), repository.stash_size());
        Self { head: Head::of(&repository, &last_moves), last_moves, is_merging, stash_size }
    }

    /// Nothing was noted of a repository inside the work folder, so the times in its reflog have to serve.
    fn guess(repository: &Repository, second: i64) -> Self {
        let earlier = repository.moves_of_head(MOST_MOVES).into_iter().skip_while(|moved| moved.second >= second);
        let last_moves: Vec<Moved> = earlier.take(MOVES_NOTED).collect();
        let head = Head { commit: last_moves.first().map(|moved| moved.to.clone()), branch: None };
        Self { head, last_moves, is_merging: false, stash_size: 0 }
    }

    /// How many of `moves` have been made since. `None` if the reflog does not say.
    fn moves_since(&self, moves: &[Moved]) -> Option<usize> {
        let is_whole = self.last_moves.len() < MOVES_NOTED;
        let is_noted =
            |rest: &[Moved]| if is_whole { rest == self.last_moves } else { rest.starts_with(&self.last_moves) };
        (0..=moves.len()).find(|newer| is_noted(&moves[*newer..])).filter(|_| !moves.is_empty())
    }
}

impl Head {
    fn of(repository: &Repository, moves: &[Moved]) -> Self {
        let commit = moves.first().map(|moved| moved.to.clone()).or_else(|| repository.head_commit());
        Self { commit, branch: repository.branch() }
    }
}

impl RepositoryEffects {
    fn find(repository: Repository, folder: &[u8], before: &Before) -> Self {
        let mut moves = repository.moves_of_head(MOVES_NOTED);
        if moves != before.last_moves {
            moves = repository.moves_of_head(MOST_MOVES);
        }
        let head = Head::of(&repository, &moves);
        match before.moves_since(&moves) {
            Some(newer) => moves.truncate(newer),
            // Taking another's work for the step's would do more harm than the other way round.
            None => {
                let unexplained = head.commit.clone().filter(|_| head.commit != before.head.commit);
                moves = Vec::from_iter(unexplained.map(|to| Moved { to, second: 0, command: "reset".to_owned() }));
            }
        }

        let mut transitions: Vec<Transition> = Vec::new();
        let mut from = before.head.commit.clone();
        // A commit that the command made has its own work, and so may any that it moved to afterwards.
        let (mut checked_out, mut has_committed) = (from.clone(), false);
        for Moved { to, command, .. } in moves.into_iter().rev() {
            let is_reset = command == "reset";
            has_committed |= command == "commit";
            if !has_committed {
                checked_out = Some(to.clone());
            }
            match transitions.last_mut() {
                _ if command == "commit" || from.as_ref() == Some(&to) => {}
                Some(last) if from.as_ref() == Some(&last.to) => {
                    (last.to, last.is_reset) = (to.clone(), last.is_reset && is_reset)
                }
                _ => transitions.push(Transition { from: from.clone(), to: to.clone(), is_reset }),
            }
            from = Some(to);
        }
        let has_moved =
            head.commit != before.head.commit || before.head.branch.is_some() && head.branch != before.head.branch;
        let head_move = has_moved.then(|| HeadMove {
            folder: path_of(folder).to_owned(),
            from: before.head.clone(),
            to: head,
            only_commits: transitions.is_empty(),
        });
        let is_merging = repository.is_merging();
        Self {
            checked_out,
            merged: if is_merging && !before.is_merging {
                HashSet::from_iter(repository.staged())
            } else {
                HashSet::new()
            },
            has_aborted_merge: before.is_merging && !is_merging && head_move.is_none(),
            has_popped_stash: repository.stash_size() < before.stash_size,
            blobs: None,
            repository,
            transitions,
            head_move,
        }
    }

    fn blob(&mut self, commit: Option<&str>, path: &[u8]) -> Result<Blob> {
        let mut read = || {
            let blobs = match &mut self.blobs {
                Some(blobs) => blobs,
                None if commit.is_none() => return Ok(Blob::Absent),
                None => self.blobs.insert(self.repository.blobs()?),
            };
            blobs.read(commit, path, FILE_BYTES)
        };
        read().map_err(Error::at::<std::io::Error>(&self.repository.top))
    }

    /// What each transition that touched `path` found there and left there, and whether it was a reset.
    fn brought(&mut self, path: &[u8]) -> Result<Vec<(Blob, Blob, bool)>> {
        let mut brought = Vec::new();
        for index in 0..self.transitions.len() {
            let Transition { from, to, is_reset } = &self.transitions[index];
            let (from, to, is_reset) = (from.clone(), to.clone(), *is_reset);
            let (old, new) = (self.blob(from.as_deref(), path)?, self.blob(Some(&to), path)?);
            if old != new {
                brought.push((old, new, is_reset));
            }
        }
        Ok(brought)
    }
}

impl Files {
    /// What is left of a command's `changes` without those that commits brought, and how it moved `HEAD`.
    pub(super) fn without_commits(
        &self,
        changes: Vec<Change>,
        before: &Before,
        began_second: i64,
    ) -> Result<(Vec<OwnChange>, Vec<HeadMove>)> {
        // By folder, for each that has been asked whether it is a repository.
        let mut repositories: HashMap<Key, Option<RepositoryEffects>> = HashMap::new();
        repositories
            .insert(Key::new(), Repository::around(&self.root).map(|own| RepositoryEffects::find(own, b"", before)));
        let mut own = Vec::new();
        let mut folders_of_git: HashSet<Key> = HashSet::new();
        for change in changes {
            let mut is_repository = |folder: &&[u8]| {
                let inner = || {
                    let repository = Repository::at(&self.root.join(path_of(folder)))?;
                    let before = Before::guess(&repository, began_second);
                    Some(RepositoryEffects::find(repository, folder, &before))
                };
                repositories.entry(folder.to_vec()).or_insert_with(inner).is_some()
            };
            let folder = folders_of(&change.key).rev().find(&mut is_repository).unwrap_or_default();
            let Some(Some(effects)) = repositories.get_mut(folder) else {
                own.push((change, ContentSource::Command));
                continue;
            };
            match self.own_part(&change, effects)? {
                Some(part) => own.push(part),
                None => folders_of_git.extend(folders_of(&change.key).map(<[u8]>::to_vec)),
            }
        }
        own.retain(|(change, _)| change.has_content() || !folders_of_git.contains(&change.key));
        let mut head_moves: Vec<HeadMove> =
            repositories.into_values().filter_map(|effects| effects?.head_move).collect();
        head_moves.sort_by(|one, other| one.folder.cmp(&other.folder));
        Ok((own, head_moves))
    }

    /// `None` if commits brought all of `change`.
    fn own_part(&self, change: &Change, effects: &mut RepositoryEffects) -> Result<Option<OwnChange>> {
        let in_folder = self.root.join(path_of(&change.key));
        let path = in_folder.strip_prefix(&effects.repository.top).unwrap_or(&in_folder).as_os_str().as_encoded_bytes();
        if !change.has_content() && change.unknown().is_none() {
            return Ok(Some((change.clone(), ContentSource::Command)));
        }
        let brought = effects.brought(path)?;
        let is_mode_only = change.has_content() && change.before.content() == change.after.content();
        let cannot_be_parted =
            !brought.is_empty() && change.unknown().is_some() || is_mode_only && !effects.transitions.is_empty();
        if cannot_be_parted || effects.merged.contains(path) {
            return Ok(None);
        }
        if change.unknown().is_some() {
            return Ok(Some((change.clone(), ContentSource::Command)));
        }

        let text_of = |entry: Entry| entry.content().map(|_| self.content(entry)).transpose();
        let checked_out = effects.checked_out.clone();
        let committed = effects.blob(checked_out.as_deref(), path)?;
        if brought.is_empty() && committed == Blob::Absent {
            return Ok(Some((
                change.clone(),
                if effects.has_popped_stash { ContentSource::Stash } else { ContentSource::Command },
            )));
        }
        let (before, after) = (text_of(change.before)?, text_of(change.after)?);
        let has_crlf =
            [&before, &after].into_iter().flatten().any(|text| memchr::memmem::find(text, b"\r\n").is_some());
        let in_work_tree = |blob: Blob| match blob {
            Blob::Bytes(bytes) => Some(with_line_ends(bytes, has_crlf, [&before, &after])),
            Blob::Absent | Blob::TooLarge(_) => None,
        };

        let mut origin = ContentSource::Command;
        // The file as it would be if the command had only moved `HEAD`.
        let mut moved = before.clone();
        let was_clean =
            brought.first().map(|(old, ..)| matches!(old, Blob::Bytes(old) if Some(old) == before.as_ref()));
        for (old, new, is_reset) in brought {
            let (old, new) = (in_work_tree(old), in_work_tree(new));
            if [&old, &new].into_iter().flatten().any(|blob| blob.starts_with(LARGE_FILE_POINTER)) {
                return Ok(None);
            }
            let (next, has_overlap) = carry_over(old, moved.clone(), new);
            if is_reset && distance(&next, &after) > distance(&moved, &after) {
                continue;
            }
            if has_overlap && (was_clean == Some(true) || !is_reset && next != after) {
                origin = ContentSource::Unsure;
            }
            moved = next;
        }
        if moved == after && !is_mode_only {
            return Ok(None);
        }
        if effects.has_aborted_merge {
            origin = ContentSource::Unsure;
        } else if origin == ContentSource::Command && effects.has_popped_stash {
            origin = ContentSource::Stash;
        } else if origin == ContentSource::Command && after.is_some() && in_work_tree(committed) == after {
            origin = ContentSource::Commit;
        }
        let before = if moved == before { change.before } else { self.entry_like(change, moved)? };
        Ok(Some((Change { before, ..change.clone() }, origin)))
    }

    /// An entry of the kind that `change` has, with this content, which the cache then has too.
    fn entry_like(&self, change: &Change, bytes: Option<Vec<u8>>) -> Result<Entry> {
        let Some(bytes) = bytes else { return Ok(Entry::Absent) };
        let hash = BlobHash::of(&bytes);
        self.cache.write(|sql| content::put(sql, hash, &bytes, change.after.content()))?;
        Ok(match (change.after, change.before) {
            (Entry::File { mode, .. }, _) | (Entry::Absent | Entry::Folder(_), Entry::File { mode, .. }) => {
                Entry::File { hash, mode }
            }
            _ => Entry::Link(hash),
        })
    }

    /// What to say of the repositories that `left` and `entered`, both oldest first, have moved.
    pub(super) fn git_remarks(&self, left: &[&HeadMove], entered: &[&HeadMove]) -> Vec<GitRemark> {
        let mut wanted: Vec<(&HeadMove, &Head)> = left.iter().rev().map(|moved| (*moved, &moved.from)).collect();
        wanted.extend(entered.iter().map(|moved| (*moved, &moved.to)));
        let folders: std::collections::BTreeSet<&PathBuf> = wanted.iter().map(|(moved, _)| &moved.folder).collect();
        let remark = |folder: &PathBuf| {
            let own = || wanted.iter().filter(|(moved, _)| moved.folder == *folder);
            let (_, head) = own().next_back()?;
            let only_commits = own().all(|(moved, _)| moved.only_commits);
            let now = Head::of(&Repository::around(&self.root.join(folder))?, &[]);
            let command = head.command_from(&now, only_commits)?;
            Some(GitRemark { folder: folder.clone(), command, only_commits })
        };
        folders.into_iter().filter_map(remark).collect()
    }
}

impl Head {
    /// `None` if `HEAD` is here already.
    fn command_from(&self, now: &Self, only_commits: bool) -> Option<Vec<String>> {
        // A store can come with a clone, and must not be able to put an option into a command that is shown.
        let plain = |name: &Option<String>| name.clone().filter(|name| !name.starts_with('-'));
        let short = plain(&self.commit).map(|commit| commit.chars().take(12).collect::<String>());
        // With `--merge`, uncommitted edits come along where git would otherwise refuse.
        let words = match (plain(&self.branch), short, plain(&now.branch)) {
            (Some(branch), ..) if self.branch != now.branch => format!("git switch --merge {branch}"),
            _ if self.commit == now.commit => return None,
            (_, None, _) => String::new(),
            // The restore has put the files right, so only the branch has to follow.
            (_, Some(commit), Some(_)) if only_commits => format!("git reset {commit}"),
            (_, Some(commit), Some(branch)) => format!("git switch --merge -C {branch} {commit}"),
            (_, Some(commit), None) => format!("git switch --merge --detach {commit}"),
        };
        Some(words.split_whitespace().map(str::to_owned).collect())
    }
}

/// `file` with the change from `old` to `new`. Where it has edits of its own those stay, and that is told too.
fn carry_over(old: Option<Vec<u8>>, file: Option<Vec<u8>>, new: Option<Vec<u8>>) -> (Option<Vec<u8>>, bool) {
    if file == old || file == new {
        return (new, false);
    }
    let merged =
        old.zip(file.as_ref()).zip(new).and_then(|((old, file), new)| merge::merge(&old, &new, file, OnOverlap::Force));
    merged.map_or((file, true), |merged| (Some(merged.bytes), merged.has_overlap))
}

fn distance(one: &Option<Vec<u8>>, other: &Option<Vec<u8>>) -> i64 {
    let [one_text, other_text] = [one, other].map(|text| text.as_deref().unwrap_or_default());
    i64::from(one != other) + merge::count_lines(one_text, other_text).iter().sum::<i64>()
}

/// Git may give a blob other line ends in the work tree. `seen` are the versions that have been there.
fn with_line_ends(blob: Vec<u8>, has_crlf: bool, seen: [&Option<Vec<u8>>; 2]) -> Vec<u8> {
    let is_as_stored = seen.into_iter().flatten().any(|seen| *seen == blob);
    if !has_crlf || is_as_stored || blob.contains(&b'\r') || !merge::is_text(&blob) {
        return blob;
    }
    blob.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])
}
