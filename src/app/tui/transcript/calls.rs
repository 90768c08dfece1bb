//! A tool call: the line that says what it did, and what unfolding adds.

use ratatui::style::Style;
use ratatui::text::Span;
use serde_json::Value;
use shuvarie::{ToolCall, ToolStatus};

use super::layout::{Look, attachment};
use crate::display;
use crate::host::{TodoList, worker_trace};
use crate::tui::text::{self, Row, Spans};
use crate::tui::theme;

/// How much of a running or failed command's output shows while it is folded.
const LIVE_LINES: usize = 4;
const DIFF_LINES: usize = 8;
const LIVE_BYTES: usize = 2000;
/// Arguments are laid out in one go, and can hold a whole file.
const ARGUMENT_BYTES: usize = 16_000;

pub fn rows(call: &ToolCall, look: Look) -> Vec<Row> {
    let (result, subject) = (&call.result, call.subject());
    let (glyph, style) = match result.status {
        ToolStatus::Ok => ("✓", theme::GOOD),
        ToolStatus::Running => ("▸", theme::ACCENT),
        ToolStatus::Pending | ToolStatus::NotRun => ("◦", theme::QUIET),
        ToolStatus::Unknown => ("?", theme::NOTABLE),
        _ => ("✗", theme::BAD),
    };
    let what = vec![
        Span::styled(format!("  {glyph} "), style),
        text::span(&call.name, theme::STRONG),
        text::span(&format!(" {subject}"), theme::PLAIN),
    ];
    let outcome =
        text::shorten(outcome(call), (look.columns / 2).max(look.columns.saturating_sub(text::width_of(&what))));
    let room = look.columns.saturating_sub(text::width_of(&outcome));
    let mut rows: Vec<Row> = vec![[text::shorten(what, room), outcome].concat().into()];
    if look.unfolded {
        if let Some(list) = TodoList::set_by(call) {
            rows.extend(detail(&list.to_string(), |_| theme::PLAIN, look.columns));
        } else if result.change.as_ref().is_none_or(|change| change.diff.is_empty()) {
            rows.extend(detail(&arguments(call, &subject), |_| theme::PLAIN, look.columns));
        }
        rows.extend(detail(&worker_trace(call).unwrap_or_default(), |_| theme::QUIET, look.columns));
        rows.extend(result.attachments.iter().map(|file| attachment(file, "    ")));
    } else if let Some(change) = result.change.as_ref().filter(|change| !change.diff.is_empty()) {
        rows.extend(short_diff(text::hunks(&change.diff), look.columns));
    } else if matches!(result.status, ToolStatus::Running | ToolStatus::Error | ToolStatus::Killed) {
        // An error's last line is on the call's own.
        let printed = match result.status {
            ToolStatus::Error => result.output.trim_end().rsplit_once('\n').map_or("", |(printed, _)| printed),
            _ => &result.output,
        };
        let tail = &printed[printed.ceil_char_boundary(printed.len().saturating_sub(LIVE_BYTES))..];
        let live = detail(tail, |_| theme::QUIET, look.columns);
        rows.extend_from_slice(&live[live.len().saturating_sub(LIVE_LINES)..]);
    }
    rows
}

/// The first changed lines, each cut to one row.
fn short_diff(hunks: &str, columns: usize) -> Vec<Row> {
    let row = |line: &str, style| {
        let line = text::printable(&line[..line.floor_char_boundary(4 * columns)]);
        Row::from(text::shorten(vec![Span::styled("  │ ", theme::QUIET), Span::styled(line, style)], columns))
    };
    let mut changed = hunks.lines().filter(|line| line.starts_with(['+', '-']));
    let mut rows: Vec<Row> = changed.by_ref().take(DIFF_LINES).map(|line| row(line, text::diff_style(line))).collect();
    match changed.count() {
        0 => {}
        more => rows.push(row(&format!("… and {} more", display::grouped(more as u64)), theme::QUIET)),
    }
    rows
}

/// Text that hangs under a call.
pub fn detail(text: &str, style: impl Fn(&str) -> Style, columns: usize) -> Vec<Row> {
    let margin = [Span::styled("  │ ", theme::QUIET)];
    let line = |line: &str| text::hang(&margin, &margin, vec![Span::styled(line.to_owned(), style(line))], columns);
    text::printable(text).lines().flat_map(line).collect()
}

fn outcome(call: &ToolCall) -> Spans {
    let result = &call.result;
    let said = |words: &str, style| vec![Span::styled(" · ", theme::QUIET), text::span(words, style)];
    let mut spans = match (result.status, result.change.as_ref().filter(|change| !change.diff.is_empty())) {
        (ToolStatus::Ok, Some(change)) => {
            let count =
                |style| text::hunks(&change.diff).lines().filter(|line| text::diff_style(line) == style).count();
            let removed = Span::styled(format!(" -{}", count(theme::BAD)), theme::BAD);
            [said(&format!("+{}", count(theme::GOOD)), theme::GOOD), vec![removed]].concat()
        }
        (ToolStatus::Ok, None) if TodoList::set_by(call).is_some() => {
            said(result.output.trim_end_matches('.'), theme::QUIET)
        }
        (ToolStatus::Ok, None) => match result.output.lines().count() {
            0 => said("no output", theme::QUIET),
            lines => said(&display::count(lines as u64, "line"), theme::QUIET),
        },
        (ToolStatus::Error, _) => {
            let last = result.output.trim_end().lines().next_back().unwrap_or("failed").trim();
            said(&last[..last.floor_char_boundary(LIVE_BYTES)], theme::BAD)
        }
        (ToolStatus::Denied, _) => said("not allowed", theme::BAD),
        (ToolStatus::Killed, _) => said("stopped", theme::BAD),
        (ToolStatus::Unknown, _) => said("outcome unknown", theme::NOTABLE),
        (ToolStatus::NotRun, _) => said("not run", theme::QUIET),
        _ => Vec::new(),
    };
    if let Some(took) = result.duration_ms.filter(|took| *took >= 1000) {
        spans.extend(said(&display::duration(took), theme::QUIET));
    }
    spans
}

/// One argument a line, unless the call's own line has said it all.
fn arguments(call: &ToolCall, subject: &str) -> String {
    let mut listed = match serde_json::from_str(&call.arguments) {
        Ok(Value::Object(arguments)) => {
            let others = arguments.iter().filter(|(_, value)| value.as_str() != Some(subject));
            let line = |(name, value): (&String, &Value)| match value {
                Value::String(text) => format!("{name}: {text}\n"),
                other => format!("{name}: {other}\n"),
            };
            others.map(line).collect()
        }
        _ => call.arguments.clone(),
    };
    if listed.len() > ARGUMENT_BYTES {
        let left_out = display::size((listed.len() - ARGUMENT_BYTES) as u64);
        listed.truncate(listed.floor_char_boundary(ARGUMENT_BYTES));
        listed.push_str(&format!("… and {left_out} more, which an export has"));
    }
    listed
}
