//! Process 1 of a sandbox: this program again, under a hidden argument. It starts commands, and serves the file tools.

use std::io::{self, BufWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{PoisonError, RwLock};

use rustix::process::{self, WaitOptions};
use serde::Serialize;
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;

use super::wire::{self, Answer, Request};
use crate::file_access::{Direct, FileAccess};
use crate::supervisor;

pub const ARGUMENT: &str = "--serve-sandbox";

/// Held to read by whoever may wait for a child of its own, so that the reaper does not take that child's status.
static CHILDREN: RwLock<()> = RwLock::new(());

/// Its stdin is the control socket. Returns when that closes.
pub fn serve() -> io::Result<()> {
    refuse_outside_sockets();
    let mut deaths = Signals::new([SIGCHLD])?;
    std::thread::spawn(move || {
        for _ in &mut deaths {
            let _reaping = CHILDREN.write().unwrap_or_else(PoisonError::into_inner);
            while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
        }
    });
    let mut control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    control.write_all(&[0])?;
    while let Ok(mut streams) = wire::receive_handles(&control) {
        if !streams.is_empty() {
            let connection = UnixStream::from(streams.remove(0));
            // Whoever asked sees the connection close.
            let _no_thread = std::thread::Builder::new().spawn(move || answer(connection, streams));
        }
    }
    Ok(())
}

fn answer(mut connection: UnixStream, streams: Vec<OwnedFd>) -> io::Result<()> {
    fn reply<T: Serialize>(connection: &UnixStream, result: io::Result<T>) -> io::Result<()> {
        wire::send(connection, &(result.map_err(Into::into) as Answer<T>), None)
    }
    match wire::receive(&mut connection)?.0 {
        Request::Run(folder) => {
            let _spawning = CHILDREN.read();
            let streams = streams.try_into().map_err(|_| io::Error::other("too many files are open"));
            reply(&connection, streams.and_then(|streams| supervisor::command(streams, &folder)?.spawn().map(drop)))
        }
        Request::RealPath(path) => reply(&connection, Direct.real_path(&path)),
        Request::Facts(path) => reply(&connection, Direct.facts(&path)),
        Request::LeadsToSecret(path) => reply(&connection, Ok(Direct.leads_to_secret(&path))),
        Request::Open(path) => match Direct.open(&path) {
            Ok(file) => wire::send(&connection, &Answer::Ok(()), Some(file.as_fd())),
            Err(error) => reply::<()>(&connection, Err(error)),
        },
        Request::Write(path, length) => {
            let mut bytes = vec![0; length];
            connection.read_exact(&mut bytes)?;
            reply(&connection, Direct.write(&path, &bytes))
        }
        Request::Walk { folder, depth, project } => {
            let _asking_git = CHILDREN.read();
            let entries = match Direct.walk(&folder, depth, &project) {
                Ok(entries) => entries,
                Err(error) => return reply::<()>(&connection, Err(error)),
            };
            reply(&connection, Ok(()))?;
            let mut out = BufWriter::new(connection);
            // No call could name a file whose name is not UTF-8.
            entries
                .filter_map(|entry| serde_json::to_string(&entry).ok())
                .try_for_each(|line| writeln!(out, "{line}"))?;
            out.flush()
        }
    }
}

/// A read-only mount does not stop a connection to a Unix socket. The usual ones are hidden, and with Landlock 9 this
/// refuses all that were made outside.
#[cfg(target_os = "linux")]
fn refuse_outside_sockets() {
    use landlock::{AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope};

    let restrict = || -> anyhow::Result<()> {
        // Any rule on files forbids moving them between folders, unless that is allowed.
        let rules = Ruleset::default().handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?;
        let rules = rules.scope(Scope::AbstractUnixSocket)?.create()?;
        rules.add_rule(PathBeneath::new(PathFd::new("/")?, AccessFs::Refer))?.restrict_self()?;
        Ok(())
    };
    let _older_kernel = restrict();
}

#[cfg(not(target_os = "linux"))]
fn refuse_outside_sockets() {}
