//! `/export`: writing the session to a file. The command line has more flags, and shares the file's name and the remarks.

use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::formats::{self, ExportOptions, Exported, Format};
use shuvarie::{Error, SessionId};

use crate::display;
use crate::error::misuse;
use crate::host::query::{Read, Reading};
use crate::host::{Audience, Detail, Outcome, Parsed, words};

#[derive(Default)]
pub(super) struct Export {
    /// A file, or a folder to make up a name in.
    pub destination: PathBuf,
    pub redact: bool,
    pub overwrite: bool,
}

pub fn parse(mut arguments: &str) -> Result<Parsed> {
    let mut redact = false;
    // At either end, since a path may have spaces in it.
    for word in arguments.split_whitespace().filter(|word| word.starts_with("--")) {
        let rest = arguments.strip_prefix(word).or(arguments.strip_suffix(word)).filter(|_| word == "--redact");
        let usage = "use /export [--redact] [PATH]; the path's extension chooses the format";
        arguments = rest.ok_or_else(|| misuse(format!("/export does not take {word} there"), usage))?.trim();
        redact = true;
    }
    Parsed::query(Export { destination: words::unquoted(arguments).into(), redact, overwrite: false })
}

impl Read for Export {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let session = reading.session()?;
        let mut options = ExportOptions::default();
        let path;
        (path, options.format) = target(&reading.path(&self.destination), session.id(), None);
        (options.redact, options.overwrite) = (self.redact, self.overwrite);
        let exported = match formats::export_to_file(session, &path, &options) {
            Err(Error::Exists(_)) if reading.audience == Audience::Interface => {
                let said = format!("{} exists. An export takes its place for good.", path.display());
                let then = Self { destination: path, redact: self.redact, overwrite: true }.into();
                return Ok(Outcome::default()
                    .said(said)
                    .detail(Detail::Confirm { question: "Overwrite this file?", then }));
            }
            exported => exported?,
        };
        let shown = path.strip_prefix(reading.workspace().dir()).unwrap_or(&path);
        let wrote = format!("Exported {} to {}", display::count(exported.nodes, "node"), shown.display());
        Ok(Outcome::default().said(wrote).remarks(remarks(&exported, &options)))
    }
}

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
