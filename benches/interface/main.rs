//! How quickly the interface answers, from a key going into a pseudo-terminal to a whole frame coming out of it.
//!
//! `cargo bench --bench interface` prints a Markdown table. Add `-- --million` to resume 1,000,000 nodes as well,
//! which takes some minutes and 1.5 GB of disk to set up.

#[path = "../sessions/memory.rs"]
mod memory;
mod stopwatch;
#[path = "../../tests/support/mod.rs"]
pub mod support;
#[path = "../sessions/workload.rs"]
pub mod workload;

use std::time::Duration;

use shuvarie::{Prompt, Reply, Summary};

use self::stopwatch::{COLUMNS, ROWS, Stopwatch};
use self::support::{Protocol, Sandbox, Scripted, Server};
use self::workload::{Shape, Workload};

const PAGE_UP: &str = "\x1b[5~";
const PAGE_DOWN: &str = "\x1b[6~";
const WHEEL_UP: &str = "\x1b[<64;1;1M";
const UP: &str = "\x1b[A";
const BACKSPACE: &str = "\x7f";
const CTRL_S: &str = "\x13";
const CTRL_T: &str = "\x14";
/// Long enough for the work that follows a first frame to be over.
const QUIET: Duration = Duration::from_millis(500);

fn main() {
    let (server, mut workload) = (Server::start(), Workload::new(1));
    println!("A terminal of {COLUMNS} by {ROWS}.\n");
    println!("| work | median | p99 | target | peak memory |\n|---|--:|--:|--:|--:|");

    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    for (nodes, name) in [(100, "100"), (100_000, "100,000")] {
        grow(&sandbox, &mut workload, nodes);
        resume(&sandbox, &format!("{name} nodes"), "25 ms");
    }
    tree(&sandbox);
    scroll(&sandbox, "100,000 nodes");
    // Without a summary, the next prompt would first compact the whole history.
    append(&sandbox, Summary::new("What came before.", None));
    stream(&sandbox, &server, "at 100,000 nodes", "");

    let enormous = enormous_message(&mut workload);
    let alone = Sandbox::connected(&server, Protocol::OpenAi);
    append(&alone, Prompt::new("Write it all out"));
    append(&alone, Reply::from_text(enormous.clone()));
    resume(&alone, "one 10 MB message", "");
    scroll(&alone, "one 10 MB message");
    append(&alone, Summary::new("What came before.", None));
    stream(&alone, &server, "onto a 10 MB message", &enormous);

    let library = Sandbox::new();
    workload.fill_library(&library.store(), 10_000, 4).unwrap();
    picker(&library);

    if std::env::args().any(|argument| argument == "--million") {
        grow(&sandbox, &mut workload, 1_000_000);
        open_tree(&sandbox, "1,000,000");
        resume(&sandbox, "1,000,000 nodes", "25 ms");
    }
}

fn held(sandbox: &Sandbox) -> shuvarie::Session {
    let store = sandbox.store();
    store.most_recent().unwrap().map_or_else(|| store.create_session(), |newest| store.resume(newest.id)).unwrap()
}

/// Indexed, as a session that grew turn by turn would be.
fn grow(sandbox: &Sandbox, workload: &mut Workload, nodes: u64) {
    let mut session = held(sandbox);
    workload.grow(&mut session, nodes, Shape::Bushy).unwrap();
    session.place_writer().write(&shuvarie::Place::default()).unwrap();
    session.store().update_index(|_, _| {}).unwrap();
}

fn append(sandbox: &Sandbox, content: impl Into<shuvarie::Content>) {
    let mut session = held(sandbox);
    session.append(content).unwrap();
    session.store().update_index(|_, _| {}).unwrap();
}

/// Prose and code to highlight, by turns.
fn enormous_message(workload: &mut Workload) -> String {
    let mut text = String::new();
    while text.len() < 10_000_000 {
        text += &format!("{}\n\n```rust\n{}\n```\n\n", workload.prose(2000), workload.turn().output);
    }
    text
}

fn report(work: &str, mut times: Vec<Duration>, target: &str, memory: Option<f64>) {
    times.sort();
    let at = |share: f64| {
        format!("{:.1} ms", times[((times.len() - 1) as f64 * share).round() as usize].as_secs_f64() * 1e3)
    };
    let memory = memory.map(|mebibytes| format!("{mebibytes:.0} MiB")).unwrap_or_default();
    println!("| {work} | {} | {} | {target} | {memory} |", at(0.5), at(0.99));
}

fn open(sandbox: &Sandbox, args: &[&str]) -> Stopwatch {
    let mut program = Stopwatch::start(sandbox, args);
    program.until(|screen| screen.contains("F1 keys"));
    program.rest(QUIET);
    program
}

fn resume(sandbox: &Sandbox, what: &str, target: &str) {
    let first_frame = |_| {
        let mut program = Stopwatch::start(sandbox, &["-c"]);
        program.until(|screen| screen.contains("F1 keys")) - program.started
    };
    let times = (0..20).map(first_frame).collect();
    report(&format!("resume {what}, to the first frame"), times, target, open(sandbox, &["-c"]).peak_memory());
}

fn open_tree(sandbox: &Sandbox, nodes: &str) -> Stopwatch {
    let times = (0..10).map(|_| open(sandbox, &["-c"]).time_until(CTRL_T, "← leaf")).collect();
    report(&format!("open the tree of {nodes} nodes, to its rows near the leaf"), times, "50 ms", None);
    let times = (0..5).map(|_| open(sandbox, &["-c"]).time_until(CTRL_T, " nodes · ")).collect();
    let mut program = open(sandbox, &["-c"]);
    program.time_until(CTRL_T, " nodes · ");
    report("until all of it can be browsed", times, "", program.peak_memory());
    program
}

fn tree(sandbox: &Sandbox) {
    let mut program = open_tree(sandbox, "100,000");
    let moves = [UP, PAGE_UP].repeat(100).into_iter().map(|key| program.time_change(key)).collect();
    report("move in it, a key", moves, "16 ms", None);
    program.time_change("/");
    report("filter it, a key", typing(&mut program, "retry lock"), "", None);
}

/// Types `query` and takes it back, a few times over.
fn typing(program: &mut Stopwatch, query: &str) -> Vec<Duration> {
    let mut times = Vec::new();
    for _ in 0..6 {
        for word in query.split_inclusive(' ') {
            times.extend(word.trim_end().chars().map(|letter| program.time_change(&letter.to_string())));
            program.send(&word[word.trim_end().len()..]);
        }
        program.send(&BACKSPACE.repeat(query.len()));
        program.rest(QUIET);
    }
    times
}

fn scroll(sandbox: &Sandbox, what: &str) {
    let mut program = open(sandbox, &["-c"]);
    let keys = [[PAGE_UP].repeat(300), [WHEEL_UP].repeat(100), [PAGE_DOWN].repeat(300)].concat();
    let times = keys.into_iter().map(|key| program.time_change(key)).collect();
    report(&format!("scroll {what}, a page or a notch"), times, "16 ms", program.peak_memory());
    program.send("\x1b");
    program.rest(QUIET);
}

/// After `opening`, a word comes every 2 ms. Only frames that show a newer word count.
fn stream(sandbox: &Sandbox, server: &Server, what: &str, opening: &str) {
    const WORDS: usize = 2000;
    let start = opening.split_inclusive("```\n\n").fold(Scripted::says("Here.\n\n"), Scripted::text).pause(3000);
    server.script([(0..=WORDS).fold(start, |reply, number| reply.text(&format!("w{number}# ")).pause(2)).hang()]);
    let newest = |screen: &str| screen.rsplit_once('#')?.0.rsplit_once('w')?.1.parse::<usize>().ok();
    let mut program = open(sandbox, &["-c"]);
    program.send("go on\r");
    let (mut last, mut gaps) = (program.until(|screen| newest(screen).is_some()), Vec::new());
    while let Some(shown) = newest(&program.screen()).filter(|shown| *shown < WORDS) {
        let at = program.until(|screen| newest(screen) > Some(shown));
        gaps.push(at - std::mem::replace(&mut last, at));
    }
    assert!(gaps.len() > 20, "the words came all at once, so nothing was measured");
    let rate = gaps.len() as f64 / gaps.iter().sum::<Duration>().as_secs_f64();
    report(&format!("stream {what}, between frames ({rate:.0} a second)"), gaps, "16 ms", program.peak_memory());
}

fn picker(sandbox: &Sandbox) {
    let times = (0..20).map(|_| open(sandbox, &[]).time_until(CTRL_S, "10,000/10,000")).collect();
    let mut program = open(sandbox, &[]);
    program.time_until(CTRL_S, "10,000/10,000");
    report("open the picker over 10,000 sessions", times, "50 ms", program.peak_memory());
    report("filter it, a key", typing(&mut program, "fix the parser"), "16 ms", None);
}
