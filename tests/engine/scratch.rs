//! A store in a temporary folder, ways to look behind its API, and second processes.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use shuvarie::{Node, NodeId, Prompt, Reply, Session, SessionView, Store, Timestamp, ToolCall, ToolResult, ToolStatus};
use tempfile::TempDir;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The store's folder, which does not exist until it is opened.
    pub fn folder(&self) -> PathBuf {
        self.beside("store")
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// A connection of its own, as another process would have.
    pub fn open(&self) -> Store {
        Store::open(self.folder()).unwrap()
    }

    /// Changes the database behind the engine's back.
    pub fn tamper(&self, sql: &str) {
        let connection = rusqlite::Connection::open(self.file("data.db")).unwrap();
        connection.execute_batch(&format!("PRAGMA foreign_keys = OFF; {sql}")).unwrap();
    }

    pub fn count(&self, table: &str) -> i64 {
        let connection = rusqlite::Connection::open(self.file("data.db")).unwrap();
        connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
    }

    pub fn size(&self, name: &str) -> u64 {
        fs::metadata(self.file(name)).map_or(0, |file| file.len())
    }

    /// The files as they are now, which is what a holder killed at this moment would leave.
    pub fn crash_image(&self) -> Self {
        let image = Self::new();
        fs::create_dir(image.folder()).unwrap();
        for name in ["data.db", "data.db-wal"] {
            fs::copy(self.file(name), image.file(name)).unwrap();
        }
        image
    }

    /// Whether the bytes of any file of the store hold `text`, or a page of its search index does.
    pub fn holds(&self, text: &str) -> bool {
        let files = fs::read_dir(self.folder()).unwrap().filter_map(|file| fs::read(file.unwrap().path()).ok());
        let is_in = |bytes: Vec<u8>| bytes.windows(text.len()).any(|window| window == text.as_bytes());
        files.into_iter().any(is_in) || self.index_holds(text)
    }

    pub fn index_holds(&self, text: &str) -> bool {
        const DICTIONARY: [&[u8]; 2] =
            [include_bytes!("../../src/store/rows/body.tables"), include_bytes!("../../src/store/rows/body.dict")];
        let mut zstd = zstd::bulk::Decompressor::with_dictionary(&DICTIONARY.concat()).unwrap();
        let connection = rusqlite::Connection::open(self.file("data.db")).unwrap();
        let mut statement = connection.prepare("SELECT data FROM word_page").unwrap();
        let mut frames = statement.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
        frames.any(|frame| {
            let page = String::from_utf8(zstd.decompress(&frame.unwrap(), 1 << 20).unwrap()).unwrap();
            page.contains(&text.to_lowercase())
        })
    }
}

/// A clock that moves only when it is told to.
#[derive(Clone)]
pub struct Clock(Arc<AtomicI64>);

impl Clock {
    pub fn of(store: Store) -> (Store, Self) {
        let clock = Self(Arc::new(AtomicI64::new(1_700_000_000)));
        let read = clock.clone();
        (store.with_clock(move || read.now()), clock)
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_second(self.0.load(Ordering::Relaxed)).unwrap()
    }

    pub fn advance(&self, seconds: i64) {
        self.0.fetch_add(seconds, Ordering::Relaxed);
    }
}

/// Appends a prompt and its reply.
pub fn turn(session: &mut Session, prompt: &str, reply: &str) -> (NodeId, NodeId) {
    (session.append(Prompt::new(prompt)).unwrap(), session.append(Reply::from_text(reply)).unwrap())
}

pub fn reply_with_output(output: &str) -> Reply {
    let mut call = ToolCall::new("call", "run_shell", r#"{"command":"env"}"#);
    call.result = ToolResult::new(ToolStatus::Ok, output);
    let mut reply = Reply::default();
    reply.parts.push(call.into());
    reply
}

pub fn path_of(view: &SessionView) -> Vec<Node> {
    view.path().collect::<Result<_, _>>().unwrap()
}

pub fn texts(view: &SessionView) -> Vec<String> {
    path_of(view).iter().map(|node| node.content.text().into_owned()).collect()
}

/// Text that compresses about as badly as text can.
pub fn noise(seed: u64, bytes: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|at| if at % 9 == 8 { ' ' } else { rng.alphanumeric() }).collect()
}

#[track_caller]
pub fn assert_sound(store: &Store) {
    assert_eq!(store.check().unwrap(), []);
}

/// This test binary again, running one test in the part of another process.
pub struct Peer {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

const PEER_FOLDER: &str = "SHUVARIE_TEST_PEER";

impl Peer {
    /// The folder to work in, if this process is a peer.
    pub fn folder() -> Option<PathBuf> {
        std::env::var_os(PEER_FOLDER).map(PathBuf::from)
    }

    pub fn start(test: &str, folder: &Path) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", test, "--nocapture"]).env_clear().env(PEER_FOLDER, folder);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines }
    }

    /// In the peer: tells the test something.
    pub fn say(what: impl std::fmt::Display) {
        println!("peer: {what}");
    }

    /// In the peer: waits for [`go_on`](Self::go_on), and is false once the test has no more to ask.
    pub fn wait() -> bool {
        std::io::stdin().read_line(&mut String::new()).unwrap() > 0
    }

    pub fn hear(&mut self) -> String {
        let said = self.lines.find_map(|line| Some(line.unwrap().split_once("peer: ")?.1.to_owned()));
        said.expect("the peer ended early")
    }

    pub fn go_on(&mut self) {
        std::io::Write::write_all(self.process.stdin.as_mut().unwrap(), b"\n").unwrap();
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// `kill -9`. Returns what the peer had said and was not yet heard.
    pub fn kill(mut self) -> Vec<String> {
        self.process.kill().unwrap();
        self.lines.by_ref().filter_map(|line| Some(line.unwrap().split_once("peer: ")?.1.to_owned())).collect()
    }

    pub fn finish(mut self) {
        assert!(self.process.wait().unwrap().success(), "the peer failed");
    }
}

/// Dropping a peer is `kill -9`.
impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
