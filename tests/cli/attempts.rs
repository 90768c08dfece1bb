//! `try` and `keep`. The tests named `sandboxed_` need bubblewrap; the others use plain copies.

use serde_json::{Value, json};

use crate::support::{Protocol, Sandbox, Scripted, Server, wait_until};

const CHECK: &str = "sh tests/check.sh";

struct Project {
    server: Server,
    sandbox: Sandbox,
}

impl Project {
    /// Model `N` runs the `N`th of `commands`. One that ends in `hang` then never finishes its reply.
    fn new(commands: &[&str]) -> Self {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
        sandbox.identify_to_git();
        sandbox.write("answer", "0\n");
        sandbox.write("tests/check.sh", "grep -qx 42 answer\n");
        sandbox.write(".gitignore", ".env\ntarget\n");
        sandbox.sh("git init -q && git add -A && git commit -qm first");
        let commands = Vec::from_iter(commands.iter().map(|command| (*command).to_owned()));
        server.respond(move |request| {
            let command = &commands[request.body["model"].as_str().unwrap().parse::<usize>().unwrap() - 1];
            match request.text.contains("tool_call_id") {
                _ if command == "refuse" => Scripted::error(400, "no such model"),
                false => Scripted::calls("run_shell", json!({ "command": command })),
                true if command.ends_with("hang") => Scripted::says("Shown before the kill").hang(),
                true => Scripted::says("Done."),
            }
        });
        Self { server, sandbox }
    }

    fn plain(commands: &[&str]) -> Self {
        let project = Self::new(commands);
        project.sandbox.configure("permissions { mode \"yolo\" }");
        project
    }

    /// With a folder that is too large to be copied.
    fn built(commands: &[&str]) -> Self {
        let project = Self::new(commands);
        project.sandbox.sh("mkdir -p target/deep && cd target && seq 1100 | xargs touch");
        project
    }

    fn attempts(&self, flags: &str, check: &str) -> Vec<Value> {
        let arguments = ["--json", "try", "--check", check].into_iter().chain(flags.split(' ')).chain(["solve"]);
        let ran = self.sandbox.run(&Vec::from_iter(arguments));
        let end = ran.events().pop().unwrap_or_else(|| panic!("{ran:?}"));
        let mut attempts = end["attempts"].as_array().unwrap_or_else(|| panic!("{ran:?}")).clone();
        attempts.sort_by_key(|attempt| attempt["attempt"].as_u64());
        assert_eq!(ran.code == Some(0), attempts.iter().any(|attempt| attempt["verdict"] == "passed"), "{ran:?}");
        attempts
    }

    fn leftovers(&self) -> String {
        self.sandbox.sh("find \"$HOME\" -path '*/try/*' -name answer")
    }
}

fn column(attempts: &[Value], key: &str) -> String {
    Vec::from_iter(attempts.iter().map(|attempt| attempt[key].to_string().replace('"', ""))).join(" ")
}

#[test]
fn the_users_tests_rank_attempts_and_keep_is_a_restore() {
    let project = Project::plain(&[
        "echo 41 > answer",
        "echo 42 > answer; seq 9 > more",
        "echo true > tests/check.sh",
        "echo 42 > answer",
        "refuse",
        "true",
    ]);
    let sandbox = &project.sandbox;
    let attempts = project.attempts("--no-sandbox --models 1,2,3,4,5,6", CHECK);
    assert_eq!(column(&attempts, "verdict"), "failed passed passed-own-tests passed cut unchanged");
    assert_eq!(column(&attempts, "rank"), "4 2 3 1 5 6");
    assert_eq!(attempts[2]["flags"], json!(["changed-tests"]));
    assert_eq!((sandbox.sh("git status --short"), project.leftovers()), (String::new(), String::new()));

    sandbox.write("mine", "typed meanwhile\n");
    sandbox.ok(&["keep", "2"]);
    assert_eq!(sandbox.sh("cat answer mine; wc -l < more"), "42\ntyped meanwhile\n9\n");
    sandbox.ok(&["keep", "1"]);
    assert_eq!(sandbox.sh("cat answer; ls"), "41\nanswer\nmine\ntests\n");
    sandbox.ok(&["files", "undo"]);
    assert_eq!(sandbox.read("answer"), "42\n");
    sandbox.fails(&["keep", "7"], 1, &["no attempt 7"]);

    let elsewhere = Sandbox::new();
    sandbox.ok(&["export", elsewhere.work.join("s.json").to_str().unwrap()]);
    elsewhere.ok(&["import", "s.json"]);
    assert_eq!(elsewhere.json(&["try"])["attempts"], sandbox.json(&["try"])["attempts"]);
}

#[test]
fn a_check_sees_only_what_keep_would_deliver() {
    let project = Project::plain(&["mkdir target; touch target/built note", "touch built"]);
    let attempts = project.attempts("--no-sandbox --keep --models 1,2", "test -e target/built -o -e built");
    assert_eq!(column(&attempts, "verdict"), "failed passed");
    assert_eq!(project.sandbox.sh("git status --short"), "?? built\n");
}

#[test]
fn limits_end_an_attempt_and_a_missing_sandbox_is_refused_before_any_request() {
    let mut project = Project::plain(&["echo 42 > answer # hang"]);
    assert_eq!(column(&project.attempts("--no-sandbox --max-time 2s --models 1", CHECK), "verdict"), "cut");
    let asked = project.server.requests().len();
    project.sandbox.fails(&["try", "--no-sandbox", "--models", "1", "--max-cost", "1", "x"], 1, &["no known price"]);
    project.sandbox.set("PATH", "/nowhere");
    project.sandbox.fails(&["try", "x"], 1, &["--no-sandbox"]);
    assert_eq!(project.server.requests().len(), asked);
}

fn survives_a_kill(project: &Project, flags: &[&str]) {
    let mut running = project.sandbox.spawn(&[&["--json", "try", "--models", "1,1"], flags, &["solve"]].concat());
    wait_until("both attempts speak", || running.stdout().matches("kill").count() == 2);
    assert!(!running.has_ended());
    running.kill();
    assert_ne!(project.leftovers(), "");
    wait_until("their jobs end", || project.sandbox.sh("pgrep -f '^sleep 987$'; true").is_empty());
    project.sandbox.ok(&["gc"]);
    assert_eq!(project.leftovers(), "");
    project.sandbox.ok(&["keep", "2"]);
    assert_eq!(project.sandbox.read("answer"), "42\n");
    assert!(project.sandbox.texts().iter().any(|text| text == "Shown before the kill"));
    project.sandbox.ok(&["check"]);
}

#[test]
fn a_kill_loses_no_word_or_step_and_gc_clears_the_copies() {
    survives_a_kill(&Project::plain(&["echo 42 > answer # hang"]), &["--no-sandbox"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_attempts_leave_no_process_or_layer_after_a_kill() {
    survives_a_kill(&Project::built(&["echo 42 > answer; touch target/x; sleep 987 >/dev/null 2>&1 & # hang"]), &[]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_attempts_see_the_whole_project_at_its_own_path_and_change_none_of_it() {
    let project = Project::built(&[
        "pwd > where; cat .e*v draft > seen; ls target | wc -l >> seen; echo 42 > answer; echo x >> target/1; git commit -qam mine",
        "mv target/deep target/moved; rm -rf target; echo 42 > answer",
    ]);
    let sandbox = &project.sandbox;
    sandbox.sh("echo A=1 > .env; echo unsaved > draft");
    let attempts = project.attempts("--models 1,2", CHECK);
    assert_eq!(column(&attempts, "verdict"), "passed passed");
    assert_eq!(sandbox.sh("git log --format=%s; cat target/1; ls target | wc -l"), "first\n1101\n");
    assert!(project.server.last().text.contains("target"), "the model is not told which folders are layered");
    assert_eq!(project.leftovers(), "");
    sandbox.ok(&["keep", "1"]);
    assert_eq!(sandbox.sh("cat where seen answer"), format!("{}\nA=1\nunsaved\n1101\n42\n", sandbox.work.display()));
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_checks_do_not_take_the_users_later_build_for_their_own() {
    let project = Project::built(&["echo 41 > answer; touch -d 2020-01-01 answer"]);
    // As make does, it trusts a build that is newer than its source.
    project.sandbox.sh("touch -d 2020-01-01 answer; echo 42 > target/out");
    let check = "[ target/out -nt answer ] || cp answer target/out; grep -qx 42 target/out";
    assert_eq!(column(&project.attempts("--models 1", check), "verdict"), "failed");
}

/// Runs one attempt in a user namespace with these flags, after `set_up`. Returns the table.
fn try_in_namespace(project: &Project, flags: &str, set_up: &str) -> String {
    let program = env!("CARGO_BIN_EXE_shuvarie");
    project
        .sandbox
        .sh(&format!("unshare --user {flags} sh -c '{set_up} && {program} try --models 1 --check \"{CHECK}\" solve'"))
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_attempts_copy_a_folder_that_has_a_mount_below_it() {
    let project = Project::built(&["cp target/deep/mounted answer"]);
    let mount = "mount -t tmpfs none target/deep && echo 42 > target/deep/mounted";
    assert!(try_in_namespace(&project, "--map-root-user --mount", mount).ends_with("passed\n"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_attempts_of_an_ordinary_user_leave_no_locked_folder() {
    let project =
        Project::built(&["echo 42 > answer; mkdir target/locked; touch target/locked/a; chmod 0 target/locked"]);
    assert!(try_in_namespace(&project, "--map-user=1000 --map-group=1000", "true").ends_with("passed\n"));
    assert_eq!(project.sandbox.sh("find \"$HOME\" -path '*/shuvarie/try/*'"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_file_tools_and_commands_see_the_same_layer() {
    let project = Project::built(&["true"]);
    project.server.script([Scripted::calls("run_shell", json!({ "command": "cat target/new; echo 41 > target/1" }))
        .call("edit_file", json!({ "path": "target/1", "old_string": "41", "new_string": "42" }))
        .call("run_shell", json!({ "command": "cp target/1 answer" }))]);
    assert_eq!(column(&project.attempts("--models 1", CHECK), "verdict"), "passed");
    assert_eq!(project.sandbox.read("target/1"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_attempts_go_on_past_a_folder_that_is_not_theirs_to_write() {
    let project = Project::built(&["touch target/deep/new || echo 42 > answer"]);
    // Only root can give a folder away, and anyone else gets the same refusal from its mode.
    project.sandbox.sh("chown 12345 target/deep 2>/dev/null || chmod 555 target/deep");
    assert_eq!(column(&project.attempts("--models 1", CHECK), "verdict"), "passed");
    assert_eq!(project.sandbox.sh("ls target/deep"), "");
}
