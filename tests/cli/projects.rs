//! Sessions and set-up belong to the project, wherever in it a command is typed.

use std::path::Path;
use std::process::Command;

use crate::support::{Protocol, Ran, Running, Sandbox, Scripted, Server};

fn git(sandbox: &Sandbox, args: &[&str]) {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.org"]).args(args);
    let ran = Running::start(command.current_dir(&sandbox.work).env_clear().envs(sandbox.variables.clone())).wait();
    assert_eq!(ran.code, Some(0), "{ran:?}");
}

fn within(sandbox: &Sandbox, folder: &Path, args: &[&str]) -> Ran {
    let ran = Running::start(sandbox.command(args).current_dir(folder)).wait();
    assert_eq!(ran.code, Some(0), "{args:?}: {ran:?}");
    ran
}

#[test]
fn a_subfolder_has_the_projects_sessions_and_instructions_from_the_root_down() {
    let server = Server::start();
    server.respond(|_| Scripted::says("Fine"));
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    git(&sandbox, &["init", "-q"]);
    sandbox.write("AGENTS.md", "ROOT RULE, and @docs/style.md and `@docs/quoted.md` and @../outside.md");
    sandbox.write("docs/style.md", "STYLE RULE");
    sandbox.write("docs/quoted.md", "QUOTED RULE");
    sandbox.write("../outside.md", "OUTSIDE RULE");
    sandbox.write("src/AGENTS.md", "NEAR RULE");
    sandbox.write(".claude/skills/deploy/SKILL.md", "---\ndescription: SHIPS IT\n---\n");
    sandbox.write(".agents/commands/review.md", "Review $1 for $ARGUMENTS");
    sandbox.ok(&["run", "first"]);

    within(&sandbox, &sandbox.work.join("src"), &["-c", "run", "/review a.rs races"]);
    let sent = server.last().text;
    let places = ["ROOT RULE", "STYLE RULE", "NEAR RULE", "SHIPS IT", "Review a.rs for a.rs races"]
        .map(|text| sent.find(text).unwrap_or_else(|| panic!("no {text} in {sent}")));
    assert!(places.is_sorted() && !sent.contains("QUOTED RULE") && !sent.contains("OUTSIDE RULE"));
    assert_eq!(sandbox.texts().len(), 4);
    assert!(!sandbox.work.join("src/.shuvarie").exists());
}

#[test]
fn a_named_folder_and_a_store_in_a_subfolder_mean_what_they_did() {
    let sandbox = Sandbox::new();
    git(&sandbox, &["init", "-q"]);
    let below = sandbox.write("src/a", "").with_file_name("");
    sandbox.ok(&["-m", "echo", "run", "at the root"]);
    sandbox.ok(&["src", "-m", "echo", "run", "below"]);
    let listed = within(&sandbox, &below, &["list"]).stdout;
    assert!(listed.contains("below") && !listed.contains("at the root"), "{listed}");
}

#[test]
fn a_worktrees_sessions_are_its_own_and_outlive_it() {
    let sandbox = Sandbox::new();
    git(&sandbox, &["init", "-q"]);
    git(&sandbox, &["commit", "-q", "--allow-empty", "-m", "start"]);
    git(&sandbox, &["worktree", "add", "-q", "../linked"]);
    let linked = sandbox.root.join("linked");
    sandbox.ok(&["-m", "echo", "run", "in the main one"]);
    within(&sandbox, &linked, &["-m", "echo", "run", "in the linked one"]);
    assert_eq!(sandbox.texts()[0], "in the main one");
    sandbox.ok(&["-c", "run", "again"]);
    assert!(within(&sandbox, &linked, &["show"]).stdout.contains("in the linked one"));

    git(&sandbox, &["worktree", "remove", "../linked"]);
    assert!(sandbox.ok(&["list"]).stdout.contains("in the linked one"));
}

#[test]
fn the_global_store_offers_to_bring_the_projects_sessions() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["-m", "echo", "run", "earlier work"]);
    sandbox.configure("db { global-store #true }");
    assert!(sandbox.ok(&["list"]).stderr.contains("shuvarie import"));
    sandbox.ok(&["import", ".shuvarie"]);
    let listed = sandbox.ok(&["list"]);
    assert!(listed.stdout.contains("earlier work") && listed.stderr.is_empty(), "{listed:?}");
}
