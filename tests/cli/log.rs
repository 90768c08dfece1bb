//! The log file.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};

#[test]
fn the_log_says_what_happened_and_holds_no_key_and_nothing_that_was_said() {
    let server = Server::start();
    let mut sandbox = Sandbox::connected(&server, Protocol::Anthropic);
    let key = Server::KEY;
    server.script([
        Scripted::says("an answer").raw_call(key, "run_shell", &json!({ "command": "echo a command" }).to_string()),
        Scripted::error(401, &format!("the key {key} is wrong")),
    ]);
    sandbox.fails(&["--log", "run.log", "run", "--permission-handle", "allow-ask", "a prompt"], 1, &["401"]);
    sandbox.set("SHUVARIE_LOG", "run.log");
    sandbox.fails(&["-s", key, "info"], 1, &["no session"]);

    let log = sandbox.read("run.log");
    for line in ["request to claude/mock", "of run_shell: ok", "BadKey", "SendPrompt: failed", "exit 1: no session"] {
        assert!(log.contains(line), "{line}: {log}");
    }
    for private in [key, "a prompt", "an answer", "a command"] {
        assert!(!log.contains(private), "{private}: {log}");
    }
    assert_eq!(sandbox.work.join("run.log").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_log_that_cannot_be_written_is_refused() {
    Sandbox::new().fails(&["--log", "absent/run.log", "list"], 1, &["cannot write the log", "folder that exists"]);
}
