//! From a line or a commit to its prompt, for this agent's steps and other agents' logs.

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::support::{Peer, Protocol, Sandbox, Scripted};

fn repository() -> Bench {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.identify_to_git();
    bench.sandbox.sh("git init -qb main && echo 'the first line of all' > a.py && git add . && git commit -qm first");
    bench
}

fn import(sandbox: &Sandbox, lines: impl IntoIterator<Item = Value>) {
    let log = sandbox.write("../log.jsonl", String::from_iter(lines.into_iter().map(|line| format!("{line}\n"))));
    sandbox.ok(&["import", log.to_str().unwrap()]);
}

/// One turn of Claude Code, on another machine.
fn claude(sandbox: &Sandbox, year: u32, prompt: &str, (tool, input): (&str, Value), result: Value) {
    let id = |number: u32| format!("{year:08}-0000-4000-8000-{number:012}");
    let messages = [
        json!({ "role": "user", "content": prompt }),
        json!({ "role": "assistant", "id": id(9), "content": [{ "type": "tool_use", "id": "t", "name": tool, "input": input }] }),
        json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "t", "content": "", "is_error": result == "failed" }] }),
    ];
    let line = |(message, number): (Value, u32)| {
        json!({
            "type": message["role"], "message": message, "uuid": id(number), "parentUuid": (number > 1).then(|| id(number - 1)),
            "sessionId": id(0), "cwd": "/elsewhere/app", "timestamp": format!("{year}-01-01T00:00:0{number}Z"), "toolUseResult": result,
        })
    };
    import(sandbox, messages.into_iter().zip(1..).map(line));
}

fn adds(path: &str, text: &str) -> (&'static str, Value) {
    ("Edit", json!({ "file_path": format!("/elsewhere/app/{path}"), "old_string": "", "new_string": text }))
}

fn why(sandbox: &Sandbox, revisions: &str) -> String {
    let why = sandbox.json(&["why", revisions]);
    let credit = |it: &Value| format!("{} {} {}, ", it["lines"], it["agent"], it["prompt"]).replace('"', "");
    String::from_iter(why["prompts"].as_array().unwrap().iter().map(credit)) + &why["unmatched"].to_string()
}

fn blame(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    let lines = sandbox.json(&[&["blame"], arguments].concat());
    let credit = |line: &Value| format!("{} {}", line["prompt"], line["evidence"]).replace('"', "");
    lines.as_array().unwrap().iter().map(credit).collect()
}

#[test]
fn a_line_goes_to_the_latest_earlier_edit_of_its_path_that_worked() {
    let Bench { sandbox, .. } = repository();
    let line = "retry_with_backoff(address)";
    claude(&sandbox, 2021, "right", adds("a.py", &format!("{line}\n}}")), json!({}));
    claude(&sandbox, 2020, "earlier, imported later", adds("a.py", line), json!({}));
    claude(&sandbox, 2022, "failed", adds("a.py", line), json!("failed"));
    claude(&sandbox, 2023, "another file", adds("sub/a.py", line), json!({}));
    claude(&sandbox, 2024, "whole file", ("Write", json!({ "file_path": "a.py", "content": line })), json!({}));
    sandbox.write("a.py", "the first line of all\n\tretry_with_backoff( address )\r\n}\nwritten by the user alone\n");
    assert_eq!(blame(&sandbox, &["a.py"]), ["null null", "right log", "right log", "null null"]);
    assert_eq!(blame(&sandbox, &["a.py:3"]), ["right log"]);

    sandbox.sh("git commit -qam second && git mv a.py b.py && git commit -qm moved");
    claude(&sandbox, 2999, "after the commit", adds("a.py", line), json!({}));
    assert_eq!([why(&sandbox, "HEAD~"), why(&sandbox, "HEAD")], ["2 claude-code right, 1", "0"]);
    assert_eq!(blame(&sandbox, &["a.py:2", "--rev", "HEAD~"]), ["right log"]);
    sandbox.fails(&["why", "nothing..HEAD"], 1, &["no commit \"nothing\""]);
    sandbox.fails(&["why", "--", "--output=made"], 1, &["no commit"]);

    sandbox.store().update_index(|_, _| {}).unwrap();
    let database = rusqlite::Connection::open(sandbox.store().path().unwrap()).unwrap();
    database.execute("UPDATE word_page SET data = x'00'", []).unwrap();
    sandbox.ok(&["check", "--repair"]);
    assert_eq!(why(&sandbox, "HEAD~"), "2 claude-code right, 1");
}

#[test]
fn a_squash_of_several_agents_work_leads_back_to_each_prompt() {
    let Bench { sandbox, server } = repository();
    sandbox.sh("git switch -qc topic");
    server.script([Scripted::calls("run_shell", json!({ "command": "echo 'ours, by a command' >> a.py" }))]);
    sandbox.ok(&["run", "--permission-handle", "allow-ask", "ours"]);
    assert_eq!(blame(&sandbox, &["a.py:2"]), ["ours recorded"]);
    let hunks = json!([{ "lines": ["+from a shell command", "+and another from it"] }]);
    let diff = json!({ "bashEditDiff": { "files": [{ "filePath": "/elsewhere/app/b.py", "hunks": hunks }] } });
    claude(&sandbox, 2020, "sed", ("Bash", json!({ "command": "sed" })), diff);
    let changed = |status: &str, path: &str| {
        let changes = json!({ path: { "type": "add", "content": "from a script in code mode\n" } });
        (
            "event_msg",
            json!({ "type": "item_completed", "item": { "type": "FileChange", "status": status, "changes": changes } }),
        )
    };
    let rollout = [
        ("session_meta", json!({ "id": "0199c0de-0000-7000-8000-000000000001", "cwd": "/app" })),
        ("event_msg", json!({ "type": "user_message", "message": "script" })),
        ("response_item", json!({ "type": "custom_tool_call", "name": "exec", "call_id": "c", "input": "…" })),
        changed("completed", "/app/c.py"),
        changed("declined", "/app/d.py"),
        ("response_item", json!({ "type": "custom_tool_call_output", "call_id": "c", "output": "Script failed" })),
    ];
    import(
        &sandbox,
        rollout.map(|(kind, payload)| json!({ "timestamp": "2020-01-01T00:00:00Z", "type": kind, "payload": payload })),
    );
    sandbox.write("b.py", "from a shell command\nand another from it\n");
    sandbox.sh(
        "sed -i 's/, /,   /' a.py; echo 'from a script in code mode' | tee c.py > d.py; git add . ; git commit -qm one",
    );
    sandbox.sh("git switch -q main && git merge -q --squash topic && git commit -qm squashed");
    assert_eq!(blame(&sandbox, &["a.py:2"]), ["ours recorded"]);
    let expected = "2 claude-code sed, 1 shuvarie ours, 1 codex script, 1";
    assert_eq!([why(&sandbox, "HEAD"), why(&sandbox, "main..topic")], [expected; 2]);
    assert!(sandbox.ok(&["why"]).stderr.contains("no proof"));
}

#[test]
fn a_summary_has_prompts_answers_and_the_net_patch_and_no_secret_or_tool_noise() {
    let Bench { sandbox, server } = repository();
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let command = format!("echo noise$((1 + 1)); echo 'token = {token}' >> a.py");
    server.script([
        Scripted::says("Let me see.").call("run_shell", json!({ "command": command })),
        Scripted::says("Added."),
    ]);
    sandbox.ok(&["run", "--permission-handle", "allow-ask", &format!("Add {token}")]);
    let summary = sandbox.ok(&["export", "--summary"]).stdout;
    assert!(
        ["## Prompt\n\nAdd ", "## Answer\n\nAdded.", "```diff", "+token = "].iter().all(|it| summary.contains(it)),
        "{summary}"
    );
    assert!(![&token, "noise2", "Let me see"].iter().any(|it| summary.contains(it)), "{summary}");
}

#[test]
fn other_agents_get_prompts_but_no_text_of_a_file_and_nothing_excluded() {
    let Bench { sandbox, .. } = repository();
    claude(&sandbox, 2020, "add retries", adds("a.py", "retry_with_backoff(address)"), json!({}));
    sandbox.sh("echo 'retry_with_backoff(address)' | tee ../outside >> a.py && git commit -qam second");
    let mut peer = Peer::start(sandbox.command(&["mcp"]));
    let client = json!({ "name": "test", "version": "1" });
    peer.ask("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }));
    let mut call = |name: &str, arguments: Value| {
        peer.ask("tools/call", json!({ "name": name, "arguments": arguments }))["result"].to_string()
    };
    let blamed = call("blame", json!({ "path": "a.py" }));
    assert!(
        blamed.contains("lines 2-2 (log)") && blamed.contains("add retries") && !blamed.contains("backoff"),
        "{blamed}"
    );
    assert!(call("blame", json!({ "path": "../outside" })).contains("has no file"));
    assert!(call("why", json!({ "rev": "HEAD" })).contains("add retries"));
    sandbox.ok(&["exclude", sandbox.path()[0]["id"].as_str().unwrap()]);
    assert!(call("why", json!({ "rev": "HEAD" })).contains("[left out]"));
}
