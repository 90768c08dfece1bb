//! Modes and rules from the configuration.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::support::Protocol;

fn shell(command: &str) -> (&'static str, Value) {
    ("run_shell", json!({ "command": command }))
}

fn write(path: &str) -> (&'static str, Value) {
    ("write_file", json!({ "path": path, "content": "x" }))
}

#[test]
fn a_line_passes_only_if_each_part_does() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.configure(r#"permissions { commands { allow "echo" "cat"; } }"#);
    assert_eq!(bench.statuses("deny-ask", &[shell("echo a"), shell("echo a | cat && echo 'b; touch x'")]), "ok ok");
    let lines = [
        "echo; touch x",
        "echo && touch x",
        "echo | tee x",
        "echo > x",
        "echo $(touch x)",
        "echo `touch x`",
        "echo\ntouch x",
    ];
    assert!(bench.run("deny-ask", &lines.map(shell)).iter().all(|(status, _)| status == "denied"));
    assert!(!bench.sandbox.work.join("x").exists());
}

#[test]
fn a_project_can_only_tighten() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.write("shuvarie.kdl", r#"permissions { mode "yolo"; commands { allow "touch"; } }"#);
    assert_eq!(bench.statuses("deny-ask", &[shell("touch x"), write("x")]), "denied denied");
    bench.sandbox.configure(r#"permissions { mode "auto-edit" }"#);
    bench.sandbox.write("shuvarie.kdl", r#"permissions { writes { deny "*.lock"; } }"#);
    assert_eq!(bench.statuses("deny-ask", &[write("x"), write("deep/Cargo.lock")]), "ok denied");
}

#[test]
fn a_rule_that_denies_holds_in_every_mode_and_in_searches() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.configure(r#"permissions { mode "yolo"; reads { deny ".env"; }; commands { deny "git push"; } }"#);
    bench.sandbox.write(".env", "needle");
    let calls = [
        ("read_file", json!({ "path": ".env" })),
        shell("env git -C . push"),
        ("grep", json!({ "pattern": "needle" })),
    ];
    let results = bench.run("allow-all", &calls);
    assert_eq!([&results[0].0, &results[1].0], ["denied", "denied"]);
    assert!(!results[2].1.contains("needle"));
}

#[test]
fn a_control_file_is_one_by_any_name() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.write("repository/hooks/kept", "");
    bench.sandbox.write("settings.txt", "");
    symlink("repository", bench.sandbox.work.join(".git")).unwrap();
    symlink("settings.txt", bench.sandbox.work.join("shuvarie.kdl")).unwrap();
    assert_eq!(
        bench.statuses("allow-ask", &[write("repository/hooks/pre-commit"), write("settings.txt")]),
        "denied denied"
    );
}
