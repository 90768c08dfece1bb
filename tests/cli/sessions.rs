//! Finding, naming, branching and deleting sessions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};
use shuvarie::{Prompt, Reply, ToolCall, ToolResult, ToolStatus};

use crate::support::{Protocol, Running, Sandbox, Scripted, Server};

/// One session of these prompts, each echoed.
pub fn chat(sandbox: &Sandbox, prompts: &[&str]) -> String {
    sandbox.ok(&["-m", "echo", "run", prompts[0]]);
    prompts[1..].iter().for_each(|prompt| drop(sandbox.ok(&["-c", "run", prompt])));
    sandbox.json(&["info"])["id"].as_str().unwrap().to_owned()
}

pub fn id_at(sandbox: &Sandbox, depth: usize) -> String {
    sandbox.path()[depth]["id"].as_str().unwrap().to_owned()
}

fn titles(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|session| session["title"].as_str().unwrap()).collect()
}

#[test]
fn reading_creates_nothing_and_the_first_prompt_a_private_ignored_store() {
    let sandbox = Sandbox::new();
    assert_eq!((sandbox.json(&["list"]), sandbox.json(&["search", "x"])), (json!([]), json!([])));
    for args in [&["show"][..], &["-c", "run", "hi"], &["undo"], &["export"]] {
        sandbox.fails(args, 1, &["there is no session", "shuvarie run"]);
    }
    sandbox.fails(&["run", "hi"], 1, &["no model is configured", "connections.kdl", "-m echo"]);
    sandbox.fails(&[], 1, &["needs a terminal", "shuvarie run"]);
    sandbox.fails(&["lsit"], 2, &["did you mean `shuvarie list`"]);
    sandbox.fails(&["run"], 2, &["no prompt"]);
    assert_eq!(fs::read_dir(&sandbox.work).unwrap().count() + fs::read_dir(&sandbox.home).unwrap().count(), 0);

    chat(&sandbox, &["hello  there\nagain"]);
    let mode = |path| fs::metadata(sandbox.work.join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (mode(".shuvarie"), mode(".shuvarie/data.db"), sandbox.read(".shuvarie/.gitignore")),
        (0o700, 0o600, "*\n".into())
    );
    assert_eq!(titles(&sandbox.json(&["list"])), ["hello there again"]);
}

#[test]
fn a_work_dir_relocates_the_store_and_a_moved_project_keeps_it() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.work.join("a b")).unwrap();
    let resume = sandbox.ok(&["a b", "-m", "echo", "run", "one"]).stderr;
    assert!(resume.contains(&format!("'{}/a b'", sandbox.work.display())), "{resume}");
    fs::rename(sandbox.work.join("a b"), sandbox.work.join("moved")).unwrap();
    sandbox.ok(&["moved", "run", "-c", "two"]);
    assert_eq!(sandbox.json(&["moved", "info"])["nodes"], 4);
    assert!(!sandbox.work.join(".shuvarie").exists());
}

#[test]
fn the_global_store_keeps_workspaces_apart_and_rehomes_a_session() {
    let mut sandbox = Sandbox::new();
    let moved_home = sandbox.root.join("elsewhere");
    sandbox.set("SHUVARIE_HOME", &moved_home);
    sandbox.write(moved_home.join("config.kdl"), "db { global-store #true }");
    let id = chat(&sandbox, &["old needle"]);
    let others = shuvarie::Store::open_existing(&moved_home).unwrap().unwrap().within(Some(&sandbox.home));
    (0..500).for_each(|_| drop(others.create_session().unwrap().append(Prompt::new("newer needle"))));

    assert_eq!(titles(&sandbox.json(&["list"])), ["old needle"]);
    assert_eq!(sandbox.json(&["-c", "info"])["id"], id);
    assert_eq!(sandbox.json(&["search", "needle"])[0]["session"], id);
    assert_eq!(titles(&sandbox.json(&["list", "--all"])).len(), 501);

    let old = sandbox.work.clone();
    sandbox.work = sandbox.root.join("renamed");
    fs::rename(&old, &sandbox.work).unwrap();
    sandbox.fails(&["-c", "run", "x"], 1, &[old.to_str().unwrap(), "-s ID"]);
    assert!(sandbox.ok(&["-s", &id, "run", "again"]).stderr.contains("has moved here from"));
    assert_eq!(sandbox.json(&["-c", "info"])["workspace"], sandbox.work.to_str().unwrap());
    assert!(!sandbox.work.join(".shuvarie").exists());
}

#[test]
fn sessions_are_found_by_id_name_or_either_end() {
    let sandbox = Sandbox::new();
    let (first, second) = (chat(&sandbox, &["fix the parser"]), chat(&sandbox, &["write release notes"]));
    sandbox.ok(&["-s", &first, "rename", "Straße"]);
    for query in [first.to_uppercase(), "STRASSE".to_owned(), first[..23].to_owned(), first[28..].to_owned()] {
        assert_eq!(sandbox.json(&["info", "-s", &query])["id"], first);
    }
    sandbox.fails(&["-s", &first[..2], "info"], 1, &[&first, &second]);
    sandbox.fails(&["-s", "nothing", "run", "x"], 1, &["no session matches", "shuvarie list"]);
    sandbox.fails(&["-s", &second, "rename", "strasse"], 1, &["taken", &first]);
    sandbox.fails(&["new", "STRASSE"], 1, &["taken"]);
    sandbox.fails(&["-c", "info", "-s", &first], 2, &["both"]);

    sandbox.ok(&["-s", &second, "title", "Notes", "for", "2.0"]);
    assert_eq!(titles(&sandbox.json(&["list"])), ["Notes for 2.0", "fix the parser"]);
    assert_eq!(titles(&sandbox.json(&["list", "prsr"])), ["fix the parser"]);
}

#[test]
fn undo_redo_replay_and_fork_only_move_the_leaf() {
    let sandbox = Sandbox::new();
    chat(&sandbox, &["one", "two", "three"]);
    let (first_reply, second_prompt, end) = (id_at(&sandbox, 1), id_at(&sandbox, 2), id_at(&sandbox, 5));
    assert_eq!(sandbox.json(&["undo"])["prompt"], "three");
    assert_eq!(sandbox.texts().len(), 4);
    assert_eq!(sandbox.json(&["redo"])["leaf"], end);
    sandbox.fails(&["redo"], 1, &["nothing to redo"]);

    assert_eq!(sandbox.ok(&["replay"]).stdout, "three\n");
    assert!(id_at(&sandbox, 5) != end && sandbox.json(&["redo"])["leaf"] == end);

    assert_eq!(sandbox.json(&["fork", &second_prompt[..6]])["leaf"], first_reply);
    sandbox.ok(&["-c", "run", "other"]);
    sandbox.ok(&["label", &end, "the", "long way"]);
    assert_eq!(sandbox.texts(), ["one", "one", "other", "other"]);
    let drawn: Vec<String> =
        sandbox.ok(&["tree"]).stdout.lines().map(|line| format!("{}{}", &line[..1], &line[10..])).collect();
    let expected = "* > one\n* one\n  ├─ > two\n  │  two\n  │  ├─ > three\n  │  │  three\n  │  > three\n  │  three\n* > other\n@ other";
    assert_eq!(drawn.join("\n").replace("[the long way] ", ""), expected);

    let diff = sandbox.json(&["diff", "the long way", &id_at(&sandbox, 2)]);
    let sizes = [0, 1].map(|side| diff["branches"][side]["nodes"].as_array().unwrap().len());
    assert_eq!((&diff["common"], sizes), (&json!(first_reply), [4, 2]));

    let copy = sandbox.json(&["fork", &end, "--new-session"]);
    assert_eq!((&copy["leaf"], &sandbox.json(&["info"])["id"]), (&json!(end), &copy["session"]));
    assert_eq!(sandbox.json(&["tree"]).as_array().unwrap().len(), 6);
    sandbox.fails(&["fork", "zzz"], 1, &["no node", "shuvarie tree"]);
}

#[test]
fn deleting_is_reversible() {
    let sandbox = Sandbox::new();
    let id = chat(&sandbox, &["one", "two"]);
    sandbox.fails(&["delete"], 2, &["-s ID"]);
    assert_eq!(sandbox.json(&["-c", "delete", "--node", &id_at(&sandbox, 2)])["nodes"], 2);
    assert_eq!(sandbox.texts(), ["one", "one"]);
    sandbox.ok(&["-c", "delete"]);
    assert_eq!((sandbox.json(&["list"]), &sandbox.json(&["list", "--trash"])[0]["id"]), (json!([]), &json!(id)));
    sandbox.fails(&["-s", &id, "run", "x"], 1, &["in the trash", "undelete"]);

    sandbox.ok(&["restore"]);
    assert_eq!(sandbox.texts().len(), 2);
    sandbox.ok(&["restore"]);
    assert_eq!(sandbox.texts().len(), 4);
    sandbox.fails(&["restore"], 1, &["nothing to restore"]);
}

#[test]
fn a_held_session_can_be_read_and_taken_over_and_not_written() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.script([Scripted::says("first words").hang()]);
    let mut holder = sandbox.spawn(&["run", "go"]);
    holder.wait_for("first words");

    for args in
        [&["-c", "run", "x"][..], &["undo"], &["-c", "delete"], &["rename", "x"], &["compact"], &["option", "reset"]]
    {
        sandbox.fails(args, 3, &[&format!("process {}", holder.pid()), "--take-over"]);
    }
    assert_eq!(sandbox.json(&["list"])[0]["in_use"], true);
    assert_eq!(sandbox.texts(), ["go", "first words"]);
    assert!(sandbox.ok(&["export", "-"]).stderr.contains("still being written"));

    sandbox.ok(&["-c", "--take-over", "run", "mine now"]);
    holder.signal(rustix::process::Signal::INT);
    let ousted = holder.wait();
    assert!(ousted.code == Some(3) && ousted.stderr.contains("taken over"), "{ousted:?}");
    assert_eq!(sandbox.texts(), ["go", "first words", "mine now", "reply 2"]);
}

#[test]
fn no_command_emits_a_stored_escape_code() {
    const EVIL: &str = "needle\x1b[?1049h\x1b]0;title\x07\x1b]52;c;aGk=\x07\u{9b}2J\r end";
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let mut session = sandbox.store().create_session().unwrap();
    let prompt = session.append(Prompt::new(EVIL)).unwrap();
    let (mut reply, mut call) = (Reply::from_text(EVIL), ToolCall::new("a", EVIL, json!({ "path": EVIL }).to_string()));
    call.result = ToolResult::new(ToolStatus::Error, EVIL);
    reply.parts.push(call.into());
    (reply.model, reply.usage) = (Some(EVIL.to_owned()), Some(shuvarie::Usage::new(1, 1)));
    let reply = session.append(reply).unwrap().to_string();
    session.set_label(prompt, Some(EVIL)).unwrap();
    drop(session);

    server.script([Scripted::says("a\x1b").pause(50).text("[2Jb\x1b]0;").pause(50).text("x\x07c")]);
    assert_eq!(sandbox.ok(&["-c", "run", "go"]).stdout, "abc\n");
    let end = id_at(&sandbox, 3);
    let commands: [&[&str]; 12] = [
        &["list"],
        &["info"],
        &["show"],
        &["tree"],
        &["tree", "--format", "markdown"],
        &["search", "needle"],
        &["cost"],
        &["assisted-by"],
        &["diff", &reply, &end],
        &["export", "-", "--format", "markdown"],
        &["undo"],
        &["undo"],
    ];
    let colours = regex::Regex::new("\x1b\\[[0-9]*m").unwrap();
    for args in commands {
        // Forced colour shows what a terminal would get.
        let ran = Running::start(sandbox.command(args).env("CLICOLOR_FORCE", "1")).wait();
        let printed = colours.replace_all(&(ran.stdout + &ran.stderr), "").into_owned();
        assert!(
            ran.code == Some(0) && !printed.contains(|c: char| c.is_control() && c != '\n'),
            "{args:?}: {printed:?}"
        );
    }
    assert!(sandbox.ok(&["export", "-"]).stdout.contains("\\u001b[?1049h"));
}

#[test]
fn a_closed_pipe_ends_any_command_quietly() {
    let sandbox = Sandbox::new();
    chat(&sandbox, &["one"]);
    let commands: [&[&str]; 9] = [
        &["list"],
        &["show"],
        &["show", "--json"],
        &["tree"],
        &["tree", "--format", "html"],
        &["export", "-"],
        &["search", "one"],
        &["completions", "bash"],
        &["-c", "run", "two"],
    ];
    for args in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = sandbox.command(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        // Another test's child can hold the pipe for an instant, and then `run` gets to finish.
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.success() && (said.is_empty() || said.starts_with("Resume with")), "{args:?}: {ended:?}");
    }
}

#[test]
fn completions_cover_three_shells() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Sandbox::new().ok(&["completions", shell]).stdout.contains("assisted-by"));
    }
}
