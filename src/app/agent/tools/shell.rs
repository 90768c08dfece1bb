//! `run_shell`. A command runs in a session of its own, so it cannot reach the terminal and all of it can be killed.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use process_wrap::std::{CommandWrap, ProcessSession};
use serde::Deserialize;
use shuvarie::{ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::{Bench, Intent, Progress, parse};
use crate::agent::permissions::Access;
use crate::display;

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
    plan: |arguments, _| {
        let Arguments { command, timeout_secs } = parse(arguments)?;
        let seconds = timeout_secs.filter(|seconds| *seconds > 0.0).unwrap_or(USUAL_TIMEOUT_SECONDS);
        let timeout = Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT_SECONDS));
        let subject = command.clone();
        let action = Box::new(move |bench: &Bench, progress: Progress| run(&command, timeout, bench, progress));
        Ok(Intent { access: Access::Run, outside: false, subject, diff: None, action })
    },
};

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout_secs: Option<f64>,
}

fn run(command: &str, timeout: Duration, bench: &Bench, progress: Progress) -> Result<ToolResult> {
    // One pipe for both streams keeps their lines in the order they were printed.
    let (pipe, stdout) = io::pipe()?;
    let stderr = stdout.try_clone()?;
    let is_key = |name: &str, value: &str| {
        bench.workspace.config().connections.is_key_variable(name) || bench.workspace.secrets().is_key(value)
    };
    let variables = bench
        .workspace
        .environment()
        .variables()
        .filter(|(name, value)| !is_key(&name.to_string_lossy(), &value.to_string_lossy()));
    let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
    let mut child = CommandWrap::with_new(shell, |shell| {
        shell.arg("-c").arg(command).current_dir(bench.workspace.dir()).env_clear().envs(variables);
        shell.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
    })
    .wrap(ProcessSession)
    .spawn()
    .context("the shell cannot be started")?;
    // The command is under way, so it goes on without one if need be.
    let mut minder = Minder::of(child.id()).ok();

    let (printed, started) = (read_in_background(pipe), Instant::now());
    let mut output = Output::new(bench.output_limit());
    let (mut ending, mut is_saved): (Option<(ToolStatus, String, Instant)>, bool) = (None, true);
    loop {
        let is_open = output.collect(&printed);
        if let Some(lines) = output.new_lines().filter(|_| is_saved) {
            is_saved = progress(bench.workspace.secrets().mask(lines).into_owned());
        }
        match &ending {
            Some((_, _, at)) if !is_open || at.elapsed() > LAST_WORDS => break,
            Some(_) => continue,
            None => {}
        }
        let ended = if let Some(status) = child.try_wait()? {
            match (status.code(), status.signal()) {
                (Some(0), _) => (ToolStatus::Ok, String::new()),
                (Some(code), _) => (ToolStatus::Error, format!("[Exit code {code}.]")),
                (None, signal) => (ToolStatus::Error, format!("[Ended by signal {}.]", signal.unwrap_or_default())),
            }
        } else if started.elapsed() > timeout || bench.interrupt.is_fired() || !is_saved {
            minder.take().into_iter().for_each(Minder::kill_command);
            // It may have ended by itself just now.
            let _already_gone = child.kill();
            let timed_out = format!("[Timed out after {} seconds.]", timeout.as_secs_f64());
            (ToolStatus::Killed, if started.elapsed() > timeout { timed_out } else { String::new() })
        } else {
            if !is_open {
                std::thread::sleep(TICK / 10);
            }
            continue;
        };
        ending = Some((ended.0, ended.1, Instant::now()));
    }
    let (status, remark, _) = ending.context("the command's end was not seen")?;
    let mut text = output.into_text();
    if !remark.is_empty() && !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    Ok(ToolResult::new(status, text + &remark))
}

/// A process that kills all of a command if this program dies first. Nothing else would then stop it at its timeout,
/// or keep it from running beside the call that the model makes again.
struct Minder(Child);

impl Minder {
    fn of(session: u32) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        // Its input ends when we do, however that comes about. Programs such as `timeout` leave the group, but stay
        // in the session.
        let script = r#"read _; kill -s KILL -- "-$0"; pkill -KILL -s "$0""#;
        shell.args(["-c", script, &session.to_string()]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn kill_command(mut self) {
        // Waiting closes its input.
        let _ = self.0.wait();
    }
}

impl Drop for Minder {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Goes on draining the pipe after nobody listens, so that a server which the command left running is not broken.
fn read_in_background(mut pipe: io::PipeReader) -> Receiver<Vec<u8>> {
    let (sender, printed) = sync_channel(64);
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = pipe.read(&mut buffer) {
            let _nobody_listens = sender.send(buffer[..count].to_vec());
        }
    });
    printed
}

/// What a command printed: all of it, or past the limit its start and its end.
struct Output {
    half: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: u64,
    /// How much of `start` has been passed on.
    shown: usize,
}

impl Output {
    fn new(limit: usize) -> Self {
        Self { half: limit / 2, start: Vec::new(), end: VecDeque::new(), dropped: 0, shown: 0 }
    }

    /// Takes what is printed during one tick. Returns whether more may come.
    fn collect(&mut self, printed: &Receiver<Vec<u8>>) -> bool {
        let until = Instant::now() + TICK;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            let bytes = match printed.recv_timeout(left) {
                Ok(bytes) => bytes,
                Err(error) => return error == RecvTimeoutError::Timeout,
            };
            let (first, rest) = bytes.split_at(bytes.len().min(self.half - self.start.len()));
            self.start.extend(first);
            self.end.extend(rest);
            self.dropped += self.end.drain(..self.end.len().saturating_sub(self.half)).len() as u64;
        }
        true
    }

    /// Whole lines only, so that neither a character nor a key is split between two pieces.
    fn new_lines(&mut self) -> Option<String> {
        let fresh = &self.start[self.shown..];
        let lines = &fresh[..=fresh.iter().rposition(|byte| *byte == b'\n')?];
        self.shown += lines.len();
        Some(String::from_utf8_lossy(lines).into_owned())
    }

    fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.start.extend(format!("\n[{} of output were not kept here.]\n", display::size(self.dropped)).bytes());
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}
