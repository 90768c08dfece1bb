//! Storing what was read from files.

pub mod database;
pub mod discover;
pub mod files;
pub mod foreign;
pub mod input;
pub mod merge;
pub mod places;
pub mod scanner;
pub mod source;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use self::foreign::ParsedSession;
use self::source::Sessions;
use super::Source;
use super::snapshot::Snapshot;
use crate::store::load::{Header, Loaded, Record};
use crate::{Cancel, NodeId, Origin, OriginReason, Result, SessionId, Store};

/// How to import. The default merges each session into the one that has its id.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Stops it. The session in hand is then not stored, and those before it are.
    pub cancel: Cancel,
    /// Whether to make a new session under a new id instead. A copy adds nothing to the ledger.
    pub copy: bool,
    /// Whether to take a session from a process that holds it, instead of failing with [`InUse`](crate::Error::InUse).
    pub take_over: bool,
}

/// What came of importing one session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// The file that it came from.
    pub source: PathBuf,
    /// Its id in the store.
    pub session: SessionId,
    /// The session that it is a fork or a worker of.
    pub origin: Option<Origin>,
    /// Whether the store did not have it before.
    pub is_new: bool,
    /// How many nodes the store did not have before.
    pub added: u64,
    /// The file's leaf, if it arrived on another branch than the active one, which stays active.
    pub other_leaf: Option<NodeId>,
    /// What could not be read or kept, each with its line where it has one.
    pub warnings: Vec<String>,
}

impl Imported {
    /// Whether it is a subagent's run, which lists leave out.
    pub fn is_worker(&self) -> bool {
        self.origin.is_some_and(|origin| origin.reason == OriginReason::Worker)
    }
}

/// Imports the sessions of one file, and returns them once they are on the disk and can be searched.
pub fn import(store: &Store, path: impl AsRef<Path>, options: &ImportOptions) -> Result<Vec<Imported>> {
    let mut importer = Importer::new(store, options);
    let imported = importer.import(Source::open(path)?, |_, _| {});
    importer.finish(|_, _| {})?;
    imported.into_iter().collect()
}

/// Imports one [`Source`] after another into the store's current workspace, linking workers to their parents.
#[derive(Debug)]
pub struct Importer {
    pub(super) store: Store,
    options: ImportOptions,
    /// The new id of each session that was copied.
    copies: HashMap<SessionId, SessionId>,
    /// The reply whose call ran each worker.
    callers: HashMap<SessionId, NodeId>,
}

type Progress<'a> = &'a mut dyn FnMut(u64, u64);

impl Importer {
    /// An importer that has imported nothing yet.
    pub fn new(store: &Store, options: &ImportOptions) -> Self {
        Self { store: store.clone(), options: options.clone(), copies: HashMap::new(), callers: HashMap::new() }
    }

    /// Merges each session of `source`, main ones before their workers. Each arrives whole or fails on its own.
    /// `progress` gets the nodes of the current session that are written, and how many it has.
    pub fn import(&mut self, source: Source, mut progress: impl FnMut(u64, u64)) -> Vec<Result<Imported>> {
        let path = source.path().to_owned();
        match source.sessions {
            Sessions::Snapshot(snapshot) => vec![self.snapshot(&path, *snapshot, &mut progress)],
            Sessions::Foreign(sessions) => {
                sessions.into_iter().map(|session| self.foreign(&path, session, &mut progress)).collect()
            }
        }
    }

    /// Makes the imports outlast a power cut, and indexes them. `progress` gets the nodes indexed and to index.
    pub fn finish(self, progress: impl FnMut(u64, u64)) -> Result<()> {
        self.store.sync()?;
        self.store.update_index(progress)
    }

    pub(super) fn snapshot(&mut self, path: &Path, snapshot: Snapshot, progress: Progress) -> Result<Imported> {
        let nodes = snapshot.body.nodes();
        self.load(path, snapshot.header, snapshot.body.records(), &mut |written| progress(written, nodes))
    }

    pub(super) fn foreign(&mut self, path: &Path, mut session: ParsedSession, progress: Progress) -> Result<Imported> {
        self.callers.extend(session.callers.drain(..));
        if let Some(origin) = &mut session.header.origin {
            origin.node = self.callers.get(&session.header.id).copied();
            if let Some(handed) = self.store.handover(&origin.session.to_string(), None)? {
                origin.session = handed.session;
            }
        }
        if !self.options.copy {
            merge::take_back(&self.store, &mut session)?;
            merge::prepare(&self.store, &mut session)?;
        }
        let ParsedSession { header, stubs, mut contents, mut warnings, misread_as, .. } = session;
        let nodes = stubs.len() as u64;
        let records = stubs.into_iter().map(move |stub| stub.into_record(&mut contents));
        let imported = self.load(path, header, records, &mut |written| progress(written, nodes))?;
        if let Some(misread) = misread_as.filter(|_| !self.options.copy) {
            warnings.extend(merge::trash_misread(&self.store, *misread)?);
        }
        warnings.extend(imported.warnings);
        Ok(Imported { warnings, ..imported })
    }

    fn load(
        &mut self,
        path: &Path,
        mut header: Header,
        records: impl Iterator<Item = Result<Record>> + Send,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Imported> {
        let cancel = self.options.cancel.clone();
        let records = records.map(move |record| cancel.check().and(record));
        if self.options.copy {
            let copy = SessionId::random();
            self.copies.insert(std::mem::replace(&mut header.id, copy), copy);
            if let Some(origin) = &mut header.origin {
                origin.session = self.copies.get(&origin.session).copied().unwrap_or(origin.session);
            }
            header.ledger.clear();
        }
        if self.options.take_over
            && self.store.view(header.id).and_then(|view| view.info()).is_ok_and(|it| it.holder.is_some())
        {
            self.store.take_over(header.id)?;
        }
        let mut loaded = self.store.load(header, records, progress)?;
        let info = loaded.session.info()?;
        if info.trashed {
            loaded.warnings.push("the session is in the trash here, and stays there until it is restored".to_owned());
        }
        let Loaded { is_new, added, other_leaf, warnings, .. } = loaded;
        let (source, session, origin) = (path.to_owned(), info.id, info.origin);
        Ok(Imported { source, session, origin, is_new, added, other_leaf, warnings })
    }
}
