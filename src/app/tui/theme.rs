//! Styles, named by purpose.
//!
//! They use the terminal's own foreground and the few colours of its palette that read on light and dark alike. No
//! meaning rests on colour alone, so nothing is lost without it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};

pub const PLAIN: Style = Style::new();
pub const QUIET: Style = Style::new().add_modifier(Modifier::DIM);
pub const STRONG: Style = Style::new().add_modifier(Modifier::BOLD);
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const TITLE: Style = ACCENT.add_modifier(Modifier::BOLD);
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
/// What deserves a look: a label, a branch point, a session in use.
pub const NOTABLE: Style = Style::new().fg(Color::Magenta);
pub const MATCH: Style = TITLE.add_modifier(Modifier::UNDERLINED);
pub const SELECTED: Style = Style::new().add_modifier(Modifier::REVERSED);

pub const REASONING: Style = QUIET.add_modifier(Modifier::ITALIC);
pub const EMPHASIS: Style = Style::new().add_modifier(Modifier::ITALIC);
pub const STRUCK: Style = Style::new().add_modifier(Modifier::CROSSED_OUT);
pub const LINK: Style = Style::new().add_modifier(Modifier::UNDERLINED);
pub const CODE: Style = ACCENT;

/// The style of each kind of token, by the start of its TextMate scope. The first that fits is used.
pub const SYNTAX: [(&str, Style); 14] = [
    ("comment", REASONING),
    ("string", GOOD),
    ("constant", ACCENT),
    ("keyword.operator", PLAIN),
    ("keyword", NOTABLE),
    ("storage", NOTABLE),
    ("entity.name", STRONG),
    ("entity.other.attribute-name", ACCENT),
    ("support", ACCENT),
    ("variable.language", NOTABLE),
    ("markup.inserted", GOOD),
    ("markup.deleted", BAD),
    ("markup.heading", STRONG),
    ("meta.diff", QUIET),
];

/// Makes a row that has been drawn the selected one. Reversed colours would make it patchy, so they go.
pub fn select(buffer: &mut Buffer, row: Rect) {
    buffer.set_style(row, SELECTED.fg(Color::Reset).remove_modifier(Modifier::DIM));
}

pub fn remove_colour(buffer: &mut Buffer) {
    buffer.set_style(buffer.area, Style::new().fg(Color::Reset).bg(Color::Reset));
}
