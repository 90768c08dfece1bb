//! Help, made from the tables of commands and keys.

use ratatui::text::Span;

use super::{Panel, REPORT_SCOPES};
use crate::host::table::SLASH_COMMANDS;
use crate::tui::keys::Scope;
use crate::tui::{text, theme};

/// Every command and every key.
pub fn everything() -> Panel {
    let commands = SLASH_COMMANDS.iter().map(|spec| (spec.usage(), spec.help));
    let panel = section(Panel::new("Help", REPORT_SCOPES), "Commands", commands.collect());
    Scope::ALL.into_iter().fold(panel, |panel, scope| keys_of(panel.line(Vec::new(), 0), scope))
}

/// The keys of one screen.
pub fn keys(scopes: &[Scope]) -> Panel {
    let panel = scopes
        .iter()
        .fold(Panel::new("Keys", REPORT_SCOPES), |panel, scope| keys_of(panel, *scope).line(Vec::new(), 0));
    keys_of(panel, Scope::Everywhere)
}

fn keys_of(panel: Panel, scope: Scope) -> Panel {
    section(panel, scope.title(), scope.bindings().iter().map(|binding| (binding.names(), binding.help)).collect())
}

fn section(panel: Panel, title: &'static str, rows: Vec<(String, &'static str)>) -> Panel {
    let widest = rows.iter().map(|(term, _)| text::width(term) + 2).max().unwrap_or(0);
    rows.into_iter().fold(panel.line(vec![Span::styled(title, theme::STRONG)], 0), |panel, (term, help)| {
        panel.line(vec![Span::styled(format!("{term}  "), theme::ACCENT), Span::raw(help)], widest)
    })
}
