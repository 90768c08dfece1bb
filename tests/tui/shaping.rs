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
    let [desk, laptop] = [Sandbox::new(), Sandbox::new()];
    let remote = desk.root.join("remote");
    std::fs::create_dir(&remote).unwrap();
    desk.ok(&["-m", "echo", "run", "from the desk"]);
    let mut terminal = Terminal::open(&desk, &["-c"]);
    terminal.enter("/sync ../remote").wait_for("sent 2 nodes");
    laptop.ok(&["sync", remote.to_str().unwrap()]);
    laptop.ok(&["-c", "-m", "echo", "run", "from the laptop"]);
    laptop.ok(&["sync"]);
    terminal.enter("/sync").wait_for("▌ from the laptop");
}
