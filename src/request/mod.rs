//! The record is not the request: [`build`] turns any stored path into messages that any provider accepts.
//!
//! It repairs on the way out and rewrites nothing stored. The same path gives the same request, before and after a
//! restart, and a longer path only adds to it, which is what prompt caches and reasoning signatures depend on.
//!
//! What comes out: roles alternate, starting and ending with the user's; no text is blank; each call has a valid,
//! unique id and an object for arguments, and its result leads the next message; and a signed thought appears only
//! after exactly the messages that it was first written after, or for its own model if it is
//! [lasting](Signature::lasting). Putting that in a provider's own JSON is left to you.
//!
//! ```
//! use shuvarie::request::{self, Block, Prelude, Role, Target};
//! use shuvarie::{Delta, Prompt, Reply, Store};
//!
//! let mut session = Store::in_memory()?.create_session()?;
//! session.append(Prompt::new("Name a colour"))?;
//! session.open_reply(Reply::default())?;
//! session.stream(&[Delta::Text("Te".into())])?;
//! session.cut_reply("the connection broke")?;
//!
//! let target = Target::new("anthropic/claude-sonnet-5-5", "anthropic");
//! let context = session.clipped_context(None, 1 << 20, target.result_chars)?;
//! let by_name = &mut |file: &shuvarie::Attachment| Block::Text(format!("[{}]", file.name));
//! let request = request::build(&context, Prelude::new("Be brief.", Vec::new()), &target, by_name);
//!
//! // The cut reply is followed by a message that asks the model to go on.
//! let roles: Vec<Role> = request.messages.iter().map(|message| message.role).collect();
//! assert_eq!(roles, [Role::User, Role::Assistant, Role::User]);
//! # Ok::<(), shuvarie::Error>(())
//! ```

// `Reply::prefix` is a hash of how these types serialise. Renaming a field would void every stored signature.

mod builder;

pub(crate) use self::builder::SUMMARY_LEAD;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::builder::CONTINUE;
pub use self::builder::build;
use crate::Signature;

/// What comes before the messages.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Prelude {
    /// The system prompt.
    pub system: String,
    /// The tools on offer. With none, earlier calls and their results go as text.
    pub tools: Vec<ToolSpec>,
}

impl Prelude {
    /// A system prompt and the tools on offer.
    pub fn new(system: impl Into<String>, tools: Vec<ToolSpec>) -> Self {
        Self { system: system.into(), tools }
    }
}

/// A tool as a model is told of it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// What the model calls it by.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

impl ToolSpec {
    /// A tool whose arguments follow `schema`.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        Self { name: name.into(), description: description.into(), schema }
    }
}

/// Who a request is for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// Provider and model. A signature is sent back only to the one that made it.
    pub identity: String,
    /// The [`Signature::origin`] that it understands.
    pub signature_origin: String,
    /// How many characters of one tool result it gets.
    pub result_chars: usize,
}

impl Target {
    /// A model that gets 16,000 characters of each tool result.
    pub fn new(identity: impl Into<String>, signature_origin: impl Into<String>) -> Self {
        Self { identity: identity.into(), signature_origin: signature_origin.into(), result_chars: 16_000 }
    }
}

/// All that a model is sent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// What comes before the messages.
    pub prelude: Prelude,
    /// Oldest first.
    pub messages: Vec<Message>,
    /// The hash that the reply to this request should record, as [`Reply::prefix`](crate::Reply::prefix).
    pub prefix: String,
    /// About how many tokens it takes.
    pub size: Size,
}

impl Request {
    /// A single question, with no tools and no history.
    pub fn question(system: &str, text: String) -> Self {
        let size = Size { system: estimate_tokens(system), messages: estimate_tokens(&text), ..Size::default() };
        let messages = vec![Message { role: Role::User, blocks: vec![Block::Text(text)] }];
        Self { prelude: Prelude::new(system, Vec::new()), messages, prefix: String::new(), size }
    }
}

/// What one side says before the other does.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// Which side.
    pub role: Role,
    /// Never empty.
    pub blocks: Vec<Block>,
}

/// A side of the conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The user, and the tools.
    User,
    /// The model.
    Assistant,
}

/// One piece of a message.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub enum Block {
    /// Prose.
    Text(String),
    /// An image or a document.
    Media(Media),
    /// Thinking that the provider wants back.
    #[non_exhaustive]
    Thought {
        /// As much of it as the provider showed.
        text: String,
        /// What the provider gave with it.
        signature: Signature,
    },
    /// A tool call.
    #[non_exhaustive]
    Call {
        /// Unique in the request, in letters that every provider takes.
        id: String,
        /// The tool.
        name: String,
        /// Always an object.
        arguments: Value,
    },
    /// What came of a call in the message before.
    #[non_exhaustive]
    Result {
        /// That call's id.
        id: String,
        /// That call's tool.
        name: String,
        /// Clipped, and never blank.
        text: String,
        /// Whether the call did anything but succeed.
        is_error: bool,
    },
}

/// An image or a document, ready to send.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Media {
    /// The file's name.
    pub name: String,
    /// Such as `image/png`.
    pub media_type: String,
    /// Its bytes.
    pub base64: Arc<str>,
    /// About how many tokens it takes.
    pub tokens: u64,
}

impl Media {
    /// Media that takes about `tokens` of a window.
    pub fn new(name: impl Into<String>, media_type: impl Into<String>, bytes: &[u8], tokens: u64) -> Self {
        let base64 = BASE64_STANDARD.encode(bytes).into();
        Self { name: name.into(), media_type: media_type.into(), base64, tokens }
    }
}

/// Estimated tokens by what they are spent on, and the provider's own word where there is one.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Size {
    /// The system prompt.
    pub system: u64,
    /// The tools' descriptions.
    pub tools: u64,
    /// The last summary.
    pub summary: u64,
    /// Prompts, replies and calls.
    pub messages: u64,
    /// What the calls returned.
    pub tool_results: u64,
    /// Images and documents.
    pub attachments: u64,
    /// The provider's last count, less our estimate of the same messages.
    pub correction: i64,
}

impl Size {
    /// What no compaction can shrink.
    pub fn fixed(&self) -> u64 {
        self.system + self.tools
    }

    fn estimated(&self) -> u64 {
        self.fixed() + self.summary + self.messages + self.tool_results + self.attachments
    }

    /// The provider's last count, plus an estimate for what is newer.
    pub fn total(&self) -> u64 {
        self.estimated().saturating_add_signed(self.correction)
    }
}

/// The estimate that a [`Size`] rests on: four characters to a token, and for Chinese, Japanese and Korean three
/// quarters of a token a character.
pub fn estimate_tokens(text: &str) -> u64 {
    if text.is_ascii() {
        return text.len().div_ceil(4) as u64;
    }
    let quarters = |character| match character {
        '\u{2e80}'..='\u{d7ff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ffef}' | '\u{20000}'..='\u{3ffff}' => 3,
        _ => 1,
    };
    text.chars().map(quarters).sum::<u64>().div_ceil(4)
}
