//! Which replies wrote the lines of a commit. They are matched by content, so a rebase or a squash changes nothing.

use std::collections::HashMap;
use std::path::Path;

use super::blame::{Author, BlamedLine, Subject};
use super::entry::path_of;
use super::{Files, content, merge};
use crate::disk::commits::{Blob, Blobs, Commit};
use crate::disk::{Repository, lines};
use crate::{Error, Result, SessionView};

/// Who wrote the lines that some commits added.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Why {
    /// Each with how many of the lines match what it wrote, the most first.
    pub authors: Vec<(Author, u64)>,
    /// How many match nothing.
    pub unmatched: u64,
}

impl Files {
    /// For the lines that a commit added to its first parent, or that `B` of `A..B` added since it parted from `A`.
    pub fn why(&self, revisions: &str) -> Result<Why> {
        let repository = self.repository()?;
        let or_head = |name| if str::is_empty(name) { "HEAD" } else { name };
        let range = revisions.split_once("..").map(|(from, to)| (or_head(from), or_head(to.trim_start_matches('.'))));
        let end = find(&repository, range.map_or(revisions, |(_, to)| to))?;
        let start = match range {
            Some((from, _)) => repository.merge_base(&find(&repository, from)?.id, &end.id),
            None => end.parent.clone(),
        };
        let mut blobs = repository.blobs().map_err(Error::at(&self.root))?;
        let (mut counts, mut why) = (HashMap::new(), Why::default());
        for (former, path) in repository.changed_paths(start.as_deref(), &end.id).map_err(Error::at(&self.root))? {
            let Some(text) = text_at(&mut blobs, Some(&end.id), &path)? else { continue };
            let before = text_at(&mut blobs, start.as_deref(), &former)?.unwrap_or_default();
            let added = Vec::from_iter(lines::added(&before, &text).into_iter().map(|(number, _)| number));
            let mut authors = vec![None; added.len()];
            // A file may have been written under the name that it had.
            for name in [&path].into_iter().chain((former != path).then_some(&former)) {
                let whole = repository.top.join(path_of(name));
                let Ok(key) = whole.strip_prefix(&self.root) else { continue };
                let subject =
                    Subject { key: key.as_os_str().as_encoded_bytes(), text: &text, until: Some(end.latest_time) };
                let found = self.authors(&subject, &added, None)?;
                authors.iter_mut().zip(found).for_each(|(author, found)| *author = author.or(found));
            }
            for author in authors {
                let order = counts.len();
                match author {
                    Some(author) => counts.entry(author).or_insert((0, order)).0 += 1,
                    None => why.unmatched += 1,
                }
            }
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, (lines, order))| (std::cmp::Reverse(*lines), *order));
        why.authors = counts.into_iter().map(|(author, (lines, _))| (author, lines)).collect();
        Ok(why)
    }

    /// As [`blame_lines`](Self::blame_lines), for the file as a commit has it, and by what was written before that.
    pub fn blame_at(
        &self,
        revision: &str,
        path: &Path,
        wanted: std::ops::Range<usize>,
        session: Option<&SessionView>,
    ) -> Result<Vec<BlamedLine>> {
        let repository = self.repository()?;
        let commit = find(&repository, revision)?;
        let whole = self.root.join(path);
        let whole = whole.canonicalize().unwrap_or(whole);
        let bytes = |top: &Path| whole.strip_prefix(top).unwrap_or(&whole).as_os_str().as_encoded_bytes();
        let mut blobs = repository.blobs().map_err(Error::at(&self.root))?;
        let text = text_at(&mut blobs, Some(&commit.id), bytes(&repository.top))?
            .ok_or_else(|| Error::Invalid(format!("{revision} has no text file {}", path.display())))?;
        self.blamed(&Subject { key: bytes(&self.root), text: &text, until: Some(commit.latest_time) }, wanted, session)
    }

    fn repository(&self) -> Result<Repository> {
        Repository::around(&self.root).ok_or_else(|| {
            Error::Invalid(format!("{} is in no git repository, so it has no commits", self.root.display()))
        })
    }
}

fn find(repository: &Repository, revision: &str) -> Result<Commit> {
    let unknown = || {
        Error::Invalid(format!(
            "git knows no commit {revision:?}; `git log --oneline` lists them, and `blame` takes a file"
        ))
    };
    repository.commit(revision).ok_or_else(unknown)
}

fn text_at(blobs: &mut Blobs, commit: Option<&str>, path: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(match blobs.read(commit, path, content::FILE_BYTES).map_err(Error::at(path_of(path)))? {
        Blob::Bytes(bytes) if merge::is_text(&bytes) => Some(bytes),
        _ => None,
    })
}
