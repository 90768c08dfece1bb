//! The process between this program and a command: this program again, under a hidden argument.
//!
//! It outlives us by a moment, however we end, and so can kill a command that nothing else would stop. It adopts the
//! command's orphans, so that none escapes by starting a session of its own. And once the command has ended, it goes on
//! reading what anything left running prints, which would otherwise die of a broken pipe.

mod process;

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub use self::process::{serve, serve_server};

/// The hidden argument that makes this program the supervisor.
pub const ARGUMENT: &str = "--supervise-command";
/// The same for an MCP server.
pub const SERVER_ARGUMENT: &str = "--supervise-server";
/// A command reaches its shell in a variable, and Linux passes no longer one on.
pub const LONGEST_COMMAND_BYTES: usize = 120 << 10;
/// How often a command is looked at, and its output passed on.
pub const TICK: Duration = Duration::from_millis(15);

/// A command that is under way. Dropping this before the command has ended kills all of it.
pub struct SupervisedCommand {
    /// Unless it is in a sandbox.
    supervisor: Option<Child>,
    /// The supervisor reads the command here and writes the shell's status. It kills the command if this closes first.
    control: UnixStream,
    /// Both of the command's streams, in the order they were written.
    output: PipeReader,
}

/// A supervisor's stdin, stdout and stderr: the control socket, and the writing and the reading end of the output.
pub type Streams = [OwnedFd; 3];

/// The supervisor, ready to start.
pub fn command(streams: Streams, folder: &Path) -> io::Result<Command> {
    let [control, printed, output] = streams;
    let mut supervisor = Command::new(own_program()?);
    // Under another name, so that killing this program by name leaves the supervisor to do its job.
    supervisor
        .arg0("command-supervisor")
        .arg(ARGUMENT)
        .current_dir(folder)
        .stdin(control)
        .stdout(printed)
        .stderr(output);
    Ok(supervisor)
}

impl SupervisedCommand {
    /// `spawn` starts the [supervisor](command).
    pub fn start(command: &str, spawn: impl FnOnce(Streams) -> io::Result<Option<Child>>) -> io::Result<Self> {
        let (output, printed) = io::pipe()?;
        let (mut control, their_control) = UnixStream::pair()?;
        let supervisor = spawn([their_control.into(), printed.into(), output.try_clone()?.into()])?;
        control.write_all(&[&(command.len() as u32).to_le_bytes(), command.as_bytes()].concat())?;
        control.set_nonblocking(true)?;
        Ok(Self { supervisor, control, output })
    }

    /// Has dropping this also kill what the command leaves running when it ends.
    pub fn keep_nothing_running(&mut self) -> io::Result<()> {
        self.control.write_all(&[1])
    }

    /// Gives `take` what is printed during one tick. Returns whether more may come.
    pub fn collect(&mut self, mut take: impl FnMut(&[u8])) -> io::Result<bool> {
        let until = Instant::now() + TICK;
        let mut buffer = [0; 64 << 10];
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            let left = Timespec::try_from(left).map_err(io::Error::other)?;
            // A signal counts as a wait that ran out.
            if poll(&mut [PollFd::new(&self.output, PollFlags::IN)], Some(&left)).unwrap_or(0) > 0 {
                match self.output.read(&mut buffer)? {
                    0 => return Ok(false),
                    count => take(&buffer[..count]),
                }
            }
        }
        Ok(true)
    }

    /// How the shell ended, once it has.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        let mut status = [0; 4];
        match self.control.read_exact(&mut status) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            read => read.map(|()| Some(ExitStatus::from_raw(i32::from_le_bytes(status)))),
        }
    }

    /// Has the supervisor kill the command with all that it started. The output ends when they have gone.
    pub fn kill(&self) {
        // It may have ended by itself just now.
        let _ = self.control.shutdown(std::net::Shutdown::Both);
    }
}

impl Drop for SupervisedCommand {
    fn drop(&mut self) {
        // It lives for as long as anything that the command left running can print.
        if let Some(mut supervisor) = self.supervisor.take() {
            std::thread::spawn(move || supervisor.wait());
        }
    }
}

/// On Linux, this works even after an upgrade has replaced the file.
pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
