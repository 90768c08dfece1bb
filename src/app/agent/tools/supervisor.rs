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
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Pid, Signal, WaitOptions};

/// The hidden argument that makes this program the supervisor.
pub const ARGUMENT: &str = "--mind-command";
/// The same for an MCP server.
pub const SERVER_ARGUMENT: &str = "--mind-server";
/// How long a server has to end by itself once its input has closed.
const SERVER_GRACE: Duration = Duration::from_millis(300);
/// A process can start another while it is being killed.
const MOST_KILLING_ROUNDS: usize = 50;

/// A command that is under way. Dropping this before the command has ended kills all of it.
pub struct Minded {
    supervisor: Option<Child>,
    /// The supervisor writes the shell's status here, and kills the command if this closes first.
    line: UnixStream,
    /// Both of the command's streams, in the order they were written.
    pub output: PipeReader,
}

impl Minded {
    pub fn start<'a>(
        command: &str,
        folder: &Path,
        variables: impl Iterator<Item = (&'a OsStr, &'a OsStr)>,
    ) -> io::Result<Self> {
        let (output, printed) = io::pipe()?;
        let (line, their_line) = UnixStream::pair()?;
        line.set_nonblocking(true)?;
        let mut supervisor = Command::new(own_program()?);
        // Under another name, so that killing this program by name leaves the supervisor to do its job.
        supervisor.arg0("command-supervisor").args([ARGUMENT, command]).current_dir(folder).env_clear().envs(variables);
        supervisor.stdin(OwnedFd::from(their_line)).stdout(printed).stderr(output.try_clone()?);
        Ok(Self { supervisor: Some(supervisor.spawn()?), line, output })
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

/// The supervisor's `main`. Its stdin is the line, its stdout the output's writing end, and its stderr the reading end.
pub fn serve(command: &OsStr) -> io::Result<()> {
    stand_apart()?;
    let mut line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut output = File::from(io::stderr().as_fd().try_clone_to_owned()?);

    let mut shell = Command::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" });
    shell.arg("-c").arg(command).process_group(0).stdin(Stdio::null()).stderr(io::stdout());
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

    let _closed = line.read(&mut [0]);
    if has_ended.load(Ordering::SeqCst) {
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
        // Only a hang-up is reported, so this takes none of the server's input.
        while poll(&mut [PollFd::new(&io::stdin(), PollFlags::empty())], None).is_err() {}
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
