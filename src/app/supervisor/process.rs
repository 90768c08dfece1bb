//! What runs in the supervisor's own process.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Pid, Signal, WaitOptions};

/// How long a server has to end by itself once its input has closed.
const SERVER_GRACE: Duration = Duration::from_millis(300);
/// A process can start another while it is being killed.
const MOST_KILLING_ROUNDS: usize = 50;
/// The shell gets the command from this variable, so that a search of the processes' arguments does not find it.
const COMMAND_VARIABLE: &str = "SHUVARIE_COMMAND";

/// The supervisor's `main`.
pub fn serve() -> io::Result<()> {
    detach_from_terminal()?;
    let mut control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut output = File::from(io::stderr().as_fd().try_clone_to_owned()?);

    let mut shell = Command::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" });
    let mut length = [0; 4];
    control.read_exact(&mut length)?;
    let mut command = vec![0; u32::from_le_bytes(length) as usize];
    control.read_exact(&mut command)?;
    shell.env(COMMAND_VARIABLE, OsStr::from_bytes(&command));
    shell.arg("-c").arg(format!("eval \"unset {COMMAND_VARIABLE}; ${COMMAND_VARIABLE}\""));
    shell.process_group(0).stdin(Stdio::null()).stderr(io::stdout());
    let shell = Pid::from_child(&shell.spawn()?);
    rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?;

    let has_ended = Arc::new(AtomicBool::new(false));
    let ending = Arc::clone(&has_ended);
    let mut report = control.try_clone()?;
    std::thread::spawn(move || {
        while let Ok(Some((child, status))) = process::wait(WaitOptions::empty()) {
            if child == shell {
                ending.store(true, Ordering::SeqCst);
                let _nobody_listens = report.write_all(&status.as_raw().to_le_bytes());
            }
        }
    });

    let mut said = Vec::new();
    let _closed = control.read_to_end(&mut said);
    if has_ended.load(Ordering::SeqCst) && said.is_empty() {
        return io::copy(&mut output, &mut io::sink()).map(drop);
    }
    kill_all(shell);
    Ok(())
}

/// The `main` of a server's supervisor, whose three streams are the server's. It ends with the server, and ends the
/// server when nobody can write to it any more.
pub fn serve_server(program: &OsStr, arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    detach_from_terminal()?;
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
fn detach_from_terminal() -> io::Result<()> {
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
