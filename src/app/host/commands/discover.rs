//! `/discover` and `import --discover`: importing sessions from the folders in which other agents keep them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::formats::{Discovered, Discovery, Places};
use shuvarie::{Error, SessionId, Store};

use crate::agent::Frontend;
use crate::error::failure;
use crate::host::command::Perform;
use crate::host::reports::imports::{self, Tally};
use crate::host::runner::link::Link;
use crate::host::{Audience, Event, Host, Outcome, Parsed};
use crate::workspace::Workspace;
use crate::{display, project};

pub struct Discover {
    pub dry_run: bool,
}

pub fn parse(_: &str) -> Result<Parsed> {
    Parsed::command(Discover { dry_run: false })
}

impl Perform for Discover {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let workspace = host.workspace().clone();
        // The session in hand may be one that has grown there.
        let found = host.chat.letting_go(|| discover(&workspace, self.dry_run, link))??;
        if host.audience != Audience::CommandLine {
            return Ok(Outcome::default().said(in_brief(&found)));
        }
        let mut tally = Tally { imported: found.imported, ..Tally::default() };
        for (path, error) in found.failed {
            match error {
                Error::NotASession { .. } => tally.passed_over.push(error),
                Error::InUse { .. } => link.event(Event::Notice(format!("skipped until the next time: {error}"))),
                error => tally.fail(&path, error),
            }
        }
        let verb = if self.dry_run { "Would import" } else { "Imported" };
        let summary = match (tally.changed().next(), found.unchanged) {
            (Some(_), _) => format!("{verb} {}.", imports::totals(tally.changed())),
            (None, 0) => "Nothing new.".to_owned(),
            (None, files) => format!("Nothing new. {} had not changed.", display::count(files as u64, "file")),
        };
        Ok(tally.outcome(link).remarks([summary]))
    }

    fn leaves(&self, _: Option<SessionId>) -> bool {
        true
    }
}

pub(super) fn places(workspace: &Workspace) -> Result<Places> {
    let environment = workspace.environment();
    let home = environment.home.clone().ok_or_else(|| failure("there is no home folder", "set HOME"))?;
    Ok(Places::new(home, environment.variables().map(|(name, value)| (name.clone(), value.clone()))))
}

/// A project's store takes the sessions that ran in that project, and the global store all of them.
fn discover(workspace: &Workspace, dry_run: bool, link: &mut Link) -> Result<Discovered> {
    let mut store = workspace.store()?.map_or_else(Store::in_memory, Ok)?;
    let own = workspace.project();
    let discovery = Discovery::new(&store, &places(workspace)?, (!workspace.is_global()).then_some(own))?;
    let discovery = discovery.cancelled_by(link.cancel());
    if !dry_run && !discovery.is_empty() {
        store = workspace.store_for_writing()?;
    }
    let mut projects: HashMap<PathBuf, PathBuf> = HashMap::new();
    let mut project_of = |folder: &Path| {
        let find = || {
            let real = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
            let root = project::root(&real, workspace.environment().home.as_deref());
            // A folder that is gone, or that is in no repository, has no root of its own to find.
            let has_own = root.join(".git").exists() || project::has_store(&root);
            if !has_own && !workspace.is_global() && real.starts_with(own) { own.to_owned() } else { root }
        };
        projects.entry(folder.to_owned()).or_insert_with(find).clone()
    };
    Ok(discovery.run(&store, dry_run, &mut project_of, &mut link.progress("Importing"))?)
}

fn in_brief(found: &Discovered) -> String {
    let changed = found.imported.iter().filter(|session| session.added > 0 && !session.is_worker()).count();
    let unread =
        found.failed.iter().filter(|(_, error)| !matches!(error, Error::NotASession { .. } | Error::InUse { .. }));
    let troubles = unread.count() + found.imported.iter().filter(|session| !session.warnings.is_empty()).count();
    let mut said = format!("{} came in or grew. /sessions lists them.", display::count(changed as u64, "session"));
    if troubles > 0 {
        said += &format!(" Not all of {} could be read.", display::count(troubles as u64, "file"));
    }
    said
}
