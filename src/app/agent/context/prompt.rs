//! From typed text to a prompt: `@path` attachments, and the session's template.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, ensure};
use shuvarie::limits::NODE_ATTACHMENT_BYTES;
use shuvarie::{Attachment, Error, Prompt, disk};

use super::mentions::{is_unspaced, mentions};
use super::{custom_commands, media};
use crate::agent::{Event, Interrupt, Setup};
use crate::error::{failure, misuse};
use crate::file_access::Direct;
use crate::files;
use crate::workspace::Workspace;

const PLACEHOLDER: &str = "{{arguments}}";
/// A longer file stays a name in the prompt, which the model can read in parts.
const INLINE_TEXT_BYTES: u64 = 64 << 10;
const RANGED_FILE_BYTES: u64 = 16 << 20;

/// A file that comes with a prompt by its content, as from an editor's buffer.
#[derive(Clone, Debug, PartialEq)]
pub enum Enclosed {
    Text {
        name: String,
        text: String,
    },
    /// An image or a PDF.
    Media {
        name: String,
        bytes: Vec<u8>,
    },
}

impl Setup {
    pub fn enclose(&self, prompt: &mut Prompt, enclosed: Enclosed) -> Result<()> {
        prompt.attachments.push(match enclosed {
            Enclosed::Text { name, text } => {
                Attachment::new(name, media::TEXT, self.workspace.secrets().mask(text).into_owned().into_bytes())
            }
            Enclosed::Media { name, bytes } => media::attach_bytes(&name, bytes, &Interrupt::default())
                .map_err(|error| failure(format!("cannot attach {name}: {error}"), "send the prompt without it"))?,
        });
        Ok(())
    }

    /// Refuses a blank prompt, and an attachment that could not be sent. Nothing is stored yet. The events say which
    /// mentions attached nothing.
    ///
    /// Only what the user `typed` can attach a secret file, or one from outside the work folder.
    pub fn compose(&self, typed: &str, piped: Option<&str>) -> Result<(Prompt, Vec<Event>)> {
        let text = &match piped {
            Some(piped) if typed.is_empty() => piped.to_owned(),
            Some(piped) => format!("{typed}\n\n{piped}"),
            None => typed.to_owned(),
        };
        if text.trim().is_empty() {
            return Err(misuse("the prompt is empty", "give it some text"));
        }
        let mut prompt = Prompt::new(self.workspace.secrets().mask(text));
        let custom = custom_commands::called(text, &self.workspace)
            .map(|(custom, arguments)| custom.fill(arguments))
            .transpose()?;
        prompt.expanded = custom.as_ref().map(|filled| self.workspace.secrets().mask(filled).into_owned());
        let mut notices = Vec::new();
        let typed_mentions: HashSet<String> = mentions(typed).into_iter().collect();
        let is_one_line = !typed.trim().contains('\n');
        let mut attached = HashSet::new();
        let mut attached_bytes = 0;
        for whole in mentions(custom.as_ref().unwrap_or(text)) {
            let (was_typed, mention) = (typed_mentions.contains(&whole), self.without_unspaced_text(whole));
            let ranged = with_lines(&mention).filter(|_| !self.workspace.resolve_path(&mention).exists());
            let path = self.workspace.resolve_path(ranged.as_ref().map_or(mention.as_str(), |(path, _)| path));
            let is_inside = path.canonicalize().is_ok_and(|real| real.starts_with(self.workspace.dir()));
            // In pasted code, `@/assets/logo.png` is no file of the user's, so its absence is no error.
            let is_meant = was_typed && (is_one_line || path.exists());
            if is_inside && !was_typed && files::leads_to_secret(&path) {
                let why = "it is a secret file, which only you can attach";
                notices.push(Event::Notice(format!("@{mention} attached nothing: {why}.")));
                continue;
            }
            // In a paste, a path that leads outside may be anyone's.
            let is_in_project = || path.canonicalize().is_ok_and(|real| real.starts_with(self.workspace.project()));
            let may_be_read =
                is_inside || is_meant && (is_in_project() || is_one_line && !files::leads_to_secret(&path));
            let attachment = match (is_inside || is_meant) && media::is_media(&path, &Direct) {
                // Leaving the session interrupts it too, and a prompt that was sent has to be stored even then.
                true => media::attach(&path, &Direct, &Interrupt::default()).map(Some),
                false => {
                    let text = self.text_attachment(&mention, &path, may_be_read, ranged.map(|(_, lines)| lines));
                    if let Some(why) = text.as_ref().err().filter(|_| is_meant) {
                        notices.push(Event::Notice(format!(
                            "@{mention} attached nothing: {why}. The model gets only its name."
                        )));
                    }
                    Ok(text.ok())
                }
            };
            let attachment = attachment.map_err(|error| {
                failure(
                    format!("cannot attach {mention}: {error}"),
                    "mend the file, or leave out the @ to send its name alone",
                )
            })?;
            if let Some(attachment) = attachment.filter(|new| attached.insert((new.hash, new.name.clone()))) {
                attached_bytes += attachment.size;
                prompt.attachments.push(attachment);
            }
            if attached_bytes > NODE_ATTACHMENT_BYTES {
                return Err(Error::TooLarge { what: "all that is attached", limit: NODE_ATTACHMENT_BYTES }.into());
            }
        }
        if let Some(name) = &self.options.template {
            prompt.expanded = Some(
                self.workspace
                    .secrets()
                    .mask(
                        template(name, &self.workspace)?
                            .replace(PLACEHOLDER, prompt.expanded.as_ref().unwrap_or(&prompt.text)),
                    )
                    .into_owned(),
            );
        }
        Ok((prompt, notices))
    }

    /// Chinese and Japanese go on after a path with no space, so the path is the longest start that names a file.
    fn without_unspaced_text(&self, mention: String) -> String {
        let exists =
            |text: &str| self.workspace.resolve_path(with_lines(text).map_or(text, |(path, _)| path)).is_file();
        let ends = mention.char_indices().rev().filter(|(_, character)| is_unspaced(*character)).map(|(at, _)| at);
        let path = [mention.len()].into_iter().chain(ends).map(|end| &mention[..end]).find(|start| exists(start));
        path.unwrap_or(&mention).to_owned()
    }

    fn text_attachment(
        &self,
        name: &str,
        path: &Path,
        may_be_read: bool,
        lines: Option<RangeInclusive<usize>>,
    ) -> Result<Attachment> {
        ensure!(path.exists(), "there is no such file");
        ensure!(may_be_read, "it is outside the project");
        let limit = if lines.is_some() { RANGED_FILE_BYTES } else { INLINE_TEXT_BYTES };
        let mut text = files::text_of(disk::open(path)?, limit)?;
        ensure!(!text.contains('\0'), "it is not text");
        if let Some(lines) = lines {
            text = text
                .split_inclusive('\n')
                .zip(1..)
                .filter(|(_, number)| lines.contains(number))
                .map(|(line, _)| line)
                .collect();
            ensure!(!text.is_empty(), "it has no such lines");
            ensure!(
                text.len() as u64 <= INLINE_TEXT_BYTES,
                "those lines are longer than the limit of {} KiB",
                INLINE_TEXT_BYTES >> 10
            );
        }
        ensure!(!text.trim().is_empty(), "it is empty");
        Ok(Attachment::new(name, media::TEXT, self.workspace.secrets().mask(text).into_owned().into_bytes()))
    }
}

/// The attachments of `prompt` that sending its text again would not attach.
pub fn unnamed_attachments(prompt: &Prompt) -> Vec<Attachment> {
    let named = mentions(prompt.expanded.as_ref().unwrap_or(&prompt.text));
    let is_named = |file: &&Attachment| named.iter().any(|mention| mention.contains(&file.name));
    prompt.attachments.iter().filter(|file| !is_named(file)).cloned().collect()
}

/// `file:7` or `file:7-9`.
fn with_lines(mention: &str) -> Option<(&str, RangeInclusive<usize>)> {
    let (path, lines) = mention.rsplit_once(':')?;
    let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
    Some((path, first.parse().ok()?..=last.parse().ok()?))
}

/// The text of a template, found by its name with or without `.md` or `.txt`.
pub fn template(name: &str, workspace: &Workspace) -> Result<String> {
    let folder = workspace.environment().config_dir.join("templates");
    // A name is all that an imported session may give, never a path.
    if Path::new(name).file_name().is_some_and(|plain| plain == name) {
        for extension in ["", ".md", ".txt"] {
            if let Some(text) = files::read_settings(&folder.join(format!("{name}{extension}")))? {
                let text = text.trim();
                return Ok(if text.contains(PLACEHOLDER) {
                    text.to_owned()
                } else {
                    format!("{text}\n\n{PLACEHOLDER}")
                });
            }
        }
    }
    let hint = format!("put {name}.md in {}, or drop it with `option set --template \"\"`", folder.display());
    Err(failure(format!("there is no template named \"{name}\""), hint))
}
