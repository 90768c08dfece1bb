//! Turns as they run: questions, interrupts, retries and the queue.

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server, wait_until};
use crate::terminal::{ENTER, PAGE_UP, Terminal};

fn connected(script: impl IntoIterator<Item = Scripted>) -> (Server, Sandbox, Terminal) {
    let server = Server::start();
    server.script(script);
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let terminal = Terminal::open(&sandbox, &[]);
    (server, sandbox, terminal)
}

fn shell(command: &str) -> Scripted {
    Scripted::calls("run_shell", json!({ "command": command }))
}

/// A call that runs until the file `go` exists, which lets a test decide when a turn goes on.
fn gate() -> Scripted {
    shell("until [ -e go ]; do sleep 0.02; done")
}

#[test]
fn chat_undo_branch_export_and_quit() {
    let (_server, sandbox, mut terminal) = connected(["Teal", "Quince", "Oak"].map(Scripted::says));
    terminal.enter("a colour").wait_for_turn("Teal").enter("a fruit").wait_for_turn("Quince").wait_for("% of 100k");
    terminal.enter("/undo").wait_for("› a fruit").enter(" tree").wait_for_turn("Oak").wait_for("branch 2/2");
    terminal.enter("/tree").wait_for("2 branches").send("[[b").wait_for("branch 1/2");
    terminal.enter("/export ~/chat.json").wait_for("Exported 6 nodes").enter("/quit");
    assert_eq!(terminal.wait(), 0);
    assert!(terminal.is_restored());
    assert!(terminal.screen().contains(&format!("shuvarie -s {}", sandbox.json(&["info"])["id"].as_str().unwrap())));
    assert_eq!(sandbox.texts(), ["a colour", "Teal", "a fruit", "Quince"]);
    assert!(sandbox.home.join("chat.json").is_file());
}

#[test]
fn questions_show_the_diff_or_the_command_and_answers_hold() {
    let edit = Scripted::calls("write_file", json!({ "path": "notes.txt", "content": "new line\n" }));
    let script = [edit, shell("touch refused"), shell("touch one"), shell("touch one two"), Scripted::says("Finished")];
    let (server, sandbox, mut terminal) = connected(script);
    sandbox.write("notes.txt", "old line\n");
    terminal
        .enter("go")
        .wait_for("-old line\n  +new line")
        .wait_for("Allow every edit inside the work folder for this session");
    assert_eq!(sandbox.read("notes.txt"), "old line\n");
    // Neither typing, nor Enter, nor a paste answers it.
    terminal.wait_for(" choose").enter("").send("yes, and actually, stop\x1b[200~y\x1b[201~").wait_for("stopy");
    assert_eq!(sandbox.read("notes.txt"), "old line\n");
    terminal.control('u').answer('y').wait_for("\n  touch refused").send("not that file").answer('n');
    terminal.wait_for("\n  touch one").wait_for("Allow `touch one …` for this session").answer('a');
    terminal.wait_for_turn("Finished").wait_for("touch refused · not allowed");
    assert!(server.last().body.to_string().contains("not that file"));
    assert_eq!(["refused", "one", "two"].map(|file| sandbox.work.join(file).exists()), [false, true, true]);
    assert_eq!(sandbox.read("notes.txt"), "new line\n");
}

#[test]
fn esc_esc_interrupts_at_every_stage_and_enter_continues() {
    let script = [
        Scripted::empty().hang(),
        Scripted::says("Half a").hang(),
        shell("touch asked"),
        shell("echo printed$((6*7)); sleep 600"),
    ];
    let (server, sandbox, mut terminal) = connected(script);
    let cut = "The last turn was cut";
    terminal.enter("go");
    server.wait_for_requests(1);
    terminal.wait_for("Waiting for the model").esc_esc().wait_for(cut);
    terminal.send(ENTER).wait_for("Half a").esc_esc().wait_for(cut).wait_for("cut short");
    terminal.send(ENTER).wait_for("Allow run_shell").esc_esc().wait_for(cut);
    terminal.send(ENTER).wait_for("Allow run_shell").answer('y').wait_for("│ printed42").esc_esc().wait_for(cut);
    server.script([Scripted::says("Whole at last")]);
    terminal.send(ENTER).wait_for_turn("Whole at last").wait_until_gone(cut);
    assert!(!sandbox.work.join("asked").exists());
    assert!(sandbox.ok(&["show", "--json"]).stdout.contains("printed42"));
    assert_eq!(sandbox.texts().iter().filter(|text| *text == "go").count(), 1);
}

#[test]
fn a_retry_counts_down_and_a_refusal_shows_the_providers_words() {
    let script =
        [Scripted::error(429, "slow down").header("retry-after", "50"), Scripted::error(401, "that key is revoked")];
    let (_server, _sandbox, mut terminal) = connected(script);
    terminal.enter("go").wait_for("Retrying in ").wait_for("(1 of 10)").wait_for("slow down");
    let seconds =
        |terminal: &Terminal| terminal.screen().split_once("Retrying in ").map(|(_, rest)| rest[..2].to_owned());
    let first = seconds(&terminal);
    wait_until("the countdown to move", || seconds(&terminal) != first);
    terminal.esc_esc().wait_for("was cut").send(ENTER).wait_for("that key is revoked");
}

#[test]
fn queued_prompts_follow_the_turn_in_order() {
    let (_server, sandbox, mut terminal) =
        connected([gate(), Scripted::says("A"), Scripted::says("B"), Scripted::says("Last")]);
    terminal.enter("/permission mode yolo").enter("one").wait_for("Running a tool");
    terminal
        .send("two")
        .control('q')
        .send("three")
        .control('q')
        .wait_for("queued: two\n▌ queued: three")
        .enter("/compact")
        .wait_for("a turn is running");
    sandbox.write("go", "");
    terminal.wait_for_turn("Last");
    assert_eq!(sandbox.texts(), ["one", "", "A", "two", "B", "three", "Last"]);
}

#[test]
fn a_prompt_typed_during_a_turn_reaches_its_next_request_and_kills_nothing() {
    let (server, sandbox, mut terminal) = connected([gate(), Scripted::says("Steered")]);
    terminal.enter("/permission mode yolo").enter("one").wait_for("Running a tool");
    terminal.enter("wrong file").wait_for("next step: wrong file");
    sandbox.write("go", "");
    terminal.wait_for_turn("Steered");
    assert_eq!(sandbox.texts(), ["one", "", "wrong file", "Steered"]);
    assert_eq!(sandbox.path()[1]["tool_calls"][0]["status"], "ok");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn an_interrupt_gives_the_queue_back() {
    let (server, _sandbox, mut terminal) = connected([Scripted::says("Slow").hang()]);
    terminal.enter("one").wait_for("Slow").enter("two").wait_for("next step: two").esc_esc().wait_for("› two");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_prompt_after_new_goes_to_the_session_on_screen() {
    let (_server, sandbox, mut terminal) = connected([Scripted::says("Pending").hang(), Scripted::says("Fresh")]);
    terminal.enter("old").wait_for("Pending").enter("/new").enter("new").wait_for_turn("Fresh");
    assert!(!terminal.screen().contains("Pending"));
    assert_eq!(sandbox.texts(), ["new", "Fresh"]);
    assert_eq!(sandbox.json(&["list"])[1]["nodes"], 2);
}

#[test]
fn new_text_does_not_pull_a_reader_to_the_bottom() {
    let lines: String = (0..80).map(|number| format!("line {number}.\n")).collect();
    let gated = Scripted::says(&lines).call("run_shell", json!({ "command": "until [ -e go ]; do sleep 0.02; done" }));
    let (_server, sandbox, mut terminal) = connected([gated, Scripted::says("The end")]);
    terminal.enter("/permission mode yolo").enter("go").wait_for("Running a tool").send(PAGE_UP).wait_for("more below");
    let top = terminal.screen().lines().next().unwrap().to_owned();
    sandbox.write("go", "");
    terminal.wait_for("Ctrl+T tree");
    assert!(terminal.screen().starts_with(&top) && !terminal.screen().contains("The end"));
    terminal.send(&"\x1b[<65;1;1M".repeat(20)).wait_for("The end").wait_until_gone("more below");
}

#[test]
fn a_background_tab_goes_on_and_shows_that_it_waits() {
    let (_server, sandbox, mut terminal) =
        connected([gate(), Scripted::calls("write_file", json!({ "path": "a", "content": "" }))]);
    terminal
        .enter("work")
        .wait_for("Allow run_shell")
        .answer('y')
        .wait_for("Running a tool")
        .enter("/newtab")
        .wait_for("[2 work]");
    sandbox.write("go", "");
    terminal.wait_for(" 1 ? work").send("\x1b1").wait_for("Allow write_file");
}

#[test]
fn summaries_are_shown_as_they_are_made_and_titles_drafted() {
    let (server, _sandbox, mut terminal) = connected(["A", "B"].map(Scripted::says));
    terminal.enter("one").enter("two").wait_for_turn("\n  B\n");
    server.script([
        Scripted::empty().hang(),
        Scripted::says("Gist one"),
        Scripted::says("Gist two"),
        Scripted::says("A fine title"),
    ]);
    terminal.enter("/compact").wait_for("Compacting session history…");
    server.wait_for_requests(3);
    terminal.esc_esc().wait_for("Ctrl+T tree");
    assert!(!terminal.screen().contains('✗'), "an interrupt is no error");
    terminal.enter("/compact briefly").wait_for_turn("Gist one").wait_for("Summary of the history above");
    terminal.control('t').wait_for("← leaf").send("gjjs").wait_for_turn("Gist two").wait_for("› two");
    terminal.control('u').enter("/gen-title").wait_for("─ A fine title ─");
}

#[test]
fn a_refusal_that_images_did_not_cause_does_not_keep_them_from_later_turns() {
    let server = Server::start();
    let refusal = || Scripted::error(400, "this image of yours is not supported");
    server.script([refusal(), refusal(), Scripted::says("A black square")]);
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    image::RgbImage::new(4, 4).save(sandbox.work.join("a.png")).unwrap();
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("what is @a.png here").wait_for("check the model's name");
    terminal.enter("and now").wait_for_turn("A black square");
    let has_image: Vec<_> = server.requests().iter().map(|request| request.text.contains("image_url")).collect();
    assert_eq!(has_image, [true, false, true]);
}
