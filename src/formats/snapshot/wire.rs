//! A snapshot's keys, as types. Few of them may be null, so what is at its default is left out.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tree::is_default;
use crate::{BlobHash, Content, NodeId, Origin, Place, SessionId, TitleSource, Usage};

pub const FORMAT: u64 = 1;
/// The version of what stands under the `shuvarie` keys.
pub const EXTRAS_VERSION: u64 = 2;
/// Release 0.6.0 would send excluded nodes to a model, so it has to refuse those files. It can read all others.
pub const EXTRAS_VERSION_WITHOUT_MARKS: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    pub title: String,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub scene: Option<String>,
    /// Zero is the empty path, and `None` the newest message.
    pub leaf_id: Option<u64>,
    pub created_at: Option<i64>,
    pub updated_at: Option<i64>,
}

/// What format 1 lacks of a session.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionExtras {
    pub version: u64,
    pub title_source: TitleSource,
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
    #[serde(skip_serializing_if = "is_default")]
    pub options: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub meta: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub redo: Vec<Option<NodeId>>,
    #[serde(skip_serializing_if = "is_default")]
    pub place: Place,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Scroll {
    pub sticky: bool,
    /// An index into the active path, and a row of that message.
    pub anchor: Option<(u64, u64)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
    System,
}

#[derive(Serialize, Deserialize)]
pub struct Message {
    pub id: u64,
    pub parent_id: Option<u64>,
    pub seq: u64,
    pub role: Role,
    #[serde(default)]
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<Segment>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub text_segments: Vec<Segment>,
    #[serde(default)]
    pub interrupted: bool,
    #[serde(default)]
    pub summary: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub input_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub output_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub total_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached_input_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: Request,
    #[serde(skip_serializing_if = "is_default")]
    pub model_code: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub scene: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shuvarie: Option<NodeExtras>,
}

impl Message {
    /// What all the requests of its turn used. Format 1 writes an unknown cost as zero.
    pub fn usage(&self) -> Option<Usage> {
        let usage = Usage {
            input: self.input_tokens,
            cached: self.cached_input_tokens,
            output: self.output_tokens,
            reasoning: self.reasoning_tokens,
            cost: Some(self.cost).filter(|cost| *cost > 0.0),
            ..Usage::default()
        };
        (!is_default(&usage)).then_some(usage)
    }
}

/// What format 1 lacks of a node.
#[derive(Serialize, Deserialize)]
pub struct NodeExtras {
    pub id: NodeId,
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub at: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub meta: Option<Value>,
    /// Without its long strings.
    pub content: Content,
}

/// Prose or reasoning, and how many calls came before it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Segment {
    pub after_tool: u64,
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
}

/// The token counts of a turn's last request.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cached_input_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning_tokens: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AttachmentKind {
    Image,
    Document,
}

#[derive(Serialize, Deserialize)]
pub struct Attachment {
    pub seq: u64,
    pub kind: AttachmentKind,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    pub sha256: BlobHash,
    #[serde(skip_serializing_if = "is_default")]
    pub content_base64: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Call {
    pub message_id: u64,
    pub seq: u64,
    pub name: String,
    #[serde(default)]
    pub args_json: String,
    #[serde(default)]
    pub output: String,
    #[serde(default)]
    pub ok: bool,
    #[serde(default)]
    pub killed: bool,
    #[serde(default)]
    pub duration_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stderr: String,
    #[serde(skip_serializing_if = "is_default")]
    pub worker: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub file_change_json: String,
    #[serde(skip_serializing_if = "is_default")]
    pub original_content: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub new_content: Option<String>,
}

/// The keys of a call that a result has no field for, by name. It keeps them in its details.
pub type Leftovers = BTreeMap<String, String>;
