//! Only a reason that is known to mean success makes a reply complete.

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};

fn writing() -> Scripted {
    Scripted::says("half").call("write_file", json!({ "path": "a.txt", "content": "new" }))
}

#[test]
fn a_reply_that_ends_for_an_unknown_reason_is_cut_names_it_and_runs_no_call() {
    let reasons =
        [(Protocol::OpenAi, "novel"), (Protocol::Anthropic, "schema_enforcement_failed"), (Protocol::Google, "OTHER")];
    for (protocol, reason) in reasons {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        server.script([writing().ends_with(reason)]);
        let end = sandbox.ok(&["--json", "run", "--permission-handle", "allow-ask", "go"]).events().pop().unwrap();
        assert!(end["status"] == "stopped" && end["reason"].as_str().unwrap().contains(reason), "{end}");
        let reply = &sandbox.path()[1];
        assert!(reply["interrupted"] == true && reply["tool_calls"][0]["status"] == "not-run", "{reply}");
        assert!(!sandbox.work.join("a.txt").exists());
    }
}

#[test]
fn a_reply_that_ends_in_the_providers_error_is_cut_and_asked_for_again() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.script([writing().ends_with("error"), Scripted::says("whole").ends_with("eos_token")]);
    let ran = sandbox.ok(&["run", "--permission-handle", "allow-ask", "go"]);
    assert!(ran.stderr.contains("(error). Retrying"), "{ran:?}");
    let cut: Vec<_> = sandbox.path().iter().map(|node| node["interrupted"] == true).collect();
    assert_eq!(cut, [false, true, false]);
    assert!(!sandbox.work.join("a.txt").exists());
}

#[test]
fn half_a_summary_or_half_a_title_replaces_nothing() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.configure("retry { max-retries 0 }");
    sandbox.ok(&["run", "first"]);
    sandbox.ok(&["-c", "run", "second"]);
    for reason in ["error", "novel"] {
        for command in [&["compact"][..], &["title", "--generate"]] {
            server.script([Scripted::says("The user wa").ends_with(reason)]);
            sandbox.fails(command, 1, &[reason]);
        }
    }
    assert_eq!((sandbox.path().len(), &sandbox.json(&["info"])["title"]), (4, &json!("first")));
}

#[test]
fn gemini_goes_on_with_its_token_and_endless_pauses_end_the_turn() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::Google);
    let candidate = json!({ "content": { "parts": [{ "text": "one " }] }, "finishReason": "CONTINUATION", "continuationToken": "T" });
    let first = json!({ "candidates": [candidate], "usageMetadata": { "promptTokenCount": 50_000 } });
    server.script([Scripted::events([first]), Scripted::says("two").usage(50_000, 0)]);
    sandbox.ok(&["run", "go"]);
    assert_eq!((&server.last().body["continuationToken"], &*sandbox.texts()[1]), (&json!("T"), "one two"));
    assert_eq!(sandbox.json(&["cost"])["cost"], 0.1);

    server.respond(|_| Scripted::empty().thought("hm").ends_with("CONTINUATION"));
    sandbox.fails(&["run", "go"], 1, &["broke off"]);
    assert_eq!(server.requests().len(), 2 + 5);
}

#[test]
fn an_effort_is_asked_for_as_each_model_takes_it_and_keeps_the_price() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::Anthropic);
    let kinds = [
        ("sonnet-5-5", "adaptive"),
        ("sonnet-5-5-none", "between_tools"),
        ("opus-5-5-none", "adaptive"),
        ("sonnet-5-6-none", "adaptive"),
        ("haiku-5-5-none", "disabled"),
        ("haiku-4-5-high", "enabled"),
    ];
    for (model, kind) in kinds {
        sandbox.ok(&["-m", &format!("claude-{model}"), "run", "--max-tokens", "8000", "go"]);
        let thinking = &server.last().body["thinking"];
        assert!(thinking["type"] == kind && (kind != "adaptive" || thinking["display"] == "summarized"), "{model}");
        assert!(sandbox.json(&["cost"])["cost"].is_number(), "{model}");
    }
    for (model, level) in
        [("3.5-flash", "MINIMAL"), ("3.8-flash", "LOW"), ("3.1-pro-preview", "LOW"), ("4-neon", "LOW")]
    {
        sandbox.ok(&["-m", &format!("gemini/gemini-{model}-none"), "run", "go"]);
        assert_eq!(server.last().body["generationConfig"]["thinkingConfig"]["thinkingLevel"], level, "{model}");
        assert!(sandbox.json(&["cost"])["cost"].is_number(), "{model}");
    }
}
