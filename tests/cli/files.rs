//! Files on the tree, through the program.

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::support::{Protocol, Scripted};

/// `a.txt` is edited by a tool, and `b.txt` made by a command.
fn after_one_turn() -> Bench {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.write("a.txt", "one\ntwo\nthree\n");
    let calls = [
        ("edit_file", json!({ "path": "a.txt", "old_string": "missing", "new_string": "" })),
        ("edit_file", json!({ "path": "a.txt", "old_string": "one", "new_string": "ONE" })),
        ("run_shell", json!({ "command": "echo made > b.txt" })),
    ];
    assert_eq!(bench.statuses("allow-ask", &calls), "error ok ok");
    bench
}

#[test]
fn files_move_when_asked_and_keep_the_users_edits() {
    let Bench { sandbox, .. } = &after_one_turn();
    sandbox.write("a.txt", "ONE\ntwo\nthree\nmine\n");
    let changed = json!([{ "path": "a.txt", "action": "modified", "merged": true }, { "path": "b.txt", "action": "deleted", "merged": false }]);
    assert_eq!(sandbox.json(&["undo", "--with-files"])["restore"]["changed"], changed);
    assert_eq!(sandbox.read("a.txt"), "one\ntwo\nthree\nmine\n");
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.json(&["files", "status"])["pending"], json!(["a.txt", "b.txt"]));
    assert_eq!(sandbox.json(&["files", "restore", "--dry-run"])["applied"], false);
    sandbox.ok(&["files", "restore"]);
    assert_eq!(sandbox.read("b.txt"), "made\n");
    sandbox.ok(&["files", "undo"]);
    assert!(!sandbox.work.join("b.txt").exists());
    sandbox.fails(&["undo", "--force"], 2, &["--with-files"]);
}

#[test]
fn a_refusal_prints_its_report_and_sends_no_request() {
    let Bench { sandbox, server } = &after_one_turn();
    sandbox.write("b.txt", "mine\n");
    let requests = server.requests().len();
    let refused: Value =
        serde_json::from_str(&sandbox.fails(&["undo", "--with-files", "--json"], 1, &["b.txt", "--force"]).stdout)
            .unwrap();
    assert_eq!(
        refused["restore"]["conflicts"],
        json!([{ "path": "b.txt", "reason": "edited", "diff": "@@ -1 +0,0 @@\n-mine\n" }])
    );
    assert_eq!(sandbox.fails(&["replay", "--with-files", "--json"], 1, &["b.txt"]).events()[0]["type"], "restore");
    assert_eq!((server.requests().len(), sandbox.path().len()), (requests, 3));
}

#[test]
fn the_model_is_told_once_of_files_that_were_left_behind_and_again_when_they_are_not() {
    let Bench { sandbox, server } = &after_one_turn();
    let told = |args: &[&str], words: &str| {
        sandbox.ok(args);
        server.last().text.matches(words).count()
    };
    assert_eq!(told(&["replay"], "b.txt"), 1);
    assert_eq!(told(&["-c", "run", "next"], "b.txt"), 1);
    sandbox.ok(&["files", "restore"]);
    assert_eq!(told(&["-c", "run", "next"], "are now as the conversation"), 1);
    assert_eq!(sandbox.texts()[0], "go");
}

#[test]
fn changes_blame_and_the_tree_show_what_a_turn_did() {
    let Bench { sandbox, .. } = &after_one_turn();
    assert!(sandbox.ok(&["changes"]).stdout.contains("--- /dev/null\n+++ b/b.txt\n@@ -0,0 +1 @@\n+made\n"));
    assert!(sandbox.ok(&["tree"]).stdout.contains("> go  +2 −1"));
    assert_eq!(sandbox.json(&["blame", "a.txt:1"])[0]["prompt"], "go");
    assert_eq!(sandbox.json(&["blame", "a.txt"])[1]["prompt"], Value::Null);
    sandbox.fails(&["blame", "a.txt:4"], 1, &["no line 4"]);
}

#[test]
fn recording_can_be_off_and_a_damaged_record_fails_no_turn() {
    let Bench { sandbox, server } = &Bench::new(Protocol::OpenAi);
    let turn = || {
        server.script([Scripted::calls("run_shell", json!({ "command": "echo x >> a" }))]);
        sandbox.ok(&["run", "--permission-mode", "yolo", "go"]).stderr
    };
    sandbox.configure("files { record #false }");
    turn();
    assert!(!sandbox.work.join(".shuvarie/files.db").exists());
    sandbox.fails(&["undo", "--with-files"], 1, &["no record"]);
    sandbox.configure("");
    sandbox.write(".shuvarie/files.db", "not a database, though long enough to be taken for one");
    assert_eq!(turn().matches("were not recorded").count(), 1);
    sandbox.fails(&["check"], 1, &["move files.db away"]);
    sandbox.ok(&["undo"]);
}

#[test]
fn a_turn_does_not_wait_for_its_scan() {
    let Bench { sandbox, .. } = &after_one_turn();
    let holds_up_scans =
        std::fs::File::open(shuvarie::Store::project_folder(&sandbox.work).join("locks/look-1")).unwrap();
    holds_up_scans.lock().unwrap();
    assert_eq!(sandbox.ok(&["-c", "run", "-m", "echo", "quickly"]).stdout.trim(), "quickly");
    holds_up_scans.unlock().unwrap();
    sandbox.ok(&["check"]);
}

#[test]
fn a_commands_name_wins_over_a_folder_that_has_sessions() {
    let Bench { sandbox, .. } = &Bench::new(Protocol::OpenAi);
    sandbox.write("files/keep", "");
    sandbox.ok(&["./files", "run", "hello"]);
    sandbox.fails(&["files", "undo"], 1, &["no session"]);
    assert_eq!(sandbox.json(&["./files", "show"]).as_array().unwrap().len(), 2);
}

#[test]
fn a_conflict_is_shown_passed_by_marked_and_taken_back() {
    let Bench { sandbox, .. } = &after_one_turn();
    sandbox.write("a.txt", "MINE\ntwo\nthree\n");
    sandbox.ok(&["undo"]);
    sandbox.fails(&["files", "restore"], 1, &["-MINE", "+one", "--merge"]);
    assert!(sandbox.ok(&["files", "restore", "--", "./b.txt"]).stderr.contains("Deleted b.txt."));
    sandbox.fails(&["files", "restore", "--merge"], 1, &["conflict marks in a.txt"]);
    assert_eq!(sandbox.json(&["files", "status"])["marked"], json!(["a.txt"]));

    sandbox.ok(&["files", "undo"]);
    sandbox.ok(&["files", "undo"]);
    assert_eq!([sandbox.read("a.txt"), sandbox.read("b.txt")], ["MINE\ntwo\nthree\n", "made\n"]);
    sandbox.ok(&["files", "redo"]);
    assert!(sandbox.ok(&["files", "log"]).stdout.lines().next().unwrap().contains("redo"));
    assert_eq!(sandbox.json(&["files", "log"]).as_array().unwrap().len(), 5);
}

#[test]
fn the_status_and_the_model_hear_that_a_change_has_gone() {
    let Bench { sandbox, server } = &after_one_turn();
    sandbox.write("a.txt", "one\ntwo\nthree\n");
    assert!(sandbox.ok(&["files", "status"]).stdout.contains("brings it back:\n  a.txt"));
    sandbox.ok(&["-c", "run", "next"]);
    assert!(server.last().text.contains("reverted or rewritten"));
    assert!(sandbox.ok(&["files", "restore"]).stderr.contains("--force"));
    sandbox.ok(&["files", "restore", "--force"]);
    assert_eq!(sandbox.json(&["files", "status"])["in_step"], true);
}

#[test]
fn the_record_is_counted_by_file_and_by_session() {
    let Bench { sandbox, .. } = &after_one_turn();
    assert_eq!(
        sandbox.ok(&["changes", "--stat"]).stdout,
        "modified  +1 −1  a.txt\nadded     +1 −0  b.txt\n2 files, +2 −1\n"
    );
    assert_eq!(sandbox.json(&["changes", "--stat"])["files"][1]["added"], 1);
    assert_eq!(sandbox.json(&["info"])["record"]["steps"], 2);
    assert_eq!(sandbox.json(&["blame", "a.txt:2-9"]).as_array().unwrap().len(), 2);
}
