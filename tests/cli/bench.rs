//! Runs a reply's calls, and gives what came of them.

use serde_json::{Value, json};

use crate::support::{Protocol, Sandbox, Scripted, Server};

pub struct Bench {
    pub server: Server,
    pub sandbox: Sandbox,
}

impl Bench {
    pub fn new(protocol: Protocol) -> Self {
        let server = Server::start();
        Self { sandbox: Sandbox::connected(&server, protocol), server }
    }

    /// Runs one reply's calls, and gives each one's status and result.
    pub fn run(&self, handle: &str, calls: &[(&str, Value)]) -> Vec<(String, String)> {
        self.server.script([calls
            .iter()
            .fold(Scripted::empty(), |reply, (name, arguments)| reply.call(name, arguments.clone()))]);
        self.sandbox.ok(&["run", "--permission-handle", handle, "go"]);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        self.sandbox.path()[1]["tool_calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| (text(&call["status"]), text(&call["result"])))
            .collect()
    }

    pub fn statuses(&self, handle: &str, calls: &[(&str, Value)]) -> String {
        self.run(handle, calls).into_iter().map(|(status, _)| status).collect::<Vec<_>>().join(" ")
    }

    pub fn shell(&self, command: &str) -> (String, String) {
        self.run("allow-ask", &[("run_shell", json!({ "command": command }))]).remove(0)
    }
}
