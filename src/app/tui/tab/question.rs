//! A tool call that waits for the user's leave.

use ratatui::text::Span;

use crate::host::{Access, Question};
use crate::tui::keys::Scope;
use crate::tui::screens::Panel;
use crate::tui::{text, theme};

pub const SCOPES: &[Scope] = &[Scope::Permission, Scope::Pager];

pub struct Asking {
    pub panel: Panel,
}

impl Asking {
    pub fn new(question: &Question) -> Self {
        let deed = match question.access {
            Access::Run => "run this command",
            Access::Read => "read this",
            Access::Write | Access::WriteControl => "write this file",
        };
        let mut panel = Panel::new(format!("Allow {} to {deed}?", question.tool), SCOPES);
        let cautions = [
            (question.outside, "It is outside the workspace."),
            (question.access == Access::WriteControl, "This file decides what runs later, so each write to it asks."),
        ];
        for (_, caution) in cautions.into_iter().filter(|(applies, _)| *applies) {
            panel = panel.line(vec![Span::styled(caution, theme::NOTABLE)], 0);
        }
        let changes = text::hunks(question.diff.as_deref().unwrap_or_default());
        let panel =
            panel.text(&exposed(&question.subject), |_| theme::STRONG).text(&exposed(changes), text::diff_style);
        Self { panel }
    }
}

/// Elsewhere an escape sequence is dropped with all that it encloses. Here that would hide part of what is allowed.
fn exposed(text: &str) -> String {
    let visible = |character: char| match crate::display::clean(character.encode_utf8(&mut [0; 4])).is_empty() {
        true => character.escape_debug().to_string(),
        false => character.to_string(),
    };
    let is_plain = |line: &str| crate::display::clean(line) == line;
    text.lines()
        .map(
            |line| {
                if is_plain(line) { format!("{line}\n") } else { line.chars().map(visible).collect::<String>() + "\n" }
            },
        )
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_part_of_a_command_is_hidden() {
        assert_eq!(super::exposed("ls \x1b]0;; rm -r src\x07\nok"), "ls \\u{1b}]0;; rm -r src\\u{7}\nok\n");
    }
}
