//! Storing what was read from files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Source;
use super::snapshot::Snapshot;
use crate::store::load::{Header, Record};
use crate::{Result, SessionId, Store};

/// How to import. The default merges each session into the one that has its id.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Whether to make a new session under a new id instead. A copy adds nothing to the ledger.
    pub copy: bool,
}

/// What came of importing one session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// The file that it came from.
    pub source: PathBuf,
    /// Its id in the store.
    pub session: SessionId,
    /// Whether the store did not have it before.
    pub is_new: bool,
    /// How many nodes the store did not have before.
    pub added: u64,
    /// What could not be read or kept, each with its line where it has one.
    pub warnings: Vec<String>,
}

/// Imports the sessions of one file, and returns them once they are on the disk and can be searched.
pub fn import(store: &Store, path: impl AsRef<Path>, options: &ImportOptions) -> Result<Vec<Imported>> {
    let mut importer = Importer::new(store, options);
    let imported = importer.import(Source::open(path)?, |_, _| {});
    importer.finish(|_, _| {})?;
    imported.into_iter().collect()
}

/// Imports one [`Source`] after another into the store's current workspace, linking workers to their parents.
pub struct Importer {
    store: Store,
    options: ImportOptions,
    /// The new id of each session that was copied.
    copies: HashMap<SessionId, SessionId>,
}

impl Importer {
    /// An importer that has imported nothing yet.
    pub fn new(store: &Store, options: &ImportOptions) -> Self {
        Self { store: store.clone(), options: options.clone(), copies: HashMap::new() }
    }

    /// Merges each session of `source`, main ones before their workers. Each arrives whole or fails on its own.
    /// `progress` gets the nodes of the current session that are written, and how many it has.
    pub fn import(&mut self, source: Source, mut progress: impl FnMut(u64, u64)) -> Vec<Result<Imported>> {
        let path = source.path().to_owned();
        let Snapshot { header, body } = source.snapshot;
        let nodes = body.nodes();
        vec![self.load(&path, header, body.records(), &mut |written| progress(written, nodes))]
    }

    /// Makes the imports outlast a power cut, and indexes them. `progress` gets the nodes indexed and to index.
    pub fn finish(self, progress: impl FnMut(u64, u64)) -> Result<()> {
        self.store.sync()?;
        self.store.update_index(progress)
    }

    fn load(
        &mut self,
        path: &Path,
        mut header: Header,
        records: impl Iterator<Item = Result<Record>> + Send,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Imported> {
        if self.options.copy {
            let copy = SessionId::random();
            self.copies.insert(std::mem::replace(&mut header.id, copy), copy);
            if let Some(origin) = &mut header.origin {
                origin.session = self.copies.get(&origin.session).copied().unwrap_or(origin.session);
            }
            header.ledger.clear();
        }
        let mut loaded = self.store.load(header, records, progress)?;
        if loaded.session.info()?.trashed {
            loaded.warnings.push("the session is in the trash here, and stays there until it is restored".to_owned());
        }
        let (session, is_new, added) = (loaded.session.id(), loaded.is_new, loaded.added);
        Ok(Imported { source: path.to_owned(), session, is_new, added, warnings: loaded.warnings })
    }
}
