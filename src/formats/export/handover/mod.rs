//! Giving the active path to another agent, as a session of its own that it can resume.
//!
//! These agents drop what they do not like without a word. So what is written is the [request](crate::request) that a
//! model would get here, which has been repaired already, and it has no reasoning.

mod claude_code;
mod codex;
mod opencode;
mod pi;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;
use uuid::Uuid;

use super::redact::Redactor;
use crate::disk::own;
use crate::formats::Places;
use crate::request::{self, Block, Media, Message, Prelude, Role, Target, ToolSpec};
use crate::store::imports::Handed;
use crate::{Agent, Attachment, Error, Result, SessionView};

/// No agent's window comes near this.
const CONTEXT_BYTES: u64 = 64 << 20;

/// Who gets a session, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Handover {
    /// Claude Code, Codex, pi or opencode.
    pub agent: Agent,
    /// Where that agent keeps its sessions.
    pub places: Places,
    /// The real, absolute folder that it will run in.
    pub folder: PathBuf,
    /// A file or a folder to write to instead. Without one, opencode's goes in the current folder, as it only imports.
    pub destination: Option<PathBuf>,
    /// Whether to mask the usual shapes of keys and tokens.
    pub redact: bool,
}

impl Handover {
    /// To where `agent` looks.
    pub fn new(agent: Agent, places: Places, folder: impl Into<PathBuf>) -> Self {
        Self { agent, places, folder: folder.into(), destination: None, redact: false }
    }
}

/// What [`hand_over`] wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HandedOver {
    /// What the other agent calls the session.
    pub id: String,
    /// The new file.
    pub path: PathBuf,
    /// The commands that resume it, each as its words.
    pub resume: Vec<Vec<String>>,
}

/// What every agent's file is made from.
struct Conversation<'a> {
    id: Uuid,
    title: String,
    folder: String,
    summary: Option<String>,
    messages: Vec<Message>,
    places: &'a Places,
    /// The time of the first record, in Unix milliseconds.
    begins: i64,
}

/// One agent's file.
struct AgentFile {
    id: String,
    /// Where that agent looks.
    path: PathBuf,
    records: Vec<Value>,
}

impl Conversation<'_> {
    /// For the agents that send it as the user's own words.
    fn summary_with_lead(&self) -> Option<String> {
        Some(format!("{}\n\n{}", crate::request::SUMMARY_LEAD, self.summary.as_ref()?))
    }

    /// Each record has a millisecond of its own, all in the past. They tell it from what is added later.
    fn millisecond(&self, record: usize) -> i64 {
        self.begins + record as i64
    }

    fn time(&self, record: usize) -> String {
        format!("{:.3}", Timestamp::from_millisecond(self.millisecond(record)).unwrap_or_default())
    }
}

/// Writes a new file, and never replaces one. Importing that file later adds what the other agent has added to it,
/// below the node that is the leaf now.
pub fn hand_over(session: &SessionView, handover: &Handover) -> Result<HandedOver> {
    let leaf = session.leaf()?.ok_or(Error::NoPrompt)?;
    let (summary, messages) = read(session, handover.redact)?;
    let mut title = session.info()?.title;
    Redactor::new(handover.redact).shortened(&mut title);
    let ends = session.store().now().as_millisecond();
    // No format takes more than two records for a block, and a few for its header and the summary.
    let begins = ends - 2 * messages.iter().map(|message| message.blocks.len() as i64).sum::<i64>() - 8;
    let folder = handover.folder.to_string_lossy().into_owned();
    let conversation =
        Conversation { id: Uuid::now_v7(), title, folder, summary, messages, places: &handover.places, begins };
    let AgentFile { id, mut path, records } = match handover.agent {
        Agent::ClaudeCode => claude_code::write(&conversation),
        Agent::Codex => codex::write(&conversation),
        Agent::Pi => pi::write(&conversation),
        Agent::Opencode => opencode::write(&conversation),
        other => {
            return Err(Error::Invalid(format!(
                "{other} cannot be given a session; claude-code, codex, pi and opencode can"
            )));
        }
    };
    match &handover.destination {
        Some(folder) if folder.is_dir() => path = folder.join(path.file_name().unwrap_or_default()),
        Some(file) => path.clone_from(file),
        None => {}
    }
    let path = std::path::absolute(&path).map_err(Error::at(&path))?;
    session.store().note_handover(&id, &Handed { session: session.id(), node: leaf, times: begins..ends })?;
    save(&path, &records)?;

    let file = path.to_string_lossy();
    let resume: &[&[&str]] = match handover.agent {
        Agent::ClaudeCode => &[&["claude", "--resume", if handover.destination.is_some() { &file } else { &id }]],
        Agent::Codex => &[&["codex", "resume", &id]],
        Agent::Pi => &[&["pi", "--session", if handover.destination.is_some() { &file } else { &id }]],
        _ => &[&["opencode", "import", &file], &["opencode", "-s", &id]],
    };
    let resume = resume.iter().map(|words| words.iter().map(|word| (*word).to_owned()).collect()).collect();
    Ok(HandedOver { id, path, resume })
}

fn read(session: &SessionView, redact: bool) -> Result<(Option<String>, Vec<Message>)> {
    let mut context = session.context(CONTEXT_BYTES)?;
    let mut redactor = Redactor::new(redact);
    context.summary.iter_mut().chain(&mut context.nodes).chain(&mut context.task).for_each(|node| redactor.node(node));
    let summary = context.summary.take().map(|summary| summary.content.text().into_owned());
    if context.nodes.is_empty() {
        return summary.map(|summary| (Some(summary), Vec::new())).ok_or(Error::NoPrompt);
    }
    let mut attach = |file: &Attachment| {
        let bytes = session.store().attachment(file).ok().flatten();
        match bytes.as_deref().map(|bytes| (bytes, str::from_utf8(bytes))) {
            Some((bytes, _)) if file.common_image_type().is_some() => {
                Block::Media(Media::new(&file.name, &file.media_type, bytes, 0))
            }
            Some((_, Ok(text))) if file.media_type.starts_with("text/") => {
                let mut text = text.to_owned();
                redactor.file(&file.name, &mut text);
                Block::Text(format!("{}:\n{text}", file.name))
            }
            _ => Block::Text(format!("[{} was attached here.]", file.name)),
        }
    };
    // With no tool on offer, calls would be written as text.
    let prelude = Prelude::new("", vec![ToolSpec::new("", "", Value::Null)]);
    let mut messages = request::build(&context, prelude, &Target::new("", "no provider"), &mut attach).messages;
    messages.pop_if(|last| last.role == Role::User && last.blocks == [Block::Text(request::CONTINUE.to_owned())]);
    Ok((summary, messages))
}

fn save(path: &Path, records: &[Value]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(Error::at(folder))?;
    let mut staged = tempfile::NamedTempFile::new_in(folder).map_err(Error::at(folder))?;
    let text: String = records.iter().map(|record| format!("{record}\n")).collect();
    staged.write_all(text.as_bytes()).and_then(|()| staged.as_file().sync_all()).map_err(Error::at(path))?;
    staged.persist_noclobber(path).map_err(|failure| match failure.error.kind() {
        std::io::ErrorKind::AlreadyExists => {
            Error::Invalid(format!("{} exists, and an agent may be adding to it; choose another name", path.display()))
        }
        _ => Error::at(path)(failure.error),
    })?;
    own::sync(folder)
}

fn data_url(media: &Media) -> String {
    format!("data:{};base64,{}", media.media_type, media.base64)
}

/// The blocks of a message that are no results.
fn said(message: &Message) -> impl Iterator<Item = &Block> {
    message.blocks.iter().filter(|block| !matches!(block, Block::Result { .. }))
}
