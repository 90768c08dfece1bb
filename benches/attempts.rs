//! What attempts and the sandbox cost, in wall time, with a scripted model: `cargo bench --bench attempts`.

#[path = "../tests/support/mod.rs"]
pub mod support;

use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::json;

use self::support::{Protocol, Sandbox, Scripted, Server};

const ROUNDS: usize = 5;
const COMMANDS: u32 = 100;

fn main() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.identify_to_git();
    for number in 0..45_000 {
        let folder = if number < 5000 { "src" } else { "build" };
        sandbox.write(format!("{folder}/{}/{number}.txt", number / 50), format!("line {number:>7}\n").repeat(460));
    }
    sandbox.sh("echo build > .gitignore && git init -q && git add -A && git commit -qm all && sleep 2");
    sandbox.ok(&["try", "-n", "1", "the first scan"]);
    println!("| work | Shuvarie | beside | ratio |\n|---|--:|--:|--:|");
    ready(&server, &sandbox);

    server.respond(|request| match request.text.matches("tool_call_id").count() {
        0..4 => Scripted::empty().pause(4000).call("run_shell", json!({ "command": "echo more >> src/0/0.txt" })),
        _ => Scripted::says("Done.").pause(4000),
    });
    let [one, four] = ["1", "4"].map(|count| median(3, || timed(|| drop(sandbox.ok(&["try", "-n", count, "work"])))));
    row("four attempts, beside one", four.as_secs_f64(), one.as_secs_f64(), "s");

    let small = Sandbox::connected(&server, Protocol::OpenAi);
    server.respond(|_| Scripted::says("Done."));
    let [outside, inside] = ["yolo", "sandbox"].map(|mode| {
        median(ROUNDS, || {
            let call =
                |reply: Scripted, number| reply.call("run_shell", json!({ "command": format!("true {number}") }));
            server.script([(0..COMMANDS).fold(Scripted::empty(), call)]);
            timed(|| drop(small.ok(&["--permission-mode", mode, "run", "go"]))) / COMMANDS
        })
    });
    row("a sandboxed command, beside a plain one", inside.as_secs_f64() * 1e3, outside.as_secs_f64() * 1e3, "ms");
}

/// From the program's start to the attempt's first request.
fn ready(server: &Server, sandbox: &Sandbox) {
    let (sender, asked) = mpsc::channel();
    server.respond(move |_| {
        sender.send(Instant::now()).unwrap();
        Scripted::says("Done.").pause(1500)
    });
    let megabytes =
        |folder: &str| sandbox.sh(&format!("du -sk {folder} | cut -f1")).trim().parse::<f64>().unwrap() / 1024.0;
    let (mut ours, mut theirs, mut disk) = (Vec::new(), Vec::new(), [0.0; 2]);
    for _ in 0..ROUNDS {
        let (began, running) = (Instant::now(), sandbox.spawn(&["try", "-n", "1", "start"]));
        ours.push(asked.recv().unwrap() - began);
        disk[0] = megabytes("~/.local/share/shuvarie/try");
        running.wait();
        theirs.push(timed(|| drop(sandbox.sh("git worktree add -q --detach ../tree"))));
        disk[1] = megabytes("../tree");
        sandbox.sh("git worktree remove ../tree");
    }
    let [ours, theirs] = [ours, theirs].map(|mut times| median(ROUNDS, || times.pop().unwrap()).as_secs_f64() * 1e3);
    row("an attempt is ready, beside `git worktree add`", ours, theirs, "ms");
    row("its disk", disk[0], disk[1], "MiB");
}

fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

fn median(rounds: usize, mut measure: impl FnMut() -> Duration) -> Duration {
    let mut times = Vec::from_iter((0..rounds).map(|_| measure()));
    times.sort();
    times[rounds / 2]
}

fn row(work: &str, ours: f64, other: f64, unit: &str) {
    println!("| {work} | {ours:.1} {unit} | {other:.1} {unit} | {:.2} |", ours / other);
}
