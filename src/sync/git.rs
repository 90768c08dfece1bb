//! Running the installed git on a bare repository of our own, which is only a cache of what the remote has.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::{Cancel, Error, Result, SessionId, limits};

/// Where sessions are, on the remote and in the cache. No branch or tag is touched.
pub const REFS: &str = "refs/shuvarie/sessions/";
/// Each is two arguments of a push, and a command line is only so long.
const REFS_A_PUSH: usize = 1000;
/// How often a wait looks whether it has been cancelled.
pub const GLANCE: Duration = Duration::from_millis(20);
/// A hook or a script of the user's may have set these for another repository.
const FOREIGN_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];
const SETTINGS: [&str; 6] = [
    // Segments never repeat one another, and looking for deltas between large ones takes most of a first sync.
    "core.bigFileThreshold=256k",
    "transfer.fsckObjects=true",
    "core.logAllRefUpdates=false",
    "core.hooksPath=/dev/null",
    "gc.autoDetach=false",
    "maintenance.auto=false",
];

pub struct Git {
    pub folder: PathBuf,
    pub remote: String,
    pub variables: Vec<(OsString, OsString)>,
    pub may_prompt: bool,
    pub cancel: Cancel,
}

/// A session's new commit, which may replace only the one that the remote was seen to have.
pub struct Push {
    pub session: SessionId,
    pub replaces: Option<String>,
}

impl Git {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.envs(self.variables.iter().cloned()).env("LC_ALL", "C");
        for name in FOREIGN_VARIABLES {
            command.env_remove(name);
        }
        if !self.may_prompt {
            command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never")]);
            command.envs([("SSH_ASKPASS_REQUIRE", "force"), ("SSH_ASKPASS", "false")]);
        }
        command.arg("--git-dir").arg(&self.folder);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(args);
        command
    }

    /// What it printed, and what it said if it failed.
    fn attempt(&self, args: &[&str], input: Option<File>) -> Result<(String, Option<Error>)> {
        let mut command = self.command(args);
        command.stdin(input.map_or(Stdio::null(), Stdio::from)).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = self.wait_for(command.spawn().map_err(not_run)?)?;
        let said = String::from_utf8_lossy(&output.stderr);
        let said: Vec<&str> = said.lines().map(str::trim).filter(|line| !line.is_empty()).take(4).collect();
        let failure = (!output.status.success()).then(|| Error::Git(said.join(" ")));
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), failure))
    }

    /// On another thread, since a helper such as ssh can keep the pipes open after git has been ended.
    fn wait_for(&self, git: Child) -> Result<Output> {
        let pid = Pid::from_child(&git);
        let (sender, ended) = mpsc::channel();
        std::thread::spawn(move || sender.send(git.wait_with_output()).is_ok());
        loop {
            if let Ok(output) = ended.recv_timeout(GLANCE) {
                // Ctrl+C in a terminal ends git too, which is no failure of git's.
                self.cancel.check()?;
                return output.map_err(not_run);
            }
            self.cancel.check().inspect_err(|_| _ = kill_process(pid, Signal::TERM))?;
        }
    }

    fn run(&self, args: &[&str], input: Option<File>) -> Result<String> {
        let (printed, failure) = self.attempt(args, input)?;
        failure.map_or(Ok(printed), Err)
    }

    pub fn create(&self) -> Result<()> {
        if !self.folder.join("HEAD").exists() {
            self.run(&["init", "--bare", "--quiet", "--template="], None)?;
        }
        Ok(())
    }

    /// Makes a remote that is an empty folder a bare repository.
    pub fn create_remote(&self) -> Result<()> {
        let folder = PathBuf::from(&self.remote);
        if self.is_empty_folder() {
            Self {
                folder,
                remote: String::new(),
                variables: self.variables.clone(),
                may_prompt: false,
                cancel: self.cancel.clone(),
            }
            .run(&["init", "--bare", "--quiet"], None)?;
        }
        Ok(())
    }

    fn is_empty_folder(&self) -> bool {
        let folder = PathBuf::from(&self.remote);
        folder.is_absolute() && folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
    }

    /// The remote's sessions, each with its commit.
    pub fn list_remote(&self) -> Result<HashMap<SessionId, String>> {
        // A dry run leaves it as it is.
        if self.is_empty_folder() {
            return Ok(HashMap::new());
        }
        Ok(refs(&self.run(&["ls-remote", "--refs", "--", &self.remote, &format!("{REFS}*")], None)?))
    }

    pub fn list_cache(&self) -> Result<HashMap<SessionId, String>> {
        Ok(refs(&self.run(&["for-each-ref", "--format=%(objectname)%09%(refname)", REFS], None)?))
    }

    pub fn fetch(&self, sessions: &[SessionId]) -> Result<()> {
        let mut script = self.script()?;
        for session in sessions {
            script.write(format!("+{REFS}{session}:{REFS}{session}\n").as_bytes())?;
        }
        let args =
            ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--stdin", "--", &self.remote];
        self.run(&args, Some(script.finish()?)).map(drop)
    }

    /// Returns the sessions that the remote did not take, each with its reason.
    pub fn push(&self, pushes: &[Push]) -> Result<HashMap<SessionId, String>> {
        let mut refused = HashMap::new();
        for batch in pushes.chunks(REFS_A_PUSH) {
            let lease = |push: &Push| {
                format!("--force-with-lease={REFS}{}:{}", push.session, push.replaces.as_deref().unwrap_or_default())
            };
            let mut args: Vec<String> = ["push", "--porcelain", "--no-signed"].map(str::to_owned).into();
            args.extend(batch.iter().map(lease));
            args.extend(["--".to_owned(), self.remote.clone()]);
            args.extend(batch.iter().map(|push| format!("{REFS}{0}:{REFS}{0}", push.session)));
            let (printed, failure) = self.attempt(&args.iter().map(String::as_str).collect::<Vec<_>>(), None)?;
            let mut answered = 0;
            for line in printed.lines() {
                if let [flag, refs, why] = line.split('\t').collect::<Vec<_>>()[..]
                    && let Some(session) = refs.rsplit('/').next().and_then(|id| id.parse().ok())
                {
                    answered += 1;
                    if flag == "!" {
                        refused.insert(session, why.to_owned());
                    }
                }
            }
            if answered < batch.len() {
                return Err(
                    failure.unwrap_or_else(|| Error::Git("the remote did not answer for every session".to_owned()))
                );
            }
        }
        Ok(refused)
    }

    /// With `for_good`, nothing that no session reaches is left in the cache.
    pub fn tidy(&self, for_good: bool) -> Result<()> {
        self.run(&["gc", "--quiet", if for_good { "--prune=now" } else { "--auto" }], None).map(drop)
    }

    /// Input for git. It is written whole before git reads it, so neither can be left waiting for the other.
    pub fn script(&self) -> Result<Script> {
        let file = tempfile::tempfile_in(&self.folder).map_err(Error::at(&self.folder))?;
        Ok(Script { file: BufWriter::new(file), folder: self.folder.clone() })
    }

    pub fn import(&self, commits: Script) -> Result<()> {
        self.run(&["fast-import", "--quiet", "--force"], Some(commits.finish()?)).map(drop)
    }

    pub fn objects(&self) -> Result<Objects> {
        let mut command = self.command(&["cat-file", "--batch"]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(not_run)?;
        let asks = child.stdin.take().expect("it is piped");
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Objects { child, asks, answers })
    }
}

fn not_run(cause: io::Error) -> Error {
    Error::Git(format!("it could not be run ({cause})"))
}

fn refs(listing: &str) -> HashMap<SessionId, String> {
    let entry = |line: &str| {
        let (commit, name) = line.split_once('\t')?;
        let name = name.strip_prefix(REFS)?;
        let session: SessionId = name.parse().ok()?;
        (session.to_string() == name).then(|| (session, commit.to_owned()))
    };
    listing.lines().filter_map(entry).collect()
}

pub struct Script {
    file: BufWriter<File>,
    folder: PathBuf,
}

impl Script {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(Error::at(&self.folder))
    }

    /// Begins a commit. It names no person, and leaves the user's own identity out of it.
    pub fn commit(&mut self, session: SessionId, parent: Option<&str>, seconds: i64) -> Result<()> {
        let from = parent.map(|parent| format!("from {parent}\n")).unwrap_or_default();
        let committer = format!("committer shuvarie <> {} +0000", seconds.max(0));
        self.write(
            format!("reset {REFS}{session}\ncommit {REFS}{session}\n{committer}\ndata 5\nsync\n{from}").as_bytes(),
        )
    }

    pub fn file(&mut self, path: &str, content: &[u8]) -> Result<()> {
        self.write(format!("M 100644 inline {path}\ndata {}\n", content.len()).as_bytes())?;
        self.write(content)?;
        self.write(b"\n")
    }

    fn finish(self) -> Result<File> {
        let mut file = self.file.into_inner().map_err(|failure| Error::at(&self.folder)(failure.into_error()))?;
        file.rewind().map_err(Error::at(&self.folder))?;
        Ok(file)
    }
}

/// Reads any number of files from the cache with one process.
pub struct Objects {
    child: Child,
    asks: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Objects {
    pub fn file(&mut self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let broke = |cause: io::Error| Error::Git(format!("its objects could not be read ({cause})"));
        self.asks.write_all(format!("{commit}:{path}\n").as_bytes()).map_err(broke)?;
        let mut heading = String::new();
        self.answers.read_line(&mut heading).map_err(broke)?;
        let Some(size) = heading.trim_end().rsplit(' ').next().and_then(|size| size.parse::<u64>().ok()) else {
            return if heading.is_empty() { Err(broke(io::ErrorKind::UnexpectedEof.into())) } else { Ok(None) };
        };
        // A line break follows the content.
        let mut answer = self.answers.by_ref().take(size + 1);
        if let Err(too_large) = limits::ensure_within("a file on the remote", size, limits::RECORD_BYTES * 2) {
            io::copy(&mut answer, &mut io::sink()).map_err(broke)?;
            return Err(too_large);
        }
        let mut content = Vec::with_capacity(size as usize + 1);
        answer.read_to_end(&mut content).map_err(broke)?;
        content.pop();
        Ok(Some(content))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // It only reads, and may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
