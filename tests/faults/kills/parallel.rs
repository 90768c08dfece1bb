//! Kills while attempts or a background job run.

use std::fs;

use serde_json::{Value, json};

use super::Killer;
use crate::evidence::printed_is_stored;
use crate::props::{plant, slowly};
use crate::support::{Ran, Received, Sandbox, Scripted, wait_until};

pub const TRY: &str = "Try to write the answer";
pub const SERVE: &str = "Start the server";

pub fn reply(request: &Received) -> Scripted {
    let (command, background) = match request.text.contains(TRY) {
        true => ("echo 42 > answer", false),
        false => ("echo $$ > pid; exec sleep 600", true),
    };
    let words = slowly(Scripted::empty(), "wörd", 20);
    if request.text.contains(command) {
        return words;
    }
    words.call("run_shell", json!({ "command": command, "background": background }))
}

pub fn attempts(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    plant(sandbox, 1, 4, "earlier");
    sandbox.write("answer", "0\n");
    let mode =
        if std::path::Path::new("/usr/bin/bwrap").exists() && killer.is_long { "--network" } else { "--no-sandbox" };
    let arguments = ["--json", "-c", "--permission-mode", "yolo", "try", "-n2", mode, "--check", "grep 42 answer", TRY];
    let ran = killer.strike(sandbox, "try", &arguments);
    let events = Vec::from_iter(ran.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
    let of = |attempt: usize| events.iter().filter(move |event| event["attempt"] == attempt);
    for attempt in [1, 2] {
        let stdout = of(attempt).map(|event| format!("{event}\n")).collect();
        printed_is_stored(&Ran { code: None, stdout, stderr: String::new() }, &sandbox.store());
    }
    sandbox.ok(&["gc"]);
    assert_eq!(sandbox.sh("cat answer; find \"$HOME\" -name answer"), "0\n");
    if !of(1).any(|event| event["type"] == "tool_result") {
        return "before the step";
    }
    sandbox.ok(&["keep", "1"]);
    assert_eq!(sandbox.read("answer"), "42\n");
    "after the step, which was kept"
}

pub fn jobs(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    plant(sandbox, 1, 4, "earlier");
    let ran = killer.strike(sandbox, "run", &["--json", "-c", "run", "--permission-handle", "allow-all", SERVE]);
    printed_is_stored(&ran, &sandbox.store());
    let pid = fs::read_to_string(sandbox.work.join("pid")).unwrap_or_default();
    if pid.is_empty() {
        return "before the job";
    }
    wait_until("the job has ended", || {
        !sandbox.sh(&format!("ps -o args= -p {}; true", pid.trim())).contains("sleep 600")
    });
    "with the job running"
}
