//! However the program ends, what was on screen is there when it starts again.

use rustix::process::Signal;
use shuvarie::{Place, Prompt, Reply};

use crate::support::{Protocol, Sandbox, Scripted, Server, wait_until};
use crate::terminal::{ENTER, Terminal};

fn place(sandbox: &Sandbox) -> Place {
    let store = sandbox.store();
    store.view(store.most_recent().unwrap().unwrap().id).unwrap().place().unwrap()
}

#[test]
fn a_reply_that_is_cut_off_is_kept_and_offered_for_continuing() {
    for ending in [Some(Signal::KILL), Some(Signal::TERM), Some(Signal::HUP), None] {
        let server = Server::start();
        server.script([Scripted::says("Every shown ").text("word").hang(), Scripted::says("and the rest")]);
        let sandbox = Sandbox::connected(&server, Protocol::Anthropic);
        let mut first = Terminal::open(&sandbox, &[]);
        first.enter("speak").wait_for("Every shown word");
        match ending {
            Some(signal) => first.signal(signal),
            None => first.enter("/quit"),
        };
        first.wait();
        assert!(
            ending == Some(Signal::KILL) || first.is_restored() && first.screen().contains("shuvarie -s "),
            "{ending:?}"
        );

        let mut second = Terminal::open(&sandbox, &["-c"]);
        second.wait_for("Every shown word\n  ✗ cut short").wait_for("Enter continues it");
        second.send(ENTER).wait_for_turn("and the rest");
        assert_eq!(sandbox.texts(), ["speak", "Every shown word", "and the rest"]);
    }
}

#[test]
fn the_draft_and_the_scroll_position_are_back_after_a_kill() {
    let sandbox = Sandbox::new();
    let mut session = sandbox.store().create_session().unwrap();
    for number in 0..200 {
        session.append(Prompt::new(format!("question {number}."))).unwrap();
        session.append(Reply::from_text(format!("answer {number}."))).unwrap();
    }
    let updated_at = session.info().unwrap().updated_at;
    drop(session);

    let mut first = Terminal::open(&sandbox, &["-c", "-m", "echo"]);
    first.send(&"\x1b[<64;1;1M".repeat(100)).wait_for("question 138.").send("two\nlines").wait_for("› two\n  lines");
    wait_until("the place to be saved", || place(&sandbox).draft == "two\nlines");
    let top: Vec<String> = first.screen().lines().take(10).map(str::to_owned).collect();
    first.signal(Signal::KILL).wait();

    let mut second = Terminal::open(&sandbox, &["-c"]);
    assert!(second.wait_for("› two\n  lines").screen().starts_with(&top.join("\n")));
    assert_eq!(sandbox.store().most_recent().unwrap().unwrap().updated_at, updated_at);
}

#[test]
fn what_is_typed_and_queued_during_the_first_turn_survives_a_kill() {
    let server = Server::start();
    server.script([Scripted::empty().hang()]);
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let mut first = Terminal::open(&sandbox, &[]);
    first.enter("one").wait_for("▌ one").enter("queued").send("typed");
    wait_until("the place to be saved", || place(&sandbox).draft == "queued\n\ntyped");
    first.signal(Signal::KILL).wait();
    Terminal::open(&sandbox, &["-c"]).wait_for("▌ one").wait_for("› queued\n\n  typed");
}

#[test]
fn a_store_that_is_deleted_is_a_lasting_warning_and_the_draft_is_printed() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("one").wait_for_turn("  one");
    std::fs::rename(sandbox.work.join(".shuvarie"), sandbox.work.join("moved")).unwrap();
    terminal.enter("precious").wait_for("Not saving").wait_for("› precious").signal(Signal::TERM).wait();
    assert!(terminal.screen().contains("\nprecious\n"));
}

#[test]
fn a_first_draft_is_back_after_a_kill_and_only_then() {
    let sandbox = Sandbox::new();
    let drafts = || {
        walkdir::WalkDir::new(&sandbox.home).into_iter().flatten().filter_map(|file| std::fs::read(file.path()).ok())
    };
    let mut first = Terminal::open(&sandbox, &[]);
    first.send("a long plan").wait_for("a long plan");
    wait_until("the draft to be saved", || drafts().any(|draft| draft == b"a long plan"));
    first.signal(Signal::KILL).wait();

    let mut second = Terminal::open(&sandbox, &[]);
    second.wait_for("a long plan").send(ENTER).wait_for_turn("a long plan");
    wait_until("the draft to go", || drafts().count() == 0);
}
