//! How the interface treats the terminal.

use shuvarie::{Part, Prompt, Reply, TitleSource, ToolCall, ToolResult, ToolStatus};

use crate::support::{Sandbox, wait_until};
use crate::terminal::{ENTER, Terminal};

#[test]
fn quitting_leaves_the_store_closed_with_no_log_beside_it() {
    let sandbox = Sandbox::new();
    for args in [&["-m", "echo"][..], &["-c"]] {
        let mut terminal = Terminal::open(&sandbox, args);
        let prompt = format!("sent with {}", args[0]);
        terminal.enter(&prompt).wait_for_turn(&format!("▌ {prompt}")).control('d');
        assert_eq!(terminal.wait(), 0);
        assert!(!shuvarie::Store::project_folder(&sandbox.work).join("data.db-wal").exists());
    }
}

#[test]
fn no_stored_escape_is_emitted_on_any_screen() {
    let escapes = "\x1b]0;HIJACK\x07\x1b]52;c;HIJACK\x07\x1b[?1049l\x1b[777m\u{9b}778m\x1bP779\x1b\\";
    let poisoned = |text: &str| format!("{text} {escapes} end");
    let sandbox = Sandbox::new();
    let mut session = sandbox.store().create_session().unwrap();
    for branch in ["first", "second"] {
        session.set_leaf(None).unwrap();
        let prompt = session.append(Prompt::new(poisoned(branch))).unwrap();
        session.set_label(prompt, Some(&poisoned("label"))).unwrap();
        let mut call = ToolCall::new("1", poisoned("tool"), poisoned("arguments"));
        call.result = ToolResult::new(ToolStatus::Ok, poisoned("output"));
        let mut reply = Reply::from_text(poisoned("&#27;[777m prose\n```sh\ncode"));
        reply.parts.push(Part::from(call));
        reply.model = Some(poisoned("model"));
        session.append(reply).unwrap();
    }
    session.set_title(&poisoned("title"), TitleSource::User).unwrap();
    let mut place = shuvarie::Place::default();
    place.draft = poisoned("draft");
    session.place_writer().write(&place).unwrap();
    drop(session);

    let mut terminal = Terminal::open(&sandbox, &["-c"]);
    terminal.wait_for("› draft").control('u').control('o').wait_for("│ output");
    terminal.control('t').wait_for("2 branches").send("gc").wait_for("Active branch").control('c').control('c');
    terminal
        .control('s')
        .wait_for("Last turn")
        .wait_for("▌ second")
        .control('d')
        .wait_for("again")
        .control('c')
        .control('c');
    terminal.enter("/search output").wait_for("2 matches").send(ENTER).wait_for("read-only").control('c').control('c');
    terminal.enter("/info").wait_for("branches").enter("/tree markdown").wait_for("Enter copy").control('c');
    terminal.enter("/newtab").wait_for("[2 ").enter("/quit").wait();
    // The window's title is the one command of that kind that the program gives itself.
    let title = regex::Regex::new(r"\x1b\][02];\PC*(\x07|\x1b\\)").unwrap();
    let output = title.replace_all(&terminal.output(), "").into_owned();
    assert!(!terminal.output().contains("\x1b]0;HIJACK"));
    assert!(["\x1b]", "\x07", "\x1b[777", "\u{9b}", "\x1bP"].iter().all(|escape| !output.contains(escape)));
    assert_eq!(output.matches("\x1b[?1049l").count(), 1);
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_it_is_continued() {
    let sandbox = Sandbox::new();
    let script = format!("set -m; '{}'; echo stopped here; read line; fg", env!("CARGO_BIN_EXE_shuvarie"));
    let mut shell = Terminal::start(&sandbox, "/bin/sh", &["-c", &script]);
    shell.wait_for("F1 keys").enter("hello").wait_for_turn("  hello").control('z').wait_for("stopped here");
    assert!(shell.is_restored());
    assert_eq!(sandbox.json(&["list"])[0]["in_use"], true);
    shell.send(ENTER).wait_for("▌ hello").enter("again").wait_for_turn("  again").control('d');
    assert_eq!(shell.wait(), 0);
    assert!(shell.is_restored());
}

#[test]
fn no_color_leaves_no_colour_and_keeps_the_selection() {
    let mut sandbox = Sandbox::new();
    sandbox.set("NO_COLOR", "1");
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("hello").wait_for_turn("  hello").control('t').wait_for("← leaf").wait_for("Esc back");
    assert!(!terminal.output().contains("38;5;"));
    assert!(terminal.look(|screen| screen.cell(2, 5).unwrap().inverse()));
}

#[test]
fn resizing_lays_the_screen_out_again() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal
        .enter("alpha beta gamma 日本語")
        .wait_for_turn("  alpha")
        .resize(16, 24)
        .wait_for("▌ alpha beta\n▌ gamma 日本語\n");
}

#[test]
fn a_burst_of_keys_and_a_large_paste_arrive_whole() {
    let sandbox = Sandbox::new();
    let (typed, pasted) = ("word ".repeat(300), "/quit\r語\t".repeat(3000));
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal
        .send(&typed)
        .send(&format!("\x1b[200~{pasted}\x1b[201~"))
        .send("\x1b[13;2u")
        .enter("end")
        .wait_for_turn("  echo · ");
    assert_eq!(sandbox.texts()[0], format!("{typed}{}\nend", pasted.replace('\r', "\n")));
}

#[test]
fn the_trailer_is_copied_through_the_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("hello").wait_for_turn("  hello").enter("/assisted-by").wait_for("echo via Shuvarie").send(ENTER);
    terminal.wait_for("Copied");
    assert!(terminal.output().contains("\x1b]52;c;QXNzaXN0ZWQtQnk6IGVjaG8gdmlhIFNodXZhcmll"));
}

/// A thread that sleeps on a timer, however briefly it then runs, gives up the processor once more each time.
#[cfg(target_os = "linux")]
#[test]
fn when_idle_no_thread_wakes() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("hello").wait_for_turn("  hello");
    let activity = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", terminal.pid())).unwrap().flatten();
        let statuses: String =
            threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok()).collect();
        statuses.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
    };
    wait_until("a second without a wake-up", || {
        let before = activity();
        std::thread::sleep(std::time::Duration::from_secs(1));
        activity() == before
    });
}

#[test]
fn cyrillic_chords_split_sequences_and_ctrl_c_in_the_editor_do_what_was_meant() {
    let mut sandbox = Sandbox::new();
    sandbox.set("EDITOR", "echo editing; sleep 60; :");
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.send("черновик").wait_for("черновик").send("\x1b[1089;5u").wait_until_gone("черновик");
    terminal.send("kept\x1b").send("[<64;20;9M").send("!").wait_for("kept!");
    terminal.control('g').wait_for("editing").control('c').wait_for("kept!").send("?").wait_for("kept!?");
}
