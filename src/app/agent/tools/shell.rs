//! `run_shell`.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Deserialize;
use shuvarie::{ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::output::Printed;
use super::supervisor::Minded;
use super::{Plan, Progress, ToolContext, parse};
use crate::agent::permissions::command_line::CommandLine;
use crate::agent::permissions::{Access, Need};

const USUAL_TIMEOUT_SECONDS: f64 = 120.0;
const LONGEST_TIMEOUT_SECONDS: f64 = 86_400.0;
/// How often the command and the interrupt are looked at, and output is passed on.
const TICK: Duration = Duration::from_millis(15);
/// After the shell has gone, how long its last output may take. Something it left running may hold the pipe for ever.
const LAST_WORDS: Duration = Duration::from_millis(200);

pub const RUN_SHELL: BuiltIn = BuiltIn {
    name: "run_shell",
    description: "Run a shell command in the work folder, with no input.",
    parameters: &[("command", "string", ""), ("timeout_secs", "integer", "Default 120")],
    required: 1,
    plan: |arguments, context| {
        let Arguments { command, timeout_secs } = parse(arguments)?;
        let seconds = timeout_secs.filter(|seconds| *seconds > 0.0).unwrap_or(USUAL_TIMEOUT_SECONDS);
        let timeout = Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT_SECONDS));
        context.refuse_mask("", &command)?;
        let needs = needs(&command, context);
        let subject = command.clone();
        let action =
            Box::new(move |context: &ToolContext, progress: Progress| run(&command, timeout, context, progress));
        Ok(Plan { access: Access::Run, needs, subject, diff: None, remark: None, action })
    },
};

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout_secs: Option<f64>,
}

fn needs(command: &str, context: &ToolContext) -> Vec<Need> {
    let line = CommandLine::parse(command);
    // A tilde that is left here was quoted, and is no home folder.
    let plain = |file: &String| if file.starts_with('~') { format!("./{file}") } else { file.clone() };
    let reads = line.reads.iter().map(|file| context.to_read(plain(file)).map(Need::Read));
    let writes = line.writes.iter().map(|file| context.to_write(&plain(file)).map(Need::Write));
    let mut needs: Vec<Need> = reads.chain(writes).map(|need| need.unwrap_or(Need::RunAnything)).collect();
    // What a program opens cannot be told, but a secret file that it is handed by name is meant to be read.
    let words = line.commands.iter().chain(&line.inner).flat_map(|words| words.iter().skip(1)).flatten();
    let named = words.filter_map(|word| context.to_read(plain(word)).ok());
    needs.extend(named.filter(|file| file.is_secret && file.real.is_file()).map(Need::Read));
    // Where only the shell can tell which program runs, it may be any.
    if line.is_obscure || line.commands.iter().any(|words| words.first().is_none_or(Option::is_none)) {
        needs.push(Need::RunAnything);
    }
    needs.splice(..0, line.commands.into_iter().map(Need::Run));
    needs.extend(line.inner.into_iter().map(Need::RunInside));
    needs
}

fn run(command: &str, timeout: Duration, context: &ToolContext, progress: Progress) -> Result<ToolResult> {
    let workspace = &context.workspace;
    let variables = workspace.variables_for_programs();
    let known = context.seen.unchanged(workspace);
    let mut command = Minded::start(command, workspace.dir(), variables).context("the shell cannot be started")?;

    let started = Instant::now();
    let mut printed = Printed::new(context.output_limit(), workspace.secrets().clone());
    let mut is_saved = true;
    let (status, remark) = loop {
        let is_open = collect(&mut command, &mut printed)?;
        if let Some(news) = printed.news() {
            is_saved = progress(news);
        }
        if let Some(status) = command.status().context("the command's end was not seen")? {
            break describe(status);
        }
        let is_late = started.elapsed() > timeout;
        if is_late || context.interrupt.is_fired() || !is_saved {
            command.kill();
            let timed_out = format!("[Timed out after {} seconds.]", timeout.as_secs_f64());
            break (ToolStatus::Killed, if is_late { timed_out } else { String::new() });
        }
        if !is_open {
            std::thread::sleep(TICK / 10);
        }
    };
    let ended = Instant::now();
    while collect(&mut command, &mut printed)? && ended.elapsed() < LAST_WORDS {}

    let mut text = printed.into_text();
    if !remark.is_empty() && !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let mut result = ToolResult::new(status, text + &remark);
    context.seen.follow_own_changes(known, workspace, &mut result);
    Ok(result)
}

fn describe(status: ExitStatus) -> (ToolStatus, String) {
    match (status.code(), status.signal()) {
        (Some(0), _) => (ToolStatus::Ok, String::new()),
        (Some(code), _) => (ToolStatus::Error, format!("[Exit code {code}.]")),
        (None, signal) => (ToolStatus::Error, format!("[Ended by signal {}.]", signal.unwrap_or_default())),
    }
}

/// Takes what is printed during one tick. Returns whether more may come.
fn collect(command: &mut Minded, printed: &mut Printed) -> Result<bool> {
    let until = Instant::now() + TICK;
    let mut buffer = [0; 64 << 10];
    while let Some(left) = until.checked_duration_since(Instant::now()) {
        let waited = poll(&mut [PollFd::new(&command.output, PollFlags::IN)], Some(&Timespec::try_from(left)?));
        // A signal counts as a wait that ran out.
        if waited.unwrap_or(0) > 0 {
            match command.output.read(&mut buffer)? {
                0 => return Ok(false),
                count => printed.add(&buffer[..count]),
            }
        }
    }
    Ok(true)
}
