//! The log file that `--log` switches on. It says what happened and how long it took, and never what was said.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::Result;
use log::LevelFilter;
use rustix::fs::OFlags;

use crate::config::secrets::Secrets;
use crate::display;
use crate::error::failure;

pub fn start(path: &Path, secrets: Secrets) -> Result<()> {
    let mut options = File::options();
    // Or opening a pipe that nobody reads would wait for ever.
    options.create(true).append(true).mode(0o600).custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    let file = options.open(path).map_err(|error| {
        failure(format!("cannot write the log {}: {error}", path.display()), "name a file in a folder that exists")
    })?;
    env_logger::Builder::new()
        // Ours alone: a library might log a request's headers.
        .filter_module(env!("CARGO_CRATE_NAME"), LevelFilter::Info)
        .target(env_logger::Target::Pipe(Box::new(file)))
        .format(move |out, record| {
            let message = display::clean_line(&record.args().to_string());
            let now = jiff::Timestamp::now();
            writeln!(out, "{now:.3} {} {} {}", std::process::id(), record.level(), secrets.mask(message))
        })
        .try_init()?;
    log::info!("shuvarie {} started", env!("CARGO_PKG_VERSION"));
    Ok(())
}
