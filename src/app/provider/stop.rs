//! Why a model stopped writing. Only a reason that is known to mean success lets its calls run.

use super::{Failure, FailureKind};
use crate::display;

/// How a response that was not cut off ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Finished,
    /// It is not whole, and asking again as before would not help.
    Early(EarlyStop),
    /// The provider has broken off a long reply, and goes on if it is asked to.
    Paused,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EarlyStop {
    #[error("it reached its length limit")]
    LengthLimit,
    #[error("the provider's filter stopped it ({reason}){more}")]
    Filtered { reason: String, more: String },
    #[error("the provider ended it with the reason \"{reason}\"{more}")]
    Unknown { reason: String, more: String },
}

/// The last five are what local servers say.
const FINISHED: [&str; 12] = [
    "stop",
    "tool_calls",
    "function_call",
    "end_turn",
    "tool_use",
    "stop_sequence",
    "completed",
    "eos",
    "eos_token",
    "end",
    "stop_word",
    "tool_call",
];
const AT_LIMIT: [&str; 5] =
    ["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"];
const FILTERED: [&str; 11] = [
    "content_filter",
    "refusal",
    "sensitive",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
    "image_safety",
    "image_prohibited_content",
    "image_recitation",
];
const WORTH_RETRYING: [&str; 3] = ["error", "insufficient_system_resource", "network_error"];

const GARBLED: [&str; 3] = ["malformed_function_call", "malformed_response", "unexpected_tool_call"];
const PAUSED: [&str; 2] = ["pause_turn", "continuation"];

impl Stop {
    /// From a provider's own word for it, in any dialect.
    pub fn of(reason: &str, explanation: Option<&str>) -> Result<Self, Failure> {
        let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(reason));
        let named = display::shorten(&display::clean_line(reason), 80).into_owned();
        let more = explanation
            .map(|said| format!(": {}", display::shorten(&display::clean_line(said), 400)))
            .unwrap_or_default();
        if is_among(&FINISHED) {
            Ok(Self::Finished)
        } else if is_among(&AT_LIMIT) {
            Ok(Self::Early(EarlyStop::LengthLimit))
        } else if is_among(&PAUSED) {
            Ok(Self::Paused)
        } else if is_among(&GARBLED) {
            Err(Failure::new(
                FailureKind::Garbled,
                format!("the model wrote what the provider could not read ({named}){more}"),
            ))
        } else if is_among(&FILTERED) {
            Ok(Self::Early(EarlyStop::Filtered { reason: named, more }))
        } else if is_among(&WORTH_RETRYING) {
            Err(Failure::new(
                FailureKind::Passing { wait: None },
                format!("the provider gave up in mid-reply ({named})"),
            ))
        } else {
            Ok(Self::Early(EarlyStop::Unknown { reason: named, more }))
        }
    }
}
