//! What each block looks like.

use ratatui::style::Style;
use ratatui::text::Span;
use shuvarie::{Attachment, Content, Exclusion, Part, Reply, ReplyState};

use super::calls;
use super::entry::{Block, Entry, Source, Turn};
use crate::display;
use crate::host::reports::describe;
use crate::tui::markdown::{self, Coloured, Piece, Rendered};
use crate::tui::text::{self, Row, Spans};
use crate::tui::theme;

const MARGIN: &str = "  ";

/// What all blocks are laid out for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Look {
    pub columns: usize,
    pub unfolded: bool,
}

pub fn lay_out(entry: &Entry, block: &Block, look: Look, colours: &[Coloured]) -> Rendered {
    let mut rendered = lay_out_bright(entry, block, look, colours);
    if entry.exclusion == Some(Exclusion::Whole) {
        for span in rendered.rows.iter_mut().flat_map(|row| &mut row.spans) {
            span.style = theme::QUIET;
        }
    }
    rendered
}

fn lay_out_bright(entry: &Entry, block: &Block, look: Look, colours: &[Coloured]) -> Rendered {
    let rows = match block {
        Block::Text { source, piece } => return piece_of_text(entry, *source, piece, look, colours),
        Block::Head => head(entry, look.columns),
        Block::Gap => vec![Row::default()],
        Block::Call { part, .. } | Block::Media { part } => match &entry.parts()[*part] {
            Part::Call(call) => calls::rows(call, look),
            Part::Media(media) => vec![attachment(media, MARGIN)],
            _ => Vec::new(),
        },
        Block::Foot { turn, .. } => match &entry.node.content {
            Content::Reply(reply) => foot(entry, reply, *turn, look.columns),
            Content::Summary(_) => vec![text::rule(Vec::new(), Vec::new(), look.columns)],
            other => other.attachments().into_iter().map(|file| attachment(file, MARGIN)).collect(),
        },
    };
    Rendered { rows, code: Vec::new() }
}

fn head(entry: &Entry, columns: usize) -> Vec<Row> {
    let branch = entry.branch.map(|(rank, of)| format!("branch {rank}/{of}"));
    let label = entry.node.label.as_ref().map(|label| format!("[{label}]"));
    let exclusion = entry.exclusion.map(|exclusion| describe::exclusion(exclusion).to_owned());
    let marks =
        text::span(&branch.into_iter().chain(label).chain(exclusion).collect::<Vec<_>>().join(" "), theme::NOTABLE);
    let mut rows = vec![Row::default()];
    if matches!(entry.node.content, Content::Summary(_)) {
        rows.push(text::rule(vec![Span::styled("Summary of the history above", theme::NOTABLE)], vec![marks], columns));
    } else if !marks.content.is_empty() {
        rows.push(text::shorten(vec![Span::raw(MARGIN), marks], columns).into());
    }
    rows
}

fn piece_of_text(entry: &Entry, source: Source, piece: &Piece, look: Look, colours: &[Coloured]) -> Rendered {
    let whole = entry.text(source);
    let (plain, columns) = (&whole[piece.bytes.clone()], look.columns);
    let rows = match (source, &entry.node.content) {
        (Source::Output(_), _) => calls::detail(plain, |_| theme::QUIET, columns),
        (Source::Patch, _) => calls::detail(plain, text::patch_style, columns),
        (Source::Diff(_), _) => calls::detail(plain, text::diff_style, columns),
        (_, Content::Prompt(_)) => folded(entry, plain, theme::STRONG, Span::styled("▌ ", theme::ACCENT), look),
        (_, Content::Note(_)) => folded(entry, plain, theme::QUIET, Span::styled("· ", theme::QUIET), look),
        _ => {
            let style = if matches!(source, Source::Reasoning(_)) { theme::REASONING } else { theme::PLAIN };
            let mut rendered = markdown::render(&piece.markdown(whole), style, MARGIN, columns, colours);
            if piece.spaced {
                rendered.rows.insert(0, Row::default());
            }
            return rendered;
        }
    };
    Rendered { rows, code: Vec::new() }
}

/// `piece` whole, or if it is folded its first lines and how many more there are.
fn folded(entry: &Entry, piece: &str, style: Style, margin: Span<'static>, look: Look) -> Vec<Row> {
    let margin = [margin];
    let Some(lines) = entry.lines_when_folded().filter(|_| !look.unfolded) else {
        return text::paragraphs(piece, style, &margin, look.columns);
    };
    if lines == 1 {
        return vec![text::shorten(vec![margin[0].clone(), text::span(piece, style)], look.columns).into()];
    }
    let start: String = piece.split_inclusive('\n').take(lines).collect();
    let mut rows = text::paragraphs(start.trim_end(), style, &margin, look.columns);
    let more = entry.text(Source::Body).lines().count().saturating_sub(start.lines().count());
    if more > 0 {
        rows.extend(text::paragraphs(
            &format!("… and {} more lines · Ctrl+O", display::grouped(more as u64)),
            theme::QUIET,
            &margin,
            look.columns,
        ));
    }
    rows
}

pub fn attachment(file: &Attachment, margin: &'static str) -> Row {
    let facts = format!(" {}, {}", file.media_type, display::size(file.size));
    vec![Span::raw(margin), text::span(&format!("@{}", file.name), theme::ACCENT), text::span(&facts, theme::QUIET)]
        .into()
}

fn foot(entry: &Entry, reply: &Reply, turn: Turn, columns: usize) -> Vec<Row> {
    let margin = [Span::raw(MARGIN)];
    let mut rows = Vec::new();
    if reply.state == ReplyState::Cut {
        let reason = reply.cut_reason.as_deref().map(|reason| text::span(&format!(": {reason}"), theme::QUIET));
        let mark: Spans = [Span::styled("✗ cut short", theme::BAD)].into_iter().chain(reason).collect();
        rows.extend(text::hang(&margin, &margin, mark, columns));
    }
    if let Turn::Ends(took) = turn {
        let facts = [
            reply.model.clone(),
            reply.scene.clone(),
            took.map(display::duration),
            Some(display::time(entry.node.created_at)),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        rows.push(text::shorten(vec![Span::raw(MARGIN), text::span(&facts, theme::QUIET)], columns).into());
    }
    rows
}
