//! Importing from the agents' usual folders. Only what has changed is read, and nothing that was deleted comes back.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::foreign::ParsedSession;
use super::merge;
use super::source::Sessions;
use crate::formats::{ImportOptions, Imported, Importer, Places, Source};
use crate::store::imports::FileStamp;
use crate::store::open;
use crate::{BlobHash, Cancel, Error, OriginReason, Result, Store};

/// A log names its folder this early, so another project's need not be read any further.
const HEAD_BYTES: u64 = 16 << 10;
/// How many files are noted as read at a time. A run that is killed reads no more than these again.
const FILES_A_NOTE: usize = 200;

static FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""cwd": ?("(?:[^"\\]|\\.)*")"#).expect("the pattern is valid"));

/// The files in other agents' folders that a store has not read as they now are.
#[derive(Debug)]
pub struct Discovery {
    project: Option<PathBuf>,
    files: Vec<(PathBuf, FileStamp)>,
    unchanged: usize,
    cancel: Cancel,
}

/// What a discovery did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Discovered {
    /// The sessions that it read, or would read.
    pub imported: Vec<Imported>,
    /// The files that could not be imported. Those that are sessions are tried again the next time.
    pub failed: Vec<(PathBuf, Error)>,
    /// How many files were as the last discovery had found them.
    pub unchanged: usize,
}

impl Discovery {
    /// Looks at names, sizes and times alone. With a `project`, only the sessions that ran in that folder will be
    /// taken.
    pub fn new(store: &Store, places: &Places, project: Option<&Path>) -> Result<Self> {
        let known = store.discovered(&project.unwrap_or(Path::new("")).to_string_lossy())?;
        let mut files: Vec<_> = places
            .files()
            .into_iter()
            .filter_map(|file| Some((stamp(&file)?, file)))
            .map(|(stamp, file)| (file, stamp))
            .collect();
        let found = files.len();
        files.retain(|(file, stamp)| known.get(&*file.to_string_lossy()) != Some(stamp));
        Ok(Self {
            project: project.map(Path::to_owned),
            unchanged: found - files.len(),
            files,
            cancel: Cancel::default(),
        })
    }

    /// This discovery, which stops when `cancel` says so. The next one reads what is left.
    #[must_use]
    pub fn cancelled_by(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Whether there is nothing to read.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Imports the files, and returns once their sessions are on the disk and can be searched.
    ///
    /// `project_of` gives the project of a folder that a session ran in. Without a project of its own, the discovery
    /// files each session under that. With `dry_run` it only counts. `progress` gets the files done, and to do.
    pub fn run(
        self,
        store: &Store,
        dry_run: bool,
        project_of: &mut dyn FnMut(&Path) -> PathBuf,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Discovered> {
        let mut discovered = Discovered { unchanged: self.unchanged, ..Discovered::default() };
        let mut importer =
            Importer::new(store, &ImportOptions { cancel: self.cancel.clone(), ..ImportOptions::default() });
        let name = self.project.as_deref().unwrap_or(Path::new("")).to_string_lossy();
        for (batch, number) in self.files.chunks(FILES_A_NOTE).zip(0..) {
            let mut read = Vec::new();
            for (file, stamp) in batch {
                self.cancel.check()?;
                progress((number * FILES_A_NOTE + read.len()) as u64, self.files.len() as u64);
                let mut failures = Vec::new();
                match self.sessions_in(file, project_of) {
                    Ok(sessions) => {
                        for (session, project) in sessions {
                            importer.store =
                                project.map_or_else(|| store.clone(), |project| store.within(Some(&project)));
                            match take(&mut importer, file, session, dry_run) {
                                Ok(imported) => discovered.imported.extend(imported),
                                Err(error) if error.is_about_content() || matches!(error, Error::InUse { .. }) => {
                                    failures.push(error)
                                }
                                Err(error) => return Err(error),
                            }
                        }
                    }
                    Err(error) => failures.push(error),
                }
                if failures.iter().all(|error| matches!(error, Error::NotASession { .. })) {
                    read.push((file.to_string_lossy().into_owned(), *stamp));
                }
                discovered.failed.extend(failures.into_iter().map(|error| (file.clone(), error)));
            }
            if !dry_run {
                store.note_discovered(&name, &read)?;
            }
        }
        if !dry_run && !self.is_empty() {
            importer.finish(|_, _| {})?;
        }
        Ok(discovered)
    }

    /// Those that are wanted, each with the project to file it under if that is not the store's current one.
    fn sessions_in(
        &self,
        file: &Path,
        project_of: &mut dyn FnMut(&Path) -> PathBuf,
    ) -> Result<Vec<(ParsedSession, Option<PathBuf>)>> {
        if let Some(project) = &self.project
            && named_folder(file).is_some_and(|folder| project_of(&folder) != *project)
        {
            return Ok(Vec::new());
        }
        let Sessions::Foreign(sessions) = Source::open(file)?.sessions else { return Ok(Vec::new()) };
        let mut wanted = Vec::new();
        for session in sessions {
            let ran_in = session.fact("folder").map(|folder| project_of(Path::new(folder)));
            match &self.project {
                None => wanted.push((session, ran_in)),
                Some(project)
                    if ran_in.as_ref().map_or_else(|| is_named_after(file, project), |ran_in| ran_in == project) =>
                {
                    wanted.push((session, None));
                }
                Some(_) => {}
            }
        }
        Ok(wanted)
    }
}

fn take(importer: &mut Importer, file: &Path, mut session: ParsedSession, dry_run: bool) -> Result<Option<Imported>> {
    let store = importer.store.clone();
    let parent = session.header.origin.filter(|origin| origin.reason == OriginReason::Worker);
    let handed = store.handover(session.fact("id").unwrap_or_default(), None)?;
    for id in [Some(session.header.id), parent.map(|parent| parent.session), handed.map(|handed| handed.session)]
        .into_iter()
        .flatten()
    {
        if store.was_deleted(id)? {
            return Ok(None);
        }
    }
    if !dry_run {
        return importer.foreign(file, session, &mut |_, _| {}).map(Some);
    }
    merge::take_back(&store, &mut session)?;
    merge::prepare(&store, &mut session)?;
    let (is_new, added) = merge::count_new(&store, &session)?;
    let ParsedSession { header, warnings, .. } = session;
    Ok(Some(Imported {
        source: file.to_owned(),
        session: header.id,
        origin: header.origin,
        is_new,
        added,
        other_leaf: None,
        warnings,
    }))
}

/// A database's newest rows are in its log.
fn stamp(file: &Path) -> Option<FileStamp> {
    let of = |file: &Path| {
        file.metadata().ok().map(|found| {
            (found.size() as i64, found.mtime().saturating_mul(1_000_000_000).saturating_add(found.mtime_nsec()))
        })
    };
    let (size, mtime) = of(file)?;
    let is_database = file.extension().is_some_and(|extension| extension == "db");
    let (log_size, log_mtime) = is_database.then(|| of(&open::side_file(file, "wal"))).flatten().unwrap_or_default();
    Some((size + log_size, mtime.max(log_mtime)))
}

/// Gemini CLI has no such key, and one inside its messages may be a tool's argument.
fn named_folder(file: &Path) -> Option<PathBuf> {
    let is_log = file.extension().is_some_and(|extension| extension == "jsonl");
    let mut head = Vec::new();
    File::open(file).ok().filter(|_| is_log)?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    let found = FOLDER.captures(&head).filter(|_| memchr::memmem::find(&head, b"\"projectHash\"").is_none())?;
    serde_json::from_slice(&found[1]).ok()
}

/// Older releases of Gemini CLI tell a project only by the hash of its path.
fn is_named_after(file: &Path, project: &Path) -> bool {
    let hash = BlobHash::of(project.as_os_str().as_encoded_bytes()).to_string();
    file.iter().any(|part| *part == *hash)
}
