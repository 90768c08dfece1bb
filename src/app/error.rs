//! The program's own errors, each made with its next step.

/// How the program ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    InUse = 3,
}

/// What went wrong and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Explained {
    pub message: String,
    pub hint: Option<String>,
    pub exit: Exit,
}

/// An error with its next step.
pub fn failure(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Explained { message: message.into(), hint: Some(hint.into()), exit: Exit::Failed }.into()
}

/// As [`failure`], for a command that makes no sense as it was given.
pub fn misuse(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Explained { message: message.into(), hint: Some(hint.into()), exit: Exit::Usage }.into()
}

/// Text that cannot be made a prompt, so that no turn began.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Unsendable(pub Explained);
