//! Sessions outlive git, and what git ignores is decided as git decides it.

use std::fs;

use serde_json::json;

use crate::bench::Bench;
use crate::support::{Protocol, Sandbox, Scripted};

const REPOSITORY: &str = "git init -q && echo one > a.txt && git add -A && git commit -qm first";
const CLEANS: &str = "git clean -fdx && git clean -fdX && touch mine && git stash -qa";

fn prompt(sandbox: &Sandbox) {
    sandbox.ok(&["-m", "echo", "run", "a week of work"]);
}

#[track_caller]
fn assert_kept(sandbox: &Sandbox) {
    assert_eq!(sandbox.texts()[0], "a week of work");
    sandbox.ok(&["-c", "run", "and on"]);
    sandbox.ok(&["check"]);
}

#[test]
fn cleaning_and_stashing_spare_the_store_wherever_the_project_is() {
    let submodule = "git clone -q . ../inner && git -c protocol.file.allow=always submodule -q add ../inner sub";
    for (set_up, folder) in [
        ("true", "work"),
        ("mkdir -p deep/er", "work/deep/er"),
        ("git worktree add -q ../linked", "linked"),
        (submodule, "work/sub"),
    ] {
        let mut sandbox = Sandbox::new();
        sandbox.sh(&format!("{REPOSITORY} && {set_up}"));
        let before = sandbox.sh("git status --porcelain");
        let project = sandbox.root.join(folder);
        let top = std::mem::replace(&mut sandbox.work, project);
        sandbox.ok(&[".", "-m", "echo", "run", "a week of work"]);
        let project = std::mem::replace(&mut sandbox.work, top);
        assert_eq!(sandbox.sh("git status --porcelain"), before, "{set_up}");
        assert!(!sandbox.sh("git add -A && git ls-files").contains(".shuvarie"));
        sandbox.sh(&format!("{CLEANS} && git fsck && git gc -q"));
        sandbox.work = project;
        sandbox.sh(CLEANS);
        assert_kept(&sandbox);
    }
}

#[test]
fn a_store_that_is_older_than_its_repository_is_guarded_by_the_next_write() {
    let sandbox = Sandbox::new();
    prompt(&sandbox);
    sandbox.sh(REPOSITORY);
    sandbox.ok(&["title", "Later"]);
    sandbox.sh(CLEANS);
    assert_kept(&sandbox);
}

#[test]
fn a_store_that_cannot_pass_for_a_repository_is_put_back() {
    let tracked_inside = "mkdir .shuvarie && touch .shuvarie/config.kdl";
    let taken_back_in = r"printf '*\n!*/\n!*.txt\n!.gitignore\n' > .gitignore";
    for set_up in [tracked_inside, taken_back_in] {
        let sandbox = Sandbox::new();
        sandbox.sh(&format!("{set_up} && {REPOSITORY}"));
        prompt(&sandbox);
        assert_eq!(sandbox.sh("git add -A && git status --porcelain"), "");
        sandbox.sh("git clean -fdx && test ! -e .shuvarie/data.db");
        assert_kept(&sandbox);
    }
}

#[test]
fn git_works_on_after_the_store_is_moved_aside_or_the_repository_is_made_anew() {
    for upset in ["mv .shuvarie damaged", "rm -rf .git && git init -q"] {
        let sandbox = Sandbox::new();
        sandbox.sh(REPOSITORY);
        prompt(&sandbox);
        assert_eq!(sandbox.sh(&format!("{upset} && git add -A && git ls-files")), "a.txt\n");
        prompt(&sandbox);
        assert_eq!(sandbox.sh("git add -A && git ls-files"), "a.txt\n");
    }
}

#[test]
fn the_agent_cannot_lose_the_session_by_any_way_of_deleting_it() {
    for commands in [[REPOSITORY, CLEANS], [REPOSITORY, "git clean -ffdx"], ["true", "rm -rf .shuvarie; sleep 0.3"]] {
        let bench = Bench::new(Protocol::OpenAi);
        bench.sandbox.identify_to_git();
        bench.server.script(commands.map(|command| Scripted::calls("run_shell", json!({ "command": command }))));
        bench.sandbox.ok(&["run", "--permission-mode", "yolo", "a week of work"]);
        assert_eq!(bench.sandbox.path().len(), 4, "{commands:?}");
        assert_kept(&bench.sandbox);
    }
}

#[test]
fn searches_and_scans_see_the_files_that_git_sees() {
    let set_ups = [
        "echo '*.log' >> .git/info/exclude && git worktree add -q ../linked",
        "echo '*.log' > ~/names && git config core.excludesFile '~/names'",
        "echo '*.log' > ~/names && git config -f ~/more core.excludesFile ~/names && git config --global include.path ~/more",
        "echo '*.LOG' > .gitignore && git config core.ignoreCase true",
        "echo '*.log' > .gitignore && echo '!*.log' > .ignore",
        "echo out/ > .gitignore && mkdir out && echo needle > out/tracked.txt && git add -f out/tracked.txt",
    ];
    for set_up in set_ups {
        let mut bench = Bench::new(Protocol::OpenAi);
        bench.sandbox.sh(&format!("{REPOSITORY} && {set_up}"));
        if set_up.contains("linked") {
            bench.sandbox.work = bench.sandbox.root.join("linked");
        }
        for name in ["b.txt", "b.log", "out/c.txt"] {
            bench.sandbox.write(name, "needle\n");
        }
        let mut expected = Vec::from_iter(
            bench.sandbox.sh("git grep --untracked -l needle; git grep -l needle; true").lines().map(str::to_owned),
        );
        expected.sort();
        expected.dedup();
        let calls = [("grep", json!({ "pattern": "needle" })), ("run_shell", json!({ "command": "true" }))];
        let (_, found) = bench.run("allow-ask", &calls).remove(0);
        assert!(expected.iter().any(|name| name == "b.log") || !found.contains("b.log"), "{found}");
        let found = found.lines().filter(|line| !line.starts_with("[Left out"));
        assert_eq!(Vec::from_iter(found.map(|line| line.replace(":1:needle", ""))), expected, "{set_up}");

        bench.sandbox.ok(&["files", "checkout", bench.sandbox.path()[1]["id"].as_str().unwrap(), "../copy"]);
        let mut stored = Vec::from_iter(bench.sandbox.sh("cd ../copy && grep -rl needle").lines().map(str::to_owned));
        stored.sort();
        assert_eq!(stored, expected, "{set_up}");
    }
}

#[test]
fn rules_stop_at_the_edge_of_a_repository_and_of_a_project_that_has_none() {
    let bench = Bench::new(Protocol::OpenAi);
    fs::write(bench.sandbox.root.join(".gitignore"), "*\n").unwrap();
    bench.sandbox.write(".gitignore", "*.log\n");
    bench.sandbox.sh("git init -q inner && touch a.txt a.log inner/b.log");
    let (_, found) = bench.run("deny-ask", &[("glob", json!({ "pattern": "*.{txt,log}" }))]).remove(0);
    assert_eq!(found, "a.txt\ninner/b.log\n[Left out, as ignored: a.log. Name one as the path to look into it.]");
}
