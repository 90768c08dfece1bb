//! Tokens and money.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Reply, RequestId, is_default, spelled};

/// What one request used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All input tokens, cached or not.
    #[serde(skip_serializing_if = "is_default")]
    pub input: u64,
    /// The part of `input` that was read from a cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cached: u64,
    /// The part of `input` that was written to a cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write: u64,
    /// All output tokens, reasoning included.
    #[serde(skip_serializing_if = "is_default")]
    pub output: u64,
    /// The part of `output` that was reasoning.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: u64,
    /// Dollars, if the price is known.
    #[serde(skip_serializing_if = "is_default")]
    pub cost: Option<f64>,
}

impl Usage {
    /// Plain counts at an unknown price.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }
}

/// What a request was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// A reply in a turn.
    Reply,
    /// A summary, or a piece of one.
    Summary,
    /// A title.
    Title,
}
spelled!(Purpose { Reply => "reply", Summary => "summary", Title => "title" });

/// One row of the ledger. Undo, compaction, deletion and gc remove none; forks and repeated imports add none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spend {
    pub(crate) id: RequestId,
    /// Set by the store's clock when the row is written.
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub(crate) at: Timestamp,
    /// What the request was for.
    pub purpose: Purpose,
    /// Who served it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    /// The model that answered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// The name of the system prompt that it ran under.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scene: Option<String>,
    /// What it used.
    pub usage: Usage,
}

impl Spend {
    /// A request that made no reply node. Replies enter the ledger by themselves.
    pub fn new(purpose: Purpose, usage: Usage) -> Self {
        let (id, at) = (RequestId::random(), Timestamp::UNIX_EPOCH);
        Self { id, at, purpose, provider: None, model: None, scene: None, usage }
    }

    /// The row for `reply`. Without a count it still stands for a request, at an unknown cost.
    pub(crate) fn for_reply(id: RequestId, at: Timestamp, reply: &Reply) -> Self {
        Self {
            id,
            at,
            purpose: Purpose::Reply,
            provider: reply.provider.clone(),
            model: reply.model.clone(),
            scene: reply.scene.clone(),
            usage: reply.usage.unwrap_or_default(),
        }
    }
}
