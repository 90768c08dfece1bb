//! The filters of `list` and `search`, as flags and as words in a query.

use anyhow::Result;
use clap::Args;
use jiff::civil::Date;
use jiff::{Span, Timestamp, ZonedDateTime};
use shuvarie::{Agent, Filter};

use crate::error::misuse;
use crate::workspace::Workspace;

#[derive(Args, Clone, Default, PartialEq)]
pub struct Filters {
    /// Only sessions that began in this agent, such as claude-code or codex
    #[arg(long, value_name = "AGENT")]
    source: Option<Agent>,
    /// Only from this day on, or since this long ago: 2026-03-01, 7d
    #[arg(long, value_name = "TIME", value_parser = start_of)]
    since: Option<Timestamp>,
    /// Only up to the end of this day, or until this long ago
    #[arg(long, value_name = "TIME", value_parser = end_of)]
    until: Option<Timestamp>,
    /// Only sessions that used a model with this in its name
    #[arg(long, value_name = "MODEL")]
    by_model: Option<String>,
    /// Only sessions in which a tool touched this file
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
}

impl Filters {
    pub const NAMES: [&str; 5] = ["source", "since", "until", "model", "file"];

    /// Takes the words like `source:codex` and `--since 7d` out of what was typed, and returns the others too.
    pub fn split(typed: &str) -> Result<(Self, String)> {
        let mut filters = Self::default();
        let mut rest = String::new();
        let mut words = typed.split_inclusive(' ');
        while let Some(word) = words.next() {
            let flag = word.trim().strip_prefix("--").map(|flag| flag.trim_start_matches("by-"));
            match (flag, word.trim().split_once(':')) {
                (Some(name), _) if Self::NAMES.contains(&name) => {
                    filters.set(name, words.next().unwrap_or_default().trim())?
                }
                (_, Some((name, value))) if Self::NAMES.contains(&name) && !value.starts_with([':', '/']) => {
                    filters.set(name, value)?
                }
                _ => rest.push_str(word),
            }
        }
        Ok((filters, rest))
    }

    /// A blank value sets nothing.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let no_time = |advice| misuse(format!("\"{value}\" is no time"), advice);
        match name {
            _ if value.is_empty() => {}
            "source" => self.source = Some(value.parse()?),
            "since" => self.since = Some(start_of(value).map_err(no_time)?),
            "until" => self.until = Some(end_of(value).map_err(no_time)?),
            "model" => self.by_model = Some(value.to_owned()),
            _ => self.file = Some(value.to_owned()),
        }
        Ok(())
    }

    pub fn to_filter(&self, workspace: &Workspace) -> Filter {
        let mut filter = Filter::default();
        filter.source = self.source;
        filter.since = self.since;
        filter.until = self.until;
        filter.model.clone_from(&self.by_model);
        // Agents name a file from the root or in full, so it is known by its end.
        let inside = format!("{}/", workspace.project().display());
        filter.file = self.file.as_deref().map(|file| file.strip_prefix(&inside).unwrap_or(file).to_owned());
        filter
    }
}

fn start_of(text: &str) -> Result<Timestamp, String> {
    moment(text, Ok)
}

fn end_of(text: &str) -> Result<Timestamp, String> {
    moment(text, Date::tomorrow)
}

fn moment(text: &str, from_day: fn(Date) -> Result<Date, jiff::Error>) -> Result<Timestamp, String> {
    let of_day = || midnight(from_day(day(text).ok()?).ok()?);
    let moment = text.trim().parse().ok().or_else(of_day).or_else(|| time_ago(text).ok());
    moment.ok_or_else(|| "write a day such as 2026-03-01, or an age such as 12h, 7d or 6mo".to_owned())
}

/// Only forms that start with the year, since 01/02 is another day on the other side of the Atlantic.
pub fn day(text: &str) -> Result<Date, String> {
    let text = text.trim().to_lowercase().replace(['/', '.'], "-");
    let day = match text.as_str() {
        "today" => Some(ZonedDateTime::now().date()),
        "yesterday" => ZonedDateTime::now().date().yesterday().ok(),
        _ => Date::strptime("%Y-%m-%d", &text).ok().filter(|_| text.find('-') == Some(4)),
    };
    day.ok_or_else(|| "this is ambiguous or no date; write it as YYYY-MM-DD, such as 2026-03-01".to_owned())
}

pub fn midnight(day: Date) -> Option<Timestamp> {
    day.to_zoned_datetime(jiff::tz::TimeZone::system()).ok().map(|start| start.timestamp())
}

pub fn time_ago(text: &str) -> Result<Timestamp, String> {
    let text = text.trim().to_lowercase();
    // `6m` could be minutes or months, and the difference is everything.
    let is_ambiguous = text.strip_suffix('m').is_some_and(|number| number.ends_with(|c: char| c.is_ascii_digit()));
    let span = text.parse::<Span>().ok().filter(|span| !span.is_negative() && !is_ambiguous);
    let then = span.and_then(|span| ZonedDateTime::now().checked_sub(span).ok());
    then.map(|then| then.timestamp())
        .ok_or_else(|| "write an age with its unit, such as 30min, 12h, 90d, 8w, 6mo or 1y".to_owned())
}
