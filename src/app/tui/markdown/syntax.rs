//! Colouring code. Grammars are slow to load and to run, so code is drawn plain until its colours come.

use std::ops::Range;
use std::sync::LazyLock;

use ratatui::style::Style;
use ratatui::text::Span;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::job_thread::{JobThread, Pending, Waker};
use crate::tui::text::Spans;
use crate::tui::theme;

/// Grammars can take very long over minified code.
const LONGEST_LINE_BYTES: usize = 1000;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
static STYLES: LazyLock<Vec<(Scope, Style)>> =
    LazyLock::new(|| theme::SYNTAX.iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, *style))).collect());

/// A fenced block that names its language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    pub language: String,
    pub text: String,
}

/// Code with the styles of each of its lines.
pub struct Coloured {
    pub code: Code,
    lines: Vec<(String, Styles)>,
}

type Styles = Vec<(Range<usize>, Style)>;

impl Coloured {
    /// `line` in as many of its colours as are known: it may have grown since they were worked out.
    pub fn line(&self, index: usize, line: &str) -> Option<Spans> {
        let (known, styles) = self.lines.get(index)?;
        let rest = Span::raw(line.strip_prefix(known.as_str())?.to_owned());
        let spans = styles.iter().map(|(bytes, style)| Span::styled(known[bytes.clone()].to_owned(), *style));
        Some(spans.chain([rest]).collect())
    }
}

#[derive(Clone)]
pub struct Highlighter(JobThread<()>);

impl Highlighter {
    pub fn new(waker: &Waker) -> Self {
        Self(JobThread::new((), waker))
    }

    pub fn colour(&self, blocks: Vec<Code>) -> Pending<Vec<Coloured>> {
        self.0.ask(|()| blocks.into_iter().map(colour).collect())
    }
}

fn colour(code: Code) -> Coloured {
    let token = match code.language.as_str() {
        "shell" | "console" | "zsh" => "bash",
        "ts" | "typescript" | "tsx" | "jsx" => "js",
        "jsonc" | "jsonl" => "json",
        "golang" => "go",
        other => other,
    };
    let Some(grammar) = GRAMMARS.find_syntax_by_token(token) else { return Coloured { code, lines: Vec::new() } };
    let (mut parser, mut scopes) = (ParseState::new(grammar), ScopeStack::new());
    let lines = code.text.lines().take_while(|line| line.len() <= LONGEST_LINE_BYTES).map_while(|line| {
        let ended = format!("{line}\n");
        let changes = parser.parse_line(&ended, &GRAMMARS).ok()?;
        let mut styles = Vec::new();
        for (bytes, change) in ScopeRangeIterator::new(&changes, &ended) {
            scopes.apply(change).ok()?;
            let bytes = bytes.start..bytes.end.min(line.len());
            if !bytes.is_empty() {
                styles.push((bytes, style_of(&scopes)));
            }
        }
        Some((line.to_owned(), styles))
    });
    Coloured { lines: lines.collect(), code }
}

fn style_of(scopes: &ScopeStack) -> Style {
    let styled = |scope: &Scope| STYLES.iter().find(|(kind, _)| kind.is_prefix_of(*scope));
    scopes.as_slice().iter().rev().find_map(styled).map_or(theme::PLAIN, |(_, style)| *style)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_has_grown_keeps_the_colours_of_its_start() {
        let coloured = colour(Code { language: "rust".into(), text: "let a = \"x\";".into() });
        let spans = coloured.line(0, "let a = \"x\"; more").unwrap();
        assert_eq!(spans[0], Span::styled("let", theme::NOTABLE));
        assert!(spans.contains(&Span::styled("x", theme::GOOD)));
        assert_eq!(spans.last(), Some(&Span::raw(" more")));
        assert_eq!(coloured.line(0, "other"), None);
    }
}
