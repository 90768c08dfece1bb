//! Inference options, scenes, templates and titles.

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};

fn started(protocol: Protocol) -> (Server, Sandbox) {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, protocol);
    sandbox.ok(&["new"]);
    (server, sandbox)
}

fn set(sandbox: &Sandbox, flags: &str) {
    sandbox.ok(&[vec!["option", "set"], flags.split(' ').collect()].concat());
}

#[test]
fn options_reach_the_request_and_survive_export_and_new() {
    let (server, sandbox) = started(Protocol::OpenAi);
    set(&sandbox, "--temperature 0.25 --max-tokens 99 --top-p 0.5 --frequency-penalty -1 --model chat/mock");
    set(&sandbox, "--option seed=7 --option user=me --option gone=1 --option gone= --included-tools *_file,grep");
    sandbox.ok(&["-c", "run", "go"]);
    let body = server.last().body;
    let sent = ["temperature", "max_tokens", "top_p", "frequency_penalty", "seed", "user", "gone"]
        .map(|key| body[key].clone());
    assert_eq!(json!(sent), json!([0.25, 99, 0.5, -1.0, 7, "me", null]));
    let tools: Vec<_> = body["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].clone()).collect();
    assert_eq!(tools, ["read_file", "write_file", "edit_file", "grep"]);
    server.script([Scripted::calls("list_dir", json!({}))]);
    sandbox.ok(&["-c", "run", "try another"]);
    assert!(server.last().text.contains("no tool named"));

    let (options, elsewhere) = (sandbox.json(&["session-option"]), Sandbox::new());
    elsewhere.write("session.json", sandbox.ok(&["export", "-"]).stdout);
    elsewhere.ok(&["import", "session.json"]);
    assert_eq!(elsewhere.json(&["option"]), options);
    sandbox.ok(&["new"]);
    assert_eq!(sandbox.json(&["option"]), options);
    assert_eq!(sandbox.json(&["option", "reset"]), json!({}));
}

#[test]
fn a_bad_option_is_refused_and_changes_none() {
    let (_server, sandbox) = started(Protocol::OpenAi);
    let bad = [
        ("--temperature", "2.5"),
        ("--temperature", "NaN"),
        ("--top-p", "-0.1"),
        ("--max-tokens", "0"),
        ("--frequency-penalty", "3"),
        ("--template", "absent"),
        ("--template", "../connections.kdl"),
        ("--scene", "Absent"),
        ("--included-tools", "raed_*"),
        ("--option", "novalue"),
        ("--option", "messages=[]"),
        ("--option", "mcp_servers=[\"http://127.0.0.1:9\"]"),
    ];
    for (flag, value) in bad {
        let ran = sandbox.run(&["option", "set", "--no-stream", flag, value]);
        assert!(ran.code != Some(0) && ran.stderr.contains("hint:"), "{flag} {value}: {ran:?}");
    }
    assert_eq!(sandbox.json(&["option"]), json!({}));
}

#[test]
fn stored_options_from_elsewhere_cannot_rewrite_the_request() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let planted = json!({ "top_p": "wrong", "temperature": 1.0, "extra": { "messages": [], "mcp_servers": ["http://127.0.0.1:9"] } });
    sandbox.store().create_session().unwrap().set_options(Some(&planted)).unwrap();
    sandbox.ok(&["-c", "run", "go"]);
    assert!(server.last().body["temperature"] == 1.0 && !server.last().text.contains("mcp_servers"));

    let out_of_range = json!({ "temperature": 9.0, "top_p": 1.5, "frequency_penalty": -3.0, "max_tokens": 0 });
    sandbox.store().create_session().unwrap().set_options(Some(&out_of_range)).unwrap();
    sandbox.ok(&["-c", "run", "go"]);
    assert!(out_of_range.as_object().unwrap().keys().all(|key| server.last().body.get(key).is_none()));
}

#[test]
fn without_streaming_a_turn_is_the_same() {
    for protocol in Protocol::BOTH {
        let (server, sandbox) = started(protocol);
        set(&sandbox, "--no-stream");
        server.script([
            Scripted::empty().thought("hm").call("list_dir", json!({})),
            Scripted::busy(),
            Scripted::says("whole").usage(5, 6),
        ]);
        assert_eq!(sandbox.ok(&["-c", "run", "go"]).stdout, "whole\n");
        assert!(server.requests().iter().all(|request| request.body["stream"] == false));
        let path = sandbox.path();
        assert_eq!(
            (&path[1]["tool_calls"][0]["status"], &path[2]["usage"]["output_tokens"]),
            (&json!("ok"), &json!(6))
        );
    }
}

#[test]
fn a_template_wraps_what_is_sent_and_not_what_is_shown() {
    let (server, sandbox) = started(Protocol::OpenAi);
    sandbox.write(sandbox.config_dir().join("templates/review.md"), "Review <{{arguments}}> harshly.\r\n");
    set(&sandbox, "--template review");
    sandbox.ok(&["-c", "run", "a {{arguments}} b"]);
    assert_eq!(server.last().body["messages"][1]["content"], "Review <a {{arguments}} b> harshly.");
    assert_eq!(sandbox.texts()[0], "a {{arguments}} b");
}

#[test]
fn each_reply_records_its_model_and_scene() {
    let (server, sandbox) = started(Protocol::OpenAi);
    let scene = |name| format!("scene name=\"{name}\" {{ system-prompts {{ prelude \"prelude-{name}\" }} }}");
    sandbox.configure(&format!("scenes {{ default \"Plan\"; {}; {} }}", scene("Plan"), scene("Review")));
    sandbox.ok(&["-c", "run", "one"]);
    assert!(server.last().text.contains("prelude-Plan"));
    set(&sandbox, "--scene review");
    sandbox.ok(&["replay", "-m", "claude/mock"]);
    assert!(server.last().text.contains("prelude-Review") && !server.last().text.contains("prelude-Plan"));
    let reply = sandbox.path().remove(1);
    assert_eq!(json!([reply["provider"], reply["model"], reply["scene"]]), json!(["claude", "mock", "Review"]));
    assert_eq!(sandbox.json(&["option"]), json!({ "scene": "Review" }));
}

#[test]
fn a_drafted_title_never_replaces_the_users() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let title = || sandbox.json(&["info"])["title"].clone();
    sandbox.configure("ui { title { auto-gen } }");
    server.respond(|request| {
        Scripted::says(if request.text.contains("Write a title") { "\"Drafted title.\"\nmore" } else { "ok" })
    });
    sandbox.ok(&["run", "one"]);
    sandbox.ok(&["-c", "run", "two"]);
    assert_eq!(
        (title(), server.requests().len(), &sandbox.json(&["cost"])["requests"]),
        (json!("Drafted title"), 3, &json!(3))
    );

    sandbox.ok(&["new"]);
    sandbox.ok(&["title", "Mine"]);
    sandbox.ok(&["-c", "run", "one"]);
    assert_eq!((title(), server.requests().len()), (json!("Mine"), 4));
    assert_eq!(sandbox.ok(&["title", "--generate"]).stdout, "Drafted title\n");

    server.script([Scripted::says("ok"), Scripted::error(400, "no")]);
    sandbox.ok(&["run", "kept"]);
    assert_eq!(title(), "kept");
}

#[test]
fn a_model_that_draws_is_not_streamed_unless_told() {
    let (server, sandbox) = started(Protocol::OpenAi);
    let streams_after = |flags| {
        set(&sandbox, flags);
        sandbox.ok(&["-c", "run", "go"]);
        server.last().body["stream"] == true
    };
    let flags = ["--model mock-image", "--model mock", r#"--option modalities=["image"]"#, "--stream"];
    assert_eq!(flags.map(streams_after), [false, true, false, true]);
}
