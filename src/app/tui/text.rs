//! Fitting styled text into cells: wrapping, shortening and drawing.

use std::ops::Range;

use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use super::theme;
use crate::display;

/// One row of the screen.
pub type Row = Line<'static>;
pub type Spans = Vec<Span<'static>>;

const TAB: &str = "    ";

/// The cells that `text` takes, counted as the buffer counts them.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(cells).sum() }
}

fn cells(grapheme: &str) -> usize {
    if grapheme.contains(char::is_control) { 0 } else { grapheme.cell_width().into() }
}

pub fn width_of(spans: &[Span]) -> usize {
    spans.iter().map(|span| width(&span.content)).sum()
}

/// Stored text as a span on one line.
pub fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(display::clean_line(text), style)
}

/// Stored text made safe, with its tabs as spaces.
pub fn printable(text: &str) -> String {
    display::clean(text).replace('\t', TAB)
}

/// Breaks one line into rows of at most `columns` cells: at spaces where it can, and anywhere if it must.
pub fn wrap(spans: Spans, columns: usize) -> Vec<Spans> {
    wrap_narrowing(spans, columns, columns)
}

/// The rows after the first have only `later_columns`.
fn wrap_narrowing(spans: Spans, columns: usize, later_columns: usize) -> Vec<Spans> {
    if width_of(&spans) <= columns {
        return vec![spans];
    }
    let text: String = spans.iter().map(|span| span.content.as_ref()).collect();
    let slice = |row: Range<usize>| {
        let mut start = 0;
        let pieces = spans.iter().filter_map(|span| {
            let whole = start..start + span.content.len();
            start = whole.end;
            let shared = whole.start.max(row.start)..whole.end.min(row.end);
            (!shared.is_empty()).then(|| Span::styled(text[shared].to_owned(), span.style))
        });
        pieces.collect()
    };
    let mut rows = breaks(&text, columns);
    if let Some(from) = rows.get(1).map(|second| second.start).filter(|_| later_columns != columns) {
        rows.truncate(1);
        rows.extend(breaks(&text[from..], later_columns).into_iter().map(|row| from + row.start..from + row.end));
    }
    rows.into_iter().map(slice).collect()
}

fn breaks(text: &str, columns: usize) -> Vec<Range<usize>> {
    let (mut rows, mut start, mut used) = (Vec::new(), 0, 0);
    // The last place where a row could start, with the cells used before it.
    let mut opening: Option<(usize, usize)> = None;
    let (mut may_break, mut past_indent) = (false, false);
    for (at, grapheme) in text.grapheme_indices(true) {
        let (size, is_space) = (cells(grapheme), grapheme == " ");
        // Scripts with wide characters are written without spaces, and break between any two.
        if !is_space && past_indent && (may_break || size > 1) {
            opening = Some((at, used));
        }
        while used + size > columns && at > start && !(is_space && past_indent) {
            let (next, before) = opening.take().unwrap_or((at, used));
            rows.push(start..start + text[start..next].trim_end_matches(' ').len());
            start = next;
            used -= before;
        }
        used += size;
        may_break = is_space || size > 1;
        past_indent |= !is_space;
    }
    rows.push(start..start + text[start..].trim_end_matches(' ').len());
    rows
}

/// Wraps one line behind `first`, and its further rows behind `rest`, which is at least as wide.
pub fn hang(first: &[Span<'static>], rest: &[Span<'static>], spans: Spans, columns: usize) -> Vec<Row> {
    let room = |margin| columns.saturating_sub(width_of(margin)).max(1);
    let rows = wrap_narrowing(spans, room(first), room(rest)).into_iter().enumerate();
    rows.map(|(index, row)| (if index == 0 { first } else { rest }).iter().cloned().chain(row).collect()).collect()
}

/// Stored text in one style, each row behind `margin`.
pub fn paragraphs(text: &str, style: Style, margin: &[Span<'static>], columns: usize) -> Vec<Row> {
    let line = |line: &str| hang(margin, margin, vec![Span::styled(line.to_owned(), style)], columns);
    printable(text).lines().flat_map(line).collect()
}

/// A unified diff without the lines that name its file.
pub fn hunks(diff: &str) -> &str {
    diff.strip_prefix("--- ").and_then(|rest| rest.splitn(3, '\n').nth(2)).unwrap_or(diff)
}

/// For several files' hunks, each under its name.
pub fn patch_style(line: &str) -> Style {
    if line.starts_with([' ', '+', '-', '@', '\\']) { diff_style(line) } else { theme::STRONG }
}

/// The style of one line of a unified diff.
pub fn diff_style(line: &str) -> Style {
    match line.as_bytes() {
        _ if display::names_a_file(line) => theme::QUIET,
        [b'@' | b'\\', ..] => theme::QUIET,
        [b'+', ..] => theme::GOOD,
        [b'-', ..] => theme::BAD,
        _ => theme::PLAIN,
    }
}

/// At most `columns` cells of `spans`, ending in `…` if anything is left off.
pub fn shorten(mut spans: Spans, columns: usize) -> Spans {
    if width_of(&spans) <= columns {
        return spans;
    }
    let Some(mut room) = columns.checked_sub(1) else { return Vec::new() };
    for index in 0..spans.len() {
        let overflow = spans[index].content.grapheme_indices(true).find(|(_, grapheme)| {
            let left = room.checked_sub(cells(grapheme));
            room = left.unwrap_or(0);
            left.is_none()
        });
        if let Some((end, _)) = overflow {
            spans[index].content = format!("{}…", &spans[index].content[..end]).into();
            spans.truncate(index + 1);
            break;
        }
    }
    spans
}

/// Exactly `columns` cells.
pub fn pad(spans: Spans, columns: usize) -> Spans {
    let mut spans = shorten(spans, columns);
    spans.push(Span::raw(" ".repeat(columns.saturating_sub(width_of(&spans)))));
    spans
}

/// `left` and `right` at the two ends of a row. `left` gives way first, but keeps a third.
pub fn spread(left: Spans, right: Spans, columns: usize) -> Row {
    let right = shorten(right, columns - width_of(&left).min(columns / 3));
    let room = columns - width_of(&right);
    let left = shorten(left, room.saturating_sub(usize::from(!right.is_empty())));
    pad(left, room).into_iter().chain(right).collect()
}

/// A line across the screen, with something written into each end of it.
pub fn rule(left: Spans, right: Spans, columns: usize) -> Row {
    let set_in = |spans: Spans, room: usize| match width_of(&spans) {
        0 => Vec::new(),
        _ if room < 6 => Vec::new(),
        _ => [vec![Span::raw(" ")], shorten(spans, room - 2), vec![Span::raw(" ")]].concat(),
    };
    let room = columns.saturating_sub(3);
    let right = set_in(right, room - (width_of(&left) + 2).min(room / 2));
    let left = set_in(left, room - width_of(&right));
    let line = |cells: usize| vec![Span::styled("─".repeat(cells), theme::QUIET)];
    let between = line(room + 1 - width_of(&left) - width_of(&right));
    [line(1), left, between, right, line(1)].concat().into()
}

/// `text` with the bytes of `matches`, which are in order, picked out.
pub fn highlight(text: &str, style: Style, matches: impl IntoIterator<Item = Range<usize>>) -> Spans {
    let (mut spans, mut end) = (Vec::new(), 0);
    for found in matches {
        if let (Some(before), Some(matched)) = (text.get(end..found.start), text.get(found.clone())) {
            spans.extend([span(before, style), span(matched, theme::MATCH)]);
            end = found.end;
        }
    }
    spans.push(span(&text[end..], style));
    spans
}

/// Picks out each of `words` in a row that has been laid out.
pub fn pick_out(row: &mut Row, words: &[String]) {
    for word in words {
        let pick = |span: Span| {
            let found = span.content.match_indices(word.as_str()).map(|(at, _)| at..at + word.len());
            highlight(&span.content, span.style, found)
        };
        row.spans = std::mem::take(&mut row.spans).into_iter().flat_map(pick).collect();
    }
}

/// The bytes of the graphemes that a fuzzy match names.
pub fn grapheme_ranges(text: &str, indices: &[u32]) -> Vec<Range<usize>> {
    let matched = text.grapheme_indices(true).zip(0..).filter(|(_, index)| indices.binary_search(index).is_ok());
    matched.map(|((at, grapheme), _)| at..at + grapheme.len()).collect()
}

/// Draws as many of `rows` as fit, from the top. The buffer drops any control character that is left in them.
pub fn draw<'a>(buffer: &mut Buffer, area: Rect, rows: impl IntoIterator<Item = &'a Row>) {
    let area = area.intersection(buffer.area);
    for (y, row) in (area.top()..area.bottom()).zip(rows) {
        buffer.set_line(area.x, y, row, area.width);
    }
}

/// Takes up to `rows` off the top of `area`.
pub fn take_top(area: &mut Rect, rows: usize) -> Rect {
    let height = area.height.min(rows.try_into().unwrap_or(u16::MAX));
    let taken = Rect { height, ..*area };
    area.y += height;
    area.height -= height;
    taken
}

/// Takes up to `rows` off the bottom of `area`.
pub fn take_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = area.height.min(rows.try_into().unwrap_or(u16::MAX));
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// Takes up to `columns` off the left of `area`.
pub fn take_left(area: &mut Rect, columns: usize) -> Rect {
    let width = area.width.min(columns.try_into().unwrap_or(u16::MAX));
    let taken = Rect { width, ..*area };
    area.x += width;
    area.width -= width;
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str, columns: usize) -> Vec<String> {
        wrap(vec![Span::raw(text.to_owned())], columns).into_iter().map(|row| Row::from(row).to_string()).collect()
    }

    #[test]
    fn rows_break_at_spaces_then_anywhere() {
        assert_eq!(wrapped("one two three", 7), ["one two", "three"]);
        assert_eq!(wrapped("  indented_and_long", 10), ["  indented", "_and_long"]);
        assert_eq!(wrapped("ab 日本語です", 7), ["ab 日本", "語です"]);
        assert_eq!(wrapped("👩‍💻👩‍💻👩‍💻", 5), ["👩‍💻👩‍💻", "👩‍💻"]);
    }

    #[test]
    fn a_deeper_hang_narrows_only_the_later_rows() {
        let rows = hang(&[], &[Span::raw("    ")], vec![Span::raw("call(first) second_one")], 12);
        assert_eq!(rows.iter().map(Row::to_string).collect::<Vec<_>>(), ["call(first)", "    second_o", "    ne"]);
    }

    #[test]
    fn nothing_is_lost_and_nothing_overflows() {
        let pieces = ["a", "word", " ", "  ", "語", "👩‍💻", "e\u{301}", "🇳🇿"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let columns = random.usize(2..20);
            let rows = wrapped(&text, columns);
            assert!(rows.iter().all(|row| width(row) <= columns), "{text:?} in {columns}: {rows:?}");
            assert_eq!(rows.concat().replace(' ', ""), text.replace(' ', ""));
            let spans = || vec![Span::raw(text.clone())];
            assert_eq!(width_of(&spread(spans(), spans(), columns).spans), columns);
            assert_eq!(width_of(&rule(spans(), spans(), columns + 1).spans), columns + 1);
        }
    }
}
