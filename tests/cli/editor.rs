//! `shuvarie acp`, as an editor drives it.

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::support::{Editor, Protocol, Sandbox, Scripted, said};

fn choose(editor: &mut Editor, option: &str) -> Value {
    let question = editor.peer.until(|message| message["method"] == "session/request_permission");
    let result = json!({ "outcome": { "outcome": "selected", "optionId": option } });
    editor.peer.send(json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }).to_string());
    question["params"].clone()
}

fn updates<'a>(editor: &'a Editor, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    editor
        .peer
        .heard
        .iter()
        .map(|message| &message["params"]["update"])
        .filter(move |update| update["sessionUpdate"] == kind)
}

#[test]
fn each_hunk_ends_as_its_lines_do_in_the_file() {
    let Bench { server, sandbox } = &Bench::new(Protocol::Anthropic);
    let middle = "same\n".repeat(10);
    sandbox.write("a.txt", format!("old\n{middle}old"));
    let mut editor = Editor::start(sandbox);
    let session = editor.new_session(&sandbox.work);
    let edit = json!({ "path": "a.txt", "old_string": "old", "new_string": "new", "replace_all": true });
    server.script([Scripted::says("Editing.").call("edit_file", edit), Scripted::says("Done.")]);
    let prompt = editor.prompt(&session, "change it");
    let content = choose(&mut editor, "allow_once")["toolCall"]["content"].take();
    let sides = |hunk: usize| ["oldText", "newText"].map(|side| content[hunk][side].as_str().unwrap());
    assert_eq!(sides(1), ["old\nsame\nsame\nsame\n", "new\nsame\nsame\nsame\n"]);
    assert_eq!(sides(2), ["same\nsame\nsame\nold", "same\nsame\nsame\nnew"]);
    editor.peer.response(prompt);
}

#[test]
fn a_turn_asks_shows_its_diff_and_is_undone_with_its_files() {
    let Bench { server, sandbox } = &Bench::new(Protocol::Anthropic);
    sandbox.write("a.txt", "one\ntwo\n");
    let mut editor = Editor::start(sandbox);
    let session = editor.new_session(&sandbox.work);
    assert!(!sandbox.work.join(".shuvarie").exists(), "a session with no prompt is not stored");

    let edit = json!({ "path": "a.txt", "old_string": "two", "new_string": "three" });
    server.script([Scripted::says("Editing.").call("edit_file", edit), Scripted::says("Done.")]);
    let prompt = editor.prompt(&session, "change it");
    let question = choose(&mut editor, "allow_once");
    let diff = json!({ "type": "diff", "path": sandbox.work.join("a.txt"), "oldText": "one\ntwo\n", "newText": "one\nthree\n" });
    assert_eq!(question["toolCall"]["content"][1], diff);
    assert_eq!(editor.peer.response(prompt)["result"]["stopReason"], "end_turn");
    assert_eq!(said(&editor.peer.heard, "agent_message_chunk"), "Editing.Done.");
    let finished = updates(&editor, "tool_call_update").last().unwrap();
    assert_eq!((&finished["status"], &finished["content"][0]), (&json!("completed"), &diff));
    assert_eq!(finished["toolCallId"], updates(&editor, "tool_call").next().unwrap()["toolCallId"]);
    assert!(updates(&editor, "usage_update").next().unwrap()["used"].as_u64() > Some(0));
    assert!(updates(&editor, "available_commands_update").next().unwrap().to_string().contains("--with-files"));

    sandbox.fails(&["-s", &session, "undo"], 3, &["in use"]);
    let unclosed = editor.prompt(&session, "/changes 'a label");
    editor.peer.response(unclosed);
    assert!(!said(&editor.peer.heard, "agent_message_chunk").contains("+three"));
    for command in ["/changes", "/undo --with-files"] {
        let prompt = editor.prompt(&session, command);
        assert_eq!(editor.peer.response(prompt)["result"]["stopReason"], "end_turn");
    }
    assert!(said(&editor.peer.heard, "agent_message_chunk").contains("+three"));
    assert_eq!((sandbox.read("a.txt").as_str(), sandbox.texts().len()), ("one\ntwo\n", 0));
}

#[test]
fn only_a_plain_yes_runs_a_call_and_a_mode_stops_the_asking() {
    let Bench { server, sandbox } = &Bench::new(Protocol::OpenAi);
    let mut editor = Editor::start(sandbox);
    let session = editor.new_session(&sandbox.work);
    let touch = || Scripted::calls("run_shell", json!({ "command": "touch made" }));
    for option in ["reject_once", "nonsense"] {
        server.script([touch()]);
        let prompt = editor.prompt(&session, "go");
        choose(&mut editor, option);
        editor.peer.response(prompt);
    }
    server.script([touch()]);
    let prompt = editor.prompt(&session, "go");
    editor.peer.until(|message| message["method"] == "session/request_permission");
    editor.peer.notify("session/cancel", json!({ "sessionId": session }));
    assert_eq!(editor.peer.response(prompt)["result"]["stopReason"], "cancelled");
    assert_eq!(updates(&editor, "tool_call_update").filter(|update| update["status"] == "failed").count(), 3);
    assert!(!sandbox.work.join("made").exists());

    let set = editor
        .peer
        .ask("session/set_config_option", json!({ "sessionId": session, "configId": "mode", "value": "yolo" }));
    assert_eq!(set["result"]["configOptions"][0]["currentValue"], "yolo");
    server.script([touch()]);
    let prompt = editor.prompt(&session, "go");
    editor.peer.response(prompt);
    assert!(sandbox.work.join("made").exists());
}

#[test]
fn a_session_goes_from_the_terminal_to_the_editor_and_back_through_a_kill() {
    let Bench { server, sandbox } = &Bench::new(Protocol::OpenAi);
    server.script([Scripted::says("First."), Scripted::says("Half a wo").hang(), Scripted::says("rd.")]);
    sandbox.ok(&["run", "one"]);
    let mut editor = Editor::start(sandbox);
    let listed = editor.peer.ask("session/list", json!({ "cwd": sandbox.work }));
    let session = listed["result"]["sessions"][0]["sessionId"].as_str().unwrap().to_owned();
    editor.peer.ask("session/resume", json!({ "sessionId": session, "cwd": sandbox.work }));
    editor.prompt(&session, "two");
    editor.peer.until(|message| message.to_string().contains("Half a wo"));
    assert_eq!(said(&editor.peer.kill(), "agent_message_chunk"), "Half a wo");

    let mut editor = Editor::start(sandbox);
    editor.load(&session, &sandbox.work);
    assert_eq!(said(&editor.peer.heard, "user_message_chunk"), "onetwo");
    assert_eq!(said(&editor.peer.heard, "agent_message_chunk"), "First.Half a wo");
    editor.peer.ask("session/close", json!({ "sessionId": session }));
    assert_eq!(sandbox.ok(&["-c", "run"]).stdout.trim(), "rd.");

    editor.peer.ask("session/delete", json!({ "sessionId": session }));
    assert_eq!(editor.peer.ask("session/list", json!({ "cwd": sandbox.work }))["result"]["sessions"], json!([]));
    assert_eq!(editor.peer.close(), Some(0));
}

#[test]
fn sessions_in_two_folders_run_at_once_each_with_its_own_servers() {
    let Bench { server, sandbox } = &Bench::new(Protocol::OpenAi);
    let other = sandbox.write(sandbox.root.join("other/README"), "").with_file_name("");
    let mut editor = Editor::start(sandbox);
    let slow = editor.new_session(&sandbox.work);
    let servers = json!([{ "name": "s", "command": "sh", "args": [crate::mcp::SERVER, "/dev/null"], "env": [] }]);
    let made = editor.peer.ask("session/new", json!({ "cwd": other, "mcpServers": servers }));
    let quick = made["result"]["sessionId"].as_str().unwrap();

    let calls = Scripted::calls("mcp__s__crash", json!({})).call("mcp__s__write", json!({}));
    server.script([Scripted::says("Thinking").hang(), calls]);
    let waiting = editor.prompt(&slow, "slow");
    server.wait_for_requests(1);
    let second = editor.prompt(&slow, "too soon");
    assert!(editor.peer.response(second)["error"]["message"].as_str().unwrap().contains("a turn is running"));

    let prompt = editor.prompt(quick, "quick");
    choose(&mut editor, "allow_once");
    choose(&mut editor, "allow_always");
    assert_eq!(editor.peer.response(prompt)["result"]["stopReason"], "end_turn");
    assert!(other.join("note.txt").exists() && other.join(".shuvarie").exists());
    editor.peer.notify("session/cancel", json!({ "sessionId": slow }));
    assert_eq!(editor.peer.response(waiting)["result"]["stopReason"], "cancelled");
    assert_eq!(sandbox.texts(), ["slow", "Thinking"]);
}

#[test]
fn links_and_buffers_come_with_a_prompt() {
    let Bench { server, sandbox } = &Bench::new(Protocol::OpenAi);
    let saved = sandbox.write("a b.txt", "first\nsecond\n");
    let mut editor = Editor::start(sandbox);
    let session = editor.new_session(&sandbox.work);
    let prompt = json!([
        { "type": "text", "text": "compare" },
        { "type": "resource_link", "name": "a", "uri": format!("file://{}#L2:2", saved.display()).replace(' ', "%20") },
        { "type": "resource", "resource": { "uri": "untitled:1", "text": "not saved yet" } },
    ]);
    editor.peer.ask("session/prompt", json!({ "sessionId": session, "prompt": prompt }));
    let sent = server.last().text;
    assert!(sent.contains("second") && !sent.contains("first\n") && sent.contains("not saved yet"), "{sent}");

    let buffer = json!({ "type": "resource", "resource": { "uri": "untitled:2", "text": "a sketch" } });
    let prompt = json!([{ "type": "text", "text": "/plan finish" }, buffer]);
    editor.peer.ask("session/prompt", json!({ "sessionId": session, "prompt": prompt }));
    assert!(server.last().text.contains("a sketch"));
}

#[test]
fn what_was_attached_to_an_undone_prompt_goes_with_no_other() {
    let Bench { server, sandbox } = &Bench::new(Protocol::OpenAi);
    let mut editor = Editor::start(sandbox);
    let session = editor.new_session(&sandbox.work);
    let blob = json!({ "uri": "untitled:1", "text": "a private buffer" });
    let prompts = [
        json!([{ "type": "text", "text": "look" }, { "type": "resource", "resource": blob }]),
        json!([{ "type": "text", "text": "/undo" }]),
        json!([{ "type": "text", "text": "something else" }]),
    ];
    for prompt in prompts {
        editor.peer.ask("session/prompt", json!({ "sessionId": session, "prompt": prompt }));
    }
    let sent = server.last().text;
    assert!(sent.contains("something else") && !sent.contains("a private buffer"), "{sent}");
}

#[test]
fn what_is_malformed_gets_an_error_and_ends_nothing() {
    let sandbox = Sandbox::new();
    let mut editor = Editor::start(&sandbox);
    let deep = "[".repeat(100_000);
    let crowded = json!({ "id": 1, "method": "session/new", "params": vec![0; 1_100_000] }).to_string();
    let lines: [(&[u8], i32); 7] = [
        (crowded.as_bytes(), -32600),
        (b"{nope", -32700),
        (b"\xff\xfe", -32700),
        (deep.as_bytes(), -32700),
        (b"[]", -32600),
        (b"7", -32600),
        (br#"{"id":1}"#, -32600),
    ];
    for (line, code) in lines {
        editor.peer.send([b"\r\n", line].concat());
        assert_eq!(editor.peer.until(|_| true)["error"]["code"], code);
    }
    let session = editor.new_session(&sandbox.work);
    let requests = [
        ("session/fork", json!({}), -32601),
        ("session/new", json!({ "cwd": 7 }), -32602),
        ("session/new", json!({ "cwd": "relative", "mcpServers": [] }), -32602),
        ("session/load", json!({ "sessionId": "nope", "cwd": sandbox.work, "mcpServers": [] }), -32002),
        ("session/set_mode", json!({ "sessionId": session, "modeId": "wild" }), -32602),
        ("session/prompt", json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "/udno" }] }), -32602),
        ("session/prompt", json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "no model" }] }), -32603),
    ];
    for (method, params, code) in requests {
        assert_eq!(editor.peer.ask(method, params)["error"]["code"], code, "{method}");
    }
    assert_eq!(editor.peer.close(), Some(0));
}

#[test]
fn slash_commands_take_what_they_take_in_the_terminal() {
    let Bench { sandbox, .. } = &Bench::new(Protocol::OpenAi);
    sandbox.write("a b.txt", "a line of mine\n");
    let mut editor = Editor::start(sandbox);
    let session = editor.new_session(&sandbox.work);
    for text in ["hello", "/replay -m echo", "/cost total", "/blame 'a b.txt'", "/tree markdown"] {
        let prompt = editor.prompt(&session, text);
        assert_eq!(editor.peer.response(prompt)["result"]["stopReason"], "end_turn", "{text}");
    }
    assert_eq!(sandbox.path()[1]["model"], "echo");
    assert!(said(&editor.peer.heard, "agent_message_chunk").contains("a line of mine"));
    let prompt = editor.prompt(&session, "/sessions");
    assert!(editor.peer.response(prompt)["error"].to_string().contains("only in the terminal"));
}
