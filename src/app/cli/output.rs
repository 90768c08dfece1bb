//! Data goes to stdout; notices, progress and hints go to stderr.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, StdoutLock, Write};
use std::time::Duration;

use anstream::AutoStream;
use anyhow::Result;
use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::display;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();

pub type Out = BufWriter<AutoStream<StdoutLock<'static>>>;

/// Stdout for text that has styles, which are dropped in a pipe and under `NO_COLOR`. Flush it to see its errors.
pub fn styled() -> Out {
    BufWriter::with_capacity(64 << 10, AutoStream::auto(io::stdout().lock()))
}

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn diff_style(line: &str) -> Style {
    match line.as_bytes() {
        _ if display::names_a_file(line) => STRONG,
        [b'+', ..] => AnsiColor::Green.on_default(),
        [b'-', ..] => AnsiColor::Red.on_default(),
        [b'@', ..] => ACCENT,
        [b' ', ..] => Style::new(),
        _ => STRONG,
    }
}

/// The terminal's width, if stdout is one.
pub fn columns() -> Option<usize> {
    let size = io::stdout().is_terminal().then(crossterm::terminal::size)?;
    size.ok().map(|(columns, _)| usize::from(columns)).filter(|columns| *columns > 0)
}

pub fn line(text: impl AsRef<str>) -> Result<()> {
    let mut out = styled();
    writeln!(out, "{}", text.as_ref())?;
    Ok(out.flush()?)
}

/// JSON allows the C1 controls raw, and a terminal would obey them.
pub fn json_text(value: &impl Serialize) -> io::Result<String> {
    let text = serde_json::to_string(value)?;
    let is_c1 = |character: char| matches!(character, '\u{80}'..='\u{9f}');
    // Each of them starts with this byte.
    if !text.as_bytes().contains(&0xC2) {
        return Ok(text);
    }
    let mut inert = String::with_capacity(text.len());
    for character in text.chars() {
        if is_c1(character) {
            inert += &format!("\\u{:04x}", u32::from(character));
        } else {
            inert.push(character);
        }
    }
    Ok(inert)
}

/// One value on one line.
pub fn json(value: &impl Serialize) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all((json_text(value)? + "\n").as_bytes())?;
    Ok(out.flush()?)
}

/// An array that is never whole in memory.
pub fn json_array<T: Serialize>(items: impl Iterator<Item = Result<T>>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    write!(out, "[")?;
    for (index, item) in items.enumerate() {
        write!(out, "{}{}", if index == 0 { "" } else { ",\n" }, json_text(&item?)?)?;
    }
    writeln!(out, "]")?;
    Ok(out.flush()?)
}

/// With nobody to tell, there is nothing to do about a failure to tell.
pub fn notice(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", display::clean(text.as_ref()));
}

/// A count of work in progress. It shows only in a terminal, and is gone when dropped.
pub fn spinner(doing: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} {human_pos}").expect("the template is valid");
    let spinner = ProgressBar::no_length().with_style(style).with_message(doing);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

/// As [`spinner`], for work whose size is known.
pub fn bar(doing: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {msg} {wide_bar} {percent:>3}%").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style).with_message(doing);
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}

/// Moves `bar` with the engine's reports of how much is done, out of how much.
pub fn follow(bar: &ProgressBar) -> impl FnMut(u64, u64) {
    |done, all| {
        bar.set_length(all);
        bar.set_position(done);
    }
}

/// Whether whoever was reading stdout has gone, which ends a command quietly.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref::<shuvarie::Error>() {
        Some(shuvarie::Error::Io { cause, .. }) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
