//! The programs whose sessions a store can hold.

use std::str::FromStr;

use super::spelled;
use crate::Error;

/// The program that a session began in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Agent {
    /// This engine.
    #[default]
    Shuvarie,
    /// Claude Code.
    ClaudeCode,
    /// Codex CLI.
    Codex,
    /// pi.
    Pi,
    /// opencode.
    Opencode,
    /// Gemini CLI.
    GeminiCli,
    /// Qwen Code.
    QwenCode,
    /// GitHub Copilot CLI.
    CopilotCli,
    /// Cline.
    Cline,
    /// goose.
    Goose,
    /// An export of ChatGPT.
    ChatGpt,
    /// An export of Claude.ai.
    ClaudeAi,
    /// Slo.
    Slo,
    /// CLIver.
    Cliver,
    /// A plain list of chat messages.
    Messages,
}

spelled!(Agent {
    Shuvarie => "shuvarie",
    ClaudeCode => "claude-code",
    Codex => "codex",
    Pi => "pi",
    Opencode => "opencode",
    GeminiCli => "gemini-cli",
    QwenCode => "qwen-code",
    CopilotCli => "copilot-cli",
    Cline => "cline",
    Goose => "goose",
    ChatGpt => "chatgpt",
    ClaudeAi => "claude-ai",
    Slo => "slo",
    Cliver => "cliver",
    Messages => "messages",
});

impl FromStr for Agent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_word(&text.trim().to_lowercase()).ok_or_else(|| {
            Error::Invalid(format!("\"{text}\" is no source; the sources are {}", Self::WORDS.join(", ")))
        })
    }
}
