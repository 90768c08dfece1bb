//! The files in `more/`, each of which has its format's known traps in it.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use shuvarie::formats::{self, ImportOptions};
use shuvarie::{Agent, Error, SessionView, Store};

use crate::helpers::*;

pub fn more(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/more").join(name)
}

/// The one session that is listed, which has to come whole and only once.
fn listed(name: &str) -> (Store, SessionView) {
    let store = store();
    let imported = import_path(&store, &more(name), &ImportOptions::default());
    assert!(imported.iter().all(|it| it.warnings.is_empty()), "{imported:?}");
    assert!(import_path(&store, &more(name), &ImportOptions::default()).iter().all(|it| it.added == 0), "{name}");
    let [session] = &store.sessions().unwrap()[..] else { panic!("{name} is not one session") };
    let view = store.view(session.id).unwrap();
    assert_round_trips(&view);
    (store, view)
}

#[test]
fn each_file_gives_its_context_its_other_branches_its_title_and_its_spending() {
    let cases = [
        (
            "gemini.jsonl",
            Agent::GeminiCli,
            "summary: <state_snapshot>Built</state_snapshot> | prompt: Test | reply: Green.",
            2,
            (200, 14),
        ),
        (
            "qwen.jsonl",
            Agent::QwenCode,
            "prompt: Build | reply: (Plan) [make error: no rule] | reply: Done.",
            1,
            (100, 7),
        ),
        ("copilot.jsonl", Agent::CopilotCli, "summary: Built", 0, (180, 10)),
        (
            "cline.json",
            Agent::Cline,
            "prompt: Build | reply: [make ok: <task>built</task>] | reply: Done. | prompt: Test",
            0,
            (100, 5),
        ),
        (
            "goose.jsonl",
            Agent::Goose,
            "prompt: Build | reply: (Plan) [make error: no rule] | reply: Done.",
            0,
            (100, 5),
        ),
        ("chatgpt.json", Agent::ChatGpt, "prompt: Build | reply: [make ok: built] | reply: Done.", 1, (0, 0)),
        ("claude-ai.json", Agent::ClaudeAi, "prompt: Build <text/plain 7> | reply: [make ok: built] Done.", 1, (0, 0)),
        (
            "codex",
            Agent::Codex,
            "note: Plugins that you could use | prompt: Build | reply: Done. | prompt: Test | reply: Green.",
            2,
            (510, 8),
        ),
        ("pi.jsonl", Agent::Pi, "summary: Built | prompt: Build | prompt: Test", 0, (300, 15)),
    ];
    for (name, agent, sent, elsewhere, tokens) in cases {
        let (store, view) = listed(name);
        assert_eq!(context(&view).join(" | "), sent, "{name}");
        assert_eq!(
            (off_path(&view).len(), (spent(&store).1.input, spent(&store).1.output)),
            (elsewhere, tokens),
            "{name}"
        );
        let info = view.info().unwrap();
        assert!(info.source == agent && info.title.starts_with("Build"), "{info:?}");
    }
    assert_eq!(
        path(&listed("gemini.jsonl").1)[..3],
        ["prompt: Build", "reply: (Plan\nRun it) [make ok: built]", "reply: Done."]
    );
    assert_eq!(path(&listed("copilot.jsonl").1)[..3], ["prompt: Build", "reply: [make ok: built]", "reply: Done."]);
}

#[test]
fn claude_codes_command_advisor_and_saved_output_are_kept() {
    let (store, view) = listed("claude");
    assert_eq!((view.info().unwrap().title.as_str(), spent(&store).1.output), ("/plan the build", 75));
    assert!(path(&view)[1].contains("and linked"));
}

#[test]
fn a_codex_file_without_its_base_says_so_and_pays_only_for_itself() {
    let store = store();
    let second = formats::files_in(more("codex")).remove(1).unwrap();
    let (_, imported) = import(&store, std::fs::read(second).unwrap());
    assert!(imported.warnings[0].contains("not found") && spent(&store).1.input == 210);
}

#[test]
fn a_codex_file_finds_a_base_that_is_compressed() {
    let folder = tempfile::tempdir().unwrap();
    for file in formats::files_in(more("codex")).into_iter().flatten() {
        let packed = zstd::encode_all(&*std::fs::read(&file).unwrap(), 1).unwrap();
        std::fs::write(folder.path().join(file.file_name().unwrap()).with_added_extension("zst"), packed).unwrap();
    }
    let imported = import_path(&store(), folder.path(), &ImportOptions::default());
    assert!(imported.len() == 3 && imported.iter().all(|it| it.warnings.is_empty()), "{imported:?}");
}

#[test]
fn only_clines_own_files_are_passed_over_beside_its_history() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["api_conversation_history.json", "conversations.json", "ui_messages.json"] {
        std::fs::write(folder.path().join(name), "[]").unwrap();
    }
    let found = Vec::from_iter(formats::files_in(folder.path()).into_iter().flatten());
    assert_eq!(found, ["api_conversation_history.json", "conversations.json"].map(|name| folder.path().join(name)));
}

#[test]
fn an_embedders_meta_leaves_the_source_of_an_imported_session() {
    let (store, view) = listed("pi.jsonl");
    let mut session = store.resume(view.id()).unwrap();
    assert!(session.set_meta(Some(&json!("text"))).is_err());
    session.set_meta(Some(&json!({ "mine": 1 }))).unwrap();
    assert_eq!(
        (session.info().unwrap().source, &session.meta().unwrap().unwrap()["mine"]),
        (shuvarie::Agent::Pi, &json!(1))
    );
}

#[test]
fn an_export_is_read_from_its_zip() {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, file) in [
        ("user.json", "pi.jsonl"),
        ("a/conversations-000.json", "chatgpt.json"),
        ("conversations.json", "claude-ai.json"),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&std::fs::read(more(file)).unwrap()).unwrap();
    }
    let bytes = zip.finish().unwrap().into_inner();
    assert_eq!(try_import(&store(), &bytes).unwrap().len(), 2);
    assert!(matches!(try_import(&store(), &bytes[..bytes.len() / 2]), Err(Error::NotASession { .. })));
}

#[test]
fn opencodes_database_is_read_while_it_is_open_and_version_2_wins() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("opencode.db");
    let database = rusqlite::Connection::open(&file).unwrap();
    database.execute_batch(r#"PRAGMA journal_mode = WAL;
        CREATE TABLE session (id, title, directory, time_created); CREATE TABLE session_v2 (id, title, directory, time_created);
        CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, session_id, data);
        CREATE TABLE session_message (id, session_id, type, seq, data);
        INSERT INTO session VALUES ('ses_a', 'Old', '/srv', 1), ('ses_b', 'Upgraded', '/srv', 2);
        INSERT INTO message VALUES ('m1', 'ses_a', 1, '{"role":"user"}'), ('m2', 'ses_b', 1, '{"role":"user"}');
        INSERT INTO part VALUES ('p3', 'm1', 'ses_a', 'torn'),
          ('p1', 'm1', 'ses_a', '{"type":"text","text":"One"}'), ('p2', 'm2', 'ses_b', '{"type":"text","text":"Stale"}');
        INSERT INTO session_v2 VALUES ('ses_b', 'Upgraded', '/srv', 2);
        INSERT INTO session_message VALUES ('m2', 'ses_b', 'user', 1, '{"text":"Two"}'),
          ('m4', 'ses_b', 'compaction', 3, '{"status":"completed","summary":"Gist","recent":"Tail"}'),
          ('m3', 'ses_b', 'assistant', 2, '{"content":[{"type":"text","text":"Yes"}],"tokens":{"input":9,"output":2,"reasoning":8}}');"#).unwrap();
    let store = store();
    let imported = formats::import(&store, &file, &ImportOptions::default()).unwrap();
    assert_eq!(Vec::from_iter(imported.iter().map(|it| it.warnings.len())), [0, 1]);
    let [old, upgraded] = ["ses_a", "ses_b"].map(|id| path(&store.view(store.find(id).unwrap()).unwrap()));
    assert_eq!(
        (old, &upgraded[..2]),
        (vec!["prompt: One".to_owned()], &["prompt: Two".to_owned(), "reply: Yes".to_owned()][..])
    );
    assert!(upgraded[2].ends_with("Tail") && spent(&store).1.output == 10);
}

#[test]
fn what_only_looks_like_a_known_format_is_refused_and_text_that_is_lost_is_a_warning() {
    let droid = [
        json!({ "type": "session_start", "id": "a" }),
        json!({ "type": "message", "message": { "role": "user", "content": "hi" } }),
    ];
    let iflow = [json!({ "type": "user", "uuid": "a", "sessionId": "session-a", "message": { "content": "hi" } })];
    for (records, agent) in [(&droid[..], "Factory Droid"), (&iflow, "iFlow")] {
        assert!(try_import(&store(), jsonl(records)).unwrap_err().to_string().contains(agent));
    }
    let odd = json!([{ "type": "novel", "inner": { "text": "lost words" } }]);
    let logs = [
        [json!({ "role": "user", "content": "hi" }), json!({ "role": "assistant", "content": odd })],
        [droid[1].clone(), json!({ "type": "message", "message": { "role": "assistant", "content": odd } })],
        ["user", "assistant"].map(|kind| json!({ "type": kind, "uuid": kind, "sessionId": "s", "message": { "content": if kind == "user" { json!("hi") } else { odd.clone() } } })),
    ];
    for log in logs {
        assert!(import(&store(), jsonl(&log)).1.warnings[0].contains("line 2: its text was left out"), "{log:?}");
    }
}

#[test]
#[ignore = "slow"]
fn slow_a_log_too_large_to_hold_comes_whole() {
    let output = |number: usize| format!("{number} ").repeat(250_000);
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "YWJj" });
    // A prompt, a call and its result, as each agent writes them.
    let claude_code = |id: usize, result: Value| {
        let line = |kind: &str, uuid: String, content: Value| json!({ "type": kind, "uuid": uuid, "sessionId": "s", "message": { "id": id, "content": content } });
        let mut call = line("assistant", format!("c{id}"), json!([{ "type": "tool_use", "id": id, "name": "make" }]));
        call["parentUuid"] = if id == 0 { json!("p0") } else { json!(format!("c{}", id - 1)) };
        let result = json!([{ "type": "tool_result", "tool_use_id": id, "content": result }]);
        [line("user", format!("p{id}"), json!("go")), call, line("user", format!("r{id}"), result)]
    };
    let codex = |id: usize, result: Value| {
        [
            json!({ "type": "message", "role": "user", "content": "go" }),
            json!({ "type": "function_call", "call_id": id, "name": "make" }),
            json!({ "type": "function_call_output", "call_id": id, "output": result }),
        ]
        .map(|item| json!({ "type": "response_item", "payload": item }))
    };
    let pi = |id: usize, result: Value| {
        [
            json!({ "role": "user", "content": "go" }),
            json!({ "role": "assistant", "content": [{ "type": "toolCall", "id": id, "name": "make" }] }),
            json!({ "role": "toolResult", "toolCallId": id, "content": result }),
        ]
        .map(|message| json!({ "type": "message", "message": message }))
    };
    for format in [&claude_code as &dyn Fn(usize, Value) -> [Value; 3], &codex, &pi] {
        let [prompt, call, late_result] = format(0, json!([output(0), image]));
        let mut lines = vec![prompt, call];
        lines.extend((1..=24).flat_map(|id| format(id, json!([output(id), image])).into_iter().skip(1)));
        lines.push(late_result);

        let store = store();
        let (view, imported) = import(&store, jsonl(&lines) + "{\"torn");
        assert!(imported.warnings[0].starts_with("line 52:"), "{imported:?}");
        let nodes = nodes(&view);
        let results: Vec<_> = nodes.iter().flat_map(|node| node.content.calls()).map(|call| &call.result).collect();
        assert_eq!(results.len(), 25);
        for (id, result) in results.into_iter().enumerate() {
            assert!(result.output == output(id), "{id}");
            assert_eq!(store.attachment(&result.attachments[0]).unwrap().unwrap(), b"abc");
        }
        assert_eq!(import(&store, jsonl(&lines)).1.added, 0);
    }
}

#[test]
fn copilots_attachments_skills_and_cleared_context_are_told_apart() {
    let events = [
        ("user.message", json!({ "content": "cleared" })),
        ("session.context_cleared", json!({})),
        ("session.binary_asset", json!({ "assetId": "1", "data": "AAAA" })),
        ("user.message", json!({ "content": "look", "attachments": [{ "assetId": "1", "mimeType": "image/png" }] })),
        ("user.message", json!({ "content": "how to", "source": "skill-pdf" })),
    ];
    let event = |((kind, data), id): ((&str, Value), u8)| json!({ "type": kind, "data": data, "id": id.to_string() });
    let view = read(jsonl(&Vec::from_iter(events.into_iter().zip(0..).map(event))));
    assert_eq!(context(&view)[1..], ["prompt: look <image/png 3>", "note: how to"]);
    assert_eq!(path(&view)[0], "prompt: cleared");
}

#[test]
fn claude_codes_goodbye_is_kept_from_the_model() {
    let texts = ["hello", "<command-name>/exit</command-name>", "<local-command-stdout>Bye</local-command-stdout>"];
    let line = |(text, id): (&str, u8)| {
        json!({
            "type": "user", "uuid": id.to_string(), "parentUuid": id.checked_sub(1).map(|it| it.to_string()), "sessionId": "s",
            "message": { "content": text },
        })
    };
    let view = read(jsonl(&Vec::from_iter(texts.into_iter().zip(0..).map(line))));
    assert_eq!((path(&view).len(), context(&view)), (3, vec!["prompt: hello".to_owned()]));
}
