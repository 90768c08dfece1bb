//! Excluding, picking, amending and syncing by key and by slash command.

use crate::support::{Protocol, Sandbox, Scripted, Server};
use crate::terminal::{ENTER, Terminal};

#[test]
fn the_heaviest_node_is_excluded_with_a_key_and_the_tree_picks_and_amends() {
    let server = Server::start();
    server.script([&"Heavy ".repeat(40), "Light", "Other"].map(Scripted::says));
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("one").wait_for_turn("Heavy").enter("two").wait_for_turn("Light");
    terminal.enter("/context-window").wait_for("Heaviest").send("x").wait_for("no longer gets 1 message");
    terminal
        .wait_for("  excluded\n")
        .enter("/undo")
        .wait_for("› two")
        .control('u')
        .enter("three")
        .wait_for_turn("Other");
    assert!(!server.last().text.contains("Heavy"));

    terminal.control('t').wait_for("← leaf").send("gjjP").wait_for_turn("Light");
    terminal
        .control('t')
        .wait_for("← leaf")
        .send("ge")
        .wait_for("› /amend")
        .send(" more")
        .send(ENTER)
        .wait_for("▌ one more");
    let said: Vec<String> = sandbox.texts().into_iter().filter(|text| text.len() < 9).collect();
    assert_eq!(said, ["one more", "three", "Other", "two", "Light"]);
}

#[test]
fn the_session_on_screen_is_synced_too() {
    let [desk, laptop] = [(); 2].map(|()| Sandbox::with_sync_key());
    let remote = desk.root.join("remote");
    std::fs::create_dir(&remote).unwrap();
    desk.ok(&["-m", "echo", "run", "from the desk"]);
    let mut terminal = Terminal::open(&desk, &["-c"]);
    terminal.enter("/sync ../remote").wait_for("sent 2 nodes");
    laptop.ok(&["sync", remote.to_str().unwrap()]);
    laptop.ok(&["-c", "-m", "echo", "run", "from the laptop"]);
    laptop.ok(&["sync"]);
    terminal.enter("/sync").wait_for("▌ from the laptop");
    terminal.enter("!echo found $SHUVARIE_SYNC_KEY; cat ~/.local/share/shuvarie/sync-keys/*").wait_for("[key]");
    assert!(!desk.texts().concat().contains("5e5e"));
}

#[test]
fn a_sync_that_gets_no_answer_can_be_interrupted() {
    let sandbox = Sandbox::new();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox.ok(&["-m", "echo", "run", "first"]);
    let mut terminal = Terminal::open(&sandbox, &["-c"]);
    terminal.enter(&format!("/sync git://{}/x", silent.local_addr().unwrap())).wait_for("Syncing");
    let _connection = silent.accept().unwrap();
    terminal.control('c').wait_for_turn("first").enter("second").wait_for_turn("▌ second");
    assert_eq!(sandbox.texts()[2], "second");
}

#[test]
fn discovery_brings_what_the_open_session_has_gained() {
    let sandbox = Sandbox::new();
    let write_log = |prompts: &[&str]| {
        let id = |number| format!("0199b000-0000-7000-8000-00000000000{number}");
        let line = |(number, text): (usize, &&str)| {
            let line = serde_json::json!({
                "type": "user",
                "uuid": id(number + 1),
                "parentUuid": (number > 0).then(|| id(number)),
                "sessionId": id(0),
                "cwd": sandbox.work,
                "timestamp": format!("2026-03-01T10:00:0{number}Z"),
                "message": { "role": "user", "content": text },
            });
            format!("{line}\n")
        };
        let log = sandbox.home.join(format!(".claude/projects/work/{}.jsonl", id(0)));
        sandbox.write(log, prompts.iter().enumerate().map(line).collect::<String>());
    };
    write_log(&["first"]);
    sandbox.ok(&["import", "--discover"]);
    let mut terminal = Terminal::open(&sandbox, &["-c"]);
    write_log(&["first", "second"]);
    terminal.enter("/discover").wait_for("1 session came in or grew").wait_for("▌ second");
}

#[test]
fn a_label_is_shown_only_once_it_is_stored() {
    let server = Server::start();
    server.script([Scripted::says("half").hang()]);
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("one").wait_for("half").control('t').wait_for("← leaf").send("glKEEP").send(ENTER);
    terminal.wait_for("when this turn ends");
    assert!(!terminal.screen().contains("KEEP"));
    terminal.send("q").wait_for("Type to steer").control('c').wait_for("KEEP");
    assert!(sandbox.ok(&["tree"]).stdout.contains("KEEP"));
}
