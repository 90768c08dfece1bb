//! The terminal interface.

use crate::agent::Chat;

/// What the interface opens on.
pub struct Start {
    pub chat: Chat,
}

pub fn run(start: Start) -> anyhow::Result<()> {
    anyhow::bail!("this build has no interface; use `shuvarie run` in {}", start.chat.workspace().dir().display())
}
