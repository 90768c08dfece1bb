//! `shuvarie acp`: the Agent Client Protocol, version 1. Like the other front ends, it only parses, sends and shows.
//!
//! | file | job |
//! |---|---|
//! | `wire` | JSON-RPC lines |
//! | `methods` | the editor's requests |
//! | `thread` | one open session: its prompt in flight, and its question |
//! | `prompt`, `slash` | from what the editor sent to a command |
//! | `updates`, `settings` | from what is stored to what the editor shows |

mod methods;
mod prompt;
mod settings;
mod slash;
mod thread;
mod updates;
mod wire;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::mpsc;

use anyhow::{Result, bail};
use shuvarie::SessionId;

use self::thread::Thread;
use self::wire::Incoming;
use crate::host::Mode;
use crate::job_thread::{Wake, Waker};
use crate::workspace::Workspace;

/// What the command line says about every session.
pub struct Defaults {
    /// Where the process was started, which serves only a request that names no folder.
    pub workspace: Workspace,
    pub model: Option<String>,
    pub mode: Option<Mode>,
    pub take_over: bool,
}

struct Agent {
    defaults: Defaults,
    waker: Waker,
    threads: HashMap<SessionId, Thread>,
    /// Each that a request has named, since a request to delete names none.
    workspaces: BTreeMap<PathBuf, Workspace>,
}

enum Input {
    Message(Incoming),
    Wake(Wake),
    End,
}

/// Returns when stdin closes, once every turn has been cut and every session let go.
pub fn serve(defaults: Defaults) -> Result<()> {
    let (sender, inputs) = mpsc::channel();
    let wakes = sender.clone();
    let waker = Waker::new(move |wake| _ = wakes.send(Input::Wake(wake)));
    std::thread::spawn(move || {
        while let Ok(Some(message)) = wire::read(&mut io::stdin().lock()) {
            let _ = sender.send(Input::Message(message));
        }
        let _ = sender.send(Input::End);
    });

    let mut agent = Agent { defaults, waker, threads: HashMap::new(), workspaces: BTreeMap::new() };
    for input in inputs {
        match input {
            Input::Message(message) => agent.take(message),
            Input::Wake(Wake::News) => agent.threads.values_mut().for_each(Thread::follow),
            Input::Wake(Wake::Panicked) => {
                bail!("a command ended in a panic, which is a bug; all that was sent is saved")
            }
            Input::End => break,
        }
    }
    agent.threads.into_values().for_each(Thread::close);
    Ok(())
}

impl Agent {
    fn take(&mut self, message: Incoming) {
        match message {
            Incoming::Request { id, method, params } => {
                if let Err(error) = self.request(&id, &method, params) {
                    wire::refuse(&id, error);
                }
            }
            Incoming::Notification { method, params } if method == "session/cancel" => {
                if let Ok(thread) = self.thread(params["sessionId"].as_str().unwrap_or_default()) {
                    thread.cancel();
                }
            }
            Incoming::Notification { .. } => {}
            Incoming::Response { id, result } => {
                self.threads.values_mut().for_each(|thread| thread.answer(&id, &result))
            }
            Incoming::Malformed { id, error } => wire::refuse(&id, error.into()),
        }
    }
}
