//! Plans, to-do lists, jobs and workers, and the instructions that come with the work.

use serde_json::json;

use crate::bench::Bench;
use crate::support::{Protocol, Scripted};

#[test]
fn planning_only_reads_whatever_the_handle_says() {
    let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
    let write = json!({ "path": "a", "content": "x" });
    server.script([Scripted::calls("write_file", write).call("run_shell", json!({ "command": "touch b" }))]);
    sandbox.ok(&["--permission-mode", "plan", "run", "--permission-handle", "allow-all", "plan it"]);
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn the_to_do_list_follows_the_branch() {
    let Bench { server, sandbox } = Bench::new(Protocol::Anthropic);
    let list = |status: &str| Scripted::calls("todo", json!({ "items": [{ "text": "Ship", "status": status }] }));
    server.script([list("pending"), Scripted::says("Begun."), list("done")]);
    sandbox.ok(&["run", "one"]);
    sandbox.ok(&["-c", "run", "two"]);
    assert_eq!(sandbox.ok(&["todo"]).stdout, "[x] Ship\n");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.ok(&["todo"]).stdout, "[ ] Ship\n");
}

#[test]
fn a_job_is_read_its_end_is_told_and_none_outlives_the_program() {
    let Bench { server, sandbox } = Bench::new(Protocol::Anthropic);
    let start = |command: &str| Scripted::calls("run_shell", json!({ "command": command, "background": true }));
    server.script([
        start("seq 900000; exit 3"),
        Scripted::calls("job", json!({ "id": 1, "action": "wait" })),
        start("until [ -e go ]; do sleep 0.05; done; echo fin$((1 + 1))"),
        start("echo $$ > pid; exec sleep 600"),
        Scripted::calls("run_shell", json!({ "command": "touch go; until [ -s pid ]; do sleep 0.05; done; sleep 2" })),
    ]);
    let ran = sandbox.ok(&["run", "--permission-handle", "allow-ask", "go"]);
    let waited = sandbox.path()[2]["tool_calls"][0]["result"].as_str().unwrap().to_owned();
    assert!(waited.len() < 300_000 && waited.contains("900000") && waited.contains("3.]"), "{}", waited.len());
    assert!(server.last().text.contains("fin2"));
    assert!(ran.stderr.contains("Ended 1 job") && ran.stderr.contains("sleep 600"), "{ran:?}");
    assert_eq!(sandbox.sh("kill -0 $(cat pid) 2>/dev/null || echo gone"), "gone\n");
}

#[test]
fn a_worker_reads_with_a_fresh_context_never_asks_and_is_billed_once() {
    let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
    sandbox.write("a.txt", "heron\n");
    sandbox.write(".env", "KEY=unseen\n");
    let read = |path: &str| json!({ "path": path });
    server.script([
        Scripted::calls("delegate", json!({ "task": "Find the bird" })),
        Scripted::calls("read_file", read("a.txt"))
            .call("read_file", read(".env"))
            .call("run_shell", json!({ "command": "touch made" })),
        Scripted::says("It is in a.txt."),
    ]);
    sandbox.ok(&["run", "--permission-handle", "allow-all", "the parent's words"]);
    let requests = server.requests();
    assert!(requests[2].text.contains("heron") && !requests[2].text.contains("parent's words"));
    assert!(!requests[2].text.contains("unseen") && !sandbox.work.join("made").exists());
    assert!(requests[3].text.contains("It is in a.txt.") && !requests[3].text.contains("heron"));
    assert_eq!(sandbox.json(&["list"]).as_array().unwrap().len(), 1);
    assert_eq!(sandbox.json(&["search", "heron"]).as_array().unwrap().len(), 1);
    assert_eq!([&["cost"][..], &["cost", "total"]].map(|it| sandbox.json(it)["requests"].clone()), [4, 4]);
}

#[test]
fn a_folders_instructions_arrive_once_when_the_model_works_there() {
    let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
    sandbox.write("web/AGENTS.md", "Rule of the folder");
    sandbox.write(".claude/rules/css.md", "---\npaths:\n  - \"./**/*.css\"\n---\nRule of the path");
    sandbox.write("web/a.css", "a {}");
    sandbox.write(sandbox.home.join(".claude/CLAUDE.md"), "Rule of another agent");
    let read = || Scripted::calls("read_file", json!({ "path": "web/a.css" }));
    server.script([read(), read()]);
    sandbox.ok(&["run", "go"]);
    assert!(!server.requests()[0].text.contains("Rule of"));
    assert_eq!(server.last().text.matches("Rule of").count(), 2);
    sandbox.configure("instructions { other-agents #true }");
    sandbox.ok(&["run", "go"]);
    assert!(server.last().text.contains("Rule of another agent"));
}
