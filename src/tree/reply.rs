//! A model's response, and the deltas that build it while it streams.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Attachment, ToolCall, ToolResult, ToolStatus, Usage, is_default, spelled};

/// One response of a model. Each tool call holds its own result, so no fork or summary can part them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reply {
    /// What it said and did, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub parts: Vec<Part>,
    /// Whether it is being written, finished or ended early.
    #[serde(skip_serializing_if = "is_default")]
    pub state: ReplyState,
    /// Why it ended early, where that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub cut_reason: Option<String>,
    /// Who served it.
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    /// The model that wrote it.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// The name of the system prompt that it ran under.
    #[serde(skip_serializing_if = "is_default")]
    pub scene: Option<String>,
    /// A hash of the system prompt, tools and messages that it answered. Its signatures hold only after those.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: Option<String>,
    /// What the provider counted.
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
    /// How long it took, its tools included.
    #[serde(skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
}

/// How far a reply got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyState {
    /// A live holder is writing it.
    Open,
    /// The model finished, and every call has its result.
    #[default]
    Complete,
    /// An error, an interrupt or a crash ended it.
    Cut,
}
spelled!(ReplyState { Open => "open", Complete => "complete", Cut => "cut" });

/// One piece of a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Part {
    /// Prose.
    Text(String),
    /// Thinking.
    Reasoning(Reasoning),
    /// A tool call with its result.
    Call(Box<ToolCall>),
    /// An image or another file that the model made.
    Media(Attachment),
}

/// A block of thinking.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reasoning {
    /// As much of it as the provider shows.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// What the provider wants back with it.
    #[serde(skip_serializing_if = "is_default")]
    pub signature: Option<Signature>,
    /// How long it took.
    #[serde(skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
}

/// An opaque proof of a reasoning block, meaningful only to whoever issued it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// The protocol that issued it, such as `anthropic`.
    pub origin: String,
    /// The opaque text.
    pub value: String,
    /// Whether it stands for reasoning that the provider withheld.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redacted: bool,
    /// Whether its model wants it back whatever came before it. Otherwise it holds only after the same messages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lasting: bool,
}

impl Signature {
    /// A signature over visible reasoning.
    pub fn new(origin: impl Into<String>, value: impl Into<String>) -> Self {
        Self { origin: origin.into(), value: value.into(), redacted: false, lasting: false }
    }
}

/// One change to an open reply. Calls run in order, so the last three act on the first call without a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delta {
    /// More prose.
    Text(String),
    /// More thinking.
    Reasoning(String),
    /// Signs and ends the current block of thinking.
    Signature(Signature),
    /// A file that the model made.
    Media(Attachment),
    /// The provider's count.
    Usage(Usage),
    /// A call that the model asked for, and that has not run.
    Call(ToolCall),
    /// The call is about to run.
    CallStarted,
    /// The call printed this.
    CallOutput(String),
    /// The call returned. Its result replaces what it had printed.
    CallFinished(ToolResult),
}

impl Reply {
    /// A complete reply of prose alone.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { parts: vec![Part::Text(text.into())], ..Self::default() }
    }

    /// Its prose. Pieces that a call or a thought lies between become paragraphs.
    pub fn text(&self) -> Cow<'_, str> {
        let mut pieces = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) if !text.is_empty() => Some(text.as_str()),
            _ => None,
        });
        let mut joined = Cow::Borrowed(pieces.next().unwrap_or_default());
        for piece in pieces {
            if !joined.ends_with('\n') && !piece.starts_with('\n') {
                joined.to_mut().push_str("\n\n");
            }
            joined.to_mut().push_str(piece);
        }
        joined
    }

    /// Its tool calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(&**call),
            _ => None,
        })
    }

    pub(crate) fn calls_mut(&mut self) -> impl Iterator<Item = &mut ToolCall> {
        self.parts.iter_mut().filter_map(|part| match part {
            Part::Call(call) => Some(&mut **call),
            _ => None,
        })
    }

    /// Whether the model has more to do: it was cut, or it has yet to see its last call's result.
    pub fn awaits_continuation(&self) -> bool {
        let last_step = self.parts.iter().rev().find(|part| match part {
            Part::Text(text) => !text.trim().is_empty(),
            part => matches!(part, Part::Call(_)),
        });
        self.state == ReplyState::Cut || matches!(last_step, Some(Part::Call(_)))
    }

    /// Makes the change that the store makes for `delta`, so that a screen can mirror an open reply.
    pub fn apply(&mut self, delta: Delta) {
        match delta {
            Delta::Text(more) => match self.parts.last_mut() {
                Some(Part::Text(text)) => text.push_str(&more),
                _ => self.parts.push(Part::Text(more)),
            },
            Delta::Reasoning(more) => self.think(|block| block.text.push_str(&more)),
            Delta::Signature(signature) => self.think(|block| block.signature = Some(signature)),
            Delta::Media(media) => self.parts.push(Part::Media(media)),
            Delta::Usage(usage) => self.usage = Some(usage),
            Delta::Call(call) => self.parts.push(Part::Call(Box::new(call))),
            Delta::CallStarted => self.progress(|result| result.status = ToolStatus::Running),
            Delta::CallOutput(more) => self.progress(|result| result.output.push_str(&more)),
            Delta::CallFinished(finished) => self.progress(|result| *result = finished),
        }
    }

    fn think(&mut self, change: impl FnOnce(&mut Reasoning)) {
        match self.parts.last_mut() {
            Some(Part::Reasoning(block)) if block.signature.is_none() => change(block),
            _ => {
                let mut block = Reasoning::default();
                change(&mut block);
                self.parts.push(Part::Reasoning(block));
            }
        }
    }

    fn progress(&mut self, change: impl FnOnce(&mut ToolResult)) {
        if let Some(call) = self.calls_mut().find(|call| !call.result.status.is_final()) {
            change(&mut call.result);
        }
    }

    /// Ends the reply. It counts as cut if it was open or any call is without a result, since nobody will write one.
    pub(crate) fn settle(&mut self) {
        let mut unfinished = self.state == ReplyState::Open;
        for call in self.calls_mut().filter(|call| !call.result.status.is_final()) {
            let started = call.result.status == ToolStatus::Running;
            call.result.status = if started { ToolStatus::Unknown } else { ToolStatus::NotRun };
            unfinished = true;
        }
        if unfinished {
            self.state = ReplyState::Cut;
        }
    }
}

impl Part {
    pub(crate) fn attachments(&self) -> &[Attachment] {
        match self {
            Self::Call(call) => &call.result.attachments,
            Self::Media(media) => std::slice::from_ref(media),
            Self::Text(_) | Self::Reasoning(_) => &[],
        }
    }

    pub(crate) fn attachments_mut(&mut self) -> &mut [Attachment] {
        match self {
            Self::Call(call) => &mut call.result.attachments,
            Self::Media(media) => std::slice::from_mut(media),
            Self::Text(_) | Self::Reasoning(_) => &mut [],
        }
    }

    pub(crate) fn text_bytes(&self) -> u64 {
        (match self {
            Self::Text(text) | Self::Reasoning(Reasoning { text, .. }) => text.len(),
            Self::Call(call) => call.arguments.len() + call.result.text_bytes(),
            Self::Media(_) => 0,
        }) as u64
    }
}

impl From<ToolCall> for Part {
    fn from(call: ToolCall) -> Self {
        Self::Call(Box::new(call))
    }
}
