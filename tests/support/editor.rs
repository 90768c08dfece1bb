//! An editor's end of `shuvarie acp`.

use std::path::Path;

use serde_json::{Value, json};

use super::{Peer, Sandbox};

/// A program that has been started and greeted.
pub struct Editor {
    /// For what has no method here.
    pub peer: Peer,
}

impl Editor {
    /// The program starts outside the project, as it does under Zed.
    pub fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command(&["acp"]);
        command.current_dir(&sandbox.root);
        let mut peer = Peer::start(command);
        assert_eq!(peer.ask("initialize", json!({ "protocolVersion": 2 }))["result"]["protocolVersion"], 1);
        Self { peer }
    }

    /// Returns its id.
    pub fn new_session(&mut self, folder: &Path) -> String {
        let made = self.peer.ask("session/new", json!({ "cwd": folder, "mcpServers": [] }));
        made["result"]["sessionId"].as_str().unwrap().to_owned()
    }

    /// Returns once the session has been replayed.
    pub fn load(&mut self, session: &str, folder: &Path) {
        let loaded = self.peer.ask("session/load", json!({ "sessionId": session, "cwd": folder, "mcpServers": [] }));
        assert!(loaded["result"].is_object(), "{loaded}");
    }

    /// Returns the id of the request.
    pub fn prompt(&mut self, session: &str, text: &str) -> u64 {
        self.peer
            .request("session/prompt", json!({ "sessionId": session, "prompt": [{ "type": "text", "text": text }] }))
    }
}

/// The text of all the chunks of one kind.
pub fn said(messages: &[Value], kind: &str) -> String {
    let updates = messages.iter().map(|message| &message["params"]["update"]);
    updates
        .filter(|update| update["sessionUpdate"] == kind)
        .filter_map(|update| update["content"]["text"].as_str())
        .collect()
}
