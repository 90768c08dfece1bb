//! Runs the real program with no inherited variables and a scratch home.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use shuvarie::Store;

use super::{Protocol, Server, wait_until};

/// A home folder and a work folder, both empty.
pub struct Sandbox {
    _scratch: tempfile::TempDir,
    /// The folder that holds the other two.
    pub root: PathBuf,
    /// `HOME`.
    pub home: PathBuf,
    /// Where commands start.
    pub work: PathBuf,
    /// All the variables that the program gets.
    pub variables: Vec<(String, String)>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// With no model configured.
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (home, work) = (root.join("home"), root.join("work"));
        [&home, &work].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let variables =
            [("HOME", home.to_str().unwrap()), ("PATH", "/usr/bin:/bin"), ("TERM", "xterm-256color"), ("TZ", "UTC0")];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec();
        Self { _scratch: scratch, root, home, work, variables }
    }

    /// All of these can sync with one another.
    pub fn with_sync_key() -> Self {
        let mut sandbox = Self::new();
        sandbox.variables.push(("SHUVARIE_SYNC_KEY".to_owned(), "5e".repeat(32)));
        sandbox
    }

    /// With `server` as its provider, over `protocol`.
    pub fn connected(server: &Server, protocol: Protocol) -> Self {
        let sandbox = Self::new();
        sandbox.connect(server, protocol);
        sandbox
    }

    /// Writes the server's [`connections`](Server::connections).
    pub fn connect(&self, server: &Server, active: Protocol) {
        self.write(self.config_dir().join("connections.kdl"), server.connections(active));
    }

    /// The user's configuration folder.
    pub fn config_dir(&self) -> PathBuf {
        self.home.join(if cfg!(target_os = "macos") {
            "Library/Application Support/shuvarie"
        } else {
            ".config/shuvarie"
        })
    }

    /// Replaces the user's `config.kdl`.
    pub fn configure(&self, kdl: &str) {
        self.write(self.config_dir().join("config.kdl"), kdl);
    }

    /// Sets a variable for every later command.
    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.variables.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
    }

    /// Writes a file, and its folders. A relative path starts in the work folder.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Reads a file of the work folder.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.work.join(path)).unwrap()
    }

    /// Gives git a name to commit under.
    pub fn identify_to_git(&self) {
        self.write(self.home.join(".config/git/config"), "[user]\nname = test\nemail = test@example.org\n");
    }

    /// Runs a shell line of the user's in the work folder, and gives what it printed. It has to succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.identify_to_git();
        let ran = Running::start(&mut self.command_of("sh".as_ref(), &["-c", line])).wait();
        assert_eq!(ran.code, Some(0), "{line}: {ran:?}");
        ran.stdout
    }

    /// The work folder's store, which is made if there is none.
    pub fn store(&self) -> Store {
        Store::open(Store::project_folder(&self.work)).unwrap()
    }

    /// The program, ready to start.
    pub fn command(&self, args: &[&str]) -> Command {
        self.command_of(env!("CARGO_BIN_EXE_shuvarie").as_ref(), args)
    }

    /// Another build of it, ready to start.
    pub fn command_of(&self, program: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.work).env_clear().envs(self.variables.clone()).stdin(Stdio::null());
        command
    }

    /// Starts the program, and goes on.
    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    /// Runs the program to its end, whatever that is.
    pub fn run(&self, args: &[&str]) -> Ran {
        self.spawn(args).wait()
    }

    /// As `run`, with something on stdin.
    pub fn run_with_input(&self, args: &[&str], input: &[u8]) -> Ran {
        let mut running = Running::start(self.command(args).stdin(Stdio::piped()));
        // The program may refuse without reading it all.
        let _ = running.child.stdin.take().unwrap().write_all(input);
        running.wait()
    }

    /// Runs a command that has to succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Ran {
        let ran = self.run(args);
        assert_eq!(ran.code, Some(0), "{args:?}: {ran:?}");
        ran
    }

    /// Runs a command that has to end with `code`, and say all of `words` on stderr.
    #[track_caller]
    pub fn fails(&self, args: &[&str], code: i32, words: &[&str]) -> Ran {
        let ran = self.run(args);
        assert!(ran.code == Some(code) && words.iter().all(|word| ran.stderr.contains(word)), "{args:?}: {ran:?}");
        ran
    }

    /// What a command that has to succeed prints under `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        let ran = self.ok(&[&["--json"], args].concat());
        serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}: {ran:?}"))
    }

    /// The most recent session's active path, as `show --json` gives it.
    #[track_caller]
    pub fn path(&self) -> Vec<Value> {
        self.json(&["show"]).as_array().unwrap().clone()
    }

    /// The text of each node on that path.
    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        self.path().iter().map(|node| node["text"].as_str().unwrap().to_owned()).collect()
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// All of it.
    pub stdout: String,
    /// All of it.
    pub stderr: String,
}

impl Ran {
    /// Each line of stdout, as JSON.
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

type Captured = (Arc<Mutex<Vec<u8>>>, Option<JoinHandle<()>>);

/// A command that has been started. It is killed if the test ends first.
pub struct Running {
    child: Child,
    streams: [Captured; 2],
}

impl Running {
    /// Starts any command, and captures its output.
    pub fn start(command: &mut Command) -> Self {
        fn capture(mut stream: impl Read + Send + 'static) -> Captured {
            let bytes = Arc::new(Mutex::new(Vec::new()));
            let (filled, mut buffer) = (Arc::clone(&bytes), vec![0; 64 << 10]);
            let reader = std::thread::spawn(move || {
                while let Ok(count @ 1..) = stream.read(&mut buffer) {
                    filled.lock().unwrap().extend(&buffer[..count]);
                }
            });
            (bytes, Some(reader))
        }
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let streams = [capture(child.stdout.take().unwrap()), capture(child.stderr.take().unwrap())];
        Self { child, streams }
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.streams[0].0.lock().unwrap()).into_owned()
    }

    /// What it has said so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.streams[1].0.lock().unwrap()).into_owned()
    }

    /// Waits until `text` is on either stream.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(text, || self.stdout().contains(text) || self.stderr().contains(text) || self.has_ended());
        if self.has_ended() {
            let ran = self.finish();
            assert!(ran.stdout.contains(text) || ran.stderr.contains(text), "it ended without {text:?}: {ran:?}");
        }
    }

    /// Whether it is over.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// `kill -9`.
    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.finish()
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Ran {
        self.finish()
    }

    #[track_caller]
    fn finish(&mut self) -> Ran {
        wait_until("the program to end", || self.has_ended());
        self.streams.iter_mut().filter_map(|(_, reader)| reader.take()).for_each(|reader| reader.join().unwrap());
        Ran { code: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
