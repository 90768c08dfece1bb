//! Trying two approaches, comparing their code, and keeping the first.

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};
use crate::terminal::{ENTER, Terminal};

fn two_approaches(config: &str) -> (Server, Sandbox, Terminal) {
    let server = Server::start();
    let approach =
        |text: &str| Scripted::calls("run_shell", json!({ "command": format!("printf '%s\\n' {text} >> code") }));
    server.script([approach("fixed"), Scripted::says("A is in"), approach("doubling"), Scripted::says("B is in")]);
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.configure(config);
    sandbox.write("code", "start\n");
    let mut terminal = Terminal::open(&sandbox, &["--permission-mode", "yolo"]);
    terminal.enter("try A").wait_for_turn("A is in");
    (server, sandbox, terminal)
}

#[test]
fn one_key_brings_the_files_along() {
    let (_server, sandbox, mut terminal) = two_approaches("");
    terminal.enter("/undo").wait_for("Alt+R brings the files along. Left as they were: code");
    assert_eq!(sandbox.read("code"), "start\nfixed\n");
    terminal.send("\x1br").wait_for("Restored code").control('u').enter("try B").wait_for_turn("B is in");
    assert_eq!(sandbox.read("code"), "start\ndoubling\n");
    terminal.control('t').wait_for("+1 −0").send("g").wait_for("│ +fixed").send("c").wait_for("Compare");
    terminal.send("d").wait_until_gone("A is in").wait_for("+fixed").wait_for("+doubling");
    terminal.send(ENTER).wait_for("Alt+R").send("\x1br").wait_for("Restored code");
    assert_eq!(sandbox.read("code"), "start\nfixed\n");
    terminal.enter("/blame code:2").wait_for("read-only").wait_for("try A");
}

#[test]
fn a_slash_command_asks_first_and_a_replay_offers() {
    let (_server, sandbox, mut terminal) = two_approaches("");
    terminal.enter("/undo --with-files").wait_for("Restore these files?").wait_for("modified  code").control('c');
    terminal.wait_until_gone("Restore these files?");
    assert_eq!(sandbox.read("code"), "start\nfixed\n");
    terminal.enter("/replay").wait_for("go on without the files").send("y").wait_for_turn("B is in");
    assert_eq!(sandbox.read("code"), "start\ndoubling\n");
}

#[test]
fn with_follow_set_only_a_conflict_asks() {
    let (_server, sandbox, mut terminal) = two_approaches("files { follow #true }");
    terminal.enter("/undo").wait_for("Restored code").control('u').enter("/redo").wait_for("A is in");
    sandbox.write("code", "start\nmine\n");
    terminal.enter("/undo").wait_for("cannot be restored").send("n").wait_for("Alt+R");
    assert_eq!(sandbox.read("code"), "start\nmine\n");
}

#[test]
fn a_restore_that_would_delete_shows_its_plan_first() {
    for config in ["", "files { follow #true }"] {
        let server = Server::start();
        server.script([Scripted::calls("run_shell", json!({ "command": "echo x > notes" })), Scripted::says("Made")]);
        let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
        sandbox.configure(config);
        let mut terminal = Terminal::open(&sandbox, &["--permission-mode", "yolo"]);
        terminal.enter("make it").wait_for_turn("Made").enter("/undo");
        if config.is_empty() {
            terminal.wait_for("Alt+R").send("\x1br");
        }
        terminal.wait_for("deleted  notes");
        assert_eq!(sandbox.read("notes"), "x\n");
        terminal.send("y").wait_for("Deleted notes");
        assert!(!sandbox.work.join("notes").exists());
    }
}

#[test]
fn a_conflict_shows_its_diff_and_one_key_marks_it() {
    let (_server, sandbox, mut terminal) = two_approaches("");
    sandbox.write("code", "start\nmine\n");
    terminal.enter("/undo --with-files").wait_for("-mine").send("m").wait_for("conflict marks in code");
    assert!(sandbox.read("code").contains("<<<<<<< yours\nmine\n"));
}
