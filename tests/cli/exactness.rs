//! A tool does what the call says, or nothing.

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::support::{Protocol, Scripted};

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({ "path": path, "content": content }))
}

#[test]
fn an_unknown_or_mistyped_argument_is_refused_by_name() {
    let bench = Bench::new(Protocol::OpenAi);
    let calls = [
        ("cwd", ("run_shell", json!({ "command": "touch made", "cwd": "site" }))),
        ("append", ("write_file", json!({ "path": "made", "content": "", "append": true }))),
        ("content", ("write_file", json!({ "path": "made", "content": { "port": 80 } }))),
        ("path", ("write_file", json!({ "path": "made", "file_path": "other", "content": "" }))),
        ("offset", ("read_file", json!({ "path": "made", "offset": -1 }))),
        ("ignore_case", ("glob", json!({ "pattern": "*", "ignore_case": true }))),
    ];
    let results = bench.run("allow-ask", &calls.clone().map(|(_, call)| call));
    for ((name, _), (status, said)) in calls.iter().zip(results) {
        assert!(status == "error" && said.contains(&format!("`{name}`")), "{said}");
    }
    assert!(!bench.sandbox.work.join("made").exists());
}

#[test]
fn an_unread_file_is_written_over_only_if_undo_can_bring_it_back() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.write(".gitignore", "scratch/\n");
    for path in ["recorded", "scratch/plan", "../outside"] {
        bench.sandbox.write(path, "mine\n");
    }
    let edit = ("edit_file", json!({ "path": "scratch/plan", "old_string": "m", "new_string": "M" }));
    let calls = [write("recorded", "new"), write("../outside", "new"), edit, write("scratch/plan", "new")];
    assert_eq!(bench.statuses("allow-ask", &calls), "ok error ok error");
    let calls = [("read_file", json!({ "path": "scratch/plan" })), write("scratch/plan", "new")];
    assert_eq!(bench.statuses("allow-ask", &calls), "ok ok");

    bench.sandbox.configure("files { record #false }");
    assert_eq!(bench.statuses("allow-ask", &[write("recorded", "newer")]), "error");
}

#[test]
fn a_write_erases_no_line_that_a_read_left_out() {
    let bench = Bench::new(Protocol::OpenAi);
    let lines: Vec<String> = (0..900).map(|line| format!("rate_{line} = {line} # pence a kilogram\n")).collect();
    let read =
        |offset: usize, limit: usize| ("read_file", json!({ "path": "rates", "offset": offset, "limit": limit }));
    let ends_only = write("rates", &[&lines[..100], &lines[800..]].concat().concat());
    let cases = [
        (vec![read(1, 900), ends_only.clone()], "ok error"),
        (vec![read(1, 300), read(500, 401), ends_only.clone()], "ok ok error"),
        (vec![read(1, 900), write("rates", &lines[5..].concat())], "ok ok"),
        (vec![read(601, 300), read(1, 300), read(301, 300), ends_only], "ok ok ok ok"),
    ];
    for (calls, expected) in cases {
        bench.sandbox.write("rates", lines.concat());
        assert_eq!(bench.statuses("allow-ask", &calls), expected);
    }
}

#[test]
fn a_turn_that_goes_round_in_circles_is_paused_and_can_go_on() {
    let read = |path: &str| Scripted::calls("read_file", json!({ "path": path }));
    for (paths, requests) in [(["absent", "absent"], 9), (["a", "b"], 22)] {
        let bench = Bench::new(Protocol::OpenAi);
        bench.sandbox.write("a", "a");
        bench.sandbox.write("b", "b");
        bench.server.script(paths.iter().cycle().take(requests).map(|path| read(path)));
        let ran = bench.sandbox.fails(&["run", "--json", "go"], 1, &["paused", "repeated read_file", "continues it"]);
        assert_eq!(ran.events().last().unwrap()["status"], "stopped");
        assert_eq!(bench.server.requests().len(), requests);
        bench.sandbox.ok(&["-c", "run"]);
    }
}
