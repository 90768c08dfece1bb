//! What the model gets after excluding, picking, amending and compacting.

use serde_json::json;

use crate::bench::Bench;
use crate::support::{Protocol, Sandbox, Scripted};

fn id(sandbox: &Sandbox, text: &str) -> String {
    let nodes = sandbox.json(&["tree"]);
    let node = nodes.as_array().unwrap().iter().rfind(|node| node["preview"] == text);
    node.unwrap()["id"].as_str().unwrap().to_owned()
}

#[test]
fn the_agent_looks_up_what_was_summarised_and_nothing_that_is_excluded_or_elsewhere() {
    let Bench { server, sandbox } = Bench::new(Protocol::Anthropic);
    sandbox.ok(&["run", "error in another session"]);
    sandbox.ok(&["run", "error E0499 in fetch"]);
    sandbox.ok(&["-c", "run", "error on another branch"]);
    sandbox.ok(&["undo"]);
    sandbox.ok(&["-c", "run", "error that is poison"]);
    sandbox.ok(&["-c", "run", "go on"]);
    assert!(!server.last().text.contains("search_history"));
    assert_eq!(sandbox.json(&["exclude", &id(&sandbox, "error that is poison")])["nodes"], 2);
    assert_eq!(sandbox.path()[2]["excluded"], true);
    assert!(sandbox.ok(&["tree"]).stdout.contains("(excluded) > error that is poison"));
    let tree = sandbox.json(&["tree"]);
    assert_eq!(tree.as_array().unwrap().iter().filter(|node| node["exclusion"] == "whole").count(), 2);
    let asked = server.requests().len();
    server.script([Scripted::says("Gist")]);
    sandbox.ok(&["compact"]);

    let elsewhere = json!({ "node": id(&sandbox, "error on another branch") });
    let calls = Scripted::calls("search_history", json!({ "query": "error" })).call("read_session", json!({}));
    server.script([calls.call("read_session", elsewhere)]);
    sandbox.ok(&["-c", "run", "which was it?"]);
    assert!(server.last().text.matches("E0499").count() >= 2 && server.last().text.contains("is on another branch"));
    for request in &server.requests()[asked..] {
        assert!(!["poison", "error on another", "another session"].iter().any(|text| request.text.contains(text)));
    }
}

#[test]
fn copies_run_no_tool_and_the_files_know_them() {
    let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
    sandbox.ok(&["run", "start"]);
    server.script([Scripted::calls("run_shell", json!({ "command": "echo once >> made.txt" }))]);
    sandbox.ok(&["-c", "run", "--permission-handle", "allow-ask", "make it"]);
    let cost = sandbox.json(&["cost"]);

    sandbox.run_with_input(&["amend", &id(&sandbox, "start"), "-"], b"begin\n");
    assert_eq!((sandbox.texts()[0].as_str(), sandbox.texts().len()), ("begin", 5));
    assert!(!sandbox.ok(&["files", "status"]).stdout.contains("made.txt"));
    sandbox.ok(&["undo", "--with-files"]);
    assert!(!sandbox.work.join("made.txt").exists());

    assert!(sandbox.ok(&["pick", &id(&sandbox, "make it")]).stderr.contains("files restore"));
    assert!(!sandbox.work.join("made.txt").exists());
    sandbox.ok(&["files", "restore"]);
    assert_eq!((sandbox.read("made.txt").as_str(), sandbox.json(&["cost"])), ("once\n", cost));
}

#[test]
fn a_copy_keeps_its_changes_in_its_turn_in_a_fork_and_without_its_original() {
    let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
    server.script([Scripted::calls("run_shell", json!({ "command": "echo once >> made.txt" }))]);
    sandbox.ok(&["run", "--permission-handle", "allow-ask", "make it"]);
    let original = id(&sandbox, "make it");
    sandbox.ok(&["amend", &original, "make that"]);
    let is_known = || {
        for span in [&["changes"][..], &["changes", &id(&sandbox, "make that")]] {
            let changes = sandbox.ok(span);
            assert!(changes.stdout.contains("+once") && !changes.stderr.contains("no record"), "{span:?}");
        }
    };
    is_known();
    sandbox.ok(&["-c", "delete", "--node", &original]);
    is_known();
    sandbox.ok(&["gc"]);
    is_known();
    let leaf = sandbox.path().last().unwrap()["id"].as_str().unwrap().to_owned();
    sandbox.ok(&["fork", &leaf, "--new-session"]);
    is_known();
    sandbox.ok(&["undo", "--with-files"]);
    assert!(!sandbox.work.join("made.txt").exists());
}

#[test]
fn a_summarised_pick_brings_one_note_about_that_branch_alone() {
    let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
    for prompt in
        [&["run", "shared start"][..], &["-c", "run", "side one"], &["-c", "run", "side two"], &["undo"], &["undo"]]
    {
        sandbox.ok(prompt);
    }
    server.script([Scripted::says("It does not work")]);
    sandbox.ok(&["pick", &id(&sandbox, "side one"), "--summarize"]);
    let asked = server.last().text;
    assert!(asked.contains("side two") && !asked.contains("shared start"), "{asked}");
    assert!(sandbox.path()[2]["kind"] == "note" && sandbox.texts()[2].ends_with("It does not work"));
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.texts().len(), 2);
}

/// The server fails the test for any request that its provider would refuse.
#[test]
fn any_mix_gives_requests_that_every_provider_takes() {
    for (protocol, seed) in Protocol::ALL.into_iter().zip(1..) {
        let Bench { server, sandbox } = Bench::new(protocol);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut replies = 0;
        server.respond(move |request| {
            replies += 1;
            match replies % 2 {
                1 if !request.is_summary() => Scripted::empty().thought("hm").call("list_dir", json!({ "path": "." })),
                _ => Scripted::empty().thought("so").text(&format!("reply{replies}x")),
            }
        });
        sandbox.ok(&["run", "begin"]);
        for step in 0..24 {
            let nodes = sandbox.json(&["tree"]);
            let node = random.choice(nodes.as_array().unwrap()).unwrap()["id"].as_str().unwrap().to_owned();
            let path = sandbox.path();
            let active = random.choice(&path).map_or(node.as_str(), |node| node["id"].as_str().unwrap());
            let commands: [&[&str]; 8] = [
                &["exclude", active],
                &["exclude", active, "--results"],
                &["include", active],
                &["pick", &node],
                &["pick", &node, "--summarize"],
                &["amend", active, "reworded"],
                &["compact"],
                &["undo"],
            ];
            assert!(matches!(sandbox.run(random.choice(commands).unwrap()).code, Some(0 | 1)));
            sandbox.ok(&["-c", "run", &format!("prompt{step}x")]);

            let (excluded, included): (Vec<_>, Vec<_>) =
                sandbox.path().into_iter().partition(|node| node["excluded"] == true);
            let is_elsewhere = |text: &str| included.iter().any(|node| node["text"].as_str().unwrap().contains(text));
            for text in excluded.iter().map(|node| node["text"].as_str().unwrap()).filter(|text| text.ends_with('x')) {
                assert!(is_elsewhere(text) || !server.last().text.contains(text), "{text} was sent at step {step}");
            }
        }
    }
}
