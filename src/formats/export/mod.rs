//! What every export shares: its options, the stream of nodes, and the file that appears whole or not at all.

pub mod handover;
pub mod layout;
pub mod redact;
pub mod share;

use std::io::{self, BufWriter, Write};
use std::path::Path;

use self::redact::Redactor;
use self::share::{html, markdown, summary};
use super::snapshot;
use crate::disk::own;
use crate::store::staging::Staging;
use crate::store::{FrozenView, Scope, open};
use crate::{Attachment, Error, Node, Result, SessionView};

/// What an export is written as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A snapshot, from which [`import`](super::import()) gets the whole session back.
    #[default]
    Json,
    /// A transcript of the active path.
    Markdown,
    /// One page that loads nothing, with every branch.
    Html,
    /// The prompts and final answers of the active path, with [`ExportOptions::patch`], as Markdown for a pull request.
    /// It is always redacted.
    Summary,
}

impl Format {
    /// The format that a file's name implies, in any case.
    pub fn from_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "md" | "markdown" => Some(Self::Markdown),
            "html" | "htm" => Some(Self::Html),
            _ => None,
        }
    }

    /// The usual extension, without its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Markdown | Self::Summary => "md",
            Self::Html => "html",
        }
    }
}

/// How to export. The default is a faithful snapshot that replaces no file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// What to write.
    pub format: Format,
    /// Whether to mask the usual shapes of keys and tokens.
    pub redact: bool,
    /// Whether [`export_to_file`] may replace a file.
    pub overwrite: bool,
    /// Whether to leave out the other branches.
    pub active_path: bool,
    /// Whether to leave out what tools returned.
    pub no_tool_output: bool,
    /// What a [summary](Format::Summary) ends with, as [`Files::patch`](crate::files::Files::patch) gives it.
    pub patch: String,
}

/// What an export wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exported {
    /// How many nodes.
    pub nodes: u64,
    /// How many secrets were masked.
    pub redacted: u64,
    /// How many attachments were written with secrets to be masked, but are not text and so were not inspected.
    pub uninspected: u64,
    /// Whether a reply was left out because a live process is still writing it.
    pub left_out_open_reply: bool,
}

/// Writes a session to `out` as it is at this call, or fails with [`Error::Changed`]. It needs no lock and holds up no
/// writer. What is in the trash is left out.
pub fn export(session: &SessionView, out: &mut dyn Write, options: &ExportOptions) -> Result<Exported> {
    write(session, out, Path::new("the output"), options)
}

/// As [`export`], to a private file that appears whole or not at all, and is on the disk when this returns.
pub fn export_to_file(session: &SessionView, path: &Path, options: &ExportOptions) -> Result<Exported> {
    if !options.overwrite && path.symlink_metadata().is_ok() {
        return Err(Error::Exists(path.to_owned()));
    }
    let target = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(Error::at(path))?;
    // The rename would put a file in the place of a device or a pipe, or of the only copy of the session.
    if target.exists() && !target.is_file() {
        return Err(Error::Invalid(format!("{} is not a regular file; choose another destination", path.display())));
    }
    if let Some(database) = session.store().path().and_then(|database| database.canonicalize().ok())
        && [database.clone(), database.with_file_name(open::FILES_DATABASE)].iter().any(|database| {
            ["db", "db-wal", "db-shm"].iter().any(|extension| target == database.with_extension(extension))
        })
    {
        return Err(Error::Invalid(format!("{} is the store itself; choose another destination", path.display())));
    }
    let folder = target.parent().unwrap_or(&target);
    let staging = Staging::new_in(folder)?;
    let staged = tempfile::NamedTempFile::new_in(staging.path()).map_err(Error::at(path))?;
    let exported = write(session, staged.as_file(), path, options)?;
    staged.as_file().sync_all().map_err(Error::at(path))?;
    let persisted = if options.overwrite { staged.persist(&target) } else { staged.persist_noclobber(&target) };
    persisted.map_err(|failure| match failure.error.kind() {
        io::ErrorKind::AlreadyExists => Error::Exists(path.to_owned()),
        _ => Error::at(path)(failure.error),
    })?;
    own::sync(folder)?;
    Ok(exported)
}

fn write(session: &SessionView, out: impl Write, name: &Path, options: &ExportOptions) -> Result<Exported> {
    let mut out = BufWriter::with_capacity(128 << 10, out);
    let scope = match options.format {
        _ if options.active_path => Scope::Path,
        Format::Json => Scope::Tree,
        Format::Markdown | Format::Summary => Scope::Path,
        Format::Html => Scope::TreeAndPath,
    };
    let frozen = session.frozen(scope)?;
    let redactor = Redactor::new(options.redact || options.format == Format::Summary);
    let mut job = Job { session, frozen: &frozen, options, redactor, exported: Exported::default() };
    let written = match options.format {
        Format::Json => snapshot::write(&mut job, &mut out),
        Format::Markdown => markdown::write(&mut job, &mut out),
        Format::Summary => summary::write(&mut job, &mut out),
        Format::Html => html::write(&mut job, &mut out),
    };
    match written.and_then(|()| Ok(out.flush()?)) {
        Ok(()) => Ok(Exported { redacted: job.redactor.count(), ..job.exported }),
        Err(Failure::Store(error)) => Err(error),
        Err(Failure::Output(cause)) => Err(Error::at(name)(cause)),
    }
}

/// Why a writer stopped. Only its caller knows the output's name.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Store(#[from] Error),
    #[error(transparent)]
    Output(#[from] io::Error),
}

pub(super) type Written = Result<(), Failure>;

/// One export under way.
pub(super) struct Job<'a> {
    pub session: &'a SessionView,
    pub frozen: &'a FrozenView,
    pub options: &'a ExportOptions,
    pub redactor: Redactor,
    pub exported: Exported,
}

impl Job<'_> {
    /// Gives `write` each sealed node, redacted if that was asked for. A second thread reads ahead.
    pub fn each(&mut self, mut write: impl FnMut(Node) -> Written) -> Written {
        self.frozen.nodes.read_ahead(|nodes| {
            for node in nodes {
                let mut node = node?;
                if node.content.is_open() {
                    self.exported.left_out_open_reply = true;
                    continue;
                }
                if self.options.no_tool_output {
                    node.content.drop_results();
                }
                self.redactor.node(&mut node);
                if self.redactor.is_on() {
                    node.content.attachments_mut().into_iter().try_for_each(|attachment| self.inspect(attachment))?;
                }
                self.exported.nodes += 1;
                let id = node.id;
                let has_attachments = !node.content.attachments().is_empty();
                write(node)?;
                // An erased attachment reads like one that never had bytes.
                if has_attachments {
                    self.frozen.nodes.ensure_kept(id)?;
                }
            }
            Ok(())
        })
    }

    /// Masks an attachment that is text, and counts one that is not, if this format holds its bytes.
    fn inspect(&mut self, attachment: &mut Attachment) -> Result<()> {
        let is_written = match self.options.format {
            Format::Json => true,
            Format::Html => attachment.common_image_type().is_some(),
            Format::Markdown | Format::Summary => false,
        };
        if !is_written {
            return Ok(());
        }
        let Some(bytes) = self.session.store().attachment(attachment)? else { return Ok(()) };
        let is_document = attachment.media_type == "application/pdf";
        match String::from_utf8(bytes) {
            Ok(mut text) if self.options.format == Format::Json && !is_document && !text.contains('\0') => {
                self.redactor.file(&attachment.name, &mut text);
                *attachment = Attachment::new(&attachment.name, &attachment.media_type, text.into_bytes());
            }
            _ => self.exported.uninspected += 1,
        }
        Ok(())
    }

    /// The session's title, redacted if that was asked for.
    pub fn title(&mut self) -> String {
        let mut title = self.frozen.info.title.clone();
        let quoted =
            self.frozen.first_prompt.as_ref().filter(|prompt| self.redactor.is_on() && prompt.title() == title);
        let Some(mut prompt) = quoted.cloned() else {
            self.redactor.shortened(&mut title);
            return title;
        };
        // The cut may have left half a secret, which has no shape. The prompt's secrets are counted where it stands.
        Redactor::new(true).prompt(&mut prompt);
        prompt.title()
    }
}
