//! A node and the four things it can hold.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BlobHash, Marks, NodeId, Part, Reply, ReplyState, ToolCall, ToolResult, is_default, spelled, text};

/// One step of a session. Once sealed, its content never changes. Nor does its parent, unless a sync erases that.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// Its lasting id.
    pub id: NodeId,
    /// The node above it, unless it is a root.
    pub parent: Option<NodeId>,
    /// How many nodes are above it.
    pub depth: u32,
    /// When it was made. This never decides order.
    pub created_at: Timestamp,
    /// What it holds.
    pub content: Content,
    /// A bookmark.
    pub label: Option<String>,
    /// The embedder's own value.
    pub meta: Option<Value>,
}

/// What a node holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    /// What the user asked.
    Prompt(Prompt),
    /// One response of a model, with the results of its tool calls.
    Reply(Reply),
    /// Text that stands for the path above it.
    Summary(Summary),
    /// Anything else worth keeping.
    Note(Note),
}

/// Which variant of [`Content`] a node holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// See [`Prompt`].
    Prompt,
    /// See [`Reply`].
    Reply,
    /// See [`Summary`].
    Summary,
    /// See [`Note`].
    Note,
}
spelled!(Kind { Prompt => "prompt", Reply => "reply", Summary => "summary", Note => "note" });

impl Content {
    /// Which variant this is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Prompt(_) => Kind::Prompt,
            Self::Reply(_) => Kind::Reply,
            Self::Summary(_) => Kind::Summary,
            Self::Note(_) => Kind::Note,
        }
    }

    /// The prose, without reasoning or tool calls.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Prompt(Prompt { text, .. }) | Self::Summary(Summary { text, .. }) | Self::Note(Note { text, .. }) => {
                Cow::Borrowed(text)
            }
            Self::Reply(reply) => reply.text(),
        }
    }

    /// The reply, if this is one.
    pub fn as_reply(&self) -> Option<&Reply> {
        match self {
            Self::Reply(reply) => Some(reply),
            _ => None,
        }
    }

    /// A reply's tool calls, in order. Other nodes have none.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.as_reply().into_iter().flat_map(Reply::calls)
    }

    /// Whether this is a reply that ended early.
    pub fn is_cut(&self) -> bool {
        self.as_reply().is_some_and(|reply| reply.state == ReplyState::Cut)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.as_reply().is_some_and(|reply| reply.state == ReplyState::Open)
    }

    /// Every attachment, those of tool results included.
    pub fn attachments(&self) -> Vec<&Attachment> {
        match self {
            Self::Prompt(Prompt { attachments, .. }) | Self::Note(Note { attachments, .. }) => {
                attachments.iter().collect()
            }
            Self::Reply(reply) => reply.parts.iter().flat_map(Part::attachments).collect(),
            Self::Summary(_) => Vec::new(),
        }
    }

    pub(crate) fn attachments_mut(&mut self) -> Vec<&mut Attachment> {
        match self {
            Self::Prompt(Prompt { attachments, .. }) | Self::Note(Note { attachments, .. }) => {
                attachments.iter_mut().collect()
            }
            Self::Reply(reply) => reply.parts.iter_mut().flat_map(Part::attachments_mut).collect(),
            Self::Summary(_) => Vec::new(),
        }
    }

    /// Keeps the calls and how they went, and drops what they returned.
    pub(crate) fn drop_results(&mut self) {
        if let Self::Reply(reply) = self {
            for result in reply.calls_mut().map(|call| &mut call.result).filter(|result| result.status.is_final()) {
                *result = ToolResult {
                    change: result.change.take(),
                    ..ToolResult::new(result.status, "[The output is left out.]")
                };
            }
        }
    }

    /// The bytes of all its text: prose, reasoning, arguments and output.
    pub(crate) fn text_bytes(&self) -> u64 {
        match self {
            Self::Reply(reply) => reply.parts.iter().map(Part::text_bytes).sum(),
            other => other.text().len() as u64,
        }
    }

    /// As [`text_bytes`](Self::text_bytes), but of a prompt it counts what a model is given.
    pub(crate) fn sent_bytes(&self) -> u64 {
        let Self::Prompt(Prompt { text, expanded, remark, .. }) = self else { return self.text_bytes() };
        (expanded.as_ref().unwrap_or(text).len() + remark.as_ref().map_or(0, String::len)) as u64
    }
}

macro_rules! content_from {
    ($($kind:ident),+) => {$(
        impl From<$kind> for Content {
            fn from(value: $kind) -> Self {
                Self::$kind(value)
            }
        }
    )+};
}
content_from!(Prompt, Reply, Summary, Note);

/// What the user asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Prompt {
    /// The text as it was typed.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// What the model was given instead, if a template wrapped the text.
    #[serde(skip_serializing_if = "is_default")]
    pub expanded: Option<String>,
    /// What the program told the model along with it, such as which files differ from what the path says.
    #[serde(skip_serializing_if = "is_default")]
    pub remark: Option<String>,
    /// Images and documents.
    #[serde(skip_serializing_if = "is_default")]
    pub attachments: Vec<Attachment>,
}

impl Prompt {
    /// A prompt of text alone.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The title of a session that starts with this prompt.
    pub(crate) fn title(&self) -> String {
        let only_attachment = self.attachments.first().filter(|_| self.text.trim().is_empty());
        text::one_line(only_attachment.map_or(&self.text, |attachment| &attachment.name), text::PREVIEW_CHARS)
    }
}

/// Text that stands for the path above it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Summary {
    /// The summary.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// The first ancestor that stays in context word for word.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: Option<NodeId>,
}

impl Summary {
    /// A summary of everything above `kept`, or of the whole path.
    pub fn new(text: impl Into<String>, kept: Option<NodeId>) -> Self {
        Self { text: text.into(), kept }
    }
}

/// Something that neither the user nor the model said, such as text that a tool injected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Note {
    /// The note.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// Whether the model sees it.
    #[serde(skip_serializing_if = "is_default")]
    pub in_context: bool,
    /// Images and documents.
    #[serde(skip_serializing_if = "is_default")]
    pub attachments: Vec<Attachment>,
    /// Data for programs, such as how a check went. No model gets it.
    #[serde(skip_serializing_if = "is_default")]
    pub details: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) marks: Marks,
}

impl Note {
    /// A note that the model sees or does not.
    pub fn new(text: impl Into<String>, in_context: bool) -> Self {
        Self { text: text.into(), in_context, ..Self::default() }
    }
}

/// A reference to bytes that the store keeps once. [`Store::attachment`](crate::Store::attachment) reads them.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attachment {
    /// The file's name.
    pub name: String,
    /// Such as `image/png`.
    pub media_type: String,
    /// The length of the bytes.
    pub size: u64,
    /// What the bytes are stored under.
    pub hash: BlobHash,
    /// Carried from `new` to the write that stores the node, so that both land in one transaction.
    #[serde(skip)]
    pub(crate) bytes: Option<Arc<[u8]>>,
}

impl Attachment {
    /// An attachment whose bytes are stored along with the first node that holds it.
    pub fn new(name: impl Into<String>, media_type: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self {
            name: name.into(),
            media_type: media_type.into(),
            size: bytes.len() as u64,
            hash: BlobHash::of(&bytes),
            bytes: Some(bytes.into()),
        }
    }

    /// Whether its media type is an image's.
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    /// Its media type, if every browser and model takes that as a picture. SVG is a document that can hold anything.
    pub(crate) fn common_image_type(&self) -> Option<&'static str> {
        ["image/png", "image/jpeg", "image/gif", "image/webp"].into_iter().find(|common| *common == self.media_type)
    }
}

impl PartialEq for Attachment {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.media_type, self.hash) == (&other.name, &other.media_type, other.hash)
    }
}

impl std::fmt::Debug for Attachment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Attachment({:?}, {}, {})", self.name, self.media_type, self.hash)
    }
}
