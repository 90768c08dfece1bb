//! `run_shell`.

use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Deserialize;
use shuvarie::{ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::{Plan, Progress, ToolContext, parse};
use crate::agent::commands::output::Printed;
use crate::agent::commands::{self, Running, with_line};
use crate::agent::permissions::command_line::{CommandLine, Word};
use crate::agent::permissions::{Access, Mode, Need};
use crate::display;
use crate::file_access::Kind;
use crate::sandbox::Slot;

pub const OUTSIDE: &str = "outside";
const USUAL_TIMEOUT_SECONDS: f64 = 120.0;
const LONGEST_TIMEOUT_SECONDS: f64 = 86_400.0;
/// Each `cd` may fail, which doubles the folders that a line can be in.
const MOST_FOLDERS: usize = 32;
const WAY_OUTSIDE: &str = "[If the sandbox was in its way, `outside` asks to leave it. Part of it may have run.]";

pub const RUN_SHELL: BuiltIn = BuiltIn {
    name: "run_shell",
    description: "Run a shell command in the work folder, with no input.",
    parameters: &[
        ("command", "string", ""),
        ("timeout_secs", "integer", "Default 120"),
        ("background", "boolean", "Start it as a job"),
        (
            OUTSIDE,
            "string",
            "Why it has to leave the sandbox, which has no network and writes only in the project, not to .git",
        ),
    ],
    required: 1,
    plan: |arguments, context| {
        let arguments: Arguments = parse(arguments)?;
        context.refuse_mask("", &arguments.command)?;
        let outside = arguments.outside.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        let is_in_mode = context.setup.permissions.mode() == Mode::Sandbox && context.caller.is_some();
        let is_sandboxed = match context.setup.sandbox {
            Slot::Fixed(_) if outside.is_some() => bail!("an attempt cannot leave its sandbox, so nothing was run"),
            Slot::Fixed(_) => true,
            Slot::OnDemand(_) => is_in_mode && outside.is_none(),
        };
        let remark = outside.filter(|_| is_in_mode).map(|reason| {
            format!(
                "It would run outside the sandbox. The model says: {}",
                display::shorten(&display::clean_line(reason), 300)
            )
        });
        let access = if is_sandboxed { Access::RunSandboxed } else { Access::Run };
        let (needs, subject) = (needs(&arguments.command, context), arguments.command.clone());
        let action =
            Box::new(move |context: &ToolContext, progress: Progress| run(&arguments, is_sandboxed, context, progress));
        Ok(Plan { remark, ..Plan::new(access, needs, subject, action) })
    },
};

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout_secs: Option<f64>,
    #[serde(default)]
    background: bool,
    outside: Option<String>,
}

/// How long a call that gives these seconds, or none, may wait.
pub(super) fn timeout(seconds: Option<f64>) -> Duration {
    Duration::from_secs_f64(
        seconds.filter(|seconds| *seconds > 0.0).unwrap_or(USUAL_TIMEOUT_SECONDS).min(LONGEST_TIMEOUT_SECONDS),
    )
}

fn needs(command: &str, context: &ToolContext) -> Vec<Need> {
    let line = CommandLine::parse(command);
    let mut needs = Vec::new();
    let mut folders = vec![context.workspace().dir().to_owned()];
    for words in &line.commands {
        let entered = enters_project_folder(words, &folders, context);
        needs.push(if entered.is_some() { Need::RunInside(words.clone()) } else { Need::Run(words.clone()) });
        folders.extend(entered.into_iter().flatten());
    }

    // A tilde that is left here was quoted, and is no home folder.
    let plain = |file: &String| if file.starts_with('~') { format!("./{file}") } else { file.clone() };
    let reads = line.reads.iter().map(|file| context.to_read(plain(file)).map(Need::Read));
    let writes = line.writes.iter().map(|file| context.to_write(&plain(file)).map(Need::Write));
    needs.extend(reads.chain(writes).map(|need| need.unwrap_or(Need::RunAnything)));
    // What a program opens cannot be told, but a secret file that it is handed by name is meant to be read.
    let words = line.commands.iter().chain(&line.inner).flat_map(|words| words.iter().skip(1)).flatten();
    let named =
        words.flat_map(|word| folders.iter().filter_map(|folder| context.to_read(folder.join(plain(word))).ok()));
    let is_file = |path: &Path| context.workspace().access().kind(path) == Some(Kind::File);
    needs.extend(named.filter(|file| file.is_secret && is_file(&file.real)).map(Need::Read));
    // Where only the shell can tell which program runs, it may be any.
    if line.is_obscure || line.commands.iter().any(|words| words.first().is_none_or(Option::is_none)) {
        needs.push(Need::RunAnything);
    }
    needs.extend(line.inner.into_iter().map(Need::RunInside));
    needs
}

/// If `words` are a `cd` that stays in the project from each of `folders`, where it leads.
fn enters_project_folder(words: &[Word], folders: &[PathBuf], context: &ToolContext) -> Option<Vec<PathBuf>> {
    let [Some(program), Some(named)] = words else { return None };
    if program != "cd" || named.starts_with(['-', '~']) || folders.len() > MOST_FOLDERS {
        return None;
    }
    let (access, project) = (context.workspace().access(), context.workspace().project());
    let enter = |from: &PathBuf| {
        let mut entered = PathBuf::new();
        for step in from.join(named).components() {
            if step == Component::ParentDir { _ = entered.pop() } else { entered.push(step) }
        }
        // Past a link the shell and the disk differ on `..`. And git would obey a repository that came as files.
        let is_plain = access.real_path(&from.join(named)).is_ok_and(|real| real == entered);
        let mut inside = entered.ancestors().take_while(|folder| folder.starts_with(project));
        (is_plain
            && entered.starts_with(project)
            && !inside.any(|folder| access.kind(&folder.join("HEAD")) == Some(Kind::File)))
        .then_some(entered)
    };
    folders.iter().map(enter).collect()
}

fn run(arguments: &Arguments, is_sandboxed: bool, context: &ToolContext, progress: Progress) -> Result<ToolResult> {
    let (workspace, jobs) = (context.workspace(), &context.setup.jobs);
    let sandbox = is_sandboxed.then(|| context.setup.sandbox.get(workspace)).transpose()?;
    let start = || Running::start(&arguments.command, workspace, sandbox.clone());
    if arguments.background {
        jobs.ensure_room()?;
        let id = jobs.add(&arguments.command, start()?, workspace.secrets())?;
        return Ok(ToolResult::new(ToolStatus::Ok, format!("Started job {id}. You will be told when it ends.")));
    }

    let known = context.seen.unchanged(workspace);
    let (mut running, foreground) = (start()?, jobs.in_foreground());
    let (started, timeout) = (Instant::now(), timeout(arguments.timeout_secs));
    let mut printed = Printed::new(context.output_limit(), workspace.secrets().clone());
    let status = running.follow(&mut printed, |printed| {
        let is_saved = printed.news().is_none_or(&mut *progress);
        is_saved && started.elapsed() <= timeout && !context.interrupt.is_fired() && !foreground.is_sent_away()
    })?;
    let (status, remark) = match status {
        Some(status) if status.success() => (ToolStatus::Ok, String::new()),
        Some(status) if is_sandboxed && matches!(context.setup.sandbox, Slot::OnDemand(_)) => {
            (ToolStatus::Error, format!("{WAY_OUTSIDE}\n[{}.]", commands::describe(status)))
        }
        Some(status) => (ToolStatus::Error, format!("[{}.]", commands::describe(status))),
        None if foreground.is_sent_away() => {
            let id = jobs.add(&arguments.command, running, workspace.secrets())?;
            (ToolStatus::Ok, format!("[The user sent this to the background. It goes on as job {id}.]"))
        }
        None => {
            let timed_out =
                (started.elapsed() > timeout).then(|| format!("[Timed out after {} seconds.]", timeout.as_secs_f64()));
            running.kill(|bytes| printed.add(bytes))?;
            (ToolStatus::Killed, timed_out.unwrap_or_default())
        }
    };
    let mut result = ToolResult::new(status, with_line(printed.into_text(), &remark));
    context.seen.follow_own_changes(known, workspace, &mut result);
    Ok(result)
}
