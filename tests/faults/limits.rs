//! Past a limit the program refuses in little memory; below them, ten times the work costs about ten times as much.

use std::fs::{self, File};

use serde_json::json;
use shuvarie::GcOptions;

use crate::evidence::life_goes_on;
use crate::props::{plant, under};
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
fn no_kind_of_flood_gets_past_the_limit() {
    let letters = |thousands: usize| "f".repeat(thousands * 1000);
    let calls = (0..900).fold(Scripted::empty(), |reply, _| reply.call("glob", json!({ "pattern": letters(20) })));
    let mut floods = Vec::from(Protocol::ALL.map(|protocol| ("many calls", protocol, calls.clone().hang(), true)));
    let tiny_calls = (0..17_000).fold(Scripted::empty(), |reply, _| reply.raw_call("a", "b", "{}"));
    let tiny_parts = (0..9000).fold(Scripted::empty(), |reply, _| reply.text("a").half_thought("b"));
    floods.extend([
        ("tiny calls", Protocol::Responses, tiny_calls.clone().hang(), true),
        ("tiny calls", Protocol::Anthropic, tiny_calls.hang(), true),
        ("tiny parts", Protocol::OpenAi, tiny_parts.hang(), true),
        ("one endless event", Protocol::Anthropic, Scripted::flood(200, "data: "), true),
        ("an endless error", Protocol::OpenAi, Scripted::flood(400, ""), true),
        ("an endless whole reply", Protocol::OpenAi, Scripted::flood(200, "{\""), false),
        ("a large whole reply", Protocol::OpenAi, Scripted::says(&letters(17_000)), false),
    ]);
    for (kind, protocol, flood, is_streamed) in floods {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        server.script([flood]);
        sandbox.ok(&["new"]);
        sandbox.ok(&["option", "set", if is_streamed { "--stream" } else { "--no-stream" }]);
        let ran = Running::start(&mut under(&sandbox, &CONFINED, &["-c", "run", "Talk"])).wait();
        assert!(
            ran.code == Some(1) && ran.stderr.contains("the limit of"),
            "{kind}, {protocol:?}: {:.500}",
            ran.stderr
        );
        assert_eq!((sandbox.texts()[0].as_str(), sandbox.store().check().unwrap()), ("Talk", Vec::new()));
    }
}

/// What keeps `benches/growth` in line: each batch rewriting pages all over an index would double these ratios.
#[test]
#[ignore = "the long form"]
fn ten_times_the_nodes_take_about_ten_times_the_writes() {
    let writes = || -> f64 {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("syscw: ")?.parse().ok()).unwrap()
    };
    let [small, large] = [30_000, 300_000].map(|nodes| {
        let (sandbox, before) = (Sandbox::new(), writes());
        let (id, imported) = (plant(&sandbox, 1, nodes, "needle"), writes());
        let store = sandbox.store();
        store.resume(id).unwrap().delete().unwrap();
        store.gc(&GcOptions::default()).unwrap();
        [imported - before, writes() - imported]
    });
    let ratios = [0, 1].map(|step| large[step] / small[step]);
    assert!(ratios.iter().all(|ratio| *ratio < 16.0), "import and gc: {ratios:?}");
}
