//! The results as a Markdown table.

use std::fmt;

use crate::measure::Figure;

#[derive(Default)]
pub struct Row {
    work: String,
    /// Median, p99 and peak memory.
    ours: [String; 3],
    pi: String,
    jsonl: String,
    target: String,
}

pub fn print_heading() {
    println!("| work | median | p99 | peak memory | pi | JSONL log | target |");
    println!("|---|--:|--:|--:|--:|--:|---|");
}

impl Row {
    pub fn new(work: impl Into<String>, figure: &Figure) -> Self {
        let (p99, peak) = (figure.p99().map(duration), figure.peak_bytes.map(mebibytes));
        let ours = [duration(figure.median()), p99.unwrap_or_default(), peak.unwrap_or_default()];
        Self { work: work.into(), ours, ..Self::default() }
    }

    /// A row that is not a time.
    pub fn plain(work: impl Into<String>, ours: String, pi: &str) -> Self {
        Self { work: work.into(), ours: [ours, String::new(), String::new()], pi: pi.to_owned(), ..Self::default() }
    }

    /// The figures for step `step` of the peers' work.
    pub fn beside(self, pi: &Peer, jsonl: &Peer, step: usize) -> Self {
        Self { pi: pi.cell(step), jsonl: jsonl.cell(step), ..self }
    }

    pub fn target(mut self, target: impl fmt::Display, holds: bool) -> Self {
        let separator = if self.target.is_empty() { "" } else { "; " };
        self.target += &format!("{separator}{target}: {}", if holds { "met" } else { "**missed**" });
        self
    }

    /// That `large` takes at most 1.5 times what `small` does.
    pub fn target_flat(self, large: &Figure, small: &Figure) -> Self {
        let ratio = large.median() / small.median();
        self.target(format!("1.5× the smallest (is {ratio:.2}×)"), ratio <= 1.5)
    }

    pub fn target_time(self, figure: &Figure, median: f64, p99: Option<f64>) -> Self {
        let limits = [Some(duration(median)), p99.map(|p99| format!("p99 {}", duration(p99)))];
        let holds = figure.median() <= median && p99.is_none_or(|limit| figure.p99().is_some_and(|p99| p99 <= limit));
        self.target(limits.into_iter().flatten().collect::<Vec<_>>().join(", "), holds)
    }

    pub fn target_memory(self, figure: &Figure, mebibytes: u64) -> Self {
        self.target(format!("{mebibytes} MiB"), figure.fits_in(mebibytes))
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, ours: [median, p99, peak], pi, jsonl, target } = self;
        write!(f, "| {work} | {median} | {p99} | {peak} | {pi} | {jsonl} | {target} |")
    }
}

/// What came of giving a peer the same work.
#[derive(Clone)]
pub enum Peer {
    Measured(Vec<Figure>),
    Failed,
    NotRun,
}

impl Peer {
    fn cell(&self, step: usize) -> String {
        match self {
            Self::Measured(figures) if !figures[step].seconds.is_empty() => {
                let peak = figures[step].peak_bytes.map(|bytes| format!(", {}", mebibytes(bytes)));
                duration(figures[step].median()) + &peak.unwrap_or_default()
            }
            Self::Failed => "fails".to_owned(),
            _ => String::new(),
        }
    }
}

fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..1e-3 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    let decimals = if value < 1.0 { 2 } else { usize::from(value < 10.0 && value.fract() != 0.0) };
    format!("{value:.decimals$} {unit}")
}

fn mebibytes(bytes: u64) -> String {
    format!("{} MiB", grouped((bytes + (1 << 19)) >> 20))
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
