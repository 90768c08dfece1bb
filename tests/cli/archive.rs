//! Discovery, filters, handing over and the MCP server, through the program.

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::support::{Peer, Protocol, Sandbox};

/// A Claude Code log of March 2020 that ran in `folder`.
fn plant(sandbox: &Sandbox, name: &str, folder: &std::path::Path, prompt: &str) {
    let line = |kind: &str, parent: Value, message: Value| json!({ "type": kind, "uuid": kind, "parentUuid": parent, "sessionId": name, "cwd": folder, "timestamp": "2020-03-01T10:00:00Z", "message": message });
    let edit =
        json!({ "type": "tool_use", "id": "1", "name": "Edit", "input": { "file_path": folder.join("src/fetch.rs") } });
    let log = [
        line("user", Value::Null, json!({ "content": prompt })),
        line("assistant", "user".into(), json!({ "id": "m", "model": "claude-opus", "content": [edit] })),
        json!({ "type": "custom-title", "customTitle": "Pruning" }),
    ];
    sandbox.write(
        sandbox.home.join(format!(".claude/projects/a/{name}.jsonl")),
        log.map(|line| format!("{line}\n")).concat(),
    );
}

#[test]
fn filters_combine_and_keep_lists_and_searches_alike() {
    let bench = Bench::new(Protocol::OpenAi);
    let sandbox = &bench.sandbox;
    plant(sandbox, "theirs", &sandbox.work.join("gone"), "go");
    plant(sandbox, "foreign", &sandbox.root, "go");
    bench.shell("echo src/prefetch.rs; touch notes.md");
    assert_eq!(sandbox.json(&["list"]).as_array().unwrap().len(), 1);
    assert_eq!(sandbox.json(&["import", "--discover"]).as_array().unwrap().len(), 1);
    assert_eq!(sandbox.json(&["import", "--discover"]), json!([]));
    assert_eq!(sandbox.json(&["-s", "theirs", "info"])["source_id"], "theirs");

    let cases: [(&[&str], &[&str]); 8] = [
        (&["--source", "claude-code"], &["claude-code"]),
        (&["--since", "7d"], &["shuvarie"]),
        (&["--until", "2020-03-01"], &["claude-code"]),
        (&["--until", "2020-02-29"], &[]),
        (&["--by-model", "OPUS"], &["claude-code"]),
        (&["--file", "fetch.rs"], &["claude-code"]),
        (&["--file", "./notes.md"], &["shuvarie"]),
        (&["--file", "notes.md", "--source", "claude-code"], &[]),
    ];
    for (flags, sources) in cases {
        for command in [&["list"][..], &["search", "go "]] {
            let found = sandbox.json(&[command, flags].concat());
            let found: Vec<&Value> = found.as_array().unwrap().iter().map(|entry| &entry["source"]).collect();
            assert_eq!(json!(found), json!(sources), "{command:?} {flags:?}");
        }
    }
    assert_eq!(sandbox.json(&["search", "pruning"])[0]["source"], "claude-code");
    assert_eq!(sandbox.json(&["-s", "theirs", "search", "go "]).as_array().unwrap().len(), 1);
    sandbox.fails(&["list", "--source", "clod"], 2, &["claude-code"]);
}

#[test]
fn a_session_that_was_handed_over_is_not_discovered_as_another() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["-m", "echo", "run", "hello"]);
    for agent in ["claude-code", "codex", "pi"] {
        let handed = sandbox.json(&["export", "--to", agent]);
        assert!(
            handed["path"].as_str().unwrap().starts_with(sandbox.home.to_str().unwrap())
                && handed["resume"].is_string()
        );
    }
    assert_eq!(sandbox.json(&["import", "--discover"]).as_array().unwrap().len(), 3);
    assert_eq!((sandbox.json(&["list"]).as_array().unwrap().len(), sandbox.texts().len()), (1, 2));
    sandbox.fails(&["export", "--to", "goose"], 1, &["opencode can"]);
}

#[test]
fn the_mcp_server_finds_and_pages_in_both_revisions_and_gives_no_secret() {
    let sandbox = Sandbox::new();
    let key = format!("ghp_{}", "a1B2".repeat(9));
    plant(&sandbox, "theirs", &sandbox.work, &format!("quince {key} {} the end", "padding ".repeat(2000)));
    sandbox.ok(&["import", "--discover"]);
    for is_new in [false, true] {
        let mut peer = Peer::start(sandbox.command(&["mcp"]));
        let client = json!({ "name": "test", "version": "1" });
        let mut meta = json!({});
        if is_new {
            meta = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientInfo": client,
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        } else {
            peer.ask(
                "initialize",
                json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
            );
            peer.notify("notifications/initialized", json!({}));
        }
        let tools = peer.ask("tools/list", json!({ "_meta": meta }));
        assert_eq!(tools["result"]["tools"][2]["annotations"]["readOnlyHint"], true, "{tools}");
        let mut call = |name: &str, arguments: Value| {
            let result =
                peer.ask("tools/call", json!({ "name": name, "arguments": arguments, "_meta": meta }))["result"].take();
            (result["content"][0]["text"].as_str().unwrap().to_owned(), result["isError"] == true)
        };
        let (found, _) = call("search_history", json!({ "query": "quince", "source": "claude-code" }));
        let (page, _) = call("read_session", json!({ "session": "theirs" }));
        assert!(
            [&found, &page].iter().all(|text| text.contains("quince [REDACTED]") && text.len() < 13_000),
            "{found}"
        );
        let node = page.rsplit("node ").next().unwrap().split(',').next().unwrap();
        assert!(
            call("read_session", json!({ "session": "theirs", "node": node, "offset": 12_000 }))
                .0
                .contains("the end\n--- node")
        );
        assert!(call("list_sessions", json!({})).0.contains("Pruning"));
        assert!(call("search_history", json!({ "query": "pruning" })).0.contains("(the title matches, "));
        assert!(call("search_history", json!({ "since": "soon" })).1 && call("read_session", json!({})).1);
        assert_eq!(peer.close(), Some(0));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_mcp_server_answers_a_burst_of_calls_on_a_few_threads() {
    let sandbox = Sandbox::new();
    plant(&sandbox, "theirs", &sandbox.work, "quince");
    sandbox.ok(&["import", "--discover"]);
    let mut peer = Peer::start(sandbox.command(&["mcp"]));
    let client = json!({ "name": "test", "version": "1" });
    peer.ask("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }));
    peer.notify("notifications/initialized", json!({}));
    for _ in 0..100 {
        peer.request("tools/call", json!({ "name": "search_history", "arguments": { "query": "quince" } }));
    }
    for _ in 0..100 {
        assert!(peer.until(|_| true)["result"]["content"][0]["text"].as_str().unwrap().contains("quince"));
        assert!(std::fs::read_dir(format!("/proc/{}/task", peer.pid())).unwrap().count() <= 12);
    }
}

#[test]
fn subagents_and_sandboxed_logs_are_discovered() {
    let sandbox = Sandbox::new();
    let write = |path: &str, content: String| drop(sandbox.write(sandbox.home.join(path), content));
    let messages =
        json!([{ "role": "user", "ts": 1, "content": [{ "type": "text", "text": "<user_input>wren</user_input>" }] }]);
    let log = json!({ "version": 1, "sessionId": "s__a", "origin": { "parentThreadId": "s" }, "messages": messages });
    write(".cline/data/sessions/s/a.messages.json", log.to_string());
    write(".cline/data/sessions/s/s.json", json!({ "cwd": sandbox.work }).to_string());
    let header = json!({ "sessionId": "g", "projectHash": "h", "startTime": "2020-01-01T00:00:00Z" });
    let prompt =
        json!({ "id": "m", "timestamp": "2020-01-01T00:00:01Z", "type": "user", "content": [{ "text": "wren" }] });
    write(".cache/.gemini/tmp/p/chats/session-1.jsonl", format!("{header}\n{prompt}\n"));
    write(".cache/.gemini/tmp/p/.project_root", sandbox.work.display().to_string());
    assert_eq!(sandbox.json(&["import", "--discover"]).as_array().unwrap().len(), 2);
}
