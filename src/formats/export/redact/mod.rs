//! Masking secrets in all that an export writes. It goes by their shape and by the names of secret files, so it
//! lessens a risk and does not end it.

mod secret_files;
mod shapes;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{Attachment, Content, Node, Part, Prompt, ToolCall, disk};

const MASK: &str = "[REDACTED]";

static TERMINAL_CODE: LazyLock<Regex> =
    LazyLock::new(|| shapes::compile(r"(?:\x1b|\\u001[bB])(?:\[[0-9;:?]*[A-Za-z]|\(B)"));

/// Masks the usual shapes of keys and tokens in a node, as an export with
/// [`redact`](crate::formats::ExportOptions::redact) does.
pub fn redact(node: &mut Node) {
    Redactor::new(true).node(node);
}

/// As [`redact`], for text that may have been cut short, such as a title.
pub fn redact_text(text: &mut String) {
    Redactor::new(true).shortened(text);
}

/// Masks and counts secrets, or, if it is off, does nothing.
pub struct Redactor {
    on: bool,
    count: u64,
    notes: secret_files::Notes,
}

impl Redactor {
    pub fn new(on: bool) -> Self {
        Self { on, count: 0, notes: secret_files::Notes::default() }
    }

    pub fn is_on(&self) -> bool {
        self.on
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn text(&mut self, text: &mut String) {
        if !self.on {
            return;
        }
        // A colour code before a secret or inside it hides its shape, but not from the reader of a page.
        if let Cow::Owned(plain) = TERMINAL_CODE.replace_all(text, "")
            && !shapes::find(&plain).is_empty()
        {
            *text = plain;
        }
        let found = shapes::find(text);
        if found.is_empty() {
            return;
        }
        let mut masked = String::with_capacity(text.len());
        let mut copied = 0;
        for secret in found {
            masked.extend([&text[copied..secret.span.start], MASK]);
            copied = secret.span.end;
            self.count += u64::from(!secret.continues);
        }
        *text = masked + &text[copied..];
    }

    /// For text that may have been cut short, such as a title. A word that was cut cannot be judged, so it goes.
    pub fn shortened(&mut self, text: &mut String) {
        if self.on && text.ends_with('…') {
            text.truncate(
                text.trim_end_matches(|character: char| character.is_ascii_graphic() || character == '…').len(),
            );
            text.push('…');
        }
        self.text(text);
    }

    pub fn prompt(&mut self, prompt: &mut Prompt) {
        self.text(&mut prompt.text);
        prompt.expanded.iter_mut().chain(&mut prompt.remark).for_each(|text| self.text(text));
        self.names(&mut prompt.attachments);
    }

    pub fn value(&mut self, value: Option<&mut Value>) {
        let mut pending = Vec::from_iter(value.filter(|_| self.on));
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => self.text(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => {
                    for (key, value) in members {
                        if value.is_string() && shapes::names_a_secret(key) {
                            *value = MASK.into();
                            self.count += 1;
                        } else {
                            pending.push(value);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    pub fn node(&mut self, node: &mut Node) {
        if !self.on {
            return;
        }
        if let Some(label) = &mut node.label {
            self.shortened(label);
        }
        self.value(node.meta.as_mut());
        match &mut node.content {
            Content::Prompt(prompt) => self.prompt(prompt),
            Content::Summary(summary) => self.text(&mut summary.text),
            Content::Note(note) => {
                if let Some(start) = self.notes.secret_start(node.id, node.parent, note) {
                    let mut content = note.text.split_off(start);
                    self.whole(&mut content);
                    note.text += &content;
                    note.details.take_if(|details| details["command"].is_string());
                }
                self.text(&mut note.text);
                self.value(note.details.as_mut());
                self.names(&mut note.attachments);
            }
            Content::Reply(reply) => {
                if let Some(reason) = &mut reply.cut_reason {
                    self.text(reason);
                }
                reply.parts.iter_mut().for_each(|part| self.part(part));
            }
        }
    }

    fn part(&mut self, part: &mut Part) {
        match part {
            Part::Text(text) => self.text(text),
            Part::Reasoning(block) => {
                let before = self.count;
                self.text(&mut block.text);
                // The signature no longer fits the text, and may hold it encrypted.
                let mut uncounted = Self::new(true);
                if let Some(signature) = &block.signature {
                    uncounted.text(&mut signature.value.clone());
                }
                block.signature.take_if(|_| self.count != before || uncounted.count > 0);
            }
            Part::Media(media) => self.text(&mut media.name),
            Part::Call(call) => {
                if secret_files::call_names_one(call) {
                    self.whole(&mut call.result.output);
                    call.result.change.iter_mut().for_each(|change| self.whole(&mut change.diff));
                    call.result.details = None;
                    self.written(call);
                }
                self.text(&mut call.arguments);
                self.text(&mut call.result.output);
                if let Some(change) = &mut call.result.change {
                    self.text(&mut change.path);
                    self.text(&mut change.diff);
                }
                self.value(call.result.details.as_mut());
                self.names(&mut call.result.attachments);
            }
        }
    }

    /// The text of an attached file. Its name may end in the lines that were attached, as `.env:1-3` does.
    pub fn file(&mut self, name: &str, text: &mut String) {
        if name.split(':').any(|path| disk::has_secret_name(path.as_ref())) {
            self.whole(text)
        } else {
            self.text(text)
        }
    }

    /// For what came from a secret file, whose values need have no shape.
    fn whole(&mut self, text: &mut String) {
        if self.on && !text.is_empty() {
            MASK.clone_into(text);
            self.count += 1;
        }
    }

    /// Leaves of the arguments only what says which file the call is about.
    fn written(&mut self, call: &mut ToolCall) {
        let Ok(mut arguments @ Value::Object(_)) = serde_json::from_str(&call.arguments) else {
            return self.whole(&mut call.arguments);
        };
        let mut pending = vec![&mut arguments];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => self.whole(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(
                    members.iter_mut().filter(|(key, value)| !secret_files::only_names(key, value)).map(|(_, it)| it),
                ),
                _ => {}
            }
        }
        call.arguments = arguments.to_string();
    }

    fn names(&mut self, attachments: &mut [Attachment]) {
        attachments.iter_mut().for_each(|attachment| self.text(&mut attachment.name));
    }
}
