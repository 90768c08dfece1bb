//! The tools, and what they need leave for.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::bench::Bench;
use crate::support::{Protocol, Sandbox, Scripted, Server, wait_until};

#[test]
fn the_seven_tools_work_in_order_and_honour_ignore_files() {
    for protocol in Protocol::BOTH {
        let bench = Bench::new(protocol);
        bench.sandbox.write(".gitignore", "build/\n");
        bench.sandbox.write("build/out.rs", "fn beta() {}");
        let results = bench.run(
            "allow-ask",
            &[
                ("write_file", json!({ "path": "src/a.rs", "content": "one\nfn alpha() {}\nthree\n" })),
                ("edit_file", json!({ "path": "src/a.rs", "old_string": "alpha", "new_string": "beta" })),
                ("read_file", json!({ "path": "src/a.rs", "offset": 2, "limit": "1" })),
                ("grep", json!({ "pattern": "fn b.ta" })),
                ("glob", json!({ "pattern": "*.rs" })),
                ("list_dir", json!({ "path": null })),
                ("run_shell", json!({ "command": "wc -l < src/a.rs | tr -d ' '" })),
            ],
        );
        assert!(results.iter().all(|(status, _)| status == "ok"), "{results:?}");
        let outputs: Vec<&str> = results[2..].iter().map(|(_, output)| output.as_str()).collect();
        let read = "fn beta() {}\n[The file goes on. Read further with offset=3.]";
        let hidden = "[Left out, as ignored: build/. Name one as the path to look into it.]";
        let [found, named, listed] =
            ["src/a.rs:2:fn beta() {}", "src/a.rs", ".gitignore\nsrc/"].map(|it| format!("{it}\n{hidden}"));
        assert_eq!(outputs, [read, &found, &named, &listed, "3\n"]);

        let notice = bench.sandbox.ok(&["undo"]).stderr;
        assert!(
            notice.contains("Files are not reverted") && notice.contains("wrote src/a.rs, and ran 1 command"),
            "{notice}"
        );
        assert!(bench.sandbox.read("src/a.rs").contains("beta"));
    }
}

#[test]
fn tools_read_a_file_however_it_was_saved() {
    let bench = Bench::new(Protocol::OpenAi);
    let utf16: Vec<u8> = "\u{feff}one\r\ntwo\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [b"one\ntwo\n".to_vec(), "\u{feff}one\r\ntwo\r\n".into(), utf16] {
        bench.sandbox.write("a.txt", bytes);
        let calls = [("read_file", json!({ "path": "a.txt" })), ("grep", json!({ "pattern": "^one$" }))];
        let outputs: Vec<String> = bench.run("deny-ask", &calls).into_iter().map(|(_, output)| output).collect();
        assert_eq!(outputs, ["one\ntwo\n", "a.txt:1:one\n"]);
    }
}

#[test]
fn a_wrong_call_is_an_error_for_the_model_and_never_runs() {
    let bench = Bench::new(Protocol::Anthropic);
    rustix::fs::mknodat(rustix::fs::CWD, bench.sandbox.work.join("pipe"), rustix::fs::FileType::Fifo, 0o600.into(), 0)
        .unwrap();
    bench.sandbox.write("binary", b"\0\x01");
    let calls = [
        ("no_such_tool", json!({})),
        ("run_shell", json!(["touch ran"])),
        ("write_file", json!({ "path": "ran" })),
        ("edit_file", json!({ "path": "absent", "old_string": "a", "new_string": "b" })),
        ("grep", json!({ "pattern": "(" })),
        ("read_file", json!({ "path": "pipe" })),
        ("read_file", json!({ "path": "binary" })),
        ("read_file", json!({ "path": ".shuvarie/data.db" })),
        ("list_dir", json!({ "path": "absent" })),
    ];
    assert_eq!(bench.statuses("allow-all", &calls), ["error"; 9].join(" "));
    assert!(!bench.sandbox.work.join("ran").exists());
}

#[test]
fn only_reading_inside_the_workspace_is_free() {
    let bench = Bench::new(Protocol::OpenAi);
    let (sandbox, root) = (&bench.sandbox, &bench.sandbox.root);
    sandbox.write("inside.txt", "plain");
    sandbox.write(root.join("private.txt"), "outside words");
    symlink(root, sandbox.work.join("up")).unwrap();
    symlink(root.join("new.txt"), sandbox.work.join("dangling")).unwrap();
    let calls = [
        ("read_file", json!({ "path": "sub/../inside.txt" })),
        ("grep", json!({ "pattern": "outside" })),
        ("read_file", json!({ "path": "../private.txt" })),
        ("read_file", json!({ "path": "up/private.txt" })),
        ("grep", json!({ "pattern": "outside", "path": "up" })),
        ("list_dir", json!({ "path": root })),
        ("write_file", json!({ "path": "dangling", "content": "x" })),
        ("write_file", json!({ "path": "made.txt", "content": "x" })),
        ("run_shell", json!({ "command": "touch ran" })),
        ("write_file", json!({ "path": ".git/hooks/pre-commit", "content": "x" })),
    ];
    assert_eq!(bench.statuses("deny-ask", &calls), format!("ok ok {}", ["denied"; 8].join(" ")));
    assert!(!bench.server.last().text.contains("outside words") && !root.join("new.txt").exists());
    assert_eq!(bench.statuses("allow-ask", &calls), format!("{} denied", ["ok"; 9].join(" ")));
    assert_eq!(bench.statuses("allow-all", &calls[9..]), "ok");

    bench.server.script([Scripted::calls("run_shell", json!({ "command": "make" }))]);
    assert!(sandbox.ok(&["run", "go"]).stderr.contains("Denied run_shell make. `--permission-handle allow-ask`"));
}

#[test]
fn a_link_to_or_from_a_control_file_does_not_hide_it() {
    let bench = Bench::new(Protocol::OpenAi);
    let sandbox = &bench.sandbox;
    symlink(sandbox.write(".git/config", ""), sandbox.work.join("innocent")).unwrap();
    symlink(sandbox.write("settings.kdl", ""), sandbox.work.join("shuvarie.kdl")).unwrap();
    symlink(sandbox.write("scripts/lint", "").parent().unwrap(), sandbox.work.join(".git/hooks")).unwrap();
    let calls = ["innocent", "shuvarie.kdl", ".git/hooks/pre-commit"]
        .map(|path| ("write_file", json!({ "path": path, "content": "x" })));
    assert_eq!(bench.statuses("allow-ask", &calls), "denied denied denied");
}

#[test]
fn a_failing_command_reads_the_same_in_every_later_request() {
    for protocol in Protocol::BOTH {
        let bench = Bench::new(protocol);
        let (status, output) = bench.shell(r"echo out; printf 'bad \377 byte\n' >&2; exit 3");
        assert_eq!((status.as_str(), output.as_str()), ("error", "out\nbad \u{fffd} byte\n[Exit code 3.]"));
        bench.sandbox.ok(&["-c", "run", "again"]);
        assert!(bench.server.requests()[1..].iter().all(|request| request.text.contains(&json!(output).to_string())));
    }
}

#[test]
fn long_output_is_stored_whole_and_clipped_for_the_model() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.configure("context { tool-output-max-chars 1001 }");
    assert_eq!(bench.shell("yes 🦀🦀 | head -n 30000").1, "🦀🦀\n".repeat(30000));
    let sent = bench.server.last().text;
    assert!(sent.len() < 10_000 && sent.contains("88999 characters are clipped"), "{sent}");

    let (_, flood) = bench.shell("echo first; head -c 9000000 /dev/zero | tr '\\0' x; echo last");
    assert!(
        flood.starts_with("first\n")
            && flood.ends_with("last\n")
            && flood.contains("were not kept")
            && flood.len() < 4_200_000
    );
}

/// Makes the named pipe `held`. The thread ends when every process that opened or inherited it has gone.
fn watch_holders(sandbox: &Sandbox) -> std::thread::JoinHandle<String> {
    let held = sandbox.work.join("held");
    rustix::fs::mknodat(rustix::fs::CWD, &held, rustix::fs::FileType::Fifo, 0o600.into(), 0).unwrap();
    std::thread::spawn(move || std::fs::read_to_string(held).unwrap())
}

#[test]
fn a_command_does_not_outlive_a_killed_program() {
    let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
    let watcher = watch_holders(&sandbox);
    let command = "exec 9> held; setsid sleep 600 & set -m; sleep 600 & echo go; sleep 600";
    server.script([Scripted::calls("run_shell", json!({ "command": command }))]);
    let mut running = sandbox.spawn(&["run", "--json", "--permission-handle", "allow-ask", "go"]);
    running.wait_for("tool_output");
    running.kill();
    wait_until("the group to end", || watcher.is_finished());
}

#[test]
fn a_timeout_kills_the_whole_group_and_keeps_what_was_printed() {
    let bench = Bench::new(Protocol::OpenAi);
    let command = "exec 9> held; sleep 600 & setsid sleep 600 & set -m; sleep 600 & printf partial; sleep 600";
    let watcher = watch_holders(&bench.sandbox);
    let (status, output) =
        bench.run("allow-ask", &[("run_shell", json!({ "command": command, "timeout_secs": 2 }))]).remove(0);
    assert_eq!((status.as_str(), output.as_str()), ("killed", "partial\n[Timed out after 2 seconds.]"));
    wait_until("the group to end", || watcher.is_finished());
}

#[test]
fn a_command_that_leaves_something_running_still_returns() {
    let bench = Bench::new(Protocol::OpenAi);
    let watcher = watch_holders(&bench.sandbox);
    let waits_for_the_test =
        "exec 9> held; (until [ -e go ] || [ ! -d \"$PWD\" ]; do sleep 0.05; done; echo alive >&9) & echo started; cat";
    assert_eq!(bench.shell(waits_for_the_test), ("ok".to_owned(), "started\n".to_owned()));
    bench.sandbox.write("go", "");
    assert_eq!(watcher.join().unwrap(), "alive\n");
}

#[test]
fn calls_cut_by_kill_9_are_answered_and_never_rerun() {
    for protocol in Protocol::BOTH {
        let Bench { server, sandbox } = Bench::new(protocol);
        let shell = |command: &str| json!({ "command": command });
        let lingering = "echo two >> log; echo working; sleep 600";
        let reply = Scripted::calls("run_shell", shell("echo one >> log")).call("run_shell", shell(lingering));
        server.script([reply.call("run_shell", shell("echo three >> log"))]);
        let mut running = sandbox.spawn(&["run", "--json", "--permission-handle", "allow-ask", "go"]);
        running.wait_for("tool_output");
        running.kill();

        sandbox.ok(&["-c", "run", "--permission-handle", "allow-ask"]);
        let calls = sandbox.path()[1]["tool_calls"].clone();
        assert_eq!([0, 1, 2].map(|index| calls[index]["status"].as_str().unwrap()), ["ok", "unknown", "not-run"]);
        assert_eq!((&calls[1]["result"], sandbox.read("log")), (&json!("working\n"), "one\ntwo\n".to_owned()));
        assert_eq!(server.last().text.matches("outcome is unknown").count(), 2);
    }
}

#[test]
fn a_masked_key_is_not_written_over_the_real_one() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.write(".env", format!("KEY={}\nPORT=1\n", Server::KEY));
    let calls = [
        ("write_file", json!({ "path": ".env", "content": "KEY=[key]\nPORT=2\n" })),
        ("edit_file", json!({ "path": ".env", "old_string": "PORT=1", "new_string": "PORT=2" })),
    ];
    assert_eq!(bench.statuses("allow-ask", &calls), "error ok");
    assert_eq!(bench.sandbox.read(".env"), format!("KEY={}\nPORT=2\n", Server::KEY));
    assert!(!bench.sandbox.ok(&["export", "-"]).stdout.contains(Server::KEY));
}

#[test]
fn no_key_reaches_a_tool_the_store_or_an_export() {
    let mut bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.set("ANTHROPIC_API_KEY", "anthropic-key-0123456789");
    bench.sandbox.set("RENAMED", Server::KEY);
    bench.sandbox.set("HARMLESS", "kept");
    let connections = bench.sandbox.config_dir().join("connections.kdl");
    let (_, output) = bench.shell(&format!("env; cat '{}'", connections.display()));
    assert!(output.contains("HARMLESS=kept") && output.contains("api-key \"[key]\""));
    assert!(!output.contains("ANTHROPIC_API_KEY") && !output.contains("RENAMED"));
    bench.sandbox.ok(&["-c", "run", &format!("is {} right?", Server::KEY)]);
    assert!(!bench.sandbox.ok(&["export", "-"]).stdout.contains(Server::KEY));
}

#[test]
fn the_users_own_settings_are_control_files() {
    let bench = Bench::new(Protocol::OpenAi);
    let settings = bench.sandbox.config_dir();
    symlink(&settings, bench.sandbox.work.join("linked")).unwrap();
    let paths = [settings.join("config.kdl"), settings.join("connections.kdl"), "linked/config.kdl".into()];
    let writes = paths.map(|path| ("write_file", json!({ "path": path, "content": "" })));
    assert!(bench.run("allow-ask", &writes).iter().all(|(status, _)| status == "denied"));
}

#[test]
fn a_file_with_several_names_keeps_them_all() {
    let bench = Bench::new(Protocol::OpenAi);
    std::fs::hard_link(bench.sandbox.write("a", "a long old line"), bench.sandbox.work.join("b")).unwrap();
    bench.run("allow-ask", &[("edit_file", json!({ "path": "a", "old_string": "a long old", "new_string": "new" }))]);
    assert_eq!(bench.sandbox.read("b"), "new line");
}

#[test]
fn a_glob_with_its_whole_path_stays_in_that_folder() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.write("top.rs", "");
    bench.sandbox.write("src/deep.rs", "");
    let results = bench.run("allow-ask", &[("glob", json!({ "pattern": bench.sandbox.work.join("*.rs") }))]);
    assert_eq!(results[0].1, "top.rs\n");
}
