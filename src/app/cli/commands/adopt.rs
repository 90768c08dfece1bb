use anyhow::Result;
use shuvarie::formats;

use crate::cli::{Invocation, output};
use crate::config::session_dirs;
use crate::display::count;
use crate::host::reports::imports;

#[derive(clap::Args)]
#[command(after_help = "\
Quit Shuvarie 0.5 first. An adoption that was interrupted can be run again.

Example:
  shuvarie adopt")]
pub struct Args {}

pub fn run(call: &Invocation) -> Result<()> {
    let (workspace, folder) = (&call.workspace, call.workspace.store_folder()?);
    let dirs = workspace.is_global().then(|| session_dirs::read(&folder)).transpose()?;
    // A session that the map lacks joins this workspace, where it will at least be seen.
    let workspace_of = |id| Some(dirs.as_ref()?.get(&id).map_or(workspace.dir(), AsRef::as_ref).to_owned());
    let adopted = formats::adopt(&folder, workspace_of, output::follow(&output::bar("Adopting")))?;
    let Some(adopted) = adopted else {
        return call.report(&[(); 0], format!("Nothing to adopt: {} has no store of Shuvarie 0.5.", folder.display()));
    };
    imports::warnings(&adopted.sessions).iter().for_each(output::notice);
    let mut done = format!("Adopted {}.", imports::totals(adopted.sessions.iter()));
    if adopted.orphaned_messages > 0 {
        done += &format!(" Left out {} of deleted sessions.", count(adopted.orphaned_messages, "message"));
    }
    let entries: Vec<_> = adopted.sessions.iter().map(imports::entry).collect();
    call.report(&entries, format!("{done}\nThe old files are in {}.", adopted.kept.display()))
}
