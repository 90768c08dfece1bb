//! `import`, `export` and `adopt`, as their users run them.

use std::path::Path;

use serde_json::{Value, json};
use shuvarie::Store;

use crate::adopt::{MAIN, assert_adopted, old_files, old_store};
use crate::helpers::*;
use crate::support::{Protocol, Sandbox, Scripted, Server};

fn at(name: &str) -> String {
    fixture(name).to_str().unwrap().to_owned()
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

#[test]
fn import_lists_what_it_added_and_a_second_time_says_that_nothing_is_new() {
    let (sandbox, file) = (Sandbox::new(), at("claude-code/session.jsonl"));
    let imported = sandbox.json(&["import", &file, &at("claude-code")]);
    let main = &imported[0]["session"];
    assert_eq!(
        (column(&imported, "added"), column(&imported, "worker_of")),
        (json!([18, 2, 2]), json!([null, main, main]))
    );
    assert_eq!((&imported[0]["source"], &imported[0]["warnings"]), (&json!(file), &json!([])));
    assert_eq!(column(&sandbox.json(&["list"]), "id"), json!([main]));
    assert_eq!(column(&sandbox.json(&["search", "gamma"]), "session"), json!([imported[2]["session"]]));

    assert!(sandbox.ok(&["import", &file]).stderr.starts_with("Nothing new"));
    assert!(
        sandbox.ok(&["import", "--copy", &file]).stderr.starts_with("Imported 1 session and 2 workers (22 nodes).")
    );
    assert_eq!(sandbox.json(&["list"]).as_array().unwrap().len(), 2);
}

#[test]
fn in_a_folder_one_bad_file_does_not_stop_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("in/b-notes.txt", "not a session");
    sandbox.write("in/c-torn.jsonl", fixture_text("pi.jsonl") + "{\"type\":");
    sandbox.write("in/deep/d.json", fixture_text("messages.json"));
    let ran = sandbox.ok(&["import", "."]);
    for said in ["skipped: ./in/b-notes.txt is not a session", "c-torn.jsonl: line 19", "Imported 2 sessions"] {
        assert!(ran.stderr.contains(said), "{ran:?}");
    }
    sandbox.write("in/a-broken.json", &fixture_text("format-1.json")[..400]);
    let ran = sandbox.fails(&["--json", "import", "in"], 1, &["a-broken.json is a broken snapshot: line 4"]);
    assert_eq!(column(&serde_json::from_str(&ran.stdout).unwrap(), "added"), json!([0, 0]));

    let deep = (0..=shuvarie::limits::VALUE_DEPTH).fold(json!(0), |inner, _| json!([inner]));
    let mut snapshot: Value = serde_json::from_str(&sandbox.ok(&["export", "-"]).stdout).unwrap();
    snapshot["shuvarie"]["meta"] = deep;
    let elsewhere = Sandbox::new();
    elsewhere.write("in/a-deep.json", snapshot.to_string());
    elsewhere.write("in/b.jsonl", fixture_text("codex/rollout.jsonl"));
    elsewhere.fails(&["import", "in"], 1, &["a-deep.json", "nests deeper", "Imported 1 session"]);
}

#[test]
fn what_cannot_be_imported_makes_no_store() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/a.md", "# Notes");
    sandbox.write("newer.json", r#"{"format":2,"session":{}}"#);
    sandbox.write("broken.json", fixture_text("format-1.json").replace("\"role\":\"user\"", "\"role\":7"));
    let cases = [
        ("notes/a.md", "is not a session"),
        ("notes", "no session was found"),
        ("newer.json", "newer version"),
        ("broken.json", "line 4"),
        ("absent.json", "No such file"),
        ("-", "stdin is not a session: it is empty"),
    ];
    for (path, cause) in cases {
        assert_eq!(sandbox.fails(&["import", path], 1, &[cause, "hint: "]).stdout, "");
    }
    assert!(!sandbox.work.join(".shuvarie").exists());
}

#[test]
fn a_session_in_use_is_imported_into_only_by_taking_it_over() {
    let (sandbox, file) = (Sandbox::new(), at("pi.jsonl"));
    let id = sandbox.json(&["import", &file])[0]["session"].as_str().unwrap().parse().unwrap();
    let mut held = sandbox.store().resume(id).unwrap();
    sandbox.fails(&["import", &file], 3, &["pi.jsonl", "in use", "--take-over"]);
    sandbox.ok(&["import", "--take-over", &file]);
    assert!(matches!(held.undo(), Err(shuvarie::Error::TakenOver(_))));
}

#[test]
fn an_export_piped_into_another_folder_is_the_same_session() {
    let (here, there) = (Sandbox::new(), Sandbox::new());
    drop(everything(&here.store()));
    let snapshot = here.ok(&["export", "-"]).stdout;
    assert_eq!(there.run_with_input(&["import", "-"], snapshot.as_bytes()).code, Some(0));
    assert_eq!(there.ok(&["export", "-"]).stdout, snapshot);
}

#[test]
fn export_takes_its_format_and_its_name_from_the_destination() {
    let sandbox = Sandbox::new();
    let secret = format!("ghp_{}", "a1".repeat(18));
    let id = sandbox.json(&["import", &at("pi.jsonl")])[0]["session"].as_str().unwrap().to_owned();
    sandbox.ok(&["title", &secret]);
    let default = sandbox.ok(&["export"]).stdout;
    assert!(Path::new(default.trim()).file_name().unwrap().to_str().unwrap().starts_with(&id));
    valid_format_1(&sandbox.read(default.trim()));

    sandbox.ok(&["export", "a.md"]);
    assert!(sandbox.read("a.md").starts_with(&format!("# {secret}")));
    sandbox.fails(&["export", "a.md"], 1, &["already exists", "--force"]);
    assert_eq!(sandbox.json(&["export", "a.md", "--force", "--redact", "--format", "html"])["redacted"], 1);
    assert!(sandbox.read("a.md").starts_with("<!doctype html>") && !sandbox.read("a.md").contains(&secret));
}

#[test]
fn escape_codes_in_a_file_or_its_name_are_never_emitted() {
    let (sandbox, codes) = (Sandbox::new(), "\u{1b}[?1049h\u{1b}]0;x\u{7}\u{1b}]52;c;aGk=\u{7}");
    let chat =
        json!({ "title": format!("a{codes}"), "messages": [{ "role": "user", "content": format!("b{codes}") }] });
    sandbox.write(format!("in/c{codes}.json"), format!("{chat}\n{chat}\n{codes}"));
    sandbox.write(format!("in/d{codes}.txt"), codes);
    let commands =
        ["import in", "export - --format markdown", "export - --format html", "tree --format markdown", "export -"];
    for command in commands {
        let ran = sandbox.ok(&command.split(' ').collect::<Vec<_>>());
        assert!(!(ran.stdout + &ran.stderr).contains(['\u{1b}', '\u{7}']), "{command}");
    }
    assert_eq!(valid_format_1(&sandbox.ok(&["export", "-"]).stdout)["messages"][0]["content"], format!("b{codes}"));
}

/// Sends each session in `files` one more prompt, over each protocol, to a server as strict as the real ones.
pub fn assert_each_can_be_continued(files: &Path) {
    for protocol in Protocol::BOTH {
        let server = Server::start();
        server.respond(|_| Scripted::says("Going on."));
        let sandbox = Sandbox::connected(&server, protocol);
        let imported = sandbox.json(&["import", files.to_str().unwrap()]);
        for session in imported.as_array().unwrap() {
            let ran = sandbox.ok(&["-s", session["session"].as_str().unwrap(), "run", "go on"]);
            assert_eq!(ran.stdout, "Going on.\n", "{session}");
        }
        assert!(server.requests().iter().all(|request| !request.text.contains("\"c2ln\"")), "a signature was replayed");
        assert_eq!(server.take_violations(), [""; 0]);
    }
}

#[test]
fn every_imported_session_can_be_continued_with_any_provider() {
    assert_each_can_be_continued(&fixture(""));
}

#[test]
fn a_snapshot_can_name_no_endpoint_and_cause_no_write_outside_the_workspace() {
    let (server, other) = (Server::start(), Server::start());
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let outside = sandbox.root.join("outside");
    let mut snapshot = valid_format_1(&export(&read(fixture_text("pi.jsonl")), shuvarie::formats::Format::Json));
    snapshot["shuvarie"]["options"] =
        json!({ "base_url": other.url(), "permission": "yolo", "save_media": true, "media_dir": outside });
    snapshot["session"]["provider"] = json!(other.url());
    sandbox.write("given.json", snapshot.to_string());
    sandbox.write("dot.png", {
        let view = read(fixture_text("pi.jsonl"));
        view.store().attachment(nodes(&view)[0].content.attachments()[0]).unwrap().unwrap()
    });
    sandbox.ok(&["import", "given.json"]);

    let read_then_write = Scripted::calls("read_file", json!({ "path": "dot.png" }))
        .call("write_file", json!({ "path": outside, "content": "x" }));
    server.script([read_then_write, Scripted::says("Done.")]);
    sandbox.ok(&["-c", "run", "go on"]);
    assert!(!outside.exists() && other.requests().is_empty() && server.requests().len() == 2);
}

#[test]
fn an_old_store_is_refused_untouched_until_it_is_adopted() {
    let (sandbox, old) = (Sandbox::new(), old_store(""));
    let folder = Store::project_folder(&sandbox.work);
    copy_folder(old.path(), &folder);
    for command in [&["list"][..], &["import", &at("pi.jsonl")], &["export", "-"], &["-m", "echo", "run", "hi"]] {
        sandbox.fails(command, 1, &["Shuvarie 0.5", "shuvarie adopt"]);
    }
    assert_eq!((old_files(&folder), folder.read_dir().unwrap().count()), (old_files(old.path()), 3));

    assert!(sandbox.ok(&["adopt"]).stderr.starts_with("Adopted 1 session and 1 worker (4 nodes). Left out 1 message"));
    assert_adopted(&folder);
    assert_eq!(sandbox.json(&["adopt"]), json!([]));
}

#[test]
fn an_adopted_global_store_keeps_each_session_in_its_workspace() {
    let (mut sandbox, old) = (Sandbox::new(), old_store(""));
    let (home, cats) = (sandbox.root.join("shuvarie"), sandbox.root.join("cats"));
    sandbox.set("SHUVARIE_HOME", &home);
    copy_folder(old.path(), &home);
    sandbox.write(home.join("config.kdl"), "db { global-store #true }");
    sandbox.write(home.join("session-dir.kdl"), format!("maps {{\n dir {cats:?} {{\n session \"{MAIN}\"\n }}\n}}"));
    assert_eq!(sandbox.json(&["adopt"])[0]["session"], MAIN);
    assert_eq!(
        (sandbox.json(&["list"]), column(&sandbox.json(&["list", "--all"]), "workspace")),
        (json!([]), json!([cats]))
    );
}
