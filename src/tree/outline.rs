//! The skeleton of a tree: enough to draw it, without any body.

use super::{Content, Kind, NodeId, text};

/// A node as a tree view needs it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OutlineEntry {
    /// The node.
    pub id: NodeId,
    /// Its parent's index in the same outline, which is always lower than its own.
    pub parent: Option<usize>,
    /// What it holds.
    pub kind: Kind,
    /// Whether it is a reply that ended early.
    pub cut: bool,
    /// Whether it is on the active path.
    pub active: bool,
    /// Its bookmark.
    pub label: Option<Box<str>>,
    pub(crate) lines: Box<str>,
}

impl OutlineEntry {
    /// The start of its text, on one line.
    pub fn preview(&self) -> &str {
        self.lines.split('\n').next().unwrap_or_default()
    }

    /// For each tool call, the tool's name, a space and its [`subject`](crate::ToolCall::subject).
    pub fn calls(&self) -> impl Iterator<Item = &str> {
        self.lines.split('\n').skip(1)
    }

    /// What `preview` and `calls` read, as the store keeps it.
    pub(crate) fn lines_of(content: &Content) -> String {
        let mut lines = text::one_line(&content.text(), text::PREVIEW_CHARS);
        for call in content.calls() {
            lines.push('\n');
            lines
                .push_str(format!("{} {}", text::one_line(&call.name, text::PREVIEW_CHARS), call.subject()).trim_end());
        }
        lines
    }
}
