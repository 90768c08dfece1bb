//! A reply as it arrives, in any dialect.

use std::mem::{Discriminant, discriminant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use shuvarie::{Attachment, Delta, Usage};

/// What a call or any other part of a reply counts for besides its text, as it costs about that much to hold.
pub const PART_BYTES: usize = 1 << 10;

#[derive(Default)]
pub struct Incoming {
    /// Those not yet passed on, with neighbouring text joined.
    deltas: Vec<Delta>,
    last_kind: Option<Discriminant<Delta>>,
    passed_bytes: usize,
    /// Of what has arrived and is not yet a delta, such as half a call.
    pub held_bytes: usize,
    pub usage: Option<Usage>,
    /// The provider's word for why it ended.
    pub reason: Option<String>,
    /// What more it had to say of that.
    pub explanation: Option<String>,
    /// With this, the same request goes on where the response broke off.
    pub continuation: Option<String>,
    /// An error inside a response that began well.
    pub error: Option<Value>,
    /// Whether its last event has come.
    pub has_ended: bool,
}

impl Incoming {
    pub fn push(&mut self, delta: Delta) {
        let bytes = match &delta {
            Delta::Text(text) | Delta::Reasoning(text) if text.is_empty() => return,
            Delta::Text(text) | Delta::Reasoning(text) => text.len(),
            Delta::Signature(signature) => signature.value.len(),
            Delta::Call(call) => call.id.len() + call.name.len() + call.arguments.len(),
            // Attachments have limits of their own.
            _ => 0,
        };
        let is_same_kind = self.last_kind.replace(discriminant(&delta)) == Some(discriminant(&delta));
        let goes_on = is_same_kind && matches!(delta, Delta::Text(_) | Delta::Reasoning(_));
        self.passed_bytes += bytes + if goes_on { 0 } else { PART_BYTES };
        match (self.deltas.last_mut(), delta) {
            (Some(Delta::Text(text)), Delta::Text(more)) | (Some(Delta::Reasoning(text)), Delta::Reasoning(more)) => {
                text.push_str(&more)
            }
            (_, delta) => self.deltas.push(delta),
        }
    }

    pub fn say(&mut self, text: &Value) {
        self.push(Delta::Text(super::text(text).to_owned()));
    }

    pub fn think(&mut self, text: &Value) {
        self.push(Delta::Reasoning(super::text(text).to_owned()));
    }

    /// The model's own words for why it will not answer.
    pub fn refuse(&mut self, text: &Value) {
        if !super::text(text).is_empty() {
            self.say(text);
            self.reason = Some("refusal".to_owned());
        }
    }

    pub fn image(&mut self, media_type: &str, base64: &str) {
        if let Ok(bytes) = BASE64_STANDARD.decode(base64) {
            self.push(Delta::Media(Attachment::new("image", media_type, bytes)));
        }
    }

    /// The first reason stands: a refusal ends as if it were an answer.
    pub fn stop(&mut self, reason: &Value) {
        if self.reason.is_none() {
            self.reason = reason.as_str().filter(|reason| !reason.is_empty()).map(str::to_owned);
        }
    }

    pub fn bytes(&self) -> usize {
        self.passed_bytes + self.held_bytes
    }

    pub fn take(&mut self) -> Vec<Delta> {
        std::mem::take(&mut self.deltas)
    }
}
