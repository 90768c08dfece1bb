//! A sandbox for commands, on the system's bubblewrap.
//!
//! One lasts for a session or an attempt, so that a server which one command starts is there for the next. This program
//! is its process 1, and ends when its control socket closes. The kernel then ends all else in it, however we went.
//!
//! | file | job |
//! |---|---|
//! | `layout` | what is writable, private and hidden |
//! | `variables` | what it gets of the environment |
//! | `wire` | the requests that cross that socket |
//! | `init` | process 1 |

pub mod init;
mod layout;
mod variables;
mod wire;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;
use serde::de::DeserializeOwned;

use self::layout::Watched;
pub use self::layout::{Layout, Private};
use self::wire::Request;
use crate::display;
use crate::error::failure;
use crate::file_access::{Entries, Facts, FileAccess};
use crate::supervisor::SupervisedCommand;
use crate::workspace::Workspace;

const ISOLATION: [&str; 7] =
    ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--as-pid-1", "--new-session"];

/// What is in it ends when it is dropped.
pub struct Sandbox {
    control: UnixStream,
    bubblewrap: Mutex<Child>,
    watched: Watched,
}

/// What this system's bubblewrap can do.
#[derive(Clone)]
pub struct Support {
    program: PathBuf,
    pub has_overlays: bool,
}

/// Where a conversation's commands find their sandbox. Clones are the same.
#[derive(Clone)]
pub enum Slot {
    /// In the user's own folder. It is started by the first command that needs it.
    OnDemand(Arc<Mutex<Option<Arc<Sandbox>>>>),
    /// Every command runs in this one, and none outside.
    Fixed(Arc<Sandbox>),
}

/// Launches a sandbox to see whether that works, unless it has before. An error says why not, and what to do.
pub fn support(workspace: &Workspace) -> Result<Support> {
    static WORKING: OnceLock<Support> = OnceLock::new();
    layout::ensure_confinable(workspace)?;
    let program = find_bubblewrap(workspace)?;
    if let Some(known) = WORKING.get().filter(|known| known.program == program) {
        return Ok(known.clone());
    }
    let launch = |more: &[&str]| {
        let mut trial = Command::new(&program);
        trial.env_clear().args(ISOLATION).args([
            "--unshare-net",
            "--ro-bind",
            "/",
            "/",
            "--dev",
            "/dev",
            "--proc",
            "/proc",
        ]);
        let output = trial.args(more).args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).output()?;
        if output.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&output.stderr))) }
    };
    let has_overlays = launch(&["--overlay-src", "/usr/bin", "--tmp-overlay", "/tmp"]).is_ok();
    if !has_overlays {
        launch(&[]).map_err(|error| {
            let hint = "it needs user namespaces. Ubuntu 24.04 and later allow those through an AppArmor profile: install \
                        apparmor-profiles, and enable bwrap-userns-restrict. A container has to allow them too";
            failure(format!("bubblewrap cannot make a sandbox here: {}", display::clean_line(error.to_string().trim())), hint)
        })?;
    }
    let support = Support { program, has_overlays };
    WORKING.get_or_init(|| support.clone());
    Ok(support)
}

/// Never one that a sandboxed command could have written.
fn find_bubblewrap(workspace: &Workspace) -> Result<PathBuf> {
    if !cfg!(target_os = "linux") {
        return Err(failure("the sandbox works only on Linux", "use another mode, or `try --no-sandbox`"));
    }
    let is_writable = |real: &PathBuf| layout::writable_places(workspace).iter().any(|place| real.starts_with(place));
    let folders = std::env::split_paths(workspace.environment().get("PATH").unwrap_or_default());
    let mut found =
        folders.filter(|folder| folder.is_absolute()).filter_map(|folder| folder.join("bwrap").canonicalize().ok());
    found.find(|real| !is_writable(real)).ok_or_else(|| {
        failure(
            "the sandbox needs bubblewrap, and there is no `bwrap` on PATH",
            "install it, as with `apt install bubblewrap`",
        )
    })
}

impl Sandbox {
    pub fn start(workspace: &Workspace, support: &Support, layout: &Layout) -> Result<Self> {
        let mounts = layout.mounts(workspace, support.has_overlays)?;
        let (mut control, their_control) = UnixStream::pair()?;
        let mut command = Command::new(&support.program);
        command.args(ISOLATION).args((!layout.has_network).then_some("--unshare-net"));
        command.args(&mounts.arguments).args([layout::PROGRAM, init::ARGUMENT]);
        command.env_clear().envs(variables::of(workspace, layout.has_network, &mounts.cache_variables));
        // In a group of its own, which the terminal's Ctrl+C does not reach.
        command.process_group(0).stdin(OwnedFd::from(their_control)).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut bubblewrap = command.spawn()?;
        drop(command);
        let stderr = bubblewrap.stderr.take();
        if control.read_exact(&mut [0]).is_ok() {
            return Ok(Self { control, bubblewrap: Mutex::new(bubblewrap), watched: mounts.watched });
        }
        let said = stderr.map(io::read_to_string).transpose()?.unwrap_or_default();
        bubblewrap.wait()?;
        let message = format!("the sandbox did not start: {}", display::clean_line(said.trim()));
        Err(failure(message, "docs/sandbox.md says what it mounts"))
    }

    /// Starts `command` in `folder`.
    pub fn run(&self, command: &str, folder: &Path) -> io::Result<SupervisedCommand> {
        SupervisedCommand::start(command, |streams| {
            let (mut answers, request) = (self.connect(&streams)?, Request::Run(folder.to_owned()));
            wire::send(&answers, &request, None)?;
            wire::receive::<wire::Answer<()>>(&mut answers)?.0?;
            Ok(None)
        })
    }

    /// The files that decide what runs later, and that have been made since it started. It could not protect those.
    pub fn unprotected(&self) -> Vec<PathBuf> {
        self.watched.made()
    }

    /// Ends all that runs in it, and returns once its mounts have gone.
    pub fn end(&self) {
        let _already_gone = self.control.shutdown(std::net::Shutdown::Both);
        let _ = self.bubblewrap.lock().unwrap_or_else(PoisonError::into_inner).wait();
    }

    fn is_usable(&self) -> bool {
        self.is_alive() && self.watched.is_unchanged()
    }

    fn is_alive(&self) -> bool {
        matches!(self.bubblewrap.lock().unwrap_or_else(PoisonError::into_inner).try_wait(), Ok(None))
    }

    /// Each request has a connection of its own, so that none waits for another.
    fn connect(&self, streams: &[OwnedFd]) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        let handles = Vec::from_iter([theirs.as_fd()].into_iter().chain(streams.iter().map(AsFd::as_fd)));
        wire::send_handles(&self.control, &handles).map_err(|_| io::Error::other("the sandbox has ended"))?;
        Ok(ours)
    }

    fn ask<T: DeserializeOwned>(
        &self,
        request: &Request,
        bytes: &[u8],
    ) -> io::Result<(T, Option<OwnedFd>, UnixStream)> {
        let mut connection = self.connect(&[])?;
        wire::send(&connection, request, None)?;
        connection.write_all(bytes)?;
        let (answer, handle) = wire::receive::<wire::Answer<T>>(&mut connection)?;
        Ok((answer?, handle, connection))
    }
}

impl FileAccess for Sandbox {
    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.ask(&Request::RealPath(path.to_owned()), &[])?.0)
    }

    fn facts(&self, path: &Path) -> io::Result<Facts> {
        Ok(self.ask(&Request::Facts(path.to_owned()), &[])?.0)
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        let ((), handle, _) = self.ask(&Request::Open(path.to_owned()), &[])?;
        handle.map(File::from).ok_or_else(|| io::Error::other("too many files are open"))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.ask(&Request::Write(path.to_owned(), bytes.len()), bytes).map(|((), ..)| ())
    }

    fn walk(&self, folder: &Path, depth: usize, project: &Path) -> io::Result<Entries> {
        let request = Request::Walk { folder: folder.to_owned(), depth, project: project.to_owned() };
        let ((), _, connection) = self.ask(&request, &[])?;
        Ok(Box::new(BufReader::new(connection).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())))
    }

    fn leads_to_secret(&self, path: &Path) -> bool {
        self.ask(&Request::LeadsToSecret(path.to_owned()), &[]).map_or(true, |(is_secret, ..)| is_secret)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.end();
    }
}

impl Default for Slot {
    fn default() -> Self {
        Self::OnDemand(Arc::default())
    }
}

impl Slot {
    /// The sandbox, which is started anew if a file that it protects has been made or replaced.
    pub fn get(&self, workspace: &Workspace) -> Result<Arc<Sandbox>> {
        let mut running = match self {
            Self::Fixed(sandbox) => return Ok(Arc::clone(sandbox)),
            Self::OnDemand(running) => running.lock().unwrap_or_else(PoisonError::into_inner),
        };
        if let Some(sandbox) = running.as_ref().filter(|sandbox| sandbox.is_usable()) {
            return Ok(Arc::clone(sandbox));
        }
        let (support, layout) = (support(workspace)?, Layout::default());
        let sandbox = match Sandbox::start(workspace, &support, &layout) {
            Err(_) if support.has_overlays => {
                Sandbox::start(workspace, &Support { has_overlays: false, ..support }, &layout)
            }
            started => started,
        };
        Ok(Arc::clone(running.insert(Arc::new(sandbox?))))
    }

    /// The sandbox, if one is running. An attempt's counts even if it has ended, as its files are nowhere else.
    pub fn running(&self) -> Option<Arc<Sandbox>> {
        match self {
            Self::Fixed(sandbox) => Some(Arc::clone(sandbox)),
            Self::OnDemand(running) => {
                running.lock().unwrap_or_else(PoisonError::into_inner).clone().filter(|sandbox| sandbox.is_alive())
            }
        }
    }
}
