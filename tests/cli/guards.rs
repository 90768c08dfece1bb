//! What a workspace, a model or a server can throw at the tools.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::Signal;
use serde_json::json;

use crate::bench::Bench;
use crate::support::{Protocol, Running, Scripted, wait_until};

fn bench() -> Bench {
    Bench::new(Protocol::OpenAi)
}

#[test]
fn binary_files_are_refused_wherever_their_first_nul_is() {
    let bench = bench();
    let files: [&[u8]; 3] = [b"\0abc", b"abc\0", b"PK\x03\x04\x14\0\0\0"];
    for bytes in files {
        bench.sandbox.write("file", bytes);
        let edit = json!({ "path": "file", "old_string": "abc", "new_string": "x" });
        assert_eq!(
            bench.statuses("allow-ask", &[("read_file", json!({ "path": "file" })), ("edit_file", edit)]),
            "error error"
        );
    }
}

#[test]
fn pipes_and_devices_are_never_opened() {
    for name in [".gitignore", ".ignore"] {
        for is_pipe in [true, false] {
            let bench = bench();
            bench.sandbox.write("a.txt", "needle");
            let path = bench.sandbox.work.join(name);
            if is_pipe {
                mkfifoat(CWD, &path, Mode::RWXU).unwrap();
                bench.sandbox.fails(&["salvage", name], 1, &["regular file"]);
            } else {
                symlink("/dev/zero", &path).unwrap();
            }
            let calls = [
                ("list_dir", json!({})),
                ("grep", json!({ "pattern": "needle" })),
                ("glob", json!({ "pattern": "*" })),
                ("read_file", json!({ "path": name })),
                ("write_file", json!({ "path": name, "content": "x" })),
            ];
            assert_eq!(bench.statuses("allow-ask", &calls), "ok ok ok error error");
        }
    }
}

#[test]
fn a_write_keeps_the_encoding_and_the_line_ends() {
    let bench = bench();
    let write = |content: &str| ("write_file", json!({ "path": "file", "content": content }));
    let edit = |old: &str, new: &str| {
        ("edit_file", json!({ "path": "file", "old_string": old, "new_string": new, "replace_all": true }))
    };
    let cases: [(&[u8], _, &[u8]); 5] = [
        (b"a\r\nb\r\n", write("a\nc\n"), b"a\r\nc\r\n"),
        (b"\xef\xbb\xbfa\n", write("b\n"), b"\xef\xbb\xbfb\n"),
        (b"\xff\xfea\0\n\0", edit("a", "\u{e9}"), b"\xff\xfe\xe9\0\n\0"),
        (b"caf\xe9 one", edit("one", "two"), b"caf\xe9 two"),
        (b"x\r\ny\r\nq\r\nx\ny\n", edit("x\ny", "z"), b"z\r\nq\r\nz\n"),
    ];
    for (before, call, after) in cases {
        let path = bench.sandbox.write("file", before);
        assert_eq!(bench.statuses("allow-ask", &[call]), "ok");
        assert_eq!(fs::read(path).unwrap(), after);
    }
    let path = bench.sandbox.write("file", b"caf\xe9 one");
    bench.run("allow-ask", &[edit("one", "th\u{e9}")]);
    assert!(!fs::read(path).unwrap().contains(&0xc3), "two encodings in one file");
}

#[test]
fn a_write_keeps_hard_links() {
    let bench = bench();
    let path = bench.sandbox.write("one", "old");
    fs::hard_link(&path, bench.sandbox.work.join("two")).unwrap();
    bench.run("allow-ask", &[("write_file", json!({ "path": "one", "content": "newer" }))]);
    assert_eq!(bench.sandbox.read("two"), "newer");
    assert_eq!(path.metadata().unwrap().nlink(), 2);
}

#[test]
fn a_change_that_the_model_has_not_seen_is_not_written_over() {
    let bench = bench();
    bench.sandbox.write("file", "first\n");
    bench.run("allow-ask", &[("read_file", json!({ "path": "file" }))]);
    bench.sandbox.write("file", "first\nthe user's\n");
    let write = || Scripted::calls("write_file", json!({ "path": "file", "content": "second\n" }));
    let go_on = || bench.sandbox.ok(&["-c", "run", "--permission-mode", "auto-edit", "go"]);
    bench.server.script([write()]);
    go_on();
    assert_eq!(bench.sandbox.read("file"), "first\nthe user's\n");
    bench.server.script([Scripted::calls("read_file", json!({ "path": "file" })), write()]);
    go_on();
    assert_eq!(bench.sandbox.read("file"), "second\n");
}

#[test]
fn what_is_past_a_limit_is_a_tool_error() {
    let bench = bench();
    bench.sandbox.write("file", "a,".repeat(100_000));
    let calls = [
        (
            "edit_file",
            json!({ "path": "file", "old_string": ",", "new_string": "x".repeat(10_000), "replace_all": true }),
        ),
        ("glob", json!({ "pattern": "?".repeat(200_000) })),
        ("grep", json!({ "pattern": "(".repeat(200_000) })),
    ];
    bench
        .server
        .script([calls.iter().fold(Scripted::empty(), |reply, (name, arguments)| reply.call(name, arguments.clone()))]);
    bench.sandbox.configure("context { fallback-context-length 1000000 }");
    bench.sandbox.ok(&["run", "go"]);
    let path = bench.sandbox.path();
    assert!(path[1]["tool_calls"].as_array().unwrap().iter().all(|call| call["status"] == "error"));
}

#[test]
fn output_of_any_bytes_stays_within_what_a_reply_can_hold() {
    let calls = vec![("run_shell", json!({ "command": "head -c 5000000 /dev/zero" })); 4];
    assert_eq!(bench().statuses("allow-ask", &calls), "ok ok ok ok");
}

#[test]
fn a_background_command_that_prints_outlives_the_program() {
    let bench = bench();
    bench.shell("(for _ in $(seq 600); do test -e go && break; sleep 0.05; done; echo tick && touch done) &");
    bench.sandbox.write("go", "");
    wait_until("its last step", || bench.sandbox.work.join("done").exists());
}

#[test]
fn a_kill_keeps_a_line_that_had_not_ended() {
    let bench = bench();
    bench.server.script([Scripted::calls("run_shell", json!({ "command": "printf 'tests %s' ....; sleep 600" }))]);
    let mut running = bench.sandbox.spawn(&["run", "--json", "--permission-handle", "allow-ask", "go"]);
    running.wait_for("tests ....");
    running.kill();
    assert_eq!(bench.sandbox.path()[1]["tool_calls"][0]["result"], "tests ....");
}

#[test]
fn one_signal_ends_a_run_whose_output_nobody_reads() {
    let bench = bench();
    bench.server.script([Scripted::calls("run_shell", json!({ "command": "touch began; seq 300000; sleep 600" }))]);
    let (_unread, blocked) = std::io::pipe().unwrap();
    let mut command = bench.sandbox.command(&["run", "--json", "--permission-handle", "allow-ask", "go"]);
    let mut child = command.stdout(blocked).spawn().unwrap();
    wait_until("the command", || bench.sandbox.work.join("began").exists());
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), Signal::TERM).unwrap();
    wait_until("the end", || child.try_wait().unwrap().is_some());
    child.wait().unwrap();
}

#[test]
fn settings_made_to_recurse_get_a_result_or_an_error() {
    let bench = bench();
    for text in ["/- ".repeat(3000), format!("/* {} */", "/".repeat(30_000)), "a {".repeat(30_000), "/*".repeat(30_000)]
    {
        bench.sandbox.write("shuvarie.kdl", text);
        let ran = Running::start(&mut bench.sandbox.command(&["list"])).wait();
        assert!(ran.code == Some(0) || ran.code == Some(1) && ran.stderr.contains("shuvarie.kdl"), "{ran:?}");
    }
}

#[test]
fn json_never_holds_a_raw_control() {
    let bench = bench();
    bench.server.script([Scripted::says("word\u{9b}2J")]);
    let commands: [&[&str]; 5] = [&["run", "word\u{9b}"], &["show"], &["list"], &["tree"], &["search", "word"]];
    for command in commands {
        let printed = bench.sandbox.ok(&[&["--json"], command].concat()).stdout;
        assert!(printed.contains("word") && !printed.contains('\u{9b}'), "{command:?}");
    }
}

#[test]
fn a_fork_credits_the_models_of_what_it_copied() {
    let bench = bench();
    bench.sandbox.ok(&["run", "go"]);
    let trailer = bench.sandbox.ok(&["assisted-by"]).stdout;
    bench.sandbox.ok(&["fork", "--new-session", bench.sandbox.path()[1]["id"].as_str().unwrap()]);
    assert_eq!(bench.sandbox.ok(&["assisted-by"]).stdout, trailer);
}
