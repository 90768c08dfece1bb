use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::{Invocation, output};
use crate::display;
use crate::error::failure;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie backup ~/backups/  to use it, put it in place of .shuvarie/data.db")]
pub struct Args {
    /// A new file, or a folder to make one in
    #[arg(value_name = "DEST")]
    destination: PathBuf,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let (store, mut path) = (call.existing_store()?, call.path(&args.destination));
    if path.is_dir() {
        path.push(format!("shuvarie-{}.db", jiff::ZonedDateTime::now().strftime("%Y%m%d_%H%M%S")));
    }
    if path.symlink_metadata().is_ok() {
        return Err(failure(
            format!("{} already exists", path.display()),
            "a backup replaces nothing; choose another name",
        ));
    }
    // A store that cannot be written to is still worth a copy.
    if let Err(error) = shuvarie::files::upgrade(&store) {
        output::notice(format!("warning: steps that release 0.7.0 kept in files.db are left out: {error}"));
    }
    store.backup(&path)?;
    let bytes = path.metadata()?.len();
    call.report(
        &json!({ "path": path.to_string_lossy(), "bytes": bytes }),
        format!("Copied the store to {} ({}).", path.display(), display::size(bytes)),
    )
}
