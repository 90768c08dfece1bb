//! Markdown as rows of styled text. HTML in it is shown as it was written, and a link shows where it leads.

mod split;
mod syntax;
mod table;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

pub use self::split::{Piece, split};
pub use self::syntax::{Code, Coloured, Highlighter};
use self::table::Table;
use super::text::{self, Row, Spans};
use super::theme;

/// Deeper quotes and lists are not set in any further, or they would leave no room for their text.
const DEEPEST_MARGIN: usize = 8;

pub struct Rendered {
    pub rows: Vec<Row>,
    /// The code that could be coloured, in the order in which `colours` is read.
    pub code: Vec<Code>,
}

/// Every row starts with `margin`.
pub fn render(source: &str, style: Style, margin: &'static str, columns: usize, colours: &[Coloured]) -> Rendered {
    let mut writer = Writer {
        columns,
        colours,
        out: Rendered { rows: Vec::new(), code: Vec::new() },
        line: Vec::new(),
        styles: vec![style],
        margins: vec![Margin { marker: None, rest: Span::raw(margin) }],
        numbers: Vec::new(),
        links: Vec::new(),
        code: None,
        table: None,
        wants_gap: false,
    };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(&text::printable(source), options).for_each(|event| writer.event(event));
    writer.end_line();
    writer.out
}

struct Writer<'a> {
    columns: usize,
    colours: &'a [Coloured],
    out: Rendered,
    line: Spans,
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// For each open list, its next number.
    numbers: Vec<Option<u64>>,
    links: Vec<String>,
    code: Option<Code>,
    table: Option<Table>,
    wants_gap: bool,
}

struct Margin {
    /// Takes the place of `rest` on the first row.
    marker: Option<Span<'static>>,
    rest: Span<'static>,
}

impl Writer<'_> {
    fn event(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code {
                Some(code) => code.text.push_str(&text),
                None => self.write(&text, theme::PLAIN),
            },
            Event::Code(code) => self.write(&code, theme::CODE),
            // Models break lines where they mean to, as people do in a chat.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(done) => self.write(if done { "[x] " } else { "[ ] " }, theme::QUIET),
            Event::Rule => {
                self.start_block();
                self.put(vec![Span::styled("─".repeat(self.room().min(40)), theme::QUIET)]);
                self.wants_gap = true;
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.start_block(),
            Tag::Heading { level, .. } => {
                self.start_block();
                self.add_style(if level <= HeadingLevel::H2 { theme::TITLE } else { theme::STRONG });
                self.write(&format!("{} ", "#".repeat(level as usize)), theme::PLAIN);
            }
            Tag::BlockQuote(_) => {
                self.start_block();
                self.margins.push(Margin { marker: None, rest: Span::styled("│ ", theme::QUIET) });
            }
            Tag::CodeBlock(kind) => {
                self.start_block();
                let language = match &kind {
                    CodeBlockKind::Fenced(info) => info.split([' ', ',']).next().unwrap_or_default().to_lowercase(),
                    CodeBlockKind::Indented => String::new(),
                };
                self.code = Some(Code { language, text: String::new() });
            }
            Tag::List(first) => {
                self.start_block();
                self.numbers.push(first);
            }
            Tag::Item => {
                self.start_block();
                let number = self.numbers.last_mut().and_then(Option::as_mut);
                let marker =
                    number.map_or("• ".to_owned(), |next| format!("{}. ", std::mem::replace(next, *next + 1)));
                let rest = Span::raw(" ".repeat(text::width(&marker)));
                self.margins.push(Margin { marker: Some(Span::styled(marker, self.style())), rest });
            }
            Tag::Table(alignments) => {
                self.start_block();
                self.table = Some(Table { alignments, rows: Vec::new() });
            }
            Tag::TableHead | Tag::TableRow => {
                self.add_style(if tag == Tag::TableHead { theme::STRONG } else { theme::PLAIN });
                if let Some(table) = &mut self.table {
                    table.rows.push(Vec::new());
                }
            }
            Tag::Emphasis => self.add_style(theme::EMPHASIS),
            Tag::Strong => self.add_style(theme::STRONG),
            Tag::Strikethrough => self.add_style(theme::STRUCK),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.add_style(theme::LINK);
                self.links.push(dest_url.into_string());
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                if self.margins.last().is_some_and(|margin| margin.marker.is_some()) {
                    self.put(Vec::new());
                }
                self.margins.pop();
            }
            TagEnd::CodeBlock => self.end_code(),
            TagEnd::List(_) => {
                self.numbers.pop();
                self.wants_gap |= self.numbers.is_empty();
            }
            TagEnd::TableCell => {
                let row = self.table.as_mut().and_then(|table| table.rows.last_mut());
                if let Some(row) = row {
                    row.push(std::mem::take(&mut self.line));
                }
            }
            TagEnd::Table => {
                let lines = self.table.take().map(|table| table.lines(self.room())).unwrap_or_default();
                lines.into_iter().for_each(|line| self.put(line));
                self.wants_gap = true;
            }
            TagEnd::TableHead | TagEnd::TableRow | TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let target = self.links.pop().unwrap_or_default();
                if !target.is_empty() && self.line.last().is_none_or(|shown| shown.content != target) {
                    self.write(&format!(" ({target})"), theme::QUIET);
                }
            }
            _ => {}
        }
    }

    fn end_code(&mut self) {
        let Some(code) = self.code.take() else { return };
        let colours = self.colours.get(self.out.code.len()).filter(|_| !code.language.is_empty());
        // Spaces and not a rule, so that code which is selected with the mouse can be pasted as it is.
        self.margins.push(Margin { marker: None, rest: Span::raw("  ") });
        for (index, line) in code.text.lines().enumerate() {
            let coloured = colours.and_then(|colours| colours.line(index, line));
            let spans = coloured.unwrap_or_else(|| vec![Span::raw(line.to_owned())]);
            // A line that wraps goes on further in than it began, so the code keeps its shape.
            let indent = (line.len() - line.trim_start_matches(' ').len() + 2).min(self.room() / 2);
            self.put_indented(spans.into_iter().map(|span| span.patch_style(self.style())).collect(), indent);
        }
        self.margins.pop();
        self.wants_gap = true;
        if !code.language.is_empty() {
            self.out.code.push(code);
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn add_style(&mut self, style: Style) {
        self.styles.push(self.style().patch(style));
    }

    fn write(&mut self, text: &str, style: Style) {
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 && self.table.is_none() {
                self.end_line();
            }
            // Cleaned again, since an entity such as `&#27;` has become a character by now.
            self.line.extend((!line.is_empty()).then(|| text::span(line, self.style().patch(style))));
        }
    }

    fn start_block(&mut self) {
        self.end_line();
        if std::mem::take(&mut self.wants_gap) {
            self.out.rows.push(self.margin().into());
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        self.wants_gap = true;
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            let line = std::mem::take(&mut self.line);
            self.put(line);
        }
    }

    fn margin(&self) -> Spans {
        self.margins.iter().take(DEEPEST_MARGIN).map(|margin| margin.rest.clone()).collect()
    }

    fn room(&self) -> usize {
        self.columns.saturating_sub(text::width_of(&self.margin()))
    }

    fn put(&mut self, line: Spans) {
        self.put_indented(line, 0);
    }

    /// `indent` sets in the rows that the line wraps onto.
    fn put_indented(&mut self, line: Spans, indent: usize) {
        let margins = self.margins.iter_mut().take(DEEPEST_MARGIN);
        let first: Spans = margins.map(|margin| margin.marker.take().unwrap_or_else(|| margin.rest.clone())).collect();
        let mut rest = self.margin();
        rest.push(Span::raw(" ".repeat(indent)));
        let rows = text::hang(&first, &rest, line, self.columns);
        self.out.rows.extend(rows);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(source: &str, columns: usize) -> String {
        let rows = render(source, theme::PLAIN, "", columns, &[]).rows;
        rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn every_kind_of_block() {
        let source = "# Plan\n\nSome *prose* with `code`, a [link](https://example.org) and <b>HTML</b>.\n\n\
                      1. one\n   - nested and long enough to need a second row\n   - [x] done\n2. two\n\n\
                      > quoted\n>\n> twice\n\n```rust\nfn main() {\n\tok()\n}\n```\n\n---\n\n\
                      | name | size |\n|---|--:|\n| 日本語 | 12 |\n| a cell that has to wrap to fit in here | 3,456 |\n";
        insta::assert_snapshot!(shown(source, 40));
    }

    #[test]
    fn an_escape_written_as_an_entity_is_dropped() {
        assert_eq!(shown("a&#27;b", 20), "ab");
    }

    #[test]
    fn any_markup_fits_any_width() {
        let parts =
            ["> ", "- ", "1. ", "\n", "\n\n", "```", "|", "|-|-|\n", "**", "[", "](", ")", "語", "word ", "#", "    "];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..1500 {
            let source: String = (0..random.usize(..60)).map(|_| parts[random.usize(..parts.len())]).collect();
            shown(&source, random.usize(..8));
            assert!(shown(&source, 40).lines().all(|row| text::width(row) <= 40), "{source:?}");
        }
    }
}
