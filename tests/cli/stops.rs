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
