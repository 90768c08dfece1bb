//! Other agents' folders: finding sessions in them, and putting one there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::formats::{self, Discovered, Discovery, Handover, Places};
use shuvarie::{Agent, SessionView, Store};

use crate::error::failure;
use crate::workspace::Workspace;
use crate::{display, project};

fn places(workspace: &Workspace) -> Result<Places> {
    let environment = workspace.environment();
    let home = environment.home.clone().ok_or_else(|| failure("there is no home folder", "set HOME"))?;
    Ok(Places::new(home, environment.variables().map(|(name, value)| (name.clone(), value.clone()))))
}

/// A project's store takes the sessions that ran in that project, and the global store all of them.
pub fn discover(workspace: &Workspace, dry_run: bool, progress: &mut dyn FnMut(u64, u64)) -> Result<Discovered> {
    let mut store = workspace.store()?.map_or_else(Store::in_memory, Ok)?;
    let own = workspace.project();
    let discovery = Discovery::new(&store, &places(workspace)?, (!workspace.is_global()).then_some(own))?;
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
    Ok(discovery.run(&store, dry_run, &mut project_of, progress)?)
}

/// Returns the file, and the command line that resumes it.
pub fn hand_over(
    session: &SessionView,
    workspace: &Workspace,
    agent: Agent,
    destination: Option<PathBuf>,
    redact: bool,
) -> Result<(PathBuf, String)> {
    let mut handover = Handover::new(agent, places(workspace)?, workspace.dir());
    handover.redact = redact;
    handover.destination = destination;
    if agent == Agent::Opencode && handover.destination.is_none() {
        let folder = workspace.environment().data_dir.join("for-opencode");
        std::fs::create_dir_all(&folder)?;
        handover.destination = Some(folder);
    }
    let handed = formats::hand_over(session, &handover)?;
    let commands = handed.resume.iter().map(|words| shlex::try_join(words.iter().map(String::as_str)));
    Ok((handed.path, display::clean_line(&commands.collect::<Result<Vec<_>, _>>()?.join(" && "))))
}

pub fn in_brief(found: &Discovered) -> String {
    let changed = found.imported.iter().filter(|session| session.added > 0 && !session.is_worker()).count();
    let troubles = found.failed.len() + found.imported.iter().filter(|session| !session.warnings.is_empty()).count();
    let mut said = format!("{} came in or grew. /sessions lists them.", display::count(changed as u64, "session"));
    if troubles > 0 {
        said += &format!(" Not all of {} could be read.", display::count(troubles as u64, "file"));
    }
    said
}
