//! Running shell commands, for a tool call, as a background job or as an attempt's check.

pub mod jobs;
pub mod output;
mod screen;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use self::output::Printed;
use crate::sandbox::Sandbox;
use crate::supervisor::{self, LONGEST_COMMAND_BYTES, SupervisedCommand, TICK};
use crate::workspace::Workspace;

/// After the shell has gone, how long its last output may take. Something it left running may hold the pipe for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

/// A command that is under way. Dropping it before its end kills all that it started.
pub struct Running {
    minded: SupervisedCommand,
    /// Which has to last as long as the command.
    _sandbox: Option<Arc<Sandbox>>,
}

impl Running {
    pub fn start(command: &str, workspace: &Workspace, sandbox: Option<Arc<Sandbox>>) -> Result<Self> {
        if command.len() > LONGEST_COMMAND_BYTES || command.contains('\0') {
            bail!("a command cannot hold NUL, or more than {} KiB; write it to a file", LONGEST_COMMAND_BYTES >> 10);
        }
        let minded = match &sandbox {
            Some(sandbox) => sandbox.run(command, workspace.dir()),
            None => SupervisedCommand::start(command, |streams| {
                let mut supervisor = supervisor::command(streams, workspace.dir())?;
                supervisor.env_clear().envs(workspace.variables_for_commands()).spawn().map(Some)
            }),
        };
        Ok(Self { minded: minded.context("the shell cannot be started")?, _sandbox: sandbox })
    }

    /// Has what it leaves running be killed too, when this is dropped or killed.
    pub fn keep_nothing_running(&mut self) -> Result<()> {
        Ok(self.minded.keep_nothing_running()?)
    }

    /// Adds its output to `printed` until it ends, or until `goes_on`, which is asked at each tick, says no. Then there
    /// is no status, and it is still running.
    pub fn follow(
        &mut self,
        printed: &mut Printed,
        mut goes_on: impl FnMut(&mut Printed) -> bool,
    ) -> Result<Option<ExitStatus>> {
        loop {
            let is_open = self.minded.collect(|bytes| printed.add(bytes))?;
            let is_wanted = goes_on(printed);
            if let Some(status) = self.minded.status().context("the command's end was not seen")? {
                return self.drain_output(|bytes| printed.add(bytes)).map(|()| Some(status));
            }
            if !is_wanted {
                return Ok(None);
            }
            if !is_open {
                std::thread::sleep(TICK / 30);
            }
        }
    }

    /// Kills all of it, and gives `take` what it had still printed.
    pub fn kill(mut self, take: impl FnMut(&[u8])) -> Result<()> {
        self.minded.kill();
        self.drain_output(take)
    }

    fn drain_output(&mut self, mut take: impl FnMut(&[u8])) -> Result<()> {
        let ended = Instant::now();
        while self.minded.collect(&mut take)? && ended.elapsed() < DRAIN_TIMEOUT {}
        Ok(())
    }
}

/// As in `Exit code 1`.
pub fn describe(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("Exit code {code}"),
        None => format!("Ended by signal {}", status.signal().unwrap_or_default()),
    }
}

/// `text`, with `line` on a line of its own after it.
pub fn with_line(text: String, line: &str) -> String {
    let gap = if line.is_empty() || text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    text + gap + line
}
