//! `run` and `replay`: one turn, streamed to stdout.

use std::io;

use anyhow::{Context, Result};
use serde_json::json;
use shuvarie::formats::{self, ExportOptions, ImportOptions, Importer, Source};
use shuvarie::{Error, Store, limits};

use super::printer::{PermissionHandle, Printer};
use super::{Invocation, output};
use crate::actions::describe;
use crate::agent::{Chat, TurnEnd};
use crate::explain::{Exit, Explained, explain, failure, misuse};
use crate::files;

/// Run one turn, and print the reply as it is written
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
    #[command(flatten)]
    permissions: Permissions,
}

/// Fork before the last prompt, and run it again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie replay
  shuvarie replay -m ollama/qwen3  the same prompt for another model, this once")]
pub struct ReplayArgs {
    #[command(flatten)]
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
    let text = (!args.prompt.is_empty()).then(|| prompt_text(&args.prompt)).transpose()?;
    let mut chat = if args.transient { transient(call)? } else { call.conversation()? };
    let prompt = text.map(|text| chat.compose(&text, &args.prompt.join(" "))).transpose()?;
    turn(call, &mut chat, args.permissions, |chat, printer| match prompt {
        Some(prompt) => chat.send(prompt, printer),
        None => chat.continue_turn(printer),
    })
}

pub fn replay(call: &Invocation, args: ReplayArgs) -> Result<()> {
    turn(call, &mut call.chat()?, args.permissions, |chat, printer| chat.replay(printer))
}

fn prompt_text(words: &[String]) -> Result<String> {
    let typed = words.iter().filter(|word| *word != "-").cloned().collect::<Vec<_>>().join(" ");
    if !words.iter().any(|word| word == "-") {
        return Ok(typed);
    }
    let piped = files::text_of(io::stdin(), limits::NODE_BYTES).context("cannot take the prompt from stdin")?;
    Ok(if typed.is_empty() { piped.trim_end().to_owned() } else { format!("{typed}\n\n{}", piped.trim_end()) })
}

/// A chat in memory, on a copy of the named session if there is one.
fn transient(call: &Invocation) -> Result<Chat> {
    let memory = Store::in_memory()?;
    let mut chat = Chat::new(call.workspace.clone()).with_store(memory.clone());
    if call.names_session() {
        let (session, mut snapshot) = (call.view()?, Vec::new());
        formats::export(&session, &mut snapshot, &ExportOptions::default())?;
        let source = Source::from_reader("the session", snapshot.as_slice())?;
        Importer::new(&memory, &ImportOptions::default())
            .import(source, |_, _| {})
            .into_iter()
            .try_for_each(|copied| copied.map(drop))?;
        chat.resume(session.id(), false)?;
    }
    call.with_model(chat)
}

fn turn(
    call: &Invocation,
    chat: &mut Chat,
    permissions: Permissions,
    take: impl FnOnce(&mut Chat, &mut Printer) -> Result<TurnEnd>,
) -> Result<()> {
    chat.warnings().iter().for_each(|warning| output::notice(format!("warning: {warning}")));
    let mut printer = Printer::new(call.flags.json, permissions.permission_handle)?;
    let outcome = take(chat, &mut printer);
    printer.end_line();
    let (status, reason) = match &outcome {
        Ok(TurnEnd::Complete) => ("complete", None),
        Ok(TurnEnd::Interrupted) => ("interrupted", None),
        Ok(TurnEnd::Stopped(why)) => ("stopped", Some(why.clone())),
        Err(error) => ("failed", Some(explain(error).message)),
    };
    if outcome.is_err() {
        printer.emit("error", || json!({ "message": reason }));
    }
    printer.emit("end", || json!({ "status": status, "reason": reason }));
    if let Some(error) = printer.broken.take() {
        return Err(error.into());
    }

    let is_gone = outcome.as_ref().is_err_and(|error| matches!(error.downcast_ref(), Some(Error::Replaced(_))));
    let is_stored = !is_gone && chat.session().is_some_and(|session| session.store().path().is_some());
    let resume = printer.session().filter(|_| is_stored).map(|id| describe::resume_command(id, &call.workspace));
    let mut error = match outcome {
        Ok(TurnEnd::Interrupted) => explain(&failure("the turn was interrupted", "")),
        Ok(end) => {
            if let TurnEnd::Stopped(why) = end {
                output::notice(format!("The reply stopped early: {why}."));
            }
            resume.into_iter().for_each(|resume| output::notice(format!("Resume with: {resume}")));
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
