//! The tools of MCP servers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::mpsc;

use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::support::{Protocol, Sandbox, Scripted, wait_until};

pub const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp-server.sh");

fn log(sandbox: &Sandbox) -> PathBuf {
    sandbox.root.join("server.log")
}

fn section(sandbox: &Sandbox, more: &str) -> String {
    let log = log(sandbox);
    format!("tools {{ mcp {{ stdio name=\"s\" {{ command \"sh\"; args {SERVER:?} {log:?}; {more} }} }} }}")
}

fn served(more: &str) -> Bench {
    let bench = Bench::new(Protocol::Anthropic);
    bench.sandbox.configure(&section(&bench.sandbox, more));
    bench
}

fn heard(sandbox: &Sandbox, words: &str) -> usize {
    std::fs::read_to_string(log(sandbox)).unwrap_or_default().matches(words).count()
}

fn wait_until_all_have_gone(sandbox: &Sandbox) {
    for pid in sandbox.read(log(sandbox)).lines().filter_map(|line| line.strip_prefix("started ")) {
        let pid = Pid::from_raw(pid.parse().unwrap()).unwrap();
        wait_until("the server to end", || test_kill_process(pid).is_err());
    }
}

#[test]
fn a_servers_tools_ask_are_stored_and_are_steps_on_the_tree() {
    let mut bench = served(r#"envs { env "TOKEN" "t-$SOURCE"; }"#);
    bench.sandbox.set("SOURCE", "1");
    bench.sandbox.set("OPENAI_API_KEY", "sk-0123456789abcdef");
    assert_eq!(bench.statuses("deny-ask", &[("mcp__s__write", json!({}))]), "denied");
    assert_eq!(heard(&bench.sandbox, "tools/call"), 0);

    let tools = bench.server.last().body["tools"].clone();
    let names: Vec<&str> = tools.as_array().unwrap()[10..].iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert!(names.len() == 7 && names.is_sorted() && names[0].starts_with("mcp__s__a_b_"), "{names:?}");

    let calls = ["mcp__s__write", "mcp__s__env", names[0], "mcp__s__draw"].map(|name| (name, json!({})));
    let outputs: Vec<String> = bench.run("allow-ask", &calls).into_iter().map(|(_, output)| output).collect();
    assert_eq!(outputs, ["written", "token=t-1 key=", r#"{"sum":3}"#, "[image is attached.]"]);
    assert!(bench.server.last().body.to_string().contains("image/png"));
    assert!(bench.sandbox.ok(&["changes"]).stdout.contains("+served"));
    bench.sandbox.ok(&["undo", "--with-files"]);
    assert!(!bench.sandbox.work.join("note.txt").exists());
    wait_until_all_have_gone(&bench.sandbox);
}

#[test]
fn a_server_that_dies_hangs_or_floods_costs_one_call() {
    for (tool, why) in [("crash", "out of cheese"), ("hang", "within 2 seconds"), ("flood", "within 2 seconds")] {
        let bench = served("timeout-secs 2");
        let results = bench.run("allow-ask", &[(&format!("mcp__s__{tool}"), json!({})), ("mcp__s__write", json!({}))]);
        assert!(results[0].0 == "error" && results[0].1.contains(why), "{results:?}");
        assert_eq!((results[1].1.as_str(), heard(&bench.sandbox, &format!("\"name\":\"{tool}\""))), ("written", 1));
        wait_until_all_have_gone(&bench.sandbox);
    }
}

#[test]
fn an_interrupt_cancels_the_call_and_a_kill_takes_the_server_along() {
    for signal in [Signal::INT, Signal::KILL] {
        let bench = served("");
        bench.server.script([Scripted::calls("mcp__s__hang", json!({}))]);
        let running = bench.sandbox.spawn(&["run", "--permission-handle", "allow-ask", "go"]);
        wait_until("the call", || heard(&bench.sandbox, "started") == 2);
        running.signal(signal);
        assert!(!running.wait().stderr.contains("not for the screen"));
        wait_until_all_have_gone(&bench.sandbox);
        assert_eq!(heard(&bench.sandbox, "notifications/cancelled"), usize::from(signal == Signal::INT));

        bench.sandbox.ok(&["-c", "run"]);
        assert_eq!(heard(&bench.sandbox, "tools/call"), 1);
    }
}

#[test]
fn a_server_that_cannot_start_is_a_warning() {
    let bench = Bench::new(Protocol::OpenAi);
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    bench.sandbox.configure(
        &r#"tools { web-search; mcp { stdio name="gone" { command "no-such-server"; }
           http name="down" { url "http://CLOSED/"; }
           http name="unset" { url "http://CLOSED/"; headers { Authorization "Bearer $NO_TOKEN"; } } } }"#
            .replace("CLOSED", &closed.to_string()),
    );
    let said = bench.sandbox.ok(&["run", "go"]).stderr;
    assert!(said.contains("gone is left out") && said.contains("No such file"), "{said}");
    assert!(said.contains("down is left out: Connection refused"), "{said}");
    assert!(said.contains("unset is left out: $NO_TOKEN is not set"), "{said}");
}

#[test]
fn a_repository_starts_nothing_and_other_commands_need_no_server() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.write("shuvarie.kdl", section(&bench.sandbox, ""));
    assert!(bench.sandbox.ok(&["run", "go"]).stderr.contains("`mcp` is ignored here"));
    bench.sandbox.configure(&section(&bench.sandbox, ""));
    for command in ["list", "show", "undo"] {
        bench.sandbox.ok(&[command]);
    }
    assert_eq!(heard(&bench.sandbox, "started"), 0);
}

#[test]
fn the_newer_revision_works_against_our_own_server() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.ok(&["-m", "echo", "run", "the flux capacitor"]);
    let program = env!("CARGO_BIN_EXE_shuvarie");
    bench
        .sandbox
        .configure(&format!(r#"tools {{ mcp {{ stdio name="past" {{ command {program:?}; args "mcp"; }} }} }}"#));
    let results = bench.run("allow-ask", &[("mcp__past__search_history", json!({ "query": "capacitor" }))]);
    assert!(results[0].0 == "ok" && results[0].1.contains("flux"), "{results:?}");
}

/// Answers each POST over a connection of its own, and tells the head of each call.
fn serve_http(listener: TcpListener, calls: mpsc::Sender<String>) {
    for mut stream in listener.incoming().map(Result::unwrap) {
        let mut reader = BufReader::new(&stream);
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let message: Value = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
        let mut answer = match message["method"].as_str().unwrap_or_default() {
            "initialize" => json!({ "result": {
                "protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": { "name": "wiki", "version": "1" },
            } }),
            "tools/list" => json!({ "result": { "tools": [{ "name": "find", "inputSchema": {} }] } }),
            "tools/call" => {
                calls.send(head.join("\n")).unwrap();
                json!({ "result": { "content": [{ "type": "text", "text": "no such page" }], "isError": true } })
            }
            _ => json!({ "error": { "code": -32601, "message": "no" } }),
        };
        answer["jsonrpc"] = json!("2.0");
        answer["id"] = message["id"].clone();
        let (status, body) = match message["id"].is_null() {
            _ if !head.first().is_some_and(|line| line.contains("/mcp/ ")) => (307, String::new()),
            true => (202, String::new()),
            false => (200, answer.to_string()),
        };
        let head = format!("HTTP/1.1 {status} OK\r\ncontent-type: application/json\r\nconnection: close");
        let _ = write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    }
}

#[test]
fn a_server_over_http_gets_its_headers_and_the_slash_that_it_wants() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (sender, calls) = mpsc::channel();
    std::thread::spawn(move || serve_http(listener, sender));
    let mut bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.set("WIKI", "w1");
    bench.sandbox.configure(&format!(
        r#"tools {{ mcp {{ http name="wiki" {{ url "http://{address}/mcp"; headers {{ Authorization "Bearer $WIKI"; }} }} }} }}"#
    ));
    assert_eq!(
        bench.run("allow-ask", &[("mcp__wiki__find", json!({}))]),
        [("error".to_owned(), "no such page".to_owned())]
    );
    assert!(calls.recv().unwrap().contains("authorization: Bearer w1"));
}

#[test]
fn a_server_that_exits_on_the_newer_greeting_is_started_again() {
    let bench = served(r#"envs { env "STRICT" "1"; }"#);
    assert_eq!(bench.statuses("allow-ask", &[("mcp__s__write", json!({}))]), "ok");
    assert_eq!((heard(&bench.sandbox, "started"), heard(&bench.sandbox, "server/discover")), (2, 1));
}
