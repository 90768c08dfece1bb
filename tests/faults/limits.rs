//! Past a limit the program refuses in little memory; below them, ten times the work costs about ten times as much.

use std::fs::{self, File};
use std::time::Duration;

use crate::evidence::life_goes_on;
use crate::props::{plant, session_id, snapshot, under};
use crate::support::{Protocol, Running, Sandbox, Scripted, Server};

/// A gigabyte of address space and a minute of processor time. Past either, the program dies of a signal.
const CONFINED: [&str; 3] = ["sh", "-c", r#"ulimit -v 1048576 && ulimit -t 60 && exec "$0" "$@" < /dev/zero"#];

/// A PNG's signature, a header for 60,000 by 60,000 pixels, and the start of its data.
const VAST_IMAGE: &str = "89504e470d0a1a0a0000000d494844520000ea600000ea6008020000000fb0e2150000000049444154";

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    plant(&sandbox, 1, 2, "earlier");
    let sparse = |name: &str, start: &[u8], gibibytes: u64| {
        File::options().write(true).open(sandbox.write(name, start)).unwrap().set_len(gibibytes << 30).unwrap();
    };
    sparse("vast.json", br#"{"format":1,"session":{"#, 17);
    sparse(
        "vast.jsonl",
        b"{\"type\":\"session\",\"id\":\"a\",\"timestamp\":\"2026-01-01T00:00:00Z\",\"cwd\":\"/\"}\n",
        2,
    );
    sparse("vast.pdf", b"%PDF-1.4\n", 2);
    sparse("vast.kdl", b"// settings\n", 2);
    sandbox.write("deep.json", format!(r#"{{"format":1,"shuvarie":{}"#, "[".repeat(1_000_000)));
    sandbox.write("wide.png", hex::decode(VAST_IMAGE).unwrap());

    for (args, words) in [
        (&["-c", "run", "-"][..], "limit"),
        (&["import", "-"], "not a session"),
        (&["import", "vast.json"], "limit"),
        (&["import", "vast.jsonl"], "limit"),
        (&["import", "deep.json"], "limit"),
        (&["-c", "run", "Read @vast.pdf"], "limit"),
        (&["-c", "run", "Look at @wide.png"], "pixels"),
        (&["--config", "vast.kdl", "list"], "limit"),
    ] {
        let ran = Running::start(&mut under(&sandbox, &CONFINED, args)).wait();
        assert!(ran.code == Some(1) && ran.stderr.contains(words), "{args:?}: {ran:?}");
    }
    assert_eq!((sandbox.texts().len(), server.requests().len()), (2, 0));
}

#[test]
fn a_server_that_floods_is_cut_off_and_the_session_goes_on() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let chunk = "flood ".repeat(40_000);
    server.script([(0..80).fold(Scripted::empty(), |reply, _| reply.text(&chunk)).hang()]);
    let ran = Running::start(&mut under(&sandbox, &CONFINED, &["run", "Talk"])).wait();
    assert!(ran.code.is_some() && ran.stderr.contains("16 MiB"), "{:?}: {}", ran.code, ran.stderr);
    assert!(sandbox.texts()[1].starts_with(ran.stdout.trim_end()));
    life_goes_on(&sandbox);
}

#[test]
#[ignore = "the long form"]
fn ten_times_the_nodes_cost_no_more_than_about_ten_times_as_much() {
    let [small, large] = [30_000, 300_000].map(|nodes| {
        let sandbox = Sandbox::new();
        sandbox.write("session.json", snapshot(1, nodes, "needle"));
        let cost = |args: &[&str]| (args.join(" "), cost_of(&sandbox, args));
        let mut costs = vec![cost(&["import", "session.json"])];
        let root = sandbox.store().view(session_id(1)).unwrap().first(2).unwrap()[1].id.to_string();
        for args in [&["show"][..], &["tree"], &["export", "a.json"], &["export", "a.html"], &["check", "--repair"]] {
            costs.push(cost(args));
        }
        costs.push(("delete --node".to_owned(), cost_of(&sandbox, &["-c", "delete", "--node", &root])));
        costs.push(cost(&["gc"]));
        costs
    });
    for ((command, small), (_, large)) in small.into_iter().zip(large) {
        let [time, memory] = [0, 1].map(|measure| large[measure] / small[measure]);
        println!("| `{command}` | {:.1} s | {time:.1}× | {:.0} MiB | {memory:.1}× |", large[0], large[1] / 1024.0);
        // The square would be a hundred. The margin is for caches that the larger one outgrows.
        assert!(time < 25.0 && memory < 12.0, "{command}");
    }
}

/// Seconds of processor time, which a busy machine changes little, and peak memory in KiB, both from `/proc`.
fn cost_of(sandbox: &Sandbox, args: &[&str]) -> [f64; 2] {
    let (mut running, mut cost) = (sandbox.spawn(args), [0.0_f64; 2]);
    let pid = running.pid();
    let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    while !running.has_ended() {
        let ticks: f64 = read("stat").split(' ').skip(13).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum();
        let peak = read("status")
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        cost = [cost[0].max(ticks / 100.0), cost[1].max(peak.unwrap_or(0.0))];
        std::thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(running.wait().code, Some(0), "{args:?}");
    cost
}
