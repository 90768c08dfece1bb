//! Where an export goes, and what to say of it.

use std::path::{Path, PathBuf};

use shuvarie::SessionId;
use shuvarie::formats::{ExportOptions, Exported, Format};

use crate::display;

/// The file and the format for `destination`, which is a file, or a folder to make up a name in.
pub fn target(destination: &Path, session: SessionId, format: Option<Format>) -> (PathBuf, Format) {
    if destination.is_dir() || destination.as_os_str().as_encoded_bytes().ends_with(b"/") {
        let (format, now) = (format.unwrap_or_default(), jiff::ZonedDateTime::now());
        return (
            destination.join(format!("{session}-{}.{}", now.strftime("%Y%m%d_%H%M%S"), format.extension())),
            format,
        );
    }
    (destination.to_owned(), format.or_else(|| Format::from_extension(destination)).unwrap_or_default())
}

/// What the user should know of an export besides where it went.
pub fn remarks(exported: &Exported, options: &ExportOptions) -> Vec<String> {
    let masked = options.redact.then(|| format!("Masked {}.", display::count(exported.redacted, "secret")));
    let open = exported.left_out_open_reply.then(|| "A reply that is still being written was left out.".to_owned());
    let uninspected = (exported.uninspected > 0).then(|| {
        format!("Not inspected: {}. Only text can be masked.", display::count(exported.uninspected, "attachment"))
    });
    masked.into_iter().chain(uninspected).chain(open).collect()
}
