//! The other end of a program that speaks JSON-RPC over stdio.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(45);

/// It kills its program when it is dropped.
pub struct Peer {
    child: Child,
    lines: Receiver<String>,
    /// Every message that has been read.
    pub heard: Vec<Value>,
    last_id: u64,
}

impl Peer {
    /// Starts the program.
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let output = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines, heard: Vec::new(), last_id: 0 }
    }

    /// The program's process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a line as it is.
    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    /// Sends a notification.
    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    /// Sends a request, and returns its id.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }).to_string());
        self.last_id
    }

    /// Reads until a message is wanted.
    #[track_caller]
    pub fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("it fell silent after {:#?}", self.heard.last())
            };
            let message: Value = serde_json::from_str(&line).unwrap();
            self.heard.push(message.clone());
            if is_wanted(&message) {
                return message;
            }
        }
    }

    /// Reads until the response to a request.
    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.until(|message| message["id"] == id && message.get("method").is_none())
    }

    /// Sends a request, and returns its response.
    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.response(id)
    }

    /// Closes its stdin, and returns its exit code.
    pub fn close(mut self) -> Option<i32> {
        self.child.stdin = None;
        super::wait_until("the program to end", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    /// `kill -9`. Returns every whole message that it had sent.
    pub fn kill(mut self) -> Vec<Value> {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.heard.extend(self.lines.iter().filter_map(|line| serde_json::from_str(&line).ok()));
        std::mem::take(&mut self.heard)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
