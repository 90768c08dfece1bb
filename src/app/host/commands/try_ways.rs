//! `try`: running several attempts at one prompt at once, and ranking them by the user's check.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use regex::Regex;
use serde_json::json;

use super::keep::Keep;
use super::send::SendPrompt;
use crate::agent::Frontend;
use crate::agent::attempts::{MOST_ATTEMPTS, Table, Tests, TryOptions, Verdict};
use crate::error::{failure, misuse};
use crate::host::command::Perform;
use crate::host::query::{Read, Reading};
use crate::host::reports::attempts;
use crate::host::runner::link::Link;
use crate::host::{Audience, Command, Detail, Enclosed, Host, Outcome, Parsed, json, words};

const USUAL_ATTEMPTS: u8 = 3;

/// The flags before a prompt that was typed after `/try`, and so has no quotes of its own.
static FLAGS: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"(?:"(?:[^"\\]|\\.)*"|'[^']*'|\S+)"#;
    let pattern =
        format!(r"^(?:(?:--(?:network|keep|no-sandbox)|-n\d+|--?[a-z-]+(?:=|\s+){value}|--?[a-z-]+)(?:\s+|$))*");
    Regex::new(&pattern).expect("the pattern is valid")
});

#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct Flags {
    /// How many attempts; the default is 3, or one for each of --models
    #[arg(short = 'n', value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MOST_ATTEMPTS as i64))]
    count: Option<u8>,
    /// The model of each attempt
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    models: Vec<String>,
    /// The command that says whether an attempt is right, such as 'cargo test'
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Which files are tests, in the place of the usual names; it can be repeated
    #[arg(long, value_name = "GLOB")]
    tests: Vec<String>,
    /// For each attempt, and for each check; the default is 20m
    #[arg(long, value_name = "TIME", value_parser = time)]
    max_time: Option<Duration>,
    /// For all attempts together
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Share this machine's network, and with it its ports
    #[arg(long)]
    network: bool,
    /// Keep the best, if it passes with no flag and the untouched files did not
    #[arg(long, requires = "check")]
    keep: bool,
    /// Work in plain copies at other paths, where commands need the usual leave
    #[arg(long)]
    no_sandbox: bool,
}

pub struct TryWays {
    pub flags: Flags,
    pub prompt: SendPrompt,
}

pub struct LastTable;

pub fn parse(arguments: &str) -> Result<Parsed> {
    let (flags, text) = arguments.split_at(FLAGS.find(arguments).map_or(0, |flags| flags.end()));
    let flags: Flags = words::parse("/try", flags)?;
    match words::unquoted(text) {
        "" if flags == Flags::default() => Parsed::query(LastTable),
        "" => Err(misuse("/try has no prompt", "put it after the flags")),
        text => Parsed::command(TryWays { flags, prompt: SendPrompt::new(text) }),
    }
}

fn time(text: &str) -> Result<Duration, String> {
    let time = text.parse::<jiff::SignedDuration>().ok().filter(|time| time.is_positive());
    time.map(jiff::SignedDuration::unsigned_abs)
        .ok_or_else(|| "write it with its unit, as in 90s, 20m or 1h".to_owned())
}

fn dollars(text: &str) -> Result<f64, String> {
    let amount = text.trim_start_matches('$').parse::<f64>().ok().filter(|amount| amount.is_finite() && *amount > 0.0);
    amount.ok_or_else(|| "give a number of dollars, such as 0.50".to_owned())
}

impl TryWays {
    fn order(&self, host: &Host) -> Result<TryOptions> {
        let (flags, setup) = (&self.flags, &host.chat.setup);
        let usual = if flags.models.is_empty() { USUAL_ATTEMPTS.into() } else { flags.models.len() };
        let count = flags.count.map_or(usual, usize::from);
        if count > MOST_ATTEMPTS || count < flags.models.len() {
            let message = format!(
                "{} models do not fit {}",
                flags.models.len(),
                crate::display::count(count.min(MOST_ATTEMPTS) as u64, "attempt")
            );
            return Err(misuse(message, format!("leave out -n, and name at most {MOST_ATTEMPTS}")));
        }
        if flags.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
            return Err(misuse(
                "the check is empty, and would pass everything",
                "give a command, or leave out --check",
            ));
        }
        let named = |index: usize| flags.models.get(index % flags.models.len().max(1)).map(String::as_str);
        Ok(TryOptions {
            models: (0..count).map(|index| setup.model_named(named(index))).collect::<Result<_>>()?,
            check: flags.check.clone(),
            tests: Tests::new(&flags.tests)?,
            most_time: flags.max_time.unwrap_or(Duration::from_secs(20 * 60)),
            most_cost: flags.max_cost,
            is_sandboxed: !flags.no_sandbox,
            has_network: flags.network,
        })
    }
}

impl Perform for TryWays {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let order = self.order(host)?;
        let setup = &host.chat.setup;
        let (prompt, notices) = self.prompt.compose(setup)?;
        notices.into_iter().for_each(|notice| link.event(notice));
        setup.permissions.set_mode(setup.permissions.working_mode());
        let site = host.chat.prepare_attempts(&order)?;
        // The session may be new, and the attempts are read from it while they run.
        link.show_status(host);
        let table = host.chat.try_ways(&site, &order, prompt, link)?;

        let mut outcome = outcome(&table, host.audience);
        let best = table.best().filter(|best| best.findings.verdict == Verdict::Passed);
        if table.attempts.iter().all(|row| row.findings.verdict == Verdict::Cut)
            && host.audience == Audience::CommandLine
        {
            outcome.failures.push(failure("no attempt finished", "the table says why each was cut"));
        } else if order.check.is_some() && best.is_none() && host.audience == Audience::CommandLine {
            outcome.failures.push(failure(
                "no attempt passed the check",
                "`shuvarie show END` has each one's work, and what its check printed",
            ));
        }
        let winner = best.filter(|best| best.findings.flags.is_empty() && table.untouched == Some(Verdict::Failed));
        let mut is_kept = false;
        match winner.filter(|_| !link.interrupt.is_fired()) {
            _ if !self.flags.keep => {}
            None => outcome
                .remarks
                .push("Nothing was kept, as none passed with no flag where the untouched files failed.".to_owned()),
            Some(winner) => {
                let kept = Keep::attempt(winner.attempt).perform(host, link)?;
                is_kept = kept.failures.is_empty();
                outcome.json["kept"] = json!(is_kept.then_some(winner.attempt));
                (outcome.remarks, outcome.failures) = (kept.lines(), kept.failures);
            }
        }
        Ok(outcome.detail(Detail::Tried { table: Box::new(table), is_kept }))
    }

    fn enclosing(&self, enclosed: Vec<Enclosed>) -> Option<Command> {
        Some(Self { flags: self.flags.clone(), prompt: SendPrompt { enclosed, ..self.prompt.clone() } }.into())
    }
}

impl Read for LastTable {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let hint = format!(
            "-s names an earlier session, and {} starts some",
            reading.audience.spell("try --check COMMAND PROMPT")
        );
        let table = Table::last(reading.session()?)?.ok_or_else(|| failure("this session has no attempts", hint))?;
        Ok(outcome(&table, reading.audience).detail(Detail::Attempts(Box::new(table))))
    }
}

fn outcome(table: &Table, audience: Audience) -> Outcome {
    let mut fields = json!({ "type": "end" });
    json::extend(&mut fields, json!(table));
    Outcome::of(fields).data(attempts::table(table)).remarks(attempts::advice(table, audience))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_prompt_after_the_flags_keeps_its_quotes_and_dashes() {
        let prompt = |typed: &'static str| &typed[super::FLAGS.find(typed).unwrap().end()..];
        assert_eq!(prompt("-n 2 --check \"a 'b'\" --keep don't use -f"), "don't use -f");
        assert_eq!(prompt("--no-sandbox --check='make test' -n4 fix it"), "fix it");
        assert_eq!((prompt("fix --check"), prompt("--check")), ("fix --check", ""));
        assert_eq!(super::words::unquoted("\"fix it\""), "fix it");
        assert_eq!(super::words::unquoted("\"a\" becomes \"b\""), "\"a\" becomes \"b\"");
    }
}
