//! Why a request failed, and so what to do next.

use std::time::Duration;

use crate::config::Endpoint;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// In the provider's words where it gave any. Never holds the key.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// The user stopped it.
    Interrupted,
    /// Nothing answered. Worth trying again.
    Unreachable,
    /// An overload, a limit or a cut stream. Worth trying again, after the wait that the provider asked for.
    Passing {
        wait: Option<Duration>,
    },
    /// The model wrote something that the provider could not read. Worth one more try.
    Garbled,
    /// The request is longer than the window, which some servers name.
    Overflow {
        window: Option<u32>,
    },
    /// A quota or a spending limit that will not lift soon.
    Spent,
    /// The provider's filter would not pass the request.
    Filtered,
    /// The account may not ask for summaries of the model's reasoning.
    NoSummaries,
    /// The model does not take the images or documents in the request.
    Media,
    TooManyTools,
    /// No authority that this machine knows has signed the server's certificate.
    Untrusted,
    BadKey,
    /// The response is past one of our limits.
    TooLarge,
    /// Anything else that the same request would meet again.
    Refused,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What kind of failure `error` is, if a request caused it.
    pub fn kind_of(error: &anyhow::Error) -> Option<FailureKind> {
        error.downcast_ref::<Self>().map(|failure| failure.kind)
    }

    pub fn interrupted() -> Self {
        Self::new(FailureKind::Interrupted, "interrupted")
    }

    pub fn cut_stream() -> Self {
        Self::new(FailureKind::Passing { wait: None }, "the connection ended before the reply did")
    }

    pub(super) fn silence(endpoint: &Endpoint) -> Self {
        Self::new(FailureKind::Passing { wait: None }, format!("{} fell silent", endpoint.provider))
    }

    pub(super) fn not_a_reply(endpoint: &Endpoint) -> Self {
        Self::new(
            FailureKind::Refused,
            format!("{} answered with something that is not a model's reply", endpoint.provider),
        )
    }

    pub(super) fn too_large(what: &str, limit: usize) -> Self {
        Self::new(FailureKind::TooLarge, format!("{what} is larger than the limit of {} MiB", limit >> 20))
    }

    pub(super) fn transport(error: &reqwest::Error, endpoint: &Endpoint) -> Self {
        // The origin alone: the rest of an address can hold a password or a key.
        let origin = endpoint.url.origin().ascii_serialization();
        let cause = root_cause(error);
        if !error.is_connect() {
            Self::new(
                FailureKind::Passing { wait: None },
                format!("{}: the connection broke ({cause})", endpoint.provider),
            )
        } else if cause.contains("certificate") {
            Self::new(FailureKind::Untrusted, format!("cannot trust {origin}: {cause}"))
        } else {
            Self::new(FailureKind::Unreachable, format!("cannot reach {origin}: {cause}"))
        }
    }

    /// What the user can do about it.
    pub fn hint(&self) -> &'static str {
        match self.kind {
            FailureKind::Unreachable => "check that the server is running and that its address is right",
            FailureKind::Spent => "raise the limit or add credit with the provider, or use another model",
            FailureKind::Filtered => "undo and reword the prompt, or use another model",
            FailureKind::Interrupted | FailureKind::Garbled | FailureKind::Passing { .. } => "try again in a while",
            FailureKind::Overflow { .. } => "undo and send less, or use a model with a larger window",
            FailureKind::BadKey => "check the provider's key, in connections.kdl or its variable",
            FailureKind::TooManyTools => "offer fewer with `option set --included-tools`, or leave an MCP server out",
            FailureKind::Untrusted => {
                "if a private authority signed its certificate, name that one's file in SSL_CERT_FILE"
            }
            FailureKind::TooLarge => "ask for less at a time",
            FailureKind::Media | FailureKind::NoSummaries | FailureKind::Refused => {
                "check the model's name (`shuvarie models` lists them) and the session's options"
            }
        }
    }
}

pub fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
