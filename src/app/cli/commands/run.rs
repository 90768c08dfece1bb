//! `run` and `replay`: one turn, streamed to stdout. And `try`, which is several at once.

use std::io;

use anyhow::{Context, Result};
use clap::ArgMatches;
use rustix::fs::FileType;
use serde_json::json;
use shuvarie::{Error, limits};

use crate::cli::printer::{PermissionHandle, Printer};
use crate::cli::{Invocation, driver, output};
use crate::error::{Exit, Explained, Unsendable, failure, misuse};
use crate::explain::explain;
use crate::files;
use crate::host::commands::continue_turn::Continue;
use crate::host::commands::replay::Replay;
use crate::host::commands::send::SendPrompt;
use crate::host::commands::try_ways;
use crate::host::reports::describe;
use crate::host::words::WithFiles;
use crate::host::{Command, Detail, Host, OptionChange, OptionFlags, Outcome, Status, TurnEnd};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie run what does build.rs do
  git diff | shuvarie run review this -
  shuvarie -c run --permission-handle allow-ask now fix it
  shuvarie -c run                      continue a turn that was cut")]
pub struct RunArgs {
    /// The prompt; `-` stands for stdin, and @PATH attaches a file
    prompt: Vec<String>,
    /// Save nothing
    #[arg(short, long)]
    transient: bool,
    /// Print only the final answer, and not what the model says between its calls
    #[arg(long)]
    last: bool,
    #[command(flatten)]
    permissions: Permissions,
    #[command(flatten, next_help_heading = "Options that the session keeps")]
    options: OptionFlags,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie replay
  shuvarie replay -m ollama/qwen3  the same prompt for another model, this once")]
pub struct ReplayArgs {
    #[command(flatten)]
    files: WithFiles,
    #[command(flatten)]
    permissions: Permissions,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie try -n 3 --check 'cargo test' Fix the retry bug
  shuvarie -c try --models openai/gpt-6.1-sol,ollama/qwen3 --check 'npm test' Add paging
  shuvarie try  the last table again")]
pub struct TryArgs {
    /// The prompt; `-` stands for stdin, and @PATH attaches a file
    prompt: Vec<String>,
    #[command(flatten)]
    flags: try_ways::Flags,
    #[command(flatten, next_help_heading = "With --no-sandbox")]
    permissions: Permissions,
}

#[derive(clap::Args)]
struct Permissions {
    /// The answer to each tool call that would ask
    #[arg(long, value_enum, default_value_t, value_name = "ANSWER")]
    permission_handle: PermissionHandle,
}

pub fn run(call: &Invocation, args: RunArgs) -> Result<()> {
    if args.prompt.is_empty() && !call.names_session() {
        return Err(misuse(
            "there is no prompt",
            "give one, or `-` to read it from stdin; `shuvarie -c run` continues a cut turn",
        ));
    }
    let command = if args.prompt.is_empty() { Continue.into() } else { prompt(&args.prompt)?.into() };
    let mut host = if args.transient { transient(call)? } else { call.conversation()? };
    if args.options != OptionFlags::default() {
        host.prepare(OptionChange::Set { model: None, flags: Box::new(args.options) })?;
    }
    let printer = Printer::new(call.flags.json, args.permissions.permission_handle).printing_only_the_answer(args.last);
    // Stdin may be a loop's, or never close, so it is not read unasked. What writes to it may be slow to start.
    let reads_stdin = args.prompt.iter().any(|word| word == "-");
    let has_warned = reads_stdin || warn_of_unread_input();
    let ended = turn(call, host, command, printer);
    if !has_warned {
        warn_of_unread_input();
    }
    ended
}

fn warn_of_unread_input() -> bool {
    let stdin = io::stdin();
    let is_data = rustix::fs::fstat(&stdin)
        .is_ok_and(|found| FileType::from_raw_mode(found.st_mode) != FileType::CharacterDevice);
    let has_input = is_data && rustix::io::ioctl_fionread(&stdin).is_ok_and(|bytes| bytes > 0);
    if has_input {
        output::notice("warning: what is on stdin was not sent. Add `-` to the prompt to send it.");
    }
    has_input
}

/// In `run why does grep -c count`, the flag is far more likely a word of the prompt.
pub fn refuse_flags_between_words(matches: &ArgMatches) -> Result<()> {
    let words = matches
        .indices_of("prompt")
        .into_iter()
        .flatten()
        .zip(matches.get_many::<String>("prompt").into_iter().flatten());
    let places: Vec<(usize, &String)> = words.collect();
    let typed = places.iter().position(|(_, word)| *word != "-").zip(places.iter().rposition(|(_, word)| *word != "-"));
    if typed.is_some_and(|(first, last)| places[last].0 - places[first].0 != last - first) {
        return Err(misuse(
            "a flag stands between the words of the prompt, so nothing was sent",
            "put the prompt in quotes, or the flags before it",
        ));
    }
    Ok(())
}

pub fn replay(call: &Invocation, args: ReplayArgs) -> Result<()> {
    turn(
        call,
        call.resumed(false)?,
        Replay { model: call.flags.model.clone(), files: args.files }.into(),
        Printer::new(call.flags.json, args.permissions.permission_handle),
    )
}

pub fn try_ways(call: &Invocation, args: TryArgs) -> Result<()> {
    match args.prompt.is_empty() {
        true if args.flags == try_ways::Flags::default() => return call.ask(try_ways::LastTable),
        true => return Err(misuse("there is no prompt", "give one, or `-` to read it from stdin")),
        false => {}
    }
    let SendPrompt { text, piped, .. } = prompt(&args.prompt)?;
    let host = call.conversation()?;
    warn(&host);
    let printer = Printer::new(call.flags.json, args.permissions.permission_handle);
    let command = try_ways::TryWays { flags: args.flags, prompt: SendPrompt { piped, ..SendPrompt::new(text) } };
    driver::drive(host, command.into(), printer, |outcome, _, _| call.show(outcome?))
}

fn warn(host: &Host) {
    host.warnings().iter().for_each(|warning| output::notice(format!("warning: {warning}")));
}

fn prompt(words: &[String]) -> Result<SendPrompt> {
    let typed: Vec<&str> = words.iter().map(String::as_str).filter(|word| *word != "-").collect();
    let mut piped = None;
    if typed.len() < words.len() {
        let text = files::text_of(io::stdin(), limits::NODE_BYTES).context("cannot take the prompt from stdin")?;
        piped = Some(text.trim_end().to_owned());
    }
    Ok(SendPrompt { text: typed.join(" "), piped, enclosed: Vec::new() })
}

/// A host in memory, on a copy of the named session if there is one.
fn transient(call: &Invocation) -> Result<Host> {
    let session = call.names_session().then(|| call.view()).transpose()?;
    call.with_model(call.host().in_memory(session.as_ref())?)
}

fn turn(call: &Invocation, host: Host, command: Command, printer: Printer) -> Result<()> {
    warn(&host);

    driver::drive(host, command, printer, |outcome, status, printer| end(call, outcome, status, printer))
}

/// Says how the turn ended, and how to go on.
fn end(call: &Invocation, outcome: Result<Outcome>, held: &Status, mut printer: Printer) -> Result<()> {
    let outcome = match outcome {
        Err(error) if error.is::<Unsendable>() => return Err(error),
        Err(error) => Err(error),
        Ok(Outcome { detail: Detail::Turn(end), .. }) => Ok(end),
        Ok(mut refused) => Err(refused.failures.pop().context("the turn never began")?),
    };
    printer.end_line();
    let (status, reason) = match &outcome {
        Ok(TurnEnd::Complete) => ("complete", None),
        Ok(TurnEnd::Interrupted) => ("interrupted", None),
        Ok(TurnEnd::Stopped(why)) => ("stopped", Some(why.to_string())),
        Ok(TurnEnd::Paused(why)) => ("stopped", Some(why.clone())),
        Err(error) => ("failed", Some(explain(error).message)),
    };
    if outcome.is_err() {
        printer.emit("error", json!({ "message": reason }));
    }
    printer.end(json!({ "status": status, "reason": reason }));
    if let Some(error) = printer.broken.take() {
        return Err(error.into());
    }

    let is_gone = outcome.as_ref().is_err_and(|error| matches!(error.downcast_ref(), Some(Error::Replaced(_))));
    let is_stored = !is_gone && held.session.as_ref().is_some_and(|session| session.is_stored);
    let resume = printer.session().filter(|_| is_stored).map(|id| describe::resume_command(id, &call.workspace));
    let mut error = match outcome {
        Ok(TurnEnd::Interrupted) => explain(&failure("the turn was interrupted", "")),
        Ok(TurnEnd::Paused(why)) => explain(&failure(format!("the turn was paused: {why}"), "")),
        Ok(end) => {
            if let TurnEnd::Stopped(why) = end {
                output::notice(format!("The reply stopped early: {why}."));
            }
            if let Some(resume) = resume {
                output::notice(format!("Resume with: {resume}"));
            }
            return Ok(());
        }
        Err(error) => explain(&error),
    };
    let saved = resume.filter(|_| error.exit != Exit::InUse);
    let saved = saved.map(|resume| {
        format!("The turn is saved as far as it got; `{resume} run` continues it.\nResume with: {resume}")
    });
    let lines: Vec<String> = error.hint.take().into_iter().chain(saved).filter(|line| !line.is_empty()).collect();
    Err(Explained { hint: (!lines.is_empty()).then(|| lines.join("\n")), ..error }.into())
}
