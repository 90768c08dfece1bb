//! Crediting lines by their content, where following the recorded versions of a file finds no writer: to other agents'
//! logged edits, and to steps whose lines have been reformatted or taken back since.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rusqlite::params;

use super::Files;
use super::blame::{Author, Dated, Evidence};
use super::entry::path_of;
use super::steps::{ContentSource, Recorded, select_changes};
use crate::disk::lines;
use crate::store::lines::{Logged, is_telling, squeezed};
use crate::{Result, SessionView, Timestamp};

/// For a file as it is now, how many of its last steps are looked at again. Each costs a diff.
const MOST_REFORMATTED_STEPS: usize = 20;

/// An edit that added some of the lines.
struct Writer {
    author: Author,
    at: Timestamp,
    added: HashSet<String>,
    is_rewrite: bool,
}

/// Who wrote some lines of one file, as far as that is known.
pub(super) struct Credits {
    /// Each line's number, and its text without whitespace.
    lines: Vec<(usize, String)>,
    /// What following the versions found, and when that was written.
    traced: Vec<Option<Dated>>,
    matched: HashMap<String, Rc<Writer>>,
}

impl Credits {
    pub fn new<'a>(lines: impl Iterator<Item = (usize, &'a [u8])>, traced: Vec<Option<Dated>>) -> Self {
        let lines = lines.map(|(number, text)| (number, squeezed(&String::from_utf8_lossy(text)))).collect();
        Self { lines, traced, matched: HashMap::new() }
    }

    fn telling(&self) -> HashSet<String> {
        self.lines.iter().map(|(_, line)| line).filter(|line| is_telling(line)).cloned().collect()
    }

    pub fn into_authors(self) -> Vec<Option<Author>> {
        let mut writers = Vec::from_iter(self.lines.iter().map(|(_, line)| self.matched.get(line)));
        // A short line goes with its neighbour, if that one's edit added such a line too.
        let downwards = (1..writers.len()).map(|index| (index, index - 1));
        for (index, beside) in downwards.clone().chain(downwards.rev().map(|(below, above)| (above, below))) {
            let ((number, line), (other, _)) = (&self.lines[index], &self.lines[beside]);
            if writers[index].is_none() && number.abs_diff(*other) == 1 {
                writers[index] = writers[beside].filter(|writer| writer.added.contains(line));
            }
        }
        let author = |(traced, writer): (&Option<Dated>, Option<&Rc<Writer>>)| match (*traced, writer) {
            (Some((_, at)), Some(writer))
                if writer.author.evidence == Evidence::Log && !writer.is_rewrite && writer.at > at =>
            {
                Some(writer.author)
            }
            (traced, writer) => traced.map(|(author, _)| author).or(writer.map(|writer| writer.author)),
        };
        self.traced.iter().zip(writers).map(author).collect()
    }
}

impl Files {
    /// Credits each line to the latest logged edit that added it. One that only rewrote the whole file may have found the
    /// line there, so it counts last, and of several the earliest does.
    pub(super) fn match_logs(
        &self,
        key: &[u8],
        credits: &mut Credits,
        until: Timestamp,
        only: Option<&SessionView>,
    ) -> Result<()> {
        let (file, wanted) = (path_of(key), credits.telling());
        self.store.logged_edits(file, wanted.iter().map(String::as_str), until, |logged| {
            if only.is_some_and(|only| only.id() != logged.session) || !self.is_to(&logged, file) {
                return Vec::new();
            }
            let Logged { session, node, at, edit, .. } = logged;
            let added = edit.added.iter().map(|line| squeezed(line)).collect();
            let author = Author { session, node, evidence: Evidence::Log };
            let writer = Rc::new(Writer { author, at, added, is_rewrite: edit.is_rewrite });
            for line in writer.added.intersection(&wanted) {
                let is_better = |known: &Rc<Writer>| match known.is_rewrite {
                    true => known.author.node != node,
                    false => at > known.at && !writer.is_rewrite,
                };
                if credits.matched.get(line).is_none_or(is_better) {
                    credits.matched.insert(line.clone(), Rc::clone(&writer));
                }
            }
            if writer.is_rewrite { Vec::new() } else { writer.added.intersection(&wanted).cloned().collect() }
        })
    }

    /// Credits each line that was not traced to the latest step that added it. Steps that are on the disk come first, as
    /// several attempts may have written the same.
    pub(super) fn match_steps(
        &self,
        key: &[u8],
        credits: &mut Credits,
        until: Option<Timestamp>,
        only: Option<&SessionView>,
    ) -> Result<()> {
        let untraced = credits.lines.iter().zip(&credits.traced).filter(|(_, traced)| traced.is_none());
        let mut open: HashSet<String> =
            untraced.map(|((_, line), _)| line.clone()).filter(|it| is_telling(it)).collect();
        if open.is_empty() {
            return Ok(());
        }
        let query = select_changes!(
            "path = ?2 AND (SELECT began FROM file_step WHERE id = step) <= ?3
             ORDER BY (SELECT began FROM file_step WHERE id = step) DESC"
        );
        let mut all = self.read_record(|sql| {
            sql.all(query, params![self.name, key, until.map_or(i64::MAX, Timestamp::as_microsecond)], Recorded::read)
        })?;
        all.retain(|it| {
            it.change.unknown().is_none()
                && !matches!(it.origin, ContentSource::Commit | ContentSource::Stash | ContentSource::MovedIn)
        });
        if until.is_none() {
            all.retain(|recorded| recorded.is_on_disk == Some(true));
            all.truncate(MOST_REFORMATTED_STEPS);
        }
        all.sort_by_key(|recorded| recorded.is_on_disk != Some(true));
        for Recorded { id: (step, _), change, is_on_disk, .. } in all {
            if open.is_empty() {
                break;
            }
            let (before, after) = (self.content(change.before)?, self.content(change.after)?);
            let added = lines::added(&before, &after).into_iter();
            let added: HashSet<String> = added.map(|(_, line)| squeezed(&String::from_utf8_lossy(line))).collect();
            if open.is_disjoint(&added)
                || is_on_disk.is_none() && !self.is_of_project(step)?
                || self.renamed_from(step, key, (change.before, change.after), &after)?.is_some()
            {
                continue;
            }
            let Some((author, at)) = self.author(step, only)? else { continue };
            let writer = Rc::new(Writer { author, at, added, is_rewrite: false });
            let found = open.extract_if(|line| writer.added.contains(line));
            credits.matched.extend(found.map(|line| (line, Rc::clone(&writer))));
        }
        Ok(())
    }

    /// Whether the edit was to `file` of this project, which may have been in another folder, worktree or machine.
    fn is_to(&self, logged: &Logged, file: &Path) -> bool {
        let folder = logged.folder.as_deref().unwrap_or(&self.root);
        let mut whole = PathBuf::new();
        for part in folder.join(&logged.edit.path).components() {
            if part == Component::ParentDir {
                whole.pop();
            } else {
                whole.push(part);
            }
        }
        let top = whole.ancestors().nth(file.components().count()).filter(|_| whole.ends_with(file));
        top.is_some_and(|top| {
            let is_below = |above: &Path| top != above && top.starts_with(above);
            let is_worktree = top.parent().is_some_and(|all| all.to_string_lossy().ends_with("worktrees"));
            top == self.root || is_worktree || !is_below(&self.root) && !is_below(folder)
        })
    }
}
