//! Running the installed git on a bare repository of our own, which is only a cache of what one remote has.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::objects::{Objects, Script};
use super::{SyncOptions, settings};
use crate::{BlobHash, Error, Result};

/// How often a wait looks whether it has been cancelled.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);
const ALL_REFS: &str = "refs/shuvarie/";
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
/// Sealed files neither shrink nor resemble one another, and git's search for deltas grows faster than their number.
const FOR_SEALED_FILES: [&str; 2] = ["core.bigFileThreshold=16k", "core.compression=0"];
const SETTINGS: [&str; 5] = [
    "transfer.fsckObjects=true",
    "core.logAllRefUpdates=false",
    "core.hooksPath=/dev/null",
    "gc.autoDetach=false",
    "maintenance.auto=false",
];

/// Each ref's commit, by its name.
pub type Listing = BTreeMap<String, String>;

pub struct Git<'a> {
    pub remote: &'a str,
    options: &'a SyncOptions,
    cache: &'a Path,
    /// The cache has to hash its objects as the remote does.
    uses_sha256: bool,
}

/// What git printed, and what it said besides.
pub struct Answer {
    pub printed: String,
    pub said: String,
    pub has_failed: bool,
}

impl Answer {
    pub fn failure(&self) -> Error {
        let lines = self.said.lines().map(str::trim).filter(|line| !line.is_empty());
        Error::Git(Vec::from_iter(lines.take(4)).join(" "))
    }
}

impl<'a> Git<'a> {
    pub fn new(remote: &'a str, options: &'a SyncOptions, cache: &'a Path) -> Result<Self> {
        let mut git = Self { remote, options, cache, uses_sha256: true };
        git.uses_sha256 = git.folder().exists();
        let mut list = git.program();
        match &options.project {
            Some(project) => list.arg("-C").arg(project),
            None => list.arg("--git-dir").arg(git.folder()),
        };
        list.args(["config", "--list", "--show-scope", "-z"]);
        let listed = git.answer(list, None)?;
        if listed.has_failed {
            return Err(listed.failure());
        }
        fs::write(git.settings(), settings::taken_from(&listed.printed)).map_err(Error::at(git.settings()))?;
        Ok(git)
    }

    fn settings(&self) -> PathBuf {
        self.cache.join("settings")
    }

    fn folder(&self) -> PathBuf {
        self.cache.join(format!("{:.16}-{}.git", BlobHash::of(self.remote.as_bytes()), self.hash()))
    }

    fn hash(&self) -> &'static str {
        if self.uses_sha256 { "sha256" } else { "sha1" }
    }

    fn program(&self) -> Command {
        let mut command = Command::new("git");
        command.envs(self.options.variables.iter().cloned()).env("LC_ALL", "C");
        FOREIGN_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        if !self.options.may_prompt {
            command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never")]);
            command.envs([("SSH_ASKPASS_REQUIRE", "force"), ("SSH_ASKPASS", "false")]);
        }
        command
    }

    fn command(&self, folder: &Path, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.program();
        command.env("GIT_CONFIG_GLOBAL", self.settings()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env_remove("GIT_CONFIG_COUNT").env_remove("GIT_CONFIG_PARAMETERS");
        let settings = SETTINGS.iter().chain(&FOR_SEALED_FILES).flat_map(|setting| ["-c", setting]);
        command.arg("--git-dir").arg(folder).args(settings).args(args);
        command
    }

    fn answer(&self, mut command: Command, input: Option<File>) -> Result<Answer> {
        command.stdin(input.map_or(Stdio::null(), Stdio::from)).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = self.wait_for(command.spawn().map_err(not_run)?)?;
        let [printed, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Answer { printed, said, has_failed: !output.status.success() })
    }

    /// On another thread, since a helper such as ssh can keep the pipes open after git has been ended.
    fn wait_for(&self, git: Child) -> Result<Output> {
        let pid = Pid::from_child(&git);
        let (sender, ended) = mpsc::channel();
        std::thread::spawn(move || sender.send(git.wait_with_output()).is_ok());
        loop {
            if let Ok(output) = ended.recv_timeout(POLL_INTERVAL) {
                // Ctrl+C in a terminal ends git too, which is no failure of git's.
                self.options.cancel.check()?;
                return output.map_err(not_run);
            }
            self.options.cancel.check().inspect_err(|_| _ = kill_process(pid, Signal::TERM))?;
        }
    }

    pub fn attempt(&self, args: &[impl AsRef<OsStr>], input: Option<File>) -> Result<Answer> {
        self.answer(self.command(&self.folder(), args), input)
    }

    fn run(&self, args: &[&str], input: Option<File>) -> Result<String> {
        let answer = self.attempt(args, input)?;
        if answer.has_failed { Err(answer.failure()) } else { Ok(answer.printed) }
    }

    /// Makes the cache, with the hash of the remote that has `listing`. An empty remote does not say which that is.
    pub fn create(&mut self, listing: &Listing) -> Result<()> {
        self.uses_sha256 = listing.values().next().map_or(self.uses_sha256, |commit| commit.len() == 64);
        if !self.folder().join("HEAD").exists() {
            self.run(&["init", "--bare", "--quiet", "--template=", "--object-format", self.hash()], None)?;
        }
        Ok(())
    }

    pub fn try_other_hash(&mut self) {
        self.uses_sha256 = !self.uses_sha256;
    }

    /// Makes a remote that is an empty folder a bare repository.
    pub fn create_remote(&self) -> Result<()> {
        if !self.is_empty_folder() {
            return Ok(());
        }
        let settings = FOR_SEALED_FILES.iter().filter_map(|setting| setting.split_once('='));
        let settings = settings.map(|(name, value)| ["config", name, value]);
        for args in [["init", "--bare", "--quiet"]].into_iter().chain(settings) {
            let answer = self.answer(self.command(self.remote.as_ref(), &args), None)?;
            if answer.has_failed {
                return Err(answer.failure());
            }
        }
        Ok(())
    }

    fn is_empty_folder(&self) -> bool {
        let folder = Path::new(self.remote);
        folder.is_absolute() && folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
    }

    pub fn list_remote(&self) -> Result<Listing> {
        if self.is_empty_folder() {
            return Ok(Listing::new());
        }
        Ok(refs(&self.run(&["ls-remote", "--refs", "--", self.remote, &format!("{ALL_REFS}*")], None)?))
    }

    pub fn list_cache(&self) -> Result<Listing> {
        Ok(refs(&self.run(&["for-each-ref", "--format=%(objectname)%09%(refname)", ALL_REFS], None)?))
    }

    /// Brings the cache those of the `wanted` that it lacks. The remote may have moved on since it was listed, so this
    /// returns the commits that came, or `None` if a ref has gone.
    pub fn fetch(&self, wanted: &Listing) -> Result<Option<Listing>> {
        let mut cached = if wanted.is_empty() { Listing::new() } else { self.list_cache()? };
        let lacking = wanted.iter().filter(|(name, commit)| cached.get(*name) != Some(commit));
        let lines = String::from_iter(lacking.map(|(name, _)| format!("+{name}:{name}\n")));
        if !lines.is_empty() {
            let args =
                ["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--stdin", "--", self.remote];
            let answer = self.attempt(&args, Some(self.input(&lines)?))?;
            if answer.has_failed {
                let has_gone =
                    ["couldn't find remote ref", "not our ref"].iter().any(|said| answer.said.contains(said));
                return if has_gone { Ok(None) } else { Err(answer.failure()) };
            }
            cached = self.list_cache()?;
        }
        cached.retain(|name, _| wanted.contains_key(name));
        Ok(Some(cached))
    }

    /// Leaves in the cache only what the remote's refs reach there.
    pub fn prune(&self) -> Result<()> {
        let theirs = self.list_remote()?;
        let outdated = self.list_cache()?.into_iter().filter(|(name, commit)| theirs.get(name) != Some(commit));
        let lines = String::from_iter(outdated.map(|(name, _)| format!("delete {name}\n")));
        self.run(&["update-ref", "--stdin"], Some(self.input(&lines)?))?;
        self.run(&["gc", "--quiet", "--prune=now"], None).map(drop)
    }

    pub fn tidy(&self) -> Result<()> {
        self.run(&["gc", "--quiet", "--auto"], None).map(drop)
    }

    fn input(&self, text: &str) -> Result<File> {
        let mut script = self.script()?;
        script.write(text.as_bytes())?;
        script.finish()
    }

    pub fn script(&self) -> Result<Script> {
        Script::new_in(self.cache)
    }

    pub fn import(&self, commits: Script) -> Result<()> {
        self.run(&["fast-import", "--quiet", "--force"], Some(commits.finish()?)).map(drop)
    }

    pub fn objects(&self) -> Result<Objects> {
        Objects::start(self.command(&self.folder(), &["cat-file", "--batch"])).map_err(not_run)
    }
}

impl Drop for Git<'_> {
    fn drop(&mut self) {
        // It can hold a token.
        let _ = fs::remove_file(self.settings());
    }
}

fn not_run(cause: io::Error) -> Error {
    Error::Git(format!("it could not be run ({cause})"))
}

/// Only names such as ours, since a remote's names go into git's input and its arguments.
fn refs(listing: &str) -> Listing {
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte));
    let entries = listing.lines().filter_map(|line| line.split_once('\t'));
    let ours = entries.filter(|(_, name)| name.strip_prefix(ALL_REFS).is_some_and(is_plain));
    ours.map(|(commit, name)| (name.to_owned(), commit.to_owned())).collect()
}
