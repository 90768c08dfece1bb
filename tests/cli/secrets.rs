//! Secret files, providers' keys and hidden prompts stay where they are.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::bench::Bench;
use crate::support::{Protocol, Scripted};

const VALUE: &str = "shapeless";

fn private_key() -> String {
    format!("-----BEGIN OPENSSH {0} KEY-----\n{1}\n-----END OPENSSH {0} KEY-----\n", "PRIVATE", VALUE.repeat(8))
}

fn bench() -> Bench {
    let bench = Bench::new(Protocol::OpenAi);
    for name in [".env", "api/prod.env", ".npmrc", ".aws/credentials"] {
        bench.sandbox.write(name, format!("WORD={VALUE}\n"));
    }
    bench.sandbox.write("deploy", private_key());
    bench.sandbox.write(".env.example", "WORD=\n");
    symlink(".env", bench.sandbox.work.join("notes.txt")).unwrap();
    bench
}

fn has_leaked(bench: &Bench) -> bool {
    bench.server.requests().iter().any(|request| request.text.contains(VALUE))
}

#[test]
fn no_tool_reads_a_secret_file_unasked() {
    let bench = bench();
    bench.sandbox.configure(r#"permissions { mode "auto-edit"; commands { allow "cat" }; reads { allow "./" } }"#);
    let read = |path: &str| ("read_file", json!({ "path": path }));
    let calls = [
        read(".env"),
        read("notes.txt"),
        read("deploy"),
        read(".aws/credentials"),
        ("grep", json!({ "pattern": "=", "path": ".npmrc" })),
        ("edit_file", json!({ "path": ".env", "old_string": "WORD=s", "new_string": "x" })),
        ("edit_file", json!({ "path": ".env", "old_string": "WORD=t", "new_string": "x" })),
        ("run_shell", json!({ "command": "cat api/prod.env" })),
        ("run_shell", json!({ "command": "cat < .env" })),
    ];
    assert_eq!(bench.statuses("deny-ask", &calls), ["denied"; 9].join(" "));
    let results = bench.run("deny-ask", &[("grep", json!({ "pattern": "WORD|shape" })), read(".env.example")]);
    assert!(
        results[0].1.starts_with(".env.example:1:WORD=\n")
            && results[0].1.contains("not searched: .aws/credentials, .env")
    );
    assert_eq!(results[1].1, "WORD=\n");
    assert!(!has_leaked(&bench));
}

#[test]
fn a_rule_an_answer_or_an_attachment_opens_a_secret_file() {
    let read = ("read_file", json!({ "path": ".env" }));
    assert_eq!(bench().statuses("allow-ask", std::slice::from_ref(&read)), "ok");

    let allowed = bench();
    allowed.sandbox.configure(r#"permissions { reads { allow ".env" } }"#);
    let results = allowed.run("deny-ask", &[read.clone(), ("grep", json!({ "pattern": VALUE }))]);
    assert!(results[0].1.contains(VALUE) && results[1].1.starts_with(&format!(".env:1:WORD={VALUE}\n\n[Secret")));

    let attached = bench();
    attached.server.script([Scripted::calls(read.0, read.1)]);
    attached.sandbox.ok(&["run", "look at @.env"]);
    assert_eq!(attached.sandbox.path()[1]["tool_calls"][0]["status"], "ok");
}

#[test]
fn text_that_the_user_did_not_type_brings_in_no_secret_file() {
    let bench = bench();
    bench.sandbox.write("CLAUDE.md", "See @.npmrc and @deploy");
    bench.sandbox.write(".claude/commands/setup.md", "Read @.env");
    symlink(".env", bench.sandbox.work.join("AGENTS.md")).unwrap();
    bench.sandbox.ok(&["run", "/setup"]);
    assert_eq!(bench.sandbox.run_with_input(&["run", "review", "-"], b"+ see @notes.txt").code, Some(0));
    assert!(bench.server.requests().len() == 2 && !has_leaked(&bench));
}

#[test]
fn scans_store_no_secret_file_and_redaction_masks_what_was_read_of_one() {
    let bench = bench();
    bench.run(
        "allow-ask",
        &[("read_file", json!({ "path": ".env" })), ("run_shell", json!({ "command": "cat .npmrc" }))],
    );
    bench.sandbox.ok(&["files", "checkout", bench.sandbox.path()[1]["id"].as_str().unwrap(), "../copy"]);
    assert_eq!(bench.sandbox.sh("cd ../copy && find . -type f"), "./.env.example\n");
    assert!(bench.sandbox.ok(&["export", "-"]).stdout.contains(VALUE));
    assert!(!bench.sandbox.ok(&["export", "--redact", "-"]).stdout.contains(VALUE));
}

#[test]
fn a_rule_that_holds_back_covers_every_spelling() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.configure(r#"permissions { mode "yolo"; reads { deny "Plans" "docs/café/*.md" } }"#);
    let calls = ["PLANS/a", "plans", "DOCS/CAFE\u{301}/A.MD"].map(|path| ("read_file", json!({ "path": path })));
    assert_eq!(bench.statuses("deny-ask", &calls), "denied denied denied");
}

#[test]
fn the_mask_is_not_written_for_a_key_even_in_a_later_run() {
    let mut bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.set("OPENROUTER_API_KEY", "made-up-4f9c2b7d1e8a6053");
    let write = |content: &str| Scripted::calls("write_file", json!({ "path": "copy", "content": content }));
    bench.server.script([write("useEffect(load, [key])")]);
    bench.sandbox.ok(&["run", "--permission-mode", "yolo", "no key has been seen"]);
    assert_eq!(bench.sandbox.read("copy"), "useEffect(load, [key])");

    bench.sandbox.write("conf", "token=made-up-4f9c2b7d1e8a6053\n");
    bench.sandbox.write("copy", "");
    assert_eq!(bench.shell("cat conf").1, "token=[key]\n");
    let shell = Scripted::calls("run_shell", json!({ "command": "echo token=[key] > copy" }));
    bench.server.script([write("row[key]\n"), write("token=[key]\n"), shell]);
    bench.sandbox.ok(&["-c", "run", "--permission-mode", "yolo", "copy it"]);
    assert_eq!(bench.sandbox.read("copy"), "row[key]\n");
}

#[test]
fn a_title_hides_with_its_prompt_and_returns_with_it() {
    for (hide, show) in [(&["exclude"][..], "include"), (&["-c", "delete", "--node"], "restore")] {
        let bench = Bench::new(Protocol::OpenAi);
        let sandbox = &bench.sandbox;
        sandbox.configure("ui { title { auto-gen } }");
        bench.server.script([Scripted::says("Noted"), Scripted::says("Buying Initech")]);
        sandbox.ok(&["run", "the purchase closes on Friday"]);
        sandbox.configure("");
        let first = sandbox.path()[0]["id"].as_str().unwrap().to_owned();
        sandbox.ok(&[hide, &[&first]].concat());
        assert_eq!(sandbox.json(&["list"])[0]["title"], "");
        sandbox.ok(&["-c", "run", "something else"]);
        assert_eq!(sandbox.json(&["info"])["title"], "something else");
        assert_eq!(sandbox.json(&["search", "Initech"]), json!([]));
        assert!(!sandbox.ok(&["export", "--format", "markdown", "-"]).stdout.contains("Initech"));

        sandbox.ok(&if show == "include" { vec![show, &first] } else { vec![show] });
        assert_eq!(sandbox.json(&["list"])[0]["title"], "Buying Initech");
    }
}

#[test]
fn sharing_one_session_leaves_the_projects_remote_as_it_was() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.sh("mkdir ../own ../shared");
    bench.sandbox.ok(&["run", "private"]);
    bench.sandbox.ok(&["-c", "sync", "../shared"]);
    bench.sandbox.fails(&["sync"], 2, &["no remote has been named"]);
    bench.sandbox.ok(&["sync", "../own"]);
    bench.sandbox.ok(&["-c", "sync", "../shared"]);
    assert!(bench.sandbox.json(&["sync"])["remote"].as_str().unwrap().ends_with("/own"));
}
