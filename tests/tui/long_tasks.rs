//! Plans, kept answers, jobs and attempts, on a terminal.

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};
use crate::terminal::Terminal;

#[test]
fn a_plan_is_accepted_an_answer_is_kept_and_a_command_goes_to_the_background() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let serve = || Scripted::calls("run_shell", json!({ "command": "sleep 600" }));
    server.script([Scripted::says("First, serve."), serve(), Scripted::says("It is up.")]);
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("/plan a server").wait_for_turn("First, serve.").send("\r").wait_for("Alt+P").answer('p');
    terminal.wait_for("Ctrl+B").control('b').wait_for_turn("It is up.").wait_for("1 job");
    assert_eq!(terminal.enter("/quit").wait(), 0);
    assert!(terminal.output().contains("Ended 1 job"));
    assert!(sandbox.ok(&["permission"]).stdout.contains("sleep"));
    assert_eq!(sandbox.sh("grep -rl 'sleep' . --exclude='*.db*'; true"), "");
    sandbox.ok(&["permission", "forget", "1"]);
    assert!(!sandbox.ok(&["permission"]).stdout.contains("sleep"));
}

#[test]
fn attempts_are_shown_side_by_side_and_one_key_keeps_one() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.respond(|request| match request.text.contains("tool_call_id") {
        false => Scripted::calls("write_file", json!({ "path": "answer", "content": request.body["model"] })),
        true => Scripted::says("Done."),
    });
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("/try --no-sandbox --models right,wrong --check 'grep right answer' solve it");
    terminal.wait_for("passed").wait_for("failed").wait_until_gone("s stop");
    assert!(!sandbox.work.join("answer").exists());
    terminal.send("k").wait_for("takes that back");
    assert_eq!(sandbox.read("answer"), "right");
}
