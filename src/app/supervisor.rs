//! The process between this program and a command: this program again, under a hidden argument.
//!
//! It outlives us by a moment, however we end, and so can kill a command that nothing else would stop. It adopts the
//! command's orphans, so that none escapes by starting a session of its own. And once the command has ended, it goes on
//! reading what anything left running prints, which would otherwise die of a broken pipe.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Signal, WaitOptions};

/// The hidden argument that makes this program the supervisor.
pub const ARGUMENT: &str = "--mind-command";
/// The same for an MCP server.
pub const SERVER_ARGUMENT: &str = "--mind-server";
/// How long a server has to end by itself once its input has closed.
const SERVER_GRACE: Duration = Duration::from_millis(300);
/// A process can start another while it is being killed.
const MOST_KILLING_ROUNDS: usize = 50;

/// The shell gets the command from this variable, so that a search of the processes' arguments does not find it.
const COMMAND_VARIABLE: &str = "SHUVARIE_COMMAND";
/// Linux passes no longer variable on.
pub const LONGEST_COMMAND_BYTES: usize = 120 << 10;
/// How often a command is looked at, and its output passed on.
pub const TICK: Duration = Duration::from_millis(15);

/// A command that is under way. Dropping this before the command has ended kills all of it.
pub struct Minded {
    /// Unless it is in a sandbox.
    supervisor: Option<Child>,
    /// The supervisor reads the command here and writes the shell's status. It kills the command if this closes first.
    line: UnixStream,
    /// Both of the command's streams, in the order they were written.
    output: PipeReader,
}

/// A supervisor's stdin, stdout and stderr: the line, and the writing and the reading end of the output.
pub type Streams = [OwnedFd; 3];

/// The supervisor, ready to start.
pub fn command(streams: Streams, folder: &Path) -> io::Result<Command> {
    let [line, printed, output] = streams;
    let mut supervisor = Command::new(own_program()?);
    // Under another name, so that killing this program by name leaves the supervisor to do its job.
    supervisor.arg0("command-supervisor").arg(ARGUMENT).current_dir(folder).stdin(line).stdout(printed).stderr(output);
    Ok(supervisor)
}

impl Minded {
    /// `spawn` starts the [supervisor](command).
    pub fn start(command: &str, spawn: impl FnOnce(Streams) -> io::Result<Option<Child>>) -> io::Result<Self> {
        let (output, printed) = io::pipe()?;
        let (mut line, their_line) = UnixStream::pair()?;
        let supervisor = spawn([their_line.into(), printed.into(), output.try_clone()?.into()])?;
        line.write_all(&[&(command.len() as u32).to_le_bytes(), command.as_bytes()].concat())?;
        line.set_nonblocking(true)?;
        Ok(Self { supervisor, line, output })
    }

    /// Has dropping this also kill what the command leaves running when it ends.
    pub fn keep_nothing_running(&mut self) -> io::Result<()> {
        self.line.write_all(&[1])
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
        match self.line.read_exact(&mut status) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            read => read.map(|()| Some(ExitStatus::from_raw(i32::from_le_bytes(status)))),
        }
    }

    /// Has the supervisor kill the command with all that it started. The output ends when they have gone.
    pub fn kill(&self) {
        // It may have ended by itself just now.
        let _ = self.line.shutdown(std::net::Shutdown::Both);
    }
}

impl Drop for Minded {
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

/// The supervisor's `main`.
pub fn serve() -> io::Result<()> {
    stand_apart()?;
    let mut line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut output = File::from(io::stderr().as_fd().try_clone_to_owned()?);

    let mut shell = Command::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" });
    let mut length = [0; 4];
    line.read_exact(&mut length)?;
    let mut command = vec![0; u32::from_le_bytes(length) as usize];
    line.read_exact(&mut command)?;
    shell.env(COMMAND_VARIABLE, OsStr::from_bytes(&command));
    shell.arg("-c").arg(format!("eval \"unset {COMMAND_VARIABLE}; ${COMMAND_VARIABLE}\""));
    shell.process_group(0).stdin(Stdio::null()).stderr(io::stdout());
    let shell = Pid::from_child(&shell.spawn()?);
    rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?;

    let has_ended = Arc::new(AtomicBool::new(false));
    let ending = Arc::clone(&has_ended);
    let mut report = line.try_clone()?;
    std::thread::spawn(move || {
        while let Ok(Some((child, status))) = process::wait(WaitOptions::empty()) {
            if child == shell {
                ending.store(true, Ordering::SeqCst);
                let _nobody_listens = report.write_all(&status.as_raw().to_le_bytes());
            }
        }
    });

    let mut said = Vec::new();
    let _closed = line.read_to_end(&mut said);
    if has_ended.load(Ordering::SeqCst) && said.is_empty() {
        return io::copy(&mut output, &mut io::sink()).map(drop);
    }
    kill_all(shell);
    Ok(())
}

/// The `main` of a server's supervisor, whose three streams are the server's. It ends with the server, and ends the
/// server when nobody can write to it any more.
pub fn serve_server(program: &OsStr, arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    stand_apart()?;
    let server = Pid::from_child(&Command::new(program).args(arguments).process_group(0).spawn()?);
    rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?;
    std::thread::spawn(move || {
        // Only a hang-up is asked for, so this takes none of the server's input.
        while poll(&mut [PollFd::new(&io::stdin(), PollFlags::HUP)], None).is_err() {}
        std::thread::sleep(SERVER_GRACE);
        kill_all(server);
    });
    while process::wait(WaitOptions::empty())?.is_some_and(|(child, _)| child != server) {}
    kill_all(server);
    Ok(())
}

/// Away from the terminal, which the command must not reach and whose signals must not reach it.
fn stand_apart() -> io::Result<()> {
    process::setsid()?;
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    Ok(())
}

fn kill_all(group: Pid) {
    let _already_gone = process::kill_process_group(group, Signal::KILL);
    for _ in 0..MOST_KILLING_ROUNDS {
        let alive = descendants();
        if alive.is_empty() {
            break;
        }
        for child in alive {
            let _already_gone = process::kill_process(child, Signal::KILL);
        }
    }
}

/// The living processes below this one. Without Linux's `/proc` there are none to be found.
fn descendants() -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        let stat = fs::read(entry.path().join("stat")).unwrap_or_default();
        // The state and the parent follow the name, which can hold anything.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        if fields.next() != Some("Z")
            && let Some(parent) = fields.next().and_then(|parent| parent.parse().ok())
        {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = Vec::new();
    let mut ahead = vec![process::getpid().as_raw_nonzero().get()];
    while let Some(parent) = ahead.pop() {
        let below = children.remove(&parent).unwrap_or_default();
        found.extend(below.iter().copied().filter_map(Pid::from_raw));
        ahead.extend(below);
    }
    found
}
