//! A copy of the project to work or to check in, with the sandbox that shows it at the project's own path.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use shuvarie::files::{Baseline, CopyOptions, Files};
use shuvarie::{Store, disk};

use super::TryOptions;
use super::folders::{self, Folder};
use crate::agent::turn::recorder;
use crate::error::failure;
use crate::file_access::Direct;
use crate::sandbox::{Layout, Private, Sandbox, Support};
use crate::workspace::Workspace;

/// What all the places of one `try` are made from.
pub struct CopySource {
    pub workspace: Workspace,
    pub store: Store,
    pub baseline: Baseline,
    folder: Folder,
    /// `None` for plain copies.
    support: Option<Support>,
    has_network: bool,
}

/// All that runs in it ends, and its folder goes, when it is dropped.
pub struct ProjectCopy {
    pub workspace: Workspace,
    pub sandbox: Option<Arc<Sandbox>>,
    pub files: Files,
    /// Each folder of the user's that shows through, with the one that takes the writes to it.
    overlays: Vec<(PathBuf, PathBuf)>,
    _folder: Removed,
}

/// A folder that goes when this is dropped.
struct Removed(PathBuf);

impl CopySource {
    pub fn new(workspace: &Workspace, store: Store, support: Option<Support>, has_network: bool) -> Result<Self> {
        folders::sweep(workspace);
        let files = workspace.files_for_writing(&store)?;
        let Some(baseline) = files.baseline()? else {
            let why = files.scan_limit()?.map(recorder::describe).unwrap_or_default();
            return Err(failure(
                format!("attempts need the record of files, and {why}"),
                "work in a smaller folder, or ignore more",
            ));
        };
        Ok(Self {
            workspace: workspace.clone(),
            store,
            baseline,
            folder: Folder::new(workspace)?,
            support,
            has_network,
        })
    }

    pub fn id(&self) -> &str {
        &self.folder.id
    }

    pub fn mask(&self, text: &str) -> String {
        self.workspace.secrets().mask(text).into_owned()
    }

    pub fn free_bytes(&self) -> u64 {
        rustix::fs::statvfs(&self.folder.path).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// What the model has to know of where it works, on one line.
    pub fn briefing(&self, order: &TryOptions) -> String {
        let mut said = "[This is one of several attempts, each in a private copy of the project. Nobody will answer a \
                        question, so decide for yourself. Only changes to files that git does not ignore are kept."
            .to_owned();
        if order.is_sandboxed && !order.has_network {
            said += " There is no network.";
        }
        let mounted = Vec::from_iter(self.baseline.large().iter().filter(|path| !path.ends_with(".git")).take(8));
        if self.support.as_ref().is_some_and(|support| support.has_overlays) && !mounted.is_empty() {
            said += &format!(
                " {mounted:?} are mounted: they cannot be removed, and the folders in them cannot be renamed."
            );
        }
        if let Some(check) = &order.check {
            said += &format!(" Afterwards {:?} is run, with the user's own tests.", self.mask(check));
        }
        said + "]"
    }

    /// With overlays where those work, and otherwise with a copy of everything.
    pub fn place(&self, name: &str, options: CopyOptions) -> Result<ProjectCopy> {
        if self.support.as_ref().is_some_and(|support| support.has_overlays) {
            match self.make(name, options, true) {
                Err(error) if !error.is::<shuvarie::Error>() => {
                    log::warn!("copying in the place of overlays: {error:#}")
                }
                made => return made,
            }
        }
        self.make(name, options, false)
    }

    fn make(&self, name: &str, mut options: CopyOptions, has_overlays: bool) -> Result<ProjectCopy> {
        let folder = Removed(self.folder.path.join(name));
        options.shares_large = has_overlays;
        let files = self.workspace.files_for_writing(&self.store)?.copy(&self.baseline, &folder.0, &options)?;
        let Some(support) = &self.support else {
            let workspace = self.workspace.with_folder(files.root()).in_copy(&folder.0, Arc::new(Direct));
            return Ok(ProjectCopy { workspace, sandbox: None, files, overlays: Vec::new(), _folder: folder });
        };
        let shared = has_overlays.then(|| self.baseline.large().to_vec());
        let private = Private { root: files.root().to_owned(), shared, layers: folder.0.join("layers") };
        let overlays = private.overlays(self.workspace.project());
        let (mut support, layout) = (support.clone(), Layout { private: Some(private), has_network: self.has_network });
        support.has_overlays = has_overlays;
        let sandbox = Arc::new(Sandbox::start(&self.workspace, &support, &layout)?);
        let workspace = self.workspace.in_copy(&folder.0, sandbox.clone());
        Ok(ProjectCopy { workspace, sandbox: Some(sandbox), files, overlays, _folder: folder })
    }
}

impl ProjectCopy {
    /// What has been written here that no step holds: commits, and files in the large ignored folders.
    pub fn unrecorded_work(&self) -> Vec<String> {
        let original = self.workspace.original();
        let git = disk::Repository::around(original.project());
        let head_log = |git: &disk::Repository| git.own_folder.join("logs/HEAD");
        let length = |path: &Path| path.metadata().map(|log| log.len()).ok();
        let own_log =
            git.as_ref().and_then(|git| match self.overlays.iter().find(|(folder, _)| *folder == git.common_folder) {
                Some((folder, layer)) => Some(layer.join("upper").join(head_log(git).strip_prefix(folder).ok()?)),
                None => disk::Repository::around(self.files.root()).as_ref().map(head_log),
            });
        let has_committed = own_log.and_then(|log| length(&log)) > git.as_ref().and_then(|git| length(&head_log(git)));

        let is_written =
            |layer: &Path| layer.join("upper").read_dir().is_ok_and(|mut entries| entries.next().is_some());
        let written = self.overlays.iter().filter(|(folder, layer)| !folder.ends_with(".git") && is_written(layer));
        let names = written
            .filter_map(|(folder, _)| Some(format!("{}/", folder.strip_prefix(original.project()).ok()?.display())));
        has_committed.then(|| "its commits".to_owned()).into_iter().chain(names).collect()
    }
}

impl Drop for ProjectCopy {
    fn drop(&mut self) {
        self.sandbox.iter().for_each(|sandbox| sandbox.end());
    }
}

impl Drop for Removed {
    fn drop(&mut self) {
        folders::remove(&self.0);
    }
}
